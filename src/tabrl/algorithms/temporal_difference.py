"""The rules that bootstrap."""

import math
from dataclasses import dataclass
from typing import ClassVar

from ..core import checks
from ..core.errors import TabrlError
from ..rules import credit, targets, traces
from .base import Acting, Algorithm
from .recipe import Recipe, Role, uses


@dataclass(frozen=True, kw_only=True, repr=False)
class Bootstrapping(Algorithm):
    """A rule that looks one step ahead, `n` steps, or by λ. `trace` is "dutch", or "accumulating" when offline."""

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

    def credit(self, role: Role, *, true_online: bool = False) -> Recipe:
        if self.one_step:
            return uses(credit.OneStep)
        if self.n is not None:
            return uses(credit.NSteps, n=self.n)
        if role.average and self.view != "backward":
            raise TabrlError(f'view="{self.view}" waits for an episode to end. With gamma="average", use "backward".')
        if self.view == "forward":
            return uses(credit.ForwardView, lam=self.lam)
        trace = self.trace or ("dutch" if self.view == "backward" else "accumulating")
        view = traces.BackwardView if self.view == "backward" else traces.OfflineView
        dutch = trace == "dutch"
        return uses(
            view, lam=self.lam, keep=trace != "replacing", keep_per_alpha=dutch, true_online=dutch and true_online
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class TD(Bootstrapping):
    """Temporal-difference prediction of V: TD(0), n-step TD and TD(λ). `importance` applies off-policy."""

    importance: str = "v-trace"

    learns: ClassVar[str] = "v"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("importance", self.importance, ("v-trace", "per-decision", "ordinary"))
        if self.importance == "ordinary" and self.lam is not None:
            raise TabrlError('importance="ordinary" has no λ form. Use n, or importance="per-decision" or "v-trace".')

    def rule(self, role: Role) -> Recipe:
        if not role.off_policy:
            return self.credit(role, true_online=True) + uses(targets.StateValues)
        if self.importance == "ordinary":
            return uses(credit.OrdinaryNSteps, targets.StateValues, targets.Ratios, n=self.n or 1)
        capped = self.importance == "v-trace"
        return self.credit(role) + uses(
            targets.CorrectedStateValues, largest_link=1 if capped else math.inf, capped=capped
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Sarsa(Bootstrapping, Acting):
    """On-policy TD control: bootstraps from the action that is taken next."""

    def rule(self, role: Role) -> Recipe:
        if role.off_policy:
            raise TabrlError("Sarsa learns about the policy that acts. To learn about another, use ExpectedSarsa.")
        return self.credit(role, true_online=True) + uses(targets.Sarsa)


@dataclass(frozen=True, kw_only=True, repr=False)
class ExpectedSarsa(Bootstrapping, Acting):
    """Bootstraps from the policy's mean value. Past one step, `importance` picks Retrace, tree backup or ρ."""

    importance: str = "retrace"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("importance", self.importance, ("retrace", "tree", "per-decision"))

    def needs_ratios(self) -> bool:
        return not self.one_step and self.importance != "tree"

    def rule(self, role: Role) -> Recipe:
        cap = 1 if self.importance == "retrace" else math.inf
        ratios = [targets.Ratios] * (self.needs_ratios() and (role.off_policy or role.replaying))
        return self.credit(role) + uses(
            targets.ExpectedSarsa, *ratios, tree_backup=self.importance == "tree", largest_link=cap
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class QLearning(Bootstrapping, Acting):
    """Bootstraps from the best action, with Watkins's cut past one step. In `predict`, from an action drawn from π."""

    def needs_ratios(self) -> bool:
        return False

    def rule(self, role: Role) -> Recipe:
        if role.predicting and not self.one_step:
            raise TabrlError("In predict, QLearning takes one step only. For n or lam, use ExpectedSarsa.")
        return self.credit(role) + uses(targets.SampledTarget if role.predicting else targets.QLearning)


@dataclass(frozen=True, kw_only=True, repr=False)
class DoubleQLearning(Acting):
    """Two tables that value each other's best action, which removes the upward bias of the max."""

    def rule(self, role: Role) -> Recipe:
        self._only_in_train(role)
        return uses(targets.DoubleQLearning)
