"""`result.tree`, on tasks whose best rules are known."""

import json
import runpy
from collections import namedtuple
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from test_export import holding, one_step, simulator
from test_network_policy import constant_network, result_of

import tabrl
from tabrl import TabrlError
from tabrl.core.layout import Labels, Layout
from tabrl.core.policies import as_policy
from tabrl.evaluation.visits import Visit, visits
from tabrl.results.convergence import ConvergenceReport
from tabrl.results.decision_tree import DecisionTree, Split, Sum, UpTo
from tabrl.results.imitation_policy import ImitationPolicy
from tabrl.results.value_functions import NoValues
from tabrl.training.imitation.growing import grown_trees
from tabrl.training.imitation.leaves import LeafOptions, leaf_options
from tabrl.training.imitation.questions import Questions, sums_of
from tabrl.training.imitation.teacher import Teacher

from helpers import examples, seeds

pytestmark = pytest.mark.interpreted

Shelf = namedtuple("Shelf", "stock pipeline")


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    monkeypatch.setattr("tabrl.evaluation.visits.MOST_STEPS", 600)
    monkeypatch.setattr("tabrl.training.imitation.judges.COMPILED_STEPS", 400)
    monkeypatch.setattr("tabrl.training.imitation.judges.PYTHON_STEPS", 400)
    monkeypatch.setattr("tabrl.evaluation.rollouts.USUAL_EPISODES", 60)
    monkeypatch.setattr("tabrl.evaluation.rollouts.USUAL_WORK", 1)
    monkeypatch.setattr("tabrl.api.imitation.ROUNDS", 2)


def test_an_inventory_gets_its_reorder_point_and_its_level(tmp_path):
    """With a fixed cost of ordering, an (s, S) rule is optimal (Scarf, 1960)."""
    solution = tabrl.solve("inventory")
    level = solution.action(0)
    point = solution.policy.tolist().index(0)
    tree = solution.tree("inventory")
    assert str(tree) == f"if state < {point}: {level} - state\nif state >= {point}: 0"
    assert tree.estimate.method == "exact" and tree.estimate.gain.value == pytest.approx(0, abs=1e-9)
    tree.save(tmp_path / "tree.npz")
    loaded = tabrl.load(tmp_path / "tree.npz")
    assert repr(loaded) == repr(tree) and loaded.policy.tolist() == solution.policy.tolist()
    assert loaded.action(0, legal=[1, level - 2, level + 3]) == level - 2


def test_one_leaf_spares_the_states_that_are_frequent_or_costly():
    """Taking "a" everywhere loses 5 in state 2, and taking "b" loses 1 in the others."""
    rewards = {0: {"a": 1, "b": 0}, 1: {"a": 1, "b": 0}, 2: {"a": 0, "b": 5}}
    transitions = {s: {a: [(1, s, reward, True)] for a, reward in row.items()} for s, row in rewards.items()}
    for start, rule, gain in [([0.4, 0.4, 0.2], "always: 'b'", -0.8), ([0.45, 0.45, 0.1], "always: 'a'", -0.5)]:
        task = tabrl.MDP(transitions, dict(enumerate(start)))
        tree = tabrl.solve(task).tree(task, 1)
        assert (str(tree), tree.estimate.gain.value) == (rule, pytest.approx(gain))


def test_values_that_mislead_do_not_decide():
    """The full policy believes that "a" loses 100 in the rare state 1. In truth each wrong action loses 1."""
    full = tabrl.solve(one_step({0: {"a": 1, "b": 0}, 1: {"a": 0, "b": 100}}))
    task = tabrl.Simulator(
        lambda rng: int(rng.random() < 0.2),
        lambda state, action, rng: (state, 1.0 * (action == "ab"[state]), True),
        actions=["a", "b"],
    )
    assert str(full.tree(task, 1, seed=0)) == "always: 'a'"


def test_it_learns_the_states_that_only_its_own_mistakes_reach():
    """Two leaves cannot tell state 1 from both 0 and 2. That slip leads to state 3, in which "a" is ruinous."""
    transitions = {
        0: {"a": [(1, 0, 1, True)], "b": [(1, 0, 0, True)]},
        1: {"a": [(1, 3, 0, False)], "b": [(1, 1, 0.1, True)]},
        2: {"a": [(1, 2, 1, True)], "b": [(1, 2, 0, True)]},
        3: {"a": [(1, 3, -100, True)], "b": [(1, 3, 0, True)]},
    }
    task = tabrl.MDP(transitions, dict.fromkeys(range(3), 1 / 3))
    assert str(tabrl.solve(task, gamma=1).tree(task, 2)) == "if state < 3: 'a'\nif state >= 3: 'b'"


def test_labels_and_the_time_are_asked_about():
    """Sowing pays 3 on the next step, and resting 1 at once."""
    farm = {"bare": {"rest": [(1, "bare", 1, False)], "sow": [(1, "ripe", 0, False)]}}
    farm["ripe"] = {"rest": [(1, "ripe", 0, False)], "reap": [(1, "bare", 3, False)]}
    task = tabrl.MDP(farm, {"bare": 0.5, "ripe": 0.5})
    tree = tabrl.solve(task, gamma=1, horizon=2).tree(task)
    assert [tree.action(state) for state in [(0, "bare"), (1, "bare"), (1, "ripe")]] == ["sow", "rest", "reap"]
    assert tree.estimate.value == 3.5 and "t < 1" in str(tree) and "state == " in str(tree)


def draw_shelf(rng):
    return Shelf(int(rng.integers(4)), [int(rng.integers(3)), int(rng.integers(3))])


def order_up_to_seven(shelf, order, rng):
    return shelf, -abs(shelf.stock + sum(shelf.pipeline) + order - 7), True


def test_a_table_of_a_simulator_becomes_one_rule_on_the_inventory_position(tmp_path):
    shop = tabrl.Simulator(draw_shelf, order_up_to_seven, n_actions=8, legal=lambda shelf, order: order != 5)
    full = tabrl.train(shop, tabrl.QLearning(alpha=1, epsilon=1), episodes=2000, seed=0)
    tree = full.tree(shop, seed=0)
    assert str(tree) == "always: 7 - (stock + sum(pipeline))"
    assert tree.estimate.gain.value == 0 and tree.estimate.method == "rollouts"
    assert [tree.action(Shelf(stock, [1, 0])) for stock in (-9, 1, 2, 99)] == [7, 4, 4, 0]
    tree.export(tmp_path / "policy.py")
    tree.save(tmp_path / "tree.npz")
    for action in (tabrl.load(tmp_path / "tree.npz").action, runpy.run_path(str(tmp_path / "policy.py"))["action"]):
        assert action(Shelf(1, [1, 0])) == 4 and action(Shelf(-9, [1, 0]), legal=[2, 6]) == 6
        with pytest.raises(ValueError, match="illegal actions"):
            action(Shelf(-9, [1, 0]))


def test_each_part_of_a_networks_action_has_its_own_tree():
    """The network prefers "air" and the largest amount, which is legal only from a wear of 0.5."""
    actions = tabrl.Product(["road", "air"], range(3), legal=lambda wear, part, choice: choice != 2 or wear >= 0.5)
    task = tabrl.Simulator(lambda rng: rng.random(), lambda wear, action, rng: (wear, action[1], True), actions=actions)
    tree = result_of(task, 1, constant_network(1, [0, 1, 0, 1, 2])).tree(task, seed=0)
    assert str(tree) == "action[0] always: 'air'\naction[1] always: 2"
    assert [tree.action(0.2), tree.action(0.7)] == [("air", 1), ("air", 2)] and tree.origin.state_columns == ["wear"]


def test_a_networks_regrets_are_its_logits_less_those_of_its_legal_choices():
    task = simulator(tabrl.Product(["road", "air"], range(3), legal=lambda state, part, choice: choice != 2))
    policy = result_of(task, 1, constant_network(1, [0, 1.5, 4, 1, 9])).stored_policy
    action, regrets = Teacher(task.task(), policy, policy.values).advice(Visit(0, None))
    assert (task.actions[action], regrets.tolist()) == (("air", 0), [1.5, 0, 0, 3, np.inf])


class Masked(gymnasium.Env):
    """Action 2 pays the most, and is barred in half of the episodes."""

    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {"action_mask": np.array([1, 1, self.np_random.integers(2)], np.int8)}

    def step(self, action):
        return 0, float(action), True, False, {}


def test_an_environment_is_stepped_within_its_masks(monkeypatch):
    monkeypatch.setattr("tabrl.sources.dynamics.python_env.PythonEnvDynamics.usual_steps", 50)
    full = tabrl.train(Masked(), tabrl.QLearning(alpha=1, epsilon=1), episodes=50, seed=0)
    tree = full.tree(Masked(), seed=0)
    assert str(tree) == "always: 2" and tree.estimate.gain.value == 0 and 1 < tree.estimate.value < 2


def test_a_smaller_tree_is_not_taken_for_the_reward_that_breaking_a_constraint_brings():
    def step(load, action, rng):
        return load, 1.0 * action, True, {"risk": load * action}

    task = tabrl.Simulator(lambda rng: int(rng.random() < 0.3), step, n_actions=2)
    full = tabrl.solve(one_step({0: {0: 0, 1: 1}, 1: {0: 1, 1: 0}}))
    assert str(full.tree(task, seed=0)) == "always: 1"
    estimate = tabrl.evaluate(task, full, episodes=2, seed=0)
    bounded = replace(estimate, metrics={"risk": replace(estimate.metrics["risk"], at_most=0.1)})
    constrained = holding(full.stored_policy).revised(reports=[ConvergenceReport(estimate=bounded)])
    tree = constrained.tree(task, seed=0)
    assert str(tree) == "if load < 1: 1\nif load >= 1: 0" and tree.estimate.metrics["risk"].at_most == 0.1
    with pytest.warns(UserWarning, match="does not keep risk at most 0.1"):
        constrained.tree(task, 1, seed=0)


def test_a_walk_discounts_later_steps(monkeypatch):
    monkeypatch.setattr("tabrl.evaluation.visits.MOST_STEPS", 4000)
    counter = tabrl.Simulator(lambda rng: 0, lambda n, action, rng: (n + 1, 0, False), n_actions=1)
    counts = [visit.count / 4000 for visit in visits(counter.task(), as_policy("uniform"), 0.5, seed=0)]
    assert counts[:3] == pytest.approx([1 / 2, 1 / 4, 1 / 8], abs=0.02)


def test_sums_are_of_lists_and_of_a_few_named_numbers():
    def names(*parts):
        return [one.name for one in sums_of(dict(enumerate(parts)))]

    assert names("state_0", "state_1") == ["sum(state)"]
    assert names("state_0", "state_1_0", "state_1_1") == ["sum(state_1)", "state_0 + sum(state_1)"]
    assert names("on_hand", "on_order") == ["on_hand + on_order"]
    assert names("stock") == names(*"abcde") == []


@examples
@given(seeds)
def test_two_leaves_are_the_best_two_and_more_never_cost_more(seed):
    rng = np.random.default_rng(seed)
    states = rng.integers(5, size=(40, 2)).tolist()
    costs = rng.exponential(size=(40, 3))
    questions = Questions(["a", "b"], states, np.ones(40), has_time=False)
    trees = grown_trees(questions, Labels(list("xyz")), LeafOptions([0, 1, 2], costs), 6)
    totals = [sum(row[tree.logits(state).argmax()] for state, row in zip(states, costs, strict=True)) for tree in trees]
    a, b = np.transpose(states)
    sides = [values < edge for values in (a, b, a + b) for edge in range(10)]
    assert totals[:2][-1] == pytest.approx(min(costs[yes].sum(0).min() + costs[~yes].sum(0).min() for yes in sides))
    assert totals == sorted(totals, reverse=True)
    assert all(len(tree.probabilities) <= size for size, tree in enumerate(trees, 1))


def test_an_exception_in_a_corner_is_found_and_sums_do_not_mislead():
    """No single question on a part gains anything, and one on the sum gains a little."""
    states = [(a, b) for a in range(6) for b in range(6)]
    costs = np.array([[1, 0] if a >= 4 and b >= 4 else [0, 1.5] for a, b in states])
    questions = Questions(["a", "b"], states, np.ones(36), has_time=False)
    trees = grown_trees(questions, Labels(["keep", "sell"]), LeafOptions([0, 1], costs), 3)
    assert trees[-1].rules() == ["if a < 4: 'keep'", "if a >= 4 and b < 4: 'keep'", "if a >= 4 and b >= 4: 'sell'"]


def test_an_earlier_split_moves_once_there_are_more():
    """The best single split is at 2, where the action that is never best is a compromise on one side."""
    costs = np.array([[0, 9, 9, 2], [9, 0, 9, 2], [9, 0, 1, 9], [9, 9, 0, 9]], float)
    questions = Questions(["x"], [[0], [1], [2], [3]], np.ones(4), has_time=False)
    trees = grown_trees(questions, Labels(list("abcd")), LeafOptions([0, 1, 2, 3], costs), 3)
    assert ["".join("abcd"[tree.logits(x).argmax()] for x in range(4)) for tree in trees[1:]] == ["ddcc", "abbc"]


def test_an_illegal_choice_costs_what_the_nearest_legal_one_does():
    questions = Questions(["x"], [[0]], np.ones(1), has_time=False)
    options, costs = leaf_options(questions, Labels([0, 1, 5]), np.array([2]), np.array([[np.inf, 100, 0]]), np.ones(1))
    assert dict(zip(options, costs[0], strict=True)) == {2: 0, 0: 101, 1: 101}


TREE = DecisionTree(
    ("a", "b"),
    (Split(2, 0.9, yes=~0, no=1), Split(0, 0.7, yes=~1, no=~2)),
    Labels([0, 0.5, 2, 1, 1.5]),
    np.eye(5)[[0, 3, 4]],
    (Sum("a + b", (0, 1)),),
    (UpTo(2.25, 2), None, None),
)


@pytest.mark.compiled
def test_compiled_trees_act_as_they_do_in_python():
    """The states fill the unit square, and the reward tells which action was taken in which."""

    def step(state, action, rng):
        a, b = state
        return ((a + 0.618) % 1, (b + 0.414) % 1), a * action[0] + b * action[1], False

    modes = DecisionTree(("a", "b"), (Split(1, 0.4, yes=~0, no=~1),), Labels([7, 3]), np.eye(2))
    actions = tabrl.Product(TREE.actions.names, [7, 3], legal=lambda state, part, choice: choice != 1 or state[1] < 0.6)
    task = tabrl.Simulator(lambda rng: (0.0, 0.0), step, actions=actions)
    values = NoValues(layout=Layout.full(Labels([]), task.action_labels))
    tree = holding(ImitationPolicy(values, [TREE, modes], True, task))
    assert tree.action((0.5, 0.7)) == (0.5, 3)  # of the two that are nearest to 1, the first
    state, total = (0.0, 0.0), 0
    for _ in range(300):
        state, reward, _ = step(state, tree.action(state), None)
        total += reward
    assert tabrl.evaluate(task, tree, episodes=2, max_steps=300, seed=0).value == pytest.approx(total, rel=1e-12)


@pytest.mark.parametrize(
    "damage", [{"sums": [["s", [0, 2]]]}, {"sums": []}, {"up_to": [None]}, {"up_to": [[1, 3]] * 3}]
)
def test_a_damaged_sum_or_leaf_is_refused(damage):
    assert DecisionTree.from_text(TREE.to_text()).rules()[0] == "if a + b < 0.9: 2.25 - (a + b)"
    with pytest.raises(ValueError, match="tree"):
        DecisionTree.from_text(json.dumps(json.loads(TREE.to_text()) | damage))


def test_bad_input_is_named():
    solution = tabrl.solve(task := one_step({"here": {0: 1, 1: 0}}))
    ragged = tabrl.Simulator(lambda rng: (), lambda state, action, rng: ((*state, 0), 0, len(state) > 1), n_actions=2)
    for source, leaves, message in [
        (task, 0, "leaves must be a whole number"),
        (tabrl.record(task, episodes=2), 8, "a log is not one"),
        (simulator([0, 1], player=lambda state: 0), 8, "is a game"),
        (simulator(["left", "right"]), 8, "another task: it has 2 actions"),
        (simulator([0, 1]), 8, "knows no state of Simulator, such as 0"),
    ]:
        with pytest.raises(TabrlError, match=message):
            solution.tree(source, leaves)
    with pytest.raises(TabrlError, match="the same parts each time"):
        tabrl.solve(one_step({state: {0: 1, 1: 0} for state in [(), (0,), (0, 0)]})).tree(ragged)
