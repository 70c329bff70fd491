"""Steps that take time, as a table of steps that do not, which the other solvers can take."""

from dataclasses import replace

import numpy as np

from ..core.codes import Floats
from .table import TransitionTable

INSTANT = 1e-9  # stands in for a duration of 0, as a share of the shortest other one


def discounted(table: TransitionTable, discount: Floats) -> tuple[TransitionTable, float]:
    """A table and one γ with the same values as a `discount` on each outcome. More discount is an earlier end."""
    gamma = float(discount.max(where=~table.terminated, initial=0))
    survival = np.minimum(discount / gamma, 1) if gamma else None
    return replace(table, duration=None, survival=None if np.all(survival == 1) else survival), gamma


class Uniformized:
    """A table whose reward per step is another's reward per unit of time (Schweitzer, 1971).

    Its steps are ticks, no longer than any pair's mean `time`. A pair pays its rate, and mostly stays where it is.
    """

    def __init__(self, timed: TransitionTable) -> None:
        assert timed.duration is not None
        layout, time = timed.layout, timed.per_pair(timed.duration)
        instant, reward = time == 0, timed.mean_reward
        self.layout, self.time = layout, np.where(instant, INSTANT * time.min(where=~instant, initial=1), time)
        self.tick = self.time.min()
        # A loop that takes no time and pays nothing earns no rate, and must not pass for a rate of 0.
        rate = reward / self.time
        rate -= instant * 2 * np.abs(rate[~instant]).max(initial=1)
        sizes, moving = np.diff(timed.indptr), self.tick / self.time
        self.table = TransitionTable(
            layout,
            timed.indptr + np.arange(layout.n_pairs + 1),
            np.insert(timed.probability * np.repeat(moving, sizes), timed.indptr[1:], 1 - moving),
            np.insert(timed.next_state, timed.indptr[1:], layout.state),
            np.repeat(rate, sizes + 1),
            np.insert(timed.terminated, timed.indptr[1:], False),
            timed.start,
        )

    def by_time(self, probability: Floats) -> Floats:
        """From a policy's share of each state's steps, to its share of the time there."""
        return self.layout.shares(probability * self.time)

    def values(self, q: Floats, v: Floats) -> tuple[Floats, Floats]:
        """The timed table's differential values, from this one's."""
        own = v[self.layout.state]
        return self.tick * own + self.time * (q - own), self.tick * v
