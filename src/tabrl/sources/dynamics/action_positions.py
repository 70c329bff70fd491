"""An action's position, from its label. The functions are closures, so that they compile."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ...core.product import Product
from ...jit.simulators.step_outputs import row_of


def position_by_label(labels: Sequence[Any]) -> Callable[[Any], int]:
    """The function gives -1 for a label that is no action."""
    if isinstance(labels, Product):
        n_parts = len(labels.parts)
        of_items = _position_by_items(labels.parts, 0)
        return lambda action: of_items(action) if len(action) == n_parts else -1
    if isinstance(labels, range):
        start = labels.start
        size = len(labels)
        return lambda action: row_of(action - start, size)
    positions = {label: position for position, label in enumerate(labels)}
    return lambda action: positions.get(action, -1)


def _position_by_items(parts: Sequence[Sequence[Any]], number: int) -> Callable[[Any], int]:
    """For some parts, of which the first has this `number`."""
    if len(parts) == 1:
        position_of = position_by_label(parts[0])
        return lambda action: position_of(action[number])
    half = len(parts) // 2
    first = _position_by_items(parts[:half], number)
    last = _position_by_items(parts[half:], number + half)
    radix = math.prod(map(len, parts[half:]))

    def position(action: Any) -> int:
        high = first(action)
        low = last(action)
        return high * radix + low if high >= 0 and low >= 0 else -1

    return position
