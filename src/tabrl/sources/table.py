"""A transition table as checked arrays, and the task that draws steps from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import TabrlError
from ..kernels import worlds
from ..kernels.dice import make_dice
from ..kernels.dynamic import reachable
from ..layout import Layout
from ..policies import TOLERANCE
from .task import Task, reward_sizes, usual_steps


@dataclass(frozen=True, eq=False)
class Table:
    """Pair p of `layout` has outcomes `first[p]` to `first[p + 1] - 1`. Build one with `checked`."""

    layout: Layout
    first: NDArray[np.int64]
    probability: NDArray[np.float64]
    next_state: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    start: NDArray[np.float64]

    @classmethod
    def checked(
        cls, layout: Layout, pair: Any, probability: Any, next_state: Any, reward: Any, terminated: Any, start: Any
    ) -> "Table":
        """From one item per outcome, sorted by pair. Outcomes that cannot happen are dropped."""
        if layout.n_pairs == 0:
            raise TabrlError("The table is empty: it needs at least one state with at least one action.")
        if (bad := ~(probability >= 0)).any():
            raise TabrlError(f"{_where(layout, pair, bad)}: the probability {probability[bad][0]} is not from 0 to 1.")
        if (bad := ~np.isfinite(reward)).any():
            raise TabrlError(f"{_where(layout, pair, bad)}: the reward {reward[bad][0]} is not a finite number.")
        total = np.bincount(pair, probability, layout.n_pairs)
        if (bad := np.abs(total - 1) > TOLERANCE).any():
            where = _where(layout, range(layout.n_pairs), bad)
            raise TabrlError(f"{where}: the probabilities sum to {total[bad][0]:.7g}, not 1.")
        if not (possible := probability > 0).all():
            columns = pair, probability, next_state, reward, terminated
            pair, probability, next_state, reward, terminated = (column[possible] for column in columns)
        stuck = layout.counts == 0
        if (bad := stuck[next_state] & ~terminated).any():
            raise TabrlError(
                f"{_where(layout, pair, bad)} leads to state {layout.states[next_state[bad][0]]!r}, which has no legal "
                "action. Give that state an action, or mark the step as terminated."
            )
        if (bad := stuck & (start > 0)).any():
            raise TabrlError(f"Episodes start in state {layout.states[np.argmax(bad)]!r}, which has no legal action.")
        first = np.append(0, np.cumsum(np.bincount(pair, minlength=layout.n_pairs)))
        return cls(layout, first, probability / total[pair], next_state.astype(np.int32), reward, terminated, start)

    def per_pair(self, per_outcome: NDArray[Any]) -> NDArray[np.float64]:
        """The expectation of something over each pair's outcomes."""
        return np.add.reduceat(self.probability * per_outcome, self.first[:-1])

    @cached_property
    def lands(self) -> NDArray[np.int32]:
        """Each outcome's next state, or its complement, a negative number, if the step terminates."""
        return np.where(self.terminated, ~self.next_state, self.next_state)

    @cached_property
    def can_end(self) -> NDArray[np.bool_]:
        """Whether each pair may terminate the episode."""
        return self.per_pair(self.terminated) > 0

    @cached_property
    def mean_reward(self) -> NDArray[np.float64]:
        mean = self.per_pair(self.reward)
        # Gains and losses that cancel must give exactly 0: at γ = 1, that decides whether a loop's value is finite.
        return np.where(np.abs(mean) > 1e-14 * self.per_pair(np.abs(self.reward)), mean, 0.0)

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        """The states in which some episode chooses an action."""
        return reachable(self.first[self.layout.first], self.lands, self.start > 0) & ~self.terminal

    @cached_property
    def terminal(self) -> NDArray[np.bool_]:
        """The states that have no action, or whose actions all end the episode on the spot with no reward."""
        stays = self.next_state == np.repeat(self.layout.state, np.diff(self.first))
        idle = np.logical_and.reduceat(self.terminated & stays & (self.reward == 0), self.first[:-1])
        return self.layout.reduce(np.logical_and, idle, empty=True)


def _where(layout: Layout, pair: Any, bad: NDArray[np.bool_]) -> str:
    return "In the table, " + layout.describe(pair[np.argmax(bad)])


class TableTask(Task):
    how = "compiled from its table"
    world: type = worlds.TableWorld
    table: Table

    def __init__(self, name: str, table: Table, max_steps: int | None) -> None:
        self.name, self.table, self.layout, self.max_steps = name, table, table.layout, max_steps
        self.usual_steps = usual_steps(table.layout)

    def values(self) -> dict[str, Any]:
        return self._values

    @cached_property
    def _values(self) -> dict[str, Any]:
        table, layout = self.table, self.table.layout
        # Dice of one width are found without a lookup, which is worth some padding.
        width = int(np.diff(table.first).max())
        width *= width * layout.n_pairs <= max(2 * len(table.probability), 2**14)
        dice = make_dice(table.first, table.probability, width)
        rewards, dice["lands"] = table.reward[dice["lands"]], table.lands[dice["lands"]]
        return {
            "dice": dice,
            "rewards": rewards,
            "width": width,
            "stride": len(layout.actions) * (2**15 < layout.n_pairs == len(layout.states) * len(layout.actions)),
            "first_slot": table.first,
            "start_die": _die(table.start),
            **reward_sizes(table.reward, table.terminated),
        }

    def exploring_starts(self) -> dict[str, Any]:
        live = self.table.live
        return {"start_die": _die(live / live.sum())} if live.any() else {}

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        return self.table.live

    @cached_property
    def terminal(self) -> NDArray[np.bool_]:
        return self.table.terminal

    @cached_property
    def terminates(self) -> bool:
        table = self.table
        return bool(table.can_end[(table.live | (table.start > 0))[table.layout.state]].any())


class HiddenTableTask(TableTask):
    """A table whose states the learner sees only through `observed`, a state of `layout` for each of its own."""

    world = worlds.HiddenTableWorld

    def __init__(self, name: str, table: Table, max_steps: int | None, layout: Layout, observed: NDArray[Any]) -> None:
        super().__init__(name, table, max_steps)
        self.layout, self.observed = layout, observed
        self.seen_pair = layout.find(observed[table.layout.state], table.layout.action)  # of each of the table's pairs
        self.identity = str(hash(tuple(observed.tolist())))

    def values(self) -> dict[str, Any]:
        shift = self.table.layout.first[:-1] - self.layout.first[self.observed]
        return self._values | {"observed": self.observed, "shift": shift}

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        return np.bincount(self.observed, self.table.live, len(self.layout.states)) > 0

    @cached_property
    def terminal(self) -> NDArray[np.bool_]:
        return np.bincount(self.observed, ~self.table.terminal, len(self.layout.states)) == 0


def _die(distribution: NDArray[np.float64]) -> NDArray[Any]:
    possible = np.flatnonzero(distribution)
    die = make_dice(np.array([0, len(possible)]), distribution[possible])
    die["lands"] = possible[die["lands"]]
    return die
