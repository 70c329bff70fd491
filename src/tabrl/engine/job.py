"""Joins a task to an algorithm and a budget. Everything that can be refused is refused here, before any work."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..algorithms import Algorithm, AskedPolicies, Batch, GivenPolicies, Purpose, Watching, WatchingGreedy
from ..core import checks
from ..core.errors import TabrlError
from ..core.policies import Policy
from ..jit.composition import compose
from ..jit.hashing.fingerprint import fingerprint
from ..jit.parts import Part
from ..results.continuous import ContinuousResult
from ..rules.interfaces import SLOTS, UNLIMITED, Credit, Target
from ..rules.rows import even_rows
from ..sources.slots import SlotTask
from ..sources.task import Task
from .budget import Budget
from .loop import Loop

LONGEST_EPISODE = 100_000  # where nothing else would end an episode, and the budget counts episodes


@dataclass
class Job:
    task: Task
    algorithm: Algorithm
    purpose: Purpose
    budget: Budget
    max_steps: int | None
    identity: str = ""  # of the task and the policies, which a resumed run must share
    notes: dict[str, str] = field(default_factory=dict)
    adapted: Callable[[Part], Part] = lambda part: part  # what stands in for each part

    def __post_init__(self) -> None:
        task, algorithm, purpose = self.task, self.algorithm, self.purpose
        world = task.tailored_world if algorithm.tailored else task.world
        parts = [
            Loop(gamma=purpose.discount, max_steps=self.max_steps or UNLIMITED),
            world(**task.values() | (task.exploring_starts() if algorithm.starts_anywhere else {})),
            even_rows(purpose.width)() if purpose.width else task.rows_part(),
            *algorithm.parts(purpose),
        ]
        self.parts = parts = list(map(self.adapted, parts))
        self.gamma, self.entries = purpose.gamma, algorithm.entries(purpose)
        self.composition = compose(parts, SLOTS)
        self.settings = {f"{part.slot}.{name}": value for part in parts for name, value in part.settings.items()}

    @property
    def target(self) -> Policy | None:
        """In prediction, where the states are declared."""
        return self.purpose.given.policy if isinstance(self.purpose.given, GivenPolicies) else None

    def setting(self, field_name: str, given: Any) -> Any:
        """A field's start or width, which is a number or names a setting of the same part."""
        return self.settings[f"{field_name.partition('.')[0]}.{given}"] if isinstance(given, str) else given

    @cached_property
    def sizes(self) -> dict[str, int]:
        n_states, n_pairs = len(self.task.indptr) - 1, int(self.task.indptr[-1])
        n_entries = n_pairs * ("q" in self.entries) + n_states * ("v" in self.entries)
        sizes = {"state": n_states, "action": len(self.task.layout.actions), "pair": n_pairs, "entry": n_entries}
        return (
            sizes
            | {"weight": n_entries, "weight and spare": n_entries + 1}
            | self.task.sizes()
            | self.algorithm.sizes(self.purpose)
        )

    def grown(self, n_states: int) -> Job:
        """The same job, with room for more states."""
        task = self.task.grown(n_states)  # type: ignore[attr-defined]
        purpose = _purpose(task, self.algorithm, self.gamma, self.budget, self.purpose.given)
        return replace(self, task=task, purpose=purpose)

    @property
    def may_never_end(self) -> bool:
        """Whether a run may spend its budget in one episode, as far as is known beforehand."""
        limited = self.max_steps is not None and self.max_steps < self.budget.amount
        return self.budget.unit == "steps" and not (limited or self.task.terminates or self.algorithm.stops_itself)

    @property
    def defers_updates(self) -> bool:
        parts: Any = self.composition.parts
        return parts["credit"].flush is not Credit.flush or parts["target"].close is not Target.close


def build(
    task: Task,
    algorithm: Any,
    gamma: float | str,
    budget: Budget,
    max_steps: Any = None,
    given: GivenPolicies | AskedPolicies | None = None,
) -> Job:
    """A job of control or, where policies are `given`, of prediction."""
    if gamma == "average":
        task.check_endless()
    algorithm = checked(algorithm)
    limit = _limit(task, budget, max_steps, runs_on=given is not None and not isinstance(algorithm, Watching))
    if task.in_slots and algorithm.reach > LONGEST_EPISODE:  # it has no more slots
        if max_steps is not None:
            checks.count(
                "With tiles and a rule that waits for the episode's end, max_steps", max_steps, 1, LONGEST_EPISODE
            )
        limit = min(limit or UNLIMITED, LONGEST_EPISODE)
    if algorithm.level is None:
        task.check_initial()
    purpose = _purpose(task, algorithm, gamma, budget, given)
    algorithm = algorithm.settled(purpose)
    identity, notes = task.identity, task.notes()
    if isinstance(given, GivenPolicies):
        identity = hashlib.sha256(identity.encode() + given.target.tobytes() + given.behavior.tobytes()).hexdigest()
        if stray := given.policy.stray:
            notes["unsupported"] = f"the policy takes actions that the log never shows ({stray}); they count as initial"
    elif given is not None and not isinstance(algorithm, Watching):
        identity = fingerprint([identity, [policy and policy.sources() for policy in given]])
    return Job(task, algorithm, purpose, budget, limit, identity, notes)


def _purpose(task: Task, algorithm: Algorithm, gamma: float | str, budget: Budget, given: Any) -> Purpose:
    return Purpose(
        gamma=gamma,
        layout=task.layout,
        indptr=task.indptr,
        places=task.places,
        given=given,
        replaying=task.logged_steps is not None,
        span=budget.span,
        may_cut=task.can_restart,
        timed=task.world.clocked,
        box=task.box,
        in_slots=task.in_slots,
        width=task.width if algorithm.tailored else 0,
    )


def suited(task: Task, algorithm: Algorithm, max_steps: Any = None, predicting: bool = False) -> Task:
    """`task` with the kind of rows that the algorithm needs."""
    watches = isinstance(algorithm, Watching)
    if task.finds_states and (algorithm.tiles or (watches and task.is_continuous)):
        limit = _limit(task, Budget("steps", 0), max_steps, runs_on=predicting)
        return SlotTask(task, int(min(algorithm.reach, limit or UNLIMITED, LONGEST_EPISODE)) + 3)
    if task.bounds is not None:
        raise TabrlError(
            f"{task.name} has a Box of observations, and a table needs states that repeat. Leave out the algorithm, "
            "give it features=tabrl.Tiles(), or cut the Box into bins with tabrl.discretize(env, bins)."
        )
    if task.finds_states and task.can_restart and getattr(algorithm, "features", None) is not None:
        raise TabrlError(
            f"A matrix of features needs listed states, and {task.name} finds its own. Give n_states, or Tiles."
        )
    return task


def watching(task: Task, policy: Any, watcher: Credit, gamma: float, episodes: Any, max_steps: Any = None) -> Job:
    """`policy` acts within the task's time limit, and `watcher` takes the place of a learner."""
    budget = Budget.of(task, episodes)
    if task.finds_states and isinstance(policy, ContinuousResult) and policy.is_greedy_on(task.layout.actions):
        greedy = WatchingGreedy(watcher=watcher, features=policy.algorithm.tiles, learned=policy.one_run().weights)
        task = suited(task, greedy)
        policy.check_dimensions(task.box().dimensions)
        return build(task, greedy, gamma, budget, max_steps)
    task = suited(task, algorithm := Watching(watcher=watcher))
    return build(task, algorithm, gamma, budget, max_steps, task.policies(policy))


def checked(algorithm: Any) -> Algorithm:
    if isinstance(algorithm, Algorithm):
        return algorithm
    if isinstance(algorithm, Batch):
        raise TabrlError("Batch learns from a log. Make one with read_log or record, or use QLearning here.")
    called = f"{algorithm.__name__}()" if isinstance(algorithm, type) else "Sarsa(alpha=0.1)"
    raise TabrlError(f"algorithm must be one of tabrl's, such as tabrl.{called}, not {algorithm!r}.")


def _limit(task: Task, budget: Budget, max_steps: Any, runs_on: bool) -> int | None:
    """Predicted values are those of the task with no time limit, and a cut episode's tail is only a guess."""
    if task.logged_steps is not None:
        if max_steps is not None:
            raise TabrlError("A log's episodes end where it says. Leave out max_steps.")
        return None
    if max_steps is not None:
        return checks.count("max_steps", max_steps)
    if task.max_steps is not None:
        return max(task.max_steps, LONGEST_EPISODE) if runs_on else task.max_steps
    return LONGEST_EPISODE if budget.amount and budget.unit == "episodes" else None
