"""What a resumed run starts from: the state of each of its parts, by "slot.field", with a leading axis of runs.

It holds no setting, cache or address. The runs' buffers differ in length, and lie end to end.
"""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Checkpoint = dict[str, NDArray[Any]]
BUFFER = "learner.buffer"
BUFFERED = "learner.buffered"
REPLAY_STATE = "stepper.replay_state"  # from which an environment is brought back to where a run left it
ROWS = "states.rows"  # where states are found: the position among the result's states of each of a run's rows, or -1
PREFIX = "checkpoint."  # of its arrays in a file


def buffers_of(checkpoint: Checkpoint) -> dict[int, NDArray[Any]]:
    """By run, for those that have one."""
    buffered = checkpoint[BUFFERED]
    ends = np.cumsum(buffered)
    return {run: checkpoint[BUFFER][ends[run] - buffered[run] : ends[run]] for run in np.flatnonzero(buffered).tolist()}


def of_run(checkpoint: Checkpoint, run: int) -> Checkpoint:
    own = {name: array[run : run + 1] for name, array in checkpoint.items()}
    if BUFFER not in checkpoint:
        return own
    stop = checkpoint[BUFFERED][: run + 1].sum()
    buffer = checkpoint[BUFFER][stop - checkpoint[BUFFERED][run] : stop]
    return own | {BUFFER: buffer}


def pack(checkpoint: Checkpoint) -> tuple[dict[str, str], Checkpoint]:
    """Its checksum for a file's metadata, and its arrays under their names there."""
    return {"checksum": _checksum(checkpoint)}, {PREFIX + name: array for name, array in checkpoint.items()}


def unpack(metadata: dict[str, Any], arrays: Checkpoint) -> Checkpoint:
    checkpoint = {name.removeprefix(PREFIX): array for name, array in arrays.items() if name.startswith(PREFIX)}
    if _checksum(checkpoint) != metadata["checksum"]:
        raise ValueError("its checkpoint has been changed since it was saved")
    return checkpoint


def _checksum(checkpoint: Checkpoint) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(checkpoint.items()):
        for column in (array[field] for field in array.dtype.names) if array.dtype.names else [array]:
            digest.update(f"{name} {column.dtype.str} {column.shape}".encode())
            digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()
