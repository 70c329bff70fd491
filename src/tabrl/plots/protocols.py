"""Protocols for the objects that are plotted. Their classes are in higher layers, which cannot be imported here."""

from typing import Any, Protocol

from numpy.typing import NDArray

from ..core.codes import Floats
from ..core.layout import Layout
from ..core.statistics import Curve


class TabularValues(Protocol):
    """A result or a solution with a table of values."""

    layout: Layout
    grid: Any
    v: Floats
    q: Any
    endings: Any

    def state_columns(self) -> list[str] | None: ...

    @property
    def actions(self) -> list[Any]: ...
    @property
    def probabilities(self) -> Floats: ...


class Comparison(Protocol):
    """A study: the scores of several settings on one task."""

    design: Any
    labels: list[str]
    algorithms: list[Any]
    varied: list[str]
    checkpoints: NDArray[Any]

    def position(self, setting: Any) -> int: ...
    def ranking(self) -> list[int]: ...
    def curve(self, setting: Any) -> Curve: ...
    def lines(self, option: str) -> dict[str, list[int]]: ...
    def to_frame(self) -> Any: ...
    def facts(self) -> dict[str, str]: ...
    def rows(self, most: int | None = None) -> list[tuple[str, str, str]]: ...
    def notes(self) -> list[str]: ...
