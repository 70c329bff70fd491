"""A hash of a sweep's task, policies and measure. It is the same in every process, until one of them is edited."""

from types import SimpleNamespace
from typing import Any

from ..engine.job import Job
from ..engine.runner import Runs
from ..jit.fingerprint import Walk
from ..sources.replay import ReplayTask

TRIAL_STEPS = 100


def fingerprint(job: Job, measure: Any) -> str:
    task = job.task
    facts: list[Any] = [job.identity, task.layout.indptr, task.layout.action, Walk(measure).found]
    if (table := task.table) is not None:
        facts += [table.indptr, table.probability, table.next_state, table.reward, table.terminated, table.start]
        facts += [] if table.duration is None else [table.duration]
    elif isinstance(task, ReplayTask):
        facts.append(task.behavior.per_step)
    else:
        # An environment mixes its rules with its state. After the same trial, twice over, what is the same both
        # times is its rules and the trial's own state. What is not the same is counters, clocks and records.
        first, second = _after_a_trial(job), _after_a_trial(job)
        facts.append({path: token for path, token in first.items() if second.get(path) == token})
    return Walk(facts).found[""]


def _after_a_trial(job: Job) -> dict[str, str]:
    runs = Runs(job, 0, range(1))
    runs.allow(TRIAL_STEPS, TRIAL_STEPS)
    runs.advance()
    result, task = runs.result(check=False), job.task.source
    learned, world = (
        result.v if result.weights is None else result.weights,
        task.env if task.in_python else task.simulator,
    )
    return Walk(SimpleNamespace(learned=learned, world=world)).found
