"""Reads a module's globals as running code would see them."""

import types
from collections.abc import Iterable
from typing import Any

# Python 3.14 has no lazy imports.
LazyImport: Any = getattr(types, "LazyImportType", ())


class FailedImport:
    """Stands for a lazy import that raises. Python meets that error only if it runs a line that uses the name."""

    def __init__(self, name: str) -> None:
        self.name = name


def read_globals(namespace: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """The values of those `names` that the namespace has. A lazy import (PEP 810) is carried out and bound."""
    return {name: _read(namespace, name) for name in names if name in namespace}


def _read(namespace: dict[str, Any], name: str) -> Any:
    value = namespace[name]
    if not isinstance(value, LazyImport):
        return value
    try:
        namespace[name] = value.resolve()
    except Exception:  # importing runs the module, which may raise anything
        return FailedImport(name)
    return namespace[name]
