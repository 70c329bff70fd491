"""From the loop's rows and pairs, to those of a result."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.layout import Labels, Layout
from .memory import RunMemory


class Listing:
    """For a task whose states are declared. Arrays have a leading axis of runs."""

    def __init__(self, memory: RunMemory) -> None:
        self.memory, self.layout = memory, memory.job.task.layout

    @property
    def terminal(self) -> NDArray[np.bool_]:
        return self.memory.job.task.terminal

    @property
    def target(self) -> NDArray[np.float64] | None:
        """In prediction, π."""
        return None if (policy := self.memory.job.target) is None else policy.probability

    @property
    def outside(self) -> Any:
        """π's share, in each state, on actions that have no pair."""
        return 0.0 if (policy := self.memory.job.target) is None else policy.outside

    def pairs(self, table: NDArray[Any], unknown: float = 0) -> NDArray[Any]:
        """A copy. `unknown` is for the states that a run has not found."""
        return table[:, self.memory.job.task.places].copy()

    def states(self, table: NDArray[Any], unknown: float = 0) -> NDArray[Any]:
        return table[:, : len(self.layout.states)].copy()

    def unlisted(self, values: NDArray[Any]) -> NDArray[Any]:
        """The first run's values, from the listed pairs back to the loop's."""
        return values

    def listed_states(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The positions of some of the first run's rows, keeping -1."""
        return rows


class FoundListing(Listing):
    """It lists the states that any of the `runs` has found, in order, unless the task's are `known`."""

    def __init__(self, memory: RunMemory, runs: Sequence[int], found: list[Labels], known: Labels | None) -> None:
        self.memory, self.runs, actions = memory, runs, memory.job.task.layout.actions
        states = _in_order(found) if known is None else known
        self.rows = np.full((len(runs), memory.job.sizes["state"]), -1, np.int32)  # the position of each
        self.own = np.full((len(runs), len(states)), -1, np.int64)  # and the reverse
        legal = np.zeros((len(states), len(actions)), bool)
        for k, (run, labels) in enumerate(zip(runs, found, strict=True)):
            self.rows[k, : len(labels)] = positions = states.find_all(labels)
            self.own[k, positions] = np.arange(len(labels))
            legal[positions] |= memory.legal_pairs(run).reshape(-1, len(actions))[: len(labels)]
        legal[~legal.any(axis=1)] = True
        self.layout = Layout.of_pairs(states, actions, *np.nonzero(legal))

    @property
    def terminal(self) -> NDArray[np.bool_]:
        return np.zeros(len(self.layout.states), bool)

    @cached_property
    def target(self) -> NDArray[np.float64] | None:  # type: ignore[override]
        if not self.memory.job.purpose.predicting:
            return None
        asked = np.array([self.memory.of_run("policy.target_probability", run) for run in self.runs])
        shares = self.pairs(asked).max(axis=0)
        shares += (self.layout.reduce(np.add, shares) == 0)[self.layout.state]  # uniform, in a state never reached
        total = self.layout.reduce(np.add, shares)[self.layout.state]
        return np.where(np.abs(total - 1) < 1e-9, shares, shares / total)

    @property
    def outside(self) -> float:
        return 0.0

    def _places(self, k: int) -> NDArray[np.int64]:
        """Negative for a state that the run has not found."""
        return self.own[k, self.layout.state] * len(self.layout.actions) + self.layout.action

    def pairs(self, table: NDArray[Any], unknown: float = 0) -> NDArray[Any]:
        return np.array([_picked(row, self._places(k), unknown) for k, row in enumerate(table)], table.dtype)

    def states(self, table: NDArray[Any], unknown: float = 0) -> NDArray[Any]:
        return np.array([_picked(row, own, unknown) for row, own in zip(table, self.own, strict=True)], table.dtype)

    def unlisted(self, values: NDArray[Any]) -> NDArray[Any]:
        table, places = np.zeros(self.memory.job.sizes["pair"]), self._places(0)
        table[places[places >= 0]] = values[places >= 0]
        return table

    def listed_states(self, rows: NDArray[Any]) -> NDArray[Any]:
        return _picked(self.rows[0], rows, -1)


class NoListing(Listing):
    """Of continuous states, which have weights instead."""

    def __init__(self, memory: RunMemory) -> None:
        self.memory, self.layout = memory, Layout.full(Labels([]), memory.job.task.layout.actions)

    @property
    def terminal(self) -> NDArray[np.bool_]:
        return np.zeros(0, bool)

    @property
    def target(self) -> NDArray[np.float64] | None:
        return np.zeros(0) if self.memory.job.purpose.predicting else None

    @property
    def outside(self) -> float:
        return 0.0

    def pairs(self, table: NDArray[Any], unknown: float = 0) -> NDArray[Any]:
        return table[:, :0].copy()


def _picked(row: NDArray[Any], places: NDArray[Any], unknown: float) -> NDArray[Any]:
    return np.where((places >= 0) & (places < len(row)), row.take(places, mode="clip"), unknown)


def _in_order(found: list[Labels]) -> Labels:
    states = found[0].names if len(found) == 1 else set().union(*found)
    try:
        return Labels(sorted(states))  # type: ignore[type-var]
    except TypeError:
        return Labels(sorted(states, key=repr))
