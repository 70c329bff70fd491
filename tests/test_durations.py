"""Steps that take time, in `solve`, `evaluate` and the default learner."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabrl

from helpers import examples, seeds


def timed_table(seed, ends, instant=False):
    """Three states, all of which reach one another, and two actions. Only action 0 of state 0 may take no time."""
    rng = np.random.default_rng(seed)

    def outcomes(takes_time):
        chances = rng.dirichlet(np.full(3, 2))
        durations = rng.choice([0.3, 1, 4], 3) * takes_time
        return [(chances[to], to, rng.normal(), ends and to == 2, durations[to]) for to in range(3)]

    return [[outcomes(not instant or state + action > 0) for action in range(2)] for state in range(3)]


def plain_value(table, policy, gamma):
    """Of state 0. `policy[s][a]` is a probability."""
    moves, reward, time = np.zeros((3, 3)), np.zeros(3), np.zeros(3)
    for state, action in np.ndindex(3, 2):
        for chance, to, paid, ends, duration in table[state][action]:
            share = policy[state][action] * chance
            moves[state, to] += share * (1 if gamma == "average" else (not ends) * gamma**duration)
            reward[state] += share * paid
            time[state] += share * duration
    if gamma != "average":
        return np.linalg.solve(np.eye(3) - moves, reward)[0]
    visits = np.linalg.matrix_power(moves, 4096)[0]
    return visits @ reward / (visits @ time)


def plain_best(table, gamma):
    return max(plain_value(table, np.eye(2)[list(each)], gamma) for each in itertools.product(range(2), repeat=3))


@examples
@given(seeds, st.sampled_from([0.5, 0.95, "average"]), st.booleans(), st.booleans())
def test_solve(seed, gamma, ends, instant):
    table = timed_table(seed, ends and gamma != "average", instant)
    task, mixed = tabrl.MDP(table), np.tile([0.3, 0.7], (3, 1))
    best = tabrl.solve(task, gamma=gamma)
    assert best.start_value == pytest.approx(plain_best(table, gamma), abs=1e-6)
    assert tabrl.evaluate(task, mixed, gamma=gamma).value == pytest.approx(plain_value(table, mixed, gamma), abs=1e-6)
    for state, action in np.ndindex(3, 2):  # the Bellman equation, as the user would write it
        later = [
            p * (r - best.gain * time + best.v[to] if best.gain else r + (not end) * gamma**time * best.v[to])
            for p, to, r, end, time in table[state][action]
        ]
        assert best.q[state, action] == pytest.approx(sum(later), abs=1e-5)


@pytest.mark.parametrize("gamma", [0.8, "average"])
@pytest.mark.parametrize("seed", [0, 2])
def test_learners_and_rollouts(gamma, seed):
    table = timed_table(seed, False, instant=seed == 2)
    task, best = tabrl.MDP(table), plain_best(table, gamma)
    result = tabrl.train(task, gamma=gamma, seed=0)
    assert result.converged and result.estimate.value == pytest.approx(best, rel=0.01)
    for learned in (result, tabrl.train(task, tabrl.QLearning(), gamma=gamma, steps=2 * 10**6, seed=0)):
        assert (learned.gain or learned.value(0)) == pytest.approx(best, abs=0.04)
    uniform = plain_value(table, np.full((3, 2), 0.5), gamma)
    predicted = tabrl.predict(task, "uniform", gamma=gamma, steps=10**6, seed=0)
    assert (predicted.gain or predicted.value(0)) == pytest.approx(uniform, abs=0.02)
    played = tabrl.evaluate(task, "uniform", gamma=gamma, method="rollouts", confidence=0.9999, seed=0)
    assert played.low < uniform < played.high < played.low + 0.2


@pytest.mark.interpreted
def test_short_steps_are_not_cut_early():
    task = tabrl.Simulator(lambda rng: 0, lambda x, a, rng: (0, 1, False, 0.01), 1, 1)
    assert tabrl.evaluate(task, "uniform", gamma=0.5, episodes=2).value == pytest.approx(1 / (1 - 0.5**0.01))
    learned = tabrl.train(task, tabrl.QLearning(alpha=1), gamma=0.5, steps=10**4)
    assert learned.value(0) == pytest.approx(1 / (1 - 0.5**0.01))


def test_a_loop_that_takes_no_time_is_no_way_to_avoid_costs():
    task = tabrl.MDP({0: {"dither": [(1, 0, 0, False, 0)], "work": [(1, 0, -6, False, 2)]}})
    for answer in (tabrl.solve(task, gamma="average"), tabrl.train(task, gamma="average", seed=0)):
        assert answer.action(0) == "work" and answer.gain == pytest.approx(-3)
    assert "per unit of time" in answer.summary()


@pytest.mark.interpreted
def test_what_has_no_place_for_a_duration_refuses_it():
    task = tabrl.MDP(timed_table(0, True))
    for call in (lambda: tabrl.record(task), task.to_gymnasium):
        with pytest.raises(tabrl.TabrlError, match="no durations"):
            call()
    for duration in (True, -1, np.inf):
        with pytest.raises(tabrl.TabrlError, match="duration"):
            tabrl.MDP([[[(1, 0, 0, False, duration)]]])
