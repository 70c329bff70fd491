"""`check_rule`: tries a rule of a user's own on small tasks whose answers are known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..algorithms import ExplorationRule, QLearning
from ..algorithms.incremental import Incremental
from ..algorithms.schedules import Inverse, Schedule
from ..core.errors import TabrlError
from ..core.records import is_number
from ..core.text import aligned, printable
from ..results.result import Result
from ..sources.mdp import MDP
from .learning import predict, train
from .solving import solve

GAMMA = 0.5
STEPS = 200_000
TOLERANCE = 0.1
MECHANICS = ("runs and stays inside its tables", "counts its visits", "resumes exactly")
VALUES = tuple(
    f"learns the exact values to within {TOLERANCE} {where}"
    for where in ("at terminal states", "with discounting", "across a time limit", "where states differ in actions")
)


@dataclass(frozen=True, repr=False)
class RuleReport:
    """The checks that a rule passed, and those that were left out."""

    name: str
    passed: tuple[str, ...]
    skipped: tuple[str, ...]

    def __repr__(self) -> str:
        rows = [("passed", check) for check in self.passed] + [("skipped", check) for check in self.skipped]
        return f"{printable(self.name)} passes {len(self.passed)} checks.\n{aligned(rows)}"


def check_rule(rule: Any, *, values: bool = True) -> RuleReport:
    """Test a custom rule for common mistakes. It takes a second, once compiled.

    The rule must compile, stay inside its tables, count its visits and resume exactly. On tasks with endings, time
    limits, ties and states that differ in their actions, it must learn the exact values to within 0.1, unless it
    learns a policy. These tasks use a table in place of any features, and the default step size in place of a
    constant one.

    Args:
        rule: an `UpdateRule`, a `TargetRule`, an `ExplorationRule` or a `Schedule`: the class or an instance. Or a
            function that is a step size.
        values: False for a rule that is meant to learn something other than the best policy's values or, with
            `learns = "v"`, the given policy's.

    Returns:
        A report of the checks, to print.

    Raises:
        TabrlError: if the rule cannot be compiled or fails a check. It names each mistake.

    Example:
        print(tabrl.check_rule(MaxminQLearning(tables=4)))
    """
    rule = rule() if isinstance(rule, type) else rule
    algorithm = _as_algorithm(rule)
    name = getattr(rule, "__name__", type(rule).__name__)
    checks_values = values and algorithm.learns != "policy"
    if slips := [*_mechanical_slips(algorithm), *(_wrong_values(algorithm) if checks_values else ())]:
        raise TabrlError("\n- ".join([f"{name} does not pass:", *slips]))
    return RuleReport(name, MECHANICS + VALUES, ()) if checks_values else RuleReport(name, MECHANICS, VALUES)


def _as_algorithm(rule: Any) -> Incremental:
    if isinstance(rule, ExplorationRule):
        return QLearning(explore=rule)
    if isinstance(rule, Schedule) or callable(rule):
        return QLearning(alpha=rule, epsilon=0.5)
    if not isinstance(rule, Incremental):
        raise TabrlError(f"check_rule takes an update rule, an exploration rule or a schedule, not {rule!r}.")
    # Exploration dies away, so that a rule that learns about the policy that acts also comes to the best values.
    falling: Any = {"epsilon": Inverse(power=0.5, scale=10), "explore": None} if hasattr(rule, "epsilon") else {}
    falling = {} if rule.learns == "policy" else falling
    return replace(rule, **falling, **({"features": None} if hasattr(rule, "features") else {}))


def _learn(task: MDP, algorithm: Incremental, steps: int = STEPS, resume: Result | None = None) -> Result:
    call: dict[str, Any] = {"gamma": GAMMA, "steps": steps, "seed": 0, "resume": resume, "progress": False}
    if algorithm.learns == "v":
        # Unless it is given the time limit, predict runs past it.
        return predict(task, "uniform", algorithm, max_steps=task.max_steps, **call)
    return train(task, algorithm, **call)


def _uneven(max_steps: int | None = None) -> MDP:
    """States with two, one and three actions. In each, a neighbouring row holds a better value than its own."""
    return MDP(
        [
            [[(1, 1, 0, False)], [(0.5, 2, 0, False), (0.5, 0, 1, False)]],
            [[(1, 2, -2, False)]],
            [[(1, 0, 1, False)], [(1, 0, 1, False)], [(1, 1, 0, False)]],
        ],
        max_steps=max_steps,
    )


def _mechanical_slips(algorithm: Incremental) -> Iterator[str]:
    task = _uneven(max_steps=30)
    whole = _learn(task, algorithm, 1000)
    if not whole.visits.any():
        yield "It counts no visits, so its step size never falls. Call self.learn or self.step_size for each update."
    same = whole.algorithm  # whose schedules span the whole budget
    resumed = _learn(task, same, 600, _learn(task, same, 400))
    if not (np.array_equal(resumed.v, whole.v) and np.array_equal(resumed.probabilities, whole.probabilities)):
        yield "A resumed run differs from an unbroken one. Something that it needs is declared with cache=True."


def _wrong_values(algorithm: Incremental) -> Iterator[str]:
    if is_number(algorithm.alpha):  # a constant step size leaves more noise than the tolerance allows
        algorithm = replace(algorithm, alpha=Incremental.alpha)
    trials = {
        "Where every step terminates, the value is the reward. Add nothing for the next state of such a step.": MDP(
            [[[(1, 1, 1, True)]], [[(1, 0, 2, True)]]], start=[0.5, 0.5]
        ),
        "Along a chain, later rewards are discounted. Multiply the next value by step.discount.": MDP(
            [[[(1, 1, 0, False)]], [[(1, 2, 0, False)]], [[(1, 2, 4, True)]]]
        ),
        "A time limit is no ending, and nothing crosses it. Bootstrap there, and forget the episode in flush.": MDP(
            [[[(1, 1, 1, False)]], [[(1, 1, -1, False)]]], max_steps=2
        ),
        "States may differ in their actions. Go through a row with self.rows.size and self.rows.pair.": _uneven(),
    }
    for advice, task in trials.items():
        exact = solve(task, gamma=GAMMA, policy="uniform" if algorithm.learns == "v" else None).v
        learned = _learn(task, algorithm).v
        if (errors := np.abs(learned - exact)).max() > TOLERANCE:
            state = int(errors.argmax())
            yield f"It learned {learned[state]:.3g} for a state that is worth {exact[state]:.3g}. {advice}"
            return  # the later tasks hold the earlier ones' traps too
