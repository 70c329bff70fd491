"""What a picture reads of the things that it draws. Results and studies have all of it, and know nothing of this."""

from typing import Any, Protocol

from numpy.typing import NDArray

from ..core.layout import Layout
from ..core.statistics import Curve


class Valued(Protocol):
    """A result or a solution."""

    layout: Layout
    grid: Any
    v: NDArray[Any]
    endings: Any

    def part_names(self) -> list[str] | None: ...

    @property
    def actions(self) -> list[Any]: ...
    @property
    def probabilities(self) -> NDArray[Any]: ...


class Comparison(Protocol):
    """A study."""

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
