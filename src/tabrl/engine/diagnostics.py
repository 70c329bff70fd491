"""Turns the memory of some runs into their values, and refuses values that cannot be right."""

import numpy as np
from numpy.typing import NDArray

from ..algorithms import Extent
from ..algorithms.purpose import Learned
from ..core.errors import DivergedError
from ..results.storage import Arrays
from .memory import RunMemory


def read(memory: RunMemory, learned: Learned) -> Arrays:
    """A result's arrays, from runs with no update pending. They share nothing with `memory`."""
    job = memory.job
    task, layout, algorithm = job.task, job.task.layout, job.algorithm
    n_states, n_pairs = len(layout.states), int(task.indptr[-1])
    table, visits, gain = learned
    arrays = {"steps": memory["run.steps"].copy(), "truncations": memory["run.truncations"].copy()}
    if gain is not None:
        arrays["gain"] = gain.copy()
    if "q" in job.entries:
        q, arrays["visits"] = table[:, task.places].copy(), visits[:, task.places].copy()
        if algorithm.level != 0:
            q[task.terminal[layout.state] & (arrays["visits"] == 0)] = 0
        arrays["q"] = q
    if "v" in job.entries:
        states = slice(n_pairs * ("q" in job.entries), None)
        seen = visits[:, states][:, :n_states]
        arrays["v"] = np.where(task.terminal & (seen == 0), 0, table[:, states][:, :n_states])
        arrays.setdefault("visits", seen.copy())
    elif job.target is None:
        arrays["v"] = layout.reduce(np.maximum, q)
    else:
        with np.errstate(invalid="ignore"):
            outside = job.target.outside * (algorithm.level or 0)
            arrays["v"] = layout.reduce(np.add, q * job.target.probability) + outside
    return arrays


def diverged(memory: RunMemory) -> NDArray[np.bool_]:
    """Which runs have a value far outside what their rewards, γ and `initial` allow."""
    job, steps, table = memory.job, memory["run.steps"], memory["values.weights"]
    # A value adds up the rewards of one episode, or of several if each was cut and leans on the next.
    stretch = np.maximum(memory["run.longest"], steps - memory["run.began"]) + memory["run.truncated_steps"]
    sizes = (memory[f"run.largest_{name}"] for name in ("gain", "loss", "reward"))
    extent = Extent(steps, stretch + len(job.task.layout.states), *sizes)
    lowest, highest = job.algorithm.bounds(extent, memory, job.purpose)
    low, high = table.min(axis=1, initial=0), table.max(axis=1, initial=0)
    return ~(np.isfinite(low) & np.isfinite(high) & (low >= lowest) & (high <= highest))


def check(memory: RunMemory) -> None:
    job = memory.job
    if job.gamma == "average":
        job.task.check_endless(bool((memory["run.episodes"] > memory["run.truncations"]).any()))
    if (bad := diverged(memory)).any():
        size = np.abs(memory["values.weights"][np.argmax(bad)]).max()
        runs = f" in {bad.sum():,} of {len(bad):,} runs" if len(bad) > 1 else ""
        raise DivergedError(
            f"The values diverged{runs}: one reached a size of {size:.3g}, far outside what the rewards "
            f"allow. The likely cause is {job.algorithm.divergence_cause(job.purpose)}"
        )
    job.algorithm.check(memory, job.purpose)
