"""Options and storage, whose prices are continuous."""

import math

import tabrl

from . import Case

STOPPING = ["hold", "exercise"]


def put():
    """From table 1 of Longstaff and Schwartz (2001): a price of 36, a volatility of 20%, and one year."""
    dt = 1 / 50

    def step(state, action, rng):
        date, price = state
        if date < 50 and action == "hold":
            return (date + 1, price * math.exp(rng.normal(0.04 * dt, 0.2 * math.sqrt(dt)))), 0.0, False
        return state, max(0.0, 40 - price), True

    return Case(tabrl.Simulator(lambda rng: (0, 36.0), step, actions=STOPPING), 4.478, math.exp(-0.06 * dt), 10**6)


def max_call():
    """On five assets, with nine dates in three years (Broadie and Glasserman, 1997)."""
    dt = 1 / 3

    def step(state, action, rng):
        date, prices = state
        if date < 9 and action == "hold":
            return (date + 1, [x * math.exp(rng.normal(-0.07 * dt, 0.2 * math.sqrt(dt))) for x in prices]), 0.0, False
        return state, max(0.0, max(prices) - 100), True

    simulator = tabrl.Simulator(lambda rng: (0, [100.0] * 5), step, actions=STOPPING)
    return Case(simulator, 26.14, math.exp(-0.05 * dt), 10**6)


def battery():
    """It holds 8 units, and loses 8% each way. The optimum is by relative value iteration on a grid of prices."""

    def step(state, change, rng):
        charge, price = state
        traded = change / 0.92 if change > 0 else change * 0.92
        return (charge + change, rng.normal(5 + 0.9 * price, 6)), -traded * price, False

    def fits(state, change):
        return 0 <= state[0] + change <= 8

    return Case(tabrl.Simulator(lambda rng: (0, 50.0), step, actions=[-1, 0, 1], legal=fits), 2.152, steps=2**24)
