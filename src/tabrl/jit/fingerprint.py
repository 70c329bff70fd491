"""A hash of users' code and all that it can reach. It is the same in every process, until some of that is edited."""

import contextlib
import functools
import hashlib
import inspect
import random
import site
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np

_FIXED = {"numpy", "scipy", "pandas", *sys.stdlib_module_names}  # their functions are known by name
_GENERATORS = np.random.Generator | np.random.RandomState | np.random.BitGenerator | random.Random


def fingerprint(value: Any) -> str:
    return _hash(repr(Walk(value).found).encode(errors="replace"))


def is_installed(module: str | None) -> bool:
    """Whether a module is tabrl's, Python's or an installed package's, and not one of the user's own files."""
    if module is None or module.partition(".")[0] in {"tabrl", *sys.stdlib_module_names}:
        return True
    if module == "__main__" or module not in sys.modules:
        return False
    file = inspect.getattr_static(sys.modules[module], "__file__", None)
    return not (isinstance(file, str) and file.endswith(".py")) or _in_a_library(file)


@functools.cache
def _in_a_library(file: str) -> bool:
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return any(map(Path(file).is_relative_to, folders))


class Walk:
    """`found` has a token for `root`, and for each attribute, global and closed-over variable that it can reach."""

    def __init__(self, root: Any) -> None:
        self.found: dict[str, str] = {}
        self._seen: dict[int, Any] = {}  # holds each object, so that its id is not used again
        self._waiting = deque([("", root)])
        while self._waiting:
            path, value = self._waiting.popleft()
            self.found[path] = self._token(value, path)

    def _token(self, value: Any, path: str) -> str:
        if value is None or isinstance(value, int | float | complex | str | bytes | range | np.generic | np.dtype):
            return repr(value)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return _hash(f"{value.dtype}{value.shape}".encode(), value.tobytes())
        if isinstance(value, CodeType):
            return self._token((value.co_code, value.co_consts, value.co_names), path)
        if isinstance(value, set | frozenset):
            return self._token(sorted(self._token(item, path) for item in value), path)
        if not isinstance(value, tuple):
            if id(value) in self._seen:
                return "seen"
            self._seen[id(value)] = value
        if isinstance(value, Mapping | list | tuple | deque | np.ndarray):
            items = value.items() if isinstance(value, Mapping) else getattr(value, "flat", value)
            return _hash(
                *(self._token(item, f"{path}[{at}]").encode(errors="replace") for at, item in enumerate(items))
            )
        named = value if hasattr(value, "__qualname__") else type(value)
        if (parts := _parts(value)) is not None:
            self._waiting.extend((f"{path}.{name}", part) for name, part in parts.items())
        return value.__name__ if inspect.ismodule(value) else named.__qualname__


def _parts(value: Any) -> dict[str, Any] | None:
    """What `value` is made of, or None if it is a library's own affair."""
    if isinstance(value, _GENERATORS):
        return None
    value = getattr(value, "__dict__", {}).get("py_func", value)  # under Numba's decorator
    if inspect.ismethod(value):
        return {"function": value.__func__, "self": value.__self__}
    if isinstance(value, functools.partial):
        return {"function": value.func, "arguments": (value.args, value.keywords)}
    if isinstance(value, property):
        return {"function": value.fget}
    if inspect.isfunction(value):
        return None if str(value.__module__).partition(".")[0] in _FIXED else _parts_of_function(value)
    if inspect.ismodule(value):
        return None if is_installed(value.__name__) else _public(vars(value))
    if inspect.isclass(value):
        return None if is_installed(value.__module__) else _public(vars(value)) | {"bases": value.__bases__}
    if "__wrapped__" in getattr(value, "__dict__", {}) or isinstance(value, staticmethod | classmethod):
        return {"function": value.__wrapped__}
    kind = type(value)
    ours = kind.__module__.partition(".")[0] in ("tabrl", "gymnasium") or hasattr(kind, "step")
    if is_installed(kind.__module__) and not (ours or kind is SimpleNamespace):
        with contextlib.suppress(Exception):  # a lock or an open file cannot be pickled, and holds no rules
            return {"pickled": value.__reduce_ex__(4)[1:3]}
        return None
    state: Any = object.__getstate__(value)  # a dict, or with slots a pair of them
    fields = {
        name: part for some in (state if isinstance(state, tuple) else [state]) for name, part in (some or {}).items()
    }
    lasting = {name for name in fields if not isinstance(getattr(kind, name, None), functools.cached_property)}
    return {"class": kind} | {name: fields[name] for name in sorted(lasting)}


def _parts_of_function(function: Any) -> dict[str, Any]:
    parts = {"code": function.__code__, "defaults": (function.__defaults__, function.__kwdefaults__)}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            parts[f"closed {name}"] = cell.cell_contents
    known, installed = function.__globals__, is_installed(function.__module__)
    for name in _names(function.__code__):
        if name in known and not (installed and callable(known[name])):  # following a library's calls has no end
            parts[f"global {name}"] = known[name]
    return parts


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _public(members: Mapping[str, Any]) -> dict[str, Any]:
    """Without Python's own bookkeeping, which differs from process to process."""
    return {name: part for name, part in members.items() if not name.startswith(("__", "_abc_")) or name == "__call__"}


def _hash(*pieces: bytes) -> str:
    return hashlib.sha256(b"\0".join(pieces)).hexdigest()
