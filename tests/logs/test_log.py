import numpy as np
import pytest
from hypothesis import given

import tabrl
from tabrl import Log, TabrlError

from helpers import Experience, examples, seeds

COLUMNS = {
    "state": ["b", "a", "b"],
    "action": [7, 2, 2],
    "reward": [1, 2, 4],
    "next_state": ["a", "end", "new"],
    "terminated": [False, True, False],
}


def test_a_log_holds_its_logged_pairs_and_episodes():
    log = Log(**COLUMNS)
    assert (log.n_steps, log.n_episodes, log.returns.tolist()) == (3, 2, [3, 4])
    assert (log.states, log.actions) == (["a", "b", "end", "new"], [2, 7])
    assert [log.layout.describe(pair) for pair in log.pair] == [
        "state 'b', action 7",
        "state 'a', action 2",
        "state 'b', action 2",
    ]
    assert log.end.tolist() == [0, 1, 2]
    assert "1 terminated, 1 truncated" in repr(log)
    assert "1 steps lead to a state that is never acted in" in repr(log)


def test_a_gap_with_no_flag_cuts_the_episode():
    log = Log([0, 5], [0, 0], [1, 1], [1, 6], [0, 1])
    assert log.end.tolist() == [2, 1]
    assert "count as truncated" in log.summary()


def test_whole_numbers_sort_as_numbers_and_rows_of_an_array_are_tuples():
    assert Log([10, 9.0, np.int8(-1)], [0] * 3, [0] * 3, [None] * 3, [1] * 3).states == [-1, 9, 10]
    assert Log(np.array([[1, 2]]), [0], [0], np.array([[0, 3]]), [1]).states == [(0, 3), (1, 2)]


@pytest.mark.parametrize("labels", [[3, 0, 3, 1], [900, 5, 900, 70], [2**62, 0, 2**62, 1], [9, -4, 9, 0]])
def test_an_array_of_whole_numbers_is_coded_whatever_their_size(labels):
    log = Log(np.array(labels), [0] * 4, [0] * 4, [None] * 4, [1] * 4)
    assert (log.states, log.pair.tolist()) == (sorted(set(labels)), [2, 0, 2, 1])


def test_a_log_keeps_its_own_copies():
    reward = np.array([1.0, 2, 4])
    log = Log(**COLUMNS | {"reward": reward})
    reward[:] = 0
    assert log.returns.tolist() == [3, 4]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reward": [1, np.nan, 4]}, "Row 1 .* reward is nan"),
        ({"reward": [1, 2, "x"]}, "Row 2 .* reward is x"),
        ({"reward": [1, 2]}, "reward has 2 rows, and state has 3"),
        ({"reward": 1}, "reward must be a column"),
        ({"reward": np.ones((3, 2))}, "one number per step"),
        ({"probability": [1, 0, 1]}, "Row 1 .* probability is 0"),
        ({"probability": [1, 1, 1.5]}, "Row 2 .* probability is 1.5"),
        ({"terminated": [0, 2, 0]}, "Row 1 .* terminated is 2"),
        ({"state": ["b", None, "b"]}, "Row 1 .* state is missing"),
        ({"action": [np.nan, 1, 1]}, "Row 0 .* action is missing"),
        ({"next_state": ["a", None, None]}, "Row 2 .* next_state is missing"),
        ({"state": [set(), set(), set()]}, "state must hold labels"),
        (dict.fromkeys(COLUMNS, ()), "no steps"),
    ],
)
def test_bad_columns_are_named(change, message):
    with pytest.raises(TabrlError, match=message):
        Log(**COLUMNS | change)


def test_the_logging_policy_is_given_then_stated_then_counted():
    steps = [0] * 4, list("aaab"), [1, 1, 1, 0], [None] * 4, [True] * 4
    assert Log(*steps).behavior().per_step.tolist() == [0.75, 0.75, 0.75, 0.25]
    stated = Log(*steps, probability=[0.6, 0.6, 0.6, 0.1])
    assert stated.behavior().per_pair.tolist() == [0.6, 0.1]
    assert stated.behavior("uniform", actions="abcd").per_step.tolist() == [0.25] * 4
    with pytest.raises(TabrlError, match="never takes state 0, action 'b'"):
        stated.behavior({0: "a"})
    drifting = Log(*steps, probability=[0.9, 0.6, 0.6, 0.1]).behavior()
    assert (drifting.tabular, drifting.per_pair.tolist()) == (False, [0.75, 0.25])


@examples
@given(seeds)
def test_a_frame_reads_back_as_the_same_log(seed):
    log = Experience(seed).log
    again = tabrl.read_log(log.to_frame())
    assert again.fingerprint == log.fingerprint
    np.testing.assert_array_equal(again.next_row, log.next_row)
    np.testing.assert_array_equal(again.probability, log.probability)


def test_tuples_and_unknown_ends_survive_a_frame():
    log = Log([(1, "x"), (2, "y")], ["go", "go"], [0, 1], [(2, "y"), None], [0, 1])
    assert tabrl.read_log(log.to_frame()).states == [(1, "x"), (2, "y")]


@pytest.mark.parametrize("change", [{"reward": [1, 2, 5]}, {"action": [7, 2, 7]}, {"terminated": [0, 1, 1]}])
def test_the_fingerprint_follows_the_content(change):
    assert Log(**COLUMNS).fingerprint == Log(**COLUMNS).fingerprint != Log(**COLUMNS | change).fingerprint
