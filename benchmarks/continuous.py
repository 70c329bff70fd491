"""Continuous states: `speed` beside hand-written C, the default on `classic` control, and on `unseen` simulators."""

import ctypes
import math
import sys
import time

import gymnasium
import numpy as np
from timing import c_library, header, row, seconds, training

import tabrl

SEEDS, STEPS = range(5), 5_000_000


def speed():
    learn = c_library("tiles_baseline").learn
    learn.argtypes = [ctypes.c_int64, *[ctypes.c_double] * 3]
    rates = {"alpha": 0.3 / 8, "epsilon": 0.01, "features": tabrl.Tiles(8, 8)}
    rules = {
        "Sarsa": tabrl.Sarsa(**rates),
        "Q-learning": tabrl.QLearning(**rates),
        "True online Sarsa(λ = 0.9)": tabrl.Sarsa(lam=0.9, **rates),
        "True online Sarsa(λ = 0.99)": tabrl.Sarsa(lam=0.99, **rates),
    }
    jobs = [training("MountainCar-v0", rule, STEPS) for rule in rules.values()]
    times = seconds(lambda: learn(STEPS, 0.3 / 8, 0.01, 0.99), *jobs)
    header("MountainCar, 8 tilings", "Million steps a second", "Times the C baseline")
    for name, took in zip(["C baseline", *rules], times, strict=True):
        row(name, STEPS / 1e6 / took, f"{times[0] / took:.2f}")


def trained(source):
    """A result for each seed, and the cells that say how they went."""
    tabrl.train(source, steps=20_000, progress=False)  # to compile
    results, slowest = [], 0
    for seed in SEEDS:
        began = time.perf_counter()
        results.append(tabrl.train(source, seed=seed, progress=False))
        slowest = max(slowest, time.perf_counter() - began)
    return results, f"{sum(result.converged for result in results)} of {len(results)}", f"{slowest:.1f}"


def played(name, result, episodes):
    """In Gymnasium's own environment."""
    env, total = gymnasium.make(name), 0
    for episode in range(episodes):
        (observation, _), over = env.reset(seed=1000 * result.seed + episode), False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(result.action(observation))
            total, over = total + reward, terminated or truncated
    return total / episodes


def classic():
    header("Task", "Mean return", "Worst seed", "Converged", "Seconds")
    for name, episodes in {"MountainCar-v0": 200, "CartPole-v1": 100, "Acrobot-v1": 200, "Pendulum-v1": 400}.items():
        results, *rest = trained(name)
        returns = [played(name, result, episodes) for result in results]
        row(name, f"{np.mean(returns):.1f}", f"{min(returns):.1f}", *rest)


def reservoir():
    """Water is sold for power at a price that wanders, and is lost if it spills. A day earns thousands."""

    def step(state, release, rng):
        level, price = state
        sold = min(level, release)
        later = 40 + 0.9 * (price - 40) + rng.normal(0, 5)
        return (min(level - sold + rng.exponential(30), 1000.0), later), sold * price, False

    simulator = tabrl.Simulator(lambda rng: (rng.uniform(0, 1000), 40.0), step, actions=[0, 40, 120], max_steps=365)
    rules = (lambda state, least=least: 120 * (state[1] > least) for least in range(30, 56, 5))
    return simulator, rules


def docking():
    """A boat must come to rest at the quay against a gusty wind, and pays for each second and for its fuel."""

    def reset(rng):
        return rng.uniform(-10, 10), rng.uniform(-10, 10), 0.0, 0.0

    def step(state, thrust, rng):
        east, north = 0.9 * state[2] + 0.3 * thrust[0] + rng.normal(0.05, 0.05), 0.9 * state[3] + 0.3 * thrust[1]
        x, y = min(max(state[0] + east, -12.0), 12.0), min(max(state[1] + north, -12.0), 12.0)
        docked = math.hypot(x, y) < 1.5 and math.hypot(east, north) < 0.5
        return (x, y, east, north), -0.01 - 0.002 * (abs(thrust[0]) + abs(thrust[1])), docked

    def steer(damping):
        def thrust(state):
            pull = np.add(state[:2], np.multiply(damping, state[2:]))
            return tuple(-int(np.sign(pull[d])) * (d == np.abs(pull).argmax()) for d in range(2))

        return thrust

    actions = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
    return tabrl.Simulator(reset, step, actions=actions, max_steps=200), map(steer, [1, 2, 3, 4, 6])


def unseen():
    header("Simulator", "Mean value", "Worst seed", "Best simple rule", "At random", "Converged", "Seconds")
    for make in (reservoir, docking):
        (simulator, rules), settings = make(), {"seed": 99, "progress": False}
        results, *rest = trained(simulator)
        values = [tabrl.evaluate(simulator, result, episodes=5000, **settings).value for result in results]
        best = max(tabrl.evaluate(simulator, rule, episodes=500, **settings).value for rule in rules)
        random = tabrl.evaluate(simulator, "uniform", episodes=5000, **settings).value
        row(
            make.__name__,
            *(f"{x:,.0f}" if abs(x) > 99 else f"{x:.3f}" for x in (np.mean(values), min(values), best, random)),
            *rest,
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["speed", "classic", "unseen"]:
        globals()[name]()
