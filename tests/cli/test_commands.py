import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tabrl

pytestmark = pytest.mark.interpreted

TASK_FILE = """
import tabrl
PRICE = 3
shop = tabrl.Simulator(lambda rng: 0, lambda state, action, rng: (0, PRICE * action, True), 1, 2)
"""


@pytest.mark.compiled
def test_the_main_job(run):
    report = json.loads(run("train Taxi-v4 --json --seed 0"))
    assert (report["value"], report["optimal"]) == pytest.approx((6.327464, 6.327464), rel=1e-3)
    assert min(report["steps"], report["episodes"], report["seconds"]) > 0
    assert "steps/s" in run("train Taxi-v4 --steps 1e3")


def test_flags_carry_the_librarys_names(run, tmp_path):
    run(
        "train CliffWalking-v1 --algorithm Sarsa --alpha 0.5 --epsilon 0.1 --lam 0.9 --gamma 1 "
        "--episodes 50 --runs 2 --seed 4 --out a.npz --plot a.png"
    )
    same = tabrl.train(
        "CliffWalking-v1", tabrl.Sarsa(alpha=0.5, epsilon=0.1, lam=0.9), gamma=1, episodes=50, runs=2, seed=4
    )
    assert tabrl.load("a.npz").q.tolist() == same.q.tolist()
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(run("train CliffWalking-v1 --resume a.npz --episodes 5 --json"))["episodes"] == 55
    assert "Inverse(power=0.6, scale=1, per='step')" in run("train Taxi-v4 --steps 10 --alpha Inverse(0.6,per=step)")


def test_solve_predict_and_show(run):
    run("solve CliffWalking-v1 --gamma 1 --out best.npz")
    assert run("show best.npz").splitlines()[-2] == "→ " * 11 + "↓"
    assert json.loads(run("solve FrozenLake-v1 --gamma 1 --horizon 100 --json"))["value"] == pytest.approx(0.744190)
    report = json.loads(run("predict CliffWalking-v1 --policy best.npz --episodes 100 --json"))
    assert (report["value"], report["gamma"], report["steps"]) == (-13, 1, 1300)
    run("solve easy21 --out cards.npz")
    assert "delta" in run("explain random_walk --algorithm td --alpha 0.1 --steps 2")
    run("sweep random_walk dyna_maze --alpha 0.1,0.5 --gamma 0.9,0.95 --episodes 3 --runs 2 --table scores.tex")
    assert r"\begin{tabular}{lrrrr}" in Path("scores.tex").read_text()
    assert "measured" in run("train random_walk --horizon 4 --steps 5000 --out plan.csv")
    assert "exact" in run("evaluate random_walk --horizon 4 --policy plan.csv")
    assert "190 more states" in run("show cards.npz")
    assert {"sarsa", "easy21"} <= set(run("list").split())


@pytest.mark.compiled
def test_a_task_in_a_file(run, tmp_path):
    (tmp_path / "my_task.py").write_text(TASK_FILE)
    assert "compiled" in run("train my_task.py:shop --alpha 1 --epsilon 0.5 --episodes 60 --out shop.npz")
    assert tabrl.load("shop.npz").q.tolist() == [[0, 3]]
    assert "It has shop" in run("train my_task.py:store", 2)
    (tmp_path / "broken.py").write_text(TASK_FILE.replace("PRICE * action", "PRICE / action"))
    assert "ZeroDivisionError" in run("train broken.py:shop --alpha 1 --epsilon 1", 2)
    (tmp_path / "broken.py").write_text("import tabrl\nshop = tabrl.envs.eazy21()")
    assert "broken.py, line 2" in run("train broken.py:shop", 2)
    assert "destroy" in run("train my_task.py:shop --out my_task.py", 2)


@pytest.mark.parametrize(
    "line, message",
    [
        ("train Taxi-v4 --alpha -1", "alpha must be"),
        ("train Taxi-v4 --alpha 0,5", "a decimal is written 0.5"),
        ("train Taxi-v4 --alpha print(1)", "Cannot read --alpha"),
        ("train Taxi-v4 --algorithm sarza", "sarsa"),
        ("train Taxi-v4 --planning 3", "--planning does not apply"),
        ("train Taxi-v4 --steps 1e15 --out nowhere/a.npz", "does not exist"),
        ("train Taxi-v4 --steps 1e15 --plot a.nonsense", "nonsense"),
        ("solve CliffWalking-v1 --policy missing.npz", "no file"),
        ("show missing.npz", "missing.npz"),
    ],
)
def test_a_mistake_is_one_message(run, line, message):
    printed = run(line, 2)
    assert message in printed
    assert len(printed.splitlines()) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("signals", [["SIGINT"], ["SIGTERM", "SIGTERM"], ["SIGHUP"]], ids="+".join)
def test_a_signal_to_stop_still_reports_and_saves(tmp_path, signals):
    (tmp_path / "endless.py").write_text(
        "import pathlib, tabrl\n"
        "def step(state, action, rng):\n"
        "    if state == 5: pathlib.Path('started').touch()\n"
        "    return (state + 1) % 1000, 1, False\n"
        "task = tabrl.Simulator(lambda rng: 0, step, 1000, 3)\n"
    )
    line = "-m tabrl train endless.py:task --alpha 0.5 --epsilon 0.1 --steps 1e15 --out kept.npz --json"
    with subprocess.Popen(
        [sys.executable, *line.split()],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.Signals[signals[0]], signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (tmp_path / "started").exists():
            time.sleep(0.05)
        time.sleep(0.5)
        for name in signals:
            process.send_signal(signal.Signals[name])
            time.sleep(0.002)
        report = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 130
    assert report["steps"] == tabrl.load(tmp_path / "kept.npz").steps >= 5
