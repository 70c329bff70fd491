"""Continuous states: classic control, the default learner, and what is refused."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from matplotlib.figure import Figure

import tabrl
from tabrl.engine.resolve import open_task
from tabrl.jit.simulators.abi import REWARD, STATE

SARSA = tabrl.Sarsa(alpha=0.3 / 8, epsilon=0.05, features=tabrl.Tiles())
VARIANTS = [  # the same code with other constants
    ("MountainCar-v0", {"goal_velocity": 0.02}, {"force": 0.004}),
    ("CartPole-v1", {"sutton_barto_reward": True}, {"kinematics_integrator": "semi-implicit", "length": 0.7}),
    ("Acrobot-v1", {}, {"book_or_nips": "nips", "LINK_MASS_2": 0.3, "LINK_COM_POS_1": 0.4}),
]


@pytest.mark.parametrize(
    "name, options, changes",
    [
        ("MountainCar-v0", {}, {}),
        ("CartPole-v1", {}, {}),
        ("Acrobot-v1", {}, {}),
        ("Pendulum-v1", {}, {}),
        *(pytest.param(*variant, marks=pytest.mark.interpreted) for variant in VARIANTS),
    ],
)
def test_the_compiled_equations_are_gymnasiums_step_by_step(name, options, changes):
    env, rng = gymnasium.make(name, **options).unwrapped, np.random.default_rng(0)
    vars(env).update(changes)
    task, endings = open_task(env), 0
    assert task.dynamics.how == "compiled from its equations"
    memory = np.zeros(task.dynamics.code.memory_layout.words)
    for seed in range(6):
        env.reset(seed=seed)
        for _ in range(400):
            state = np.array(env.state, float)
            pumping = (len(task.layout.actions) - 1) * (state[-1] > 0)  # which reaches the limits and the goal
            action = pumping if rng.random() < 0.8 else int(rng.integers(len(task.layout.actions)))
            memory[STATE : STATE + len(state)] = state
            row = task.dynamics.code.simulate(memory.ctypes.data, int(action), 0, 0)
            observation, reward, terminated, _, _ = env.step(task.layout.actions[action])
            assert (memory[REWARD], row < 0) == (pytest.approx(reward, abs=1e-9), terminated)
            if terminated:
                endings += 1
                break
            np.testing.assert_allclose(task.dynamics.code.python.read_key(memory), observation, rtol=1e-6, atol=1e-7)
    assert endings or name == "Pendulum-v1"
    starts = [np.array([task.dynamics.simulator.reset(rng) for _ in range(2000)]), []]
    for _ in range(2000):
        env.reset()
        starts[1].append(env.state)
    ours, theirs = (np.quantile(each, [0, 0.5, 1], axis=0) for each in starts)
    assert (np.abs(ours - theirs) <= 0.06 * np.ptp(theirs, axis=0)).all()


def test_equations_are_trusted_only_as_installed(monkeypatch):
    from gymnasium.envs.classic_control import acrobot

    assert "wrapper" in open_task(gymnasium.Wrapper(gymnasium.make("CartPole-v1"))).dynamics.how
    monkeypatch.setattr(acrobot, "wrap", lambda x, low, high: x)
    assert "wrap has been replaced" in open_task("Acrobot-v1").dynamics.how


@pytest.fixture(scope="module")
def car():
    return tabrl.train("MountainCar-v0", steps=2 * 10**6, seed=0)


def test_the_default_drives_up_the_hill_in_gymnasiums_own_environment(car):
    env, lengths = gymnasium.make("MountainCar-v0"), []
    for seed in range(20):
        (observation, _), over, steps = env.reset(seed=seed), False, 0
        while not over:
            observation, _, terminated, truncated, _ = env.step(car.action(observation))
            over, steps = terminated or truncated, steps + 1
        lengths.append(steps)
    assert np.mean(lengths) < 110  # Gymnasium's mark for having solved it
    assert car.estimate.value == pytest.approx(np.mean((0.99 ** np.array(lengths) - 1) / 0.01), abs=2)
    stepped = tabrl.evaluate(gymnasium.Wrapper(env), car, episodes=20, seed=0)
    assert stepped.value == pytest.approx(car.estimate.value, abs=2)
    assert "cannot know" in car.summary() and car.converged


def test_it_is_saved_and_resuming_loses_no_policy(car, tmp_path):
    car.save(tmp_path / "car.npz")
    loaded = tabrl.load(tmp_path / "car.npz")
    assert loaded.summary() == car.summary() and loaded.value([-0.5, 0]) == car.value([-0.5, 0]) < -50
    more = tabrl.train("MountainCar-v0", resume=loaded, steps=10**5)
    assert more.steps == 2_100_000 and more.estimate.value > car.estimate.value - 2


def test_a_heuristic_as_the_baseline(car):
    estimate = tabrl.evaluate("MountainCar-v0", car, baseline=lambda x: 2 * (x[1] >= 0), gamma=1, episodes=30, seed=0)
    assert -125 < estimate.baseline < -113 and estimate.gain.low > 0  # pushing the way that it moves takes 119 steps


def test_pictures_and_a_table(car):
    left, right = Figure().subplots(1, 2)
    mesh = tabrl.plots.value_surface(car, (1, 0), ax=left).collections[0]
    assert mesh.get_array()[0, -1] == pytest.approx(car.value([-1.2, 0.07]))
    mesh = tabrl.plots.policy_regions(car, ax=right).collections[0]
    assert mesh.get_array()[120, 100] == car.action([-1.2 + 1.8 * 100 / 159, -0.07 + 0.14 * 120 / 159])
    for row in car.policy_frame().sample(5, random_state=0).itertuples():
        assert (row.action, row.value) == (car.action(row[1:3]), pytest.approx(car.value(row[1:3])))
    with pytest.raises(tabrl.TabrlError, match="cannot be listed"):
        _ = car.q
    with pytest.raises(tabrl.TabrlError, match="states of 2 numbers"):
        tabrl.evaluate("CartPole-v1", car)


@pytest.mark.usefixtures("few_iterations")
def test_it_says_when_it_has_learned_nothing(monkeypatch):
    monkeypatch.setattr("tabrl.sources.task.Task.usual_steps", lambda *_: 200_000)  # it warns only with no budget
    monkeypatch.setattr("tabrl.training.fitted.trainer.USUAL_WORK", 10**5)
    silent = tabrl.Simulator(lambda rng: 0.0, lambda x, a, rng: (rng.random(), 0, rng.random() < 0.1), n_actions=2)
    with pytest.warns(tabrl.ConvergenceWarning, match="does no better than"):
        assert not tabrl.train(silent, seed=0).converged


def guess(state, action, rng):
    return (rng.uniform(100, 300), bool(rng.integers(2))), 5000.0 * ((state[0] > 200) == (action == "high")), False


def test_a_simulator_of_floats_gets_estimated_bounds_at_any_scale_of_reward():
    source = tabrl.Simulator(lambda rng: (150.0, False), guess, actions=["low", "high"], max_steps=10)
    result = tabrl.train(source, gamma=0, steps=10**5, runs=2, seed=0)
    assert "low=[100, 0], high=[300, 1]" in result.summary()
    assert [result.action((x, True)) for x in (180, 220)] == [["low"] * 2, ["high"] * 2]
    np.testing.assert_allclose(result.value((120, False)), 5000, rtol=0.01)
    predicted = tabrl.predict(source, lambda state: {"high": 0.8, "low": 0.2}, gamma=0, steps=20_000, seed=0)
    assert [predicted.value((x, False)) for x in (130, 270)] == pytest.approx([1000, 4000], abs=500)


class Aim(gymnasium.Env):
    observation_space = spaces.Dict({"wind": spaces.Box(-np.inf, np.inf, (1,)), "side": spaces.Discrete(2)})
    action_space = spaces.Box(-1, 1, (2,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = {"wind": self.np_random.uniform(-1, 1, 1).astype(np.float32), "side": self.np_random.integers(2)}
        return self.shown, {}

    def step(self, action):
        assert action in self.action_space
        miss = abs(action[0] + self.shown["wind"][0]) + abs(action[1] - self.shown["side"])
        return self.shown, -miss, True, False, {}


def test_any_box_is_stepped_and_its_actions_are_cut(tmp_path):
    tabrl.train(Aim(), SARSA, steps=1000, seed=0).save(tmp_path / "part.npz")
    result = tabrl.train(Aim(), resume=tabrl.load(tmp_path / "part.npz"), steps=4000)
    np.testing.assert_array_equal(result.weights, tabrl.train(Aim(), SARSA, steps=5000, seed=0).weights)
    assert len(result.actions) == 9 and "cut from a Box" in result.summary()
    assert result.action({"wind": [0.9], "side": 1}) == (-1, 1)


@pytest.mark.interpreted
def test_a_stepped_run_resumes_within_an_episode():
    env = gymnasium.Wrapper(gymnasium.make("MountainCar-v0"))
    resumed = tabrl.train(env, resume=tabrl.train(env, SARSA, steps=250, seed=0), steps=250)
    np.testing.assert_array_equal(resumed.weights, tabrl.train(env, SARSA, steps=500, seed=0).weights)


@pytest.mark.interpreted
def test_an_agent_is_saved_within_an_episode(tmp_path):
    def drive(agent, times):
        for t in times:
            state = np.sin([t, 2 * t])
            agent.value([0, 0])
            agent.observe(state, agent.act(state), np.cos(t), np.sin([t + 1, 2 * t + 2]), False)
        return agent

    algorithm = tabrl.Sarsa(n=3, features=tabrl.Tiles(4, 4, [-1, -1], 1))
    drive(tabrl.Agent(algorithm, None, 3, seed=0), range(20)).save(tmp_path / "agent.npz")
    agents = (
        drive(tabrl.load(tmp_path / "agent.npz"), range(20, 40)),
        drive(tabrl.Agent(algorithm, None, 3, seed=0), range(40)),
    )
    np.testing.assert_array_equal(*(agent.result().weights for agent in agents))
    assert agents[0].result().episodes == 0 and agents[0].result().weights.any()


def test_a_sweep_equals_train():
    settings = tabrl.grid(SARSA, features=[tabrl.Tiles(8, 4), tabrl.Tiles(8, 8)])
    study = tabrl.sweep("MountainCar-v0", settings, episodes=150, runs=3, seed=0)
    expected = [tabrl.train("MountainCar-v0", one, episodes=150, runs=3, seed=0).returns.mean() for one in settings]
    np.testing.assert_allclose(sorted(study.to_frame()["mean"]), sorted(expected))


@pytest.mark.interpreted
def test_divergence_raises():
    """Sutton and Barto, 11.2: w leads to 2w, and only that step is learned from."""
    doubling = tabrl.MDP([[[(1, 1, 0, False)]], [[(1, 1, 0, True)]]])
    with pytest.raises(tabrl.DivergedError, match="off-policy with features"):
        tabrl.predict(
            doubling, "uniform", tabrl.TD(alpha=0.1, initial=[1], features=[[1], [2]]), max_steps=1, steps=500
        )


@pytest.mark.parametrize(
    "source, algorithm, message",
    [
        ("CartPole-v1", tabrl.Sarsa(alpha=0.5, features=tabrl.Tiles()), "write alpha=0.5/8"),
        ("CartPole-v1", tabrl.QLearning(), "features=tabrl.Tiles.*discretize"),
        ("CartPole-v1", tabrl.Sarsa(epsilon=tabrl.Inverse(), features=tabrl.Tiles()), "never visited twice"),
        ("CartPole-v1", tabrl.Sarsa(features=tabrl.Tiles(low=[0, 1])), "one for each dimension"),
        ("random_walk", tabrl.Sarsa(features=np.eye(3)), "each of the 7 states"),
    ],
)
def test_refusals(source, algorithm, message):
    with pytest.raises(tabrl.TabrlError, match=message):
        tabrl.train(source, algorithm)


@pytest.mark.parametrize("box", [spaces.Box(0, 255, (96, 96, 3), np.uint8), spaces.Box(-np.inf, np.inf, (13,))])
def test_many_dimensions_are_refused_before_any_step(box):
    env = Aim()
    env.observation_space, env.step = box, None
    with pytest.raises(tabrl.TabrlError, match="need a neural network"):
        tabrl.train(env)


@pytest.mark.parametrize("max_steps", [600.0, np.int64(600)])
@pytest.mark.interpreted
def test_a_longer_time_limit_of_any_type_keeps_every_state_of_an_episode(max_steps):
    rule = tabrl.MonteCarlo(alpha=0.01, epsilon=1, features=tabrl.Tiles())
    one, other = (tabrl.train("MountainCar-v0", rule, episodes=2, max_steps=n, seed=0) for n in (600, max_steps))
    np.testing.assert_array_equal(other.weights, one.weights)
