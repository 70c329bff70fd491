"""What each way in costs: Python environments, Agent, small calls and start-up."""

import functools
import os
import subprocess
import sys
import tempfile

import gymnasium
import numpy as np
from timing import RATES, header, row, seconds, training

import tabrl

Q = tabrl.QLearning(**RATES)


FURTHER_RULES = """
import time, tabrl
from tabrl import DoubleQLearning, ExpectedSarsa, MonteCarlo, QLearning, Sarsa
for rule in QLearning(), Sarsa(), ExpectedSarsa(), MonteCarlo(), DoubleQLearning(), Sarsa(n=4), Sarsa(lam=0.9):
    began = time.perf_counter()
    tabrl.train("Taxi-v4", rule, episodes=100, seed=0)
    print(time.perf_counter() - began)
"""


def stepped(name, env, steps=50_000):
    """Against the same environment on the very same actions, with no learner."""
    actions = []
    noting = gymnasium.wrappers.TransformAction(env, lambda action: actions.append(action) or action, env.action_space)
    training(noting, Q, steps)()

    def bare():
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    alone, ours = seconds(bare, training(env, Q, steps), repeats=9)
    row(
        f"{name}, stepped from Python",
        f"{alone / ours:.2f}x the environment's own rate ({alone / steps * 1e6:.1f} µs a step)",
    )


def agent(label, states, n_states, steps=200_000):
    learner = tabrl.Agent(Q, n_states, 4)
    walk = [states[k] for k in np.random.default_rng(0).integers(len(states), size=steps)]

    def loop():
        state = walk[0]
        for after in walk:
            learner.observe(state, learner.act(state), -1.0, after, False)
            state = after

    row(f"`act` plus `observe`, {label}", f"{seconds(loop)[0] / steps * 1e6:.2f} µs")


def small_calls():
    for name in ("windy_gridworld", "blackjack", "FrozenLake-v1", "Taxi-v4"):
        time = seconds(functools.partial(tabrl.train, name, tabrl.QLearning(), episodes=100, seed=0), repeats=50)[0]
        row(f"100 episodes of {name}", f"{time * 1e3:.2f} ms")


def start_up():
    with tempfile.TemporaryDirectory() as cache:

        def command(*words):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            return lambda: subprocess.run([sys.executable, *words], env=environment, check=True, capture_output=True)

        main_job = command("-m", "tabrl", "train", "Taxi-v4")
        row("`import tabrl`, with Python's own start", f"{seconds(command('-c', 'import tabrl'))[0]:.2f} s")
        row(
            "`tabrl train Taxi-v4`",
            f"{seconds(main_job, repeats=1)[0]:.1f} s the first time, then {seconds(main_job)[0]:.1f} s",
        )
        longest = "--algorithm expected-sarsa --lam 0.5 --explore UCB(1) --steps 10"
        time = seconds(command("-m", "tabrl", "train", "Taxi-v4", *longest.split()), repeats=1)[0]
        row("The first use of Retrace(λ) with UCB, the largest kernel", f"{time:.1f} s")
        first, *further = map(float, command("-c", FURTHER_RULES)().stdout.split())
        row("The first use of Q-learning in a script", f"{first:.1f} s")
        row("Then that of each of six further rules", f"{min(further):.1f} to {max(further):.1f} s")


if __name__ == "__main__":
    header("Job", "Measured")
    stepped("FrozenLake", gymnasium.Wrapper(gymnasium.make("FrozenLake-v1")))
    stepped("Taxi with a fickle passenger", gymnasium.make("Taxi-v4", fickle_passenger=True))
    stepped("MountainCar in bins", tabrl.discretize("MountainCar-v0", 20))
    agent("numbered states", range(100), 100)
    agent("tuples as states", [(k, "x") for k in range(100)], None)
    small_calls()
    start_up()
