"""Continuous states: `speed` beside hand-written C, and the default on `classic` control, against simple `rules`, and
on tasks whose optimum is `known`."""

import ctypes
import functools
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
        began = time.process_time()
        results.append(tabrl.train(source, seed=seed, progress=False))
        slowest = max(slowest, time.process_time() - began)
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
    header("Task", "Mean return", "Worst seed", "Converged", "CPU seconds")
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
    thresholds = (lambda state, least=least: 120 * (state[1] > least) for least in range(30, 56, 5))
    return simulator, thresholds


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


def rules():
    header("Simulator", "Mean value", "Worst seed", "Best simple rule", "At random", "Converged", "CPU seconds")
    for make in (reservoir, docking):
        (simulator, simple_rules), settings = make(), {"seed": 99, "progress": False}
        results, *rest = trained(simulator)
        values = [tabrl.evaluate(simulator, result, episodes=5000, **settings).value for result in results]
        best = max(tabrl.evaluate(simulator, rule, episodes=500, **settings).value for rule in simple_rules)
        random = tabrl.evaluate(simulator, "uniform", episodes=5000, **settings).value
        row(
            make.__name__,
            *(f"{x:,.0f}" if abs(x) > 99 else f"{x:.3f}" for x in (np.mean(values), min(values), best, random)),
            *rest,
        )


def one_step(draw, pays, n_actions=2):
    return tabrl.Simulator(
        draw, lambda state, action, rng: (state, pays(state, action, rng), True), n_actions=n_actions
    )


def secretary():
    """Take one of 20 uniform offers. With n left, the value is (1 + v²) / 2 of the value v with n − 1."""

    def step(state, take, rng):
        if take or state[0] == 19:
            return state, state[1], True
        return (state[0] + 1, rng.random()), 0.0, False

    value = functools.reduce(lambda v, _: (1 + v * v) / 2, range(19), 0.5)
    return tabrl.Simulator(lambda rng: (0, rng.random()), step, n_actions=2), value


def replacement():
    """A machine costs its wear for 30 periods, or 10 to replace. Wear grows by a uniform draw."""

    def step(state, replace, rng):
        wear = 0.0 if replace else state[1]
        return (state[0] + 1, wear + rng.random()), -wear - 10 * replace, state[0] == 29

    wear, v = np.arange(0, 40, 0.01), np.zeros(4000)
    for _ in range(30):
        kept = np.convolve(np.pad(v, (0, 100), "edge"), np.r_[0.5, np.ones(99), 0.5] / 100, "valid") - wear
        v = np.maximum(kept, kept[0] - 10)
    return tabrl.Simulator(lambda rng: (0, 0.0), step, n_actions=2), v[0]


def noisy_choice():
    """The better action gains |x| on average, under noise of 3."""
    return one_step(lambda rng: rng.uniform(-1, 1), lambda x, a, rng: x * (2 * a - 1) + 3 * rng.normal()), 0.5


def distractors():
    """Two of eight numbers matter."""
    return one_step(lambda rng: [rng.normal() for _ in range(8)], lambda x, a, rng: float((x[0] * x[5] > 0) == a)), 1


def stripes():
    """Half of the reward needs only the sign. The rest lies in 100,000 stripes, far finer than any tile."""

    def pays(x, action, rng):
        return 0.5 * ((x > 0) == action // 2) + 0.5 * (int(abs(x) * 50_000) % 2 == action % 2)

    return one_step(lambda rng: rng.uniform(-1, 1), pays, 4), 1


def jackpot():
    """In one state of 2,000, far in the tail, a bet that otherwise loses 1 pays 1,000."""

    def pays(x, action, rng):
        return float(x > 0) if action == 0 else float(x < 0) if action == 1 else 1000.0 if x > 3.2905 else -1.0

    return one_step(lambda rng: rng.normal(), pays, 3), 1 + 999 * 0.0005


def long_walk():
    """Stop for 1, or pay 0.01 a step to walk some 100 noisy steps to a prize of 10."""

    def step(x, action, rng):
        if action == 0:
            return x, 1.0, True
        x = max(0.0, x + (2 * action - 3) * rng.uniform(0, 0.02))
        return x, 10 * (x >= 1) - 0.01, x >= 1

    return tabrl.Simulator(lambda rng: 0.0, step, n_actions=3, max_steps=1000), 10 - 0.01 * (100 + 2 / 3)


def known():
    """These were written after the setting was chosen. The last four are meant to fool it."""
    header("Simulator", "Optimum", "At random", "Mean value", "Worst seed", "Converged", "Converged, over 2% short")
    for make in (secretary, replacement, noisy_choice, distractors, stripes, jackpot, long_walk):
        simulator, best = make()
        settings = {"gamma": 1, "progress": False}
        results = [tabrl.train(simulator, seed=seed, **settings) for seed in range(3)]
        settings |= {"seed": 99, "episodes": 20_000 if make in (replacement, long_walk) else 400_000}
        estimates = [tabrl.evaluate(simulator, result, **settings) for result in results]
        values = [estimate.value for estimate in estimates]
        converged = [estimate for estimate, result in zip(estimates, results, strict=True) if result.converged]
        short = sum(estimate.high < best - 0.02 * abs(best) for estimate in converged)
        numbers = best, tabrl.evaluate(simulator, "uniform", **settings).value, np.mean(values), min(values)
        row(make.__name__, *(f"{x:.3f}" for x in numbers), f"{len(converged)} of {len(results)}", str(short))


if __name__ == "__main__":
    for name in sys.argv[1:] or ["speed", "classic", "rules", "known"]:
        globals()[name]()
