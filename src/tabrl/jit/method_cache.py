"""Shares compiled methods between compositions, within one process.

A method's code depends only on the members of parts that it names, and on the methods that it calls. Both are recorded
while it is compiled. Another composition can use the same code if it has the same of each.
"""

import collections
import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from .composition import Composition
from .numba_internals import Callee
from .parts import Field

MOST_VARIANTS = 8  # of each method and signature

type Call = tuple[str, str, tuple[Hashable, ...]]  # a slot, a method's name, and the types of its other arguments


@dataclass
class _Dependencies:
    members: dict[tuple[str, str], object] = field(default_factory=dict)
    callees: dict[Call, Callee] = field(default_factory=dict)


_variants: dict[Hashable, collections.deque[tuple[_Dependencies, Callee]]] = {}
_compiling: list[_Dependencies] = []  # a stack, which Numba's compiler lock guards


def note_member(composition: Composition, slot: str, name: str) -> None:
    if _compiling:
        _compiling[-1].members[slot, name] = _meaning(composition, slot, name)


def note_call(call: Call, callee: Callee) -> None:
    if _compiling:
        _compiling[-1].callees[call] = callee


def shared_or_compiled(
    key: Hashable, composition: Composition, callee_of: Callable[[Call], Callee], compile: Callable[[], Callee]
) -> Callee:
    """`key` is the method with all that decides its code, besides what is noted while `compile` runs."""
    variants = _variants.setdefault(key, collections.deque(maxlen=MOST_VARIANTS))
    for needs, callee in list(variants):
        has_members = all(_meaning(composition, *member) == meaning for member, meaning in needs.members.items())
        if has_members and all(callee_of(call) is called for call, called in needs.callees.items()):
            return callee
    _compiling.append(needs := _Dependencies())
    try:
        callee = compile()
    finally:
        _compiling.pop()
    variants.appendleft((needs, callee))
    return callee


def _meaning(composition: Composition, slot: str, name: str) -> object:
    """All that the compiler reads of `slot.name`."""
    if name in composition.parts:
        return "slot"
    member = getattr(composition.parts.get(slot), name, None)
    if isinstance(member, Field):
        return member.role, member.dtype, composition.record.fields[f"{slot}.{name}"]  # type: ignore[index]
    return "method" if inspect.isfunction(member) else (type(member), repr(member))
