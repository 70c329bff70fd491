"""From format 1 to 2, and from 2 to 3."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import checkpoint
from ..checkpoint import Checkpoint

BUFFER = "credit.buffer"

# Settings, caches and addresses are left behind.
_KEPT = {
    "run": "steps episodes state began total world_stream acting_stream learning_stream step_budget episode_budget "
    "truncations truncated_steps longest largest_gain largest_loss largest_reward",
    "world": "row memory chosen",
    "rows": "n_legal legal",
    "values": "visits",
    "policy": "state_visits level coldness taken times",
    "target": "waiting_pair waiting_state waiting_reward last_ratio",
    "objective": "gain",
    "credit": "oldest decay errors peak trough trace paid n_live owner change changed_in changed n_changed updated_in "
    "tail_weight mass mass_exponent tries outcomes arrivals seen n_seen tried n_tried tried_at "
    "queue queued place priority",
}
_NAMES = {name: f"{slot}.{name}" for slot, names in _KEPT.items() for name in names.split()} | {
    "table": "values.weights",
    "noted": "credit.buffered",
    "logged_episode": "world.episode",
    "last_beyond": "credit.last_next_value",
    "bookmark": "stepper.bookmark",
}
_STEP = "reward discount ratio trace_coefficient target state pair next_state next_pair"
_OUTCOME = "reward discount count next_state pair state same_pair same_next_state"


def from_format_1(metadata: dict[str, Any], arrays: Checkpoint) -> tuple[dict[str, Any], Checkpoint]:
    """Its `memory.*` arrays were the kernel's own fields."""
    memory = {name.removeprefix("memory."): array for name, array in arrays.items() if name.startswith("memory.")}
    meaning = {name: array for name, array in arrays.items() if not name.startswith("memory.")}
    n_states = metadata.get("capacity") or len(arrays.get("first", [0])) - 1
    checksum, saved = checkpoint.pack(_checkpoint(memory, n_states) if memory else {})
    return metadata | checksum | {"version": "0.1.0", "sketch": "", "verdicts": []}, meaning | saved


def _checkpoint(memory: Checkpoint, n_states: int) -> Checkpoint:
    new = {_NAMES[name]: array for name, array in memory.items() if name in _NAMES}
    gamma = memory["gamma"]
    n_runs, n_entries = memory["table"].shape
    new.setdefault("policy.state_visits", np.zeros((n_runs, n_states), np.int64))
    if "stride" in memory:
        new["world.hidden"] = np.where(memory["landed"] < 0, ~memory["landed"], memory["landed"])
    if "waiting_pair" in memory:
        new["target.waiting_discount"] = gamma
    if "live" in memory:
        new |= {"credit.live": memory["live"][:, : n_entries + 1], "credit.last_discount": gamma}
    if "twins" in memory:
        new["credit.tables"] = memory["twins"].reshape(n_runs, n_entries, 2)
        new["credit.updates"] = memory["visits"].reshape(n_runs, n_entries, 2)
        new["values.visits"] = new["credit.updates"].sum(axis=2)
    return new | {BUFFER: _buffer(memory["notes"], gamma[0]) if "notes" in memory else np.zeros(0, np.int8)}


def _buffer(notes: NDArray[Any], gamma: float) -> NDArray[Any]:
    """Each step gains its discount. Columns that were never written held stray bytes, and are cleared."""
    columns = {name: notes[name] for name in notes.dtype.names or ()} | {"discount": np.full(len(notes), gamma)}
    columns["target"] = np.zeros(len(notes))
    if "link" in columns:
        columns["trace_coefficient"] = columns["link"]
        order = _STEP
    elif "count" in columns:
        columns["same_next_state"] = np.where(notes["next_state"] < 0, -1, notes["same_next_state"])
        order = _OUTCOME
    elif "weight" in columns:
        columns["weight"] = np.zeros(len(notes))
        columns["exponent"] = np.zeros(len(notes), np.int64)
        order = "reward discount target state pair ratio weight exponent"
    else:
        order = "reward discount target state pair"
    buffer = np.zeros(len(notes), [(name, columns[name].dtype) for name in order.split()])
    for name in order.split():
        buffer[name] = columns[name]
    return buffer


def from_format_2(metadata: dict[str, Any], arrays: Checkpoint) -> tuple[dict[str, Any], Checkpoint]:
    """Its states were declared, and each of its steps took one unit of time."""
    metadata = {"found": False, "horizon": None, "timed": False, "parts": None, "endings": []} | metadata
    if "checksum" not in metadata or not (state := checkpoint.unpack(metadata, arrays)):
        return metadata, arrays
    steps = state["run.steps"]
    buffer = state[BUFFER]
    state |= {"world.elapsed": steps * 1.0, "world.shortest": np.ones(len(steps)), "world.irregular": 0 * steps}
    state["target.waiting_duration"] = np.ones(len(steps))
    if names := list(buffer.dtype.names or ()):
        state[BUFFER] = np.ones(len(buffer), [*((name, buffer.dtype[name]) for name in names), ("duration", float)])
        state[BUFFER][names] = buffer
    checksum, saved = checkpoint.pack(state)
    return metadata | checksum, arrays | saved
