import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from matplotlib.figure import Figure

import tabrl
from tabrl import TabrlError
from tabrl.core import files

DIES_WHILE_WRITING = """
import os, sys
from tabrl.core import files
with files.replacing(sys.argv[1]) as file:
    file.write(bytes(int(sys.argv[2])))
    os._exit(9)
"""


@pytest.fixture(scope="module")
def solution():
    return tabrl.solve("random_walk")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows goes by a draft's age")
def test_kills_during_a_save_leave_one_draft_at_most_and_the_next_save_none(solution, tmp_path):
    solution.save(path := tmp_path / "a.npz")
    for name, size in (("a.npz", 0), ("a.npz", 100_000), ("b.npz", 100_000)):
        assert subprocess.run([sys.executable, "-c", DIES_WHILE_WRITING, tmp_path / name, str(size)]).returncode == 9
        assert len(os.listdir(tmp_path)) == 2
    assert tabrl.load(path).v.tolist() == solution.v.tolist()
    solution.save(path)
    assert os.listdir(tmp_path) == ["a.npz"]


def test_writers_at_the_same_time_leave_each_others_drafts_alone(tmp_path):
    def write(number):
        with files.replacing(tmp_path / "shared") as file:
            file.write(bytes([number]) * 1000)

    with files.replacing(tmp_path / "slow") as slow, ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(200)))
        slow.write(b"whole")
    assert sorted(os.listdir(tmp_path)) == ["shared", "slow"]
    assert ((tmp_path / "slow").read_bytes(), len(set((tmp_path / "shared").read_bytes()))) == (b"whole", 1)


def test_the_library_replaces_only_a_file_of_the_same_kind(solution, tmp_path):
    study = tabrl.sweep("CliffWalking-v1", [tabrl.Sarsa(alpha=0.5, epsilon=0.1)], episodes=1, runs=2)
    writers = {
        "result": solution.save,
        "study": study.save,
        "report": study.report,
        "arrays": lambda path: np.savez(path.open("wb"), metadata=np.arange(3)),
        "log": lambda path: path.write_text("state,action,reward\n"),
    }
    for name, write in writers.items():
        write(path := tmp_path / name)
        held = path.read_bytes()
        for other in {"result", "study", "report"} - {name}:
            with pytest.raises(TabrlError, match="would destroy it"):
                writers[other](path)
        assert path.read_bytes() == held
        write(path)
    assert sorted(os.listdir(tmp_path)) == sorted(writers)


@pytest.mark.parametrize("suffix", files.PICTURE.suffixes)
def test_each_format_of_picture_is_known_again(suffix, tmp_path):
    tabrl.plots.save(Figure(figsize=(1, 1)), path := tmp_path / f"a{suffix}")
    assert files.kind_of(path) is files.PICTURE


@pytest.mark.parametrize("suffix", files.PICTURE.suffixes)
def test_a_picture_that_a_user_saved_is_not_replaced(suffix, tmp_path):
    Figure(figsize=(1, 1)).savefig(path := tmp_path / f"a{suffix}")
    held = path.read_bytes()
    with pytest.raises(TabrlError, match="would destroy it"):
        files.check_outputs((path, files.PICTURE))
    with pytest.raises(TabrlError, match="would destroy it"):
        tabrl.plots.save(Figure(figsize=(2, 1)), path)
    assert path.read_bytes() == held


def test_an_empty_file_and_a_cut_off_one_may_be_replaced(solution, tmp_path):
    (path := tmp_path / "a.npz").touch()
    solution.save(path)
    path.write_bytes(path.read_bytes()[:500])
    solution.save(path)
    assert tabrl.load(path).start_value == solution.start_value


def test_a_result_is_not_saved_under_the_name_of_another_format(solution, tmp_path):
    with pytest.raises(TabrlError, match=r"End its name with \.npz"):
        solution.save(tmp_path / "policy.csv")
    solution.save(tmp_path / "alpha-0.5")
    assert os.listdir(tmp_path) == ["alpha-0.5"]


def test_what_cannot_be_written_is_refused(solution, tmp_path):
    solution.save(locked := tmp_path / "locked.npz")
    locked.chmod(0o444)
    for path, message in [
        (locked, "read-only"),
        (tmp_path, "not a regular file"),
        (tmp_path / ("a" * 300), "Cannot write"),
        (locked / "a.npz", "does not exist"),
        (3, "text or a Path"),
    ]:
        with pytest.raises(TabrlError, match=message):
            files.check_outputs((path, files.RESULT))
