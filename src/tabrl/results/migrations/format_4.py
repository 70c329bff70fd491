"""From format 4 to 5, in which the tabular default has exploring starts, and its report says more."""

from typing import Any

import numpy as np
from numpy.lib.recfunctions import append_fields

from .. import checkpoint
from ..checkpoint import Checkpoint

_NAMES = {"learner.iid_steps": "learner.logged_steps", "learner.uses_qmc": "learner.has_stopped_logging"}
_COUNTERS = "max_expanded", "uses_starts", "is_restored", "goal", "quota_state", "quota_pair"
_PASS = "pass_share", "pass_start", "pass_position", "pass_action"
_UNREACHED = 2**30


def from_format_4(metadata: dict[str, Any], arrays: Checkpoint) -> tuple[dict[str, Any], Checkpoint]:
    for step in (_with_exploring_starts, _with_longer_reports):
        metadata, arrays = step(metadata, arrays)
    return metadata, arrays


def _with_longer_reports(metadata: dict[str, Any], arrays: Checkpoint) -> tuple[dict[str, Any], Checkpoint]:
    if "reports" not in metadata:
        return metadata, arrays
    unknown = {"uncut_value": None, "fewest_visits": None, "hides_state": False}
    return metadata | {"reports": [unknown | report for report in metadata["reports"]]}, arrays


def _with_exploring_starts(metadata: dict[str, Any], arrays: Checkpoint) -> tuple[dict[str, Any], Checkpoint]:
    if not all(checkpoint.PREFIX + name in arrays for name in (*_NAMES, "learner.blocks")):
        return metadata, arrays
    new = {_NAMES.get(name, name): array for name, array in checkpoint.unpack(metadata, arrays).items()}
    blocks = new["learner.blocks"]
    new["learner.blocks"] = append_fields(blocks, "extreme", np.zeros(blocks.size), usemask=False).reshape(blocks.shape)
    per_run = new["run.steps"]
    per_state = new["learner.starts"]
    new |= {f"policy.{name}": np.zeros_like(per_run) for name in (*_COUNTERS, *_PASS)}
    new |= {f"policy.{name}": np.full_like(per_run, -1) for name in ("start_state", "start_pair")}
    new["policy.quota"] = np.zeros_like(new["learner.visits"])
    new["policy.fair_share"] = np.zeros_like(per_state)
    if "dynamics.memory" in new:  # a compiled simulator. Each state gets its snapshot when it is next reached.
        key_words = new["state_index.keys"].shape[-1] if "state_index.keys" in new else 0
        clock_words = 3 if "task_clock.elapsed" in new else 0
        state_words = new["dynamics.memory"].shape[-1] - 3 - key_words - clock_words
        new["dynamics.hides_state"] = np.zeros_like(per_run)
        new["dynamics.snapshots"] = np.zeros((*per_state.shape, state_words), np.int64)
        new["dynamics.depth"] = np.full(per_state.shape, _UNREACHED, np.int32)
    checksum, saved = checkpoint.pack(new)
    meaning = {name: array for name, array in arrays.items() if not name.startswith(checkpoint.PREFIX)}
    return metadata | checksum, meaning | saved
