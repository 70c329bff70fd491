"""What one command saves, another reads back as the same policy, or refuses."""

import json

import pytest

import tabrl

pytestmark = pytest.mark.interpreted

GRIDS = """
import tabrl
stay = tabrl.MDP([[[(1, 0, 1, False)], [(1, 1, 0, False)]], [[(1, 1, 2, False)], [(1, 1, 0, False)]]],
                 grid=(1, 2, [(0, 0), (0, 2)]))
dead_end = tabrl.MDP({0: {0: [(1, 1, 1, True)], 1: [(1, 0, 0, False)]}, 1: {}}, grid=(1, 2, [(0, 1), (0, -1)]))
hidden = tabrl.MDP([[[(1, min(s + 1, 3), 1, s == 3)]] for s in range(4)], grid=(1, 4, [(0, 1)]), observe=lambda s: 0)
"""


@pytest.mark.compiled
def test_a_policy_for_continuous_states(run):
    run("train MountainCar-v0 --steps 4000 --seed 0 --out pole.npz")
    found = json.loads(run("evaluate MountainCar-v0 --policy pole.npz --episodes 30 --seed 0 --json"))
    assert found["value"] == tabrl.evaluate("MountainCar-v0", tabrl.load("pole.npz"), episodes=30, seed=0).value
    run("train MountainCar-v0 --steps 4000 --seed 0 --out pole.csv")
    assert "no action for state" in run("evaluate MountainCar-v0 --policy pole.csv", 2)
    assert "as .npz" in run("predict MountainCar-v0 --steps 1e12 --out v.csv", 2)


@pytest.mark.parametrize("name", ["plan.npz", "plan.csv"])
def test_a_plan(run, name):
    run(f"solve FrozenLake-v1 --gamma 1 --horizon 100 --out {name}")
    found = json.loads(run(f"evaluate FrozenLake-v1 --gamma 1 --horizon 100 --policy {name} --json"))
    assert found["value"] == pytest.approx(0.744190, abs=1e-6)


def test_resumed_runs_do_not_fit_in_one_table(run):
    run("train FrozenLake-v1 --algorithm q-learning --runs 3 --episodes 5 --out three.npz")
    assert "one policy" in run("train FrozenLake-v1 --resume three.npz --out policy.csv", 2)


def test_maps_of_unusual_grids(run, tmp_path):
    (tmp_path / "grids.py").write_text(GRIDS)
    assert "→ o" in run("solve grids.py:stay") and "→ ·" in run("solve grids.py:dead_end")
    assert "→" not in run("solve grids.py:hidden")


def test_a_number_in_an_algorithms_name_is_not_ignored(run):
    assert "no algorithm" in run("predict random_walk --algorithm TD(0.8)", 2)
