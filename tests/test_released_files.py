"""Runs that release 0.1.0 stopped within an episode open whole, and go on to the numbers that it gave."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tabrl

import released

# Each case compiles a loop, so the usual set has each rule and each source a few times, not every combination.
RULES = list(released.CONTROL | released.PREDICTION)
SOME = [(rule, released.SOURCES[k % 6]) for k, rule in enumerate(RULES) if rule != "exploring-starts"]
RESUMED = released.CASES if os.environ.get("TABRL_EVERY_CASE") else [*SOME, ("exploring-starts", "hidden")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    with zipfile.ZipFile(Path(__file__).parent / "saved" / "format_1" / "stopped.zip") as archive:
        archive.extractall(folder)
    return folder


def test_every_result_opens_whole_and_saves_again(folder):
    for rule, source in (case for case in released.CASES if case[1] != "agent"):
        path = folder / f"{rule}.{source}.npz"
        tabrl.load(path).save(folder / "again.npz")
        with np.load(path) as stored:
            for result in map(tabrl.load, (path, folder / "again.npz")):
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
        assert (metadata["format"], metadata["version"]) == (3, tabrl.__version__)
        assert not [name for name in file if name.rpartition(".")[2] in ("simulate", "leader", "traced", "gamma")]
    for name, change in [("checkpoint.credit.n_live", np.zeros_like), ("q", np.ravel), ("visits", np.negative)]:
        with pytest.raises(tabrl.TabrlError, match="not a whole tabrl file"):
            tabrl.load(edited(path, name, change))


@pytest.mark.parametrize("rule, source", RESUMED)
def test_resuming_and_starting_afresh_give_the_numbers_that_the_release_gave(folder, rule, source):
    for stopped in (tabrl.load(folder / f"{rule}.{source}.npz"), released.learn(rule, source)):
        stopped.save(folder / f"{source}.npz")
        learned = released.learn(rule, source, tabrl.load(folder / f"{source}.npz"), cut=True)
        with np.load(folder / f"{rule}.{source}.resumed.npz") as file:
            expected = dict(file)
        if source == "agent":  # the release closed the open episode for each result, as `cut` does here
            expected = {name: expected[name] for name in ("q", "v", "visits", "gain") if name in expected}
        found = released.numbers(learned)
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
