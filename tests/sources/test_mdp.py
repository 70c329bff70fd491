import re

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

import tabrl
from tabrl import MDP, solve

from helpers import examples, seeds
from reference import planning

pytestmark = pytest.mark.interpreted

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


@pytest.mark.compiled
def test_outcomes_keep_their_own_rewards_and_endings():
    task = MDP([[[(0.25, 0, -100, True), (0, 0, 7, True), (0.75, 0, 1, True)]]])
    returns = tabrl.train(task, Q, episodes=40_000, seed=0).returns
    assert set(returns) == {-100, 1}
    assert (returns == 1).mean() == pytest.approx(0.75, abs=0.01)


@pytest.mark.compiled
def test_one_wide_pair_does_not_widen_the_rest():
    n = 3000
    task = MDP([[[(1 / n, to, 0, False) for to in range(n)]], *([[(1, s, s, True)]] for s in range(1, n))])
    assert len(task.task().dynamics.sampler(task.task().states).settings["aliases"]) < 5 * n
    assert tabrl.train(task, Q, episodes=40_000, seed=0).returns.mean() == pytest.approx(n / 2, rel=0.015)


def test_later_changes_to_the_arrays_are_not_seen():
    p, r, start = sparse.csr_array([[1.0]]), np.array([[2.0]]), np.array([1.0])
    task = MDP.from_arrays(p, r, start)
    p.data[:] = r[:] = start[:] = np.nan
    assert solve(task, gamma=0.5).start_value == 4


def random_arrays():
    rng = np.random.default_rng(0)
    return rng.dirichlet(np.ones(4), (4, 3)), rng.normal(size=(4, 3, 4))


@pytest.mark.parametrize("container", [list, tuple, lambda matrices: np.array(matrices, object)])
def test_one_sparse_matrix_for_each_action(container):
    p, r = random_arrays()
    by_action = [container([sparse.csr_matrix(array[:, a]) for a in range(3)]) for array in (p, r)]
    expected = planning.best_values(p, (p * r).sum(axis=2), 0.9)
    np.testing.assert_allclose(solve(MDP.from_arrays(*by_action), gamma=0.9).v, expected)


def test_a_reward_for_each_state():
    p, r = random_arrays()[0], np.array([1.0, -2, 3, 0])
    expected = planning.best_values(p, np.tile(r[:, None], 3), 0.9)
    np.testing.assert_allclose(solve(MDP.from_arrays(p, r), gamma=0.9).v, expected)


@pytest.mark.parametrize("row", [[0, 0], [0.5, 0.5]])
@pytest.mark.parametrize("per_outcome", [False, True])
def test_a_reward_of_minus_infinity_makes_an_action_illegal(row, per_outcome):
    p, r = np.array([[[0, 1], row], [[1, 0], [0, 1]]]), np.array([[1, -np.inf], [0, 2]])
    if per_outcome:
        r = np.where(p > 0, r[..., None], -np.inf)
    task = MDP.from_arrays(p, r)
    assert solve(task, gamma=0.5).q.tolist() == [[3, -np.inf], [1.5, 4]]
    assert solve(task, gamma=0.5, policy="uniform").probabilities[0].tolist() == [1, 0]


@pytest.mark.parametrize("name, axes", [("p", (1, 0, 2)), ("p", (0, 2, 1)), ("r", (1, 0, 2))])
def test_axes_in_another_order_are_refused_with_the_transpose_that_mends_them(name, axes):
    arrays = dict(zip("pr", random_arrays(), strict=True))
    arrays[name] = arrays[name].transpose(axes)
    with pytest.raises(tabrl.TabrlError, match=re.escape(f"np.transpose({name}, {axes})")):
        MDP.from_arrays(**arrays)


def test_what_could_be_misread_is_refused():
    p, r = random_arrays()
    with pytest.raises(tabrl.TabrlError, match="mask of bools"):
        MDP.from_arrays(p, r, terminal=[0, 0, 0, 1])
    with pytest.raises(tabrl.TabrlError, match="for each action"):
        MDP.from_arrays([sparse.eye(4), sparse.eye(3)], r)
    for outcome in [(1, 0, False, -1), (1, 0, 5, "False")]:
        with pytest.raises(tabrl.TabrlError, match="True or False"):
            MDP([[[outcome]]])
