"""A composition is one part for each slot. It lays out the record of a run, and names the run's machine code."""

import functools
import inspect
import sys
from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from ..core.errors import TabrlError
from . import cache
from .compiling import source_digest
from .mode import is_interpreted
from .parts import Field, Part, Role, fields_of
from .user_code.unsupported import Unsupported

SPAN = np.dtype([("address", np.int64), ("length", np.int64)])
WIDE_SPAN = np.dtype([*SPAN.descr, ("width", np.int64)])
BY_NAME: dict[str, Composition] = {}  # so that Numba's types, which are kept on disk, need hold only the name

type Slots = tuple[tuple[str, int], ...]  # each one's name, and the bytes that are reserved for it


class Composition:
    """The classes that fill a run's slots, and the layout of their fields.

    Attributes:
        name: a hash of all the parts' code, which keys the compile cache.
        parts: the class in each slot.
        fields: every field, by "slot.name", so that those of two parts cannot collide.
        record: the dtype of one run. An array is stored in it as an address and a length.
        own: the arrays that are allocated for each run.
        settings: the fields that are given when a part is made.
        saved: the names of the fields that a checkpoint holds.
        users_parts: the classes that have a user's code in them.
    """

    def __init__(self, name: str, parts: dict[str, type], slots: Slots, is_interpreted: bool = False) -> None:
        self.name = name
        self.parts = parts
        self.is_interpreted = is_interpreted
        self.fields = {f"{slot}.{own}": one for slot, part in parts.items() for own, one in fields_of(part).items()}
        self.record = _record(parts, slots)
        self.own = {name: one for name, one in self.fields.items() if one.size is not None}
        self.settings = {name: one for name, one in self.fields.items() if one.role is Role.SETTING}
        self.saved = [name for name, one in self.fields.items() if one.role is Role.STATE]
        self.users_parts = [part for part in parts.values() if users_members(part)]
        to_compile = [] if is_interpreted else self.users_parts
        self._frozen = {member: _frozen_copy(member) for part in to_compile for member in _users_functions(part)}

    def method(self, slot: str, name: str) -> tuple[FunctionType, bool]:
        """The function to compile, and whether a user wrote it."""
        function = getattr(self.parts[slot], name)
        frozen = self._frozen.get(function, function)
        if isinstance(frozen, Exception):
            raise frozen
        return frozen, frozen is not function


def compose(parts: Iterable[Part], reserved: Mapping[str, int], optional: tuple[str, ...] = ()) -> Composition:
    """The composition of these parts, which must fill each slot of `reserved` once, unless it is `optional`.

    Runs with the same classes share it.
    """
    slots = tuple(reserved.items())
    kinds: tuple[Any, ...] = tuple((part.slot, type(part)) for part in parts)
    ordered, digests, has_users_code = _validated(kinds, tuple(reserved), optional)
    if is_interpreted():
        return _interpreted(tuple(ordered.items()), slots)
    if has_users_code:  # read again on every call, since a constant that it uses may have been edited
        digests += repr(
            [(name, _cache_key(member)) for part in ordered.values() for name, member in users_members(part).items()]
        )
    name = _name(digests)
    if name not in BY_NAME:
        BY_NAME[name] = Composition(name, ordered, slots)
    return BY_NAME[name]


_name = functools.lru_cache(maxsize=256)(cache.name_of)


@functools.lru_cache(maxsize=256)
def _interpreted(parts: tuple[tuple[str, type], ...], slots: Slots) -> Composition:
    return Composition("interpreted", dict(parts), slots, is_interpreted=True)


@functools.lru_cache(maxsize=256)
def _validated(
    kinds: tuple[tuple[str, type], ...], slots: tuple[str, ...], optional: tuple[str, ...]
) -> tuple[dict[str, type], str, bool]:
    """The class in each slot, a digest of tabrl's own source for them, and whether any has a user's code."""
    ordered = {}
    for slot in slots:
        filling = [kind for filled, kind in kinds if filled == slot]
        if not filling and slot in optional:
            continue
        if len(filling) != 1:
            found = " and ".join(kind.__name__ for kind in filling) or "none"
            raise TabrlError(f"A learner needs one part for its {slot}, and this one has {found}.")
        ordered[slot] = kind = filling[0]
        if missing := [name for name in dir(kind) if hasattr(getattr(kind, name), "is_required")]:
            raise TabrlError(f"{kind.__name__} must define the method {missing[0]}.")
        if taken := [name for name in slots if hasattr(kind, name)]:
            raise TabrlError(f"{kind.__name__} defines {taken[0]!r}, which names another part of the run. Rename it.")
    ours = [base for kind in ordered.values() for base in kind.__mro__[:-1] if _is_ours(base)]
    digests = repr([(base.__qualname__, source_digest(sys.modules[base.__module__].__file__)) for base in ours])
    return ordered, digests, any(map(users_members, ordered.values()))


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "tabrl"


def users_members(part: type) -> dict[str, Any]:
    """What classes outside tabrl have added to `part`."""
    bases = [base for base in reversed(part.__mro__[:-1]) if not _is_ours(base)]
    return {name: member for base in bases for name, member in vars(base).items() if not name.startswith("__")}


def code_fingerprint(part: type) -> str:
    """A fingerprint of what a user wrote in `part`, and of all that it reaches."""
    from .hashing.fingerprint import fingerprint

    members = users_members(part).items()
    return fingerprint({name: repr(member) if isinstance(member, Field) else member for name, member in members})


def _users_functions(part: type) -> list[FunctionType]:
    return [member for member in users_members(part).values() if inspect.isfunction(member)]


def _cache_key(member: object) -> str:
    """A text that changes whenever the machine code for a member of a user's class would."""
    from .user_code.snapshot import Snapshot

    try:
        return Snapshot(member).key if inspect.isfunction(member) else repr(member)
    except Unsupported as reason:
        return str(reason)


def _frozen_copy(function: FunctionType) -> FunctionType | Unsupported:
    """Freezes what a method reads now, to match the composition's name. A refusal is raised only if it is called."""
    from .user_code.freezing import frozen_copy

    try:
        return frozen_copy(function)
    except Unsupported as reason:
        return reason


def _record(parts: dict[str, type], slots: Slots) -> np.dtype[Any]:
    layout: dict[str, Any] = {"names": [], "formats": [], "offsets": [], "itemsize": 0}
    for slot, reserved in slots:
        fields = fields_of(parts[slot]) if slot in parts else {}
        own: Any = np.dtype([(name, _stored_as(one)) for name, one in fields.items()], align=True)
        for name in fields:
            dtype, offset = own.fields[name]
            layout["names"].append(f"{slot}.{name}")
            layout["formats"].append(dtype)
            layout["offsets"].append(layout["itemsize"] + offset)
        layout["itemsize"] += max(reserved, own.itemsize + -own.itemsize % 8)
    return np.dtype(layout, align=True)  # type: ignore[call-overload]


def _stored_as(field: Field) -> np.dtype[Any]:
    if not field.is_array:
        return field.dtype
    return SPAN if field.width is None else WIDE_SPAN
