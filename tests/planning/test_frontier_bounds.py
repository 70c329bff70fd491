"""The frontier is never taken as closed for want of work, or because the model was cut."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hand_counts import Seen, counts_of

from tabrl.planning import frontier
from tabrl.planning.convergence import StopReason
from tabrl.planning.empirical import EmpiricalModel
from tabrl.planning.planner import Planner
from tabrl.rules.exploring_starts import FIRST_SHARE
from tabrl.training.start_schedule import StartSchedule

MANY = 10**6
UNTRIED = [[Seen(MANY, reward=1)], []]


def is_open(counts, gamma=1):
    return frontier.is_open(EmpiricalModel(counts, gamma))


@pytest.mark.parametrize("p_end, is_reached", [(1e-5, True), (1e-4, False)])
def test_a_long_way_in_no_order_is_judged_without_policy_iteration(p_end, is_reached, monkeypatch):
    """Its 70,000 steps are survived with probability exp(-0.7), or exp(-7)."""
    monkeypatch.setattr(frontier, "best_policy", None)
    n = 70_000
    order = [0, *np.random.default_rng(0).permutation(np.arange(1, n)).tolist(), n]
    seen = [UNTRIED] * (n + 1)
    for state, following in pairwise(order):
        seen[state] = [[Seen(MANY, following), Seen(round(p_end * MANY))]]
    assert is_open(counts_of(seen)) is is_reached


@pytest.mark.parametrize("n_ends, is_reached", [(10**4, True), (10**7, False)])
def test_a_cycle_that_sweeps_cannot_settle_is_solved_exactly(n_ends, is_reached):
    """It is left for the frontier 10,000 times, so that is reached once in 2, or once in 1,000."""
    seen = [[[Seen(10**9, 1), Seen(10**4, 2), Seen(n_ends)]], [[Seen(10**9, 0)]], UNTRIED]
    assert is_open(counts_of(seen)._replace(restorable=np.ones(3, bool))) is is_reached


def test_a_frontier_that_is_too_much_work_to_judge_is_open():
    counts = counts_of([[[Seen(MANY, reward=1), Seen(10, 0), Seen(1, 1)]], UNTRIED])
    assert not Planner(1).survey(counts).is_open
    assert Planner(1, most_work=0).survey(counts).is_open


@pytest.mark.parametrize("n_kept, reason", [(131, StopReason.DISCOVERING), (133, StopReason.CONVERGED)])
def test_a_cut_model_converges_only_if_what_it_lacks_is_out_of_reach(n_kept, reason):
    """0.9¹³¹ is a millionth."""
    ring = [[[Seen(MANY - s, (s + 1) % 200, reward=1)]] for s in range(200)]
    planner = Planner(0.9, most_outcomes=n_kept)
    assert planner.plan(planner.survey(counts_of(ring)), 0.005, [0], is_last=True).check.reason is reason


def test_a_start_state_that_was_cut_is_on_the_frontier():
    counts = counts_of([[[Seen(MANY, reward=1)]], [[Seen(MANY // 2, reward=5)]]])
    counts.starts[1] = MANY // 2
    assert not is_open(counts)
    assert is_open(counts.most_visited(1))


def test_a_cut_does_not_hide_a_barely_visited_pair():
    """No way leads to the state that is cut."""
    counts = counts_of([[[Seen(MANY, reward=1)], [Seen(10)]], [[Seen(10)]]]).most_visited(2)
    assert counts.is_capped
    assert is_open(counts)
    assert not counts.restorable.any()


def test_untried_pairs_get_a_quota_unless_their_state_is_left_out_or_cannot_be_restored():
    counts = counts_of([UNTRIED] * 3)._replace(restorable=np.array([True, True, False])).without(np.array([1]))
    explorer = SimpleNamespace(uses_starts=[1], quota=np.zeros((1, 6), int), quota_state=[3], quota_pair=[6])
    memory = SimpleNamespace(job=SimpleNamespace(task=SimpleNamespace(table=None)), of=lambda part: explorer)
    schedule = StartSchedule(memory, 0)
    assert schedule.try_new_states(counts) >= FIRST_SHARE
    assert explorer.quota.tolist() == [[0, FIRST_SHARE, 0, 0, 0, 0]]
    assert explorer.quota_pair == [0]
    assert schedule.try_new_states(counts) == 0  # or an endless task would never be planned on
