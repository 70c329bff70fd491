"""Joins a task to an algorithm and a budget. Everything that can be refused is refused here, before any work."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..algorithms import OnlineAlgorithm
from ..algorithms.features import FeatureMatrix
from ..algorithms.problem import LazyPolicies, ListedPolicies, Policies, ProblemSpec
from ..core import checks
from ..core.backend import Backend
from ..core.errors import TabrlError
from ..jit.composition import compose
from ..jit.hashing.fingerprint import fingerprint
from ..jit.parts import Part
from ..rules.interfaces import OPTIONAL_SLOTS, SLOTS, UNLIMITED, RunPart
from ..rules.rows import fixed_width_rows
from ..sources.inputs import Inputs
from ..sources.task import Task
from .budget import Budget
from .loop import Loop

LONGEST_EPISODE = 100_000  # where nothing else would end an episode, and the budget counts episodes


@dataclass
class Job:
    task: Task
    algorithm: OnlineAlgorithm
    problem: ProblemSpec
    budget: Budget
    max_steps: int | None
    identity: str = ""  # of the task and the policies, which a resumed run must share
    notes: dict[str, str] = field(default_factory=dict)
    wrap: Callable[[Part], Part] = lambda part: part  # gives what stands in for each part

    def __post_init__(self) -> None:
        self.gamma = self.problem.gamma
        self.entries = self.algorithm.entries(self.problem)
        self.parts = list(map(self.wrap, [*self._task_parts(), *self.algorithm.parts(self.problem)]))
        added = {part.slot: 0 for part in self.parts if part.slot not in SLOTS}  # for the schedules of a user's rule
        self.composition = compose(self.parts, SLOTS | added, OPTIONAL_SLOTS)
        self.settings = {f"{part.slot}.{name}": value for part in self.parts for name, value in part.settings.items()}
        self.has_values = "values" in self.composition.parts
        self.defers_updates = any(isinstance(part, RunPart) and part.defers_updates for part in self.parts)

    def _task_parts(self) -> list[Part]:
        task = self.task
        sampler = task.dynamics.sampler(task.states)
        if self.algorithm.uses_exploring_starts:
            sampler = task.dynamics.with_exploring_starts(sampler, task.name)
        if self.algorithm.restores_states:
            sampler = task.dynamics.restorable(sampler)
        return [
            Loop(gamma=self.problem.discount, max_steps=self.max_steps or UNLIMITED),
            sampler,
            task.states.indexer(task.dynamics.key),
            task.clock.timer(),
            fixed_width_rows(self.problem.width)() if self.problem.width else task.states.rows(),
        ]

    def setting(self, field_name: str, given: object) -> Any:
        """A field's start or width, which is a number or names a setting of the same part."""
        return self.settings[f"{field_name.partition('.')[0]}.{given}"] if isinstance(given, str) else given

    @cached_property
    def segments(self) -> dict[str, tuple[int, ...]]:
        """For the arrays that are several laid end to end, such as Q and then V, the length of each."""
        indptr = self.problem.indptr
        return {
            "entry": self.entries.lengths(int(indptr[-1]), len(indptr) - 1),
            "weight": self.algorithm.representation.weight_counts(self.entries, self.problem),
        }

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Those that parts name in declaring their fields."""
        indptr = self.problem.indptr
        sizes = {name: sum(lengths) for name, lengths in self.segments.items()}
        columns = self.algorithm.representation.n_columns(self.entries, self.problem)
        sizes |= {"state": len(indptr) - 1, "action": len(self.task.layout.actions), "pair": int(indptr[-1])}
        sizes |= {"weight and spare": sizes["weight"] + 1, "first weight": sizes["weight"] - columns + 1}
        sizes |= {"run": 1, "last column": columns - 1, "last pair": sizes["pair"] - 1}
        return sizes | self.task.dynamics.sizes() | self.task.states.sizes() | self.algorithm.sizes()

    def with_capacity(self, n_states: int) -> Job:
        """The same job, with room for more states."""
        task = replace(self.task, states=replace(self.task.states, capacity=n_states))  # type: ignore[type-var]
        problem = problem_spec(task, self.algorithm, self.gamma, self.budget, self.problem.policies)
        return replace(self, task=task, problem=problem)


def learning_job(
    task: Task,
    algorithm: OnlineAlgorithm,
    gamma: float | str,
    budget: Budget,
    max_steps: object = None,
    policies: Policies | None = None,
) -> Job:
    """A job of control or, with `policies`, of prediction."""
    if gamma == "average":
        task.check_endless()
    limit = episode_limit(task, budget, max_steps, past_time_limit=policies is not None)
    if task.states.uses_ring_buffer and algorithm.state_lookback > LONGEST_EPISODE:  # the buffer holds no more
        if max_steps is not None:
            what = "With features and a rule that waits for the episode's end, max_steps"
            checks.count(what, max_steps, 1, LONGEST_EPISODE)
        limit = min(limit or UNLIMITED, LONGEST_EPISODE)
    if algorithm.uniform_initial is None and not (task.states.is_declared or task.states.uses_ring_buffer):
        raise TabrlError(f"{task.name} finds its states as it goes, so initial must be one number. Or give n_states.")
    problem = problem_spec(task, algorithm, gamma, budget, policies)
    algorithm = algorithm.resolve_defaults(problem)
    if max_steps is None and task.clock.max_steps is None and problem.can_reset and not problem.from_log:
        limit = min(filter(None, (limit, algorithm.default_max_steps(problem.discount))), default=None)
    notes = {**task.notes, **task.dynamics.notes(), **task.states.notes(task.dynamics.key)}
    if isinstance(policies, ListedPolicies) and (example := policies.policy.unsupported_example):
        notes["unsupported"] = f"the policy takes actions that the log never shows ({example}); they count as initial"
    return Job(task, algorithm, problem, budget, limit, _identity(task, policies), notes)


def _identity(task: Task, policies: Policies | None) -> str:
    identity = task.dynamics.identity
    if isinstance(policies, ListedPolicies):
        return hashlib.sha256(identity.encode() + policies.target.tobytes() + policies.behavior.tobytes()).hexdigest()
    if isinstance(policies, LazyPolicies):
        return fingerprint([identity, [policy and policy.definition() for policy in policies]])
    return identity


def problem_spec(
    task: Task, algorithm: OnlineAlgorithm, gamma: float | str, budget: Budget, policies: Policies | None
) -> ProblemSpec:
    return ProblemSpec(
        gamma=gamma,
        layout=task.layout,
        indptr=task.states.indptr,
        places=task.states.places,
        policies=policies,
        from_log=task.dynamics.backend is Backend.REPLAY,
        span=budget.span,
        can_reset=task.dynamics.backend is not Backend.AGENT,
        semi_markov=task.clock.semi_markov,
        two_player=task.clock.two_player,
        afterstates=task.states.afterstates,
        box=task.box,
        is_continuous=task.states.uses_ring_buffer,
        width=task.states.width if algorithm.specializes_width else 0,
    )


def adapt_task(task: Task, algorithm: OnlineAlgorithm, max_steps: object = None, predicting: bool = False) -> Task:
    """`task` with the kind of state space that the algorithm's representation needs."""
    features = algorithm.representation.features
    uses_afterstates = task.has_afterstates and algorithm.uses_afterstates and not predicting
    if not task.states.is_declared and features is not None and not isinstance(features, FeatureMatrix):
        limit = episode_limit(task, Budget("steps", 0), max_steps, past_time_limit=predicting)
        simulator = task.dynamics.simulator if uses_afterstates else None
        inputs = Inputs(features, simulator, takes_arrays=task.dynamics.backend is Backend.EQUATIONS)
        return task.with_ring_buffer(int(min(algorithm.state_lookback, limit or UNLIMITED, LONGEST_EPISODE)), inputs)
    if task.states.is_declared:
        return task.with_afterstates() if uses_afterstates else task
    if task.states.bounds is not None:
        raise TabrlError(
            f"{task.name} has a Box of observations, and a table needs states that repeat. Leave out the algorithm, "
            "give it features=tabrl.Tiles(), or cut the Box into bins with tabrl.discretize(env, bins)."
        )
    if features is not None:
        raise TabrlError(
            f"A matrix of features needs listed states, and {task.name} finds its own. Give n_states, or a function."
        )
    return task.with_afterstates() if uses_afterstates else task


def episode_limit(task: Task, budget: Budget, max_steps: object, past_time_limit: bool = False) -> int | None:
    """Prediction runs `past_time_limit`: its values are those of the task with none, and a cut tail is only a guess."""
    if task.dynamics.logged_steps is not None:
        if max_steps is not None:
            raise TabrlError("A log's episodes end where it says. Leave out max_steps.")
        return None
    if max_steps is not None:
        return checks.count("max_steps", max_steps)
    if (own := task.clock.max_steps) is not None:
        return max(own, LONGEST_EPISODE) if past_time_limit else own
    return LONGEST_EPISODE if budget.amount and budget.unit == "episodes" else None
