"""The algorithms that users name. Each is a checked, frozen value that chooses some kernel parts."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from . import checks, schedules
from .errors import TabrlError
from .kernels import credit, exploration, monte_carlo, planning, tables, targets, traces
from .schedules import Inverse, Linear, Rate, check_rate


@dataclass(frozen=True)
class Role:
    """What an algorithm is being asked to do."""

    predicting: bool = False
    off_policy: bool = False  # in prediction: what acts is not the policy being learned about
    replaying: bool = False
    average: bool = False
    budget: tuple[int, str] | None = None


@dataclass(frozen=True)
class Recipe:
    """Kernel parts, of which earlier ones override later ones, and their settings."""

    parts: tuple[type, ...]
    values: dict[str, Any]

    def __add__(self, other: "Recipe") -> "Recipe":
        return Recipe(self.parts + other.parts, self.values | other.values)


def uses(*parts: type, **values: Any) -> Recipe:
    return Recipe(parts, values)


@dataclass(frozen=True)
class Softmax:
    """Choose actions in proportion to exp(Q / temperature)."""

    temperature: Rate = 1.0

    def __post_init__(self) -> None:
        check_rate("temperature", self.temperature, math.inf, positive=True)


@dataclass(frozen=True)
class UCB:
    """Choose the largest Q + c √(ln t / N), where t counts the state's visits. Untried actions come first."""

    c: Rate = 1.0

    def __post_init__(self) -> None:
        check_rate("c", self.c, math.inf)


@dataclass(frozen=True, kw_only=True, repr=False)
class Algorithm:
    """What every rule takes. `beta` is the gain's step size under `gamma="average"`; by default it is α / 10."""

    alpha: Rate = Inverse(power=0.8, scale=6)
    initial: float = 0
    beta: float | None = None

    learns: ClassVar[str] = "q"  # or "v", or "qv"

    def __post_init__(self) -> None:
        check_rate("alpha", self.alpha)
        checks.number("initial", self.initial)
        if self.beta is not None:
            checks.number("beta", self.beta, 0, 1)

    def __repr__(self) -> str:
        shown = [f for f in fields(self) if f.name == "alpha" or getattr(self, f.name) != f.default]
        return f"{type(self).__name__}({', '.join(f'{f.name}={getattr(self, f.name)!r}' for f in shown)})"

    def settled(self, role: Role) -> Self:
        """This algorithm with nothing left open, so that a resumed run goes on as it began."""
        return replace(self, alpha=schedules.spanning(self.alpha, role.budget))

    def recipe(self, role: Role) -> Recipe:
        """For a settled algorithm."""
        recipe = self.rule(role)
        if role.average:
            recipe += uses(targets.AverageReward, beta=self.beta or 0, beta_per_alpha=0.1 * (self.beta is None))
        elif self.beta is not None:
            raise TabrlError('beta is the step size of the average reward. Give gamma="average", or leave beta out.')
        if role.predicting:
            policy, rate = uses(exploration.GivenPolicy), 0.0
        else:
            policy, rate = self.acting()
            policy += uses(tables.RankedWhenStill if traces.BackwardView in recipe.parts else tables.Ranked)
        rates, values = schedules.rate_parts(self.alpha, rate)
        return recipe + policy + uses(rates, initial=self.initial, **values)

    def rule(self, role: Role) -> Recipe:
        """The credit and the target."""
        raise NotImplementedError

    def acting(self) -> tuple[Recipe, Any]:
        """The exploration part, and its rate."""
        raise TabrlError(
            f"{type(self).__name__} learns the values of a given policy. Use it in predict, or train Sarsa."
        )

    def entries(self, role: Role) -> str:
        """What the table holds: "q", "v", or "qv" for one after the other."""
        return self.learns

    def needs_ratios(self) -> bool:
        return True

    def _only_in_train(self, role: Role, what: str = "") -> None:
        if role.predicting:
            raise TabrlError(
                f"{what or type(self).__name__} improves a policy, so it belongs in train. "
                "In predict, use TD, MonteCarlo, Sarsa, ExpectedSarsa or one-step QLearning."
            )


@dataclass(frozen=True, kw_only=True, repr=False)
class Acting(Algorithm):
    """A rule that can choose its own actions. With neither `epsilon` nor `explore`, ε starts at 1 and falls."""

    epsilon: Rate | None = None
    explore: Softmax | UCB | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epsilon is not None:
            check_rate("epsilon", self.epsilon)
        if not isinstance(self.explore, Softmax | UCB | None):
            raise TabrlError(f"explore must be Softmax(temperature) or UCB(c), not {self.explore!r}.")
        if self.epsilon is not None and self.explore is not None:
            raise TabrlError("epsilon and explore are two ways to explore. Give one of them.")

    def settled(self, role: Role) -> Self:
        settled = super().settled(role)
        if role.predicting:  # the policy given acts
            return replace(settled, epsilon=None, explore=None)
        if self.explore is not None:
            rate = schedules.spanning(*vars(self.explore).values(), role.budget)  # type: ignore[call-arg]
            return replace(settled, explore=type(self.explore)(rate))
        epsilon = self.default_epsilon(role) if self.epsilon is None else self.epsilon
        return replace(settled, epsilon=schedules.spanning(epsilon, role.budget))

    def default_epsilon(self, role: Role) -> Rate | None:
        if role.replaying:
            return 0.1
        # A budget of episodes sets no bound on how long a random walk can take, so there ε falls with a state's visits.
        return Linear(1, 0.1) if role.budget and role.budget[1] == "step" else Inverse(power=0.5, scale=100)

    def acting(self) -> tuple[Recipe, Any]:
        if isinstance(self.explore, Softmax):
            return uses(exploration.Softmax), self.explore.temperature
        if isinstance(self.explore, UCB):
            return uses(exploration.UpperConfidence), self.explore.c
        return uses(exploration.EpsilonGreedy), self.epsilon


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
        return self.credit(role) + uses(targets.ExpectedSarsa, *ratios, tree_backup=self.importance == "tree", largest_link=cap)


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


@dataclass(frozen=True, kw_only=True, repr=False)
class Planning(Acting):
    planning: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("planning", self.planning, 0, 10**6)


@dataclass(frozen=True, kw_only=True, repr=False)
class DynaQ(Planning):
    """Q-learning with `planning` more updates a step, sampled from a learned model. A `bonus` makes it Dyna-Q+."""

    bonus: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("bonus", self.bonus, 0)

    def rule(self, role: Role) -> Recipe:
        self._only_in_train(role)
        part = planning.DynaPlus if self.bonus else planning.Dyna
        return uses(part, targets.QLearning, planning=self.planning, bonus=self.bonus)


@dataclass(frozen=True, kw_only=True, repr=False)
class PrioritizedSweeping(Planning):
    """Up to `planning` expected updates a step from a learned model, where the error is largest and over `threshold`."""

    alpha: Rate = 1.0
    threshold: float = 1e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("planning", self.planning, 1)
        checks.number("threshold", self.threshold, 0)

    def rule(self, role: Role) -> Recipe:
        self._only_in_train(role)
        return uses(planning.PrioritizedSweeping, targets.QLearning, planning=self.planning, threshold=self.threshold)


@dataclass(frozen=True, kw_only=True, repr=False)
class MonteCarlo(Acting):
    """Averages whole returns. `importance` applies off-policy: in `predict` with a `behavior`, or with `off_policy`."""

    alpha: Rate = Inverse()
    visit: str = "first"
    importance: str = "weighted"
    exploring_starts: bool = False
    off_policy: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("visit", self.visit, ("first", "every"))
        checks.choice("importance", self.importance, monte_carlo.IMPORTANCE)
        checks.choice("exploring_starts", self.exploring_starts, (False, True))
        checks.choice("off_policy", self.off_policy, (False, True))
        if self.exploring_starts and (self.off_policy or self.epsilon or self.explore):
            raise TabrlError("With exploring_starts the policy is greedy. Leave out epsilon, explore and off_policy.")

    def entries(self, role: Role) -> str:
        return "qv" if role.predicting else "q"

    def default_epsilon(self, role: Role) -> Rate | None:
        return None if self.exploring_starts else super().default_epsilon(role)

    def acting(self) -> tuple[Recipe, Any]:
        return (uses(exploration.ExploringStarts), 0.0) if self.exploring_starts else super().acting()

    def rule(self, role: Role) -> Recipe:
        if role.average:
            raise TabrlError('MonteCarlo needs episodes that end. With gamma="average", use TD, Sarsa or QLearning.')
        if self.exploring_starts:
            self._only_in_train(role, "exploring_starts")
        parts: list[type] = []
        if role.predicting:
            parts = [monte_carlo.WithStateValues, *[monte_carlo.ImportanceSampling] * role.off_policy]
        elif self.off_policy:
            parts = [monte_carlo.GreedyTarget, monte_carlo.ImportanceSampling]
        elif self.importance != "weighted":
            raise TabrlError("importance applies only off-policy. Add off_policy=True, or leave importance out.")
        importance = monte_carlo.IMPORTANCE.index(self.importance)
        return uses(*parts, monte_carlo.MonteCarlo, first_visit=self.visit == "first", importance=importance)


@dataclass(frozen=True, kw_only=True, repr=False)
class GLIE(MonteCarlo):
    """Every-visit Monte Carlo control with α = 1/N, and ε = 1/k in episode k."""

    visit: str = "every"

    def default_epsilon(self, role: Role) -> Rate | None:
        return None if self.exploring_starts else Inverse(per="episode")


@dataclass(frozen=True)
class Batch:
    """For logs: solves the log's own model. Pairs seen under `min_count` times keep the logging policy's probability.

    With `safe`, a new policy is returned only if episodes that it did not see show that it is better.
    """

    min_count: int = 20
    safe: bool = True

    def __post_init__(self) -> None:
        checks.count("min_count", self.min_count, 0)
        checks.choice("safe", self.safe, (False, True))


ALGORITHMS: dict[str, type] = {
    "q-learning": QLearning,
    "sarsa": Sarsa,
    "expected-sarsa": ExpectedSarsa,
    "double-q-learning": DoubleQLearning,
    "dyna-q": DynaQ,
    "prioritized-sweeping": PrioritizedSweeping,
    "monte-carlo": MonteCarlo,
    "glie": GLIE,
    "td": TD,
    "batch": Batch,
}
_BY_CLASS_NAME = {kind.__name__: kind for kind in (*ALGORITHMS.values(), Softmax, UCB, *schedules.Schedule.__args__)}


def pack(setting: Any) -> Any:
    """An algorithm, or one of its options, as JSON."""
    for kind in type(setting).__mro__:
        if kind in _BY_CLASS_NAME.values():
            return {"type": kind.__name__} | {field.name: pack(getattr(setting, field.name)) for field in fields(kind)}
    return setting.item() if hasattr(setting, "item") else setting


def unpack(packed: Any) -> Any:
    if not isinstance(packed, dict):
        return packed
    return _BY_CLASS_NAME[packed["type"]](**{name: unpack(value) for name, value in packed.items() if name != "type"})
