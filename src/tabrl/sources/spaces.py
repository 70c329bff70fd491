"""Gymnasium's spaces as labels, and a wrapper that makes a `Box` countable."""

import itertools
import math
import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike, DTypeLike

from ..core import checks
from ..core.errors import TabrlError
from ..core.layout import Labels, check_size
from .stepped import Actions


def make(name: str) -> gymnasium.Env[Any, Any]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*is out of date")  # the error that follows says the same
            return gymnasium.make(name)
    except (gymnasium.error.Error, ImportError) as error:
        raise TabrlError(f"{error} (`tabrl list` shows tabrl's own tasks.)") from error


def _parts(space: Any, what: str) -> list[Any] | range:
    """A range for a single number, or a list of the parts of a tuple."""
    if isinstance(space, spaces.Discrete):
        return _ranges(int(space.start), int(space.n))
    if isinstance(space, spaces.Tuple):
        return [_parts(part, what) for part in space]
    if isinstance(space, spaces.MultiDiscrete):
        return _ranges(space.start.tolist(), space.nvec.tolist())
    if isinstance(space, spaces.MultiBinary):
        return _ranges(np.zeros(space.shape, int).tolist(), np.full(space.shape, 2).tolist())
    if space is None:
        raise TabrlError(f"The environment has no {what}_space. Set one in its __init__, such as Discrete(n).")
    message = f"A table needs a Discrete, Tuple, MultiDiscrete or MultiBinary {what} space, not {space}."
    if isinstance(space, spaces.Box) and what == "observation":
        message += " Cut it into bins with tabrl.discretize(env, bins)."
    raise TabrlError(message)


def _ranges(start: Any, count: Any) -> list[Any] | range:
    """From Python's own numbers, or lists of them, since a space's small types would overflow."""
    return list(map(_ranges, start, count)) if isinstance(count, list) else range(start, start + count)


def _size(parts: Any) -> int:
    return len(parts) if isinstance(parts, range) else math.prod(map(_size, parts))


def _members(parts: Any) -> Any:
    return parts if isinstance(parts, range) else list(itertools.product(*map(_members, parts)))


def labels_of(env: gymnasium.Env[Any, Any]) -> tuple[Labels, Labels]:
    """The states and the actions."""
    states, actions = (_parts(getattr(env, f"{what}_space", None), what) for what in ("observation", "action"))
    check_size(_size(states), _size(actions))
    checks.fits_in_memory(f"The labels of {_size(states):,} states", 200.0 * _size(states))
    return Labels(_members(states)), Labels(_members(actions))


def actions_of(space: Any, labels: Labels) -> Actions:
    """The actions as the space itself spells them."""
    members = [_member(space, label) for label in labels]
    return _FreshCopies(members) if _holds_array(members[0]) else members


def _member(space: Any, label: Any) -> Any:
    if isinstance(space, spaces.Tuple):
        return tuple(map(_member, space, label))
    return _WholeNumber(label) if isinstance(space, spaces.Discrete) else np.array(label, space.dtype)


class _WholeNumber(int):
    """`Discrete` holds both Python's and NumPy's whole numbers, and environments are written for either."""

    dtype, shape, ndim, size = np.dtype(np.int64), (), 0, 1

    def item(self) -> int:
        return int(self)

    tolist = item

    def astype(self, dtype: DTypeLike) -> np.generic:
        return np.int64(self).astype(dtype)


class _FreshCopies:
    """An environment may change the array that it is given, or keep it."""

    def __init__(self, members: list[Any]) -> None:
        self.members = members

    def __getitem__(self, position: int) -> Any:
        return _copy(self.members[position])


def _holds_array(member: Any) -> bool:
    return any(map(_holds_array, member)) if isinstance(member, tuple) else isinstance(member, np.ndarray)


def _copy(member: Any) -> Any:
    if isinstance(member, np.ndarray):
        return member.copy()
    return tuple(map(_copy, member)) if isinstance(member, tuple) else member


class Discretized(gymnasium.ObservationWrapper[Any, Any, Any], RecordConstructorArgs):
    def __init__(self, env: gymnasium.Env[Any, Any], bins: list[int], low: list[float], high: list[float]) -> None:
        RecordConstructorArgs.__init__(self, bins=bins, low=low, high=high)  # so that its spec makes it again
        super().__init__(env)
        self.observation_space = spaces.Tuple([spaces.Discrete(n) for n in bins])
        self._axes = [(start, n / (stop - start), n - 1) for n, start, stop in zip(bins, low, high, strict=True)]

    def observation(self, observation: Any) -> tuple[int, ...]:
        """The bin of each number. One beyond the bounds falls in the outermost bin."""
        cell = []
        for x, (start, scale, last) in zip(np.asarray(observation).ravel().tolist(), self._axes):  # noqa: B905
            place = (x - start) * scale
            if place != place:
                raise TabrlError(f"The observation {observation} holds NaN, which is in no bin.")
            cell.append(0 if place < 0 else last if place > last else int(place))
        return tuple(cell)


def discretize(env: Any, bins: ArrayLike, low: ArrayLike | None = None, high: ArrayLike | None = None) -> Discretized:
    """`env`, or the Gymnasium id, with its `Box` of observations cut into equal bins. A state is a tuple of bins.

    `bins`, `low` and `high` are one number, or one for each dimension. The bounds default to the box's own.
    """
    env = make(env) if isinstance(env, str) else env
    box = getattr(env, "observation_space", None)
    if not isinstance(box, spaces.Box):
        raise TabrlError(f"discretize needs an environment whose observations are a Box, not {box}.")

    def each(name: str, given: Any, default: Any) -> list[Any]:
        listed = np.ravel(np.array(given, object)).tolist()
        if len(listed) not in (1, box.low.size):
            raise TabrlError(f"{name} must be one number or {box.low.size}, one for each dimension, not {given!r}.")
        listed *= box.low.size // len(listed)
        return [own if item is None else item for item, own in zip(listed, np.ravel(default).tolist(), strict=True)]

    lows, highs = each("low", low, box.low), each("high", high, box.high)
    for dimension, (start, stop) in enumerate(zip(lows, highs, strict=True)):
        if max(abs(start), abs(stop)) > 1e30:  # some boxes spell infinity as the largest float
            raise TabrlError(
                f"Dimension {dimension} of the observations is unbounded, so it has no equal bins. "
                "Give low and high: the range in which it matters."
            )
        checks.number(f"high in dimension {dimension}", stop, checks.number("low", start), above=True)
    return Discretized(env, [checks.count("bins", n) for n in each("bins", bins, box.low)], lows, highs)
