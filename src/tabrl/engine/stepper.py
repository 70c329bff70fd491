"""The thin loop that steps a task that lives in Python."""

import json
from typing import Any

import numpy as np

from ..core.codes import NONE
from ..core.errors import TabrlError
from ..jit.composition import Composition
from ..jit.entry import entry_point
from ..sources.stepped import CLOCK, Locator, SteppedTask
from . import driven
from .workspace import Workspace


class Stepper:
    """Steps one run. An environment cannot be saved, so its place is kept as a *bookmark* from which to replay it:
    the generator's state before the latest reset, and the actions since."""

    def __init__(self, workspace: Workspace, locator: Locator, seed: int, bookmark: bytes) -> None:
        task: SteppedTask = workspace.memory.job.task.source
        self.task, self.workspace, self.locator, self.seed = task, workspace, locator, seed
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

    def _begin(self, seed: int | None) -> int:
        return self.locator.row_of(*self.task.begin(seed))

    def _clocked(self, step: Any) -> Any:
        """`step`, which also tells the loop how long it took and who moved."""
        record, told = self.record, None

        def timed_step(action: Any) -> Any:
            nonlocal told
            outcome = step(action)
            if (clock := outcome[4][CLOCK] if outcome[4] else [1.0, 1.0, 1.0]) != told:
                record["world.took"], record["world.mover"], record["world.passes"] = told = clock
            return outcome

        return timed_step

    def rewind(self) -> None:
        """Bring the environment to where this run left it."""
        env, task = self.task.env, self.task
        if self.row == NONE and not self.taken:
            return
        shown, terminated, over = task.begin(self.seed), False, False
        if self.generator is not None:
            self.base.np_random.bit_generator.state = self.generator
            shown = task.begin()
        replayed = 0
        for action in self.taken:
            if over:
                break
            observation, _, terminated, truncated, info = env.step(task.actions[action])
            shown, over, replayed = (observation, info), terminated or truncated, replayed + 1
        going_on = self.record["run.state"] != NONE
        self.exact = replayed == len(self.taken) and not (over and going_on)
        self.exact = self.exact and self.locator.is_at(self.row, *shown, terminated)
        if not self.exact:
            env.reset(seed=self.seed + int(self.record["run.steps"]))
            entry_point(self.composition, driven.abandon)(self.address)

    def run(self) -> None:
        """Step until the run's budget is spent."""
        task, address, (offer, answer) = self.task, self.address, self.compile(self.composition)
        step, actions = self._clocked(task.env.step) if task.world.clocked else task.env.step, task.actions
        rows: dict[Any, int] = {}  # empty until the first outcome has been checked in full
        outcome: Any = None
        row, reward, action = self.row, 0.0, offer(address, NONE)
        try:
            while action != driven.FINISHED:
                if action == driven.EPISODE_OVER:
                    first = row == NONE and not self.taken and self.exact
                    generator = None if first else self.base.np_random.bit_generator.state
                    seed = int(self.record["run.world_stream"]) >> 33 if self.record["world.reseeded"] else None
                    row, self.generator, self.taken = self._begin(self.seed if first else seed), generator, []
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
                    except KeyError, TypeError, ValueError:
                        reward, terminated, truncated = task.read(outcome)
                        row, rows = self.locator.row_of(outcome[0], outcome[4], terminated), self.locator.rows
                    took(action)
                    action = answer(address, reward, row, terminated, truncated)
        except Exception as error:
            task.explain(error, outcome)
            raise
        finally:
            self.row = row
