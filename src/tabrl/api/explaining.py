"""`explain`: what each update did, as the compiled rule itself reports it."""

from __future__ import annotations  # so that `inspect.signature` works without the imports that only types need

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..algorithms import TD, Algorithm, as_online_algorithm
from ..algorithms.incremental import Incremental
from ..core import checks
from ..core.codes import NONE
from ..core.errors import TabrlError
from ..engine import loop
from ..engine.resolve import open_source
from ..engine.runner import Runs
from ..engine.workspace import in_open_episodes
from ..logs.log import Log
from ..results.result import Result
from ..rules.explaining import CHANGE, ChangeLog, with_logging
from ..rules.interfaces import ValuesPart
from ..rules.targets import SarsaTarget
from ..training.jobs import control_job, prediction_jobs, start_runs
from ..training.request import Request

if TYPE_CHECKING:
    import pandas

MOST_STEPS = 100_000
MOST_ROWS = 2_000_000


def explain(
    source: Any,
    algorithm: Algorithm,
    *,
    policy: Any = None,
    steps: int = 20,
    behavior: Any = None,
    gamma: float | str | None = None,
    seed: int | None = None,
    max_steps: int | None = None,
    resume: Result | None = None,
) -> pandas.DataFrame:
    """A table with a row for each entry that each step updates, from the run that `train` or `predict` would make.

    Its columns are `step` and `episode`, from 1; that step's `state`, `action`, `reward` and `next_state` (None at
    an ending); the `entry`; the update's `target`, `delta` and `alpha`; the entry's `trace`; and its value `before`
    and `after`. A rule that waits, such as Monte Carlo, has rows only at the step at which it updates.

    Args:
        source: a task or a log, as for `train`.
        algorithm: any rule that has a step size, such as `TD(alpha=0.1, lam=0.9)`, or one of your own.
        policy: the policy to predict. Without it the rule learns to act or, if it cannot, predicts "uniform".
        steps: how many, from 1 to 100,000. Updates that are still waiting after the last one are not shown.
        behavior: the policy that acts while another is predicted.
        gamma: the discount, from 0 to 1, or "average". By default 0.99.
        seed: a whole number. By default a fresh one.
        max_steps: cuts each episode after this many steps.
        resume: a result of one run, whose next steps are then explained.

    Returns:
        A pandas `DataFrame` with the columns above.

    Raises:
        TabrlError: if the algorithm has no step size, `resume` holds several runs, or the table would have too many
            rows.

    Example:
        >>> explain("random_walk", tabrl.TD(alpha=0.5), gamma=1, seed=0, steps=2)["alpha"].tolist()
        [0.5, 0.5]
    """
    source = open_source(source)
    steps = checks.count("steps", steps, 1, MOST_STEPS)
    algorithm = as_online_algorithm(algorithm)
    if not isinstance(algorithm, Incremental):
        raise TabrlError(
            f"{type(algorithm).__name__} makes no updates to show. Give a rule with a step size, such as QLearning()."
        )
    budget: dict[str, Any] = {"passes": 1} if isinstance(source, Log) else {"steps": steps}
    request = Request(algorithm=algorithm, gamma=gamma, seed=seed, max_steps=max_steps, resume=resume, **budget)
    if request.runs is not None:
        raise TabrlError("explain follows one run. Pick one: resume=result[0].")
    acts_on_afterstates = isinstance(algorithm, TD) and getattr(source, "afterstate", None) is not None
    only_predicts = algorithm.learns == "v" and not acts_on_afterstates
    if policy is None and only_predicts and not isinstance(source, Log):
        policy = "uniform"
    if policy is not None or only_predicts:
        (job,) = prediction_jobs(request, source, [policy], behavior)
    else:
        job = control_job(request, source, behavior)
    changes = np.zeros(MOST_ROWS + 1, CHANGE)
    runs = start_runs(request, replace(job, wrap=partial(with_logging, changes=changes)))
    first = in_open_episodes(runs.memory, loop.store_pending_updates).copy()
    changes[0]["step"] = runs.steps[0] - _has_waiting_step(runs)
    runs.set_budget(runs.steps + steps)
    runs.advance()
    if (n := runs.memory.of(ChangeLog).n_changes[0]) > MOST_ROWS:
        raise TabrlError(
            f"Those steps make {n:,} rows, and the limit is {MOST_ROWS:,}. Give fewer, or go on with resume."
        )
    first.fit(runs.job)  # the table may have grown
    return _table(changes[1 : n + 1], first.of(ValuesPart).weights[0], runs)


def _has_waiting_step(runs: Runs) -> bool:
    """Whether Sarsa holds a step whose next action is yet to come."""
    is_sarsa = any(isinstance(part, SarsaTarget) for part in runs.job.parts)
    return is_sarsa and bool(runs.memory.of(SarsaTarget).waiting_pair[0] != NONE)


def _table(changes: Any, first_values: Any, runs: Runs) -> pandas.DataFrame:
    import pandas

    job = runs.job
    rows = job.task.layout
    places = job.problem.places
    states = runs.index.states(0)
    representation = job.algorithm.representation

    def state_at(row: int) -> Any:
        return None if row == NONE else states[row]

    def pair_at(pair: int) -> tuple[Any, Any]:
        listed = pair if isinstance(places, slice) else int(np.searchsorted(places, pair))
        return state_at(rows.state[listed]), rows.actions[rows.action[listed]]

    def entry_at(weight: int) -> Any:
        if representation.has_features:
            feature, column = divmod(weight, representation.n_columns(job.entries, job.problem))
            is_pair = job.entries.q and column < len(rows.actions)
            return (f"w{feature}", rows.actions[column]) if is_pair else f"w{feature}"
        n_pairs = job.segments["entry"][0]
        return pair_at(weight) if weight < n_pairs else state_at(weight - n_pairs)

    def labels(name: Any, positions: Any) -> Any:
        distinct, inverse = np.unique(positions, return_inverse=True)
        names = pandas.Series([name(at) for at in distinct.tolist()], dtype=object)
        return names.take(inverse).reset_index(drop=True)

    weight = changes["weight"]
    after = pandas.Series(changes["after"])
    columns = {
        "step": changes["step"],
        "episode": changes["episode"] + 1,
        "state": labels(state_at, changes["state"]),
        "action": labels(lambda pair: pair_at(pair)[1], changes["pair"]),
        "reward": changes["reward"],
        "next_state": labels(state_at, changes["next_state"]),
        "entry": labels(entry_at, weight),
        **{name: changes[name] for name in ("target", "delta", "alpha", "trace")},
        "before": after.groupby(weight).shift().fillna(pandas.Series(first_values[weight])),
        "after": after,
    }
    return pandas.DataFrame(columns)
