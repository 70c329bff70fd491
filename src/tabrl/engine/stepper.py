"""The thin loop that steps a task that lives in Python."""

import json
from typing import Any

import numpy as np

from ..core.codes import NONE
from ..core.errors import TabrlError
from ..jit.composition import Composition
from ..jit.inlining import entry_point
from ..sources.stepped import SteppedTask
from . import driven
from .workspace import Workspace


class Stepper:
    """Steps one run. An environment cannot be saved, so its place is kept as a *bookmark* from which to replay it:
    the generator's state before the latest reset, and the actions since."""

    def __init__(self, task: SteppedTask, workspace: Workspace, seed: int, bookmark: bytes) -> None:
        self.task, self.workspace, self.seed = task, workspace, seed
        self.record, self.address = workspace.memory.records[workspace.at], workspace.memory.address(workspace.at)
        self.composition = workspace.memory.composition
        self.generator, self.taken, self.row = json.loads(bookmark or "[null, [], -1]")
        self.base = getattr(task.env, "unwrapped", task.env)
        self.exact = True  # whether the environment came back to its bookmark

    @staticmethod
    def compile(composition: Composition) -> tuple[Any, Any]:
        offer = entry_point(composition, driven.offer, int)
        return offer, entry_point(composition, driven.answer, float, int, bool, bool)

    def bookmark(self) -> bytes:
        return json.dumps([self.generator, self.taken, self.row], default=np.ndarray.tolist).encode()

    def rewind(self) -> None:
        """Bring the environment to where this run left it."""
        env, task = self.task.env, self.task
        if self.row == NONE and not self.taken:
            return
        row, over = task.begin(self.seed), False
        if self.generator is not None:
            self.base.np_random.bit_generator.state = self.generator
            row = task.begin()
        replayed = 0
        for action in self.taken:
            if over:
                break
            observation, _, terminated, truncated, _ = env.step(task.actions[action])
            row, over, replayed = task.row_of(observation, terminated), terminated or truncated, replayed + 1
        going_on = self.record["run.state"] != NONE
        self.exact = replayed == len(self.taken) and row == self.row and not (over and going_on)
        if not self.exact:
            env.reset(seed=self.seed + int(self.record["run.steps"]))
            entry_point(self.composition, driven.abandon)(self.address)

    def run(self) -> None:
        """Step until the run's budget is spent."""
        task, address, (offer, answer) = self.task, self.address, self.compile(self.composition)
        step, actions = task.env.step, task.actions
        rows: dict[Any, int] = {}  # empty until the first outcome has been checked in full
        outcome: Any = None
        row, reward, action = self.row, 0.0, offer(address, NONE)
        try:
            while action != driven.FINISHED:
                if action == driven.EPISODE_OVER:
                    first = row == NONE and not self.taken and self.exact
                    generator = None if first else self.base.np_random.bit_generator.state
                    row, self.generator, self.taken = task.begin(self.seed if first else None), generator, []
                    action = offer(address, row)
                elif action == driven.NEEDS_SPACE:
                    self.workspace.make_room()
                    action = offer(address, NONE)
                elif action == driven.BAD_REWARD:
                    raise TabrlError(f"{task.name} gave the reward {reward!r}, which is not a finite number.")
                took = self.taken.append
                while action >= 0:
                    outcome = step(actions[action])
                    try:
                        observation, reward, terminated, truncated, _ = outcome
                        row = rows[observation]
                    except (KeyError, TypeError, ValueError):
                        (reward, row, terminated, truncated), rows = task.read(outcome), task.rows
                    took(action)
                    action = answer(address, reward, row, terminated, truncated)
        except Exception as error:
            task.explain(error, outcome)
            raise
        finally:
            self.row = row
