"""Gymnasium's spaces as labels."""

import itertools
import math
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import DTypeLike, NDArray

from ...core import checks
from ...core.errors import TabrlError
from ...core.layout import Labels, check_size
from ..dynamics.python_env import Actions
from ..state_spaces import FIRST_CAPACITY

MOST_NUMBERS = 4096
FEW_ACTIONS = 5, 3  # values for each number of a Box of one, and of two
MOST_LISTED = 2**22  # states of a space that get a row beforehand


def _parts(space: object, what: str) -> list[Any] | range:
    """A range for a single number, or a list of the parts of a tuple."""
    if isinstance(space, spaces.Discrete):
        return _ranges(int(space.start), int(space.n))
    if isinstance(space, spaces.Tuple):
        return [_parts(part, what) for part in space]
    if isinstance(space, spaces.MultiDiscrete):
        return _ranges(space.start.tolist(), space.nvec.tolist())
    if isinstance(space, spaces.MultiBinary):
        return _ranges(np.zeros(space.shape, int).tolist(), np.full(space.shape, 2).tolist())
    if isinstance(space, spaces.Box) and space.dtype.kind in "iub":  # type: ignore[union-attr]
        if space.low.size > MOST_NUMBERS:
            raise TabrlError(
                f"{space} has {space.low.size:,} numbers, so its states would hardly repeat. Pick out the few "
                f"that matter "
                "with a wrapper. Images need a neural network."
            )
        low = space.low.astype(object)
        return _ranges(np.asarray(low + 0).tolist(), np.asarray(space.high.astype(object) - low + 1).tolist())
    if isinstance(space, spaces.Dict):
        return [_part_of_dict(space, key, what) for key in action_keys(space)]
    if space is None:
        raise TabrlError(f"The environment has no {what}_space. Set one in its __init__, such as Discrete(n).")
    if isinstance(space, spaces.Box) and what == "action" and space.low.size <= 2 and space.is_bounded():
        n_values = FEW_ACTIONS[space.low.size - 1]
        return [np.linspace(low, high, n_values) for low, high in zip(space.low.flat, space.high.flat, strict=True)]
    kinds = "a Box" if what == "observation" else "a bounded Box of one or two numbers"
    raise _UnsupportedSpace(
        f"An {what} space must be Discrete, MultiDiscrete, MultiBinary, {kinds}, or a Tuple or Dict of those, "
        f"not {space}."
    )


def _part_of_dict(space: Any, key: object, what: str) -> list[Any] | range:
    try:
        return _parts(space[key], what)
    except _UnsupportedSpace as error:
        if what == "action":
            raise
        others = [other for other in space if other != key]
        raise TabrlError(
            f"{error} Leave out {key!r} with the wrapper gymnasium.wrappers.FilterObservation(env, {others})."
        ) from None


class _UnsupportedSpace(TabrlError):
    pass


def action_keys(space: Any) -> list[Any]:
    """Those of a `Dict`, in the order of an action's parts: numbers, and then text."""
    return sorted(space.keys(), key=lambda key: (type(key).__name__, key))


def choices_of(space: object) -> list[int]:
    """How many values each number in an action may take."""
    return list(map(len, _leaves(_parts(space, "action"))))


def bounds_of(space: object) -> NDArray[np.float64] | None:
    """The low and the high bound of each number in an observation, if some of those are floats."""
    boxes = _boxes(space)
    if not any(box.dtype.kind == "f" for box in boxes):
        return None
    return np.hstack([np.array([box.low.ravel(), box.high.ravel()], float) for box in boxes])


def _boxes(space: object) -> list[Any]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = [space[key] for key in sorted(space.keys(), key=str)] if isinstance(space, spaces.Dict) else space
        return [box for part in parts for box in _boxes(part)]
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        ranges = np.array([[part.start, part.stop] for part in _leaves(_parts(space, "observation"))])
        return [SimpleNamespace(low=ranges[:, 0], high=ranges[:, 1], dtype=ranges.dtype)]
    return [space] if isinstance(space, spaces.Box) else []


def _leaves(parts: Any) -> list[Any]:
    return [parts] if isinstance(parts, range | np.ndarray) else [leaf for part in parts for leaf in _leaves(part)]


def _ranges(start: Any, count: Any) -> list[Any] | range:
    """From Python's own numbers, or lists of them, since a space's small types would overflow."""
    return list(map(_ranges, start, count, strict=True)) if isinstance(count, list) else range(start, start + count)


def _size(parts: Any) -> int:
    if isinstance(parts, np.ndarray):
        return len(parts)
    return parts.stop - parts.start if isinstance(parts, range) else math.prod(map(_size, parts))


def _members(parts: Any) -> Any:
    if isinstance(parts, np.ndarray):
        return parts.tolist()
    return parts if isinstance(parts, range) else list(itertools.product(*map(_members, parts)))


def labels_of(env: gymnasium.Env[Any, Any]) -> tuple[Labels | None, Labels]:
    """The states, or None if they are to be found as they are reached, and the actions."""
    observed = getattr(env, "observation_space", None)
    states = None if bounds_of(observed) is not None else _parts(observed, "observation")
    actions = _parts(getattr(env, "action_space", None), "action")
    if states is None or _is_loose(observed) or _size(states) > MOST_LISTED:
        check_size(FIRST_CAPACITY, _size(actions))
        return None, Labels(_members(actions))
    check_size(_size(states), _size(actions))
    checks.fits_in_memory(f"The labels of {_size(states):,} states", 200.0 * _size(states))
    return Labels(_members(states)), Labels(_members(actions))


def _is_loose(space: object) -> bool:
    """Whether it is of a kind that tends to bound the observations, of which few occur."""
    return (
        any(map(_is_loose, space)) if isinstance(space, spaces.Tuple) else isinstance(space, spaces.Box | spaces.Dict)
    )


def actions_of(space: object, labels: Labels) -> Actions:
    """The actions as the space itself spells them."""
    members = [_member(space, label) for label in labels]
    return _FreshCopies(members) if _holds_array(members[0]) else members


def _member(space: Any, label: Any) -> Any:
    if isinstance(space, spaces.Tuple):
        return tuple(map(_member, space, label, strict=True))
    if isinstance(space, spaces.Dict):
        return {key: _member(space[key], part) for key, part in zip(action_keys(space), label, strict=True)}
    return (
        _WholeNumber(label) if isinstance(space, spaces.Discrete) else np.array(label, space.dtype).reshape(space.shape)
    )


class _WholeNumber(int):
    """`Discrete` holds both Python's and NumPy's whole numbers, and environments are written for either."""

    dtype = np.dtype(np.int64)
    shape = ()
    ndim = 0
    size = 1

    def item(self) -> int:
        return int(self)

    tolist = item

    def astype(self, dtype: DTypeLike) -> np.generic:
        return np.int64(self).astype(dtype)


class _FreshCopies:
    """An environment may change the array that it is given, or keep it."""

    def __init__(self, members: list[Any]) -> None:
        self.members = members

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, position: int) -> Any:
        return _copy(self.members[position])


def _holds_array(member: object) -> bool:
    return any(map(_holds_array, member)) if isinstance(member, tuple) else isinstance(member, np.ndarray | dict)


def _copy(member: object) -> Any:
    if isinstance(member, np.ndarray):
        return member.copy()
    if isinstance(member, dict):
        return {key: _copy(part) for key, part in member.items()}
    return tuple(map(_copy, member)) if isinstance(member, tuple) else member
