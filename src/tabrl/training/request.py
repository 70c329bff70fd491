"""The settings that `train`, `predict`, `explain` and `sweep` share: checked, and completed from a resumed result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..core import checks
from ..core.errors import TabrlError
from ..core.policies import Policy
from ..evaluation.constraints import Constraints
from ..results.result import Result

MOST_RUNS = 10**9


@dataclass(kw_only=True)
class Request:
    algorithm: Any = None
    gamma: float | str | None = None
    seed: Any = None
    runs: int | None = None
    max_steps: int | None = None
    workers: int | None = None
    progress: bool | None = None
    resume: Result | None = None
    episodes: int | None = None
    steps: int | None = None
    passes: int | None = None
    horizon: int | None = None
    callback: Callable[[Result], Any] | None = None
    every: int | None = None  # of the budget's unit, between calls of the callback
    first_run: int = 0
    constraints: Constraints = field(default_factory=Constraints)
    baseline: Policy | None = None  # from which a trainer may start

    def __post_init__(self) -> None:
        if self.resume is not None:
            self._follow(self.resume)
        if self.callback is not None and not callable(self.callback):
            raise TabrlError(f"callback must be a function of the result so far, not {self.callback!r}.")
        if self.every is not None and self.callback is None:
            raise TabrlError("every says how often to call the callback. Give callback, or leave every out.")
        self.every = None if self.every is None else checks.count("every", self.every)
        self.seed = checks.seed(self.seed)
        self.runs = None if self.runs is None else checks.count("runs", self.runs, 1, MOST_RUNS)
        self.workers = None if self.workers in (None, -1) else checks.count("workers", self.workers, 1, 4096)

    def _follow(self, earlier: object) -> None:
        if not isinstance(earlier, Result) or not earlier.checkpoint:
            raise TabrlError(
                "resume takes a result of train or predict that learned step by step, with no constraints."
            )
        for name in ("gamma", "seed", "runs"):
            if getattr(self, name) not in (None, getattr(earlier, name)):
                raise TabrlError(f"The result to resume has {name}={getattr(earlier, name)!r}. Leave {name} out.")
            setattr(self, name, getattr(earlier, name))
        self.algorithm = earlier.algorithm if self.algorithm is None else self.algorithm
        self.first_run = earlier.origin.first_run
        self.horizon = self.horizon or earlier.origin.horizon
        self.max_steps = earlier.origin.max_steps if self.max_steps is None else self.max_steps

    def discount(self, policy: object = None) -> Any:
        return checks.gamma(self.gamma, policy)

    @property
    def has_budget(self) -> bool:
        return (self.episodes, self.steps, self.passes) != (None, None, None)

    @property
    def has_budget_to_finish(self) -> bool:
        """Whether the result to resume was stopped with some of its own left."""
        return (
            self.resume is not None
            and self.resume.origin.schedule_length is not None
            and self.resume.origin.stopped_early
        )
