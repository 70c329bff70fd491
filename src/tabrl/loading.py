"""`load`: opens whatever a `save` wrote."""

from typing import Any

from .core.errors import TabrlError
from .core.files import PathLike
from .results import storage


def load(path: PathLike, algorithm: Any = None) -> Any:
    """The result, solution, agent or study that was saved at `path`. Opening a file runs no code.

    Args:
        path: a file that a `save` wrote, with this release or any earlier one.
        algorithm: for an agent that used a rule of your own: that rule, which the file does not hold.
    """
    if algorithm is None:
        return storage.load(path, _class_of)
    if storage.read(path)[0].get("kind") != "agent":
        raise TabrlError(f"{path} holds no agent, so it opens without algorithm. Give that to train, with resume.")
    return storage.load(path, _class_of, algorithm=algorithm)


def _class_of(kind: str) -> Any:
    """Only the class that is needed is imported."""
    import tabrl

    if kind == "batch":
        from .offline import BatchResult

        return BatchResult
    if kind == "continuous":
        from .results.continuous import ContinuousResult

        return ContinuousResult
    return getattr(tabrl, {"result": "Result", "solution": "Solution", "agent": "Agent", "study": "Study"}[kind])
