"""Turns the memory of some runs into their values, and refuses values that cannot be right."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algorithms import MonteCarlo
from ..algorithms.schedules import Inverse
from ..core.errors import DivergedError, TabrlError
from ..results.storage import Arrays
from .job import Job
from .memory import RunMemory

MOST_GUESSED = 0.2  # of the weight of a sample mean's returns


def read(job: Job, machine: RunMemory) -> Arrays:
    """A result's arrays, from runs whose episodes have been closed. They share nothing with `machine`."""
    task, layout, own, records = job.task, job.task.layout, machine.own, machine.records
    n_states, n_pairs = len(layout.states), int(task.indptr[-1])
    table, visits = own["table"], own.get("tries", own["visits"])  # a planner's own visits count imagined steps
    if "twins" in own:
        visits = visits[:, ::2] + visits[:, 1::2]
    arrays = {"steps": records["steps"].copy(), "truncations": records["truncations"].copy()}
    if job.gamma == "average":
        arrays["gain"] = records["gain"].copy()
    if "q" in job.entries:
        q, arrays["visits"] = table[:, task.places].copy(), visits[:, task.places].copy()
        if job.algorithm.initial:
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
            arrays["v"] = layout.reduce(np.add, q * job.target.probability) + job.target.outside * job.algorithm.initial
    return arrays


def diverged(job: Job, machine: RunMemory) -> NDArray[np.bool_]:
    """Which runs have a value far outside what their rewards, γ and `initial` allow."""
    table, (lowest, highest) = machine.own["table"], _allowed(job, machine)
    low, high = table.min(axis=1, initial=0), table.max(axis=1, initial=0)
    if "peak" in machine.composition.scalars:
        # A blow-up swings both ways. Learning then mends the values that are too high, and never revisits the others.
        tighter = np.minimum(-lowest, highest)
        swung = (machine.records["peak"] > highest) | (machine.records["trough"] < lowest)
        lowest, highest = np.where(swung, -tighter, lowest), np.where(swung, tighter, highest)
    return ~(np.isfinite(low) & np.isfinite(high) & (low >= lowest) & (high <= highest))


def check(job: Job, machine: RunMemory) -> None:
    records = machine.records
    if job.gamma == "average":
        job.task.check_endless(bool((records["episodes"] > records["truncations"]).any()))
    if (bad := diverged(job, machine)).any():
        size = np.abs(machine.own["table"][np.argmax(bad)]).max()
        runs = f" in {bad.sum():,} of {len(bad):,} runs" * (len(bad) > 1)
        raise DivergedError(
            f"The values diverged{runs}: one reached a size of {size:.3g}, far outside what the rewards "
            f"allow. {_likely_cause(job)}"
        )
    if job.entries == "qv" and _is_sample_mean(job.algorithm.alpha):
        guessed = records["tail_weight"].sum() / max(1, machine.own["visits"][:, job.task.indptr[-1] :].sum())
        if guessed > MOST_GUESSED:
            raise TabrlError(
                f"Episodes were cut so often that {guessed:.0%} of the returns' weight is the table's own early guess, "
                "which a sample mean never forgets. Use TD, Batch on a log, a constant alpha or a larger max_steps."
            )


def _is_sample_mean(alpha: Any) -> bool:
    return isinstance(alpha, Inverse) and alpha.power == 1


def _allowed(job: Job, machine: RunMemory) -> tuple[Any, Any]:
    """Each run's bounds, with a wide margin."""
    algorithm, records = job.algorithm, machine.records
    importance = getattr(algorithm, "importance", None)
    if importance != "weighted" if isinstance(algorithm, MonteCarlo) else importance == "ordinary" and job.off_policy:
        return -np.inf, np.inf  # a return times its ratios may be anything
    # A value adds up the rewards of one episode, or of several if each was cut and leans on the next.
    stretch = np.maximum(records["longest"], records["steps"] - records["began"]) + records["truncated_steps"]
    horizon = (stretch + len(job.task.layout.states)) * (1.0 + getattr(algorithm, "planning", 0))
    bonus = getattr(algorithm, "bonus", 0) * np.sqrt(records["steps"])
    gain, loss = records["largest_gain"] + bonus, records["largest_loss"]
    with np.errstate(over="ignore"):
        if isinstance(job.gamma, str):  # rewards count from their average
            gain = loss = gain + loss
        elif job.gamma < 1:
            horizon = np.minimum(horizon, 1 / (1 - job.gamma))
        margin = 20 * (abs(algorithm.initial) + records["largest_reward"])
        return -10 * loss * horizon - margin, 10 * gain * horizon + margin


def _likely_cause(job: Job) -> str:
    algorithm = job.algorithm
    importance, view = getattr(algorithm, "importance", None), getattr(algorithm, "view", None)
    if importance in ("per-decision", "ordinary"):
        return f'The likely cause is importance="{importance}", whose ratios multiply without bound. Use the default.'
    if view == "offline":
        return 'The likely cause is view="offline", where one episode\'s step sizes add up. Lower alpha, or go online.'
    if getattr(algorithm, "trace", None) == "accumulating":
        return 'The likely cause is accumulating traces with this alpha. Lower alpha or lam, or use trace="dutch".'
    if job.gamma == 1:
        return "The likely cause is gamma=1 with rewards that never stop. Lower gamma, or lower alpha."
    return "The likely cause is a step size that is too large, or rewards too large to add up. Lower alpha."
