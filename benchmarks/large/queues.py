"""Multiclass queueing networks with no bound, uniformised. The figures are from Dai and Gluzman (2022)."""

import numpy as np

import tabrl

from . import Case

LEAVES = -1


def network(arrival_rates, service_rates, stations, routes, costs=None):
    """`stations` lists the classes of each. An action names the class that each station serves."""
    n = len(service_rates)
    rates = np.array([*arrival_rates, *service_rates], float)
    thresholds = np.cumsum(rates)[:-1] / rates.sum()
    station_of = np.array([next(k for k, classes in enumerate(stations) if job in classes) for job in range(n)])
    costs = np.array(costs or [1] * n, float)

    def step(queues, served, rng):
        reward = 0.0
        for job in range(n):
            reward -= costs[job] * queues[job]
        job = np.searchsorted(thresholds, rng.random()) - n
        if job < 0:
            queues[job + n] += 1
        elif queues[job] > 0 and served[station_of[job]] == job:
            queues[job] -= 1
            if routes[job] != LEAVES:
                queues[routes[job]] += 1
        return queues, reward, False

    def never_idles(queues, station, job):
        if queues[job] > 0:
            return True
        waiting = 0
        for other in range(n):
            waiting += queues[other] * (station_of[other] == station)
        return waiting == 0

    return tabrl.Simulator(lambda rng: [0] * n, step, actions=tabrl.Product(*stations, legal=never_idles))


def criss_cross():
    optima = {
        (0.3, 1.5): 0.671,
        (0.3, 1): 0.843,
        (0.6, 1.5): 2.084,
        (0.6, 1): 2.829,
        (0.9, 1.5): 9.970,
        (0.9, 1): 15.228,
    }
    for (load, downstream), optimum in optima.items():
        simulator = network([load, 0, load], [2, downstream, 2], [[0, 2], [1]], [1, LEAVES, LEAVES])
        yield f"Criss-cross, {load}, {downstream}", Case(simulator, -optimum, steps=2**28 if load > 0.6 else 2**25)


def six_class_family():
    """The best is their PPO, and the heuristic is the best of those that they list."""
    published = {6: (14.13, 15.286), 9: (23.27, 24.917), 12: (32.17, 34.660), 21: (55.1, 59.051)}
    for n, (learned, heuristic) in published.items():
        times = ([8, 2, 4, 6, 7, 1] * n)[:n]
        arrivals = [9 / 140 * (job in (0, 2)) for job in range(n)]
        stations = [range(first, first + 3) for first in range(0, n, 3)]
        simulator = network(arrivals, [1 / time for time in times], stations, [*range(3, n), 1, LEAVES, LEAVES])
        yield f"{n} classes", Case(simulator, -learned, steps=2**26, heuristic=-heuristic)


def one_server():
    """The cμ rule is optimal."""
    simulator = network([0.2, 0.1, 0.4, 0.3], [1, 0.5, 2, 1.5], [range(4)], [LEAVES] * 4, [2, 5, 1.5, 1])
    return Case(simulator, -7.604, steps=2**27)
