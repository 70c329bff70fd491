"""How often the default policy from a log is worse than the logging policy, and how much it gains.

python benchmarks/log_safety.py [LOGS_PER_SETTING]
"""

import sys

import numpy as np
from simulated_logs import SimulatedMDP, hidden_debt, layered, time_limited, win_or_lose
from timing import header, row

import tabrl

SIZES = (20, 200, 2000, 20000)


def returned_policy(result: tabrl.Result, behavior: np.ndarray, aliasing: int) -> np.ndarray:
    """The result's probabilities, with the logging policy's in the states that the log lacks."""
    layout = result.layout
    policy = behavior[::aliasing].copy()
    states = layout.states.numbers[layout.state]
    actions = layout.actions.numbers[layout.action]
    policy[states] = 0
    policy[states, actions] = result.as_policy().pair_probabilities()[1]
    return np.repeat(policy, aliasing, axis=0)


def measure(mdp: SimulatedMDP, behavior: np.ndarray, episodes: int, n_logs: int) -> tuple[float, ...]:
    """Half of the logs state their probabilities, and half leave them to be counted."""
    rng = np.random.default_rng(episodes)
    logged = mdp.value(behavior)
    best = mdp.q()[0].max()
    improved = []
    gains = []
    covered = []
    for trial in range(n_logs):
        result = tabrl.train(mdp.log(behavior, episodes, rng, known=trial % 2 == 0), gamma=mdp.gamma, seed=trial)
        value = mdp.value(returned_policy(result, behavior, mdp.aliasing))
        improved.append(result.improved)
        gains.append(value - logged if result.improved else 0.0)
        covered.append(result.estimate.low <= value <= result.estimate.high)
    closed = np.mean(gains) / (best - logged) if best > logged + 1e-9 else np.nan
    return np.mean(improved), np.mean(np.less(gains, -1e-9)), np.mean(covered), closed


def main(n_logs: int = 200) -> None:
    mdps = {
        "4 steps": layered(4),
        "win or lose": win_or_lose(4),
        "long games": win_or_lose(15),
        "cut at 20": time_limited(20, 0.9),
        "state not Markov": hidden_debt(10),
    }
    sizes = " / ".join(f"{size:,}" for size in SIZES)
    header("Task", "Logging policy", f"Improved: {sizes} episodes", "Worse", "Coverage", "Gap closed")
    for task, mdp in mdps.items():
        for name, each, behavior in [
            ("mediocre", mdp, mdp.epsilon_greedy(0.8)),
            ("near the best", mdp, mdp.epsilon_greedy(0.05)),
            ("actions do nothing", mdp.without_effect(), mdp.epsilon_greedy(0.8)),
        ]:
            improved, worse, covered, closed = 100 * np.array([measure(each, behavior, n, n_logs) for n in SIZES]).T
            shares = " / ".join(f"{share:.3g}%" for share in improved)
            gap = "" if np.isnan(closed[-1]) else f"{closed[-1]:.0f}%"
            row(task, name, shares, f"{worse.max():.3g}%", f"{covered.min():.3g}%", gap)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
