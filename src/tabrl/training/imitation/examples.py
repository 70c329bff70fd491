"""The states that have been visited so far, with the teacher's advice in each: DAgger's aggregated data set."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ...core.errors import TabrlError
from ...core.layout import Labels
from ...core.product import ProductLabels
from ...core.records import parts_of
from ...evaluation.visits import Visit, part_names
from ...results.decision_tree import DecisionTree
from ...sources.task import Task
from .growing import grown_trees
from .leaves import leaf_options
from .questions import Questions
from .teacher import Advice, Teacher

MOST_STATES = 20_000  # that a known table adds at a time: the most visited


class Examples:
    def __init__(self, task: Task, teacher: Teacher) -> None:
        self.task = task
        self.teacher = teacher
        self.names: list[str] = []
        self._rows: dict[Hashable, int] = {}
        self._parts: list[list[Any]] = []
        self._advice: list[Advice] = []
        self._weights: list[float] = []

    def add(self, visits: list[Visit]) -> None:
        """Each call has the same weight in all."""
        total = sum(visit.count for visit in visits)
        for visit in sorted(visits, key=lambda visit: -visit.count)[:MOST_STATES]:
            key = visit.state, visit.mask
            if key not in self._rows:
                if (advice := self.teacher.advice(visit)) is None:
                    continue
                self._rows[key] = len(self._rows)
                self._parts.append(self._parts_of(visit.state))
                self._advice.append(advice)
                self._weights.append(0.0)
            self._weights[self._rows[key]] += visit.count / total
        if not self._rows:
            example = f", such as {visits[0].state!r}" if visits else ""
            raise TabrlError(f"The policy is for another task: it knows no state of {self.task.name}{example}.")

    def _parts_of(self, state: Any) -> list[Any]:
        parts = [part for _, part in parts_of(state)]
        self.names = self.names or part_names(self.task, state)
        if len(parts) != len(self.names) or not parts:
            raise TabrlError(
                f"A tree needs states with the same parts each time, here ({', '.join(self.names)}), and "
                f"{self.task.name} reached {state!r}. Give observe= to make them so."
            )
        return parts

    def trees(self, leaves: int, uses_regrets: bool) -> list[list[DecisionTree]]:
        """For each part of an action, trees of rising size. Without regrets, they only count their mistakes."""
        actions = self.teacher.actions
        weights = np.array(self._weights)
        questions = Questions(self.names, self._parts, weights, has_time=bool(self.task.clock.horizon))
        taken = np.unravel_index([advice.action for advice in self._advice], actions.part_sizes)
        by_choice = np.array([advice.regrets for advice in self._advice])
        if not uses_regrets:
            by_choice[np.isfinite(by_choice)] = 0
        regrets = np.split(by_choice, np.cumsum(actions.part_sizes)[:-1], axis=1)
        return [
            grown_trees(questions, choices, leaf_options(questions, choices, own, lost, weights), leaves)
            for choices, own, lost in zip(_choices_by_part(actions), taken, regrets, strict=True)
        ]


def _choices_by_part(actions: Labels) -> list[Labels]:
    if len(actions.part_sizes) == 1:
        return [actions]
    if isinstance(actions, ProductLabels):
        return list(actions.parts)
    return [Labels(list(dict.fromkeys(column))) for column in zip(*actions, strict=True)]
