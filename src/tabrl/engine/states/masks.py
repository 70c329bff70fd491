"""Reads and writes the legal actions of a run's masked rows."""

from collections.abc import Sequence

import numpy as np

from ...core.layout import plain
from ...rules.rows import MaskedRows
from ...sources.dynamics.checked_functions import no_legal_action
from ..memory import RunMemory


def legal_actions(memory: RunMemory, run: int, row: int) -> list[int]:
    masks = memory.of(MaskedRows)
    first = row * memory.job.sizes["action"]
    return masks.legal[run, first : first + masks.n_legal[run, row]].tolist()


def restricted_rows(memory: RunMemory, run: int) -> dict[int, tuple[int, ...]]:
    """The legal actions of each row that lacks some."""
    rows = np.flatnonzero(memory.of(MaskedRows).n_legal[run] < memory.job.sizes["action"]).tolist()
    return {row: tuple(legal_actions(memory, run, row)) for row in rows}


def set_legal(memory: RunMemory, run: int, row: int, state: object, actions: Sequence[int]) -> None:
    if not actions:
        raise no_legal_action(plain(state))
    masks = memory.of(MaskedRows)
    first = row * memory.job.sizes["action"]
    masks.legal[run, first : first + len(actions)] = actions
    masks.n_legal[run, row] = len(actions)
