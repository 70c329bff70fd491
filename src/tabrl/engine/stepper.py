"""The thin loop that steps an environment from Python."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.codes import NONE
from ..core.errors import TabrlError
from ..jit.composition import Composition
from ..jit.entry import entry_point
from ..sources.dynamics.python_env import CLOCK, PythonEnvDynamics, RowFinder
from ..sources.parts.samplers import PythonEnvSampler
from . import single_steps
from .workspace import Workspace


class Stepper:
    """Steps one run.

    An environment cannot be saved, so a run keeps a *replay state* from which to bring it back: its generator's state
    before the latest reset, the actions since, and the row that they led to.
    """

    def __init__(self, workspace: Workspace, finder: RowFinder, seed: int, replay_state: bytes) -> None:
        self.memory = memory = workspace.memory
        assert isinstance(memory.job.task.dynamics, PythonEnvDynamics)
        self.dynamics = memory.job.task.dynamics
        self.workspace = workspace
        self.finder = finder
        self.seed = seed
        self.at = workspace.at
        self.address = memory.address(self.at)
        self.generator, self.taken, self.row = json.loads(replay_state or "[null, [], -1]")
        self.base = getattr(self.dynamics.env, "unwrapped", self.dynamics.env)
        self.replayed_exactly = True

    @staticmethod
    def compile(composition: Composition) -> tuple[Any, Any]:
        offer = entry_point(composition, single_steps.offer, int)
        return offer, entry_point(composition, single_steps.answer, float, int, bool, bool)

    def replay_state(self) -> bytes:
        return json.dumps([self.generator, self.taken, self.row], default=np.ndarray.tolist).encode()

    def replay(self) -> None:
        """Bring the environment to where this run left it. If it does not get there, the episode is abandoned."""
        dynamics = self.dynamics
        if self.row == NONE and not self.taken:
            return
        shown = dynamics.reset(self.seed)
        if self.generator is not None:
            self.base.np_random.bit_generator.state = self.generator
            shown = dynamics.reset()
        terminated = truncated = is_over = False
        replayed = 0
        for action in self.taken:
            if is_over:
                break
            observation, _, terminated, truncated, info = dynamics.env.step(dynamics.actions[action])
            shown = observation, info
            is_over = terminated or truncated
            replayed += 1
        ended_early = replayed < len(self.taken) or (is_over and self.memory.run.state[self.at] != NONE)
        if truncated and not terminated and not dynamics.allowed(shown[1]):
            self.replayed_exactly = not ended_early and self.finder.find(shown[0]) == self.row
        else:
            self.replayed_exactly = not ended_early and self.finder.is_at(self.row, *shown, terminated)
        if not self.replayed_exactly:
            dynamics.env.reset(seed=self.seed + int(self.memory.run.steps[self.at]))
            entry_point(self.memory.composition, single_steps.abandon)(self.address)

    def run(self) -> None:
        """Step until the run's budget is spent. What the inner loop uses is in local names, which are quicker."""
        dynamics = self.dynamics
        address = self.address
        actions = dynamics.actions
        offer, answer = self.compile(self.memory.composition)
        step = self._reporting_time(dynamics.env.step) if self.memory.job.problem.semi_markov else dynamics.env.step
        reseeded = self.memory.of(PythonEnvSampler).reseeded
        watches_masks = dynamics.read_late_mask is not None
        rows: dict[Any, int] = {}  # empty until the first outcome has been checked in full
        outcome: Any = None
        row = self.row
        reward = 0.0
        action = offer(address, NONE)
        try:
            while action != single_steps.FINISHED:
                if action == single_steps.EPISODE_OVER:
                    row = self._reset(row == NONE and not self.taken and self.replayed_exactly, reseeded[self.at])
                    action = offer(address, row)
                elif action == single_steps.NEEDS_SPACE:
                    self.workspace.make_room()
                    action = offer(address, NONE)
                elif action == single_steps.BAD_REWARD:
                    raise TabrlError(f"{dynamics.name} gave the reward {reward!r}, which is not a finite number.")
                remember = self.taken.append
                while action >= 0:
                    outcome = step(actions[action])
                    try:
                        observation, reward, terminated, truncated, _ = outcome
                        row = rows[observation]
                    except KeyError, TypeError, ValueError:
                        reward, terminated, truncated = dynamics.read(outcome)
                        if truncated and not terminated and not dynamics.allowed(outcome[4]):
                            row = self._row_without_mask(outcome[0])
                        else:
                            row = self.finder.row_of(outcome[0], outcome[4], terminated)
                        rows = self.finder.rows
                    if watches_masks and outcome[4] and not (terminated or truncated):
                        dynamics.check_late_mask(outcome[4])
                    remember(action)
                    action = answer(address, reward, row, terminated, truncated)
        except Exception as error:
            dynamics.explain(error, outcome)
            raise
        finally:
            self.row = row

    def _row_without_mask(self, observation: object) -> int:
        """An empty mask at a time limit says only that the episode is over, so the state keeps its legal actions."""
        row = self.finder.find(observation)
        return self.finder.row_of(observation, None) if row is None else row

    def _reset(self, is_first: bool, has_own_seed: bool) -> int:
        """Begin an episode, and give its first row."""
        generator = None if is_first else self.base.np_random.bit_generator.state
        seed = int(self.memory.run.dynamics_stream[self.at]) >> 33 if has_own_seed else None
        row = self.finder.row_of(*self.dynamics.reset(self.seed if is_first else seed))
        self.generator = generator
        self.taken = []
        return row

    def _reporting_time(self, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """`step`, which also tells the loop how long it took and who moved."""
        sampler = self.memory.of(PythonEnvSampler)
        durations = sampler.last_duration
        player_signs = sampler.last_player_sign
        turn_signs = sampler.last_turn_sign
        at = self.at
        reported = None

        def timed_step(action: object) -> Any:
            nonlocal reported
            outcome = step(action)
            if (clock := outcome[4][CLOCK] if outcome[4] else [1.0, 1.0, 1.0]) != reported:
                durations[at], player_signs[at], turn_signs[at] = reported = clock
            return outcome

        return timed_step
