"""One log, saved in every everyday way."""

import csv
import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor
from string import ascii_letters

import gymnasium
import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabrl import Log, TabrlError, read_log
from tabrl.logs.reading import delimited

from helpers import examples

HEADER = ["episode", "state", "action", "reward", "terminated", "probability"]
ROWS = [
    [1, "low", "wait", 0.5, False, 0.5],
    [1, "café", "treat", 1250.25, True, 0.25],
    [2, "low", "treat", -1.5, False, 0.5],
    [2, "NA", "wait", 3.0, True, 1.0],
]
EXPECTED = Log(
    ["low", "café", "low", "NA"],
    ["wait", "treat", "treat", "wait"],
    [0.5, 1250.25, -1.5, 3],
    ["café", None, "NA", None],
    [0, 1, 0, 1],
)
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in [HEADER, *ROWS])
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def assert_expected(log):
    assert log.fingerprint == EXPECTED.fingerprint
    assert log.probability.tolist() == [0.5, 0.25, 0.5, 1]


def saved(tmp_path, content, name="log.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def workbook(tmp_path, **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "log.xlsx")
    return tmp_path / "log.xlsx"


SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "dollars": CLEAN.replace("1250.25", '"$1,250.25"').replace("-1.5", "-$1.50"),
    "euros": EUROPEAN.replace("1250,25", "1.250,25 €").replace("-1,5", "(1,50 €)"),
    "percentages": CLEAN.replace("0.25\n", "25%\n").replace("0.5\n", "50 %\n"),
    "a huge cell": CLEAN.replace("\n", ",note\n", 1).replace("0.25\n", f"0.25,{'x' * 200_000}\n"),
    "a total": CLEAN + "Total,,,1252.25,,\n",
    "a total with no label": CLEAN + ",,,1252.25,,\n",
    "totals and a note": CLEAN + "Total,4,4,1252.25,2,\nAverage,,,313,,\n\nSource: ward 7\n",
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1250", "1.250"),
    "thousands spaces": EUROPEAN.replace("1250", "1\u00a0250"),
    "thousands commas": CLEAN.replace("1250.25", '"1,250.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "title rows": 'Ward "7"; visits, by day\n"two\nlines"\n\n' + CLEAN,
    "stray quotes in a title": '"Ward 7" visits\n' + CLEAN.replace("low", '"low"'),
    "separator hint": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n2", "\n\n  \n,,,,,\n2") + ",,,,,\n\n",
    "padded": CLEAN.replace(",", " , "),
    "recased": CLEAN.replace("episode,state", "Episode ID, STATE"),
    "usual names": CLEAN.replace(",".join(HEADER), "episode,observation,a,r,done,propensity_score"),
    "all quoted": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in [HEADER, *ROWS]),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("probability,", "probability"),
    "yes and no": CLEAN.replace("True", "yes").replace("False", "No"),
    "TRUE or blank": CLEAN.replace("True", "TRUE").replace("False", ""),
    "flags as floats": CLEAN.replace("True", "1.0").replace("False", "0.0"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "typographic minus": CLEAN.replace("-", "−"),
    "one whole number with a point": CLEAN.replace("\n1,", "\n1.0,", 1),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_everyday_spellings_give_the_same_log(tmp_path, name):
    assert_expected(read_log(saved(tmp_path, SPELLINGS[name])))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + CLEAN.replace("\n2,low,treat,-1.5", "\n\n2,low,treat,n/a"), 'row 7: reward "n/a" in column'),
        (CLEAN.replace("-1.5", "nan"), 'row 4: reward "nan"'),
        (CLEAN.replace("-1.5", "1_5"), 'row 4: reward "1_5"'),
        (CLEAN.replace("-1.5", ""), 'row 4: the reward in column "reward" is missing'),
        (CLEAN.replace("-1.5", "-1,5"), "row 4: it has 7 cells, and the header has 6"),
        (CLEAN.replace("-1.5", '"-1,5"'), 'row 4: reward "-1,5" .* decimal'),
        (CLEAN.replace("0.25\n", "0\n"), 'row 3: probability "0.0" .* above 0'),
        (CLEAN.replace("0.25\n", "25\n"), 'row 3: probability "25.0"'),
        (CLEAN.replace("True", "maybe", 1), 'row 3: terminated "maybe"'),
        (CLEAN.replace("True", "", 1), "row 3: the terminated flag .* is missing"),
        (CLEAN.replace("café", ""), "row 3: the state .* is missing"),
        (CLEAN.replace("wait", "", 1), "row 2: the action .* is missing"),
        (CLEAN.replace("NA", "Low"), 'row 5: state "Low" .* looks like "low"'),
        (CLEAN.replace("0.25\n", '"0.25\n'), "row 3: a quote is stray or never closed"),
        (CLEAN.replace("reward", "payoff"), 'no column for the reward .* "payoff"'),
        (CLEAN.replace("probability", "State").replace("state", "STATE"), "could each be the state"),
        (CLEAN.replace("wait", "#N/A", 1), 'row 2: action "#N/A" .* a spreadsheet\'s error'),
        (CLEAN.replace("-1.5", "$1").replace("3.0", "3 €"), 'row 5: reward "3 €" .* one currency'),
        (CLEAN.splitlines()[0], "no rows below its header"),
        ("", "is empty"),
    ],
)
def test_damage_is_named(tmp_path, content, message):
    with pytest.raises(TabrlError, match=message):
        read_log(saved(tmp_path, content))


def test_a_number_with_two_readings_is_not_guessed(tmp_path):
    path = saved(tmp_path, "action;reward\na;1.250\nb;3\n")
    with pytest.raises(TabrlError, match=r'row 2: reward "1\.250" .* decimal='):
        read_log(path, bandit=True)
    assert read_log(path, bandit=True, decimal=".").returns.tolist() == [1.25, 3]
    assert read_log(path, bandit=True, decimal=",").returns.tolist() == [1250, 3]


def test_cells_far_below_the_header_are_read_as_carefully(tmp_path):
    path = saved(tmp_path, "action;reward\n" + "7;1\n" * 3000 + "007;0,5\n")
    log = read_log(path, bandit=True)
    assert (log.actions, log.returns[-1]) == (["007", "7"], 0.5)
    with pytest.raises(TabrlError, match='row 3002: reward "x"'):
        read_log(saved(tmp_path, "action;reward\n" + "7;1\n" * 3000 + "7;x\n"), bandit=True)


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["007", "7"], ["007", "7"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["3.0", " 3", "10", "-2"], [-2, 3, 10]),
        (["NA", "null", "nan", "3.0"], ["3", "NA", "nan", "null"]),
        (["12345678901234567891", "12345678901234567892"], [12345678901234567891, 12345678901234567892]),
    ],
)
def test_labels_are_the_trimmed_text(tmp_path, written, labels):
    path = saved(tmp_path, "action,reward\n" + "".join(f"{label},0\n" for label in written))
    assert read_log(path, bandit=True).actions == labels


@examples
@given(st.lists(st.text("ab,;\"'\n|\t =é", max_size=5), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_quoted_text_is_one_label(tmp_path_factory, texts, delimiter):
    labels = [f"<{label}>" for label in texts]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("action", "reward"), *((a, i) for i, a in enumerate(labels))])
    frame = read_log(saved(tmp_path_factory.mktemp("quoted"), text.getvalue()), bandit=True).to_frame()
    assert list(zip(frame.action, frame.reward, strict=True)) == [(a, i) for i, a in enumerate(labels)]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
def test_names_and_paths_stay_text(tmp_path, suffix):
    odd = "x'); DROP TABLE t; --\" [%]"
    folder = tmp_path / "action=z" / "it's [1] (copy)"
    folder.mkdir(parents=True)
    for name, reward in (("a[b]", 1), ("ab", 2)):  # a glob would read the second
        frame = pandas.DataFrame({"action": ["go"], odd: [reward]})
        path = folder / f"{name}{suffix}"
        if suffix == ".jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            getattr(frame, f"to_{suffix[1:]}")(path, index=False)
    log = read_log(folder / f"a[b]{suffix}", reward=odd, bandit=True)
    assert (log.actions, log.returns.tolist()) == (["go"], [1])


def test_other_files_and_frames_give_the_same_log(tmp_path):
    import polars
    import pyarrow

    columns = dict(zip(HEADER, map(list, zip(*ROWS, strict=True)), strict=True))
    pandas.DataFrame(columns).to_parquet(tmp_path / "log.parquet")
    lines = "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS)
    for source in (
        saved(tmp_path, gzip.compress(CLEAN.encode()), "log.CSV.GZ"),
        saved(tmp_path, lines, "log.jsonl"),
        tmp_path / "log.parquet",
        workbook(tmp_path, notes=[["About"]], data=[["Ward 7"], [], [None, *HEADER], *([None, *r] for r in ROWS), []]),
        columns,
        pandas.DataFrame(columns),
        pandas.DataFrame(columns).convert_dtypes(),
        polars.DataFrame(columns),
        pyarrow.table(columns),
    ):
        assert_expected(read_log(source))


def test_a_workbook_names_its_sheet_and_row(tmp_path):
    path = workbook(tmp_path, may=[HEADER, *ROWS], june=[[], HEADER, [1, "low", "wait", "#DIV/0!", True, 1]])
    with pytest.raises(TabrlError, match="'may' and 'june' both fit"):
        read_log(path)
    with pytest.raises(TabrlError, match=r"sheet 'june', row 3: reward .#DIV/0!"):
        read_log(path, sheet="june")
    assert_expected(read_log(path, sheet="may"))


@pytest.mark.parametrize("name", ["log.csv.gz", "log.xlsx", "log.parquet", "log.jsonl"])
def test_a_file_that_is_cut_off_is_refused(tmp_path, name):
    with pytest.raises(TabrlError, match=name):
        read_log(saved(tmp_path, gzip.compress(CLEAN.encode())[:-12], name))


def test_a_missing_file_and_a_wrong_source_are_named(tmp_path):
    with pytest.raises(TabrlError, match="no file"):
        read_log(tmp_path / "*.csv")
    with pytest.raises(TabrlError, match="not from a list"):
        read_log(ROWS)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_dataset_has_one_more_observation_than_steps(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    observations = np.array([0, 1, 2]), np.array([2, 2, 0])
    episode = EpisodeBuffer(
        observations=observations,
        actions=[1, 0],
        rewards=[1.0, 2.0],
        terminations=[False] * 2,
        truncations=[False, True],
    )
    space = gymnasium.spaces.Discrete(3)
    dataset = minari.create_dataset_from_buffers(
        "walk-v0", [episode], observation_space=gymnasium.spaces.Tuple([space, space]), action_space=space
    )
    expected = Log([(0, 2), (1, 2)], [1, 0], [1, 2], [(1, 2), (2, 0)], [0, 0])
    assert read_log(dataset).fingerprint == expected.fingerprint


def through(path, frame):
    """`frame`, saved in the format that the path names."""
    if path.suffix in (".json", ".jsonl"):
        frame.to_json(path, orient="records", lines=path.suffix == ".jsonl")
    else:
        getattr(frame, {".xlsx": "to_excel"}.get(path.suffix, f"to_{path.suffix[1:]}"))(path, index=False)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".json", ".jsonl", ".xlsx"])
def test_flags_as_states_are_flags(tmp_path, suffix):
    frame = pandas.DataFrame({"state": [True, False], "action": ["treat", "wait"], "reward": [1, 0]})
    states = read_log(through(tmp_path / f"log{suffix}", frame), bandit=True).states
    assert [repr(state) for state in states] == ["False", "True"]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".json", ".jsonl"])
def test_tuples_come_back_as_tuples(tmp_path, suffix):
    hands = [(14, 10, 0), (19, 10, 0), (12, 1, 1)]
    log = Log(hands, [1, 0, 0], [0, 1, -1], [hands[1], None, None], [0, 1, 1], unit=["ann", "ann", "bo"])
    again = read_log(through(tmp_path / f"log{suffix}", log.to_frame()))
    assert (again.fingerprint, again.unit.tolist()) == (log.fingerprint, [0, 0, 1])


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl"])
def test_a_format_with_types_keeps_them(tmp_path, suffix):
    frame = pandas.DataFrame({"state": ["10001", "true"], "action": [0.5, 2.0], "reward": [1, 0]})
    for source in (frame, through(tmp_path / f"log{suffix}", frame)):
        log = read_log(source, bandit=True)
        assert (log.states, log.actions) == (["10001", "true"], [0.5, 2])


def test_json_may_mix_types_in_a_column(tmp_path):
    rows = [{"s": [14, False], "a": 1, "r": 1, "sp": [19, True]}, {"s": [19, True], "a": "stick", "r": 2, "sp": "end"}]
    log = read_log(saved(tmp_path, json.dumps(rows, indent=1), "log.json"))
    assert (set(log.states), set(log.actions), log.n_episodes) == ({(14, False), (19, True), "end"}, {1, "stick"}, 1)


def test_a_lazy_frame_and_an_index_are_read():
    import polars

    frame = pandas.DataFrame(ROWS, columns=HEADER)
    assert_expected(read_log(polars.from_pandas(frame).lazy()))
    assert_expected(read_log(frame.assign(time=[1, 2, 1, 2]).iloc[[1, 0, 3, 2]].set_index(["episode", "time"])))


@pytest.mark.parametrize("name", ["log.csv.gz", "log.jsonl.gz"])
def test_a_gzip_file_with_a_damaged_byte_is_refused(tmp_path, name):
    frame = pandas.DataFrame({"action": ["a"] * 5000, "reward": 1})
    text = frame.to_csv() if "csv" in name else frame.to_json(orient="records", lines=True)
    data = bytearray(gzip.compress(text.encode(), compresslevel=0))
    data[data.rindex(b"1", 0, -20)] = ord("7")
    with pytest.raises(TabrlError, match="damaged"):
        read_log(saved(tmp_path, bytes(data), name), bandit=True)


def test_an_accent_far_down_a_file_decides_its_encoding(tmp_path):
    text = "action,reward\n" + "wait,1\n" * 300_000 + "opérer,2\n"
    assert read_log(saved(tmp_path, text.encode("cp1252")), bandit=True).actions == ["opérer", "wait"]


@pytest.mark.parametrize("column", [1, 2, 4])
def test_an_error_in_a_workbook_is_no_blank(tmp_path, column):
    rows = [[*row[:column], "#REF!", *row[column + 1 :]] if row is ROWS[3] else row for row in ROWS]
    with pytest.raises(TabrlError, match=r'row 5: \w+ "#REF!"'):
        read_log(workbook(tmp_path, data=[HEADER, *rows]))


@pytest.mark.parametrize(
    ("written", "reward"), [("12%", 0.12), ("(30.25)", -30.25), ("Yes", 1), ("no", 0), ("USD 5", 5), ("£-2", -2)]
)
def test_amounts(tmp_path, written, reward):
    assert read_log(saved(tmp_path, f"action,reward\na,{written}\n"), bandit=True).returns.tolist() == [reward]


@pytest.mark.parametrize("written", ["5k", "$5-10", "about $5", "(-3)", "$"])
def test_what_is_not_plainly_an_amount_is_refused(tmp_path, written):
    with pytest.raises(TabrlError, match="not a finite number"):
        read_log(saved(tmp_path, f"action,reward\na,{written}\n"), bandit=True)


@pytest.mark.parametrize(
    ("foot", "steps"), [("x,Total,100", 4), ("All,,100", 4), ("All,4,100", 4), ("x,C,100", 5), ("x,new drug,5", 5)]
)
def test_a_foot_is_told_from_a_last_row(tmp_path, foot, steps):
    path = saved(tmp_path, f"who,action,reward\nx,A,10\nx,B,20\nx,A,30\nx,B,40\n{foot}\n")
    assert read_log(path, bandit=True).n_steps == steps


def test_a_dict_observation_has_one_order_whatever_the_storage():
    from types import SimpleNamespace

    def dataset(keys):
        observations = {key: {"x": np.array([1, 2]), "y": np.array([7, 8])}[key] for key in keys}
        episode = SimpleNamespace(
            observations=observations, actions=[0], rewards=[1.0], terminations=[True], truncations=[False]
        )
        return SimpleNamespace(iterate_episodes=lambda: [episode])

    assert read_log(dataset("yx")).states == read_log(dataset("xy")).states == [(1, 7), (2, 8)]


def test_columns_may_be_set_apart_by_spaces(tmp_path):
    text = '  state   action  reward \n  "a b"   wait       1.5\n\n  c       treat     -2 \n'
    log = read_log(saved(tmp_path, text), bandit=True)
    assert (log.states, log.actions, log.reward.tolist()) == (["a b", "c"], ["treat", "wait"], [1.5, -2])
    with pytest.raises(TabrlError, match=r"row 2: .* which are missing"):
        read_log(saved(tmp_path, "state action reward\n   1   2\n"), bandit=True)


def test_a_stata_file_is_read_with_its_value_labels(tmp_path):
    frame = pandas.DataFrame({"action": pandas.Categorical(["wait", "treat"]), "reward": [0.5, 2.0]})
    frame.to_stata(tmp_path / "log.dta", write_index=False)
    log = read_log(tmp_path / "log.dta", bandit=True)
    assert (log.to_frame().action.tolist(), log.reward.tolist()) == (["wait", "treat"], [0.5, 2])
    for size in (0, 5, 200):
        with pytest.raises(TabrlError, match="not a Stata file"):
            read_log(saved(tmp_path, (tmp_path / "log.dta").read_bytes()[:size], "cut.dta"), bandit=True)


def test_stata_labels_hide_neither_a_time_nor_an_indicator(tmp_path):
    def read(reward, labels):
        columns = {"episode": 1, "time": [2, 1], "state": [1, 2], "action": 0, "reward": reward, "terminated": [1, 0]}
        others = {"time": {1: "Start", 2: "End"}, "terminated": {0: "Open", 1: "Closed"}, "site": {1: "?", 2: "?"}}
        frame = pandas.DataFrame(columns | {"site": [1, 2]})
        frame.to_stata(tmp_path / "log.dta", write_index=False, value_labels=others | labels)
        return read_log(tmp_path / "log.dta")

    assert read([1, 0], {"reward": {0: "Died", 1: "Lived"}}).reward.tolist() == [0, 1]
    assert read([1, 0], {"reward": {0: "Yes", 1: "No"}}).reward.tolist() == [1, 0]
    with pytest.raises(TabrlError, match='reward "Refused"'):
        read([9, 0], {"reward": {9: "Refused"}})
    with pytest.raises(TabrlError, match='two values of column "state" have one label'):
        read([1, 0], {"state": {1: "Other", 2: "Other"}})


def test_an_empty_json_file_is_called_empty(tmp_path):
    with pytest.raises(TabrlError, match=r"log\.json is empty"):
        read_log(saved(tmp_path, "", "log.json"))


@pytest.mark.parametrize("labels", [["01-02-03", "1-2-3"], ["10:00", "10:00:00"], [("1-2-3",), ("01-02-03",)]])
def test_json_labels_that_look_like_dates_stay_text(tmp_path, labels):
    text = "".join(json.dumps({"action": label, "reward": 1, "it's": 0}) + "\n" for label in labels)
    assert read_log(saved(tmp_path, text, "log.jsonl"), bandit=True).actions == sorted(labels)


def test_small_files_read_at_once_stay_apart(tmp_path):
    """They share one database."""

    def total(reward):
        (path := tmp_path / f"{reward}.csv").write_text("action,reward\n" + f"go,{reward}\n" * 3)
        return read_log(path, bandit=True).reward.sum()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(8))) == list(range(0, 24, 3))


@pytest.mark.parametrize("hashed_from", [0, 2**30])
@pytest.mark.parametrize("last", ["old", "new", ""])
def test_similar_labels_stay_apart_however_text_is_read(tmp_path, monkeypatch, hashed_from, last):
    """Many of these states have the same hash in DuckDB. The last row's action may be the first of its kind."""
    monkeypatch.setattr(delimited, "MIN_HASHED_BYTES", hashed_from)
    states = [f"station{one}-sensor{other}" for one in ascii_letters for other in ascii_letters] * 3
    actions = ["old"] * (len(states) - 1) + [last]
    path = saved(tmp_path, "state,action,reward\n" + "".join(map("{},{},1\n".format, states, actions, strict=True)))
    if not last:
        with pytest.raises(TabrlError, match=f"row {len(states) + 1}: the action .* is missing"):
            read_log(path, bandit=True)
        return
    frame = read_log(path, bandit=True, exact_labels=True).to_frame()
    assert frame.state.tolist() == states and frame.action.tolist() == actions


def test_a_hash_collision_in_the_last_row_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MIN_HASHED_BYTES", 0)
    monkeypatch.setattr(delimited, "_HASH", "hash(strlen({0}))")
    path = saved(tmp_path, "action,reward\n" + "old,1\n" * 100 + "new,1\n")
    with pytest.raises(TabrlError, match="share a 64-bit hash"):
        read_log(path, bandit=True)


@pytest.mark.parametrize("title", ['"two\nlines"', 'size 5"', ' "a,b"', '"a" b', '"a""b"', ' "two\nlines"', ""])
def test_an_odd_title_takes_no_row_with_it(tmp_path, title):
    path = saved(tmp_path, f'action,reward,{title}\na,1,x\nb,2,"y"\na,3,z\n')
    assert read_log(path, bandit=True).reward.tolist() == [1, 2, 3]
