"""Fingerprints, by which a saved file tells whether a user's code has been edited since.

Bytecode is always at hand, but differs between versions of Python. Source code does not, but may be missing. So a
fingerprint holds a hash of each, with all the values that the code can reach.
"""

import enum
import hashlib
import inspect
import sys
import warnings
from collections.abc import Mapping
from types import CodeType, FunctionType
from typing import Any, NamedTuple, Self

from .dependencies import DependencyHash, annotations_of, is_installed
from .syntax import syntax_of

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


class Match(enum.IntEnum):
    """Whether code is what a file was saved with. Of several comparisons, the largest counts."""

    SAME = enum.auto()
    UNKNOWN = enum.auto()
    CHANGED = enum.auto()


class Fingerprint(NamedTuple):
    bytecode: str
    python: str = ""  # empty if there is no code, and in files of format 3 and earlier
    source: str = ""  # empty if some source code could not be found

    @classmethod
    def of(cls, bytecode: str, source: str, found_code: bool, lacks_source: bool) -> Self:
        return cls(bytecode, PYTHON, "" if lacks_source else source) if found_code else cls(bytecode)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*text.split("|", 2))

    def __str__(self) -> str:
        return "|".join(self).rstrip("|")


def fingerprint(value: object) -> str:
    """The `Fingerprint` of some code and all that it reaches, as text."""
    by_source = SourceHash(value)
    return str(Fingerprint.of(DependencyHash(value).key, by_source.key, by_source.found_code, by_source.lacks_source))


def compare(current: str, saved: str) -> Match:
    """Equal bytecode or equal source means the same code. Bytecode from two versions of Python decides nothing."""
    now = Fingerprint.parse(current)
    then = Fingerprint.parse(saved)
    if now.bytecode == then.bytecode:
        return Match.SAME
    if now.source and then.source:
        return Match.SAME if now.source == then.source else Match.CHANGED
    if not (now.python and saved) or now.python == then.python:
        return Match.CHANGED
    return Match.UNKNOWN


def warn_unchecked(what: str) -> None:
    warnings.warn(
        f"tabrl cannot check that the code of {what} is unchanged since it was saved, because another version of "
        "Python or tabrl saved it without a hash of its source. It goes on with the code as it is now.",
        skip_file_prefixes=(sys.modules["tabrl"].__path__[0],),
    )


class SourceHash(DependencyHash):
    """Hashes syntax trees in place of bytecode, and leaves out whatever Python itself generates."""

    def __init__(self, root: Any) -> None:
        self.found_code = False
        self.lacks_source = False
        super().__init__(root)

    def _token(self, value: Any, path: str) -> str:
        if not isinstance(value, CodeType):
            return super()._token(value, path)
        syntax = syntax_of(value)
        self.found_code = True
        self.lacks_source |= syntax is None
        return hashlib.sha256(repr(syntax).encode(errors="replace")).hexdigest()

    def _structure(self, value: Any) -> str:
        return "class" if inspect.isclass(value) else type(value).__name__

    def _globals_of(self, function: FunctionType) -> dict[str, Any]:
        return dict(sorted(super()._globals_of(function).items()))

    def _parts_of_object(self, value: Any) -> dict[str, Any] | None:
        if isinstance(value, enum.Enum):
            return {"class": type(value), "name": value.name, "value": value.value}
        parts = super()._parts_of_object(value)
        if parts is None or not inspect.isclass(value) or is_installed(value.__module__):
            return parts
        self.found_code = True  # `DependencyHash` covers the bytecode of the methods that Python generates
        return _written_members(value, parts)


def _written_members(kind: type, members: Mapping[str, Any]) -> dict[str, Any]:
    """What the class statement itself defines, with its special methods."""
    written = {name: member for name, member in members.items() if not _is_generated(kind, name)}
    for name, member in vars(kind).items():
        if inspect.isfunction(member) and member.__code__.co_qualname.endswith(f"{kind.__name__}.{name}"):
            written[name] = member
    written["annotated"] = list(annotations_of(kind))
    if isinstance(kind, enum.EnumType):
        written["members"] = dict(kind.__members__)
    return dict(sorted(written.items()))


def _is_generated(kind: type, name: str) -> bool:
    if isinstance(kind, enum.EnumType):
        return name.startswith("_") and name.endswith("_")
    return issubclass(kind, tuple) and name in ("_make", "_replace", "_asdict", *getattr(kind, "_fields", ()))
