"""An exported policy gives the actions of its result, where tabrl cannot be imported."""

import ast
import enum
import pickle
import runpy
import subprocess
import sys
from collections import namedtuple
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_network_policy import random_network, result_of

import tabrl
from tabrl import TabrlError
from tabrl.algorithms.features import QuantileTiles
from tabrl.core.layout import Labels, Layout
from tabrl.results.decision_tree import DecisionTree, LeafValues, Split, TreePolicy
from tabrl.results.feature_policies import GreedyOnFeatures
from tabrl.results.feature_values import FeatureValues
from tabrl.results.stored_policies import NoPolicy

from helpers import examples

pytestmark = pytest.mark.interpreted

WITHOUT_TABRL = """
import importlib.util, pickle, sys
for name in ("tabrl", "numba", "scipy", "pandas"):
    sys.modules[name] = None
answers = []
for path, calls in pickle.load(sys.stdin.buffer):
    spec = importlib.util.spec_from_file_location("policy", path)
    spec.loader.exec_module(policy := importlib.util.module_from_spec(spec))
    answers.append([policy.action(state, **keywords) for state, keywords in calls])
pickle.dump(answers, sys.stdout.buffer)
"""
HOSTILE = ['"""\nraise SystemExit\n"""', "'); raise SystemExit; ('", "\rraise SystemExit", "\\", "\0\ud800\u2028é"]
Shelf = namedtuple("Shelf", "stock pipeline")


def exported(result, folder):
    result.export(folder / "policy.py")
    return runpy.run_path(str(folder / "policy.py"))["action"]


def one_step(rewards, name="task"):
    """From each state's reward for each of its actions."""
    transitions = {s: {a: [(1, s, reward, True)] for a, reward in row.items()} for s, row in rewards.items()}
    return tabrl.MDP(transitions, dict.fromkeys(rewards, 1 / len(rewards)), name=name)


def simulator(actions, **options):
    return tabrl.Simulator(lambda rng: 0, lambda state, action, rng: (0, 0, True), actions=actions, **options)


def holding(policy):
    return result_of(simulator([0]), 1, random_network(0, 1, 1)).revised(policy)


def on_tiles(tiles):
    weights = np.random.default_rng(0).normal(size=(tiles.n_features, 3))
    layout = Layout.full(Labels([]), Labels(["left", "stay", "right"]))
    return holding(GreedyOnFeatures(FeatureValues(layout=layout, weights=weights, features=tiles, is_optimal=True)))


def from_log(label="east"):
    splits = Split(0, 65.0, missing_is_below=True, yes=~0, no=1), Split(1, None, label, yes=~1, no=~2)
    tree = DecisionTree(("age", f"ward {label}"), splits, Labels(["wait", "treat", "refer"]), np.eye(3)[[0, 1, 0]])
    q = np.array([3, 1, 2, np.nan, 5, 1, 3, 2, 1])
    values = LeafValues(layout=Layout.full(Labels(tree.conditions), tree.actions), v=np.zeros(3), q=q, tree=tree)
    return holding(TreePolicy(values, tree))


def each_kind(rng, n):
    """Results, each with some of its states."""
    points = rng.normal(0, 2, (n, 2)).tolist()
    listed = rng.integers(20, size=n).tolist()
    mdp = tabrl.envs.inventory()
    yield tabrl.train(mdp, tabrl.QLearning(), steps=60, seed=0), [*listed, -1]
    yield tabrl.train(mdp, tabrl.Sarsa(alpha=0.01, features=rng.random((21, 3))), steps=200, seed=0), listed
    yield tabrl.solve(mdp), listed
    yield tabrl.solve(mdp, policy="uniform"), listed
    yield on_tiles(tabrl.Tiles(4, 5, [-2, -2], [2, 2])), points
    yield on_tiles(tabrl.Tiles(4, 50, [-2, -2], [2, 2], size=256)), points
    yield on_tiles(QuantileTiles(4, 9, [-2, -1], [2, 3], edges=((-2, 0, 2), (-1, 2, 3)), size=1024)), points
    yield result_of(simulator(list("abcd")), 2, random_network(1, 2, 4)), points
    orders = simulator(tabrl.Product(range(3), ["road", "air"]))
    network = result_of(orders, 3, random_network(2, 3, 5), categories=["dry", "wet"])
    yield network, [(weather, point) for weather, point in zip(["dry", "wet", "new"] * n, points, strict=False)]
    yield from_log(), [(rng.choice([30, 70, np.nan]), ward) for ward in ["east", "west", None] * (n // 3)]


def test_each_kind_acts_as_its_result_without_tabrl(tmp_path):
    rng = np.random.default_rng(0)
    jobs, expected = [], []
    for number, (result, states) in enumerate(each_kind(rng, 60)):
        actions = list(result.actions)
        calls = [(state, {}) for state in states if state != -1] + [(state, {"default": "?"}) for state in states]
        for state in states:
            legal = [actions[at] for at in rng.permutation(len(actions))[:2]]
            calls.append((state, {"legal": legal, "default": "?"}))
        result.export(path := tmp_path / f"{number}.py")
        ast.parse(path.read_bytes(), feature_version=(3, 10))
        jobs.append((str(path), calls))
        expected.append([result.action(state, **keywords) for state, keywords in calls])
        assert len(set(expected[-1])) > 1
    command = [sys.executable, "-W", "error", "-c", WITHOUT_TABRL]
    done = subprocess.run(command, input=pickle.dumps(jobs), capture_output=True, cwd=tmp_path)
    assert not done.stderr.decode()
    assert pickle.loads(done.stdout) == expected


atoms = st.sampled_from([*HOSTILE, None, float("inf"), b"\n"]) | st.text(max_size=120) | st.integers()


@settings(examples, max_examples=8)
@given(st.lists(atoms | st.tuples(atoms, atoms), min_size=2, max_size=5, unique=True), st.sampled_from(HOSTILE))
def test_any_label_comes_back_as_it_was(tmp_path_factory, labels, name):
    following = dict(zip(labels, labels[1:] + labels[:1], strict=True))
    task = one_step({state: {action: action == following[state] for action in labels} for state in labels}, name)
    action = exported(tabrl.solve(task), tmp_path_factory.mktemp("labels"))
    assert {state: action(state) for state in labels} == following


def test_the_text_in_a_tree_is_not_run(tmp_path):
    class Sly(str):
        def __repr__(self):
            return "exit()"

    for label in ("".join(HOSTILE), Sly("east")):
        action = exported(from_log(label), tmp_path)
        assert [action((70, label)), action((70, "west"))] == ["treat", "wait"]
    assert "# if age < 65: 'wait'\n" in (tmp_path / "policy.py").read_text("utf-8")


def test_an_action_may_be_nan(tmp_path):
    assert np.isnan(exported(tabrl.solve(one_step({0: {0.5: 0, float("nan"): 1}})), tmp_path)(0))


def test_states_are_found_as_a_result_finds_them(tmp_path):
    @dataclass(frozen=True)
    class Room:
        guests: int

    Sky = enum.Enum("Sky", "CLEAR")
    states = [Shelf(1, (2, 3)), Room(4), Sky.CLEAR]
    action = exported(tabrl.solve(one_step({state: {at: 1} for at, state in enumerate(states)})), tmp_path)
    assert [action(state) for state in (*states, Shelf(np.int64(1), [2, 3]))] == [0, 1, 2, 0]
    bins = {("[-inf, 18)", "east"): {"young": 1}, ("[18, inf)", "east"): {"old": 1}, ("(missing)", "east"): {"?": 1}}
    action = exported(tabrl.solve(one_step(bins)), tmp_path)
    assert [action((age, "east")) for age in (17.9, 18, np.nan)] == ["young", "old", "?"]


def test_a_plan_goes_by_the_step(tmp_path):
    """Sowing pays 3 on the next step, and resting 1 at once."""
    farm = {"bare": {"sow": [(1, "ripe", 0, False)], "rest": [(1, "bare", 1, False)]}}
    farm["ripe"] = {"reap": [(1, "bare", 3, False)]}
    action = exported(tabrl.solve(tabrl.MDP(farm, {"bare": 1}), gamma=1, horizon=2), tmp_path)
    assert [action("bare"), action((0, "bare")), action((1, "bare"))] == ["sow", "sow", "rest"]
    assert action((1, "bare"), legal=["sow"]) == "sow"
    with pytest.raises(ValueError, match="from 0 to 1, and not 2"):
        action((2, "bare"))


def test_it_says_what_it_cannot_know(tmp_path):
    action = exported(tabrl.solve(one_step({0: {"a": 1}, 1: {"b": 1}})), tmp_path)
    for state, legal, message in [(2, None, "no state 2"), (0, ["b"], "None of the legal"), (0, ["c"], "no action")]:
        with pytest.raises(ValueError, match=message):
            action(state, legal=legal)
    restricted = result_of(simulator([0, 1], legal=lambda state, action: action), 1, random_network(0, 1, 2))
    action = exported(restricted, tmp_path)
    assert action(0.5, legal=iter([1])) == 1
    for state, legal, message in [
        (0.5, None, "illegal actions"),
        (np.nan, [1], "finite"),
        ((1, 2), [1], "of 1 finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            action(state, legal=legal)


def test_a_result_without_one_policy_is_refused(tmp_path):
    two = result_of(simulator([0]), 1, random_network(0, 1, 1), random_network(1, 1, 1))
    with pytest.raises(TabrlError, match="2 runs"):
        two.export(tmp_path / "policy.py")
    with pytest.raises(TabrlError, match="not the policy"):
        holding(NoPolicy(replace(two[0].value_function))).export(tmp_path / "policy.py")
    assert not list(tmp_path.iterdir())


def test_only_an_export_that_was_not_edited_is_replaced(tmp_path):
    solution = tabrl.solve(one_step({0: {0: 1}}))
    solution.export(path := tmp_path / "policy.py")
    text = path.read_bytes()
    path.write_bytes(text.replace(b"\n", b"\r\n"))
    solution.export(path)
    for own in (b"def step(): ...\n", text + b"def mine(): ...\n"):
        path.write_bytes(own)
        with pytest.raises(TabrlError, match="would destroy it"):
            solution.export(path)
        assert path.read_bytes() == own
    with pytest.raises(TabrlError, match=r"End its name with \.py"):
        solution.export(tmp_path / "policy.txt")
