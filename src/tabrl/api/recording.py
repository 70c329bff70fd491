"""`record`: a log of a policy at work."""

from typing import Any

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..engine.resolve import open_task
from ..engine.runner import Runs
from ..evaluation.rollouts import rollout_job
from ..logs.log import Log
from ..results.horizons import horizon_of
from ..rules.recorders import StepRecorder
from ..sources.clock import SemiMarkovTimer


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

    Returns:
        A `Log` of the episodes.

    Raises:
        TabrlError: if the source is a log, or has continuous states, durations or two players.

    Example:
        log = tabrl.record("Blackjack-v1", "uniform", episodes=20_000, seed=0)
    """
    task = open_task(source, horizon_of(policy))
    seed = checks.seed(seed)
    if task.dynamics.logged_steps is not None:
        raise TabrlError("record needs a task in which to act, and a log is not one.")
    job = rollout_job(task, policy, StepRecorder(), 1.0, episodes, max_steps)
    if job.problem.is_continuous:
        raise TabrlError(f"A log lists its states, and those of {task.name} are continuous. Put them in bins first.")
    runs = Runs(job, seed, range(1))
    runs.set_budget(job.budget.amount)
    runs.advance(1, progress)
    if job.problem.semi_markov and runs.memory.of(SemiMarkovTimer).irregular.any():
        raise TabrlError(
            f"A log holds no durations and no turns, and {task.name} has them. Use evaluate or train on it."
        )
    steps = runs.memory.buffer(0)
    rows = runs.job.task.layout
    index = runs.index.result_index()
    pair = steps["pair"].astype(np.int64)
    return Log.from_positions(
        index.layout.states,
        rows.actions,
        index.positions_of_rows(rows.state[pair]),
        rows.action[pair],
        steps["reward"],
        index.positions_of_rows(steps["next_state"]),
        steps["end"],
        steps["probability"],
        name=f"log of {task.name}",
        notes=[f"recorded with seed={seed}"],
    )
