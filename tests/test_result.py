"""Reading a result, and keeping it."""

import io
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import tabrl

from helpers import assert_same, python

pytestmark = pytest.mark.interpreted

Q = tabrl.QLearning(alpha=1, epsilon=0.5)
SAVED = Path(__file__).parent / "saved" / "format_1"
TASK = tabrl.MDP(
    {
        ("home", 1): {"walk": [(1, "<b>road</b>", 1, False)], "stay": [(1, None, 0, True)]},
        "<b>road</b>": {"walk": [(1, 2.5, 2, True)]},
    },
    ("home", 1),
    name="<i>trip</i>",
)


@pytest.fixture
def result():
    return tabrl.train(TASK, Q, gamma=0.5, episodes=100, seed=0)


def assert_is_the_trip(values):
    assert (values.states, values.actions) == ([("home", 1), "<b>road</b>", 2.5], ["walk", "stay"])
    assert values.q.tolist() == [[2, 0], [2, -np.inf], [-np.inf, -np.inf]]
    assert (values.value(("home", 1)), values.action(("home", 1)), values.gamma) == (2, "walk", 0.5)


def test_by_label(result):
    assert_is_the_trip(result)
    assert (result.policy.tolist(), result.action("elsewhere", default="walk")) == ([0, 0, -1], "walk")
    with pytest.raises(tabrl.TabrlError, match="no state 'elsewhere'"):
        result.action("elsewhere")
    frame = result.to_frame()
    assert frame[["state", "action", "value"]].values.tolist() == [
        [("home", 1), "walk", 2],
        [("home", 1), "stay", 0],
        ["<b>road</b>", "walk", 2],
    ]
    assert frame["visits"].sum() == result.steps
    assert "&lt;i&gt;trip" in result._repr_html_()


@pytest.mark.parametrize("name", ["q", "v", "policy", "probabilities", "visits", "returns", "lengths"])
def test_arrays_are_read_only(result, name):
    with pytest.raises(ValueError, match="read-only"):
        getattr(result, name)[0] = 100


def test_the_default_serves_for_a_state_never_visited():
    task = tabrl.MDP([[[(1, 0, 1, True)]], [[(1, 1, 0, True)], [(1, 1, 5, True)]]])
    assert tabrl.train(task, Q, episodes=5).action(1, default="unknown") == "unknown"
    assert tabrl.train(task, Q, episodes=5, runs=2).action(0, default="unknown") == [0, 0]


def test_runs_lead_every_array():
    many = tabrl.train(TASK, Q, gamma=0.5, steps=50, runs=3, seed=0)
    assert (many.q.shape, many.v.shape, many.policy.shape, many.visits.shape) == ((3, 3, 2), (3, 3), (3, 3), (3, 3, 2))
    assert (many.steps.tolist(), many.action(("home", 1)), len(many.to_frame())) == ([50] * 3, ["walk"] * 3, 9)
    for run, one in enumerate(many):
        assert one.returns.tolist() == many.returns[run, : one.episodes].tolist()
        assert np.isnan(many.returns[run, one.episodes :]).all()
    assert tabrl.train(TASK, Q, steps=5, runs=1).q.shape == (1, 3, 2)


def test_the_curve_by_episode_is_students_interval():
    many = tabrl.train("CliffWalking-v1", Q, episodes=4, runs=12, seed=0)
    interval = stats.ttest_1samp(many.returns, 0).confidence_interval()
    np.testing.assert_allclose(many.curve(), [[1, 2, 3, 4], many.returns.mean(axis=0), *interval])


def test_the_curve_by_step_bins_episodes_by_when_they_end():
    one = tabrl.train(TASK, Q, steps=100, seed=0)
    early, curve = np.cumsum(one.lengths) <= 50, one.curve(points=2)
    np.testing.assert_allclose(
        [curve.x, curve.mean], [[50, 100], [one.returns[early].mean(), one.returns[~early].mean()]]
    )


def test_saving(result, tmp_path):
    for saved in (result, tabrl.solve(TASK, gamma=0.5), tabrl.solve(TASK, gamma=0.5, horizon=3)):
        saved.save(tmp_path / "kept")
        loaded = tabrl.load(tmp_path / "kept")
        assert_is_the_trip(loaded)
        assert (loaded.summary(), loaded.policy.tolist()) == (saved.summary(), saved.policy.tolist())


@pytest.mark.parametrize("name", ["result", "solution", "agent"])
def test_files_of_format_1_still_open(name):
    """Each holds the trip at γ = 0.5. The result and the agent are Sarsa(λ = 0.5), stopped within an episode."""
    saved = tabrl.load(SAVED / f"{name}.npz")
    if name == "agent":
        saved.observe("<b>road</b>", 0, 2, 2.5, True)
        assert saved.result().q.tolist() == [[1 + 0.25 * 2, 0], [2, -np.inf]]
    else:
        assert_is_the_trip(saved)
    if name == "result":
        whole = tabrl.train(TASK, saved.algorithm, gamma=0.5, steps=saved.steps + 20, seed=saved.seed)
        assert tabrl.train(TASK, resume=saved, steps=20).returns.tolist() == whole.returns.tolist()


def test_damaged_and_foreign_files(result, tmp_path):
    path = tmp_path / "file.npz"
    result.save(path)
    whole = path.read_bytes()
    np.savez(path, metadata=np.array([{"format": 1}], object))
    pickled = path.read_bytes()
    np.savez(path, q=np.zeros(3))
    flipped = whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]
    for content in (b"", b"state,action\n", whole[: len(whole) // 2], whole[:-30], flipped, pickled, path.read_bytes()):
        path.write_bytes(content)
        with pytest.raises(tabrl.TabrlError, match=r"file\.npz is not"):
            tabrl.load(path)
    directory = whole.index(b"PK\x01\x02")
    unknown_compression = whole[: directory + 10] + b"\x63" + whole[directory + 11 :]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("metadata.npy", b"\x93NUMPY\x01\x00\x04\x00{(' \n")
    for content in (unknown_compression, buffer.getvalue()):
        path.write_bytes(content)
        with pytest.raises(tabrl.TabrlError, match=r"file\.npz is not"):
            tabrl.load(path)
    np.savez(path, metadata=np.frombuffer(b'{"format": 99, "kind": "result"}', np.uint8))
    with pytest.raises(tabrl.TabrlError, match="newer"):
        tabrl.load(path)


SAVE_A_LARGE_ONE = """
import os, resource, signal, sys, tabrl
large = tabrl.solve(tabrl.envs.random_walk(900), policy="uniform")
{}
try:
    large.save({!r})
except OSError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")
def test_a_full_disk_or_a_kill_leaves_the_old_file(result, tmp_path):
    path = tmp_path / "kept.npz"
    result.save(path)
    full = "resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))"
    assert "kept.npz" in python(SAVE_A_LARGE_ONE.format(full, str(path)))
    assert list(tmp_path.iterdir()) == [path]
    killed = "os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)"
    assert (
        subprocess.run([sys.executable, "-c", SAVE_A_LARGE_ONE.format(killed, str(path))]).returncode == -signal.SIGKILL
    )
    assert_same(tabrl.load(path), result)
    assert zipfile.is_zipfile(path)


@pytest.mark.interpreted
def test_found_states_open_without_a_checkpoint(tmp_path):
    coin = tabrl.Simulator(lambda rng: 7, lambda state, action, rng: (state, action, True), n_actions=2)
    result = tabrl.train(coin, tabrl.QLearning(epsilon=1), episodes=20, seed=0)
    result.checkpoint = {}
    result.save(tmp_path / "found.npz")
    assert tabrl.load(tmp_path / "found.npz").action(7) == 1


def test_a_summary_counts_no_episodes_where_none_ended():
    endless = tabrl.MDP([[[(1, 0, 1, False)]]])
    assert tabrl.train(endless, Q, steps=5, seed=0).facts()["work"] == "5 steps"
    assert "work" not in tabrl.solve(endless).tree(endless, seed=0).facts()
