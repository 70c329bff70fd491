"""The legal action with the greatest sum of its choices' logits. `sources/parts/actors.py` finds it in compiled code.

A *choice* is one label of one part of an action. An action's position is in mixed radix, with the last part fastest.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.codes import NONE, Floats
from ..sources.action_functions import legal_by_position
from ..sources.parts.actors import LARGEST_LOGIT


class Legality(NamedTuple):
    """What a simulator must be asked, with the queries of `jit/simulators/abi.py`."""

    is_legal: Callable[[Any, int], bool] | None = None
    of_actions: bool = False
    of_choices: bool = False

    @classmethod
    def of(cls, simulator: Any, part_sizes: tuple[int, ...]) -> Legality:
        """Where positions stand in for its labels, the policy knows nothing of its parts, so it asks about actions."""
        if simulator is None or not simulator.restricts_actions:
            return cls()
        of_choices = simulator.legal_choice is not None and simulator.action_labels.part_sizes == part_sizes
        return cls(legal_by_position(simulator), simulator.legal is not None or not of_choices, of_choices)

    def legal_actions(self, state: object, actions: Iterable[Any]) -> list[Any]:
        return [action for at, action in enumerate(actions) if self.is_legal is None or self.is_legal(state, at)]


def best_listed(logits: Any, part_sizes: tuple[int, ...], positions: Sequence[int]) -> int:
    """Of some positions. It is NONE if there are none."""
    if not positions:
        return NONE
    candidates = np.sort(positions)
    digits = np.unravel_index(candidates, part_sizes) if len(part_sizes) > 1 else [candidates]
    sums = sum(part[digit] for part, digit in zip(_by_part(logits, part_sizes), digits, strict=True))
    return int(candidates[np.argmax(sums)])


def best_legal(logits: Any, part_sizes: tuple[int, ...], legality: Legality, state: object) -> int:
    """Of all that are legal in `state`. It is NONE if there are none."""

    def first_legal(scores: Floats, first_query: int) -> int:
        assert legality.is_legal is not None
        ranked = np.argsort(-scores, kind="stable").tolist()
        return next((at for at in ranked if legality.is_legal(state, first_query + at)), NONE)

    parts = _by_part(logits, part_sizes)
    first_query = math.prod(part_sizes)
    action = 0
    for part in parts:
        digit = first_legal(part, first_query) if legality.of_choices else int(part.argmax())
        if digit == NONE:
            return NONE
        action = action * len(part) + digit
        first_query += len(part)
    if legality.is_legal is None or not legality.of_actions or legality.is_legal(state, action):
        return action
    return first_legal(functools.reduce(lambda sums, part: np.add.outer(sums, part).ravel(), parts), 0)


def _by_part(logits: Any, part_sizes: tuple[int, ...]) -> list[Floats]:
    bounded = np.minimum(np.fmax(logits, -LARGEST_LOGIT), LARGEST_LOGIT).astype(float)  # NaN is lowest
    return np.split(bounded, np.cumsum(part_sizes[:-1])) if len(part_sizes) > 1 else [bounded]
