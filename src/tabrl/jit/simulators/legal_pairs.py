"""Evaluates a user's `legal(state, action)` for every state-action pair, compiled if there are many."""

import contextlib
import ctypes
import itertools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from ...core.layout import Labels
from ..mode import is_interpreted
from ..numba_internals import CALLEE, tuple_setitem
from ..user_code import c_functions
from ..user_code.c_functions import Compilation, pointer_to
from ..user_code.snapshot import Snapshot
from ..user_code.unsupported import Unsupported

WORTH_COMPILING = 500_000  # pairs
_SAMPLE = 2000  # pairs on which the compiled answers are compared with Python's
_SLICE = 2**20  # pairs between chances to see Ctrl-C
_ASK_PYTHON = 2

type Legal = Callable[[Any, int], object]


def legal_pairs(legal: Legal, states: Labels, shape: int | tuple[int, ...], n_actions: int) -> NDArray[np.bool_]:
    """A `(states, actions)` mask. The `states` are the numbers below `shape`, or the tuples below it, in order."""
    if len(states) * n_actions >= WORTH_COMPILING and not is_interpreted():
        with contextlib.suppress(Unsupported):
            return _compiled_answers(legal, states, shape, n_actions)
    answers = itertools.starmap(legal, itertools.product(states, range(n_actions)))
    return np.fromiter(answers, bool, len(states) * n_actions).reshape(len(states), n_actions)


def _compiled_answers(legal: Legal, states: Labels, shape: int | tuple[int, ...], n_actions: int) -> NDArray[np.bool_]:
    snapshot = Snapshot(legal, pure=True)
    name = c_functions.name_of(snapshot, "legal", shape, n_actions)
    code = c_functions.cached(name, snapshot, lambda frozen: _compile(name, frozen, shape, n_actions))
    fill = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)(code.function.address)
    answers = np.empty((len(states), n_actions), np.uint8)
    rows = _SLICE // n_actions + 1
    for first in range(0, len(states), rows):
        fill(answers.ctypes.data, first, min(first + rows, len(states)))
    raised = answers == _ASK_PYTHON
    if np.count_nonzero(raised) > WORTH_COMPILING:
        raise Unsupported("legal needs Python for many pairs")
    for row, action in np.argwhere(raised).tolist():
        answers[row, action] = bool(legal(states[row], action))
    for row, action in np.random.default_rng(0).integers(answers.shape, size=(_SAMPLE, 2)).tolist():
        if answers[row, action] != bool(legal(states[row], action)):
            raise Unsupported("legal gives another answer when compiled")
    return answers.view(bool)


def _compile(name: str, legal: Legal, shape: int | tuple[int, ...], n_actions: int) -> Compilation[None]:
    sizes, takes_tuple = (shape, True) if isinstance(shape, tuple) else ((shape,), False)
    ask = legal if takes_tuple else numba.njit(**CALLEE)(lambda state, action: legal(state[0], action))

    @numba.njit(**CALLEE)
    def answer(state: Any, action: int) -> int:
        try:
            return 1 if ask(state, action) else 0
        except Exception:
            return _ASK_PYTHON

    def fill(address: int, first: int, stop: int) -> int:
        answers = pointer_to(address, types.uint8)
        for row in range(first, stop):
            state = sizes
            rest = row
            for position in range(len(sizes) - 1, -1, -1):
                state = tuple_setitem(state, position, rest % sizes[position])
                rest //= sizes[position]
            for action in range(n_actions):
                answers[row * n_actions + action] = answer(state, action)
        return 0

    return Compilation(c_functions.c_function(fill, name), None)
