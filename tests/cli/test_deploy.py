"""The commands that export, imitate and draw a saved policy."""

import json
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


def test_a_saved_policy_becomes_rules_and_a_picture(run):
    run("solve inventory --out best.npz")
    level = tabrl.load("best.npz").action(0)
    assert f": {level} - state" in run("tree best.npz inventory --leaves 2 --out tree.npz")
    assert f": {level} - state" in run("show tree.npz")
    assert json.loads(run("tree best.npz inventory --json --out tree.py"))["estimate"]["gain"]["value"] == 0
    assert runpy.run_path("tree.py")["action"](1) == level - 1
    assert "End its name with .npz" in run("tree best.npz inventory --out tree.csv", 2)
    assert "an input" in run("tree best.npz inventory --out best.npz", 2)
    run("plot tree.npz --names stock --limits stock=0,9 --out tree.svg")
    assert "The action by stock" in Path("tree.svg").read_text("utf-8")
    assert "--at takes a part" in run("plot tree.npz --at 3 --out tree.svg", 2)
