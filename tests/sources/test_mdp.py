import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

import tabrl
from tabrl import MDP, solve

from helpers import examples, seeds

Q = tabrl.QLearning(alpha=0.5, epsilon=0.1)


@examples
@given(seeds)
def test_lists_dicts_and_arrays_agree(seed):
    rng = np.random.default_rng(seed)
    p, r, start = rng.dirichlet(np.ones(4), (4, 2)), rng.normal(size=(4, 2, 4)), rng.dirichlet(np.ones(4))
    legal = np.array([[1, 1], [0, 1], [1, 0], [1, 1]], bool)

    def outcomes(s, a, name):
        return [(1, name(s), 0, True)] if s == 2 else [(p[s, a, t], name(t), r[s, a, t], t == 2) for t in range(4)]

    def dicts(name):
        return {name(s): {a: outcomes(s, a, name) for a in (1, 0) if legal[s, a]} for s in range(4)}

    expected = solve(MDP(dicts(int), start))
    for task in (
        MDP(dicts(lambda s: (s, "x")), {(s, "x"): start[s] for s in range(4)}),
        MDP.from_arrays(p, r, start, [2], legal),
        MDP.from_arrays(sparse.coo_matrix(p.reshape(8, 4)), (p * r).sum(axis=2), start, {2}, legal),
    ):
        np.testing.assert_allclose(solve(task).q, expected.q)
        assert solve(task).start_value == pytest.approx(expected.start_value)


def test_outcomes_keep_their_own_rewards_and_endings():
    task = MDP([[[(0.25, 0, -100, True), (0, 0, 7, True), (0.75, 0, 1, True)]]])
    returns = tabrl.train(task, Q, episodes=40_000, seed=0).returns
    assert set(returns) == {-100, 1}
    assert (returns == 1).mean() == pytest.approx(0.75, abs=0.01)


def test_one_wide_pair_does_not_widen_the_rest():
    n = 3000
    task = MDP([[[(1 / n, to, 0, False) for to in range(n)]], *([[(1, s, s, True)]] for s in range(1, n))])
    assert len(task.task().values()["dice"]) < 5 * n
    assert tabrl.train(task, Q, episodes=40_000, seed=0).returns.mean() == pytest.approx(n / 2, rel=0.015)


def test_later_changes_to_the_arrays_are_not_seen():
    p, r, start = sparse.csr_array([[1.0]]), np.array([[2.0]]), np.array([1.0])
    task = MDP.from_arrays(p, r, start)
    p.data[:] = r[:] = start[:] = np.nan
    assert solve(task, gamma=0.5).start_value == 4
