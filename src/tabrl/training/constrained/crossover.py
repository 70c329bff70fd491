"""Deterministic policies between two tables, which take the actions of one in some states and of the other in the rest.

The best mixture draws at random between a policy that meets a bound and a better one that does not. Both are best under
the same multipliers, and so is a cross of the two, which can come much nearer to the bound than the first.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ...results.stored_policies import FixedTable, ListedPolicy

MOST_TRIALS = 12


def cross(safe: ListedPolicy, bold: ListedPolicy, accepts: Callable[[FixedTable], bool]) -> None:
    """Gives `safe` as many of `bold`'s actions as it `accepts`. A refused block of states is tried in halves."""
    layout = safe.layout
    chosen = safe.chosen
    wanted = _pairs_chosen_by(bold, safe)
    blocks = _halves(np.flatnonzero((wanted >= 0) & (wanted != chosen)))
    for _ in range(MOST_TRIALS):
        if not blocks:
            return
        block = blocks.pop(0)
        trial = chosen.copy()
        trial[block] = wanted[block]
        if accepts(FixedTable(safe.values, layout.soft(trial, 0))):
            chosen = trial
        else:
            blocks = _halves(block) + blocks


def _halves(rows: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    return np.array_split(rows, 2) if len(rows) > 1 else []


def _pairs_chosen_by(other: ListedPolicy, policy: ListedPolicy) -> NDArray[np.int64]:
    """For each of `policy`'s states, its pair with the action that `other` takes there, or -1."""
    rows = other.layout.states.find_all(policy.layout.states)
    actions = np.append(other.layout.action_of(other.chosen), -1)[rows]
    return policy.layout.find(np.arange(len(rows)), actions)
