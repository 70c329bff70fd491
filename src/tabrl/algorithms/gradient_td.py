"""Off-policy prediction that stays stable with linear features."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from ..core import checks
from ..core.errors import TabrlError
from ..jit.parts import Part
from ..rules import n_step, targets, traces
from ..rules.gradient_td import GradientCorrection
from ..rules.interfaces import Correction, Objective
from .incremental import Approximate
from .problem import ProblemSpec
from .schedules import Rate

LONGEST_HORIZON = 100  # steps, that the default step size of emphatic TD allows for


@dataclass(frozen=True, kw_only=True, repr=False)
class _OffPolicy(Approximate):
    alpha: Any = None

    learns: ClassVar[str] = "v"

    @property
    def takes_coherence(self) -> bool:
        return False

    def correction(self, problem: ProblemSpec) -> Part:
        if problem.average:
            raise TabrlError(f'{type(self).__name__} needs a discount or episodes. With gamma="average", use TD.')
        return targets.Ratios() if problem.off_policy else Correction()

    def divergence_cause(self, problem: ProblemSpec) -> str:
        return "a step size that is too large for these importance sampling ratios. Lower alpha."


@dataclass(frozen=True, kw_only=True, repr=False)
class TDC(_OffPolicy):
    """TD(0) with gradient correction: it descends the projected Bellman error, and so cannot diverge as TD can.

    Args:
        beta: the step size of TDC's second vector of weights. By default it is `alpha`.

    Example:
        tabrl.predict("random_walk", "uniform", tabrl.TDC(alpha=0.05, beta=0.1), gamma=1, episodes=1000)
    """

    beta: float | None = None

    def default_alpha(self, problem: ProblemSpec) -> Rate:
        return self.falling_alpha(problem, 0.1, 0.001, 0.02)

    def objective(self, problem: ProblemSpec) -> Part:
        return Objective()

    def rule(self, problem: ProblemSpec) -> list[Part]:
        learner = GradientCorrection(beta=self.beta or 0, beta_per_alpha=self.beta is None)
        return [learner, targets.StateValueTarget(), self.correction(problem)]


@dataclass(frozen=True, kw_only=True, repr=False)
class EmphaticTD(_OffPolicy):
    """Emphatic TD(λ): each update is weighted by how much the target policy's earlier steps lead to its state.

    Args:
        lam: λ, from 0 to 1.

    Example:
        tabrl.predict("random_walk", "uniform", tabrl.EmphaticTD(alpha=0.005), gamma=1, episodes=1000)
    """

    lam: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("lam", self.lam, 0, 1)

    @property
    def has_backward_traces(self) -> bool:
        return self.lam > 0

    def default_alpha(self, problem: ProblemSpec) -> Rate:
        """The emphasis is about the horizon."""
        share = max(1 - problem.discount, 1 / LONGEST_HORIZON)
        return self.falling_alpha(problem, 0.1 * share, 0.001 * share, 0.02 * share)

    def rule(self, problem: ProblemSpec) -> list[Part]:
        learner: Part = n_step.OneStep()
        if self.lam:
            learner = traces.BackwardView(lam=self.lam, gamma=problem.discount, **traces.ACCUMULATING)
        target = targets.EmphaticTarget(lam=self.lam, largest_coefficient=math.inf, largest_step=0)
        return [learner, target, self.correction(problem)]
