"""Action masks: where an environment keeps them, and which of its actions they allow."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ..dynamics.python_env import MASK
from .spaces import action_keys, choices_of

METHOD = "action_masks"  # as sb3-contrib names it


def with_mask_in_info(env: Any, layers: list[Any], may_have_info_mask: bool) -> Any:
    """An environment whose `info` holds the masks of `env`, or None if it has none."""
    if may_have_info_mask and _resets_with_mask(env):
        return env
    if isinstance(env.observation_space, spaces.Dict) and MASK in env.observation_space.spaces:
        return _MaskInInfo(env, lambda observation: observation[MASK])
    for layer in layers:
        if callable(method := getattr(layer, METHOD, None)):
            return _MaskInInfo(env, lambda observation: method())
    return None


def _resets_with_mask(env: Any) -> bool:
    try:
        return MASK in env.reset()[1]
    except Exception:  # the run will meet it again, and explain it
        return False


class _MaskInInfo:
    def __init__(self, env: Any, mask_of: Callable[[Any], object]) -> None:
        self.env = env
        self.unwrapped = env.unwrapped
        self.mask_of = mask_of

    def reset(self, seed: int | None = None) -> Any:
        match answer := self.env.reset(seed=seed):
            case (observation, Mapping() | None as info):
                return observation, {**(info or {}), MASK: self.mask_of(observation)}
        return answer  # whoever reads it will say what is wrong

    def step(self, action: object) -> Any:
        match answer := self.env.step(action):
            case (observation, reward, terminated, truncated, Mapping() | None as info) if not terminated:
                return observation, reward, terminated, truncated, {**(info or {}), MASK: self.mask_of(observation)}
        return answer


def mask_reader(space: Any) -> Callable[[Any], NDArray[Any]]:
    """A function from a mask to a flag for each whole action, in the order of their labels. It may raise ValueError."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        keys: Any = action_keys(space) if isinstance(space, spaces.Dict) else range(len(space))
        return functools.partial(_of_container, {key: mask_reader(space[key]) for key in keys}, choices_of(space))
    if isinstance(space, spaces.MultiBinary):
        return functools.partial(_of_bits, math.prod(space.shape))
    return functools.partial(_of_parts, choices_of(space))


def _of_container(readers: dict[Any, Any], sizes: list[int], mask: Any) -> NDArray[Any]:
    if mask is None or isinstance(mask, np.ndarray) or (isinstance(mask, list) and np.isscalar(mask[0])):
        return _of_parts(sizes, mask)
    if set(mask if isinstance(mask, Mapping) else range(len(mask))) != set(readers):
        raise ValueError(f"a mask for each of the parts {list(readers)}")
    return _product([read(mask[key]) for key, read in readers.items()])


def _of_bits(n: int, mask: Any) -> NDArray[Any]:
    """As in `MultiBinary.sample`, 0 and 1 fix a bit and 2 leaves it free."""
    if np.size(mask) != n or mask is None:
        return _of_parts([2] * n, mask)
    return _product([np.array([bit != 1, bit != 0]) for bit in np.ravel(mask).tolist()])


def _of_parts(sizes: list[int], mask: Any) -> NDArray[Any]:
    """From a mask for each part, nested or laid end to end, or else from one of whole actions."""
    if mask is None:
        return np.ones(math.prod(sizes), bool)
    rows = _rows(mask)
    lengths = list(map(len, rows))
    if lengths == sizes:
        return _product(rows)
    if lengths == [sum(sizes)]:
        return _product(np.split(rows[0], np.cumsum(sizes[:-1])))
    if sum(lengths) == math.prod(sizes) and (len(rows) == 1 or np.shape(mask) == tuple(sizes)):
        return np.concatenate(rows)
    parts = f"an array for each part, of the lengths {sizes}, or " if len(sizes) > 1 else ""
    raise ValueError(f"{parts}an item for each of its {math.prod(sizes)} actions")


def _rows(mask: Any) -> list[NDArray[Any]]:
    is_nested = isinstance(mask, tuple | list | np.ndarray) and any(hasattr(part, "__len__") for part in mask[:1])
    return [row for part in mask for row in _rows(part)] if is_nested else [np.atleast_1d(mask)]


def _product(masks: list[NDArray[Any]]) -> NDArray[Any]:
    return functools.reduce(np.logical_and.outer, masks).ravel()
