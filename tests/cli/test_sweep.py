import json
import socket

import pandas
import pytest
from typer.testing import CliRunner

import tabrl
from tabrl import TabrlError
from tabrl.cli import app
from tabrl.studies import batches

CLIFF = (
    "sweep CliffWalking-v1 --algorithm sarsa,q-learning --alpha 0.1,0.5 --epsilon 0.1 --episodes 50 --runs 30 --seed 0"
)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def expected():
    settings = tabrl.grid([tabrl.Sarsa, tabrl.QLearning], alpha=[0.1, 0.5], epsilon=0.1)
    return tabrl.sweep("CliffWalking-v1", settings, episodes=50, runs=30, seed=0)


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_it_prints_and_writes_the_librarys_study(expected, tmp_path):
    printed = run(f"{CLIFF} --out s.npz --report s.html --table s.csv --plot s.png").stdout
    assert printed.partition("\n\n")[2] == repr(expected).partition("\n\n")[2] + "\n"
    assert run("show s.npz").stdout == printed
    assert pandas.read_csv("s.csv")["mean"].tolist() == pytest.approx(expected.to_frame()["mean"].tolist())
    assert "QLearning(alpha=0.5)" in (tmp_path / "s.html").read_text("utf-8")
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")


def test_json_has_every_setting_and_the_best(expected):
    found = json.loads(run(f"{CLIFF} --json").stdout)
    assert found["settings"] == expected.to_frame().to_dict("records")
    assert (found["best"]["label"], found["best"]["mean"]) == (expected.best().label, expected.best().mean)


@pytest.mark.interpreted
def test_prediction_at_checkpoints_with_a_setting_that_diverges():
    line = "sweep random_walk --policy uniform --gamma 1 --initial 0.5 --lam 1 --trace accumulating --alpha 0,1"
    found = json.loads(
        run(f"{line} --episodes 99 --checkpoints 0,99 --seed 0 --json").stdout, parse_constant=pytest.fail
    )
    assert [(row["mean"], row["diverged"]) for row in found["settings"]] == [
        (pytest.approx(0.235702, abs=1e-6), False),
        (None, True),
    ]


def test_ctrl_c_shows_what_was_done_and_the_same_command_goes_on(expected, monkeypatch):
    def interrupted(plan, batch, watch):
        if batch.row == 2:
            raise KeyboardInterrupt
        return carry_out(plan, batch, watch)

    carry_out, line = batches.run, f"{CLIFF} --workers 1 --out s.npz --table s.csv --json"
    run(f"{CLIFF} --table s.csv")
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match=r"s\.csv is left as it was"):
        patch.setattr(batches, "run", interrupted)
        stopped = run(line)
    assert stopped.exit_code == 130
    assert [pandas.read_csv(name).runs.sum() for name in ("s.csv", "s-stopped.csv")] == [120, 60]
    assert [row["runs"] for row in json.loads(stopped.stdout)["settings"]] == [30, 30, 0, 0]
    assert json.loads(run(line).stdout)["settings"] == expected.to_frame().to_dict("records")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--report nowhere/s.html", "does not exist"),
        ("--plot s.txt", "Cannot save a picture"),
        ("--out s.csv", "use --table"),
        ("--out s --report s", "another output"),
        ("--measure luck", "measure must be one of"),
        ("--planning 5", "does not apply"),
        ("--alpha 0.1,,0.5", "alpha must be"),
        ("--gamma 0.9,2", "gamma must"),
    ],
)
def test_a_mistake_is_refused_before_any_work(flags, message):
    with pytest.raises(TabrlError, match=message):
        run(f"sweep CliffWalking-v1 --episodes 1e14 {flags}")


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("tabrl.cli.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(TabrlError, match=r"Cannot reach a Dask scheduler at 127\.0\.0\.1"):
            run(f"{CLIFF} --cluster 127.0.0.1:{silent.getsockname()[1]}")
