"""The default learner's planning, on counts made by hand. Each expected value is calculated in the test."""

import math

import numpy as np
import pytest
from hand_counts import Seen, checked, counts_of, solved

from tabrl import InfiniteValueError
from tabrl.planning import smdp
from tabrl.planning.convergence import StopReason
from tabrl.planning.empirical import EmpiricalModel
from tabrl.planning.uncertainty import sampling_errors, variance_ratios


def errors_of(seen, v, discount=1.0):
    return sampling_errors(EmpiricalModel(counts_of(seen), discount), np.array(v, float), discount).backup


def test_the_model_has_the_observed_frequencies():
    """v₁ = 8, and v₀ = 3/4 (1 + v₁/2) + 1/4 · 5."""
    solution = solved(counts_of([[[Seen(75, 1, reward=1), Seen(25, reward=5)]], [[Seen(75, reward=8)]]]), 0.5)
    assert solution.values.v == pytest.approx([5, 8])


def test_good_turing_counts_the_outcomes_seen_once():
    """The pairs with 4 and 6 visits are pooled, and have 2 singletons. The one with 1 visit copies the one with 2."""
    pairs = [[Seen(1, 0), Seen(3)], [Seen(1, 0), Seen(5)], [Seen(2)], [Seen(1)], [Seen(100)]]
    mass = EmpiricalModel(counts_of([pairs]), 0.9).missing_mass
    assert mass == pytest.approx([2.5 / 10.5, 2.5 / 10.5, 0.5 / 2.5, 0.5 / 2.5, 0.5 / 100.5])


def test_unseen_outcomes_put_a_floor_under_the_standard_error():
    """Neither pair shows any noise. Their targets span 8, which is taken as four standard deviations."""
    errors = errors_of([[[Seen(10, reward=0)], [Seen(10, reward=8)]]], v=[0])
    assert errors == pytest.approx([math.sqrt(0.5 / 20.5 * 2**2 / 10)] * 2)


def test_a_pair_with_one_visit_borrows_the_variance_of_the_others():
    """The other pair has a sum of squares of 20 on 4 degrees of freedom, in this state and so in all."""
    pooled = 20 / 4 * (1 + math.exp(-1))
    errors = errors_of([[[Seen(1)], [Seen(5, std=2)]]], v=[0])
    assert errors == pytest.approx([math.sqrt(pooled), math.sqrt(20 + pooled) / 5])


def test_the_standard_error_includes_the_value_of_the_next_state():
    """The targets are 0 and 0.5 · 12, so their sum of squares is 200 · 3². The halves agree, for a ratio of 2/3."""
    errors = errors_of([[[Seen(100), Seen(100, 1)]], [[Seen(100)]]], v=[0, 12], discount=0.5)
    assert errors[0] == pytest.approx(math.sqrt(2 / 3 * (1800 + 1800 / 199)) / 200)


def test_the_variance_ratio_of_a_small_group_is_shrunk_toward_the_previous_one():
    ratios = variance_ratios(np.array([0] * 98 + [1]), np.ones(99), np.zeros(99))  # halves that agree exactly
    assert ratios[-2:] == pytest.approx([2 / 100, 2 * (2 / 100) / 3])


@pytest.mark.parametrize("noisy_mean, action, value", [(1.09, 1, 1.0), (1.11, 0, 1.11)])
def test_a_noisy_action_must_lead_by_one_standard_error(noisy_mean, action, value):
    """Its standard error is 1 / √100, and the other's is under 0.001. The value is reported without the penalty."""
    solution = solved(counts_of([[[Seen(100, reward=noisy_mean, std=1)], [Seen(10_000, reward=1)]]]), 0.9)
    assert solution.policy.tolist() == [action]
    assert solution.value == pytest.approx(value)
    assert solution.full_q().argmax() == action


def test_an_unvisited_action_gets_the_lowest_value_of_its_state():
    solution = solved(counts_of([[[], [Seen(50, reward=-3)], [Seen(50, reward=-1)]]]), 0.9)
    assert solution.full_q().tolist() == [-3, -3, -1]


def test_an_unmodelled_state_is_valued_like_the_worst():
    """Action 0 pays 0 but leads to state 1, where nothing was tried. It must not beat ending with -1."""
    seen = [[[Seen(1000, 1)], [Seen(1000, reward=-1)], [Seen(1000, 2)]], [[]], [[Seen(1000, reward=-5)]]]
    assert solved(counts_of(seen), 0.9).full_q()[:3].argmax() == 1


def test_a_player_avoids_the_move_that_lets_the_opponent_win():
    """Both moves pass the turn. The opponent then wins from state 1, and must lose from state 2."""
    moves = [[Seen(10, 1, discount=-1)], [Seen(10, 2, discount=-1)]]
    solution = solved(counts_of([moves, [[Seen(10, reward=1)], [Seen(10)]], [[Seen(10, reward=-1)]]]), 1)
    assert solution.full_q().tolist() == [-1, 1, 1, 0, -1]


# The actions earn 10/10, 3/1 and 0/20 per unit of time. At the sample's own rate of 13/31, the first looks best.
TIMED = [[[Seen(1000, 0, reward, duration=duration)] for reward, duration in [(10, 10), (3, 1), (0, 20)]]]


def test_dinkelbach_iteration_reaches_the_best_rate():
    solution = solved(counts_of(TIMED), "average")
    assert solution.policy.tolist() == [1]
    assert solution.value == pytest.approx(3)


def test_dinkelbach_iteration_that_is_cut_short_values_its_last_policy(monkeypatch):
    monkeypatch.setattr(smdp, "MAX_ITERATIONS", 1)
    solution = solved(counts_of(TIMED), "average")
    assert solution.policy.tolist() == [0]
    assert (solution.rate, solution.value) == pytest.approx((13 / 31, 1))


def test_a_policy_that_takes_no_time_has_no_rate():
    with pytest.raises(InfiniteValueError, match="No time passes"):
        solved(counts_of([[[Seen(100, 0, reward=1, duration=0)]]]), "average")


@pytest.mark.parametrize("tolerance, reason", [(0.0051, StopReason.CONVERGED), (0.0049, StopReason.NOISY)])
def test_a_prediction_converges_once_two_standard_errors_are_within_the_tolerance(tolerance, reason):
    """The value is 4, and its standard error is 1 / √9999."""
    solution = solved(counts_of([[[Seen(10_000, reward=4, std=1)]]], target_policy=[1]), 0.9)
    check = checked(solution, tolerance)
    assert check.gap == pytest.approx(2 / math.sqrt(9999))
    assert check.allowed_gap == pytest.approx(4 * tolerance)
    assert check.reason is reason


def test_the_gap_of_a_policy_with_no_alternative_is_a_quarter_of_its_error_bound():
    check = checked(solved(counts_of([[[Seen(10_000, reward=4, std=1)]]]), 0.9), 0.005)
    assert check.gap == pytest.approx(2 / math.sqrt(9999) / 4)
    assert check.converged


def test_a_seldom_visited_alternative_prevents_convergence():
    """The policy's own standard error is 0.001. The other action trails by 0.01, with a standard error of 0.1."""
    seen = [[[Seen(10**6, reward=1, std=1)], [Seen(100, reward=0.99, std=1)]]]
    check = checked(solved(counts_of(seen), 0.9), 0.005)
    assert 0.01 < check.gap < 0.3
    assert check.reason is StopReason.NOISY


@pytest.mark.parametrize("steps, reason", [(9_999, StopReason.NOISY), (10_000, StopReason.CONVERGED)])
def test_even_counts_with_no_noise_need_enough_steps(steps, reason):
    assert checked(solved(counts_of([[[Seen(steps, reward=1)]]]), 0.9), 0.005).reason is reason


@pytest.mark.parametrize(
    "reward, std, reason",
    [(0, 0, StopReason.NO_REWARD), (0.06, 1, StopReason.INFINITE_VALUE), (0.04, 1, StopReason.NOISY)],
)
def test_an_undiscounted_loop_is_infinite_if_its_reward_is_five_standard_errors_from_zero(reward, std, reason):
    check = checked(solved(counts_of([[[Seen(10_000, 0, reward, std)]]]), 1), 0.005)
    assert (check.gap, check.reason) == (math.inf, reason)
