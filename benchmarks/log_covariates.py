"""Coverage, safety and width on logs with raw covariates or censored episodes.

python benchmarks/log_covariates.py [N_LOGS] [observational | categories | levels | trials | modifier | censored]
"""

import sys
import time
from unittest.mock import patch

import numpy as np
import pandas
import simulated_cohorts as cohorts
from log_trials import percent
from scipy import stats
from simulated_cohorts import Population
from sklearn.linear_model import LinearRegression, LogisticRegression
from timing import header, row

import tabrl
from tabrl.offline.models import fixed_effects


def covers(estimate: tabrl.Estimate, truth: float) -> bool:
    return estimate.low - 1e-9 <= truth <= estimate.high + 1e-9


def welch_width(table: pandas.DataFrame) -> float:
    arms = (table.reward[table.action == arm] for arm in (1, 0))
    return float(np.ptp(stats.ttest_ind(*arms, equal_var=False).confidence_interval()))


def aipw_width(population: Population, table: pandas.DataFrame) -> float:
    """Of augmented inverse propensity weighting, with both models correctly specified."""
    codes = {f"x{at}": table[f"x{at}"].str[1:].astype(int) for at in population.labelled}
    basis = population.basis(table.assign(**codes).filter(like="x").to_numpy())
    action, reward = table.action.to_numpy(), table.reward.to_numpy()
    chance = LogisticRegression(alpha=1e-9, solver="newton-cg").fit(basis, action).predict_proba(basis)[:, 1]
    untreated, treated = (
        LinearRegression().fit(basis[action == a], reward[action == a]).predict(basis) for a in (0, 1)
    )
    scores = treated - untreated + np.where(action, (reward - treated) / chance, (untreated - reward) / (1 - chance))
    return float(2 * 1.96 * scores.std() / np.sqrt(len(scores)))


def measure(population: Population, rows: int, n_logs: int, **options) -> dict[str, np.ndarray]:
    """For each log: what `train` did, and whether the intervals for always taking action 1 hold."""
    rng = np.random.default_rng(0)
    logged, treat_all, treat_none = population.logged, population.value(1), population.value(0)
    found = []
    for seed in range(n_logs):
        table = population.table(rng, rows)
        log = cohorts.read(table, **options)
        result = tabrl.train(log, seed=seed)
        value = population.value_of(result)
        always = tabrl.evaluate(log, lambda state: 1)
        paired = tabrl.evaluate(log, lambda state: 1, baseline=lambda state: 0).gain
        truths = [(result.estimate, value), (result.estimate.gain, value - logged), (always, treat_all)]
        truths += [(always.gain, treat_all - logged), (paired, treat_all - treat_none)]
        found.append(
            {
                "gain": value - logged,
                "covered": [covers(*pair) for pair in truths],
                "welch": (paired.high - paired.low) / welch_width(table),
                "aipw": (paired.high - paired.low) / aipw_width(population, table),
            }
        )
    return {name: np.array([each[name] for each in found]) for name in found[0]}


def safety(found: dict[str, np.ndarray]) -> tuple[str, str]:
    return percent(found["gain"] < -1e-9), percent(found["covered"].mean(axis=0).min())


OBSERVATIONAL = {
    "linear, 1 covariate": (cohorts.linear(1, -0.05), 4000, {}),
    "the same, `bins=5`": (cohorts.linear(1, -0.05), 20_000, {"bins": 5}),
    "linear, 20 covariates": (cohorts.linear(20, -0.05), 4000, {}),
    "the same, fewer rows": (cohorts.linear(20, -0.05), 500, {}),
    "nonlinear, 5 covariates": (cohorts.nonlinear(5, -0.05), 4000, {}),
    "nonlinear, 20 covariates": (cohorts.nonlinear(20, -0.05), 4000, {}),
    "joint thresholds, 10 covariates": (cohorts.interacting(10, -0.05), 4000, {}),
    "85% zeros": (cohorts.mostly_zeros(-0.1), 4000, {}),
    "the same, `bins=4`": (cohorts.mostly_zeros(-0.1), 4000, {"bins": 4}),
    "20% missing, 5 covariates": (cohorts.partly_missing(5, -0.05), 4000, {}),
}


def observational(n_logs: int) -> None:
    header("Confounding", "Rows", "Worse", "Coverage", "Width over AIPW's")
    for name, (population, rows, options) in OBSERVATIONAL.items():
        found = measure(population, rows, n_logs, **options)
        row(name, f"{rows:,}", *safety(found), f"{np.median(found['aipw']):.2f}")


CATEGORIES = {
    "50 labels": (cohorts.categorical((50,), 1.3, 0.2, -0.01), 200),
    "50 labels, weakly": (cohorts.categorical((50,), 0.6, 0.35, -0.01), 200),
    "70 numeric codes": (cohorts.categorical((70,), 1, 0.25, -0.01, as_text=False), 350),
    "100 labels": (cohorts.categorical((100,), 1.3, 0.2, -0.01), 200),
    "18 labels": (cohorts.categorical((18,), 1.3, 0.3, -0.01), 100),
    "40 and 60 labels": (cohorts.categorical((40, 60), 0.9, 0.15, -0.01), 300),
    "30 and 80 numeric codes": (cohorts.categorical((30, 80), 1.1, 0.25, -0.01, as_text=False), 400),
    "150 numeric codes, strongly": (cohorts.categorical((150,), 3, 1, -0.01, as_text=False), 600),
    "500 labels, by Zipf's law": (cohorts.categorical((500,), 1.3, 0.3, -0.01, skew=1), 1000),
    "1,000 labels": (cohorts.categorical((1000,), 1.3, 0.2, -0.01), 3000),
    "a trial, 50 labels": (cohorts.categorical((50,), 0, 0.2, -0.01), 200),
    "a trial, 100 numeric codes": (cohorts.categorical((100,), 0, 0.2, -0.01, as_text=False), 200),
    "a trial, 40 and 60 labels": (cohorts.categorical((40, 60), 0, 0.15, -0.01), 300),
}


def categories(n_logs: int) -> None:
    header("Categories", "Rows", "Worse", "Coverage", "Width over Welch's", "Mean", "Over 1.05")
    for name, (population, rows) in CATEGORIES.items():
        found = measure(population, rows, n_logs)
        widths = f"{np.median(found['welch']):.2f}", f"{found['welch'].mean():.2f}", percent(found["welch"] > 1.05)
        row(name, f"{rows:,}", *safety(found), *widths)


def levels(n_logs: int) -> None:
    """What a stricter test for confounding saves in trials, and what it costs where categories do confound."""
    header("Categories", "Level per category per row", "Over 1.05", "Coverage", "Harm taken for a gain")
    for name in ("a trial, 50 labels", "a trial, 100 numeric codes", "50 labels, weakly", "100 labels"):
        population, rows = CATEGORIES[name]
        effect = population.value(1) - population.value(0)
        rng = np.random.default_rng(0)
        tables = [population.table(rng, rows) for _ in range(n_logs)]
        for level in (fixed_effects.LEVEL_PER_SHARE, 0.1, 0):
            with patch.object(fixed_effects, "LEVEL_PER_SHARE", level):
                logs = map(cohorts.read, tables)
                gains = [tabrl.evaluate(log, lambda state: 1, baseline=lambda state: 0).gain for log in logs]
            found = [
                (gain.high - gain.low > 1.05 * welch_width(table), covers(gain, effect), gain.low > 0)
                for gain, table in zip(gains, tables, strict=True)
            ]
            row(name, f"{level:g}", *map(percent, np.transpose(found)))


def trials(n_logs: int) -> None:
    header("Covariates", "Variance explained", "Rows", "Worse", "Coverage", "Width over Welch's", "Widest")
    settings = [(7, 0, 2000, {"bins": 4}), (20, 0, 2000, {}), (20, 0, 200, {}), (20, 0.5, 2000, {}), (5, 0.5, 200, {})]
    for columns, explained, rows, options in settings:
        found = measure(cohorts.trial(columns, -0.01, explained), rows, n_logs, **options)
        widths = f"{np.median(found['welch']):.2f}", f"{found['welch'].max():.2f}"
        row(f"{columns}{', in 4 bins' * bool(options)}", percent(explained), f"{rows:,}", *safety(found), *widths)


def modifier(n_logs: int) -> None:
    """The gain counts as found if the policy has at least 80% of the best, which is 0.25."""
    header("Read with", "Found", "Mean gain", "Worse", "Coverage")
    for name, options in {"no bins": {}, "`bins=4`": {"bins": 4}}.items():
        found = measure(cohorts.modified(), 4000, n_logs, **options)
        row(name, percent(found["gain"] > 0.2), f"{found['gain'].mean():.3f}", *safety(found))


def censored(n_logs: int) -> None:
    """An offer that costs 1 is worth making, and one that costs 4 is not."""
    header("Months followed", "Cost", "Improved", "Worse", "Coverage", "Error of the value")
    for follow_up, cost in [((2,), 1), ((1, 2, 3), 1), ((1, 2, 3), 4), (range(1, 7), 1), (range(1, 13), 1)]:
        rng = np.random.default_rng(0)
        months = max(follow_up)
        logged, best = (cohorts.churn_value(share, months, cost) for share in (0.5, 1))
        improved, worse, covered, errors = [], [], [], []
        for seed in range(n_logs):
            log = tabrl.read_log(cohorts.churn(rng, 4000, tuple(follow_up), cost))
            result = tabrl.train(log, gamma=1, seed=seed)
            value = cohorts.churn_value(result.probabilities[0, 1], months, cost) if result.improved else logged
            always = tabrl.evaluate(log, lambda state: "offer", gamma=1)
            truths = [(result.estimate, value), (result.estimate.gain, value - logged), (always, best)]
            covered.append([covers(*pair) for pair in [*truths, (always.gain, best - logged)]])
            improved.append(result.improved)
            worse.append(value < logged - 1e-9)
            errors.append(always.value / best - 1)
        spread = percent(np.sqrt(np.mean(np.square(errors))))
        followed = f"{min(follow_up)} to {months}" if len(follow_up) > 1 else str(months)
        row(followed, str(cost), percent(improved), percent(worse), percent(np.mean(covered, axis=0).min()), spread)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (observational, categories, levels, trials, modifier, censored)}
    for name in sys.argv[2:] or tables:
        began = time.process_time()
        tables[name](int(sys.argv[1]) if len(sys.argv) > 1 else 200)
        print(f"\n{time.process_time() - began:.0f} s of CPU time\n")
