"""Tables as they come from practice, with exact values: censored customers, and decisions with raw covariates."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas
from scipy.special import expit, logit

import tabrl
from tabrl.offline.alignment import tree_of
from tabrl.results.decision_tree import Split


def churn(rng: np.random.Generator, customers: int, follow_up: tuple[int, ...], cost: float = 1.0) -> pandas.DataFrame:
    """A row for each customer and month. A kept month pays 10. An offer cuts churn from 30% to 10%.

    Each customer is followed for a number of months drawn from `follow_up`.
    """
    months = max(follow_up)
    offer = rng.random((customers, months)) < 0.5
    churned = rng.random((customers, months)) < np.where(offer, 0.1, 0.3)
    followed = np.arange(months) < rng.choice(follow_up, (customers, 1))
    customer, month = np.nonzero(followed & (np.cumsum(churned, axis=1) - churned == 0))
    offer, churned = offer[customer, month], churned[customer, month]
    return pandas.DataFrame(
        {
            "episode": customer,
            "month": month,
            "state": "active",
            "action": np.where(offer, "offer", "none"),
            "reward": 10 * ~churned - cost * offer,
            "terminated": churned,
        }
    )


def churn_value(share: float, months: int, cost: float = 1.0) -> float:
    """Of making the offer with probability `share`."""
    kept = 0.7 + 0.2 * share
    return (10 * kept - cost * share) * sum(kept**month for month in range(months))


type Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Population:
    """Single decisions between actions 0 and 1. Each function takes the covariates, with a row for each person."""

    covariates: Callable[[np.random.Generator, int], np.ndarray]
    propensity: Function  # of action 1
    baseline: Function  # the mean reward of action 0
    effect: Function
    basis: Function  # columns in which the baseline, the effect and the propensity's logit are all linear
    noise: float = 1.0
    labelled: tuple[int, ...] = ()  # the columns whose codes are written as text, such as "c12"

    def table(self, rng: np.random.Generator, rows: int) -> pandas.DataFrame:
        x = self.covariates(rng, rows)
        action = (rng.random(rows) < self.propensity(x)).astype(int)
        reward = self.baseline(x) + self.effect(x) * action + self.noise * rng.standard_normal(rows)
        columns = {f"x{at}": column for at, column in enumerate(x.T)}
        columns |= {f"x{at}": [f"c{code:.0f}" for code in x[:, at]] for at in self.labelled}
        return pandas.DataFrame(columns | {"action": action, "reward": reward})

    def log(self, rng: np.random.Generator, rows: int, **options) -> tabrl.Log:
        return read(self.table(rng, rows), **options)

    @cached_property
    def people(self) -> np.ndarray:
        """A sample so large that its means serve as exact values."""
        return self.covariates(np.random.default_rng(12345), 400_000)

    @cached_property
    def _means(self) -> tuple[float, np.ndarray]:
        return float(self.baseline(self.people).mean()), np.broadcast_to(self.effect(self.people), len(self.people))

    def value(self, treated: float | np.ndarray) -> float:
        """Of a policy that takes action 1 with that probability for each of the `people`."""
        baseline, effect = self._means
        return baseline + float(np.mean(treated * effect))

    @cached_property
    def logged(self) -> float:
        return self.value(self.propensity(self.people))

    def _answers(self, split: Split) -> np.ndarray:
        if split.part in self.labelled:
            split = replace(split, label=int(split.label[1:]))
        return split.holds_for_numbers(self.people[:, split.part])

    def value_of(self, result: tabrl.Result) -> float:
        """Of the policy that `train` returned. Asking about one person at a time is slow, so only a sample is asked."""
        if not result.improved:
            return self.logged
        if (tree := tree_of(result)) is not None:
            leaves = tree.leaves(len(self.people), self._answers)
            return self.value(tree.probabilities[leaves, 1])
        states = self.people[:2000].tolist()
        treated = np.array([result.action(state if len(state) > 1 else state[0], default=0) for state in states])
        return self.value(treated.mean()) + float(np.mean((treated - treated.mean()) * self._means[1][:2000]))


def read(table: pandas.DataFrame, **options) -> tabrl.Log:
    return tabrl.read_log(table, state=[name for name in table if name.startswith("x")], bandit=True, **options)


def normal(columns: int) -> Callable[[np.random.Generator, int], np.ndarray]:
    return lambda rng, rows: rng.standard_normal((rows, columns))


def constant(value: float) -> Function:
    return lambda x: np.full(len(x), value)


def trial(columns: int, effect: float, explained: float = 0.0) -> Population:
    """Equal chances. The covariates share equally in the part of the variance that they explain."""
    slope = math.sqrt(explained / columns)
    return Population(
        normal(columns),
        constant(0.5),
        lambda x: slope * x.sum(axis=1),
        constant(effect),
        lambda x: x,
        math.sqrt(1 - explained),
    )


def modified(columns: int = 8) -> Population:
    """A trial whose effect is ±0.5, by the sign of the fourth covariate."""
    return Population(
        normal(columns), constant(0.5), constant(0), lambda x: 0.5 * np.sign(x[:, 3]), lambda x: np.sign(x[:, 3:4])
    )


def confounded(covariates, basis: Function, logit: list[float], slopes: list[float], effect: float) -> Population:
    """The propensity's logit and the baseline are linear in a `basis`, whose first column is constant."""
    return Population(
        covariates, lambda x: expit(basis(x) @ logit), lambda x: basis(x) @ slopes, constant(effect), basis
    )


def _with_constant(*columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns[0])), *columns])


def linear(columns: int, effect: float) -> Population:
    """All covariates share in an index. The logit is 1.5 times the index, and the baseline is the index."""
    share = [1 / math.sqrt(columns)] * columns
    return confounded(normal(columns), _with_constant, [0, *np.multiply(1.5, share)], [0, *share], effect)


def nonlinear(columns: int, effect: float) -> Population:
    def basis(x: np.ndarray) -> np.ndarray:
        return _with_constant(np.abs(x[:, 0]), np.sin(2 * x[:, 1]), x[:, 2] * x[:, 3], x[:, 4] > 0.3)

    return confounded(normal(columns), basis, [-1, 0.8, 0.7, 0.5, 0.8], [0, 1, 1, 0.7, 1], effect)


def interacting(columns: int, effect: float) -> Population:
    """Confounding by thresholds on two and three covariates at once, which no sum of smooth terms captures."""

    def basis(x: np.ndarray) -> np.ndarray:
        return _with_constant((x[:, 0] > 0) & (x[:, 1] < 0.5), (x[:, 2:5] > -0.3).all(axis=1))

    return confounded(normal(columns), basis, [-0.8, 1.3, 1.3], [0, 1.5, 1.5], effect)


def mostly_zeros(effect: float) -> Population:
    """One column is 85% zeros. The rest are treated at 0.8 against 0.3, and score 2 higher."""

    def covariates(rng: np.random.Generator, rows: int) -> np.ndarray:
        return (rng.lognormal(size=rows) * (rng.random(rows) < 0.15))[:, None]

    logits = [logit(0.3), logit(0.8) - logit(0.3)]
    return confounded(covariates, lambda x: _with_constant(x[:, 0] > 0), logits, [0, 2], effect)


def partly_missing(columns: int, effect: float) -> Population:
    """A fifth of each column is missing. Whether the first is missing bears on both the action and the reward."""

    def covariates(rng: np.random.Generator, rows: int) -> np.ndarray:
        return np.where(rng.random((rows, columns)) < 0.2, np.nan, rng.standard_normal((rows, columns)))

    def basis(x: np.ndarray) -> np.ndarray:
        return _with_constant(np.isnan(x[:, 0]), np.nan_to_num(x[:, :2]))

    return confounded(covariates, basis, [-0.3, 1.5, 0.7, 0.5], [0, 1.5, 1, 1], effect)


def categorical(
    counts: tuple[int, ...], logit: float, slope: float, effect: float, as_text: bool = True, skew: float = 0.0
) -> Population:
    """A normal covariate that adds to the reward, and then a column with each of these `counts` of categories.

    A column's categories have scores from -1 to 1, in no order, and frequencies that fall as rank to the power `skew`.
    The propensity's logit is `logit` times the sum of a row's scores, and the baseline rises by `slope` times that sum.
    """
    scores = [np.random.default_rng(at).permutation(np.linspace(-1, 1, count)) for at, count in enumerate(counts)]
    frequencies = [np.arange(1.0, count + 1) ** -skew for count in counts]

    def covariates(rng: np.random.Generator, rows: int) -> np.ndarray:
        codes = [rng.choice(len(each), rows, p=each / each.sum()) for each in frequencies]
        return np.column_stack([rng.standard_normal(rows), *codes])

    def basis(x: np.ndarray) -> np.ndarray:
        return _with_constant(x[:, 0], sum(each[x[:, at].astype(int)] for at, each in enumerate(scores, 1)))

    population = confounded(covariates, basis, [0, 0, logit], [0, 0.1, slope], effect)
    return replace(population, noise=0.5, labelled=tuple(range(1, len(counts) + 1)) if as_text else ())
