"""From format 5 to 6, in which linear values say how they are used, and an agent with tiles has legal actions."""

from typing import Any

import numpy as np

from .. import checkpoint
from ..checkpoint import Checkpoint


def from_format_5(metadata: dict[str, Any], arrays: Checkpoint) -> tuple[dict[str, Any], Checkpoint]:
    if metadata.get("value_function") != "tiles":
        return metadata, arrays
    arrays = arrays | {"flags": np.zeros(4, bool)}
    if metadata["kind"] != "agent" or metadata["is_prediction"]:
        return metadata, arrays
    new = checkpoint.unpack(metadata, arrays)
    n_rows = new["values.first_weight"].shape[1]
    n_actions = arrays["weights"].shape[2]
    new["rows.n_legal"] = np.full((1, n_rows), n_actions, np.int32)
    new["rows.legal"] = np.tile(np.arange(n_actions, dtype=np.int32), (1, n_rows))
    checksum, saved = checkpoint.pack(new)
    return metadata | checksum, arrays | saved
