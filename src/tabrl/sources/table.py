"""The task that draws its steps from a transition table."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.layout import Layout
from ..exact.table import TransitionTable
from ..jit.parts import settings_of
from ..rules.alias import alias_table
from ..rules.interfaces import World
from . import clocks, worlds
from .task import Task, reward_sizes, usual_steps


class TableTask(Task):
    how = "compiled from its table"
    table: TransitionTable
    step_cost = 1

    def __init__(self, name: str, table: TransitionTable, max_steps: int | None) -> None:
        self.name, self.table, self.layout, self.max_steps = name, table, table.layout, max_steps
        self.usual_steps, self.world = usual_steps(table.layout), self._world()

    def _world(self) -> type[World]:
        table, layout = self.table, self.table.layout
        if table.duration is not None:
            return clocks.TimedTableWorld
        if 2**15 < layout.n_pairs == len(layout.states) * len(layout.actions):
            return worlds.LargeTableWorld
        return worlds.TableWorld

    @property
    def tailored_world(self) -> type[World]:
        is_sure = self.world is worlds.TableWorld and len(self.table.probability) == self.layout.n_pairs
        return worlds.SureTableWorld if is_sure else self.world

    def values(self) -> dict[str, Any]:
        return self._values

    @cached_property
    def _values(self) -> dict[str, Any]:
        table, layout = self.table, self.table.layout
        # Alias tables of one width are found without a lookup, which is worth some padding.
        width = int(np.diff(table.indptr).max())
        if width * layout.n_pairs > max(2 * len(table.probability), 2**14):
            width = 0
        aliases = alias_table(table.indptr, table.probability, width)
        timed = {} if table.duration is None else {"durations": table.duration[aliases["outcome"]]}
        rewards, aliases["outcome"] = table.reward[aliases["outcome"]], table.encoded_next_state[aliases["outcome"]]
        offered = timed | {
            "aliases": aliases,
            "rewards": rewards,
            "width": width,
            "stride": len(layout.actions),
            "first_slot": table.indptr,
            "start_aliases": _start_aliases(table.start),
        }
        return {name: offered[name] for name in offered.keys() & settings_of(self.world)}  # type: ignore[arg-type]

    def known_rewards(self) -> dict[str, float]:
        return self._reward_sizes

    @cached_property
    def _reward_sizes(self) -> dict[str, float]:
        return reward_sizes(self.table.reward, self.table.terminated)

    @cached_property
    def endings(self) -> list[tuple[int, str]]:  # type: ignore[override]
        """The endings that pay most are the goals."""
        table = self.table
        if self.grid is None:
            return []
        arrives = table.terminated & table.live[np.repeat(table.layout.state, np.diff(table.indptr))]
        paid = dict(zip(table.next_state[arrives].tolist(), table.reward[arrives].tolist(), strict=True))
        return [
            (cell, "G" if reward == max(paid.values()) else "H")
            for cell, reward in paid.items()
            if not table.live[cell]
        ]

    def exploring_starts(self) -> dict[str, Any]:
        live = self.table.live
        return {"start_aliases": _start_aliases(live / live.sum())} if live.any() else {}

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        return self.table.live

    @cached_property
    def terminal(self) -> NDArray[np.bool_]:
        return self.table.terminal

    @cached_property
    def terminates(self) -> bool:
        table = self.table
        return bool(table.can_terminate[(table.live | (table.start > 0))[table.layout.state]].any())


class HiddenTableTask(TableTask):
    """A table whose states the learner sees only through `observed`, a state of `layout` for each of its own."""

    hides_state = True

    def __init__(
        self, name: str, table: TransitionTable, max_steps: int | None, layout: Layout, observed: NDArray[Any]
    ) -> None:
        super().__init__(name, table, max_steps)
        self.layout, self.observed = layout, observed
        self.seen_pair = layout.find(observed[table.layout.state], table.layout.action)  # of each of the table's pairs
        self.identity = str(hash(tuple(observed.tolist())))

    def _world(self) -> type[World]:
        return worlds.HiddenTableWorld if self.table.duration is None else clocks.TimedHiddenTableWorld

    def values(self) -> dict[str, Any]:
        shift = self.table.layout.indptr[:-1] - self.layout.indptr[self.observed]
        return self._values | {"observed": self.observed, "shift": shift}

    def sizes(self) -> dict[str, int]:
        return {"hidden state": len(self.observed)}

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        return np.bincount(self.observed, self.table.live, len(self.layout.states)) > 0

    @cached_property
    def terminal(self) -> NDArray[np.bool_]:
        return np.bincount(self.observed, ~self.table.terminal, len(self.layout.states)) == 0


def _start_aliases(distribution: NDArray[np.float64]) -> NDArray[Any]:
    possible = np.flatnonzero(distribution)
    aliases = alias_table(np.array([0, len(possible)]), distribution[possible])
    aliases["outcome"] = possible[aliases["outcome"]]
    return aliases
