"""Hands a run the inputs of its values, where Python works them out."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...core.codes import Floats
from ...core.errors import TabrlError
from ...core.records import as_numbers
from ...jit.entry import entry_point
from ...sources.parts.indexers import InputHolder
from ..memory import RunMemory


def _encode(run: Any, place: int) -> None:
    run.learner.on_observation(place, run.state_index.observation)


class Encoder:
    def __init__(self, memory: RunMemory, run: int) -> None:
        job = memory.job
        self.memory = memory
        self.run = run
        self.inputs = job.task.states.inputs
        self.box = job.task.box()
        self.features = job.algorithm.representation.features
        self.n_actions = job.sizes["action"]
        self._are_plain = self.inputs.are_plain

    @cached_property
    def _entry_point(self) -> Callable[[int, int], None]:
        return entry_point(self.memory.composition, _encode, int)

    def points(self, state: object, legal: Sequence[int]) -> list[Floats]:
        """One for the state, or one for each legal action's afterstate. Each has been checked."""
        if self._are_plain:
            points = [self._numbers(state)]
        else:
            actions = [0] if self.inputs.simulator is None else legal
            points = [self.inputs.as_written(self.box, state, action) for action in actions]
        for point in points if self.features else ():
            self.features.check_point(point[: self.box.dimensions], state)  # type: ignore[union-attr]
        return points

    def _numbers(self, state: object) -> Floats:
        numbers = as_numbers(state)
        if len(numbers) != self.box.dimensions or not abs(sum(numbers.tolist())) < np.inf:
            raise TabrlError(f"A state here is {self.box.dimensions} finite numbers, and {state!r} is not.")
        return numbers

    def observation(self) -> Floats:
        """The latest point. A table that grows moves it."""
        return self.memory.own[f"{InputHolder.slot}.observation"][self.run]

    def store(self, row: int, points: list[Floats], legal: Sequence[int]) -> None:
        places = [row] if self.inputs.simulator is None else [row * self.n_actions + action for action in legal]
        observation = self.observation()
        for place, point in zip(places, points, strict=True):
            observation[:] = point
            self._entry_point(self.memory.address(self.run), place)
