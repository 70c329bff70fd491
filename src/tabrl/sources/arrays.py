"""A transition table from arrays of probabilities and rewards, dense or sparse."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout, check_size

Flags = NDArray[np.bool_]
Positions = NDArray[np.integer[Any]]


def read_arrays(
    p: object, r: object, terminal: ArrayLike, legal: ArrayLike | None
) -> tuple[Layout, list[NDArray[Any]]]:
    """The layout, and each outcome's pair, probability, next state, reward and whether it terminates."""
    n_states, n_actions, cell, next_state, probability = _nonzero(_interleaved("p", p))
    check_size(n_states, n_actions)
    reward, barred = _rewards(_interleaved("r", r), n_states, n_actions, cell, next_state)
    barred[cell[(reward == -np.inf) & (probability > 0)]] = True
    ends = _terminal_mask(terminal, n_states)
    allowed = np.ones((n_states, n_actions), bool) if legal is None else np.asarray(legal, bool)
    if allowed.shape != (n_states, n_actions):
        raise TabrlError(f"legal must have the shape {(n_states, n_actions)}, not {allowed.shape}.")
    allowed = allowed & ~barred.reshape(allowed.shape)
    layout = Layout.of_pairs(Labels(range(n_states)), Labels(range(n_actions)), *np.nonzero(allowed))
    columns: list[Any] = [(np.cumsum(allowed) - 1)[cell], probability, next_state, reward]
    if not (kept := (allowed & ~ends[:, None]).ravel()[cell] & (probability != 0)).all():
        columns = [column[kept] for column in columns]
    if len(resting := np.flatnonzero(ends[layout.state])):  # a terminal state's own rows are never used
        stays: list[Any] = [resting, 1.0, layout.state[resting], 0.0]
        at = np.searchsorted(columns[0], resting)
        columns = [np.insert(column, at, added) for column, added in zip(columns, stays, strict=True)]
    return layout, [*columns, ends[columns[2]]]


def as_floats(name: str, array: object) -> Floats:
    try:
        return np.asarray(array, float)
    except TypeError, ValueError:
        raise TabrlError(f"{name} must be a rectangular array of numbers.") from None


def _is_sparse(matrix: object) -> bool:
    return hasattr(matrix, "tocsr")


def _interleaved(name: str, matrices: Any) -> Any:
    """A list of sparse matrices, one for each action, as one matrix whose row s·A + a is row s of matrix a."""
    listed = isinstance(matrices, list | tuple) or (isinstance(matrices, np.ndarray) and matrices.dtype == object)
    if not listed or not any(map(_is_sparse, matrices)):
        return matrices
    from scipy import sparse

    shapes = sorted({np.shape(matrix) for matrix in matrices})
    if len(shapes) > 1 or len(shapes[0]) != 2 or shapes[0][0] != shapes[0][1]:
        raise TabrlError(f"{name} must list one (states, states) matrix for each action, not the shapes {shapes}.")
    stacked = sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
    return stacked[np.arange(stacked.shape[0]).reshape(len(matrices), -1).T.ravel()]


def _nonzero(p: Any) -> tuple[int, int, Positions, Positions, Floats]:
    """The numbers of states and actions, and each possible outcome's s·A + a, next state and probability."""
    if _is_sparse(p):
        if p.ndim != 2 or 0 in p.shape or p.shape[0] % p.shape[1]:
            raise TabrlError(
                f"A sparse p must have S·A rows and S columns, with state s and action a in row s·A + a, not the shape "
                f"{p.shape}. Or give a list of (S, S) matrices, one for each action."
            )
        rows = p.tocsr()
        cell = np.repeat(np.arange(p.shape[0]), np.diff(rows.indptr))
        if ((rows.indices < 0) | (rows.indices >= p.shape[1])).any():
            raise TabrlError(f"The sparse p leads to a state outside 0 to {p.shape[1] - 1}.")
        return p.shape[1], p.shape[0] // p.shape[1], cell, rows.indices, rows.data.astype(float, copy=False)
    p = as_floats("p", p)
    if p.ndim != 3 or p.shape[0] != p.shape[2] or p.size == 0:
        advice = ""
        if p.ndim == 3 and p.size and p.shape[1] == p.shape[2]:
            advice = " If it is (actions, states, states), give np.transpose(p, (1, 0, 2))."
        elif p.ndim == 3 and p.size and p.shape[0] == p.shape[1]:
            advice = " If it is (states, next states, actions), give np.transpose(p, (0, 2, 1))."
        raise TabrlError(f"p must have the shape (states, actions, states), not {p.shape}.{advice}")
    flat = p.reshape(-1, len(p))
    cell, next_state = np.nonzero(flat)
    return len(p), p.shape[1], cell, next_state, flat[cell, next_state]


def _rewards(r: Any, n_states: int, n_actions: int, cell: Positions, next_state: Positions) -> tuple[Floats, Flags]:
    """Each outcome's reward, and whether each state and action has no reward but −∞."""
    n_cells = n_states * n_actions
    if _is_sparse(r) and r.shape == (n_cells, n_states):
        return np.asarray(r.tocsr()[cell, next_state], float).ravel(), np.zeros(n_cells, bool)
    if not _is_sparse(r):
        r = as_floats("r", r)
        if r.shape == (n_states,):
            r = np.repeat(r, n_actions)
        if r.shape in ((n_states, n_actions), (n_cells,)):
            return r.ravel()[cell], r.ravel() == -np.inf
        if r.shape == (n_states, n_actions, n_states):
            return r.reshape(n_cells, -1)[cell, next_state], (r == -np.inf).all(axis=2).ravel()
    turned = {(n_actions, n_states): "np.transpose(r)", (n_actions, n_states, n_states): "np.transpose(r, (1, 0, 2))"}
    advice = f" If actions come first, give {turned[r.shape]}." if r.shape in turned else ""
    raise TabrlError(
        f"r must have the shape {(n_states,)}, {(n_states, n_actions)} or {(n_states, n_actions, n_states)}, or if "
        f"sparse {(n_cells, n_states)}, not {r.shape}.{advice}"
    )


def _terminal_mask(terminal: Any, n_states: int) -> Flags:
    listed = np.atleast_1d(list(terminal) if isinstance(terminal, set | frozenset) else terminal)
    if listed.dtype == bool and listed.shape == (n_states,):
        return listed
    if listed.size and (listed.dtype.kind not in "iu" or listed.min() < 0 or listed.max() >= n_states):
        raise TabrlError(f"terminal must list states from 0 to {n_states - 1}, not {terminal!r}.")
    if listed.size == n_states and listed.max() <= 1 and len(np.unique(listed)) < n_states:
        raise TabrlError("terminal looks like a mask of 0 and 1. List the terminal states, or give a mask of bools.")
    return np.bincount(listed.ravel().astype(np.int64), minlength=n_states) > 0
