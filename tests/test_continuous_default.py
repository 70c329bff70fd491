"""The default for continuous states: its tiles, its rounds and its verdict, on tasks whose optimum is known."""

import functools
import math
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from hypothesis import given

import tabrl
from tabrl.algorithms import default_algorithm
from tabrl.algorithms.features import QuantileTiles
from tabrl.core.box import Box
from tabrl.engine.resolve import open_task
from tabrl.evaluation.rollouts import Rollouts
from tabrl.training.agreement import why_not_converged

from helpers import examples, seeds

PRICES = np.sort(np.random.default_rng(0).uniform(1, 100, 5000))
BITS = np.random.default_rng(1).integers(2, size=5000)
OUTLIERS, PRICE_LIST, CATEGORY, LATE_FLOAT, IGNORED = range(5)


def reset(rng, kind):
    if kind == OUTLIERS:
        return 0, math.exp(2.5 * rng.normal())
    if kind == PRICE_LIST:
        return 0, PRICES[rng.integers(5000)]
    if kind == CATEGORY:
        return rng.integers(40), rng.uniform(-1, 1)
    return 0, rng.random() if kind == IGNORED else 0.0


def step(state, action, rng, kind):
    n, x = state
    if kind == OUTLIERS:
        return state, float((x > 1) == action), True
    if kind == PRICE_LIST:
        return state, float(BITS[np.searchsorted(PRICES, x)] == action), True
    if kind == CATEGORY:
        return state, float(BITS[n] ^ (x > 0) == action), True
    if kind == IGNORED:  # the action changes only which draw is the reward
        first, second = rng.normal(), rng.normal()
        return state, first if action else second, True
    if n == 15:
        return state, 10.0 if (x > 0) == action else -10.0, True
    if action != BITS[n]:
        return state, 0.1, True
    return (n + 1, 0.0 if n < 14 else rng.normal(0, 1000)), 0.0, False


@functools.cache
def task(kind):
    return tabrl.Simulator(lambda rng: reset(rng, kind), lambda s, a, rng: step(s, a, rng, kind), n_actions=2)


@pytest.mark.parametrize("kind, best", [(OUTLIERS, 1), (CATEGORY, 1), (LATE_FLOAT, 10 * 0.99**15)])
def test_it_finds_the_optimum(kind, best):
    """Random play never reaches the last one's float, so its bounds must be renewed."""
    result = tabrl.train(task(kind), steps=10**6 if best == 1 else 4 * 10**6, seed=0)
    assert result.estimate.value == pytest.approx(best, rel=0.02)


def test_floats_that_repeat_are_states_of_a_table():
    assert not open_task(task(PRICE_LIST)).is_continuous


def test_a_float_that_is_drawn_once_an_episode_is_continuous():
    source = tabrl.Simulator(lambda rng: rng.random(), lambda x, a, rng: (x, x * a, False), n_actions=2)
    assert open_task(source).is_continuous


def test_rewards_that_ignore_the_action_never_look_better_than_random():
    """The best of 20 stages leads by two standard errors on the episodes that chose it, in one run of ten or so."""
    result = tabrl.train(task(IGNORED), steps=2000, runs=30, seed=0, max_steps=25)
    assert all("no better than acting at random" in report.reason for report in result.reports)


def test_finer_tiles_that_still_help_are_not_convergence_and_resuming_adds_a_round(tmp_path):
    source = task(PRICE_LIST)
    with_tiles = default_algorithm(continuous=True, predicting=False, may_fit=False)
    first = tabrl.train(source, with_tiles, steps=100_000, seed=0)
    assert not first.converged and "still improving" in first.summary() and "steps=300_000" in first.summary()
    first.save(tmp_path / "first.npz")
    second = tabrl.train(source, resume=tabrl.load(tmp_path / "first.npz"), steps=300_000)
    assert second.algorithm.features.tiles > first.algorithm.features.tiles
    assert second.estimate.value > 0.98 and second.steps == second.lengths.sum() == 400_000
    assert not tabrl.train(source, resume=first, steps=100).converged


@pytest.mark.filterwarnings("ignore::tabrl.ConvergenceWarning")
def test_ctrl_c_early_in_a_round_keeps_the_policy_of_the_round_before():
    def interrupt(result):
        if result.steps > 500_000:
            raise KeyboardInterrupt

    with pytest.raises(tabrl.Interrupted) as stopped:
        tabrl.train(task(CATEGORY), steps=2 * 10**6, seed=0, callback=interrupt)
    kept = stopped.value.result
    assert kept.algorithm.features.tiles == round(500_000**0.25)
    assert tabrl.evaluate(task(CATEGORY), kept, episodes=2000, seed=0).value > 0.98
    assert tabrl.train(task(CATEGORY), resume=kept).steps == 2 * 10**6


class Wide(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1000, 1000, (1,), float)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.starts = []

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.starts.append(self.np_random.uniform(-1, 1))
        return np.array(self.starts[-1:]), {}

    def step(self, action):
        return np.array(self.starts[-1:]), float((self.starts[-1] > 0.3) == action), True, False, {}


@pytest.mark.interpreted
def test_a_loose_box_does_not_set_the_bounds_and_rollouts_do_not_repeat_the_lessons():
    env = Wide()
    result = tabrl.train(env, steps=2000, seed=0, max_steps=10)
    assert result.estimate.value > 0.9
    assert len(set(env.starts)) > tabrl.sources.task.SAMPLED_STEPS + 2000  # random steps, and learning


def fitted(*columns):
    return QuantileTiles().fitted(Box.around(np.column_stack(columns)), steps=10**6)


@pytest.mark.interpreted
@examples
@given(seeds)
def test_tiles_keep_categories_apart_and_share_more_between_nearer_states(seed):
    rng = np.random.default_rng(seed)
    values = np.cumsum(rng.lognormal(0, 3, 60))
    tiles = fitted(rng.choice(values, 2000), rng.lognormal(0, 2.5, 2000))
    assert tiles.categories == (0,)

    def shared(one, other):
        return np.equal(*tiles.active([one, other])).sum()

    k = rng.integers(59)
    assert shared([values[k], 1], [values[k + 1], 1]) <= tiles.tilings / 2
    assert shared([values[k], 1], [values[k], 1.001]) > shared([values[k], 0.3], [values[k], 3]) + 5


@pytest.mark.interpreted
def test_explicit_tiles_ignore_far_outliers():
    """The quartiles of 0 to 100 are 25 and 75, and the outer fence is three times their distance further."""
    assert Box.around(np.append(np.arange(100.0), 1e9)[:, None]).estimated().tolist() == [[0], [230]]


def test_damaged_edges_are_refused():
    with pytest.raises(tabrl.TabrlError, match="rising order"):
        replace(fitted(np.arange(100.0)), edges=((1, 1),))


def returns(mean, spread=0.0):
    return Rollouts(mean + spread * np.resize([1, -1], 100), np.ones(100, int), np.ones(100), 0)


@pytest.mark.parametrize(
    "best, random, gain, reason",
    [
        (returns(100), returns(0), returns(0.9), ""),
        (returns(100), returns(0), returns(1.1), "still improving"),
        (returns(100), returns(0), returns(-1.1), "unsteady"),
        (returns(100), returns(0), returns(0, spread=10), "too noisy"),
        (returns(100), returns(0), None, "not been compared"),
        (returns(1000), returns(990), returns(0.6), "still improving"),  # 1% of the value would be all of the lead
        (returns(0), returns(-100), returns(0.4), ""),
        (returns(2.5, spread=10), returns(0), returns(0), "no better than acting at random"),
    ],
)
def test_the_verdict(best, random, gain, reason):
    found = why_not_converged(best, random, gain, 0.0, 1.0)
    assert reason in found if reason else not found


def test_rounds_that_agree_while_the_policy_swings_have_not_converged():
    assert "unsteady" in why_not_converged(returns(100), returns(0), returns(0), 1.1, 1.0)
