"""`load`: opens whatever a `save` wrote."""

from __future__ import annotations  # so that `inspect.signature` works without the imports that only types need

from typing import TYPE_CHECKING, Any, overload

from .core.errors import TabrlError
from .core.files import PathLike
from .results import storage

if TYPE_CHECKING:
    from .api.agent import Agent
    from .results.result import Result
    from .results.solution import Solution
    from .studies import Study


@overload
def load[Kind](path: PathLike, algorithm: Any = None, *, kind: type[Kind]) -> Kind: ...
@overload
def load(path: PathLike, algorithm: None = None) -> Result | Solution | Agent | Study: ...
@overload
def load(path: PathLike, algorithm: Any) -> Agent: ...
def load(path: PathLike, algorithm: Any = None, *, kind: type | None = None) -> Any:
    """The result, solution, agent or study that was saved at `path`. Opening a file runs no code.

    Args:
        path: a file that a `save` wrote, with this release or any earlier one.
        algorithm: for an agent that used a rule of your own: that rule, which the file does not hold.
        kind: `Result`, `Solution`, `Agent` or `Study`. Anything else is then an error, and an editor knows the type.

    Example:
        result = tabrl.load("taxi.npz", kind=tabrl.Result)
    """
    loaded = _loaded(path, algorithm)
    if kind is not None and not isinstance(loaded, kind):
        raise TabrlError(f"{path} holds a {type(loaded).__name__}, and not a {kind.__name__}.")
    return loaded


def _loaded(path: PathLike, algorithm: Any) -> Any:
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
    return getattr(tabrl, {"result": "Result", "solution": "Solution", "agent": "Agent", "study": "Study"}[kind])
