"""The task as the counts have it: a transition table over the states found and the pairs tried."""

from functools import cached_property
from typing import Any

import numpy as np

from ..core.codes import NONE, Floats
from ..core.layout import Labels, Layout
from ..exact.chain import Gamma
from ..exact.durations import discounted
from ..exact.table import TransitionTable
from ..jit.compiling import kernel
from .counted import Counted, Counts


class EmpiricalModel:
    """`states` and `pairs` give the task's position of each of the table's. It has only states with a tried pair.

    A step to any other state is `lost`. It ends the episode or, in a task that must never end, starts a new one.
    """

    turn: Floats | None = None  # in a game, the sign of each outcome's discount. The table has its size.
    duration: Floats | None = None  # of each outcome, where the value is per unit of time

    def __init__(self, counted: Counted, gamma: Gamma) -> None:
        whole, self.counted = counted.layout, counted
        self.pairs = np.flatnonzero((counted.tries > 0) & counted.legal)
        self.states, state = np.unique(whole.state[self.pairs], return_inverse=True)
        self.tries, self.blocks = counted.tries[self.pairs], counted.blocks[self.pairs]
        self.layout = Layout.of_pairs(Labels(range(len(self.states))), whole.actions, state, whole.action[self.pairs])
        row = np.full(len(whole.states) + 1, NONE, np.int32)
        row[self.states] = np.arange(len(self.states))
        indptr = np.append(0, np.cumsum(self.blocks["size"]))
        at = _filled(self.blocks, counted.outcomes["count"], indptr[-1])
        self.count, self.signed, reward, reached = (
            counted.outcomes[name][at] for name in ("count", "signed", "reward", "next_state")
        )
        start = counted.starts[self.states].astype(float)
        start = start / start.sum() if start.any() else np.full(len(start), 1 / max(1, len(start)))
        next_state = row[reached]
        self.lost, terminated = (next_state == NONE) & (reached != NONE), next_state == NONE
        if gamma == "average":
            terminated &= ~self.lost
        next_state[next_state == NONE] = start.argmax() if len(start) else 0
        probability = self.count / np.repeat(self.tries, self.blocks["size"])
        self.table = TransitionTable(self.layout, indptr, probability, next_state, reward, terminated, start)
        self.is_paid = bool(reward.any() or self.blocks["squares"].any())
        self.discount = 1.0 if gamma == "average" else gamma
        if "duration" in (counted.outcomes.dtype.names or ()) and len(at):
            self._take_clock(counted.outcomes["discount"][at], counted.outcomes["duration"][at], gamma)

    def _take_clock(self, discount: Floats, duration: Floats, gamma: Gamma) -> None:
        if (discount < 0).any():
            self.turn = np.sign(discount)
        if (duration == 1).all():
            return
        if gamma == "average":
            self.duration = duration
        else:
            self.table, self.discount = discounted(self.table, np.abs(discount))

    @cached_property
    def carried(self) -> Floats:
        """Each outcome's discount as a multiple of `discount`. Empty if all are 1."""
        factors = [factor for factor in (self.turn, self.table.survival) if factor is not None]
        return np.prod(factors, axis=0) if factors else np.zeros(0)

    @cached_property
    def first_guess(self) -> Counts:
        """A pair of the table for each state, or -1."""
        wanted = self.counted.hopeful[self.states]
        at = np.minimum(np.searchsorted(self.pairs, wanted), len(self.pairs) - 1)
        return np.where(self.pairs[at] == wanted, at, -1)

    @cached_property
    def reward_size(self) -> Floats:
        """The root mean square of each pair's rewards."""
        return np.sqrt(self.table.per_pair(self.table.reward**2) + self.blocks["squares"] / self.tries)

    def leaking(self, chance: Floats, ends: bool) -> TransitionTable:
        """The same table, in which each pair has some chance to end the episode, or else to go back to the start."""
        table, leaks = self.table, chance > 0
        kept = table.probability * np.repeat(1 - chance, self.blocks["size"])
        added: Any = chance[leaks], table.start.argmax(), table.mean_reward[leaks], ends
        columns: Any = kept, table.next_state, table.reward, table.terminated
        arrays: Any = [np.insert(old, table.indptr[1:][leaks], new) for old, new in zip(columns, added, strict=True)]
        probability, next_state, reward, terminated = arrays
        indptr = table.indptr + np.append(0, np.cumsum(leaks))
        survival = None if table.survival is None else np.insert(table.survival, table.indptr[1:][leaks], 1.0)
        arrays = probability, next_state, reward, terminated, table.start
        return TransitionTable(table.layout, indptr, *arrays, survival=survival)  # type: ignore[misc]

    @cached_property
    def octave(self) -> Counts:
        """Pairs that have been tried about as often are judged together."""
        return np.log2(self.tries).astype(np.int64)

    @cached_property
    def unseen(self) -> Floats:
        """The chance that a pair's next outcome is a new one. It is about the share seen just once (Good, 1953)."""
        singles = np.add.reduceat(self.count == 1, self.table.indptr[:-1], dtype=float) * (self.tries > 1)
        chance = (np.bincount(self.octave, singles) + 0.5) / (np.bincount(self.octave, self.tries) + 0.5)
        chance[0] = chance[1] if len(chance) > 1 else 0.5  # one try says nothing, so go by those with two or three
        return chance[self.octave]


@kernel
def _filled(blocks: Any, count: Any, size: int) -> Any:
    """The places in the buffer that hold an outcome, block by block."""
    places, k = np.empty(size, np.int64), 0
    for pair in range(len(blocks)):
        for at in range(blocks[pair].start, blocks[pair].start + blocks[pair].capacity):
            if count[at]:
                places[k], k = at, k + 1
    return places
