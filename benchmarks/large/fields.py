"""Tasks from five other fields, each with an exact optimum. No setting of the learner was chosen on them."""

import numpy as np
from scipy import linalg

import tabrl

from . import Case


def heating():
    """Six rooms in a row exchange heat, and two have heaters. Riccati's equation gives the optimum.

    That is for any amount of heat, so these 21 levels can only come near it.
    """
    rooms = 0.75 * np.eye(6) + 0.1 * (np.eye(6, k=1) + np.eye(6, k=-1))
    heaters = np.eye(6)[:, [1, 4]]

    def step(errors, heat, rng):
        cost = 0.5 * (heat[0] ** 2 + heat[1] ** 2)
        later = [rng.normal(0, 0.5) for _ in range(6)]
        for room in range(6):
            cost += errors[room] ** 2
            later[room] += heaters[room, 0] * heat[0] + heaters[room, 1] * heat[1]
            for other in range(6):
                later[room] += rooms[room, other] * errors[other]
        return later, -cost, False

    levels = np.linspace(-1.5, 1.5, 21).round(2).tolist()
    optimum = 0.25 * np.trace(linalg.solve_discrete_are(rooms, heaters, np.eye(6), 0.5 * np.eye(2)))
    return Case(
        tabrl.Simulator(lambda rng: [0.0] * 6, step, actions=tabrl.Product(levels, levels)), -optimum, steps=2**22
    )


def maintenance():
    """Each of eight machines costs its wear, and may be replaced. Its best rule is a control limit."""
    wearing = np.linspace(0.2, 0.55, 8)
    prices = np.array([30, 90, 50, 120, 40, 150, 70, 100])

    def step(wear, replaced, rng):
        cost = 0.0
        for machine in range(8):
            if replaced[machine]:
                wear[machine] = 0
                cost += prices[machine]
            cost += wear[machine]
            wear[machine] += int(rng.random() < wearing[machine])
        return wear, -cost, False

    limits = np.arange(1, 50)[:, None]
    optimum = ((limits - 1) / 2 + prices * wearing / limits).min(axis=0).sum()
    return Case(
        tabrl.Simulator(lambda rng: [0] * 8, step, actions=tabrl.Product(*[range(2)] * 8)), -optimum, steps=2**21
    )


def transplants():
    """Ten organs of uniform quality go, as they come, to ten patients (Derman, Lieberman and Ross, 1972)."""
    benefits = np.array([3, 9, 1, 14, 6, 20, 2, 11, 5, 16])

    def step(state, patient, rng):
        waiting, quality = state
        waiting[patient] = 0
        return (waiting, rng.random()), benefits[patient] * quality, sum(waiting) == 0

    expected = np.zeros(0)  # the quality that each patient can expect, from the least benefit up
    for _ in range(10):
        low, high = np.r_[0, expected], np.r_[expected, 1]
        expected = (high**2 - low**2) / 2 + low * low + high * (1 - high)
    simulator = tabrl.Simulator(
        lambda rng: ([1] * 10, rng.random()), step, n_actions=10, legal=lambda state, patient: state[0][patient] == 1
    )
    return Case(simulator, np.sort(benefits) @ expected, 1.0, 400_000)


def research():
    """Pay to try any of 12 projects in turn, and keep the best one tried (Weitzman, 1979)."""
    highest = np.array([100, 60, 150, 80, 200, 120, 70, 180, 90, 140, 110, 160])
    costs = np.array([3, 1, 18, 2, 45, 6, 1, 30, 4, 12, 9, 15])

    def step(state, project, rng):
        untried, best = state
        if project == 12:
            return state, best, True
        untried[project] = 0
        return (untried, max(best, highest[project] * rng.random())), -1.0 * costs[project], False

    # The optimum is the mean of the greatest of the prizes, each capped at its reservation value.
    reservation = highest - np.sqrt(2 * costs * highest)
    levels = np.arange(0.005, 200, 0.01)[:, None]
    optimum = 0.01 * (1 - np.where(levels < reservation, levels / highest, 1).prod(axis=1)).sum()
    simulator = tabrl.Simulator(
        lambda rng: ([1] * 12, 0.0), step, n_actions=13, legal=lambda state, k: k == 12 or state[0][k] == 1
    )
    return Case(simulator, optimum, 1.0, 400_000)


def sensors():
    """One of eight sensors is polled, and answers with probability 0.6. The cost is the mean age of their readings.

    Polling the oldest is optimal (Kadota and others, 2018).
    """

    def step(ages, polled, rng):
        cost = sum(ages) / 8
        if rng.random() < 0.6:
            ages[polled] = 0
        return [age + 1 for age in ages], -cost, False

    return Case(tabrl.Simulator(lambda rng: [1] * 8, step, n_actions=8), -(8 + 1) / (2 * 0.6), steps=2**22)
