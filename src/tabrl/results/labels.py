"""Layouts and their labels, as a file holds them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.errors import TabrlError
from ..core.layout import Labels, Layout, plain
from .storage import Arrays


def pack_layout(layout: Layout) -> tuple[dict[str, Any], Arrays]:
    labels = {"states": pack_labels(layout.states), "actions": pack_labels(layout.actions)}
    return labels, {"first": layout.indptr, "action": layout.action}


def unpack_layout(metadata: Mapping[str, Any], arrays: Arrays) -> Layout:
    states, actions = unpack_labels(metadata["states"]), unpack_labels(metadata["actions"])
    first, action = arrays["first"].astype(np.int64), arrays["action"].astype(np.int32)
    rows_fit = first.shape == (len(states) + 1,) and first[0] == 0 and first[-1] == len(action)
    if not (rows_fit and (np.diff(first) >= 0).all() and ((action >= 0) & (action < len(actions))).all()):
        raise ValueError("the rows do not match the labels")
    return Layout(states, actions, first, action)


def pack_labels(labels: Labels) -> Any:
    if isinstance(labels.names, range):
        return {"from": labels.names.start, "count": len(labels)}
    return [_pack_label(label) for label in labels]


def unpack_labels(packed: Any) -> Labels:
    if isinstance(packed, dict):
        return Labels(range(packed["from"], packed["from"] + packed["count"]))
    return Labels([_unpack_label(label) for label in packed])


def _pack_label(label: Any) -> Any:
    label = plain(label)
    if label is None or isinstance(label, str | int | float):
        return label
    if isinstance(label, tuple):
        return [_pack_label(part) for part in label]
    if isinstance(label, frozenset):
        return {"set": [_pack_label(part) for part in label]}
    if isinstance(label, bytes):
        return {"bytes": label.hex()}
    raise TabrlError(
        f"Cannot save the label {label!r}: a file holds no pickles, so labels must be numbers, text, bytes, None, "
        "or tuples and frozensets of those."
    )


def _unpack_label(packed: Any) -> Any:
    if isinstance(packed, list):
        return tuple(map(_unpack_label, packed))
    if isinstance(packed, dict):
        return frozenset(map(_unpack_label, packed["set"])) if "set" in packed else bytes.fromhex(packed["bytes"])
    return packed
