import collections
import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabrl
from tabrl import Batch, Log, TabrlError
from tabrl.policy_table import read_policy, write_policy

from helpers import Experience, examples

pytestmark = pytest.mark.interpreted

RISKY = ["=1+1", "+1", "-x", "@a", "\t=1", "007", "7", "1.10", "1e5", "3-4", "MAR1", "TRUE", " pad ", "", "a;=1", ".5"]
LABELS = [*RISKY, "plain", "é", "it's", '"q"', "a\nb", "(1, 2)", "None", 7, -3, 1.5, -np.inf, (1, 2), ("=", (5,)), b"x"]
LABELS += [frozenset(), frozenset({1, "a"}), (True, None)]
# All that UTF-8 can encode, as by default. Hypothesis would take seconds to find them by encoding each one.
CHARACTERS = st.characters(max_codepoint=0xD7FF) | st.characters(min_codepoint=0xE000)
SHORT_TEXT = st.text(CHARACTERS, max_size=3)


def taking(labels):
    """The policy that takes, in each state, the action with the next label."""
    n, following = len(labels), [*labels[1:], labels[0]]
    result = tabrl.predict(Log(labels, following, range(n), [None] * n, [1] * n), None)
    return result, {state: {action: 1} for state, action in zip(labels, following, strict=True)}


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_labels_of_every_kind_read_back(tmp_path):
    result, expected = taking(LABELS)
    write_policy(result, tmp_path / "policy.csv")
    assert read_policy(tmp_path / "policy.csv") == read_policy(tmp_path / "policy.csv", result.layout) == expected


@examples
@given(st.lists(st.text(CHARACTERS, max_size=6) | st.integers() | st.tuples(SHORT_TEXT), min_size=1, unique=True))
def test_any_text_reads_back(tmp_path_factory, labels):
    (result, expected), path = taking(labels), tmp_path_factory.mktemp("any") / "policy.csv"
    write_policy(result, path)
    assert read_policy(path) == expected


def test_text_that_a_spreadsheet_would_run_or_change_is_in_quotes(tmp_path):
    write_policy(taking([*RISKY, "plain"])[0], tmp_path / "policy.csv")
    assert [row["state"] for row in rows_of(tmp_path / "policy.csv") if row["state"][0] != "'"] == ["plain"]
    assert ";" not in (tmp_path / "policy.csv").read_text()


def test_the_table_shows_each_pairs_value_and_count(tmp_path):
    log = Log(["s"] * 4, list("aaab"), [1, 2, 3, 9], [None] * 4, [1] * 4)
    write_policy(tabrl.train(log, Batch(2, safe=False)), tmp_path / "policy.csv")
    shown = [
        [row[name] for name in ("action", "probability", "value", "visits")] for row in rows_of(tmp_path / "policy.csv")
    ]
    assert shown == [["a", "0.75", "2.0", "3"], ["b", "0.25", "9.0", "1"]]


def test_a_solution_reads_back_with_its_value(tmp_path):
    task = tabrl.MDP({"s": {0.5: [(1, "s", 1, True)], 1.5: [(1, "s", 2, True)]}}, start="s")
    write_policy(tabrl.solve(task), tmp_path / "policy.csv")
    assert tabrl.solve(task, policy=read_policy(tmp_path / "policy.csv")).start_value == 2


@pytest.mark.parametrize("algorithm", [Batch(), Batch(1, safe=False)])
def test_a_table_remembers_the_log_that_trained_it(tmp_path, algorithm):
    log = Experience(0, n_episodes=40).log
    result = tabrl.train(log, algorithm, gamma=0.9, seed=3)
    write_policy(result, tmp_path / "policy.csv")
    found = tabrl.evaluate(log, read_policy(tmp_path / "policy.csv"), gamma=0.9)
    assert (found.value, found.low, found.episodes) == pytest.approx(
        (result.estimate.value, result.estimate.low, result.estimate.episodes)
    )


def test_an_edited_table_that_saw_every_row_is_not_judged_by_them(tmp_path):
    log = Log(["s"] * 4, list("aabb"), [1, 2, 3, 4], [None] * 4, [1] * 4)
    write_policy(tabrl.train(log, Batch(1, safe=False)), tmp_path / "policy.csv")
    policy = read_policy(tmp_path / "policy.csv")
    policy["s"] = {"a": 0.1, "b": 0.9}
    with pytest.raises(TabrlError, match="would bias its estimate"):
        tabrl.evaluate(log, policy)


def test_a_typed_table_takes_the_logs_spelling(tmp_path):
    (tmp_path / "policy.csv").write_text("Plan\nState;Action;Probability\n7;1.5;0,25\n7;none;0,75\n\n007;none;1\n")
    log = Log(["7", "007"], ["1.5", "none"], [0, 1], [None] * 2, [1] * 2)
    assert read_policy(tmp_path / "policy.csv", log.layout) == {"7": {"1.5": 0.25, "none": 0.75}, "007": {"none": 1}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state,action\ns,a\ns,b\n", "row 3: state 's' has a second action"),
        ("state,action,probability\ns,a,0.5\ns,a,0.5\n", "row 3: .* listed twice"),
        ("state,action,probability\ns,a,50\n", "row 2: probability .* not from 0 to 1"),
        ("state,action\ns,\n", "row 2: the action .* is missing"),
        ("state,action,learned_from\ns,a,me\n", "row 2: learned_from"),
        ("state,value\ns,1\n", "no column for the action"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "policy.csv").write_text(text)
    with pytest.raises(TabrlError, match=message):
        read_policy(tmp_path / "policy.csv")


Shop = collections.namedtuple("Shop", "stock sky price")
SHOPS = [Shop(0, "dry", 1.5), Shop(1200, "très wet", 2.25), Shop(7, "dry", 1.5)]
SHOP = tabrl.MDP(
    {shop: {"hold": [(1, shop, 0, True)], "sell": [(1, shop, 3, True)]} for shop in SHOPS}, dict.fromkeys(SHOPS, 1 / 3)
)


def read_for_the_shop(tmp_path, text, all_states=True):
    (tmp_path / "policy.csv").write_text(text, "utf-8")
    policy = read_policy(tmp_path / "policy.csv", SHOP.task().layout, all_states=all_states)
    return tabrl.solve(SHOP, policy=policy).v.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "stock,sky,price,action,visits\n0,dry,1.5,sell,9\n1200,très wet,2.25,sell,9",
        "Price,action,Note,Sky,visits,stock\n1.5,sell,x,DRY,9,0\n2.25,sell,,tre\u0300s wet,9,1200",
        "stock;sky;price;action;visits\n0;dry;1,5;sell;9\n1.200;très wet;2,25;sell;9",
        'a,b,c,action,visits\n0,dry,1.50,sell,9\n"1,200",très wet,2.25E+00,sell,9',
    ],
)
def test_a_learned_table_as_a_spreadsheet_saves_it(tmp_path, text):
    assert read_for_the_shop(tmp_path, text) == [3, 3, 0]  # the last state was never visited


@pytest.mark.parametrize(
    "rows, all_states, message",
    [
        ("0,dry,1.5,sell,9\n1200,tres wet,2.25,sell,9", True, "row 3: this is not a state"),
        ("0,dry,1.5,sell,9\n1200,très wet,2.25 kg,sell,9", False, "not plainly one number"),
        ("0,dry,1.5,sell,9\n1200,très wet,#DIV/0!,sell,9", False, "not plainly one number"),
        ("dry,0,1.5,sell,9", False, "no action for state"),
        ("0,dry,1.5,sell,9\n0,dry,1.50,hold,9", False, "second action"),
    ],
)
def test_a_misread_row_does_not_pass_for_a_state_never_visited(tmp_path, rows, all_states, message):
    with pytest.raises(TabrlError, match=message):
        read_for_the_shop(tmp_path, f"a,b,c,action,visits\n{rows}", all_states)


def assert_reads_back(path, states, actions=(0, 1, 2), horizon=None):
    """Each state pays for another action than the state before it."""
    best = {state: actions[k % len(actions)] for k, state in enumerate(states)}
    table = {state: {one: [(1, state, one == best[state], True)] for one in actions} for state in states}
    task = tabrl.MDP(table, dict.fromkeys(states, 1 / len(states)))
    rule = tabrl.QLearning(alpha=1, epsilon=1)
    write_policy(tabrl.solve(task, horizon=horizon) if horizon else tabrl.train(task, rule, steps=400, seed=0), path)
    policy = read_policy(path) if horizon else read_policy(path, task.task().layout, all_states=True)
    assert tabrl.evaluate(task, policy, horizon=horizon).value == pytest.approx(1)


def with_fields(names):
    kind = collections.namedtuple("State", names)
    return [kind(0, 0.5), kind(0, 0.25), kind(1, 0.5)]


@pytest.mark.parametrize("horizon", [None, 2])
@pytest.mark.parametrize(
    "states",
    [
        ["a", "A", "é", "e\u0301"],
        [(None, 1), (1, None), (None, None), (1, 1)],
        [None, "None", 0],
        [(1,), (1, 2), (1, None), (1, 3), 1],
        [(2**60 + 1, None), (2**60, 1.5), (None, "x")],
        *map(with_fields, ["x probability", "state probability", "s obs", "Action Value", "t learned_from"]),
    ],
    ids=str,
)
def test_a_trained_policy_or_a_plan_reads_back_whatever_its_states(tmp_path, states, horizon):
    assert_reads_back(tmp_path / "policy.csv", states, horizon=horizon)


@pytest.mark.parametrize("actions", [(None, "None", ""), ("go", "Go", (None, 1)), (1.5, "1.5", "=1+1")], ids=str)
def test_a_trained_policy_reads_back_whatever_its_actions(tmp_path, actions):
    assert_reads_back(tmp_path / "policy.csv", [0, 1, 2], actions)


PARTS = st.none() | SHORT_TEXT | st.integers() | st.floats(allow_nan=False) | st.sampled_from(RISKY)


@examples
@given(st.lists(PARTS | st.tuples(PARTS) | st.tuples(PARTS, PARTS), min_size=2, max_size=5, unique=True))
def test_any_trained_policy_reads_back(tmp_path_factory, states):
    assert_reads_back(tmp_path_factory.mktemp("any") / "policy.csv", states)


def test_a_blank_that_pandas_wrote_for_none_reads_back(tmp_path):
    (tmp_path / "policy.csv").write_text("state_0,state_1,action,value,visits\n,1,a,0,5\n1,,b,0,5\n")
    policy = read_policy(tmp_path / "policy.csv")
    assert [policy.choice(state, "ab") for state in [(None, 1), (1, None)]] == [{"a": 1}, {"b": 1}]


def test_a_trained_policy_keeps_a_formula_as_text(tmp_path):
    assert_reads_back(tmp_path / "policy.csv", ["=1+1", "b"], ("@x", "y"))
    assert [(row["state"], row["action"]) for row in rows_of(tmp_path / "policy.csv")][:1] == [("'=1+1'", "'@x'")]


@pytest.mark.parametrize(
    "text",
    [
        "Plan\nstate;probability;action;value;visits\n0;0,5;a;0;5\n",
        "Action,Visits,x,Probability\na,5,0,0.5\n",
    ],
)
def test_a_part_named_probability_survives_a_spreadsheet(tmp_path, text):
    (tmp_path / "policy.csv").write_text(text)
    assert read_policy(tmp_path / "policy.csv").choice((0, 0.5), "ba") == {"a": 1}


@pytest.mark.parametrize("names", [("Region", "Plan"), ("Visits", "Value"), ("Probability", "State"), ("t", "a")])
def test_a_table_learned_from_a_log_has_the_names_of_its_columns(names, tmp_path):
    first, second = names
    rows = [
        (x, y, offer, float((x == "north") == (offer == "yes")))
        for x in ("north", "south")
        for y in "pq"
        for offer in ("yes", "no")
    ] * 50
    columns = dict(zip((*names, "Offer", "Paid"), map(list, zip(*rows, strict=True)), strict=True))
    log = tabrl.read_log(
        columns, state=list(names), action="Offer", reward="Paid", probability=False, time=False, bandit=True
    )
    tabrl.train(log, Batch(safe=False), seed=0).save(tmp_path / "result.npz")
    result = tabrl.load(tmp_path / "result.npz")
    frame = result.policy_frame()
    assert [title.removeprefix("state_") for title in frame.columns[:2]] == list(names)
    assert result.action({second: "p", first: "south"}) == "no"
    assert result.value({second: "p", first: "south"}, "no") == 1
    frame.to_csv(tmp_path / "policy.csv", index=False)
    assert tabrl.evaluate(log, read_policy(tmp_path / "policy.csv"), seed=0).value == pytest.approx(1)


@pytest.mark.interpreted
def test_so_has_a_table_learned_by_replaying_a_log():
    columns = {"Region": ["north", "south"], "Plan": ["p", "q"], "action": [0, 1], "reward": [1.0, 2.0]}
    log = tabrl.read_log(columns, state=["Region", "Plan"], bandit=True, exact_labels=True)
    result = tabrl.train(log, tabrl.QLearning(), passes=1, seed=0)
    assert list(result.policy_frame().columns[:2]) == ["Region", "Plan"]
