"""What the commands write, to files and to the terminal."""

import io
import os
import sys
import warnings

import pytest

import tabrl
from tabrl.cli import output
from tabrl.core.errors import ConvergenceWarning

pytestmark = pytest.mark.interpreted

ENDLESS = "--algorithm sarsa --steps 1e14"  # a refusal that came after the work would never come
SHORT = "CliffWalking-v1 --algorithm sarsa --episodes 2"


@pytest.fixture
def work(run, tmp_path):
    """A folder with a file of each kind, none of which may change."""
    run("solve CliffWalking-v1 --out best.csv")
    run("solve CliffWalking-v1 --out best.npz")
    run(f"sweep {SHORT} --runs 2 --out study.npz --table scores.csv")
    (tmp_path / "log.csv").write_text("state,action,probability,reward\n0,1,0.5,1\n")
    (tmp_path / "own.csv").write_text("state,action\n0,1\n")
    (tmp_path / "index.html").write_text("<!doctype html><title>Home</title>")
    (tmp_path / "paper.pdf").write_text("%PDF-1.5\n")
    os.link(tmp_path / "best.npz", tmp_path / "linked.npz")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    yield
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_output_that_would_destroy_something_is_refused_before_any_work(run, work):
    for line, message in [
        ("predict --policy best.csv --out best.csv", "an input"),
        ("predict --policy best.csv --out BEST.CSV", "an input"),
        ("predict --policy best.npz --out linked.npz", "an input"),
        ("predict --behavior best.npz --out ./best.npz", "an input"),
        ("sweep --policy best.csv --table best.csv", "an input"),
        ("train --out study.npz", "it is a study"),
        ("train --out scores.csv", "it is a table of scores"),
        ("train --out log.csv", "not a file saved by tabrl as a policy table"),
        ("train --out own.csv", "not a file saved by tabrl as a policy table"),
        ("train --plot paper.pdf", "not a file saved by tabrl as a picture"),
        ("sweep --out best.npz", "it is a result"),
        ("sweep --table best.csv", "it is a policy table"),
        ("sweep --report study.npz", "it is a study"),
        ("sweep --report index.html", "not a file saved by tabrl as a report"),
        ("sweep --out new --report NEW", "another output"),
    ]:
        assert message in run(f"{line} CliffWalking-v1 {ENDLESS}", 2), line
    assert "an input" in run("solve CliffWalking-v1 --policy best.npz --out best.npz", 2)
    assert "an input" in run("train log.csv --bandit --out log.csv", 2)


@pytest.mark.parametrize(
    "line, ending",
    [
        ("sweep --table t.xlsx", ".csv"),
        ("sweep --report r.pdf", ".html"),
        ("train --out policy.json", ".npz"),
        ("train --out policy.xlsx", ".csv"),
    ],
)
def test_a_name_must_not_promise_another_format(run, line, ending):
    assert f"End its name with {ending}" in run(f"{line} CliffWalking-v1 {ENDLESS}", 2)


def test_a_command_can_be_repeated_and_a_run_can_go_on_in_its_own_file(run):
    for _ in range(2):
        run(f"sweep {SHORT} --runs 2 --out s.npz --table s.csv --report s.html --plot s.png")
        run(f"train {SHORT} --out p.csv")
        run("predict CliffWalking-v1 --algorithm td --steps 9 --out p.csv")
        run(f"train {SHORT} --out r.npz")
    run("train CliffWalking-v1 --episodes 3 --resume r.npz --out r.npz")
    assert tabrl.load("r.npz").episodes == 5


def test_a_warning_is_one_plain_line(run, monkeypatch):
    def solve(*arguments, **keywords):
        warnings.warn("Not converged.\n  Give a budget.", ConvergenceWarning, stacklevel=1)
        raise tabrl.TabrlError("No \x1b[2J table.")

    monkeypatch.setattr(tabrl, "solve", solve)
    assert run("solve easy21", 2) == "tabrl: Not converged. Give a budget.\ntabrl: No \\x1b[2J table.\n"


@pytest.mark.parametrize("encoding, drawn", [("cp1252", "> v\n> ."), ("utf-8", "→ ↓\n→ ·")])
def test_arrows_suit_the_console(monkeypatch, encoding, drawn):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    solution = tabrl.solve(tabrl.envs.gridworld("S.\n.G"))
    assert output.policy_map(solution)[1:] == drawn[1:]  # the start has two best moves


def test_a_run_that_fails_does_not_replace_a_finished_one(run, tmp_path):
    (tmp_path / "late.py").write_text(
        "import tabrl\ntask = tabrl.Simulator(lambda rng: 0, lambda s, a, rng: (s + 1, 1 / (3 - s), False), 9, 1)"
    )
    run(f"train {SHORT} --out r.npz")
    assert "r.npz is left as it was" in run("train late.py:task --algorithm sarsa --steps 9 --out r.npz", 2)
    assert (tabrl.load("r.npz").episodes, tabrl.load("r-stopped.npz").steps) == (2, 3)
    kept = (tmp_path / "r-stopped.npz").read_bytes()
    for name in ("r-stopped-2.npz", "r-stopped-3.npz"):
        assert f"See {name}" in run("train late.py:task --algorithm sarsa --steps 9 --out r.npz", 2)
        assert (tabrl.load(name).steps, (tmp_path / "r-stopped.npz").read_bytes()) == (3, kept)
