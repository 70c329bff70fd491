"""Where episodes end, and how: each table here is written as rows of words."""

import numpy as np
import pytest
from hypothesis import given

from tabrl import TabrlError, read_log

from helpers import Experience, examples, seeds


def read(text, **options):
    header, *rows = ([None if cell == "-" else cell for cell in row.split()] for row in text.split(" / "))
    return read_log(dict(zip(header, zip(*rows, strict=True), strict=True)), **options)


def steps(log):
    """Each step as state, reward and next state, then "." if it terminated or "|" if it was cut."""
    rows = log.to_frame().fillna("").itertuples()
    return " ".join(f"{r.state}{r.reward:g}{r.next_state}{'.' * r.terminated}{'|' * r.truncated}" for r in rows)


MIXED = "s a r sp / A x 1 B / B x 2 Z / A x 3 B / A x 4 Z"
PLAIN = "episode s a r / 1 A x 1 / 1 B x 2 / 2 B x 3 / 2 A x 4"
ARRIVALS = "episode s a r / 1 A x - / 1 B x 1 / 1 Z - 2"


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("s a r sp / A x 1 B / B x 2 Z / A x 3 Y", {}, "A1B B2Z. A3Y."),
        ("s a r sp / A x 1 B / B x 2 B / A x 3 B", {}, "A1B B2B| A3B|"),
        (MIXED, {"terminal": ["Z"]}, "A1B B2Z. A3B| A4Z."),
        (MIXED, {"ends": "terminated"}, "A1B B2Z. A3B. A4Z."),
        (MIXED, {"ends": "truncated"}, "A1B B2Z| A3B| A4Z|"),
        ("s a r sp / A x 1 B / B x 2 Z", {"continuing": True}, "A1B B2Z|"),
        ("s a r / A x 1 / B x 2 / A x 3", {"continuing": True}, "A1B B2A A3|"),
        ("s a r / A x 1 / B x 2", {"bandit": True}, "A1. B2."),
        ("a r / x 1 / y 2", {"bandit": True}, "01. 02."),
        (PLAIN, {"ends": "terminated"}, "A1B B2. B3A A4."),
        (PLAIN, {"ends": "truncated"}, "A1B B2| B3A A4|"),
        ("episode s a r / 1 A x 1 / 1 B x -", {"ends": "truncated"}, "A1B|"),
        ("episode s a r done / 1 A x - 0 / 1 B x 1 1 / 2 A x - 0 / 2 B x - 0", {}, "A0B B1. A0B B0|"),
        ("s a r done / A x 1 0 / B x 2 1 / A x 3 0 / B x 4 0", {}, "A1B B2. A3B B4|"),
        ("s a r sp done / A x 1 B 0 / A x 2 A 1 / A x 3 A 0", {}, "A1B| A2A. A3A|"),
        ("s a r sp done truncated / A x 1 A 1 1 / A x 2 A 1 0", {}, "A1A| A2A."),
        ("s a r sp done terminated / A x 1 A 1 0 / A x 2 A 1 1", {}, "A1A| A2A."),
        ("s a r sp terminated truncated / A x 1 A 1 1", {}, "A1A."),
        ("episode s a r done / 1 A x 1 1 / 1 B x 2 1", {}, "A1. B2."),
        (ARRIVALS, {"reward_on": "arrival", "ends": "terminated"}, "A1B B2Z."),
        (ARRIVALS, {"reward_on": "arrival", "ends": "truncated"}, "A1B B2Z|"),
        ("s a r / A x - / Z - 1 / B x 0 / Z - 2", {"reward_on": "arrival", "terminal": "Z"}, "A1Z. B2Z."),
        ("s a r done / A x 1 0 / Z - - 1", {}, "A1Z."),
        ("episode t s a r done / 1 10 B x 2 1 / 1 9 A x 1 0", {}, "A1B B2."),
        ("episode time s a r done / 1 2024-01-10 B x 2 1 / 1 2024-01-09T23:00 A x 1 0", {}, "A1B B2."),
        ("episode t s a r done / 1 10 A x 1 0 / 1 9 B x 2 1", {"time": False}, "A1B B2."),
        ("t s a r done / 0 A x 1 0 / 1 B x 2 1 / 0 A x 3 1", {}, "A1B B2. A3."),
        ("episode s a r done / 9 A x 1 1 / 2 B x 2 1", {}, "A1. B2."),
        ("p q s a r done / 1 1 A x 1 0 / 1 2 A x 3 1 / 1 1 B x 2 1", {"episode": ["p", "q"]}, "A1B B2. A3."),
    ],
)
def test_steps(text, options, expected):
    assert steps(read(text, **options)) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("s a r / A x 1 / B x 2", {}, "bandit=True .* continuing=True"),
        (MIXED, {}, "ends=\"terminated\" .* terminal=.* never acted in: 'Z'"),
        (PLAIN, {}, "ends=\"terminated\" .* Final states: 'A', 'B'"),
        (MIXED, {"terminal": ["Z", "z"]}, "terminal lists 'z'"),
        (MIXED, {"ends": "done"}, "ends must be one of"),
        (MIXED, {"bandit": True, "ends": "terminated"}, "ends= has no meaning"),
        ("episode s a r / 1 A x 0 / 1 Z - 2", {"ends": "terminated"}, 'row 1 .* reward_on="arrival"'),
        ("episode s a r / 1 A x 0 / 1 Z x 2", {"terminal": ["Z"]}, 'row 1 .* reward_on="arrival"'),
        ("episode s a r sp / 1 A x 1 B / 1 C x 2 Z", {}, "row 0 .* next state is 'B', but .* starts from 'C'"),
        ("episode s a r done / 1 B x 2 1 / 1 A x 1 0", {}, "row 0 .* ends here, yet has later rows"),
        ("episode time s a r done / 1 soon A x 1 1", {}, 'time "soon" .* not a number or a date'),
        ("t s a r done / 0 A x 1 0 / 1 B x 2 1 / 0 A x 3 1", {"time": "t"}, "time occurs twice"),
        ("episode s a r / - A x 1", {}, "the episode .* is missing"),
        ("episode s a r / 1 A x -", {"ends": "truncated"}, "no complete transition"),
        ("s q a r sp / A 1 x 1 B", {"state": ["s", "q"]}, "2 columns and the next state 1"),
    ],
)
def test_what_is_in_doubt_is_asked(text, options, message):
    with pytest.raises(TabrlError, match=message):
        read(text, **options)


def test_a_reward_that_belongs_to_no_step_is_counted_in_the_summary():
    assert "2 rewards belong to no complete" in read(PLAIN, ends="truncated", reward_on="arrival").summary()


def test_several_columns_form_a_tuple():
    log = read("x y a r u v / 1 p go 1 2 q / 2 q go 1 3 q", state=["x", "y"], next_state=["u", "v"])
    assert (log.states, log.n_episodes) == ([(1, "p"), (2, "q"), (3, "q")], 1)


def test_next_states_are_spelled_as_states_are():
    assert set(read("s a r sp / 1 x 0 2.0 / 2 x 0 end").states) == {1, 2, "end"}
    assert read("s a r sp / start x 0 2 / 2 x 0 3").states == ["2", "3", "start"]


@examples
@given(seeds)
def test_shuffled_rows_are_the_same_log_given_episode_and_time(seed):
    log = Experience(seed).log
    frame = log.to_frame().assign(time=np.arange(log.n_steps)).sample(frac=1, random_state=seed % 2**32)
    assert read_log(frame).fingerprint == log.fingerprint


def test_a_measurement_needs_bins_in_a_sequence():
    table = {"state": np.arange(100) + 0.5, "action": [0] * 100, "reward": [0] * 100}
    with pytest.raises(TabrlError, match=r"continuous measurement.* bins="):
        read_log(table, continuing=True)
    assert read_log(table, bandit=True, bins=4).visits.tolist() == [25] * 4
    by_edges = read_log(table, bandit=True, bins={"state": [10.5, 90]})
    counts = dict(zip(by_edges.states, by_edges.visits.tolist(), strict=True))
    assert counts == {"[-inf, 10.5)": 10, "[10.5, 90)": 80, "[90, inf)": 10}
    assert len(read_log(table, bandit=True, exact_labels=True).states) == 100
    assert "bins=" in read_log(table | {"state": np.arange(100)}, continuing=True).summary()
    with pytest.raises(TabrlError, match="must rise"):
        read_log(table, bandit=True, bins=[5, 1])


def test_next_states_share_the_bins_and_keep_their_words():
    log = read("s a r sp / 1.5 x 0 7.5 / 7.5 x 1 dead", bins=[5])
    assert steps(log) == "[-inf, 5)0[5, inf) [5, inf)1dead."


def dated(tmp_path, times, title="date", **options):
    """One episode with a row for each time, whose rewards count its rows from 0."""
    rows = "".join(f"1,{time},s,go,{row}\n" for row, time in enumerate(times))
    (tmp_path / "log.csv").write_text(f"episode,{title},state,action,reward\n{rows}")
    return read_log(tmp_path / "log.csv", ends="terminated", **options).reward.tolist()


@pytest.mark.parametrize(
    "times",
    [
        ["28/03/2024", "02/04/2024", "15/04/2024"],
        ["3/28/2024", "4/2/2024", "4/15/2024"],
        ["28.03.24", "02.04.24", "15.04.24"],
        ["01/02/2024", "01/03/2024", "01/04/2024"],
        ["4 Mar 2024 10:30", "5 Mar 2024 09:00", "1 Apr 2024 08:00"],
        ["2024/03/04", "2024/03/05", "2024/04/01"],
        ["2024-03", "2024-04", "2025-01"],
        ["9:30", "10:30", "1:15 PM"],
        ["2024-03-01 12:00:00+05:00", "2024-03-01T08:00:00Z", "2024-03-01 04:00:00-05:00"],
        [
            f"Sun Oct 27 2024 {time} (Central European Time)"
            for time in ("02:40:00 GMT+0200", "02:10:00 GMT+0100", "03:10:00 GMT+0100")
        ],
        ["2024Q3", "2024Q4", "2025Q1"],
        ["Q3 2024", "Q4 2024", "Q1 2025"],
        [20240328, 20240402, 20240415],
        [1_700_000_000_000_000_000, 1_700_000_000_000_000_050, 1_700_000_000_000_000_100],
    ],
)
def test_times_are_put_in_order(tmp_path, times):
    assert dated(tmp_path, times) == [0, 1, 2]
    assert dated(tmp_path, [times[2], times[0], times[1]]) == [1, 2, 0]


@pytest.mark.parametrize(
    ("times", "title", "message"),
    [
        (["02/03/2024", "01/04/2024"], "date", "a date in two ways"),
        (["28.03", "02.04", "15.04"], "date", "a date in two ways"),
        (["28032024", "02042024", "15042024"], "date", "a date in two ways"),
        (["2024-03-09", "2024-03-01"], "visit_date", 'give time="visit_date"'),
        (["2024-03-09", "2024-03-01", "2024-03-01"], "date", "time occurs twice"),
    ],
)
def test_an_order_in_doubt_is_asked(tmp_path, times, title, message):
    with pytest.raises(TabrlError, match=message):
        dated(tmp_path, times, title)
    assert dated(tmp_path, times, title, time=False) == list(range(len(times)))


@pytest.mark.parametrize("dtype", ["int64", "datetime64[ns]"])
def test_nanoseconds_count_in_a_frame(dtype):
    time = (1_700_000_000_000_000_000 + np.array([100, 0, 50])).astype(dtype)
    table = {"episode": [1] * 3, "time": time, "state": [0] * 3, "action": [0] * 3, "reward": [2, 0, 1]}
    assert read_log(table, ends="terminated").reward.tolist() == [0, 1, 2]


def test_unsorted_numbers_called_time_are_no_clock_unless_named():
    durations = "time a r / 30 x 1 / 10 y 2 / 20 x 3"
    assert read(durations, bandit=True).time is None
    assert read(durations, bandit=True, time="time").time.tolist() == [2, 0, 1]
    assert read(durations.replace("time", "timestamp"), bandit=True).time.tolist() == [2, 0, 1]


def test_an_outcome_may_be_written_only_on_the_last_row():
    assert steps(read("episode s a r / 1 A x - / 1 B x 1 / 2 A x - / 2 B x 0", ends="terminated")) == "A0B B1. A0B B0."
    with pytest.raises(TabrlError, match=r"row 3 .* the reward .* is missing"):
        read("episode s a r / 1 A x - / 1 B x 1 / 2 A x - / 2 B x -", ends="terminated")


@pytest.mark.parametrize(
    ("options", "rewards"),
    [
        ({"reward": ["r", "tip"]}, [12, 23]),
        ({"cost": "fee"}, [-5, -1]),
        ({"reward": "r", "cost": ["fee", "tip"]}, [3, 16]),
    ],
)
def test_rewards_are_summed_and_costs_taken_off(options, rewards):
    assert read("a r tip fee / x 10 2 5 / y 20 3 1", bandit=True, **options).returns.tolist() == rewards


def test_a_column_may_hold_one_actions_probability():
    text = "a r prob / 1 0 0.65 / 0 0 0.65 / 0 0 0"
    assert read(text, bandit=True, probability_of=1).probability.tolist() == [0.65, 0.35, 1]
    with pytest.raises(TabrlError, match=r"row 2 .* a chance above 0"):
        read(text, bandit=True, probability_of="0")
    with pytest.raises(TabrlError, match="one of two actions"):
        read(text, bandit=True, probability_of="treat")


def test_a_unit_holds_whole_episodes():
    text = "episode who s a r done / 1 bo A x 1 0 / 1 ann B x 1 1"
    with pytest.raises(TabrlError, match="unit changes within an episode"):
        read(text, unit="who")
    assert read(text.replace("who", "unit")).unit is None
