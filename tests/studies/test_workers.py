"""The numbers never depend on the workers: threads, or a real Dask cluster on loopback."""

import importlib.util
import json
import subprocess
import sys
import threading
import time
import venv

import gymnasium
import joblib
import own_rules
import psutil
import pytest
from studying import assert_identical
from typer.testing import CliRunner

import tabrl
from tabrl import QLearning, TabrlError, grid, sweep
from tabrl.cli import app
from tabrl.studies.aggregation import RunStatistics

SETTINGS = grid(QLearning, alpha=[0.2, 0.6], epsilon=0.1)
CORRIDOR = """
import tabrl

LENGTH = 6

def slips(rng):
    return rng.random() < 0.2

def step(place, action, rng):
    place = max(0, place + (1 if (action == 1) != slips(rng) else -1))
    return place, -1.0, place == LENGTH

task = tabrl.Simulator(lambda rng: 0, step, LENGTH, 2)
"""


def test_threads_give_the_numbers_of_one_worker():
    settings = [*SETTINGS, QLearning(alpha=1, epsilon=0.1, lam=1, trace="accumulating")]
    call = {"episodes": 100, "runs": 200, "seed": 0, "keep": 50, "max_steps": 1000}
    alone = sweep("CliffWalking-v1", settings, workers=1, **call)
    assert alone.to_frame().diverged.tolist() == [False, False, True]
    for workers in (2, 7):
        assert_identical(sweep("CliffWalking-v1", settings, workers=workers, **call), alone)


def test_an_error_in_a_thread_reaches_the_caller():
    def broken(result):
        raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match="mine"):
        sweep("CliffWalking-v1", SETTINGS, episodes=200, runs=50, workers=2, measure=broken)


def test_a_backend_that_cannot_hand_over_work_as_it_comes_is_refused():
    with joblib.parallel_config(backend="multiprocessing"), pytest.raises(TabrlError, match="loky"):
        sweep("CliffWalking-v1", SETTINGS, episodes=1)


@pytest.mark.skipif(sys.platform == "win32", reason="names the folders of a POSIX environment")
def test_processes_work_with_packages_reached_through_a_pth_file(tmp_path):
    venv.create(tmp_path, symlinks=True)
    (next(tmp_path.glob("lib/*/site-packages")) / "more.pth").write_text("\n".join(sys.path))
    code = (
        "import joblib, tabrl\n"
        "with joblib.parallel_config(backend='loky'):\n"
        "    study = tabrl.sweep('Taxi-v4', [tabrl.QLearning(alpha=0.2, epsilon=0.1)], episodes=2, seed=0, workers=2)\n"
        "print(study.scores.tolist())"
    )
    done = subprocess.run([tmp_path / "bin/python", "-c", code], capture_output=True, text=True, timeout=240)
    assert done.stdout.strip() == str(sweep("Taxi-v4", SETTINGS[:1], episodes=2, seed=0).scores.tolist()), done.stderr


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


def test_a_cluster_runs_a_simulator_that_it_cannot_import_and_survives_a_killed_worker(client, tmp_path, monkeypatch):
    (file := tmp_path / "corridor.py").write_text(CORRIDOR)
    spec = importlib.util.spec_from_file_location("corridor", file)
    monkeypatch.setitem(sys.modules, "corridor", corridor := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(corridor)
    call = {"episodes": 2000, "runs": 16, "seed": 0}
    alone = sweep(corridor.task, SETTINGS, workers=1, **call)
    assert "compiled" in alone.design.how
    processes, add, killed = client.run(lambda: psutil.Process().pid), RunStatistics.add, []

    def add_and_kill(stats, outcome):
        while not killed:
            for address, tasks in client.processing().items():
                if tasks and not killed:
                    psutil.Process(processes[address]).kill()
                    killed.append(address)
            assert time.monotonic() < deadline, "no worker had work to lose"
        add(stats, outcome)

    deadline = time.monotonic() + 200
    monkeypatch.setattr(RunStatistics, "add", add_and_kill)
    with joblib.parallel_config(backend="dask"):
        assert_identical(sweep(corridor.task, SETTINGS, out=tmp_path / "study.npz", **call), alone)
    assert killed and killed[0] not in client.nthreads()


def test_each_batch_on_a_cluster_steps_an_environment_of_its_own(client):
    def slowly(reward):
        time.sleep(0)  # lets a worker's other thread in
        return reward - 0.1

    env, twin = (gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), slowly) for _ in range(2))
    call = {"episodes": 20, "runs": 4, "seed": 0}
    alone = sweep(twin, SETTINGS, **call)  # first, so that the workers find its loop in the cache
    with joblib.parallel_config(backend="dask"):
        assert_identical(sweep(env, SETTINGS, **call), alone)
    assert not env.get_wrapper_attr("has_reset")


def test_a_users_rule_gives_the_same_numbers_on_a_cluster(client):
    task = tabrl.envs.random_mdp(5, 3)
    settings = grid(own_rules.MaxminQLearning(alpha=0.5, epsilon=0.2), tables=[1, 3])
    call = {"episodes": 9, "runs": 4, "seed": 0}
    alone = sweep(task, settings, **call)
    with joblib.parallel_config(backend="dask"):
        assert_identical(sweep(task, settings, **call), alone)
    assert alone.labels == ["tables=1", "tables=3"]


def test_what_cannot_be_sent_is_refused(client):
    lock = threading.Lock()
    with joblib.parallel_config(backend="dask"), pytest.raises(TabrlError, match=r"cannot be sent.*lock"):
        sweep("CliffWalking-v1", SETTINGS, episodes=1, measure=lambda result: lock)


def test_the_command_line_reaches_the_cluster(client):
    flags = (
        f"--alpha 0.2,0.6 --epsilon 0.1 --episodes 50 --runs 40 --seed 0 --json --cluster {client.scheduler.address}"
    )
    with pytest.importorskip("distributed").get_task_stream(client) as tasks:
        done = CliRunner().invoke(app, ["sweep", "CliffWalking-v1", *flags.split()], catch_exceptions=False)
    expected = tabrl.sweep("CliffWalking-v1", SETTINGS, episodes=50, runs=40, seed=0).to_frame()["mean"].tolist()
    assert [row["mean"] for row in json.loads(done.stdout)["settings"]] == expected
    assert tasks.data


def test_tune_gives_the_same_numbers_on_a_cluster(client):
    call = {"params": {"action": range(4)}, "steps": 40_000, "seed": 0}
    alone = tabrl.tune("FrozenLake-v1", lambda state, action: action, workers=1, **call)
    with joblib.parallel_config(backend="dask"):
        shared = tabrl.tune("FrozenLake-v1", lambda state, action: action, **call)
    assert (shared.params, shared.steps, shared.estimate.value) == (alone.params, alone.steps, alone.estimate.value)
