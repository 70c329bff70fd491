"""The tree that a result can hold."""

import json
import math

import numpy as np
import pytest
from hypothesis import given

import tabrl
from tabrl.core.layout import Labels
from tabrl.logs.covariates import Covariate, raw_states
from tabrl.offline.improvement.trees import fit_tree
from tabrl.offline.row_alignment import tree_leaves
from tabrl.results.decision_tree import DecisionTree, Split

from helpers import examples, seeds

TREE = DecisionTree(
    ("age", "ward"),
    (
        Split(0, 65.0, yes=1, no=2),
        Split(0, 18.0, yes=~0, no=~1),
        Split(1, None, "east", yes=~2, no=~3),
    ),
    Labels(["wait", "treat"]),
    np.array([[1, 0], [0, 1], [0.25, 0.75], [1, 0]]),
)


def test_the_rules_are_the_paths_less_what_is_implied():
    assert TREE.rules() == [
        "if age < 18: 'wait'",
        "if age < 65 and age >= 18: 'treat'",
        "if age >= 65 and ward == 'east': 'wait' 25%, 'treat' 75%",
        "if age >= 65 and ward != 'east': 'wait'",
    ]
    states = [(17.9, "east"), (18, "east"), ("[18, 65)", None), (65, "east"), (math.nan, None)]
    assert [TREE.leaf(state) for state in states] == [0, 1, 1, 2, 3]


@pytest.mark.parametrize(("split", "field", "value"), [(1, 5, 0), (1, 5, 7), (2, 6, -3), (0, 0, 2)])
def test_a_damaged_tree_is_refused(split, field, value):
    assert str(DecisionTree.from_text(TREE.to_text())) == str(TREE)
    fields = json.loads(TREE.to_text())
    fields["splits"][split][field] = value
    with pytest.raises(ValueError, match="do not form a tree"):
        DecisionTree.from_text(json.dumps(fields))


@examples
@given(seeds)
def test_a_rule_without_noise_is_recovered_and_read_alike_by_row_and_by_column(seed):
    rng = np.random.default_rng(seed)
    level = rng.integers(3, size=3000).astype(float)
    number = np.where(rng.random(3000) < 0.3, np.nan, rng.integers(6, size=3000) * rng.lognormal(0, 5))
    covariates = [Covariate("x", number), Covariate("label", level, list("abc"))]
    best = np.where(np.isnan(number), rng.integers(2), number > np.nanmedian(number)) * (level != rng.integers(3))
    tree = fit_tree(covariates, np.eye(2)[best], np.arange(3000), Labels([0, 1]), 1)
    leaves = tree_leaves(tree, covariates)
    assert leaves.tolist() == [tree.leaf(state) for state in raw_states(covariates)]
    assert tree.probabilities[leaves].argmax(axis=1).tolist() == best.tolist()


def test_noise_is_seldom_split():
    rng = np.random.default_rng(0)
    covariates = [Covariate(name, rng.normal(size=500)) for name in "abc"]
    trees = [fit_tree(covariates, rng.normal(size=(500, 2)), np.arange(500), Labels([0, 1]), 1) for _ in range(20)]
    assert sum(bool(tree.splits) for tree in trees) <= 6


def test_a_tree_from_a_log_acts_in_a_task():
    """In state s of 200, action 1 pays 1 from s = 100 on, and action 0 pays 1 below that."""
    state, action = np.divmod(np.arange(2000), 2)
    table = {"state": state % 200, "action": action, "reward": action == (state % 200 >= 100)}
    result = tabrl.train(tabrl.read_log(table, bandit=True), seed=0)
    task = tabrl.MDP([[[(1, 0, a == (s >= 100), True)] for a in (0, 1)] for s in range(200)], start=[1 / 200] * 200)
    assert len(result.stored_policy.tree.splits) == 1 and tabrl.evaluate(task, result).value >= 0.99
