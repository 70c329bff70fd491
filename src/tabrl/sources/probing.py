"""Looks for a float that never repeats, in those parts of a simulator that random play hardly reaches."""

import copy
import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ..core.records import parts_of

PROBED_STEPS = 5000
MOST_FAILURES = 30  # of each state-action pair to bring anything new, after which there is nothing left to find
MOST_VALUES = 200_000  # of a float that is taken to repeat
MOST_ACTIONS = 1000  # that are all tried. Of more, each place tries a sample
SAMPLED_ACTIONS = 30
RESET = -1


def distinct_values(sample: Iterable[Hashable]) -> float:
    """How many there are in all, with those that the sample missed, by the bias-corrected Chao1 estimator."""
    counts = list(Counter(sample).values())
    once = counts.count(1)
    return len(counts) + once * (once - 1) / (2 * counts.count(2) + 2)


def has_continuous_part(simulator: Any, max_steps: int | None) -> bool:
    """It takes its steps from states already seen, always by the action that has least often failed to find a new one.

    States that differ only in their fractional floats count as one place to start from.
    """
    observe = simulator.observe or (lambda state: state)
    rng = np.random.default_rng(0)
    order = itertools.count()
    queue: list[tuple[int, int, Any, int]] = [(0, next(order), None, RESET)]
    starts: dict[Any, tuple[Any, int, tuple[Any, ...]]] = {}  # the latest state at each place, its depth and its parts
    seen = set()
    drawn = defaultdict(list)  # the new values that each fractional float took
    for _ in range(PROBED_STEPS):
        failures, _, place, action = heapq.heappop(queue)
        if failures > MOST_FAILURES:
            break
        if action == RESET:
            state, depth, before, terminated = simulator.reset(rng), -1, (), False
        else:
            state, depth, before = starts[place]
            state, _, terminated, *_ = simulator.step(copy.deepcopy(state), simulator.action_labels[action], rng)
        parts = () if terminated else tuple(parts_of(observe(state)))
        is_new = not terminated and parts not in seen
        heapq.heappush(queue, (failures + (not is_new), next(order), place, action))
        if terminated:
            continue
        seen.add(parts)
        fractions = [part for part in parts if isinstance(part[1], float | np.floating) and part[1] % 1]
        for name, value in set(fractions) - set(before):
            drawn[name].append(value)
        reached = tuple(part for part in parts if part not in fractions)
        if depth + 1 == max_steps:
            continue
        if reached not in starts:
            for each in _actions_to_try(simulator.n_actions, rng):
                heapq.heappush(queue, (0, next(order), reached, each))
        starts[reached] = state, depth + 1, parts
    return any(distinct_values(values) > MOST_VALUES for values in drawn.values())


def _actions_to_try(n_actions: int, rng: np.random.Generator) -> Iterable[int]:
    return range(n_actions) if n_actions <= MOST_ACTIONS else rng.integers(n_actions, size=SAMPLED_ACTIONS).tolist()
