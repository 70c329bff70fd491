"""What each way in costs: simulators, Python environments, Agent, small calls, huge tables and start-up."""

import functools
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium
import numba
import numpy as np
from scipy import sparse
from timing import ALPHA, EPSILON, GAMMA, RATES, header, row, seconds, training

import tabrl

Q = tabrl.QLearning(**RATES)


def simulator(steps=10_000_000):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "inventory.py"))
    step, size = numba.njit(example["step"]), example["CAPACITY"] + 1

    @numba.njit
    def by_hand(rng):
        q, stock = np.zeros((size, size)), 0
        for _ in range(steps):
            order = int(rng.random() * (size - stock)) if rng.random() < EPSILON else q[stock, : size - stock].argmax()
            left, reward, _ = step(stock, order, rng)
            q[stock, order] += ALPHA * (reward + GAMMA * q[left, : size - left].max() - q[stock, order])
            stock = left

    hand, ours = seconds(lambda: by_hand(np.random.default_rng(0)), training(example["shop"], Q, steps))
    row("Inventory simulator", f"{steps / ours / 1e6:.1f} M steps/s, {hand / ours:.2f}x a Numba loop written by hand")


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
        time = seconds(functools.partial(tabrl.train, name, episodes=100, seed=0), repeats=50)[0]
        row(f"100 episodes of {name}", f"{time * 1e3:.2f} ms")


def million_states(n=1_000_000):
    rng, state = np.random.default_rng(0), np.arange(n)
    moves = [np.where(state < 1000, state, state - 1000), np.where(state >= n - 1000, state, state + 1000)]
    moves += [state - (state % 1000 > 0), state + (state % 1000 < 999)]
    tables = {
        "a 1,000 × 1,000 grid, γ = 1": (np.column_stack(moves).ravel(), 1, np.full((n, 4), -1.0), 1),
        "4 actions of 3 random outcomes, γ = 0.99": (rng.integers(n, size=12 * n), 3, rng.random((n, 4)), GAMMA),
    }
    for label, (after, width, r, gamma) in tables.items():
        p = sparse.csr_array((np.full(len(after), 1 / width), after, np.arange(4 * n + 1) * width), (4 * n, n))
        build = functools.partial(tabrl.MDP.from_arrays, p, r, terminal=[n - 1])
        built, solved = seconds(build, functools.partial(tabrl.solve, build(), gamma=gamma), repeats=1)
        row(f"A million states: {label}", f"built in {built:.1f} s, solved in {solved:.1f} s")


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


if __name__ == "__main__":
    header("Job", "Measured")
    simulator()
    stepped("FrozenLake", gymnasium.Wrapper(gymnasium.make("FrozenLake-v1")))
    stepped("Taxi with a fickle passenger", gymnasium.make("Taxi-v4", fickle_passenger=True))
    stepped("MountainCar in bins", tabrl.discretize("MountainCar-v0", 20))
    agent("numbered states", range(100), 100)
    agent("tuples as states", [(k, "x") for k in range(100)], None)
    small_calls()
    million_states()
    start_up()
