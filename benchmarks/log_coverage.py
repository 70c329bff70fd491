"""Error and coverage of each off-policy estimator, against exact values.

python benchmarks/log_coverage.py [LOGS_PER_SETTING]
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from simulated_logs import SimulatedMDP, bus_engines, hidden_debt, layered, time_limited, win_or_lose
from timing import header, row

import tabrl
from tabrl.offline import METHODS

SHOWN = ("default", "is", "wis", "wdr", "model")


class Setting(NamedTuple):
    name: str
    mdp: SimulatedMDP
    behavior: np.ndarray
    target: np.ndarray
    episodes: int


def settings() -> Iterator[Setting]:
    bandit = layered(1, n_actions=10)
    short = layered(4)
    long = layered(30)
    game = win_or_lose(4)
    long_game = win_or_lose(25)
    costs = time_limited(40, 0.97)
    for name, mdp, logged, wanted, episodes in [
        ("good overlap, 1 step", bandit, 1, 0.8, 1000),
        ("good overlap, 4 steps", short, 1, 0.8, 1000),
        ("good overlap, 30 steps", long, 1, 0.925, 1000),
        ("good overlap, win or lose", game, 1, 0.87, 1000),
        ("good overlap, cut at 40", costs, 1, 0.935, 1000),
        ("good overlap, 400 states", layered(4, width=100, n_actions=5), 1, 0.85, 1000),
        ("good overlap, 20 episodes", short, 1, 0.8, 20),
        ("fair overlap, 4 steps", short, 1, 0.4, 500),
        ("fair overlap, 30 steps", long, 1, 0.8, 1000),
        ("fair overlap, cut at 40", costs, 0.3, 0.5, 1000),
        ("fair overlap, state not Markov", hidden_debt(6), 1, 0.4, 1000),
        ("poor overlap, 4 steps", short, 0.1, 1, 200),
        ("poor overlap, 30 steps", long, 1, 0, 1000),
        ("poor overlap, long games", long_game, 1, 0.1, 1000),
        ("poor overlap, cut at 40", costs, 0.2, 1, 300),
    ]:
        yield Setting(name, mdp, mdp.epsilon_greedy(logged), mdp.epsilon_greedy(wanted), episodes)
    for name, mdp in [("4 steps", short), ("30 steps", long), ("win or lose", game)]:
        others = 1 - mdp.epsilon_greedy(0)
        yield Setting(f"best action never logged, {name}", mdp, others / others[0].sum(), mdp.epsilon_greedy(1), 1000)


def bootstrap(log: tabrl.Log, target: np.ndarray, gamma: float, rng: np.random.Generator) -> np.ndarray:
    """The percentile interval of weighted importance sampling."""
    layout = log.layout
    chance = target[layout.states.numbers[layout.state], layout.actions.numbers[layout.action]][log.pair]
    weights = np.multiply.reduceat(chance / log.behavior().per_step, log.starts)
    time = np.arange(log.n_steps) - np.repeat(log.starts, log.lengths)
    returns = np.add.reduceat(gamma**time * log.reward, log.starts)
    drawn = rng.integers(len(weights), size=(500, len(weights)))
    totals = weights[drawn].sum(axis=1)
    return np.quantile((weights * returns)[drawn].sum(axis=1) / np.where(totals > 0, totals, np.inf), [0.025, 0.975])


def measure(setting: Setting, n_logs: int) -> list[str]:
    """Each figure is the worse of two sets of logs: one states its probabilities, and one leaves them to be counted."""
    mdp = setting.mdp
    truth = mdp.value(setting.target)
    target = setting.target[:: mdp.aliasing]
    gain = truth - mdp.value(setting.behavior)
    figures = []
    for known in (True, False):
        rng = np.random.default_rng(0)
        estimates = []
        with_markov = []
        bootstrapped = []
        for _ in range(n_logs):
            log = mdp.log(setting.behavior, setting.episodes, rng, known)
            estimates.append(tabrl.evaluate(log, target, gamma=mdp.gamma, method="all"))
            with_markov.append(tabrl.evaluate(log, target, gamma=mdp.gamma, markov=True))
            bootstrapped.append(bootstrap(log, target, mdp.gamma, rng))
        by_method = [estimates, *([estimate.methods[method] for estimate in estimates] for method in METHODS)]
        errors = [np.sqrt(np.mean([(e.value - truth) ** 2 for e in each])) for each in by_method]
        missed = [
            1 - coverage(estimates, truth),
            1 - coverage([e.gain for e in estimates], gain),
            1 - coverage(with_markov, truth),
        ]
        missed.append(np.mean([not low <= truth <= high for low, high in bootstrapped]))
        width = np.median([e.high - e.low for e in estimates]) / max(np.median(np.diff(bootstrapped)), 1e-300)
        figures.append([-np.median([e.ess for e in estimates]) / setting.episodes, *missed, width, *errors])
    ess, *missed, width = np.max(figures, axis=0)[:6]
    errors = dict(zip(["default", *METHODS], np.max(figures, axis=0)[6:], strict=True))
    return [
        f"{setting.episodes:,}",
        f"{-ess:.0%}",
        *(f"{100 * (1 - share):.3g}" for share in missed),
        f"{width:.2f}" if ess < -0.02 else "",
        *("none" if np.isnan(errors[method]) else f"{errors[method]:.2g}" for method in SHOWN),
    ]


def coverage(estimates: list[tabrl.Estimate], truth: float) -> float:
    return np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])


def buses(n_logs: int) -> None:
    """`markov=True` on logs that are Markov, and in which the policy takes pairs that they seldom show."""
    mdp, behavior = bus_engines()
    wear = np.arange(90)
    rng = np.random.default_rng(0)
    logs = [mdp.log(behavior, 37, rng, known=trial % 2) for trial in range(n_logs)]
    policies = {f"replace at {limit}": np.eye(2)[(wear >= limit).astype(int)] for limit in (30, 45, 60)}
    header("Policy", "Value", "Whole range", "Median width", "Coverage")
    for name, policy in (policies | {"as logged": behavior}).items():
        found = [tabrl.evaluate(log, policy, gamma=mdp.gamma, markov=True) for log in logs]
        whole = np.mean([e.high - e.low > np.ptp(e.return_range) / 2 for e in found])
        width = np.median([e.high - e.low for e in found])
        truth = mdp.value(policy)
        row(name, truth, f"{100 * whole:.3g}%", width, f"{100 * coverage(found, truth):.3g}%")


def main(n_logs: int = 200) -> None:
    header("Setting", "Episodes", "ESS", "value", "gain", "markov", "bootstrap", "Width", *SHOWN)
    for setting in settings():
        row(setting.name, *measure(setting, n_logs))
    buses(n_logs)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
