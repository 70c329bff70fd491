"""Random tasks of many shapes, as a multiple of the C baseline's speed on the same task."""

from speed import CONTROL
from timing import baseline, header, row, seconds, training

import tabrl

RULES = [
    "Q-learning",
    "Q-learning, default schedules",
    "Expected Sarsa",
    "Monte Carlo",
    "Sarsa, n = 4",
    "Sarsa(λ = 0.9)",
]
SHAPES = [  # states, actions, outcomes of a pair, mean length of an episode
    (10, 2, 1, 100_000),
    (10, 2, 3, 2),
    (1_000, 10, 1, 1),
    (1_000, 4, 100, 100),
    (100, 500, 5, 20),
    (10_000, 50, 2, 100_000),
    (100_000, 4, 1, 100_000),
    (1_000_000, 2, 1, 100_000),
    (1_000_000, 4, 3, 100),
]

if __name__ == "__main__":
    header("States, actions, outcomes, episode", "C, M steps/s", *RULES)
    for states, actions, outcomes, length in SHAPES:
        ending = {"termination": 0, "max_steps": length} if length == 100_000 else {"termination": 1 / length}
        task, steps = tabrl.envs.random_mdp(states, actions, outcomes, **ending), 5_000_000
        c, *ours = seconds(baseline(task, steps), *(training(task, CONTROL[rule], steps) for rule in RULES), repeats=3)
        row(f"{states:,} / {actions} / {outcomes} / {length:,}", steps / c / 1e6, *(f"{c / time:.2f}" for time in ours))
