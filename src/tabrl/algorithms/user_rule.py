"""Turns a class that a user wrote into a part. Its annotated fields are its options, and its methods are compiled."""

import annotationlib
import dataclasses
import inspect
import numbers
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any, ClassVar, Self

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..jit.composition import users_members
from ..jit.parts import Field, Part, setting, settings_of


class UserRule:
    """A subclass is a frozen dataclass, whether or not it says so."""

    hooks: ClassVar[tuple[str, ...]] = ()  # the methods of its interface that a user may write

    def __init_subclass__(cls) -> None:
        annotations = annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF).items()
        cls.__annotations__ = {name: kind for name, kind in annotations if not isinstance(vars(cls).get(name), Field)}
        dataclasses.dataclass(frozen=True, kw_only=True, repr=False)(cls)
        del cls.__setattr__, cls.__delattr__  # or a second @dataclass would refuse the class

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        known = [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]
        if unknown := options.keys() - known:
            raise TabrlError(f"{cls.__name__} has no option {min(unknown)!r}. It takes {', '.join(known) or 'none'}.")
        return super().__new__(cls)

    def __setattr__(self, name: str, value: object) -> None:
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")

    def __repr__(self) -> str:
        return call_text(self)

    def own_options(self) -> list[dataclasses.Field[Any]]:
        """Those that the user's class adds to tabrl's."""
        inherited = _inherited(type(self))
        return [field for field in dataclasses.fields(self) if field.name not in inherited]  # type: ignore[arg-type]

    def reads(self, attribute: str) -> bool:
        """Whether a method that the user wrote names this attribute, or calls a function that does."""
        functions = [member for member in users_members(type(self)).values() if inspect.isfunction(member)]
        for function in functions:  # which grows, as they name others
            names = function.__code__.co_names
            if attribute in names:
                return True
            named = [*map(function.__globals__.get, names), *_enclosed(function)]
            functions += [one for one in named if inspect.isfunction(one) and one not in functions]
        return False

    def as_part(self, interface: type[Part], **offered: Any) -> Part:
        """`offered` are settings that it takes if its interface needs them, or its tables name them."""
        kind = type(self)
        inherited = _inherited(kind)
        members = {name: member for name, member in users_members(kind).items() if _is_compiled(member)}
        for field in self.own_options():
            members.pop(field.name, None)
            if isinstance(value := getattr(self, field.name), numbers.Real | np.bool_):
                whole = isinstance(value, numbers.Integral | np.bool_) and field.type not in (float, "float")
                members[field.name] = setting(int if whole else float)
                offered[field.name] = value
        members = {name: one for name, one in members.items() if name not in inherited or isinstance(one, Field)}
        for name, member in members.items():
            taken = hasattr(interface, name) or name in inherited
            if taken and not (name in self.hooks and inspect.isfunction(member)):
                raise TabrlError(f"{kind.__name__} defines {name!r}, a name that its run uses already. Rename it.")
            if isinstance(member, Field) and member.width is not None:
                width = offered.get(member.width) if isinstance(member.width, str) else member.width
                checks.count(f"The width of {kind.__name__}.{name}", width)
        part = type(kind.__name__, (interface,), members | {"__module__": kind.__module__})
        return part(**{name: value for name, value in offered.items() if name in settings_of(part)})


def _inherited(kind: type) -> set[str]:
    return {name for base in kind.__mro__ if base.__module__.startswith("tabrl.") for name in dir(base)}


def _enclosed(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            yield cell.cell_contents


def _is_compiled(member: object) -> bool:
    return isinstance(member, Field | bool | int | float) or inspect.isfunction(member)


def call_text(options: Any, always: tuple[str, ...] = ()) -> str:
    """As it would be written, with only the options that are not at their default."""
    shown = [f.name for f in dataclasses.fields(options) if f.name in always or getattr(options, f.name) != f.default]
    return f"{type(options).__name__}({', '.join(f'{name}={value_text(getattr(options, name))}' for name in shown)})"


def value_text(value: object) -> str:
    """A function goes by its name, since its address differs from run to run."""
    return value.__name__ if inspect.isfunction(value) else repr(value)
