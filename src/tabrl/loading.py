"""`load`: opens whatever a `save` wrote."""

from importlib import import_module
from typing import Any

from . import storage
from .errors import TabrlError

_KINDS = {
    "result": (".result", "Result"),
    "solution": (".exact", "Solution"),
    "agent": (".agent", "Agent"),
    "batch": (".offline", "BatchResult"),
    "study": (".studies", "Study"),
}


def load(path: storage.PathLike) -> Any:
    """The result, solution, agent or study that was saved at `path`."""
    metadata, arrays = storage.read(path)
    try:
        module, name = _KINDS[metadata["kind"]]
        return getattr(import_module(module, __package__), name).restore(metadata, arrays)
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise TabrlError(f"{path} is not a whole tabrl file ({type(error).__name__}: {error}).") from error
