"""Mixins for a user's rule that has a schedule as an option. They set each such option before the rule reads it.

`own_x` is the method x of the user's rule, and `set_options(visit)` is written for its options.
"""

from typing import TYPE_CHECKING, Any

from .interfaces import RunPart, Step


class Scheduling(RunPart):
    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class SchedulingUpdater(Scheduling):
    """Visits are those of the step's entry, as they are for α."""

    def update(self, step: Step) -> None:
        self.set_options(self.values.visits[self.target.entry(step)] + 1)
        self.own_update(step)

    def step_at(self, t: int) -> Step:
        step = self.own_step_at(t)
        self.set_options(self.values.visits[self.target.entry(step)] + 1)
        return step


class SchedulingTarget(Scheduling):
    """Visits are those of the step's pair."""

    def bootstrap(self, step: Any) -> float:
        self.set_options(self.values.visits[step.pair] + 1)
        return self.own_bootstrap(step)

    def trace_coefficient(self, state: int, pair: int, ratio: float) -> float:
        self.set_options(self.values.visits[pair] + 1)
        return self.own_trace_coefficient(state, pair, ratio)


class SchedulingExploration(Scheduling):
    """Visits are those of the state, as they are for ε, so that all its actions meet the same value."""

    def score(self, state: int, pair: int) -> float:
        self.enter(state)
        return self.own_score(state, pair)

    def weight(self, state: int, pair: int) -> float:
        self.enter(state)
        return self.own_weight(state, pair)

    def enter(self, state: int) -> None:
        visit = 1
        for k in range(self.rows.size(state)):
            visit += self.values.visits[self.rows.pair(state, k)]
        self.set_options(visit)
