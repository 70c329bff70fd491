"""Awkward random tables, against a linear programme that is solved in exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest

from tabrl import MDP
from tabrl.core.layout import Labels, Layout
from tabrl.exact import bellman
from tabrl.exact.chain import PolicyValues, policy_values
from tabrl.exact.optimal import best_policy
from tabrl.exact.table import TransitionTable

from reference import linear_programme

GAMMAS = [0, 0.5, 0.99, 1 - 1e-9, 1 - 2**-53, 1, "average"]


def awkward_table(rng, endless):
    """Few outcomes and many zeros give loops that pay nothing, unreachable states and several closed classes."""
    n, zeros, gains = rng.integers(2, 8), rng.choice([0, 0.4, 0.8]), rng.choice([0.1, 0.5, 1])
    digits = rng.choice([[0], [-15, 15], [-15, 0, 15], range(-15, 16), range(-15, 16)][rng.integers(5)], 4)

    def outcomes(state):
        reward = rng.uniform(0.1, 1) * 10.0 ** rng.choice(digits) * (1 if rng.random() < gains else -1)
        reward = 0.0 if rng.random() < zeros else reward
        chances = 10 ** -rng.uniform(0, rng.choice([1, 1, 12]), rng.choice([1, 1, 2, 3]))
        lowest = rng.choice([0, state])
        return [
            (chance / chances.sum(), int(rng.integers(lowest, n)), reward, not endless and rng.random() < 0.15)
            for chance in chances
        ]

    return [[outcomes(state) for _ in range(rng.integers(1, 4))] for state in range(n)]


def softened(transitions, epsilon):
    """The table in which each action is, with probability ε, a uniformly random one."""

    def scaled(outcomes, share):
        total = sum(Fraction(p) for p, *_ in outcomes)
        return [(Fraction(p) * share / total, *rest) for p, *rest in outcomes if share]

    share = Fraction(epsilon)
    return [
        [scaled(own, 1 - share) + [one for other in row for one in scaled(other, share / len(row))] for own in row]
        for row in transitions
    ]


def copied(table, copies, mixed, rng):
    """A large table with the same values: each state has many copies, and each outcome leads to three of them.

    They are any three if `mixed`, and else neighbours on a square.
    """
    layout, n = table.layout, len(table.layout.states)
    copy = np.arange(copies)[:, None, None]
    if mixed:
        to = rng.integers(copies, size=(copies, len(table.reward), 3))
    else:
        to = (
            copy + rng.choice([-1, 1, -math.isqrt(copies), math.isqrt(copies)], (copies, len(table.reward), 3))
        ) % copies
    pair = copy * layout.n_pairs + np.repeat(np.arange(layout.n_pairs), np.diff(table.indptr))[:, None]
    columns = pair, table.probability[:, None] / 3, to * n + table.next_state[:, None]
    columns += table.reward[:, None], table.terminated[:, None]
    state, action = (copy * n + layout.state).ravel(), np.tile(layout.action, copies)
    large = Layout.of_pairs(Labels(range(copies * n)), layout.actions, state, action)
    start = np.tile(table.start, copies) / copies
    return TransitionTable.checked(large, *(column.ravel() for column in np.broadcast_arrays(*columns)), start)


def check_one(seed, gamma, epsilon, copies=1):
    rng = np.random.default_rng(seed)
    transitions = awkward_table(rng, endless=gamma == "average" or seed % 4 == 0)
    table = MDP(transitions).task().table
    actions = table.layout.action[best_policy(table, gamma, epsilon).chosen]
    if copies > 1:
        table = copied(table, copies, seed % 3, rng)
    layout = table.layout
    start = layout.indptr[:-1] + rng.integers(layout.counts) if seed % 2 else None
    best = best_policy(table, gamma, epsilon, start)
    probability = layout.soft(best.chosen, epsilon)
    bellman.check(table, probability, PolicyValues(best.v, best.gain), gamma, epsilon)
    found = [one.gain if gamma == "average" else one.v for one in (best, policy_values(table, probability, gamma))]

    transitions = softened(transitions, epsilon)
    followed = [[row[action]] for row, action in zip(transitions, actions, strict=True)]
    magnitudes = [[[(p, to, abs(reward), ends) for p, to, reward, ends in row[0]]] for row in followed]
    optimum, attained, scale = (
        np.tile(np.array(linear_programme.best_values(one, gamma), float), copies)
        for one in (transitions, followed, magnitudes)
    )
    finite = np.isfinite(optimum)
    for values in (attained, *found):
        np.testing.assert_array_equal(values[~finite], optimum[~finite])
        assert (np.abs(values[finite] - optimum[finite]) <= 1e-9 * scale[finite]).all(), (seed, values, optimum)


@pytest.mark.parametrize("epsilon", [0, 0.125])
@pytest.mark.parametrize("gamma", GAMMAS)
def test_every_state_is_right_to_its_own_scale(gamma, epsilon):
    for seed in range((100 if gamma in (1, "average") else 50) // (5 if epsilon else 1)):
        check_one(seed, gamma, epsilon)


@pytest.mark.parametrize("gamma", [0.99, 1 - 1e-9, 1, "average"])
def test_large_tables_are_as_right_as_small_ones(gamma):
    for seed in range(6):
        check_one(seed, gamma, 0, copies=200)
