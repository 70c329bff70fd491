"""Work that was saved with a user's code goes on under another version of Python, and a real edit is still noticed."""

import runpy
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tabrl
from tabrl.jit.hashing.fingerprint import Fingerprint, Match, compare, fingerprint

import saved_code

pytestmark = pytest.mark.interpreted


@pytest.fixture(params=["python-3.14", "python-3.15", "release-0.2.0"])
def folder(request, tmp_path):
    with zipfile.ZipFile(Path(__file__).parent / "saved" / "users_code" / f"{request.param}.zip") as archive:
        archive.extractall(tmp_path / request.param)
    return tmp_path / request.param


def checked_unless_old(folder):
    """Only a file from the release, which hashed no source, may warn."""
    return warnings.catch_warnings(action="ignore" if "release" in folder.name else "error")


@pytest.mark.compiled
def test_an_agent_goes_on_as_if_never_stopped(folder):
    with checked_unless_old(folder):
        agent = tabrl.load(folder / "agent.npz", saved_code.RULE)
    unbroken = saved_code.walk(saved_code.new_agent(), range(90))
    np.testing.assert_array_equal(saved_code.walk(agent, range(50, 90)).result().q, unbroken.result().q)


def test_the_prediction_of_a_function_resumes(folder):
    with checked_unless_old(folder):
        resumed = saved_code.predicted(40, tabrl.load(folder / "prediction.npz"))
    np.testing.assert_array_equal(resumed.v, saved_code.predicted(90).v)


@pytest.mark.parametrize("name, source", [("shop", saved_code.shop), ("corridor", saved_code.Corridor)])
def test_a_sweep_resumes(folder, name, source):
    with checked_unless_old(folder):
        study = saved_code.swept(source(), out=folder / f"{name}.npz")
    assert study.complete
    np.testing.assert_array_equal(study.scores, saved_code.swept(source()).scores)


def test_a_sweep_of_an_edited_simulator_is_refused(folder, monkeypatch):
    with pytest.raises(tabrl.TabrlError, match="was not the same"):
        saved_code.swept(saved_code.shop(price=4.0), out=folder / "shop.npz")
    monkeypatch.setattr(saved_code, "FEAR", 0.5)
    with pytest.raises(tabrl.TabrlError, match="was not the same"):
        saved_code.swept(saved_code.Corridor(), out=folder / "corridor.npz")


def test_an_edited_rule_is_refused_or_else_said_to_be_unchecked(folder, monkeypatch):
    monkeypatch.setattr(saved_code, "damped", lambda error: error)
    noticed = pytest.raises(tabrl.TabrlError, match="has changed")
    with pytest.warns(UserWarning, match="cannot check") if "release" in folder.name else noticed:
        tabrl.load(folder / "agent.npz", saved_code.RULE)


BEFORE = """
LIMIT = 3
def helper(x):
    return x + 1
pair = [lambda x: x * 2, lambda x: x * 3]
def rule(x):
    if x > LIMIT:
        x = helper(x)
        x = pair[1](x)
    return x
"""


def as_another_python_saved_it(text):
    return str(Fingerprint.parse(text)._replace(bytecode="other", python="3.0"))


@pytest.mark.parametrize(
    "old, new, match",
    [
        ("def helper(x):", '\n# A comment.\ndef helper(x: Unknown) -> int:\n    """Adds 1."""', Match.SAME),
        ("x + 1", "(\n        x+1\n    )", Match.SAME),
        ("x + 1", "x - 1", Match.CHANGED),
        ("x + 1", "x + 1.0", Match.CHANGED),
        ("LIMIT = 3", "LIMIT = 4", Match.CHANGED),
        ("x * 2", "x * 5", Match.CHANGED),
        ("x * 3", "x * 5", Match.CHANGED),
        ("        x = pair", "    x = pair", Match.CHANGED),
    ],
)
def test_across_versions_only_a_change_of_meaning_counts(tmp_path, old, new, match):
    def of(name, text):
        (path := tmp_path / name).write_text(text)
        return fingerprint(runpy.run_path(str(path))["rule"])

    saved = as_another_python_saved_it(of("before.py", BEFORE))
    assert compare(of("after.py", BEFORE.replace(old, new)), saved) is match


def test_source_that_was_edited_after_its_import_is_not_taken_for_the_running_code(tmp_path):
    (path := tmp_path / "rule.py").write_text(BEFORE)
    running = runpy.run_path(str(path))["rule"]
    path.write_text(BEFORE.replace("x + 1", "x - 10"))
    saved, edited = fingerprint(running), fingerprint(runpy.run_path(str(path))["rule"])
    assert compare(edited, saved) is Match.CHANGED
    assert compare(edited, as_another_python_saved_it(saved)) is Match.UNKNOWN
