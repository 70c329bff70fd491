"""The thin loop that steps a task that lives in Python."""

import json
from typing import Any

import numpy as np

from ..core.codes import NONE
from ..core.errors import TabrlError
from ..jit.parts import entry_point
from ..sources import driven
from ..sources.stepped import SteppedTask
from .memory import Workspace


class Stepper:
    """Steps one run. An environment cannot be saved, so its place is kept as a *bookmark* from which to replay it:
    the generator's state before the latest reset, and the actions since."""

    def __init__(self, task: SteppedTask, desk: Workspace, seed: int, bookmark: bytes) -> None:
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
