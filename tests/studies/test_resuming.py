"""`out=`, and saved studies."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from studying import assert_identical

import tabrl
from tabrl import QLearning, TabrlError, grid, sweep
from tabrl.engine.budget import Budget
from tabrl.engine.job import learning_job
from tabrl.engine.resolve import open_task
from tabrl.engine.workers import Workers
from tabrl.studies import batches
from tabrl.studies.fingerprint import fingerprint

from helpers import python

SETTINGS = grid(QLearning, alpha=[0.2, 0.6], epsilon=0.1)
CALL = {"source": "CliffWalking-v1", "algorithms": SETTINGS, "episodes": 200, "runs": 24, "seed": 1, "keep": 2}


def stop_after(monkeypatch, n_batches, error):
    """Gives the list of the batches that were carried out."""
    run, done = batches.run, []

    def counted(plan, batch, watch):
        if len(done) == n_batches:
            raise error
        done.append(batch)
        return run(plan, batch, watch)

    monkeypatch.setattr(batches, "run", counted)
    return done


@pytest.mark.parametrize("n_batches", [1, 5, 10, 12])  # each setting has 5 batches, and so have the fresh runs
@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_a_stopped_sweep_goes_on_to_the_same_numbers_and_repeats_no_work(tmp_path, monkeypatch, n_batches, error):
    whole, out = sweep(**CALL), tmp_path / "study.npz"
    with monkeypatch.context() as patch, pytest.raises(error) as stopped:
        before = stop_after(patch, n_batches, error)
        sweep(**CALL, out=out, workers=1)
    assert_identical(stopped.value.result, tabrl.load(out))
    assert "stopped" in stopped.value.result.facts()
    with pytest.raises(TabrlError, match="stopped early"):
        stopped.value.result.best()
    after = stop_after(monkeypatch, -1, None)
    assert_identical(sweep(**CALL | {"seed": None}, out=out, workers=2), whole)
    assert len(before + after) == 15
    assert_identical(sweep(**CALL, out=out), whole)
    assert len(before + after) == 15


SIGNALLED = """
import itertools, os, signal
from tabrl import QLearning, sweep
from tabrl.studies.aggregation import RunStatistics

def add(stats, outcome, add=RunStatistics.add, count=itertools.count(1)):
    if next(count) == 7:
        os.kill(os.getpid(), {sent})
    add(stats, outcome)

signal.signal(signal.SIGINT, signal.default_int_handler)
RunStatistics.add = add
sweep(workers=2, out={out!r}, **{call})
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_sweep_on_threads_survives_a_real_signal(tmp_path, name):
    out, sent, whole = tmp_path / "study.npz", int(getattr(signal, name)), sweep(**CALL)
    code = SIGNALLED.format(sent=sent, out=str(out), call=CALL)
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=240)
    assert "Interrupted" in ended.stderr if name == "SIGINT" else ended.returncode == -sent
    assert 0 < tabrl.load(out).steps < whole.steps
    assert_identical(sweep(**CALL, out=out), whole)


def test_batches_that_finish_out_of_order_are_stored_once_the_gap_is_filled(tmp_path, monkeypatch):
    whole, out, stored = sweep(**CALL), tmp_path / "study.npz", []

    def backwards(workers, run, to_do):
        for batch in reversed(list(to_do)):
            yield run(workers.shared, batch)
            stored.append(tabrl.load(out).to_frame().runs.tolist() if out.exists() else None)

    monkeypatch.setattr(Workers, "map", backwards)
    assert_identical(sweep(**CALL, out=out), whole)
    assert stored[:5] == [None] * 4 + [[0, 24]]


def test_a_full_disk_loses_nothing(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space") as failed:
        sweep(**CALL, out=tmp_path / "study.npz", workers=1)
    assert failed.value.result.to_frame().runs.tolist() == [5, 0] and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 2}, "seed=1, not 2"),
        ({"runs": 25}, "runs=24, not 25"),
        ({"episodes": 100}, "budget=200, not 100"),
        ({"gamma": 1}, "gamma=0.99"),
        ({"max_steps": 50}, "max_steps"),
        ({"measure": "value"}, "measure"),
        ({"checkpoints": 2}, "other checkpoints"),
        ({"algorithms": SETTINGS[:1]}, "other settings"),
        ({"algorithms": grid(QLearning, alpha=[0.2, 0.6], epsilon=0.2)}, "other algorithms"),
        ({"source": gymnasium.make("CliffWalking-v1", is_slippery=True)}, "table, simulator"),
    ],
)
def test_a_different_call_is_refused_and_the_file_is_kept(tmp_path, change, message):
    sweep(**CALL, out=(out := tmp_path / "study.npz"))
    before = out.read_bytes()
    with pytest.raises(TabrlError, match=f"different sweep: .*{message}"):
        sweep(**CALL | change, out=out)
    assert out.read_bytes() == before


@pytest.mark.interpreted
def test_a_different_policy_or_measuring_function_is_refused(tmp_path):
    def call(policy, state):
        def measure(result):
            return result.value(state)

        sweep(
            "random_walk", tabrl.TD(alpha=0.1), policy=policy, measure=measure, episodes=5, runs=2, out=tmp_path / "s"
        )

    call("uniform", 3)
    call("uniform", 3)
    for arguments in ((lambda state: 1, 3), ("uniform", 4)):
        with pytest.raises(TabrlError, match="policy or measure"):
            call(*arguments)


def test_other_files_are_not_overwritten(tmp_path):
    (text := tmp_path / "notes.txt").write_text("mine")
    tabrl.solve("random_walk").save(solution := tmp_path / "solution.npz")
    for out, message in (
        (text, "not a file saved"),
        (solution, "something other"),
        (tmp_path / "a" / "b", "not exist"),
    ):
        with pytest.raises(TabrlError, match=message):
            sweep(**CALL, out=out)
    assert text.read_text() == "mine" and isinstance(tabrl.load(solution), tabrl.Solution)


# The jackpot is too rare for any trial to see, so only reading the code shows an edit to it.
RULES = """
import gymnasium, pandas, tabrl
from scipy import stats
NOISE = stats.norm(0, 0.25)
JACKPOT, PRIZES, NAMES, calls = 1000, pandas.DataFrame({"prize": [77]}), {"a", "b", "c"}, 0

def bonus(rng, odds=1e-12):
    return JACKPOT + PRIZES.prize[0] + len(NAMES) + 55 + NOISE.rvs() if rng.random() < odds else 0

def step(state, action, rng):
    global calls
    calls += 1
    return 0, action + bonus(rng), rng.random() < 0.5

class Env(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, extra):
        self.extra, self.n_steps = extra, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.n_steps += 1
        self.last = step(0, action, self.np_random)
        return *self.last, False, {}

simulator = tabrl.Simulator(lambda rng: 0, step, 1, 2)
env = gymnasium.wrappers.RecordEpisodeStatistics(Env(extra=33))
"""


def source_in(code, name):
    exec(code, defined := {"__name__": "rules"})
    return defined[name]


def print_of(source):
    task = open_task(source)
    return fingerprint(learning_job(task, SETTINGS[0], 1.0, Budget.of(task)), None)


@pytest.mark.interpreted
@pytest.mark.parametrize("name", ["simulator", "env"])
def test_an_edit_changes_the_fingerprint_and_use_does_not(name):
    original = print_of(source := source_in(RULES, name))
    tabrl.train(source, SETTINGS[0], steps=333)
    assert print_of(source) == original == print_of(source_in("# a comment\n" + RULES, name))
    edits = [("1000", "1001"), ("77", "78"), ("55", "56"), ("1e-12", "1e-13"), ('"c"', '"d"'), ("+ len", "- len")]
    edits.append(("0.25", "0.26"))
    for old, new in edits + [("=33", "=34")] * (name == "env"):
        assert print_of(source_in(RULES.replace(old, new), name)) != original, old


def test_the_fingerprint_is_the_same_in_another_process():
    code = "from studies.test_resuming import *; print(*(print_of(source_in(RULES, n)) for n in ('simulator', 'env')))"
    elsewhere = python(code, cwd=Path(__file__).parent.parent).split()
    assert elsewhere == [print_of(source_in(RULES, name)) for name in ("simulator", "env")]


def test_a_saved_study_comes_back_whole(tmp_path):
    study = sweep(**CALL | {"algorithms": {"<é>": SETTINGS[0], "b": SETTINGS[1]}})
    study.save(tmp_path / "study.npz")
    assert_identical(loaded := tabrl.load(tmp_path / "study.npz"), study)
    assert repr(loaded) == repr(study) and loaded.algorithms == SETTINGS


def test_a_study_whose_arrays_do_not_fit_is_refused(tmp_path):
    study = sweep(**CALL)
    study.stats.arrays["scores"] = study.stats.scores[:, :3]
    study.save(tmp_path / "study.npz")
    with pytest.raises(TabrlError, match="not a whole tabrl file"):
        tabrl.load(tmp_path / "study.npz")


def test_a_study_saved_by_the_first_release_opens():
    """It is of one step that pays 8, learned twice from 0: α = 1/2 reaches 4 and 6, and α = 1/4 reaches 2 and 3.5."""
    study = tabrl.load(Path(__file__).parent.parent / "saved" / "format_1" / "study.npz")
    assert study.algorithms == grid(tabrl.TD, alpha=[0.5, 0.25])
    np.testing.assert_array_equal([study.curve(row).mean for row in (0, 1)], [[8 - 4, 8 - 6], [8 - 2, 8 - 3.5]])
    assert study.to_frame()["mean"].tolist() == [3, 5.25]
    assert study.best()[:5] == ("alpha=0.5", tabrl.TD(alpha=0.5), 3, 3, 3)
