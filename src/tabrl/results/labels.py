"""Layouts and their labels, as a file holds them."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, EnumType
from types import ModuleType
from typing import Any

import numpy as np

from ..core.errors import TabrlError
from ..core.layout import Labels, Layout, plain
from ..core.product import Product, ProductLabels
from ..core.records import FrozenDict, Record, StandIn, as_record
from .storage import Arrays


@dataclass(frozen=True, eq=False, repr=False)
class Member(StandIn):
    """Stands for the member of an enum that this process has not defined, and equals that member wherever it is."""

    enum: str
    name: str | None

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Enum):
            return (self.enum, self.name) == (type(other).__name__, other.name)
        return isinstance(other, Member) and (self.enum, self.name) == (other.enum, other.name)

    def __hash__(self) -> int:
        return hash(self.name)  # as Enum does

    def __repr__(self) -> str:
        return f"{self.enum}[{self.name!r}]"


def check_savable(layout: Layout) -> None:
    """Refuse now, and not after the work is done, a label that no file can hold."""
    pack_layout(layout)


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
    if isinstance(labels, ProductLabels):
        return {"parts": [pack_labels(part) for part in labels.parts]}
    if isinstance(labels.names, range):
        return {"from": labels.names.start, "count": len(labels)}
    return [_pack_label(label) for label in labels]


def unpack_labels(packed: Any) -> Labels:
    if isinstance(packed, dict) and "parts" in packed:
        return ProductLabels(Product(*(unpack_labels(part).names for part in packed["parts"])))
    if isinstance(packed, dict):
        return Labels(range(packed["from"], packed["from"] + packed["count"]))
    return Labels([_unpack_label(label, sys.modules) for label in packed])


def as_saved(label: object) -> Any:
    """`label` as any process would load it, whichever enums that one defines."""
    return _unpack_label(_pack_label(label), {})


def _pack_label(label: object) -> Any:
    label = plain(label)
    if label is None or isinstance(label, str | int | float):
        return label
    if isinstance(label, Enum):
        return {"enum": type(label).__name__, "name": label.name, "module": type(label).__module__}
    if isinstance(label, Member):
        return {"enum": label.enum, "name": label.name}
    if isinstance(label, tuple):
        return [_pack_label(part) for part in label]
    if isinstance(label, dict):
        return {"dict": [_pack_label(item) for item in label.items()]}
    if isinstance(label, frozenset):
        return {"set": [_pack_label(part) for part in label]}
    if isinstance(label, bytes):
        return {"bytes": label.hex()}
    record = as_record(label)
    if record is label and not isinstance(label, Record):
        raise TabrlError(
            f"Cannot save the label {label!r}: a file holds no pickles, and this object has no fields or repr to go by."
        )
    return {"class": record.kind, "fields": {name: _pack_label(value) for name, value in record.fields}}


def _unpack_label(packed: object, modules: Mapping[str, ModuleType]) -> Any:
    if isinstance(packed, list):
        return tuple(_unpack_label(part, modules) for part in packed)
    if not isinstance(packed, dict):
        return packed
    if "dict" in packed:
        return FrozenDict(_unpack_label(packed["dict"], modules))
    if "class" in packed:
        return Record(packed["class"], tuple((name, _unpack_label(x, modules)) for name, x in packed["fields"].items()))
    if "enum" in packed:
        return _member(modules.get(packed.get("module", "")), packed["enum"], packed["name"])
    return frozenset(_unpack_label(packed["set"], modules)) if "set" in packed else bytes.fromhex(packed["bytes"])


def _member(module: ModuleType | None, enum: str, name: str | None) -> Enum | Member:
    """The member itself if its module is already loaded. Nothing is imported, since that would run code."""
    found = getattr(module, "__dict__", {}).get(enum)
    members: Mapping[Any, Enum] = found.__members__ if isinstance(found, EnumType) else {}
    return members[name] if name in members else Member(enum, name)
