"""The commands that export, imitate and draw a saved policy."""

import runpy
from pathlib import Path

import pytest

import tabrl

pytestmark = pytest.mark.interpreted

ENDLESS = "--algorithm sarsa --steps 1e14"  # a refusal that came after the work would never come


def test_a_policy_is_exported_at_once_or_from_its_file(run):
    run("solve inventory --out first.py")
    run("solve inventory --out best.npz")
    run("export best.npz --out second.py")
    run("train inventory --algorithm sarsa --steps 10 --out third.py")
    best = tabrl.load("best.npz").policy.tolist()
    for name in ("first.py", "second.py"):
        assert list(map(runpy.run_path(name)["action"], range(21))) == best
    assert runpy.run_path("third.py")["action"](20) == 0  # the only legal order


def test_an_export_spares_the_users_code(run):
    Path("shop.py").write_text(own := "import tabrl\nshop = tabrl.envs.inventory()\n")
    assert "an input" in run(f"train shop.py:shop {ENDLESS} --out shop.py", 2)
    assert "would destroy it" in run(f"train inventory {ENDLESS} --out shop.py", 2)
    assert "holds one policy" in run(f"train inventory {ENDLESS} --runs 2 --out policy.py", 2)
    assert Path("shop.py").read_text() == own
