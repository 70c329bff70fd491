"""Joins a task to an algorithm and a budget. Everything that can be refused is refused here, before any work."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algorithms import Algorithm, Batch, Recipe, Role, uses
from ..core import checks, policies
from ..core.errors import TabrlError
from ..core.policies import Policy
from ..rules.alias import make_dice
from ..rules.exploration import GivenPolicy
from ..rules.targets import SampledTarget
from ..sources.replay import ReplayTask
from ..sources.stepped import SteppedTask
from ..sources.task import Task

UNLIMITED = 2**61
LONGEST_EPISODE = 100_000  # where nothing else would end an episode, and the budget counts episodes


@dataclass(frozen=True)
class Budget:
    """How much each run does. `scale` turns an amount of `unit` into what the kernel counts."""

    unit: str  # "steps", "episodes" or "passes"
    amount: int
    scale: int = 1
    first_span: tuple[int, str] | None = None  # of the call that a resumed run began with

    @classmethod
    def of(cls, task: Task, episodes: Any = None, steps: Any = None, passes: Any = None, cost: int = 1) -> "Budget":
        """The budget given, or one that suits the task, where each step costs `cost` updates."""
        if isinstance(task, ReplayTask):
            if episodes is not None or steps is not None:
                raise TabrlError("A log holds its own episodes and steps. Say how often to replay it with passes.")
            usual = max(1, task.usual_steps // task.log.n_steps // cost)
            most = checks.LARGEST_COUNT // task.log.n_steps
            return cls("passes", usual if passes is None else checks.count("passes", passes, 1, most), task.log.n_steps)
        if passes is not None:
            raise TabrlError(f"passes replays a log, and {task.name} is not one. Give episodes or steps.")
        if episodes is not None and steps is not None:
            raise TabrlError("The budget is episodes or steps. Give one of them; max_steps limits each episode.")
        if episodes is not None:
            return cls("episodes", checks.count("episodes", episodes))
        usual = task.usual_steps if isinstance(task, SteppedTask) else max(1000, task.usual_steps // cost)
        return cls("steps", usual if steps is None else checks.count("steps", steps))

    @property
    def clock(self) -> str:
        return "episode" if self.unit == "episodes" else "step"

    @property
    def span(self) -> tuple[int, str]:
        """What a schedule with no length of its own stretches over."""
        return self.first_span or (self.amount * self.scale, self.clock)


@dataclass(frozen=True)
class Job:
    task: Task
    algorithm: Any
    gamma: float | str
    budget: Budget
    max_steps: int | None
    recipe: Recipe
    entries: str = ""  # what the table holds: "q", "v", "qv" or nothing
    target: Policy | None = None  # in prediction
    off_policy: bool = False
    identity: str = ""
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def sizes(self) -> dict[str, int]:
        first = self.task.indptr
        n_states, n_pairs = len(first) - 1, int(first[-1])
        entry = n_pairs * ("q" in self.entries) + n_states * ("v" in self.entries)
        return {"state": n_states, "pair": n_pairs, "entry": entry, "word": self.task.words}


def control(task: Task, algorithm: Any, gamma: float | str, budget: Budget, max_steps: Any = None) -> Job:
    role = Role(False, False, isinstance(task, ReplayTask), gamma == "average", budget.span)
    algorithm = checked(algorithm).settled(role)
    limit = _limit(task, budget, max_steps, task.max_steps)
    recipe = _world(task, gamma, limit) + algorithm.recipe(role)
    if getattr(algorithm, "exploring_starts", False):
        recipe += uses(**task.exploring_starts())
    notes = _log_notes(task)
    return Job(
        task, algorithm, gamma, budget, limit, recipe, algorithm.entries(role), identity=task.identity, notes=notes
    )


def prediction(
    task: Task,
    policy: Any,
    algorithm: Any,
    gamma: float | str,
    budget: Budget,
    max_steps: Any = None,
    behavior: Any = None,
    actions: Iterable[Any] | None = None,
) -> Job:
    replaying, algorithm = isinstance(task, ReplayTask), checked(algorithm)
    if isinstance(task, ReplayTask):
        target, arrays, off_policy = _logged_policies(task, policy, algorithm, actions)
    else:
        target, arrays, off_policy = given_policies(task, policy, behavior)
    role = Role(True, off_policy, replaying, gamma == "average", budget.span)
    algorithm = algorithm.settled(role)
    # Values are those of the task with no time limit, and a cut episode's tail is only a guess, so episodes run on.
    limit = _limit(task, budget, max_steps, task.max_steps and max(task.max_steps, LONGEST_EPISODE))
    recipe = _world(task, gamma, limit) + prediction_recipe(algorithm, role, task.indptr, arrays)
    identity = hashlib.sha256(task.identity.encode() + arrays["target"].tobytes() + arrays["behavior"].tobytes())
    notes = _log_notes(task)
    if target.stray:
        notes["unsupported"] = (
            f"the policy takes actions that the log never shows ({target.stray}); they count as initial"
        )
    entries = algorithm.entries(role)
    return Job(task, algorithm, gamma, budget, limit, recipe, entries, target, off_policy, identity.hexdigest(), notes)


def watching(task: Task, policy: Any, watcher: Recipe, gamma: float, episodes: Any, max_steps: Any = None) -> Job:
    """`policy` acts within the task's time limit, and `watcher` takes the place of a learner."""
    budget, (target, arrays, _) = Budget.of(task, episodes), given_policies(task, policy, None)
    limit = _limit(task, budget, max_steps, task.max_steps)
    return Job(
        task,
        None,
        gamma,
        budget,
        limit,
        _world(task, gamma, limit) + watcher + uses(GivenPolicy, initial=0, **arrays),
        "",
        target,
    )


def cost(algorithm: Any) -> int:
    """Roughly how many updates' work one step takes."""
    return 1 + getattr(algorithm, "planning", 0) + int(min(getattr(algorithm, "n", None) or 0, 1000)) // 4


def checked(algorithm: Any) -> Algorithm:
    if isinstance(algorithm, Algorithm):
        return algorithm
    if isinstance(algorithm, Batch):
        raise TabrlError("Batch learns from a log. Make one with read_log or record, or use QLearning here.")
    called = f"{algorithm.__name__}()" if isinstance(algorithm, type) else "Sarsa(alpha=0.1)"
    raise TabrlError(f"algorithm must be one of tabrl's, such as tabrl.{called}, not {algorithm!r}.")


def prediction_recipe(algorithm: Algorithm, role: Role, first: NDArray[Any], arrays: dict[str, Any]) -> Recipe:
    recipe = algorithm.recipe(role) + uses(n_pairs=int(first[-1]), **arrays)
    if SampledTarget in recipe.parts:
        recipe += uses(target_dice=make_dice(first, arrays["target"]))
    if "capped" in recipe.values:  # V-trace keeps α ρ at or below 1
        largest = arrays["largest_ratio"] * recipe.values["capped"]
        recipe += uses(largest_alpha=1 / np.maximum(largest, 1e-300))
    return recipe


def given_policies(task: Task, policy: Any, behavior: Any) -> tuple[Policy, dict[str, Any], bool]:
    """π, the arrays of π and μ, and whether they differ."""
    layout = task.layout
    target = policies.on_task(policy, layout, task.live)
    pi = target.probability
    mu = pi if behavior is None else policies.on_task(behavior, layout, task.live, "behavior").probability
    if (never := (pi > 0) & (mu == 0) & task.live[layout.state]).any():
        raise TabrlError(_unsupported(layout.describe(np.argmax(never)), "the behavior never does"))
    ratio = np.divide(pi, mu, out=np.zeros(len(pi)), where=mu > 0)
    arrays = {"target": pi, "behavior": mu, "largest_ratio": layout.reduce(np.maximum, ratio)}
    arrays["behavior_dice"] = make_dice(layout.indptr, mu)
    return target, arrays, bool((np.abs(pi - mu) > 1e-12)[task.live[layout.state]].any())


def _logged_policies(
    task: ReplayTask, policy: Any, algorithm: Algorithm, actions: Iterable[Any] | None
) -> tuple[Policy, dict[str, Any], bool]:
    layout, log, mu = task.layout, task.log, task.behavior
    if policy is None:
        target = Policy(layout, mu.baseline(layout), np.zeros(len(layout.states)), None)
    else:
        target = policies.on_log(policy, layout, actions)
    ratio = target.probability[log.pair] / mu.per_step
    off_policy = policy is not None and bool((np.abs(ratio - 1) > 1e-9).any())
    if target.stray and off_policy and algorithm.needs_ratios() and not task.may_take_unlogged(target):
        raise TabrlError(_unsupported(target.stray, "the log never does"))
    largest = np.zeros(len(layout.states))
    np.maximum.at(largest, layout.state[log.pair], ratio)
    return target, {"target": task.spread(target), "behavior": mu.per_pair, "largest_ratio": largest}, off_policy


def _unsupported(where: str, never: str) -> str:
    return f"The policy takes {where}, and {never}, so its value cannot be learned. Give a policy that it covers."


def _limit(task: Task, budget: Budget, max_steps: Any, own: int | None) -> int | None:
    if isinstance(task, ReplayTask):
        if max_steps is not None:
            raise TabrlError("A log's episodes end where it says. Leave out max_steps.")
        return None
    if max_steps is not None:
        return checks.count("max_steps", max_steps)
    return own or (LONGEST_EPISODE if budget.unit == "episodes" else None)


def _world(task: Task, gamma: float | str, limit: int | None) -> Recipe:
    if gamma == "average":
        task.check_endless()
    values: dict[str, Any] = {} if isinstance(task, ReplayTask) else {"max_steps": limit or UNLIMITED}
    values |= {"indptr": task.indptr, "all_tied": -np.diff(task.indptr), "gamma": 1.0 if gamma == "average" else gamma}
    return Recipe((task.world,), task.values() | values)


def _log_notes(task: Task) -> dict[str, str]:
    if not isinstance(task, ReplayTask):
        return {}
    notes = {"behavior": f"from {task.behavior.origin}"}
    if unknown := np.count_nonzero(task.log.unknown):
        notes["unknown"] = f"{unknown:,} steps lead to a state that is never acted in, which keeps its initial value"
    return notes
