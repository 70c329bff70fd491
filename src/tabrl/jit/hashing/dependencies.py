"""Finds all that users' code can reach, and hashes it. The hash is the same in every process of one Python version."""

import annotationlib
import contextlib
import functools
import hashlib
import inspect
import random
import re
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from .namespaces import read_globals

LIBRARIES = {"numba", "numpy", "scipy", "pandas", *sys.stdlib_module_names}  # their functions are known by name
GENERATORS = np.random.Generator | np.random.RandomState | np.random.BitGenerator | random.Random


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
    """Installed packages may also be reached through a `.pth` file or PYTHONPATH, even beside the user's own files."""
    path = Path(file)
    if path.is_relative_to(sysconfig.get_path("stdlib")) or {"site-packages", "dist-packages"} & set(path.parts):
        return True
    return any(entry.name in _installed_in(entry.parent) for entry in (path, *path.parents))


@functools.cache
def _installed_in(folder: Path) -> set[str]:
    """The files and folders that an installer put in `folder`, if that is a place to import from."""
    records = folder.glob("*.dist-info/RECORD") if str(folder) in sys.path else ()
    return {re.split("[/,]", line)[0] for record in records for line in record.read_text("utf-8").splitlines()}


class DependencyHash:
    """A hash of `root`, and of each attribute, global and closed-over variable that it can reach.

    Attributes:
        key: the hash of it all.
        found: for each path from the root, such as ".global RATE", a token that stands for the value there.
        parts: what each function or object is made of, by its id.
    """

    def __init__(self, root: Any) -> None:
        self.found: dict[str, str] = {}
        self.parts: dict[int, dict[str, Any]] = {}
        self._structures: list[tuple[str, str]] = []  # by path: a `_structure`, or the path of the same object
        self._seen: dict[int, tuple[str, Any]] = {}  # holds each object, so that its id is not used again
        self._waiting = deque([("", root)])
        while self._waiting:
            path, value = self._waiting.popleft()
            self.found[path] = self._token(value, path)

    @functools.cached_property
    def key(self) -> str:
        return _hash(repr((self.found, sorted(self._structures))).encode(errors="replace"))

    def _token(self, value: Any, path: str) -> str:
        """A text that stands for `value`. Whatever it refers to is queued, to be visited in its turn."""
        if value is None or isinstance(value, int | float | complex | str | bytes | range | np.generic | np.dtype):
            return repr(value)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return _hash(f"{value.dtype}{value.shape}".encode(), value.tobytes())
        if type(value) is not tuple:
            self._structures.append((path, self._structure(value)))
        if isinstance(value, CodeType):
            return self._token((value.co_code, value.co_consts, value.co_names), path)
        if isinstance(value, set | frozenset):
            return self._token(sorted(self._token(item, path) for item in value), path)
        if not isinstance(value, tuple):
            if id(value) in self._seen:
                self._structures.append((path, self._seen[id(value)][0]))
                return "seen"
            self._seen[id(value)] = path, value
        if isinstance(value, Mapping | list | tuple | deque | np.ndarray):
            items = value.items() if isinstance(value, Mapping) else getattr(value, "flat", value)
            return _hash(
                *(self._token(item, f"{path}[{at}]").encode(errors="replace") for at, item in enumerate(items))
            )
        named = value if hasattr(value, "__qualname__") else type(value)
        if (parts := self._parts_of(value)) is not None:
            self.parts[id(value)] = parts
            self._waiting.extend((f"{path}.{name}", part) for name, part in parts.items())
        return value.__name__ if inspect.ismodule(value) else named.__qualname__

    def _structure(self, value: Any) -> str:
        return _structure(value)

    def _parts_of(self, value: Any) -> dict[str, Any] | None:
        """What `value` refers to, by name. None if it belongs to a library, and so is not looked into."""
        if isinstance(value, GENERATORS):
            return None
        value = undecorated(value)
        if inspect.ismethod(value):
            return {"function": value.__func__, "self": value.__self__}
        if isinstance(value, functools.partial):
            return {"function": value.func, "arguments": (value.args, value.keywords)}
        if not inspect.isfunction(value):
            return self._parts_of_object(value)
        if str(value.__module__).partition(".")[0] in LIBRARIES:
            return None
        parts = {"code": value.__code__, "defaults": (value.__defaults__, value.__kwdefaults__)}
        parts |= {f"closed {name}": part for name, part in closed_over(value).items()}
        return parts | {f"global {name}": part for name, part in self._globals_of(value).items()}

    def _globals_of(self, function: FunctionType) -> dict[str, Any]:
        known = read_globals(function.__globals__, _names(function.__code__))
        if is_installed(function.__module__):  # following a library's calls has no end
            return {name: value for name, value in known.items() if not callable(value)}
        return known

    def _parts_of_object(self, value: Any) -> dict[str, Any] | None:
        if isinstance(value, property):
            return {"function": value.fget}
        if inspect.ismodule(value):
            return None if is_installed(value.__name__) else read_globals(vars(value), _public(vars(value)))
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
        dicts = state if isinstance(state, tuple) else [state]
        fields = {name: part for some in dicts for name, part in (some or {}).items()}
        lasting = {name for name in fields if not isinstance(getattr(kind, name, None), functools.cached_property)}
        return {"class": kind} | {name: fields[name] for name in sorted(lasting)}


def annotations_of(kind: type) -> dict[str, Any]:
    """A class's own annotations, which may name things that exist only for a type checker."""
    return annotationlib.get_annotations(kind, format=annotationlib.Format.FORWARDREF)


def closed_over(function: FunctionType) -> dict[str, Any]:
    """The variables that a function reads from the functions around it."""
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            variables[name] = cell.cell_contents
    return variables


def undecorated(value: Any) -> Any:
    """The function under Numba's decorator, or `value` itself."""
    return getattr(value, "__dict__", {}).get("py_func", value)


def library_of(value: Any) -> str | None:
    """The module, among `LIBRARIES`, that a function or class belongs to, or that `value` is."""
    if inspect.ismodule(value):
        module = value.__name__
    elif callable(value):
        module = str(getattr(value, "__module__", None) or type(value).__module__)
    else:
        return None
    return module if module.partition(".")[0] in LIBRARIES else None


def _structure(value: Any) -> str:
    """What two values with equal contents may still differ in: their type, and the names of fields or parameters."""
    if isinstance(value, CodeType):
        counts = (
            value.co_argcount,
            value.co_kwonlyargcount,
            value.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS),
        )
        return repr((counts, value.co_varnames, value.co_freevars, value.co_exceptiontable))
    if isinstance(value, tuple):
        return repr((type(value).__name__, getattr(value, "_fields", None)))
    if inspect.isclass(value) and not is_installed(value.__module__):
        methods = {name: member.__code__ for name, member in vars(value).items() if inspect.isfunction(member)}
        annotations = re.sub(r" at 0x\w+", "", repr(annotations_of(value)))
        return annotations + DependencyHash(methods).key  # with the special methods, which `_public` leaves out
    library = library_of(value)
    return repr((type(value).__name__, library, getattr(value, "__name__", None) if library else None))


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
