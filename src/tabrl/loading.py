"""`load`: opens whatever a `save` wrote."""

from typing import Any

from .core.files import PathLike
from .results import storage


def load(path: PathLike) -> Any:
    """The result, solution, agent or study that was saved at `path`. Opening a file runs no code."""
    return storage.load(path, _class_of)


def _class_of(kind: str) -> Any:
    """Only the class that is needed is imported."""
    import tabrl

    if kind == "batch":
        from .offline import BatchResult

        return BatchResult
    return getattr(tabrl, {"result": "Result", "solution": "Solution", "agent": "Agent", "study": "Study"}[kind])
