"""`record`: a log of a policy at work."""

from typing import Any

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..engine import job as jobs
from ..engine.resolve import open_task
from ..engine.runner import Runs
from ..logs.log import Log
from ..results.timing import horizon_of
from ..rules.watching import Recording


def record(
    source: Any,
    policy: Any = "uniform",
    *,
    episodes: int = 1000,
    seed: int | None = None,
    max_steps: int | None = None,
    progress: bool | None = None,
) -> Log:
    """Let `policy` act for some episodes, within the task's time limit, and keep every step with its probability.

    Args:
        source: a task with discrete states.
        policy: "uniform", an array, a dict, a function of the state, a result or a solution.
        episodes: how many.
        seed: a whole number. By default a fresh one, which the log shows.
        max_steps: cuts each episode after this many steps, in place of the task's time limit.
        progress: whether to show a bar. By default, only for long work on a terminal or in a notebook.

    Example:
        log = tabrl.record("Blackjack-v1", "uniform", episodes=20_000, seed=0)
    """
    task, seed = open_task(source, horizon_of(policy)), checks.seed(seed)
    if task.logged_steps is not None:
        raise TabrlError("record needs a task in which to act, and a log is not one.")
    job = jobs.watching(task, policy, Recording(), 1.0, episodes, max_steps)
    if job.task.in_slots:
        raise TabrlError(f"A log lists its states, and those of {task.name} are continuous. Put them in bins first.")
    runs = Runs(job, seed, range(1))
    runs.allow(job.budget.amount)
    runs.advance(1, progress)
    if job.purpose.timed and runs.memory["world.irregular"].any():
        raise TabrlError(
            f"A log holds no durations and no turns, and {task.name} has them. Use evaluate or train on it."
        )
    steps, rows, listing = runs.memory.parked[0], runs.job.task.layout, runs.states.listing()
    pair = steps["pair"].astype(np.int64)
    state, next_state = listing.listed_states(rows.state[pair]), listing.listed_states(steps["next_state"])
    columns = state, rows.action[pair], steps["reward"], next_state, steps["end"]
    probability, notes = runs.memory.of_run("policy.target_probability", 0)[pair], [f"recorded with seed={seed}"]
    return Log.from_positions(
        listing.layout.states, rows.actions, *columns, probability, name=f"log of {task.name}", notes=notes
    )
