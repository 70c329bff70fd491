"""How often the default finds a gain in a log of single decisions, beside a t-test, and how often it errs.

python benchmarks/log_trials.py [LOGS_PER_SETTING] [trials | differing | biased | adaptive | regression | blackjack]
"""

import itertools
import sys
import time

import numpy as np
from scipy import special, stats
from simulated_trials import Design, Trial, by_state, by_trait, by_user, drifting, randomised, thompson
from timing import header, row

import tabrl
from tabrl.logs.covariates import Covariate


def percent(shares) -> str:
    return f"{100 * np.mean(shares):.3g}%"


def margin(first: np.ndarray, second: np.ndarray, alpha: float = 0.05) -> float:
    """Half the width of Welch's interval. SciPy's `ttest_ind` would take a fifth of this benchmark's time."""
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in (first, second)])
    dof = variances.sum() ** 2 / np.sum(variances**2 / [len(first) - 1, len(second) - 1])
    return float(special.stdtrit(dof, 1 - alpha / 2) * np.sqrt(variances.sum()))


def welch(trial: Trial) -> tuple[bool, float, float]:
    """Whether some arm beats arm 0 (two-sided at 5%, Bonferroni over arms), and two widths of Welch's interval.

    They are for the last arm less the first, and for the last arm less the whole log.
    """
    log = trial.log
    action = log.layout.action[log.pair]
    arms = [log.reward[action == arm] for arm in range(action.max() + 1)]
    found = any(arm.mean() - arms[0].mean() > margin(arm, arms[0], 0.05 / len(arms[1:])) for arm in arms[1:])
    share = 1 - len(arms[-1]) / log.n_steps
    return found, 2 * margin(arms[-1], arms[0]), 2 * share * margin(arms[-1], np.concatenate(arms[:-1]))


def measure(design: Design, n_logs: int, t_test: bool = False) -> dict[str, np.ndarray]:
    """For each log: what `train` did, and whether the intervals for always taking the last arm hold."""
    rng = np.random.default_rng(0)
    rows = []
    for seed in range(n_logs):
        trial = design(rng)
        result = tabrl.train(trial.log, seed=seed)
        last = trial.means.shape[1] - 1
        value = trial.value(result)
        arms = trial.means.mean(axis=0)
        first_arm, last_arm = (dict.fromkeys(trial.log.states, arm) for arm in (0, last))
        always = tabrl.evaluate(trial.log, last_arm)
        paired = tabrl.evaluate(trial.log, last_arm, baseline=first_arm).gain
        covered = [(result.estimate, value), (result.estimate.gain, value - trial.logged), (always, arms[-1])]
        covered += [(always.gain, arms[-1] - trial.logged), (paired, arms[-1] - arms[0])]
        found = {
            "improved": result.improved,
            "leads": paired.low > 0,
            "gained": value > trial.logged + 1e-9,
            "worse": value < trial.logged - 1e-9,
            "covered": [estimate.low - 1e-9 <= truth <= estimate.high + 1e-9 for estimate, truth in covered],
        }
        if t_test:
            found["t"], *widths = welch(trial)
            found["width"] = np.divide([paired.high - paired.low, always.gain.high - always.gain.low], widths)
        rows.append(found)
    return {name: np.array([found[name] for found in rows]) for name in rows[0]}


def least_coverage(found: dict[str, np.ndarray]) -> str:
    return percent(found["covered"].mean(axis=0).min())


def trials(n_logs: int) -> None:
    """Each row is the worst of 1, 10 and 50 states, each with rewards of 0 or 1 and with normal ones.

    The last arm leads by as much as the t-test finds about half of the time. In a second set of logs no arm leads.
    """
    header("Arms", "Rows", "t-test", "`train`", "Ratio", "Width", "Worse", "Coverage", "Improved with no gain")
    for arms, rows in itertools.product((2, 3, 5), (100, 1000, 5000)):
        effect = stats.norm.isf(0.025 / (arms - 1)) * 0.5 * np.sqrt(2 * arms / rows)
        gains = []
        nulls = []
        for states, binary in itertools.product((1, 10, 50), (True, False)):
            means = np.full((states, arms), 0.5 - effect / 2)
            nulls.append(measure(randomised(means, rows, binary, known=states == 10), n_logs))
            means = means + effect * np.eye(arms)[-1]
            gains.append(measure(randomised(means, rows, binary, known=states == 10), n_logs, t_test=True))
        weakest = min(gains, key=lambda found: found["gained"].mean() / found["t"].mean())
        row(
            str(arms),
            f"{rows:,}",
            percent(weakest["t"]),
            percent(weakest["gained"]),
            f"{weakest['gained'].mean() / weakest['t'].mean():.2f}",
            f"{max(np.median(found['width'], axis=0).max() for found in gains):.2f}",
            percent(max(found["worse"].mean() for found in gains)),
            percent(min(found["covered"].mean(axis=0).min() for found in gains + nulls)),
            percent(max(found["improved"].mean() for found in nulls)),
        )


def opposed(states: int, arms: int, effect: float) -> np.ndarray:
    """Each state has its own best arm, and no arm is better overall."""
    return 0.4 + effect * np.eye(arms)[np.arange(states) % arms]


def differing(n_logs: int) -> None:
    header("States", "Arms", "Rows", "Lead", "Gain found", "Worse", "Coverage")
    for states, arms, rows, effect in [(2, 2, 400, 0.25), (2, 2, 5000, 0.07), (12, 3, 3000, 0.15), (50, 2, 5000, 0.13)]:
        found = measure(randomised(opposed(states, arms, effect), rows), n_logs)
        row(
            str(states),
            str(arms),
            f"{rows:,}",
            effect,
            *map(percent, (found["gained"], found["worse"])),
            least_coverage(found),
        )


def biased(n_logs: int) -> None:
    """Arm 1 harms by 0.01, does nothing, or helps by 0.1."""
    settings = {
        "drift, 1,000 rows": lambda effect: drifting(1000, effect),
        "drift, 20,000 rows": lambda effect: drifting(20_000, effect),
        "sudden drift, 20,000 rows": lambda effect: drifting(20_000, effect, sudden=True),
        "drift, 5,000 rows, 50 states": lambda effect: drifting(5000, effect, 50),
        "200 users of 20 rows": lambda effect: by_user(200, 20, effect),
        "30 users of 100 rows": lambda effect: by_user(30, 100, effect),
        "200 users of 20 rows, 20 states": lambda effect: by_user(200, 20, effect, 20),
        "by a trait left out, 1,000 rows": lambda effect: by_trait(1000, effect),
        "by a trait left out, 20,000 rows, 10 states": lambda effect: by_trait(20_000, effect, 10),
        "by 50 states, 200 rows": lambda effect: by_state(200, 50, 0.3, effect),
        "by 50 states, slightly, 1,000 rows": lambda effect: by_state(1000, 50, 0.15, effect),
    }
    header("Assignment", "Gain of 0.1 found", "Improved with no gain", "Worse", "Coverage")
    for name, design in settings.items():
        harms, nothing, helps = (measure(design(effect), n_logs) for effect in (-0.01, 0, 0.1))
        covered = min(found["covered"].mean(axis=0).min() for found in (harms, nothing, helps))
        row(name, *map(percent, (helps["gained"], nothing["improved"], harms["worse"], covered)))


def adaptively_weighted(trial: Trial) -> bool:
    """Whether the second of two arms leads, by AIPW with constant-allocation weights (Hadad and others, 2021)."""
    log = trial.log
    action = log.layout.action[log.pair]
    estimates = []
    for arm in (0, 1):
        taken = action == arm
        chance = np.where(taken, log.probability, 1 - log.probability)
        so_far = np.append(0, np.cumsum(taken * log.reward) / np.maximum(np.cumsum(taken), 1))[:-1]
        scores = so_far + taken * (log.reward - so_far) / log.probability
        weights = np.sqrt(chance) / np.sqrt(chance).sum()
        estimates.append((weights @ scores, np.sum((weights * (scores - weights @ scores)) ** 2)))
    (first, first_variance), (second, second_variance) = estimates
    return second - first > 1.96 * np.sqrt(first_variance + second_variance)


def adaptive(n_logs: int) -> None:
    """Thompson sampling for 5,000 rows. "Significant" is for the last arm's lead over the first."""
    header("Rates", "By AW-AIPW", "Significant", "Improved", "Worse", "Coverage")
    for rates in [(0.2, 0.25), (0.2, 0.2), (0.2, 0.19), (0.2, 0.2, 0.2, 0.25)]:
        found = measure(thompson(5000, rates), n_logs)
        rng = np.random.default_rng(0)
        two_arms = [thompson(5000, rates)(rng) for _ in range(n_logs if len(rates) == 2 else 0)]
        reference = percent(list(map(adaptively_weighted, two_arms))) if two_arms else ""
        shares = (found[name] for name in ("leads", "improved", "worse"))
        row(", ".join(map(percent, rates)), reference, *map(percent, shares), least_coverage(found))


def with_covariate(design: Design) -> Design:
    """The same logs with the state as a covariate, so that regression models stand in for the counts."""

    def draw(rng: np.random.Generator) -> Trial:
        trial = design(rng)
        log = trial.log
        log.covariates = [Covariate("state", log.layout.state[log.pair].astype(float), log.states)]
        return trial

    return draw


def regression(n_logs: int) -> None:
    """Pooling in thin trials, periods under drift and shrinkage, each beside the estimator for covariates."""
    settings = {
        "50 irrelevant states, 100 rows": randomised(np.tile([0.4, 0.6], (50, 1)), 100),
        "assigned by 50 states, 200 rows, harm of 0.01": by_state(200, 50, 0.3, -0.01),
        "drift, 1,000 rows, harm of 0.01": drifting(1000, -0.01),
        "12 states with their own best of 3 arms, 1,500 rows": randomised(opposed(12, 3, 0.2), 1500),
    }
    header("Log", "Estimator", "Gain found", "Worse", "Coverage", "CPU time a log")
    for name, design in settings.items():
        for estimator, each in {"counts": design, "regression": with_covariate(design)}.items():
            began = time.process_time()
            found = measure(each, n_logs)
            cost = f"{1000 * (time.process_time() - began) / n_logs:.0f} ms"
            row(name, estimator, percent(found["gained"]), percent(found["worse"]), least_coverage(found), cost)


def blackjack(n_logs: int) -> None:
    """The share of the gap between random and best play that 20,000 random hands close."""
    task = tabrl.envs.blackjack()
    closed = []
    low = tabrl.solve(task, gamma=1, policy="uniform").start_value
    high = tabrl.solve(task, gamma=1).start_value
    for seed in range(n_logs):
        result = tabrl.train(tabrl.record(task, episodes=20_000, seed=seed, progress=False), gamma=1, seed=seed)
        known = dict(zip(result.states, result.probabilities, strict=True))

        def policy(hand, known=known):
            return known[hand] if hand in known and known[hand].any() else [0.5, 0.5]

        closed.append((tabrl.solve(task, gamma=1, policy=policy).start_value - low) / (high - low))
    print(f"\nBlackjack: {np.mean(closed):.1%} of the gap on average, and {np.min(closed):.1%} at least")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (trials, differing, biased, adaptive, regression, blackjack)}
    for name in sys.argv[2:] or tables:
        tables[name](int(sys.argv[1]) if len(sys.argv) > 1 else 200)
