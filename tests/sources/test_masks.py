"""Gymnasium's action masks, in each place and form that they come in."""

import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import tabrl
from tabrl.sources.gym.masks import mask_reader
from tabrl.sources.gym.spaces import actions_of, labels_of

from helpers import assert_same

pytestmark = pytest.mark.interpreted

Q = tabrl.QLearning(alpha=0.5, epsilon=0.5)


class Stairs(gymnasium.Env):
    """Three steps, each paying the sum of the action's parts. The first part may not be above the step's number."""

    def __init__(self, place, form="array", ending="terminated"):
        self.place, self.form, self.ending = place, form, ending
        self.action_space = spaces.Discrete(4) if form == "array" else spaces.MultiDiscrete([4, 2])
        self.observation_space = spaces.Discrete(4)
        if place in ("observation", "floats"):
            mask = spaces.Box(0, 1, (4 if form == "array" else 6,), np.int8 if place == "observation" else np.float32)
            self.observation_space = spaces.Dict(t=spaces.Discrete(4), action_mask=mask)
        if place == "method":
            self.action_masks = self.mask

    def mask(self):
        parts = (np.arange(4) <= self.t).astype(np.int8) * (self.t < 3), np.ones(2, np.int8)
        return {"array": parts[0], "parts": parts, "end to end": np.concatenate(parts)}[self.form]

    def show(self):
        in_dict = isinstance(self.observation_space, spaces.Dict)
        observation = {"t": self.t, "action_mask": self.mask()} if in_dict else self.t
        return observation, {"action_mask": self.mask()} if self.place == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.show()

    def step(self, action):
        assert np.ravel(action)[0] <= self.t
        self.t += 1
        observation, info = self.show()
        flags = (self.t == 3 and self.ending == name for name in ("terminated", "truncated"))
        return observation, float(np.sum(action)), *flags, info


@pytest.mark.parametrize("horizon", [None, 2])
@pytest.mark.parametrize(
    "place, form",
    [("info", "parts"), ("observation", "array"), ("floats", "array"), ("method", "array"), ("method", "end to end")],
)
def test_a_mask_is_obeyed_wherever_it_is(place, form, horizon):
    env = gymnasium.Wrapper(Stairs(place, form))
    n_steps = horizon or 3
    best = sum(range(n_steps)) + n_steps * (form != "array")
    result = tabrl.train(env, Q, gamma=1, episodes=100, horizon=horizon, seed=0)
    assert tabrl.evaluate(env, result, baseline="uniform", episodes=5).value == best
    assert tabrl.record(env, result, episodes=2).to_frame()["reward"].sum() == 2 * best
    values = tabrl.predict(env, [result, result], Q, behavior="uniform", gamma=1, episodes=200, seed=0)
    assert values[1].v.max() == pytest.approx(best, abs=0.05)


@pytest.mark.parametrize("place", ["info", "method"])
def test_an_empty_mask_at_a_time_limit_ends_only_the_episode(place):
    def train(**options):
        return tabrl.train(Stairs(place, ending="truncated"), **options)

    whole = train(algorithm=Q, gamma=1, episodes=80, seed=0)
    assert whole.value(0) == pytest.approx(3, abs=0.01)
    assert_same(train(resume=train(algorithm=Q, gamma=1, episodes=40, seed=0), episodes=40), whole)
    assert train(gamma=1, steps=300, seed=0).action(2) == 2


def test_an_empty_mask_at_a_time_limit_makes_no_action_legal():
    env = Stairs("method")
    env.step = lambda action: (setattr(env, "t", 3) or 0, 1.0, False, True, {})
    assert np.isfinite(tabrl.train(env, Q, episodes=5).q[0]).tolist() == [True, False, False, False]


def test_an_empty_mask_in_the_middle_of_an_episode_is_an_error():
    with pytest.raises(tabrl.TabrlError, match="no legal action"):
        tabrl.train(Stairs("info", ending=None), Q, steps=10)


def test_a_mask_of_the_wrong_shape_is_an_error():
    env = Stairs("info", "parts")
    env.mask = lambda: np.ones(5)
    with pytest.raises(tabrl.TabrlError, match=r"lengths \[4, 2\], or an item for each of its 8 actions"):
        tabrl.train(env, Q, steps=10)


class LateMask(gymnasium.Env):
    """One state, in which each action pays its number. Only `step` gives a mask."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, mask, terminated=False):
        self.mask, self.terminated = mask, terminated

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(action), self.terminated, False, {"action_mask": self.mask}


@pytest.mark.parametrize(
    "call",
    [
        lambda env: tabrl.train(env, Q, steps=5),
        lambda env: tabrl.train(env, Q, steps=5, horizon=3),
        lambda env: tabrl.evaluate(env, "uniform", episodes=2, max_steps=3),
        lambda env: tabrl.record(env, episodes=1, max_steps=3),
    ],
)
def test_a_mask_that_only_step_gives_is_refused(call):
    with pytest.raises(tabrl.TabrlError, match="its reset gave no mask"):
        call(LateMask([1, 0]))


@pytest.mark.parametrize("env", [LateMask([1, 1]), LateMask(None), LateMask([0, 0], terminated=True)])
def test_a_mask_from_step_that_changes_nothing_is_allowed(env):
    assert tabrl.train(env, Q, gamma=0, steps=50, seed=0).action(0) == 1


def test_a_mask_that_is_added_to_a_compiled_environment_is_obeyed():
    env = gymnasium.make("Taxi-v4")
    env.action_masks = lambda: np.arange(6) < 4
    assert tabrl.record(env, episodes=1).to_frame()["action"].max() == 3


def random_mask(space, rng):
    """In the form that the space's own `sample` takes."""
    if isinstance(space, spaces.Dict):
        return {key: random_mask(part, rng) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(random_mask(part, rng) for part in space)
    if isinstance(space, spaces.MultiBinary):
        return rng.integers(3, size=space.shape, dtype=np.int8)

    def nested(n):
        return tuple(map(nested, n)) if np.ndim(n) else rng.permutation(np.arange(n) <= rng.integers(n)).astype(np.int8)

    return nested(space.n if isinstance(space, spaces.Discrete) else space.nvec)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([2, 2]),
        spaces.MultiDiscrete([[2, 3], [1, 2]]),
        spaces.MultiBinary([2, 2]),
        spaces.Tuple([spaces.Discrete(3), spaces.MultiDiscrete([2, 2])]),
        spaces.Dict({"b": spaces.Discrete(2), 10: spaces.MultiBinary(1), 2: spaces.Discrete(3)}),
    ],
    ids=str,
)
def test_a_mask_allows_what_gymnasium_samples_under_it(space):
    env = gymnasium.Env()
    env.observation_space, env.action_space = spaces.Discrete(1), space
    actions = actions_of(space, labels_of(env)[1])
    rng = np.random.default_rng(0)
    space.seed(0)
    for _ in range(3):
        mask = random_mask(space, rng)
        sampled = {spaces.flatten(space, space.sample(mask)).tobytes() for _ in range(150)}
        allowed = np.flatnonzero(mask_reader(space)(mask))
        assert {spaces.flatten(space, actions[at]).tobytes() for at in allowed} == sampled


class Shifting(gymnasium.Env):
    """One state, in which each action pays its number. The masks take turns."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.masks = itertools.cycle([[1, 1, 1], [1, 1, 0]])
        return 0, {"action_mask": next(self.masks)}

    def step(self, action):
        return 0, float(action), False, False, {"action_mask": next(self.masks)}


@pytest.mark.parametrize("algorithm", [Q, None])
@pytest.mark.parametrize("steps", [200, 201], ids=["ends on one mask", "ends on the other"])
def test_where_a_mask_bars_the_best_action_a_result_takes_the_next_best(algorithm, steps):
    result = tabrl.train(Shifting(), algorithm, gamma=0, steps=steps, seed=0)
    assert tabrl.evaluate(Shifting(), result, gamma=1, max_steps=2, episodes=2).value == 2 + 1
    assert tabrl.evaluate(Shifting(), result, gamma=1, horizon=2, episodes=2).value == 2 + 1


def test_a_step_has_the_probability_that_it_had_under_its_own_mask():
    log = tabrl.record(Shifting(), episodes=5, max_steps=4, seed=0)
    assert log.to_frame()["probability"].tolist() == pytest.approx([1 / 3, 1 / 2] * 10)


def test_importance_sampling_goes_by_the_mask_under_which_an_action_was_taken():
    """The policy earns 1.7 under one mask, and 0.5 under the other."""
    policy = {0: {0: 0.1, 1: 0.1, 2: 0.8}}
    rule = tabrl.TD(alpha=0.005)
    result = tabrl.predict(Shifting(), policy, rule, behavior="uniform", gamma=0, steps=3000, seed=0)
    assert result.value(0) == pytest.approx(1.1, abs=0.2)


def test_a_heuristic_on_unbinned_observations_may_not_break_a_mask():
    env = Shifting()
    env.observation_space = spaces.Box(0, 1, (1,))
    with pytest.raises(tabrl.TabrlError, match="baseline gives 2"):
        tabrl.evaluate(tabrl.discretize(env, 2), "uniform", baseline=lambda x: 2, episodes=2, max_steps=2)
