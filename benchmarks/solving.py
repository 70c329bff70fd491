"""How long `solve` takes on large tables of several shapes. `python solving.py WORD` runs the rows that hold WORD."""

import sys
import time

import numpy as np
from scipy import sparse
from timing import header, row

import tabrl


def table_of(after, chances, r, terminal=()):
    """`after[s, a, k]` is the k-th next state, which has the probability `chances[a, k]`."""
    n, actions, width = after.shape
    entries = np.broadcast_to(chances, after.shape).ravel(), after.ravel(), np.arange(n * actions + 1) * width
    return sparse.csr_array(entries, (n * actions, n)), r, 0, terminal


def river(n):
    """A small sure reward downstream, and a large one far against the current."""
    r = np.zeros((n, 2))
    r[0, 0], r[-1, 1] = 0.005, 1
    after = np.clip(np.arange(n)[:, None, None] + np.array([[-1, 0, 1]] * 2), 0, n - 1)
    return table_of(after, [[1, 0, 0], [0.05, 0.6, 0.35]], r)


def scattered(n):
    rng = np.random.default_rng(0)
    return table_of(rng.integers(n, size=(n, 4, 3)), 1 / 3, rng.random((n, 4)))


def grid(side, slip):
    """Each step costs 1, until the far corner."""
    rows, columns = np.divmod(np.arange(side * side), side)
    ways = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    to = np.column_stack([(rows + y).clip(0, side - 1) * side + (columns + x).clip(0, side - 1) for y, x in ways])
    after = to[:, (np.arange(4)[:, None] + [0, 1, 3]) % 4]
    return table_of(after, [1 - slip, slip / 2, slip / 2], np.full(to.shape, -1.0), [side * side - 1])


CASES = [
    ("A river of 1,000,000 states", lambda: river(10**6), 0.9999),
    ("A river of 100,000 states", lambda: river(10**5), "average"),
    ("1,000,000 random states: 4 actions of 3 outcomes", lambda: scattered(10**6), 0.99),
    ("100,000 random states", lambda: scattered(10**5), "average"),
    ("A 1,000 × 1,000 grid", lambda: grid(1000, 0), 1),
    ("A 300 × 300 grid that slips one time in five", lambda: grid(300, 0.2), 1),
]

if __name__ == "__main__":
    for gamma in (0.99, 1):  # load or compile the kernels
        tabrl.solve("FrozenLake-v1", gamma=gamma)
    header("Table", "γ", "`from_arrays`, s", "`solve`, s")
    for name, make, gamma in CASES:
        if all(word in name for word in sys.argv[1:]):
            arrays, began = make(), time.process_time()
            task = tabrl.MDP.from_arrays(*arrays)
            built = time.process_time()
            tabrl.solve(task, gamma=gamma)
            row(name, str(gamma), f"{built - began:.1f}", f"{time.process_time() - built:.1f}")
