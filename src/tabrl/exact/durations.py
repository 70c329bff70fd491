"""Reductions of a semi-Markov table, whose steps take varying times, to a plain one."""

from dataclasses import replace

import numpy as np

from ..core.codes import Floats
from .table import TransitionTable

INSTANT = 1e-9  # replaces a duration of 0, as a share of the shortest positive one


def discounted(table: TransitionTable, discount: Floats) -> tuple[TransitionTable, float]:
    """Return a table and a single γ that give the same values as a separate `discount` on each outcome.

    γ is the largest of the discounts. A smaller one becomes a probability of terminating.
    """
    gamma = float(discount.max(where=~table.terminated, initial=0))
    survival = np.minimum(discount / gamma, 1) if gamma else None
    return replace(table, duration=None, survival=None if np.all(survival == 1) else survival), gamma


class Uniformized:
    """A table whose reward per step is a semi-Markov table's reward per unit of time (Schweitzer, 1971).

    Every step takes `time_step`, the shortest mean duration of any pair. A pair's reward is its reward rate, and a
    slower pair stays in its state with a correspondingly higher probability.
    """

    def __init__(self, smdp: TransitionTable) -> None:
        assert smdp.duration is not None
        self.layout = layout = smdp.layout
        duration = smdp.per_pair(smdp.duration)
        instant = duration == 0
        self.mean_duration = np.where(instant, INSTANT * duration.min(where=~instant, initial=1), duration)
        self.time_step = self.mean_duration.min()
        rate = smdp.mean_reward / self.mean_duration
        # A loop with no duration and no reward has no rate. Penalise it, so that it cannot win with a rate of 0.
        rate -= instant * 2 * np.abs(rate[~instant]).max(initial=1)
        n_outcomes = np.diff(smdp.indptr)
        p_complete = self.time_step / self.mean_duration
        self.table = TransitionTable(
            layout,
            smdp.indptr + np.arange(layout.n_pairs + 1),
            np.insert(smdp.probability * np.repeat(p_complete, n_outcomes), smdp.indptr[1:], 1 - p_complete),
            np.insert(smdp.next_state, smdp.indptr[1:], layout.state),
            np.repeat(rate, n_outcomes + 1),
            np.insert(smdp.terminated, smdp.indptr[1:], False),
            smdp.start,
        )

    def by_time(self, probability: Floats) -> Floats:
        """Convert a policy's share of each state's decisions to its share of the time spent there."""
        return self.layout.shares(probability * self.mean_duration)

    def values(self, q: Floats, v: Floats) -> tuple[Floats, Floats]:
        """Convert this table's differential values to those of the semi-Markov table."""
        state_value = v[self.layout.state]
        return self.time_step * state_value + self.mean_duration * (q - state_value), self.time_step * v
