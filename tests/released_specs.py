"""Tasks whose Gymnasium specs users may have stored. Run with release 0.2.0, this wrote saved/format_3/specs.json."""

import json
import sys
from pathlib import Path

import tabrl

RING = [[[(0.5, (s + 1) % 4, s, False), (0.5, 0, 1, s == 3)], [(1, s, 0.25, False)]] for s in range(4)]
TASKS = {
    "table": lambda: tabrl.MDP(RING, max_steps=7, name="ring"),
    "hidden": lambda: tabrl.MDP(RING, observe=lambda state: state // 2),
    "grid": tabrl.envs.windy_gridworld,
}

if __name__ == "__main__":
    specs = {name: make().to_gymnasium().spec.to_json() for name, make in TASKS.items()}
    Path(sys.argv[1]).write_text(json.dumps(specs, indent=1) + "\n")
