import pytest

from tabrl import TabrlError
from tabrl.core import checks

MB = 10**6
VERSION_1 = {
    "own": "5:cpu:/\n4:memory:/docker/out-of-sight\n",
    "memory/memory.limit_in_bytes": 200 * MB,
    "memory/memory.usage_in_bytes": 190 * MB,
    "memory/memory.stat": f"inactive_file 7\ntotal_inactive_file {30 * MB}\ntotal_active_file {10 * MB}\n",
}
VERSION_2 = {
    "own": "0::/job/step\n",
    "job/step/memory.max": "max\n",
    "job/step/memory.current": MB,
    "job/memory.max": 200 * MB,
    "job/memory.current": 190 * MB,
    "job/memory.stat": f"anon {150 * MB}\ninactive_file {40 * MB}\n",
}


@pytest.mark.parametrize("tree", [VERSION_1, VERSION_2], ids=["version 1", "version 2"])
def test_a_containers_limit_counts_as_the_memory_there_is(tree, tmp_path, monkeypatch):
    for name, content in tree.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content))
    monkeypatch.setattr(checks, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(checks, "_GROUPS", tmp_path)
    assert checks.free_memory() == (200 - 190 + 40) * MB
    with pytest.raises(TabrlError, match=r"A table would need 0\.3 GB"):
        checks.fits_in_memory("A table", 300 * MB)
