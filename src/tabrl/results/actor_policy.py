"""The base of the policies that work out their action from the state itself, and so need no table in a rollout."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

from ..algorithms.rollout import ActorRollout, CompiledPolicy
from ..core.codes import NONE
from ..core.layout import plain
from ..rules.interfaces import Learner
from ..rules.recorders import StepRecorder
from ..sources.dynamics.checked_functions import no_legal_action
from ..sources.dynamics.python_env import PythonEnvDynamics
from ..sources.parts.actors import Actor, OnlyPair
from ..sources.state_spaces import CachedStates
from ..sources.task import Task
from .best_action import Legality


class ActorPolicy(CompiledPolicy):
    @abstractmethod
    def position(self, state: object, legality: Legality) -> int:
        """That of its action, in Python. It is NONE if no action is legal."""

    @abstractmethod
    def actor(self, task: Task, **settings: Any) -> Actor:
        """The part that does the same for a compiled simulator. `settings` are those that the task decides."""

    def listing_actor(self, task: Task, **settings: Any) -> Actor | None:
        """One for a rollout that keeps its states, if there is one."""
        return None

    def rollout_on(self, task: Task, recorder: Learner) -> tuple[Task, ActorRollout] | None:
        dynamics = task.dynamics
        legality = Legality.of(dynamics.simulator, self.actions.part_sizes)
        lists_states = isinstance(recorder, StepRecorder)
        cached = replace(task, states=CachedStates(self.actions))

        def act(state: object) -> int:
            if (position := self.position(state, legality)) == NONE:
                raise no_legal_action(plain(state))
            return position

        if isinstance(dynamics, PythonEnvDynamics):
            if lists_states or dynamics.has_masks:  # a mask may change between visits
                return None
            return cached, ActorRollout(recorder=recorder, actor=OnlyPair(), act=act)
        if dynamics.key is None or (lists_states and task.is_continuous):
            return None
        part = (self.listing_actor if lists_states else self.actor)(
            task, numbers=dynamics.key.records(), has_legal=legality.of_actions, has_legal_choice=legality.of_choices
        )
        if part is None:
            return None
        algorithm = ActorRollout(recorder=recorder, actor=part, act=act, actor_sizes=part.sizes())
        return task if lists_states else cached, algorithm
