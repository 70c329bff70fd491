"""Runs that a release stopped within an episode open whole, and go on to the numbers that it gave."""

import json
import re
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

import tabrl

import released
import released_format_3
import released_specs

pytestmark = pytest.mark.interpreted
# Only compiling shows that a simulator must be stepped from Python, and the default for tiles plays long rollouts.
COMPILED = ("hashed-stepped", "tiles-default")


def released_summary(opened):
    """As those releases worded and rounded it, and without the line of values, which they did not print."""
    text = "\n".join(line for line in repr(opened).split("\n") if not line.startswith("values "))
    text = re.sub(r"± (\d{3,})", lambda found: f"± {int(found[1]):.2g}", text)
    text = re.sub(r"(?m)^(work +[\d,]+ steps)(?!,)", r"\1, 0 episodes (0 truncated)", text)
    return re.sub(r"Sarsa(.*), the default with tiles", r"KeepBest\1", text)


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """Runs in plain Python would only take turns with the GIL."""
    monkeypatch.setattr("tabrl.engine.threads.all_cores", lambda: 1)


def extracted(name, tmp_path_factory):
    folder = tmp_path_factory.mktemp(name)
    with zipfile.ZipFile(Path(__file__).parent / "saved" / name / "stopped.zip") as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return extracted("format_1", tmp_path_factory)


def test_every_result_opens_whole_and_saves_again(folder):
    for rule, source in (case for case in released.CASES if case[1] != "agent"):
        path = folder / f"{rule}.{source}.npz"
        opened = tabrl.load(path)
        opened.save(folder / "again.npz")
        with np.load(path) as stored:
            for result in (opened, tabrl.load(folder / "again.npz")):
                np.testing.assert_array_equal(result.v, stored["v"])
                np.testing.assert_array_equal(result.visits.ravel(), stored["visits"].ravel())
                np.testing.assert_array_equal(result.returns[~np.isnan(result.returns)], stored["episodes"]["total"])
                assert type(result.algorithm).__name__ == json.loads(stored["metadata"].tobytes())["algorithm"]["type"]


def edited(path, name, change):
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path.with_name("edited.npz"), **arrays | {name: change(arrays[name])})
    return path.with_name("edited.npz")


@pytest.mark.parametrize(
    "rule, source, field",
    [("sarsa-lambda", "table", field) for field in ("n_live", "live", "owner", "state", "waiting_pair", "noted")]
    + [("sarsa-n", "log", "oldest"), ("sarsa-n", "log", "row"), ("dyna", "agent", "outcomes")]
    + [("dyna", "agent", "legal"), ("ucb", "hidden", "landed")],
)
@pytest.mark.parametrize("error", [10**9, -(10**9)])
def test_a_position_out_of_range_is_an_error_and_not_a_crash(folder, rule, source, field, error):
    path = edited(folder / f"{rule}.{source}.npz", f"memory.{field}", lambda array: array + error)
    with pytest.raises(tabrl.TabrlError, match="damaged"):
        released.learn(rule, source, tabrl.load(path))


def test_todays_format_is_checked_on_loading_and_holds_no_cache_or_address(folder):
    released.learn("watkins", "simulator").save(path := folder / "new.npz")
    with np.load(path) as file:
        metadata = json.loads(file["metadata"].tobytes())
        assert (metadata["format"], metadata["version"]) == (6, tabrl.__version__)
        assert not [name for name in file if name.rpartition(".")[2] in ("simulate", "argmax", "n_traces", "gamma")]
    for name, change in [("checkpoint.learner.n_live", np.zeros_like), ("q", np.ravel), ("visits", np.negative)]:
        with pytest.raises(tabrl.TabrlError, match="not a whole tabrl file"):
            tabrl.load(edited(path, name, change))


@pytest.mark.parametrize("rule, source", released.CASES)
def test_resuming_and_starting_afresh_give_the_numbers_that_the_release_gave(folder, rule, source):
    stopped = tabrl.load(folder / f"{rule}.{source}.npz")
    assert_close(released.numbers(released.learn(rule, source)), released.numbers(stopped))
    stopped.save(folder / f"{source}.npz")
    learned = released.learn(rule, source, tabrl.load(folder / f"{source}.npz"), cut=True)
    with np.load(folder / f"{rule}.{source}.resumed.npz") as file:
        expected = dict(file)
    if source == "agent":  # the release closed the open episode for each result, as `cut` does here
        expected = {name: expected[name] for name in ("q", "v", "visits", "gain") if name in expected}
    assert_close(released.numbers(learned), expected)


def assert_close(found, expected):
    for name, numbers in expected.items():
        # The last bit of a power or an exponential depends on the processor.
        np.testing.assert_allclose(found[name], numbers, rtol=1e-12, atol=1e-12, err_msg=name)


@pytest.mark.parametrize(
    "rule, source",
    [("sarsa-n", "table"), ("dyna", "simulator"), ("glie", "stepped"), ("average", "agent"), ("default", "table")],
)
def test_a_run_of_format_2_goes_on_to_the_numbers_that_it_would_have(tmp_path, monkeypatch, rule, source):
    monkeypatch.setitem(released.CONTROL, "default", tabrl.CountAndPlan())
    with zipfile.ZipFile(Path(__file__).parent / "saved" / "format_2" / "stopped.zip") as archive:
        archive.extractall(tmp_path)
    found = released.numbers(released.learn(rule, source, tabrl.load(tmp_path / f"{rule}.{source}.npz"), cut=True))
    with np.load(tmp_path / f"{rule}.{source}.resumed.npz") as expected:
        for name, numbers in expected.items():
            np.testing.assert_allclose(found[name], numbers, rtol=1e-12, err_msg=name)


@pytest.fixture(scope="module")
def format_3(tmp_path_factory):
    return extracted("format_3", tmp_path_factory)


def assert_numbers(learned, path):
    found = released_format_3.numbers(learned)
    with np.load(path) as expected:
        assert found.keys() == expected.keys()
        for name, numbers in expected.items():
            np.testing.assert_allclose(found[name], numbers, rtol=1e-9, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("case", [*released_format_3.CASES, "called-back", "converged"])
def test_a_file_of_format_3_opens_whole_and_saves_again(format_3, case):
    tabrl.load(format_3 / f"{case}.npz").save(format_3 / f"{case}.again.npz")
    summary = (format_3 / f"{case}.txt").read_text().replace(" claimed", " in the learned model")
    for name in (f"{case}.npz", f"{case}.again.npz"):
        opened = tabrl.load(format_3 / name)
        assert_numbers(opened, format_3 / f"{case}.read.npz")
        assert released_summary(opened) == summary


@pytest.mark.filterwarnings("ignore:.*not checked")
@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.compiled] * (case in COMPILED)) for case in released_format_3.CASES]
)
def test_a_run_of_format_3_goes_on_to_the_numbers_that_the_release_gave(format_3, case):
    if case != "tiles-default":  # which now starts a new run on other tiles
        assert_numbers(released_format_3.learn(case), format_3 / f"{case}.read.npz")
    resumed = released_format_3.learn(case, tabrl.load(format_3 / f"{case}.npz"))
    assert_numbers(resumed, format_3 / f"{case}.resumed.npz")


@pytest.mark.compiled
def test_a_simulators_run_from_before_exploring_starts_goes_on_with_them(format_3):
    """Its checkpoint has no snapshot of any state."""
    earlier = tabrl.load(format_3 / "converged.npz")
    resumed = tabrl.train(released_format_3.SOURCES["hashed"](), resume=earlier)
    assert resumed.converged
    assert resumed.visits.min() > resumed.visits.mean() / 4 > earlier.visits.min()


@pytest.mark.parametrize("case", ["hashed-default", "default-prediction", "durations-default"])
def test_a_default_run_of_format_4_opens_whole_and_goes_on(case, tmp_path_factory):
    folder = extracted("format_4", tmp_path_factory)
    opened = tabrl.load(folder / f"{case}.npz")
    assert released_summary(opened) == (folder / f"{case}.txt").read_text()
    assert_numbers(opened, folder / f"{case}.read.npz")
    assert_numbers(released_format_3.learn(case, opened), folder / f"{case}.resumed.npz")


def test_what_format_3_said_in_words_still_counts(format_3):
    called_back = tabrl.load(format_3 / "called-back.npz")
    assert called_back.origin.stopped_early and not tabrl.load(format_3 / "endless.npz").origin.stopped_early
    finished = tabrl.train(released_format_3.SOURCES["endless"](), resume=called_back)
    assert list(finished.steps) == [released_format_3.FIRST + released_format_3.MORE] * 2
    converged = tabrl.load(format_3 / "converged.npz")
    assert converged.converged and converged.curve().x[-1] == converged.lengths.sum() < converged.steps


@pytest.mark.parametrize("name", released_specs.TASKS)
def test_a_stored_spec_of_an_exported_task_still_makes_it(name):
    stored = json.loads((Path(__file__).parent / "saved" / "format_3" / "specs.json").read_text())[name]
    fresh = released_specs.TASKS[name]().to_gymnasium()
    expected = tabrl.train(fresh, tabrl.QLearning(), steps=200, seed=0)
    for text in (stored, fresh.spec.to_json()):
        found = tabrl.train(gymnasium.make(EnvSpec.from_json(text)), tabrl.QLearning(), steps=200, seed=0)
        np.testing.assert_array_equal(found.q, expected.q)
        assert (found.origin.max_steps, found.endings) == (expected.origin.max_steps, expected.endings)
