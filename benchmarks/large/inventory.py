"""Inventories. A state lists the stock, and then the orders that are on their way."""

import itertools

from lost_sales_table import KNOWN as SHORT

import tabrl

from . import Case

# By demand and penalty, for lead times of 6, 8 and 10: the best capped base-stock rule, and then Deep Controlled
# Learning at 20,000 samples (Temizöz and others).
LONG = {
    ("Poisson", 4): [(5.038, 4.872), (5.196, 4.951), (5.275, 5.024)],
    ("Poisson", 9): [(7.266, 7.229), (7.551, 7.491), (7.782, 7.676)],
    ("Poisson", 19): [(9.818, 9.648), (10.380, 10.175), (10.671, 10.574)],
    ("Poisson", 39): [(12.045, 11.948), (12.960, 12.811), (13.720, 13.487)],
    ("geometric", 4): [(10.927, 10.753), (10.991, 10.838), (10.997, 10.872)],
    ("geometric", 9): [(17.359, 17.133), (17.723, 17.478), (17.866, 17.708)],
    ("geometric", 19): [(24.523, 24.200), (25.451, 25.074), (26.016, 25.713)],
    ("geometric", 39): [(31.863, 31.458), (33.554, 33.049), (34.740, 34.292)],
}


def delivered(stock, state, order):
    """The next state, once the oldest order has joined the stock."""
    pipeline = [*state[1:], order]
    pipeline[0] += stock
    return pipeline


def lost_sales(demand, penalty, lead_time):
    is_poisson = demand == "Poisson"

    def step(state, order, rng):
        balance = state[0] - (rng.poisson(5) if is_poisson else rng.geometric(1 / 6) - 1)
        return delivered(max(balance, 0), state, order), -max(balance, -penalty * balance), False

    return tabrl.Simulator(lambda rng: [0] * lead_time, step, n_actions=16 if is_poisson else 31)


def long_lost_sales():
    for (demand, penalty), costs in LONG.items():
        for lead_time, (rule, learned) in zip((6, 8, 10), costs, strict=True):
            simulator = lost_sales(demand, penalty, lead_time)
            yield f"{demand}, p = {penalty}, L = {lead_time}", Case(simulator, -learned, heuristic=-rule)


def short_lost_sales():
    for (demand, penalty), costs in SHORT.items():
        for lead_time, (optimum, rule) in enumerate(costs, 1):
            simulator = lost_sales(demand, penalty, lead_time)
            yield f"{demand}, p = {penalty}, L = {lead_time}", Case(simulator, -optimum, heuristic=-rule)


def backorders():
    """The optimum is the newsvendor's cost, for the demand of seven periods."""

    def step(state, order, rng):
        balance = state[0] - rng.poisson(5)
        return delivered(balance, state, order), -max(balance, -9 * balance), False

    return Case(tabrl.Simulator(lambda rng: [0] * 6, step, n_actions=16), -10.739)


def dual_sourcing():
    """An express order arrives at once, and costs 10 more a unit. The optimum is by relative value iteration."""

    def step(state, orders, rng):
        balance = state[0] + orders[0] - rng.integers(5)
        return delivered(balance, state, orders[1]), -10 * orders[0] - max(5 * balance, -495 * balance), False

    return Case(tabrl.Simulator(lambda rng: [0] * 4, step, actions=itertools.product(range(5), range(5))), -20.612)


def perishable():
    """Stock keeps for four periods, and the oldest is sold first. The optimum is by relative value iteration."""

    def step(by_age, order, rng):
        unmet = int(rng.gamma(4.0, 1.0) + 0.5)
        for age, held in enumerate(by_age):
            by_age[age] = max(held - unmet, 0)
            unmet = max(unmet - held, 0)
        return [*by_age[1:], order], -3 * order - 5 * unmet - 6 * by_age[0] - sum(by_age), False

    return Case(tabrl.Simulator(lambda rng: [0] * 4, step, n_actions=11), -14.588)
