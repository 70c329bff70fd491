"""A task that lives in Python, and the thin loop that steps it."""

import json
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..errors import TabrlError
from ..kernels import driven
from ..kernels.machine import Desk, entry_point
from ..kernels.run import NONE
from ..layout import Layout, plain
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


class Stepper:
    """Steps one run. An environment cannot be saved, so its place is kept as a *bookmark* from which to replay it:
    the generator's state before the latest reset, and the actions since."""

    def __init__(self, task: SteppedTask, desk: Desk, seed: int, bookmark: bytes) -> None:
        self.task, self.desk, self.record, self.seed = task, desk, desk.machine.records[desk.at], seed
        self.generator, self.taken, self.row = json.loads(bookmark or "[null, [], -1]")
        self.base = getattr(task.env, "unwrapped", task.env)
        self.exact = True  # whether the environment came back to its bookmark

    @staticmethod
    def compile(parts: tuple[type, ...]) -> tuple[Any, Any]:
        return entry_point(parts, driven.offer, int), entry_point(parts, driven.answer, float, int, bool, bool)

    def bookmark(self) -> bytes:
        return json.dumps([self.generator, self.taken, self.row], default=np.ndarray.tolist).encode()

    def rewind(self) -> None:
        """Bring the environment to where this run left it."""
        env, task = self.task.env, self.task
        if self.row == NONE and not self.taken:
            return
        row, over = task.row_of(env.reset(seed=self.seed)[0]), False
        if self.generator is not None:
            self.base.np_random.bit_generator.state = self.generator
            row = task.row_of(env.reset()[0])
        replayed = 0
        for action in self.taken:
            if over:
                break
            observation, _, terminated, truncated, _ = env.step(task.actions[action])
            row, over, replayed = task.row_of(observation, terminated), terminated or truncated, replayed + 1
        going_on = self.record["state"] != NONE
        self.exact = replayed == len(self.taken) and row == self.row and not (over and going_on)
        if not self.exact:
            env.reset(seed=self.seed + int(self.record["steps"]))
            entry_point(self.desk.machine.parts, driven.abandon)(self.desk.machine.address(self.desk.at))

    def run(self) -> None:
        """Step until the run's budget is spent."""
        machine, task, env = self.desk.machine, self.task, self.task.env
        offer, answer = self.compile(machine.parts)
        address, step, actions, rows = machine.address(self.desk.at), env.step, task.actions, task.rows
        row, reward, action = self.row, 0.0, offer(address, NONE)
        try:
            while action != driven.FINISHED:
                if action == driven.EPISODE_OVER:
                    first = row == NONE and not self.taken and self.exact
                    generator = None if first else self.base.np_random.bit_generator.state
                    observation = env.reset(seed=self.seed if first else None)[0]
                    row, self.generator, self.taken = task.row_of(observation), generator, []
                    action = offer(address, row)
                elif action == driven.CRAMPED:
                    self.desk.make_room()
                    action = offer(address, NONE)
                elif action == driven.BAD_REWARD:
                    raise TabrlError(f"{task.name} gave the reward {reward!r}, which is not a finite number.")
                took = self.taken.append
                while action >= 0:
                    observation, reward, terminated, truncated, _ = step(actions[action])
                    try:
                        row = rows[observation]
                    except (KeyError, TypeError):
                        row = task.row_of(observation, terminated)
                    took(action)
                    action = answer(address, reward, row, terminated, truncated)
        finally:
            self.row = row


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
