"""Ways of 100 pairs. Some have shown a rare outcome once, and been given a million visits. The rest have a thousand."""

import pytest
from hand_counts import END, Seen, checked, counts_of, solved

from tabrl.planning.adaptive_bias import hidden_regret, value_bias
from tabrl.planning.convergence import StopReason

MANY = 10**6


def way(n_shown, rare, first=0):
    """It has the states from `first` on. `rare` gives a state's rare outcome."""
    states = range(first, first + 100)
    shown = [[[Seen(MANY - 1, s + 1), rare(s)]] for s in states[:n_shown]]
    return shown + [[[Seen(1000, s + 1)]] for s in states[n_shown:]]


def missed(n_shown):
    """Each sighting stands for 1 / (the harmonic mean of the visits), and their number is cut by 2 standard errors."""
    return (n_shown - 2 * n_shown**0.5) * (100 - n_shown) / 100 / 1000


def fall(state):
    return Seen(1, END)


@pytest.mark.parametrize("n_shown", [1, 4, 16, 49, 100])
def test_falls_that_several_pairs_have_shown_are_expected_of_the_less_visited_ones(n_shown):
    """A fall loses the prize of 1."""
    solution = solved(counts_of([*way(n_shown, fall), [[Seen(MANY, reward=1)]]]), 1)
    assert value_bias(solution) == pytest.approx(max(0, missed(n_shown)), rel=0.02, abs=1e-12)


def test_a_fall_may_lead_to_a_worse_class():
    classes = [[[Seen(MANY, 100, reward=1)]], [[Seen(MANY, 101)]]]
    solution = solved(counts_of([*way(16, lambda state: Seen(1, 101)), *classes]), "average")
    assert value_bias(solution) == pytest.approx(missed(16), rel=0.02)


@pytest.mark.parametrize("target_policy, share", [(None, 1 / 4), ([1] * 101, 1)])
def test_the_gap_includes_the_bias(target_policy, share):
    counts = counts_of([*way(49, fall), [[Seen(MANY, reward=1)]]], target_policy=target_policy)
    assert checked(solved(counts, 1), 0.001).gap == pytest.approx(share * missed(49), rel=0.05)


@pytest.mark.parametrize("n_shown, reason", [(4, StopReason.CONVERGED), (16, StopReason.NOISY)])
def test_prizes_that_were_missed_along_another_way_keep_the_gap_open(n_shown, reason):
    """That way trails by 0.01, each prize is 10, and its two ends make 102 pairs."""
    choice = [[Seen(MANY, reward=1)], [Seen(MANY, 1)]]
    prizes = way(n_shown, lambda state: Seen(1, END, reward=10.99), first=1)
    solution = solved(counts_of([choice, *prizes, [[Seen(MANY, reward=0.99)]]]), 1, pessimistic=False)
    assert hidden_regret(solution)[0] == pytest.approx(max(0, 10 * missed(n_shown) * 100 / 102 - 0.01), rel=0.01)
    check = checked(solution, 0.005)
    assert check.reason is reason
    assert check.usage.visits[-2] > 0  # so that the way is sampled
