"""Turns the memory of some runs into their values, and refuses values that cannot be right."""

import numpy as np
from numpy.typing import NDArray

from ..algorithms import Extent
from ..algorithms.purpose import Learned
from ..core.errors import DivergedError
from ..results.storage import Arrays
from .listing import Listing
from .memory import RunMemory


def read(memory: RunMemory, learned: Learned, listing: Listing) -> Arrays:
    """A result's arrays, from runs with no update pending. They share nothing with `memory`."""
    job, layout, terminal = memory.job, listing.layout, listing.terminal
    (table, visits, gain), level = learned, job.algorithm.level or 0
    arrays = {"steps": memory["run.steps"].copy(), "truncations": memory["run.truncations"].copy()}
    if gain is not None:
        arrays["gain"] = gain.copy()
    if (weights := job.algorithm.weights(memory, job.purpose)) is not None:
        arrays["weights"] = weights
    if "q" in job.entries:
        q, arrays["visits"] = listing.pairs(table, level), listing.pairs(visits)
        if job.algorithm.level != 0 or weights is not None:
            q[terminal[layout.state] & (arrays["visits"] == 0)] = 0
        arrays["q"] = q
    if "v" in job.entries:
        states = slice(job.sizes["pair"] * ("q" in job.entries), None)
        seen = listing.states(visits[:, states])
        arrays["v"] = np.where(terminal & (seen == 0), 0, listing.states(table[:, states], level))
        arrays.setdefault("visits", seen)
    elif listing.target is None:
        arrays["v"] = layout.reduce(np.maximum, q)
    else:
        with np.errstate(invalid="ignore"):
            arrays["v"] = layout.reduce(np.add, q * listing.target) + listing.outside * level
    return arrays


def diverged(memory: RunMemory) -> NDArray[np.bool_]:
    """Which runs have a value far outside what their rewards, γ and `initial` allow."""
    job, steps, table = memory.job, memory["run.steps"], memory["values.weights"]
    # A value adds up the rewards of one episode, or of several if each was cut and leans on the next.
    stretch = np.maximum(memory["run.longest"], steps - memory["run.began"]) + memory["run.truncated_steps"]
    gain, loss, reward = (memory[f"run.largest_{name}"] for name in ("gain", "loss", "reward"))
    if job.task.is_game:  # one player's gain is the other's loss
        gain = loss = np.maximum(gain, loss)
    shortest = memory["world.shortest"] if job.purpose.timed else np.ones(len(steps))
    extent = Extent(
        steps, stretch + (steps if job.task.in_slots else len(job.task.layout.states)), gain, loss, reward, shortest
    )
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
