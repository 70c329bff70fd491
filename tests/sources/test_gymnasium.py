import functools
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs import classic_control
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text import BlackjackEnv, FrozenLakeEnv, TaxiEnv, blackjack, frozen_lake
from scipy import stats

import tabrl
from tabrl.core.backend import Backend
from tabrl.core.records import as_numbers
from tabrl.engine.resolve import open_task
from tabrl.sources.gym.spaces import bounds_of

from helpers import assert_same

pytestmark = pytest.mark.interpreted

Q = tabrl.QLearning(alpha=0.5, epsilon=0.1)
TRACED = tabrl.Sarsa(alpha=0.5, epsilon=0.1, lam=0.9)


def stepped(name, **options):
    return gymnasium.Wrapper(gymnasium.make(name, **options))


class Echo(gymnasium.Env):
    """Shows a random member of its space, and pays for the one action it likes. `trouble` may spoil step 50."""

    def __init__(self, observations, actions, liked, trouble=None):
        self.observation_space, self.action_space, self.liked, self.trouble = observations, actions, liked, trouble
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        if self.trouble and self.steps == 50:
            return self.trouble()
        return self.observation_space.sample(), float(np.array_equal(action, self.liked)), False, False, {}


class Generous(FrozenLakeEnv):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, 1.0, *rest


@pytest.mark.parametrize(
    "env, reason",
    [
        (gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda reward: -reward), "TransformReward"),
        (Generous(), "Generous"),
    ],
    ids=str,
)
def test_a_table_that_may_be_wrong_is_not_used(env, reason):
    summary = tabrl.train(env, Q, steps=10).summary()
    assert "stepped from Python" in summary
    assert reason in summary


def paying_seven(step):
    @functools.wraps(step)
    def patched(self, action):
        observation, _, *rest = step(self, action)
        return observation, 7.0, *rest

    return patched


@pytest.mark.parametrize("owner", [FrozenLakeEnv, wrappers.TimeLimit, wrappers.OrderEnforcing, gymnasium.Wrapper])
def test_a_step_that_is_patched_on_its_class_is_followed_and_then_forgotten(owner, monkeypatch):
    def first_step():
        result = tabrl.train("FrozenLake-v1", Q, episodes=1, max_steps=1)
        return result.origin.how.split()[0], result.returns.tolist()

    assert first_step() == ("compiled", [0])
    with monkeypatch.context() as patch:
        patch.setattr(owner, "step", paying_seven(owner.step))
        assert first_step() == ("stepped", [7])
    assert first_step() == ("compiled", [0])


@pytest.mark.parametrize(
    "name, owner, attribute, replacement",
    [
        ("Blackjack-v1", blackjack, "deck", [10] * 13),
        ("Blackjack-v1", blackjack, "draw_card", lambda np_random: 10),
        ("Blackjack-v1", blackjack, "usable_ace", lambda hand: 0),
        ("Blackjack-v1", BlackjackEnv, "_get_obs", lambda self: (20, 10, 0)),
        ("FrozenLake-v1", frozen_lake, "categorical_sample", lambda chances, np_random: 0),
        ("Taxi-v4", TaxiEnv, "step", FrozenLakeEnv.step),
    ],
)
def test_what_a_step_relies_on_may_be_patched_too(name, owner, attribute, replacement, monkeypatch):
    assert "compiled" in tabrl.train(name, Q, steps=5).origin.how
    monkeypatch.setattr(owner, attribute, replacement)
    how = tabrl.train(name, Q, steps=5).origin.how
    assert how.startswith("stepped") and attribute in how


def test_an_id_follows_edits_in_place(monkeypatch):
    assert tabrl.solve("FrozenLake-v1").v.shape == (16,)
    monkeypatch.setitem(frozen_lake.MAPS, "4x4", ["SG"])
    assert tabrl.solve("FrozenLake-v1").v.shape == (2,)
    tabrl.solve("Blackjack-v1")
    blackjack.deck.append(1)
    try:
        with pytest.raises(tabrl.TabrlError, match="deck has been changed"):
            tabrl.solve("Blackjack-v1")
    finally:
        blackjack.deck.pop()


def test_a_narrowed_action_space_is_kept_to():
    env = gymnasium.make("FrozenLake-v1")
    env.action_space = spaces.Discrete(2, start=1)
    assert tabrl.train(env, Q, steps=5).actions == [1, 2]


def test_the_smallest_time_limit_counts():
    env = wrappers.TimeLimit(wrappers.TimeLimit(gymnasium.make("Taxi-v4"), 7), 30)
    result = tabrl.train(env, Q, episodes=3, seed=0)
    assert (result.origin.how, result.lengths.tolist()) == ("compiled from its table", [7, 7, 7])


def test_an_old_id_gets_gymnasiums_advice():
    with pytest.raises(tabrl.TabrlError, match="Taxi-v4"):
        tabrl.train("Taxi-v3")


@pytest.mark.parametrize(
    "observations, actions, liked, state, n_states",
    [
        (spaces.Discrete(3, start=-1), spaces.Discrete(2, start=5), 6, -1, 3),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2, start=1)]), spaces.Discrete(2), 1, (1, 2), 4),
        (spaces.MultiDiscrete([2, 3]), spaces.MultiDiscrete([2, 2]), (1, 0), np.array([1, 2]), 6),
        (spaces.Discrete(2, start=254, dtype=np.uint8), spaces.Discrete(2), 1, 255, 2),
        (spaces.MultiDiscrete([2], np.uint8, start=[254]), spaces.Discrete(2), 1, (255,), 2),
        (spaces.MultiBinary([2, 2]), spaces.MultiBinary([2, 1]), ((1,), (0,)), np.eye(2, dtype=np.int8), 16),
    ],
)
def test_spaces(observations, actions, liked, state, n_states):
    result = tabrl.train(Echo(observations, actions, liked), Q, gamma=0, steps=3000, seed=0)
    assert (result.action(state), result.value(state), len(result.states)) == (liked, pytest.approx(1), n_states)


@pytest.mark.parametrize(
    "actions, pay",
    [
        (spaces.Discrete(2), lambda action: action.item()),
        (spaces.Discrete(2), lambda action: (action == 1) - (action == 2)),  # NumPy's booleans cannot be subtracted
        (spaces.MultiDiscrete([2]), lambda action: np.add(action, 1, out=action)[0] - 1),
        (spaces.Tuple([spaces.MultiBinary(1)]), lambda action: np.add(action[0], 1, out=action[0])[0] - 1),
    ],
)
def test_an_environment_may_do_as_it_likes_with_its_action(actions, pay):
    env = Echo(spaces.Discrete(1), actions, None)
    env.step = lambda action: (0, pay(action), True, False, {})
    assert tabrl.train(env, tabrl.QLearning(alpha=1, epsilon=1), episodes=50, seed=0).q.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    "trouble, error, message",
    [
        (lambda: 1 / 0, ZeroDivisionError, "division"),
        (lambda: (9, 0.0, False, False, {}), tabrl.TabrlError, "observation 9"),
        (lambda: (0, np.nan, False, False, {}), tabrl.TabrlError, "reward nan"),
    ],
)
def test_trouble_halfway_loses_nothing(trouble, error, message):
    def echo(trouble):
        return Echo(spaces.Discrete(2), spaces.Discrete(2), 1, trouble)

    with pytest.raises(error, match=message) as raised:
        tabrl.train(echo(trouble), TRACED, steps=100, seed=0)
    assert_same(raised.value.result, tabrl.train(echo(None), TRACED, steps=49, seed=0))


@pytest.mark.parametrize("budget, first, rest", [("steps", 401, 499), ("episodes", 51, 69)])
def test_a_new_environment_resumes_exactly(budget, first, rest, tmp_path):
    whole = tabrl.train(stepped("FrozenLake-v1"), TRACED, runs=2, seed=3, **{budget: first + rest})
    tabrl.train(stepped("FrozenLake-v1"), TRACED, runs=2, seed=3, **{budget: first}).save(tmp_path / "part.npz")
    resumed = tabrl.train(stepped("FrozenLake-v1"), resume=tabrl.load(tmp_path / "part.npz"), **{budget: rest})
    assert whole.q.any()
    assert_same(resumed, whole)
    np.testing.assert_array_equal(resumed.lengths, whole.lengths)


def test_several_policies_step_the_environment_once():
    env = Echo(spaces.Discrete(2), spaces.Discrete(2), 1)
    never, always = tabrl.predict(
        env, [{0: 0, 1: 0}, {0: 1, 1: 1}], tabrl.QLearning(), behavior="uniform", gamma=0.5, steps=2000
    )
    assert env.steps == 2000
    np.testing.assert_allclose([never.v, always.v], [[0, 0], [2, 2]], atol=1e-3)


@pytest.mark.compiled
@pytest.mark.parametrize("rules", [{}, {"sab": False}, {"sab": False, "natural": True}], ids=str)
@pytest.mark.usefixtures("full_differential_tests")
def test_compiled_blackjack_plays_like_the_real_one(rules):
    """Steps are counted by total, softness, action and outcome, and each count must fit the compiled game's share."""

    def outcomes(env, episodes):
        frame = tabrl.record(env, lambda state: {0: 0.7, 1: 0.3}, episodes=episodes, seed=0).to_frame()
        frame["hand"] = [(total, soft) for total, _, soft in frame["state"]]
        return frame.value_counts(["hand", "action", "reward"])

    real, compiled = (
        outcomes(stepped("Blackjack-v1", **rules), 12_000),
        outcomes(gymnasium.make("Blackjack-v1", **rules), 300_000),
    )
    assert set(real.index) <= set(compiled.index)
    assert stats.chi2_contingency([real.reindex(compiled.index, fill_value=0), compiled]).pvalue > 0.001


def test_discretize():
    env = tabrl.discretize("MountainCar-v0", [3, 2], low=[0, None], high=[3, None])
    seen = [env.observation(np.array(point)) for point in [(-5, -0.01), (1.5, 0.01), (3, 0.07), (np.inf, 0)]]
    assert seen == [(0, 0), (1, 1), (2, 1), (2, 1)]
    assert tabrl.train(env, Q, episodes=1, seed=0).q.shape == (6, 3)
    again = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
    assert again.observation(np.array((1.5, 0.01))) == (1, 1)


@pytest.mark.interpreted
def test_a_stepped_environment_bootstraps_at_its_time_limit():
    """One state pays 1 for ever, so at γ = ½ it is worth 2. Taking each limit for an ending would give 1."""
    endless = gymnasium.Wrapper(tabrl.MDP([[[(1, 0, 1, False)]]], max_steps=1).to_gymnasium())
    assert tabrl.train(endless, tabrl.QLearning(alpha=1), gamma=0.5, steps=50).value(0) == pytest.approx(2)


@pytest.mark.parametrize("name", ["MountainCar-v0", "CartPole-v1", "Acrobot-v1"])
def test_a_helper_that_is_patched_in_another_module_is_followed(name, monkeypatch):
    rule = tabrl.Sarsa(features=tabrl.Tiles(1, 2, low=-1, high=1))
    assert open_task(name).dynamics.backend is not Backend.PYTHON
    monkeypatch.setattr(classic_control.utils, "maybe_parse_reset_bounds", lambda options, low, high: (0.1, 0.1))
    assert "maybe_parse_reset_bounds has been replaced" in tabrl.train(name, rule, steps=2).origin.how


def test_a_dict_may_have_numbers_and_text_as_keys(tmp_path):
    space = spaces.Dict({"b": spaces.Discrete(2), 10: spaces.Discrete(2), 2: spaces.Discrete(3)})
    env = Echo(space, space, {"b": 1, 10: 0, 2: 2})
    tabrl.train(env, tabrl.QLearning(alpha=1, epsilon=1), gamma=0, steps=1500, seed=0).save(tmp_path / "keys.npz")
    assert tabrl.load(tmp_path / "keys.npz").action({2: 0, "b": 1, 10: 1}) == (2, 0, 1)


def test_the_bounds_of_a_dict_are_in_the_order_of_its_numbers():
    space = spaces.Dict({2: spaces.Box(0, 5), 10: spaces.Box(100, 200), "a": spaces.Box(-9, -8)})
    low, high = bounds_of(space)
    numbers = as_numbers(space.sample())
    assert ((low <= numbers) & (numbers <= high)).all()


@pytest.mark.parametrize("n_cells, mark", [(50, 1), (50, 0.1), (4, 1)])
def test_a_box_of_floats_that_take_few_values_is_a_table(n_cells, mark):
    cells = np.eye(n_cells, dtype=np.float32) * mark
    echo = Echo(spaces.Discrete(4), spaces.Discrete(2), 1)
    env = wrappers.TransformObservation(echo, cells.__getitem__, spaces.Box(0, 1, (n_cells,)))
    result = tabrl.train(env, gamma=0, steps=200, seed=0)
    assert (len(result.states), result.action(cells[2]), result.value(cells[2])) == (4, 1, 1)


def test_a_box_of_floats_that_vary_is_not_a_table():
    assert open_task(Echo(spaces.Box(0, 1, (4,)), spaces.Discrete(2), 1)).is_continuous


def test_a_part_of_a_dict_that_makes_no_state_names_the_wrapper_that_drops_it():
    """As MiniGrid's mission does."""
    env = Echo(spaces.Dict(direction=spaces.Discrete(4), mission=spaces.Text(9)), spaces.Discrete(2), 1)
    with pytest.raises(tabrl.TabrlError, match=r"FilterObservation\(env, \['direction'\]\)"):
        tabrl.train(env)
    assert len(tabrl.train(wrappers.FilterObservation(env, ["direction"]), Q, steps=50, seed=0).states) == 4


def test_a_pettingzoo_game_is_sent_to_a_simulator():
    with pytest.raises(tabrl.TabrlError, match="Simulator with player="):
        tabrl.train(SimpleNamespace(possible_agents=["x", "o"], reset=None, step=None))
