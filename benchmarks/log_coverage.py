"""Error and coverage of each way of judging a policy from a log, against exact values.

python benchmarks/log_coverage.py [LOGS_PER_SETTING]
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from simulated_logs import World, hidden_debt, layered, time_limited, win_or_lose

import tabrl
from tabrl.offline import METHODS


class Setting(NamedTuple):
    name: str
    world: World
    behavior: np.ndarray
    target: np.ndarray
    episodes: int


def settings() -> Iterator[Setting]:
    bandit, short, long = layered(1, n_actions=10), layered(4), layered(30)
    game, long_game, costs = win_or_lose(4), win_or_lose(25), time_limited(40, 0.97)
    for name, world, logged, wanted, episodes in [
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
        yield Setting(name, world, world.soft(logged), world.soft(wanted), episodes)
    for name, world in [("4 steps", short), ("30 steps", long), ("win or lose", game)]:
        others = 1 - world.soft(0)
        yield Setting(f"best action never logged, {name}", world, others / others[0].sum(), world.soft(1), 1000)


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


def measure(setting: Setting, known: bool, n_logs: int) -> tuple[str, str]:
    """A row of the coverage table, and one of the error table."""
    rng, world = np.random.default_rng(0), setting.world
    truth, target = world.value(setting.target), setting.target[:: world.blur]
    estimates, trusting, plain = [], [], []
    for _ in range(n_logs):
        log = world.log(setting.behavior, setting.episodes, rng, known)
        estimates.append(tabrl.evaluate(log, target, gamma=world.gamma, method="all"))
        trusting.append(tabrl.evaluate(log, target, gamma=world.gamma, markov=True))
        plain.append(bootstrap(log, target, world.gamma, rng))

    def covered(intervals: list) -> str:
        return f"{100 * np.mean([low <= truth <= high for low, high in intervals]):.3g}"

    ess = np.median([estimate.ess for estimate in estimates]) / setting.episodes
    ratio = np.median([e.high - e.low for e in estimates]) / max(np.median(np.diff(plain)), 1e-300)
    by_method = [estimates, *([estimate.methods[method] for estimate in estimates] for method in METHODS)]
    coverage = [covered([(e.low, e.high) for e in each]) for each in [*by_method, trusting]]
    errors = [np.sqrt(np.mean([(e.value - truth) ** 2 for e in each])) for each in by_method]
    name = [setting.name, "known" if known else "counted"]
    width = f"{ratio:.2f}" if ess > 0.01 else ""
    return (
        row([*name, f"{setting.episodes:,}", f"{ess:.0%}", *coverage, covered(plain), width]),
        row([*name, f"{truth:.3g}", *("none" if np.isnan(error) else f"{error:.2g}" for error in errors)]),
    )


def row(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def main(n_logs: int = 200) -> None:
    print(row(["Setting", "μ", "Episodes", "ESS", "default", *METHODS, "markov", "bootstrap", "Width"]))
    print("|---" * 15 + "|")
    errors = [row(["Setting", "μ", "Value", "default", *METHODS]), "|---" * 11 + "|"]
    for setting in settings():
        for known in (True, False):
            coverage, error = measure(setting, known, n_logs)
            print(coverage, flush=True)
            errors.append(error)
    print("", *errors, sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
