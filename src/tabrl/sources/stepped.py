"""A task that lives in Python."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..core.codes import NONE
from ..core.errors import TabrlError
from ..core.layout import Layout, plain
from . import driven
from .task import Task


class SteppedTask(Task):
    """`env` has Gymnasium's `reset`, `step` and `np_random`. It takes `actions`, and shows the labels `shown`."""

    world = driven.SteppedWorld
    usual_steps = 100_000

    def __init__(
        self,
        name: str,
        how: str,
        env: Any,
        layout: Layout,
        actions: list[Any],
        max_steps: int | None,
        shown: Any = None,
    ) -> None:
        self.name, self.how, self.env, self.layout, self.actions = name, how, env, layout, actions
        self.max_steps, self.rows = max_steps, {state: row for row, state in enumerate(shown or layout.states)}

    def values(self) -> dict[str, Any]:
        return {"action": self.layout.action}

    def through(self, env: Any) -> "SteppedTask":
        task = self.renamed(self.name, self.max_steps)
        task.env = env
        return task

    def row_of(self, observation: Any, terminated: bool = False) -> int:
        try:
            return self.rows[observation.tolist() if isinstance(observation, np.generic) else plain(observation)]
        except (KeyError, TypeError):
            if terminated:
                return NONE
            raise TabrlError(f"{self.name} gave the observation {observation!r}, which is outside its space.") from None


class Tape:
    """Lets several learners have the same steps, while the environment is stepped once."""

    def __init__(self, env: Any) -> None:
        self.env, self.answers = env, []  # type: ignore[var-annotated]

    def player(self) -> Any:
        """An environment that gives the answers on the tape, and asks the real one once they run out."""
        played = 0

        def play(method: Any, *arguments: Any, **keywords: Any) -> Any:
            nonlocal played
            if played == len(self.answers):
                observation, *rest, _ = method(*arguments, **keywords)
                self.answers.append((plain(observation), *rest, None))
            played += 1
            return self.answers[played - 1]

        base = getattr(self.env, "unwrapped", self.env)
        return SimpleNamespace(reset=partial(play, self.env.reset), step=partial(play, self.env.step), unwrapped=base)
