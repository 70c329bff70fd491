"""`evaluate` and `record` on tasks in which a policy can act."""

import gymnasium
import numpy as np
import pytest

import tabrl
from tabrl.evaluation.rollouts import rollout

pytestmark = pytest.mark.interpreted


def test_exact_where_the_table_is_known_and_within_the_time_limit():
    loop = tabrl.MDP([[[(1, 0, 1, False)]]], max_steps=3)
    estimate = tabrl.evaluate(loop, "uniform", gamma=0.5)
    assert (estimate.method, estimate.low, estimate.value, estimate.high) == ("exact", 1.75, 1.75, 1.75)
    assert tabrl.evaluate(loop, "uniform", gamma=0.5, method="rollouts").value == 1.75


@pytest.mark.compiled
@pytest.mark.parametrize(
    "policy, episodes", [(tabrl.solve("FrozenLake-v1"), 200), ("uniform", 1000)], ids=["good", "rarely paid"]
)
def test_rollout_intervals_hold_the_exact_value(policy, episodes):
    exact = tabrl.evaluate("FrozenLake-v1", policy).value
    estimates = [
        tabrl.evaluate("FrozenLake-v1", policy, method="rollouts", episodes=episodes, seed=seed) for seed in range(400)
    ]
    assert 0.92 <= np.mean([estimate.low <= exact <= estimate.high for estimate in estimates]) <= 0.99


def test_a_recorded_log_holds_the_tasks_own_steps():
    policy = {state: {0: 0.25, 1: 0.75} for state in range(1, 6)}
    log = tabrl.record(tabrl.envs.random_walk(5), policy, episodes=3000, seed=0, max_steps=5)
    frame = log.to_frame()
    assert (log.n_episodes, log.lengths.max()) == (3000, 5)
    assert (frame["next_state"] == frame["state"] + 2 * frame["action"] - 1).all()
    assert (frame["terminated"] == frame["next_state"].isin([0, 6])).all()
    assert (frame["probability"] == 0.25 + 0.5 * frame["action"]).all()
    assert frame["action"].mean() == pytest.approx(0.75, abs=0.02)


@pytest.mark.compiled
def test_rollouts_that_never_end_have_no_undiscounted_value():
    with pytest.raises(tabrl.InfiniteValueError, match="max_steps"):
        tabrl.evaluate(tabrl.MDP([[[(1, 0, 1, False)]]]), "uniform", gamma=1, method="rollouts", episodes=2)


def test_a_gain_over_a_baseline_is_exact_where_the_table_is_known():
    arms = tabrl.MDP([[[(1, 0, 1, True)], [(1, 0, 4, True)]]])
    found = tabrl.evaluate(arms, [1], baseline="uniform")
    assert (found.value, found.baseline, found.gain.low, found.gain.high) == (4, 2.5, 1.5, 1.5)


def test_a_gain_from_rollouts_is_on_shared_random_numbers():
    """The first step pays 0 or 100 whatever is done, and the second pays its action, so the luck cancels."""
    lottery = [(0.5, 1, 0, False), (0.5, 1, 100, False)]
    task = tabrl.MDP([[lottery, lottery], [[(1, 1, 0, True)], [(1, 1, 1, True)]]], start=0)
    gain = tabrl.evaluate(task, [0, 1], baseline=[0, 0], gamma=1, method="rollouts", episodes=100, seed=0).gain
    assert (gain.low, gain.high) == pytest.approx((1, 1))


def fair_walk(top, **options):
    """It costs its position, which is uniform in the long run."""
    moves = [[[(0.5, max(at - 1, 0), -at, False), (0.5, min(at + 1, top), -at, False)]] for at in range(top + 1)]
    return tabrl.MDP(moves, start=0, **options)


@pytest.mark.compiled
@pytest.mark.parametrize("time_limit", [None, 50])
def test_the_average_reward_has_no_start_up_bias(full_work, time_limit):
    walk = fair_walk(300, max_steps=time_limit)
    estimate = tabrl.evaluate(walk, "uniform", gamma="average", method="rollouts", confidence=0.999, seed=0)
    assert -180 < estimate.low <= -150 <= estimate.high < -120


@pytest.mark.compiled
def test_a_trainers_rollouts_grow_until_the_average_reward_settles(full_work):
    """Its first episodes have 100 steps, and the walk takes 200 to forget its start."""
    task = fair_walk(30).task()
    estimates = [rollout(task, "uniform", "average", seed, 3000).estimate("average") for seed in range(100)]
    assert sum(-np.inf < one.low <= -15 <= one.high for one in estimates) >= 85


def test_a_costly_start_is_no_part_of_the_average_reward():
    task = tabrl.MDP([[[(1, 1, -1e6, False)]], [[(1, 1, 1.05, False)]]], start=0)
    found = tabrl.evaluate(task, "uniform", gamma="average", method="rollouts", episodes=2, max_steps=100)
    assert (found.low, found.high) == pytest.approx((1.05, 1.05))


class Counter(gymnasium.Env):
    """Pays `pay(t)` on step t, and truncates by itself."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, pay, length):
        self.pay = pay
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return 0, {}

    def step(self, action):
        self.t += 1
        return 0, self.pay(self.t), False, self.t == self.length, {}


@pytest.mark.parametrize("length", [64, 100, 127])
def test_the_warm_up_fits_an_environment_that_cuts_its_own_episodes(length):
    found = tabrl.evaluate(Counter(lambda t: 3.0 * (t > 16), length), "uniform", gamma="average", episodes=2)
    assert (found.low, found.high) == (3, 3)


@pytest.mark.parametrize("sign, bounds", [(1, (96.5, np.inf)), (-1, (-np.inf, -96.5))])
def test_a_reward_that_never_settles_has_an_open_interval(sign, bounds):
    """The mean of 65 to 128 is 96.5."""
    found = tabrl.evaluate(Counter(lambda t: sign * t, 128), "uniform", gamma="average", episodes=2)
    assert (found.low, found.high) == bounds
    assert ("rising" if sign > 0 else "falling") in found.notes[-1]


@pytest.mark.parametrize("period", [3, 5, 7])
def test_a_cycle_is_not_a_trend(period):
    found = tabrl.evaluate(Counter(lambda t: t % period, 1024), "uniform", gamma="average", episodes=2)
    assert (found.low, found.high) == pytest.approx([(period - 1) / 2] * 2, abs=0.02)


@pytest.mark.compiled
def test_a_gain_over_an_unstable_baseline_has_no_upper_end():
    climb = tabrl.MDP([[[(1, at, -at, False)], [(1, min(at + 1, 199), -at, False)]] for at in range(200)], start=0)
    settings = {"gamma": "average", "method": "rollouts", "episodes": 2, "max_steps": 128}
    found = tabrl.evaluate(climb, [0] * 200, baseline=[1] * 200, **settings)
    assert (found.low, found.high, found.gain.low, found.gain.high) == (0, 0, 95.5, np.inf)


@pytest.mark.compiled
def test_closed_classes_count_by_their_probability_and_not_by_their_durations(full_work):
    """One pays 1 an hour in steps of an hour, and the other nothing in steps of 100 hours."""
    task = tabrl.MDP([[[(1, 0, 1, False, 1)]], [[(1, 1, 0, False, 100)]]], start=[0.5, 0.5])
    found = tabrl.evaluate(task, "uniform", gamma="average", method="rollouts", episodes=40, max_steps=5000, seed=0)
    assert found.low < 0.5 < found.high


@pytest.mark.compiled
def test_a_compiled_source_plays_enough_episodes_to_meet_a_rare_loss(full_work):
    task = tabrl.MDP([[[(1 - 1e-5, 0, 1, True), (1e-5, 0, 1 - 1e5, True)]]])
    found = tabrl.evaluate(task, "uniform", method="rollouts", confidence=0.999, seed=0)
    assert -1.5 < found.low <= 0 <= found.high < 0.9
