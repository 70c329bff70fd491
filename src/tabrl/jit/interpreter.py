"""Runs parts as plain Python, on the same memory that compiled code would use.

A *view* is an instance of a part's own class that is also a ctypes structure over the run's record. Its fields are
read and written in C and give Python's own numbers, so a debugger steps through the rule's lines and no others.
"""

import ctypes
import functools
import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..core.errors import TabrlError
from .composition import Composition
from .parts import Role, fields_of
from .spans import OUT_OF_BOUNDS, BadIndex

type Members = Mapping[str, tuple[np.dtype[Any], int]]  # each field's type and offset


def entry_point(composition: Composition, function: Callable[..., Any], kinds: tuple[type, ...]) -> Callable[..., Any]:
    views = _views_of(composition)

    def call(address: int, *arguments: Any) -> Any:
        converted = [kind(argument) for kind, argument in zip(kinds, arguments, strict=True)]
        with np.errstate(all="ignore"):  # the generator's words overflow by design
            return _python_number(function(views.run_at(address), *converted))

    return call


def neighbour(run: Any, distance: int) -> Any:
    return run._views.run_at(ctypes.addressof(run) + distance * run._views.record_size)


class _Views:
    """Makes the views of one composition's runs."""

    def __init__(self, composition: Composition) -> None:
        members: Any = composition.record.fields
        self.record_size = composition.record.itemsize
        self._is_checked = bool(composition.users_parts)  # as in compiled code
        self._arrays = {name: field for name, field in composition.fields.items() if field.is_array}
        self._spans = [(struct.Struct("q" * len(members[name][0])), members[name][1]) for name in self._arrays]
        self._record = ctypes.c_char * self.record_size
        self._classes = {}
        for slot, part in composition.parts.items():
            numbers = {name: members[f"{slot}.{name}"] for name, field in fields_of(part).items() if not field.is_array}
            bases = (_CheckedStructure if part in composition.users_parts else _Structure, part)
            self._classes[slot] = _structure(part.__name__, bases, numbers, self.record_size)
        self._linked = functools.lru_cache(maxsize=16)(self._link)

    def run_at(self, address: int) -> Any:
        """Python may move an array between two calls, so views are reused only while every array is where it was."""
        record = self._record.from_address(address)
        return self._linked(address, tuple([span.unpack_from(record, offset) for span, offset in self._spans]))

    def _link(self, address: int, spans: tuple[tuple[int, ...], ...]) -> Any:
        """Makes a view for each slot, and gives each one the others and its arrays as attributes."""
        views = {slot: kind.from_address(address) for slot, kind in self._classes.items()}
        for view in views.values():
            vars(view).update(views, _views=self)
        for (name, field), (start, *shape) in zip(self._arrays.items(), spans, strict=True):
            slot, _, own_name = name.partition(".")
            vars(views[slot])[own_name] = _array_class(field.dtype, tuple(shape), self._is_checked).from_address(start)
        return views["run"]


_views_of = functools.lru_cache(maxsize=64)(_Views)


class _Structure(ctypes.Structure):
    """A ctypes structure that prints its fields, for the debugger."""

    def __repr__(self) -> str:
        names = [field[0] for field in self._fields_ if not field[0].startswith("_")]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


class _CheckedStructure(_Structure):
    """For a user's part. It refuses and converts what compiled code would."""

    def __setattr__(self, name: str, value: object) -> None:
        field = fields_of(type(self).__bases__[-1]).get(name)
        if field is None or field.role is Role.SETTING or field.is_array:
            raise TabrlError(f"{type(self).__name__}.{name} cannot be assigned to. Declare it with tabrl.variable().")
        super().__setattr__(name, field.dtype.type(value).item())


def _structure(name: str, bases: tuple[type, ...], members: Members, size: int) -> Any:
    """A ctypes structure of `size` bytes that has `members` at their offsets, and padding everywhere else."""
    fields: list[tuple[str, Any]] = []
    end = 0
    for member, (dtype, offset) in members.items():
        fields += [(f"_before_{member}", ctypes.c_char * (offset - end)), (member, _item_class(dtype))]
        end = offset + dtype.itemsize
    fields.append(("_rest", ctypes.c_char * (size - end)))
    return type(name, bases, {"_layout_": "ms", "_pack_": 1, "_fields_": fields})


@functools.cache
def _item_class(dtype: np.dtype[Any]) -> Any:
    members: Any = dtype.fields
    if members is None:
        return np.ctypeslib.as_ctypes_type(dtype)
    return _structure("Record", (_Structure,), members, dtype.itemsize)


class _Array:
    """A mixin that makes a ctypes array print as a NumPy array."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __repr__(self: Any) -> str:
        return repr(np.frombuffer(self, self.dtype).reshape(self.shape))


class _CheckedArray(_Array):
    """Takes `[row, column]` if it has columns, and refuses a negative index."""

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(self._position(index))  # type: ignore[misc]

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(self._position(index), _python_number(value))  # type: ignore[misc]

    def _position(self, index: int | slice | tuple[int, ...]) -> int | slice:
        if isinstance(index, slice):  # typed into a debugger
            return index
        position = 0
        for at, size in zip(index if isinstance(index, tuple) else (index,), self.shape, strict=True):
            if not 0 <= at < size:
                raise BadIndex(OUT_OF_BOUNDS)
            position = position * size + at
        return position


@functools.lru_cache(maxsize=1024)
def _array_class(dtype: np.dtype[Any], shape: tuple[int, ...], is_checked: bool) -> Any:
    mixin = _CheckedArray if is_checked or len(shape) > 1 else _Array
    members = {"_type_": _item_class(dtype), "_length_": int(np.prod(shape)), "dtype": dtype, "shape": shape}
    return type("Array", (mixin, ctypes.Array), members)


def _python_number(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
