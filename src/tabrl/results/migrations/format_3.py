"""From format 3 to 4, which split and renamed slots, and made fields of what had been display text."""

import re
from typing import Any

import numpy as np
from numpy.lib.recfunctions import rename_fields

from .. import checkpoint
from ..checkpoint import Checkpoint

_NAMES = {
    "run.began": "run.episode_start",
    "run.total": "run.episode_return",
    "run.largest_gain": "run.max_reward",
    "run.largest_loss": "run.max_cost",
    "run.largest_reward": "run.max_abs_reward",
    "run.world_stream": "run.dynamics_stream",
    "stepper.bookmark": "stepper.replay_state",
    "world.n_asked": "state_index.n_with_policy",
    "world.asked": "state_index.has_policy",
    **{f"world.{name}": f"state_index.{name}" for name in ("keys", "found_at", "n_found", "observation", "latest")},
    **{f"world.{name}": f"task_clock.{name}" for name in ("elapsed", "shortest", "irregular")},
}
_SLOTS = {"world": "dynamics", "credit": "learner"}
# A user's rule may have a table of the same name as a built-in part's. So each of these applies only where the
# checkpoint has all of the part's old names: those that change, and some that stay.
_PARTS = [
    ("credit", {"paid": "delta_sum_at_mark", "errors": "delta_sum"}, ["last_next_value", "n_live"]),
    ("credit", {"tries": "visits"}, ["outcomes", "arrivals"]),
    ("credit", {"tries": "visits", "ordinary_steps": "iid_steps", "spread_evenly": "uses_qmc"}, ["blocks"]),
    ("policy", {"level": "shift", "coldness": "inverse_temperature"}, []),
    (
        "policy",
        {
            "leader": "argmax",
            "mood": "active_plan",
            "next_turn": "next_switch",
            "effort": "sweep_credit",
            "ends": "is_episodic",
            "centre": "reward_rate",
            "evenness": "error_ratio",
        },
        [],
    ),
]
_BACKENDS = {
    "compiled from its table": "table",
    "compiled from its functions": "simulator",
    "compiled from its equations": "equations",
    "stepped from Python": "python",
    "replayed": "replay",
    "solved as the log's own model": "batch",
    "stepped by its user": "agent",
}


def from_format_3(metadata: dict[str, Any], arrays: Checkpoint) -> tuple[dict[str, Any], Checkpoint]:
    kind = metadata["kind"]
    metadata = metadata | {"semi_markov": metadata.get("timed", False)}
    if kind in ("solution", "study"):
        return metadata, arrays
    has_tiles = kind == "continuous" or (kind == "agent" and "weights" in arrays and metadata["n_states"] is None)
    metadata |= {
        "kind": "result" if kind == "continuous" else kind,
        "value_function": "tiles" if has_tiles else "table",
        "policy": "greedy" if "target" not in arrays else "none" if has_tiles else "fixed",
        "backend": _BACKENDS[metadata["how"].partition(":")[0]],
        "is_prediction": metadata["improved"] is None if kind == "batch" else "target" in arrays,
        "schedule_length": metadata["span"],
        "stopped_early": "stopped" in metadata["notes"],
        "logs_iid_episodes_only": "returns" in metadata["notes"],
        "reached_only": metadata["found"],
        "state_columns": metadata["parts"],
        "reports": [_report(verdict, has_model=not has_tiles) for verdict in metadata["verdicts"]],
    }
    checksum, saved = checkpoint.pack(_renamed(checkpoint.unpack(metadata, arrays)))
    meaning = {
        "cumulative_reward" if name == "earnings" else name: array
        for name, array in arrays.items()
        if not name.startswith(checkpoint.PREFIX)
    }
    return metadata | checksum, meaning | saved


def _report(verdict: dict[str, Any], has_model: bool) -> dict[str, Any]:
    limit = re.search(r"both within ([\d,]+) steps", " ".join(verdict["estimate"]["notes"]))
    return verdict | {
        "converged": not verdict["doubt"],
        "reason": verdict["doubt"],
        "model_value": verdict["claimed"] if has_model else None,
        "step_limit": int(limit[1].replace(",", "")) if limit else None,
    }


def _renamed(old: Checkpoint) -> Checkpoint:
    names = dict(_NAMES)
    for slot, changed, unchanged in _PARTS:
        if all(f"{slot}.{name}" in old for name in [*changed, *unchanged]):
            names |= {f"{slot}.{before}": f"{slot}.{after}" for before, after in changed.items()}
    new = {}
    for name, array in old.items():
        slot, _, field = names.get(name, name).partition(".")
        new[f"{_SLOTS.get(slot, slot)}.{field}"] = array
    if "learner.uses_qmc" in new:
        for name in ("learner.buffer", "learner.blocks"):
            new[name] = rename_fields(new[name], {"signed": "split_half"})
    if "dynamics.memory" in new:  # only a simulator with undeclared states could wait
        new.setdefault("dynamics.waiting", np.zeros_like(new["run.steps"]))
        new.setdefault("dynamics.waiting_pair", np.full_like(new["run.steps"], -1))
    return new
