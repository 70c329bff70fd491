"""`load`: opens whatever a `save` wrote."""

from __future__ import annotations  # so that `inspect.signature` works without the imports that only types need

from dataclasses import replace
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
def load[Kind](path: PathLike, algorithm: Any = None, *, source: Any = None, kind: type[Kind]) -> Kind: ...
@overload
def load(path: PathLike, algorithm: None = None, *, source: Any = None) -> Result | Solution | Agent | Study: ...
@overload
def load(path: PathLike, algorithm: Any, *, source: Any = None) -> Agent | Result: ...
def load(path: PathLike, algorithm: Any = None, *, source: Any = None, kind: type | None = None) -> Any:
    """The result, solution, agent or study that was saved at `path`. Opening a file runs no code.

    Args:
        path: a file that a `save` wrote, with this release or any earlier one.
        algorithm: for an agent that used a rule of your own: that rule, which the file does not hold. So too
            for an agent or a result whose features are a function of yours.
        source: for a result with features: the `Simulator` whose `legal` and `afterstate` its `action` is to use.
        kind: `Result`, `Solution`, `Agent` or `Study`. Anything else is then an error, and an editor knows the type.

    Returns:
        A `Result`, a `Solution`, an `Agent` or a `Study`, whichever was saved.

    Raises:
        FileNotFoundError: if there is no such file.
        TabrlError: if tabrl did not write the file, it is damaged, or it does not match `kind`, `algorithm` or
            `source`.

    Example:
        result = tabrl.load("taxi.npz", kind=tabrl.Result)
    """
    loaded = _loaded(path, algorithm, source)
    if kind is not None and not isinstance(loaded, kind):
        raise TabrlError(f"{path} holds a {type(loaded).__name__}, and not a {kind.__name__}.")
    return loaded


def _loaded(path: PathLike, algorithm: Any, source: Any) -> Any:
    if algorithm is None and source is None:
        return storage.load(path, _class_of)
    if source is None and storage.read(path)[0].get("kind") == "agent":
        return storage.load(path, _class_of, algorithm=algorithm)
    return _with_code(storage.load(path, _class_of), algorithm, source)


def _with_code(result: Any, algorithm: Any, source: Any) -> Any:
    from .algorithms.features import FeatureFunction
    from .algorithms.saving import check_same_rule
    from .engine.resolve import open_source
    from .results.feature_values import FeatureValues
    from .sources.simulator import Simulator

    values = getattr(result, "value_function", None)
    features = values.features if isinstance(values, FeatureValues) else None
    if algorithm is not None and not isinstance(features, FeatureFunction):
        raise TabrlError("This file holds no agent, so it opens without algorithm. Give that to train, with resume.")
    if not isinstance(values, FeatureValues):
        return result  # a table lists its own legal actions
    if isinstance(features, FeatureFunction) and algorithm is not None:
        function = getattr(getattr(algorithm, "features", None), "function", None)
        check_same_rule(function, features.function)
        values = replace(values, features=replace(features, function=function))  # type: ignore[arg-type]
    if source is not None:
        if (
            not isinstance(simulator := open_source(source), Simulator)
            or simulator.action_labels != values.layout.actions
        ):
            raise TabrlError(f"source must be a Simulator with this result's actions, not {source!r}.")
        values = replace(values, simulator=simulator)
    return result.revised(result.stored_policy.with_values(values))


def _class_of(kind: str) -> Any:
    """Only the class that is needed is imported."""
    import tabrl

    if kind == "batch":
        from .offline import BatchResult

        return BatchResult
    return getattr(tabrl, {"result": "Result", "solution": "Solution", "agent": "Agent", "study": "Study"}[kind])
