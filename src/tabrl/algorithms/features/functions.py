"""Features that a user's function gives for a state: a vector, or the indices of the active ones."""

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...core import checks
from ...core.box import Box
from ...core.codes import Floats
from ...core.errors import LocationNote, TabrlError
from ...core.layout import plain
from ...core.records import as_numbers, parts_of
from ...rules.features import IndexCoding, VectorCoding
from ..problem import ProblemSpec
from ..user_rule import value_text
from .base import Active, Features
from .matrix import FeatureMatrix

MOST_FEATURES = 2**28
FEWEST_ACTIVE = 64  # the room for indices, where a sample shows under half as many
USUAL_COST = 16


@dataclass(frozen=True, repr=False)
class FeatureFunction(Features):
    """A bare function. Its answers show whether it is a `FeatureVector` or `FeatureIndices`."""

    function: Callable[[Any], Any]
    size: int | None = None
    squared_length: float | None = None

    gives_indices: ClassVar[bool | None] = None

    def __post_init__(self) -> None:
        if not (callable(self.function) or hasattr(self.function, "packed")):  # a file holds a placeholder
            raise TabrlError(f"{type(self).__name__} takes a function of the state, not {self.function!r:.80}.")
        if self.size is not None:
            checks.count("size", self.size, 1, MOST_FEATURES)
        if self.squared_length is not None:
            checks.number("squared_length", self.squared_length, 0, above=True)

    def __repr__(self) -> str:
        name = value_text(self.function)
        return name if self.size is None else f"{type(self).__name__}({name}, {self.size})"

    def code(self) -> Callable[[Any], Any]:
        if not callable(self.function):
            raise TabrlError(
                f"These features are your function {self.function!r}, which a file does not hold. Give the algorithm "
                "again: as tabrl.load(path, algorithm) to use the result, or to train with resume."
            )
        return self.function

    def box_of(self, answers: Sequence[Any]) -> Box:
        """Of the function's answers in some states."""
        points = [_numbers_in(answer) for answer in answers]
        lengths = sorted(set(map(len, points)))
        if not (_are_indices(answers, points) if self.gives_indices is None else self.gives_indices):
            if len(lengths) > 1 or not lengths[0]:
                raise TabrlError(f"A feature vector has one length, and features gave vectors of {lengths} numbers.")
            return Box.around(np.array(points))
        padded = np.full((len(points), max(FEWEST_ACTIVE, 2 * lengths[-1])), np.nan)
        for row, point in zip(padded, points, strict=True):
            row[: len(point)] = point
        return Box.around(padded)._replace(is_ragged=True)

    def with_defaults(self, problem: ProblemSpec) -> Features:
        """Where states are listed, it becomes a matrix, and so needs no code from then on."""
        if problem.is_continuous:
            return self._sized(problem.box(), headroom=2)
        states = problem.feature_states
        box = self.box_of([self._answer(state) for state in states])
        sized = self._sized(box, headroom=1)
        for point, state in zip(box.sample(), states, strict=True):
            sized.check_point(point, state)
        return FeatureMatrix.of(sized.matrix_of(box.sample()))

    def _answer(self, state: object) -> Any:
        try:
            return self.code()(state)
        except Exception as error:
            error.add_note(LocationNote(f"Raised by features({state!r})."))
            raise

    def _sized(self, box: Box, headroom: int) -> FeatureFunction:
        """A sample may miss the highest index, so the number of features is a multiple of what it shows."""
        sample = box.sample()
        if box.is_ragged:
            size = self.size or headroom * (int(np.nanmax(sample, initial=0)) + 1)
            longest = np.isfinite(sample).sum(axis=1).max(initial=0)
            return FeatureIndices(self.function, size, self.squared_length or float(longest) or None)
        if self.size not in (None, box.dimensions):
            raise TabrlError(f"size is {self.size}, and features gives vectors of {box.dimensions} numbers.")
        longest = (sample**2).sum(axis=1).max(initial=0)
        return FeatureVector(self.function, box.dimensions, self.squared_length or float(longest) or None)

    def cost(self, dimensions: int) -> int:
        return USUAL_COST

    @property
    def n_features(self) -> int:
        assert self.size is not None
        return self.size


@dataclass(frozen=True, repr=False)
class FeatureVector(FeatureFunction):
    """A function that gives a state's feature vector. One that gives floats can be passed as `features` by itself.

    Args:
        function: of the state. It gives a list, a tuple or an array of numbers, with the same length each time.
        size: that length. Only an `Agent` needs to be told.
        squared_length: the largest xᵀx, which scales the default step size. By default it is taken from random steps.

    Example:
        tabrl.TD(features=tabrl.FeatureVector(lambda s: (1, s, s * s)))
    """

    gives_indices: ClassVar[bool] = False

    def encode(self, points: Floats) -> Active:
        return np.broadcast_to(np.arange(self.n_features), points.shape), points

    def check_dimensions(self, dimensions: int) -> None:
        if dimensions != self.size:
            raise TabrlError(f"features gave {dimensions} numbers, where the weights are for {self.size}.")

    def part(self, columns: int, dimensions: int) -> tuple[type, dict[str, Any]]:
        return VectorCoding, {"columns": columns, "length": dimensions}

    @property
    def smallest_size(self) -> float:
        """A guess. Any smaller feature would hardly be learned."""
        return math.sqrt(self.squared_length or 1) / 1000


@dataclass(frozen=True, repr=False)
class FeatureIndices(FeatureFunction):
    """A function that gives the indices of a state's active features, which are 1 while the others are 0.

    One that gives distinct whole numbers can be passed as `features` by itself.

    Args:
        function: of the state. It gives an index, or a list, tuple or array of them. One that repeats counts twice.
        size: the number of features. By default it is enough for the listed states, or twice what random steps need.
        squared_length: the most that are active, which scales the default step size. By default it is taken from
            random steps.

    Example:
        tabrl.TD(features=tabrl.FeatureIndices(lambda s: s // 100, size=11))
    """

    gives_indices: ClassVar[bool] = True

    def encode(self, points: Floats) -> Active:
        return np.nan_to_num(points).astype(np.int64), np.isfinite(points).astype(float)

    def check_point(self, point: Floats, state: object) -> None:
        indices = point[np.isfinite(point)]
        if (wrong := indices != np.clip(indices // 1, 0, self.n_features - 1)).any():
            raise TabrlError(
                f"features gave the index {indices[wrong][0]:g} for the state {plain(state)!r}, and indices are whole "
                f"numbers from 0 to {self.n_features - 1}. For more, use tabrl.FeatureIndices(function, size)."
            )

    def part(self, columns: int, dimensions: int) -> tuple[type, dict[str, Any]]:
        return IndexCoding, {"columns": columns, "length": dimensions, "n_features": self.size}

    def constant_weights(self, value: float) -> float:
        return value / (self.squared_length or 1)


def _numbers_in(answer: object) -> Floats:
    try:
        point = as_numbers(answer)
    except TabrlError:
        point = np.array([np.nan])
    if not np.isfinite(point).all():
        raise TabrlError(f"features must give finite numbers, not {answer!r:.80}.")
    return point


def _are_indices(answers: Sequence[Any], points: list[Floats]) -> bool:
    """Whole numbers are, unless they could only be a vector. Where they could well be either, that is an error."""
    parts = (part for answer in answers for _, part in parts_of(answer))
    if not all(isinstance(part, numbers.Integral) and not isinstance(part, bool) for part in parts):
        return False
    seen = np.concatenate(points)
    if seen.min(initial=0) < 0 or (seen.max(initial=0) <= 1 and len(points[0]) > 2):
        return False
    for answer, point in zip(answers, points, strict=True):
        if len(set(point.tolist())) < len(point):
            raise TabrlError(
                f"features gave {answer!r:.80}. Whole numbers are read as the indices of active features, and one "
                "repeats here. Say which you mean: tabrl.FeatureVector(function), or tabrl.FeatureIndices(function)."
            )
    return True
