"""What all the settings of a sweep share."""

from dataclasses import dataclass
from typing import Self

from ..engine.budget import Budget
from ..engine.job import Job
from ..sources.task import Task


@dataclass(frozen=True)
class Terms:
    task: Task
    gamma: float | str
    budget: Budget  # its amount is 0 if each setting stops by itself
    max_steps: int | None
    predicting: bool
    job: Job | None = None  # the first setting's, if all of them learn in the inner loop

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(job.task, job.gamma, job.budget, job.max_steps, job.problem.predicting, job)
