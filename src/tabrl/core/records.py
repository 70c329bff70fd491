"""States that are objects of a user's own class: what stands in for them in a file, and their parts as columns."""

import builtins
import dataclasses
import math
import numbers
from collections.abc import Iterator
from enum import Enum
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .errors import TabrlError

_BUILT_IN = str | bytes | int | float | Enum | None
PLAIN_DICTS = dict, getattr(builtins, "frozendict", dict)  # Python 3.14 has no frozendict


class FrozenDict(dict[Any, Any]):
    """A dict as a label. Its keys are in order, and it equals and hashes as a `frozendict` with the same items."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __lt__(self, other: FrozenDict) -> bool:
        return tuple(self.items()) < tuple(other.items()) if isinstance(other, FrozenDict) else NotImplemented


class StandIn:
    """A label that a file can hold as it is."""


@dataclasses.dataclass(frozen=True, repr=False)
class Record(StandIn):
    """An object, as the name of its class and its fields. Loading makes none, since that would run code."""

    kind: str
    fields: tuple[tuple[str, Any], ...]

    def __repr__(self) -> str:
        return f"{self.kind}({', '.join(f'{name}={value!r}' for name, value in self.fields)})"


def as_record(label: object) -> Any:
    """`label`, with a `Record` in place of each object in it."""
    if isinstance(label, _BUILT_IN | StandIn):
        return label
    if isinstance(label, np.generic):
        return label.item()
    if isinstance(label, tuple | frozenset):
        return (tuple if isinstance(label, tuple) else frozenset)(map(as_record, label))
    if isinstance(label, PLAIN_DICTS):
        return FrozenDict((key, as_record(label[key])) for key in sorted(label, key=str))
    if dataclasses.is_dataclass(label):
        fields = {one.name: getattr(label, one.name) for one in dataclasses.fields(label) if one.compare}
    else:
        has_repr = type(label).__repr__ is not object.__repr__
        fields = _attributes(label) or ({"repr": repr(label)} if has_repr else {})
    if not (fields or dataclasses.is_dataclass(label)):  # a bare marker has nothing to go by but itself
        return label
    return Record(type(label).__name__, tuple((name, as_record(_frozen(value))) for name, value in fields.items()))


def by_value(label: object) -> Any:
    """`label`, or its record if it holds an object that is equal only to itself."""
    if all(isinstance(part, _BUILT_IN) or type(part).__eq__ is not object.__eq__ for _, part in parts_of(label)):
        return label
    try:
        return as_record(label)
    except RecursionError:
        raise TabrlError(
            f"The state {label!r} refers to itself. Give its class __eq__, __hash__ and __repr__."
        ) from None


def _attributes(label: object) -> dict[str, Any]:
    slots = {name: getattr(label, name) for kind in type(label).__mro__ for name in vars(kind).get("__slots__", ())}
    return slots | getattr(label, "__dict__", {})


def _frozen(value: object) -> Any:
    if isinstance(value, list | np.ndarray):
        return tuple(map(_frozen, value))
    if isinstance(value, PLAIN_DICTS):
        return frozenset(value.items())
    return frozenset(value) if isinstance(value, set) else value


def holds_record(label: object) -> bool:
    if isinstance(label, FrozenDict):
        label = tuple(label.values())
    return any(map(holds_record, label)) if isinstance(label, tuple | frozenset) else isinstance(label, Record)


def parts_of(state: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each number, word or other item in a state, with a name for its column."""
    if type(state) in (int, float, str):
        yield name or "state", state
        return
    if isinstance(state, np.ndarray):
        state = state.tolist()
    if isinstance(state, PLAIN_DICTS):
        named: Any = ((key, state[key]) for key in sorted(state, key=str))
    elif isinstance(state, Record):
        named = state.fields
    elif hasattr(state, "_fields"):
        named = zip(state._fields, state, strict=True)
    elif dataclasses.is_dataclass(state) and not isinstance(state, StandIn):
        named = ((one.name, getattr(state, one.name)) for one in dataclasses.fields(state) if one.compare)
    elif isinstance(state, tuple | list):
        name = name or "state"
        named = enumerate(state)
    else:
        yield name or "state", state
        return
    for key, part in named:
        yield from parts_of(part, f"{name}_{key}" if name else str(key))


def column_names(states: Any, horizon: int | None) -> list[str] | None:
    """Of the parts of the first of `states`, since a file keeps no names of a tuple's. The time comes first."""
    if not len(states):
        return None
    names = [name for name, _ in parts_of(states[0][1] if horizon else states[0])]
    return ["t", *names] if horizon else names


def as_columns(states: list[Any], names: list[str] | None) -> dict[str, list[Any]]:
    """The states' parts, under `names` if those fit. A state that lacks a part has NaN there, which no state holds."""
    rows = [dict(parts_of(state)) for state in states]
    own = list(dict.fromkeys(name for row in rows for name in row))
    titles = names if names and len(set(names)) == len(names) == len(own) else own
    return {title: [row.get(name, np.nan) for row in rows] for title, name in zip(titles, own, strict=True)}


def as_numbers(state: object) -> NDArray[np.float64]:
    """All the numbers in a state, in order."""
    try:
        return np.asarray(state, float).ravel()
    except TypeError, ValueError:
        parts = [part for _, part in parts_of(state)]
    if not all(isinstance(part, numbers.Real | np.bool_) for part in parts):
        raise TabrlError(f"These features need states made of numbers, and {state!r} is not one. Give observe=.")
    return np.array(parts, float)


class Categories(Protocol):
    def find(self, label: object) -> int: ...


def is_number(part: object) -> bool:
    return isinstance(part, float | int | numbers.Real | np.bool_)  # the first two are quick to test


def coded_numbers(state: object, categories: Categories) -> list[float]:
    """A number for each part of a state. One that is not a number goes by its position in `categories`, or is -1."""
    return [_as_float(part) if is_number(part) else float(categories.find(part)) for _, part in parts_of(state)]


def _as_float(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf
