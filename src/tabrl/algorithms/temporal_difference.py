"""The rules that bootstrap."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..jit.parts import Part
from ..rules import n_step, targets, traces
from ..rules.interfaces import Correction
from .features import NTuples
from .incremental import Approximate, Control, Incremental, unbounded_ratios
from .problem import Entries, Memory, ProblemSpec, RewardStats
from .schedules import Exponential, Linear, Rate


@dataclass(frozen=True, kw_only=True, repr=False)
class Bootstrapping(Incremental):
    """A rule that looks one step ahead, `n` steps, or by λ.

    Args:
        n: how many rewards to take before bootstrapping.
        lam: λ, from 0 to 1, in place of `n`.
        view: how λ is applied: "backward", "forward" or "offline".
        trace: "dutch", "accumulating" or "replacing". By default dutch, or accumulating when offline.
    """

    n: int | None = None
    lam: float | None = None
    view: str = "backward"
    trace: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("view", self.view, ("backward", "forward", "offline"))
        if self.trace is not None:
            checks.choice("trace", self.trace, ("dutch", "accumulating", "replacing"))
        if self.n is not None:
            checks.count("n", self.n)
        if self.lam is None:
            if self.view != "backward" or self.trace not in (None, "dutch"):
                raise TabrlError("view and trace say how λ is applied. Give lam as well, or leave them out.")
            return
        checks.number("lam", self.lam, 0, 1)
        if self.n is not None:
            raise TabrlError("n and lam are two ways to look ahead. Give n for n-step returns, or lam for λ-returns.")
        if (self.view, self.trace) == ("offline", "dutch"):
            raise TabrlError('Dutch traces are online. With view="offline", use trace="accumulating" or "replacing".')
        if (self.view, self.trace) == ("forward", "replacing"):
            raise TabrlError('The forward view keeps no traces. For trace="replacing", use view="backward".')

    @property
    def one_step(self) -> bool:
        return self.n in (None, 1) and not self.lam and self.view == "backward"

    @property
    def has_traces(self) -> bool:
        return not self.one_step and self.n is None and self.view != "forward"

    @property
    def cost(self) -> int:
        return 1 + int(min(self.n or 0, 1000)) // 4

    @property
    def state_lookback(self) -> float:
        return math.inf if self.view == "forward" else self.n or 1

    @property
    def has_backward_traces(self) -> bool:
        return self.has_traces and self.view == "backward"

    def updater_part(self, problem: ProblemSpec, *, true_online: bool = False) -> Part:
        if self.one_step:
            return n_step.OneStep()
        if self.n is not None:
            return n_step.NSteps(n=self.n)
        if problem.average and self.view != "backward":
            raise TabrlError(f'view="{self.view}" waits for an episode to end. With gamma="average", use "backward".')
        if self.view == "forward":
            return n_step.ForwardView(lam=self.lam)
        trace = self.trace or ("dutch" if self.view == "backward" else "accumulating")
        view = traces.BackwardView if self.view == "backward" else traces.OfflineView
        keep = trace != "replacing"
        dutch = trace == "dutch"
        return view(lam=self.lam, gamma=problem.discount, keep=keep, dutch=dutch, true_online=dutch and true_online)

    def bounds(self, stats: RewardStats, memory: Memory, problem: ProblemSpec) -> tuple[Any, Any]:
        lowest, highest = super().bounds(stats, memory, problem)
        if not self.has_traces:
            return lowest, highest
        # A blow-up swings both ways. Learning then mends the values that are too high, and never revisits the others.
        tighter = np.minimum(-lowest, highest)
        seen = memory.of(traces.Traces)
        swung = (seen.peak > highest) | (seen.trough < lowest)
        return np.where(swung, -tighter, lowest), np.where(swung, tighter, highest)

    def divergence_cause(self, problem: ProblemSpec) -> str:
        if self.view == "offline":
            return 'view="offline", where one episode\'s step sizes add up. Lower alpha, or go online.'
        if self.trace == "accumulating":
            return 'accumulating traces with this alpha. Lower alpha or lam, or use trace="dutch".'
        return super().divergence_cause(problem)


@dataclass(frozen=True, kw_only=True, repr=False)
class TD(Bootstrapping, Approximate, Control):
    """Temporal-difference prediction of V: TD(0), n-step TD and TD(λ).

    In `train`, it learns the values of a simulator's afterstates under the greedy policy.

    Args:
        importance: the off-policy correction: "v-trace", "per-decision" or "ordinary".

    Example:
        tabrl.predict("random_walk", "uniform", tabrl.TD(alpha=0.1, lam=0.8), gamma=1, episodes=100)
    """

    importance: str = "v-trace"

    learns: ClassVar[str] = "v"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("importance", self.importance, ("v-trace", "per-decision", "ordinary"))
        if self.importance == "ordinary" and self.lam is not None:
            raise TabrlError('importance="ordinary" has no λ form. Use n, or importance="per-decision" or "v-trace".')

    def entries(self, problem: ProblemSpec) -> Entries:
        return Entries(q=not problem.predicting, v=problem.predicting)

    def with_defaults(self, problem: ProblemSpec) -> Self:
        if not problem.predicting and problem.afterstates is None:
            raise TabrlError(
                "TD learns the values of a given policy. Use it in predict, train Sarsa, or give the Simulator an "
                "afterstate."
            )
        return super().with_defaults(problem)

    def default_epsilon(self, problem: ProblemSpec) -> Rate | None:
        if not isinstance(self.features, NTuples):
            return super().default_epsilon(problem)
        # Self-play needs random moves throughout. Alone, chance usually explores, and one can ruin a long game.
        return Linear(0.2, 0.05) if problem.two_player else Exponential(0.05, 0, 0.99995, per="step")

    def rule(self, problem: ProblemSpec) -> list[Part]:
        if not problem.predicting:
            return [self.updater_part(problem), targets.QLearningTarget(), Correction()]
        if not problem.off_policy:
            return [self.updater_part(problem, true_online=True), targets.StateValueTarget(), Correction()]
        if self.importance == "ordinary":
            return [n_step.OrdinaryNSteps(n=self.n or 1), targets.StateValueTarget(), targets.Ratios()]
        capped = self.importance == "v-trace"
        target = targets.OffPolicyStateValueTarget(
            largest_coefficient=1 if capped else math.inf,
            largest_step=self.representation.largest_alpha if capped else 0,
        )
        return [self.updater_part(problem), target, targets.Ratios()]

    def bounds(self, stats: RewardStats, memory: Memory, problem: ProblemSpec) -> tuple[Any, Any]:
        if self.importance == "ordinary" and problem.off_policy:
            return -np.inf, np.inf  # a return times its ratios may be anything
        return super().bounds(stats, memory, problem)

    def divergence_cause(self, problem: ProblemSpec) -> str:
        ratios = None if self.representation.has_features else unbounded_ratios(self.importance)
        return ratios or super().divergence_cause(problem)


@dataclass(frozen=True, kw_only=True, repr=False)
class Sarsa(Bootstrapping, Approximate, Control):
    """On-policy TD control: bootstraps from the action that is taken next.

    Example:
        tabrl.train("CliffWalking-v1", tabrl.Sarsa(alpha=0.5, epsilon=0.1), episodes=500)
    """

    def rule(self, problem: ProblemSpec) -> list[Part]:
        if problem.off_policy:
            raise TabrlError("Sarsa learns about the policy that acts. To learn about another, use ExpectedSarsa.")
        return [self.updater_part(problem, true_online=True), targets.SarsaTarget(), Correction()]


@dataclass(frozen=True, kw_only=True, repr=False)
class ExpectedSarsa(Bootstrapping, Approximate, Control):
    """Expected Sarsa: bootstraps from the next state's mean action value under the policy.

    Args:
        importance: the off-policy correction. ExpectedSarsa has "retrace", "tree" and "per-decision"; TD "v-trace",
            "per-decision" and "ordinary"; MonteCarlo "weighted", "ordinary" and "per-decision".

    Example:
        tabrl.train("CliffWalking-v1", tabrl.ExpectedSarsa(alpha=0.5, epsilon=0.1, n=4), episodes=500)
    """

    importance: str = "retrace"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("importance", self.importance, ("retrace", "tree", "per-decision"))

    @property
    def needs_ratios(self) -> bool:
        return not self.one_step and self.importance != "tree"

    def rule(self, problem: ProblemSpec) -> list[Part]:
        cap = 1 if self.importance == "retrace" else math.inf
        target = targets.ExpectedSarsaTarget(tree_backup=self.importance == "tree", largest_coefficient=cap)
        corrected = self.needs_ratios and (problem.off_policy or problem.from_log)
        return [self.updater_part(problem), target, targets.Ratios() if corrected else Correction()]

    def divergence_cause(self, problem: ProblemSpec) -> str:
        ratios = None if self.representation.has_features else unbounded_ratios(self.importance)
        return ratios or super().divergence_cause(problem)


@dataclass(frozen=True, kw_only=True, repr=False)
class QLearning(Bootstrapping, Approximate, Control):
    """Off-policy TD control: bootstraps from the best next action.

    With `lam` it is Watkins's Q(λ). In `predict`, it bootstraps from an action drawn from the given policy.

    Example:
        tabrl.train("CliffWalking-v1", tabrl.QLearning(alpha=0.5, epsilon=0.1), episodes=500)
    """

    @property
    def needs_ratios(self) -> bool:
        return False

    def rule(self, problem: ProblemSpec) -> list[Part]:
        if problem.predicting and not self.one_step:
            raise TabrlError("In predict, QLearning takes one step only. For n or lam, use ExpectedSarsa.")
        if not problem.predicting:
            return [self.updater_part(problem), targets.QLearningTarget(), Correction()]
        return [n_step.OneStep(), targets.SampledTarget(), Correction()]


@dataclass(frozen=True, kw_only=True, repr=False)
class DoubleQLearning(Control):
    """Two tables that value each other's best action, which removes the upward bias of the max.

    Example:
        tabrl.train("CliffWalking-v1", tabrl.DoubleQLearning(alpha=0.5, epsilon=0.1), episodes=500)
    """

    def rule(self, problem: ProblemSpec) -> list[Part]:
        self._only_in_train(problem)
        return [n_step.DoubleQLearning(initial=self.initial_weights(problem)), targets.QLearningTarget(), Correction()]
