"""Continuing tasks from operations research: admission control and inventory control."""

import math
from functools import lru_cache

from ..core import checks
from ..sources.mdp import MDP
from .outcome import Outcome

PRIORITIES = (1, 2, 4, 8)


@lru_cache(maxsize=8)
def access_control(servers: int = 10, release: float = 0.06) -> MDP:
    """Accept (1) or reject (0) customers who pay 1, 2, 4 or 8 (Sutton and Barto, example 10.2).

    A state is (free servers, priority).

    Args:
        servers: how many, 1 or more.
        release: the chance that a busy one comes free on each step, from 0 to 1.

    Returns:
        The task, as an `MDP`.

    Raises:
        TabrlError: if an argument is out of range.

    Example:
        tabrl.train(tabrl.envs.access_control(), gamma="average")
    """
    servers = checks.count("servers", servers, 1, 300)
    release = checks.number("release", release, 0, 1)

    def outcomes(free: int, reward: float) -> list[Outcome[tuple[int, int]]]:
        busy = servers - free
        p_released = (math.comb(busy, k) * release**k * (1 - release) ** (busy - k) for k in range(busy + 1))
        return [
            (p / 4, (free + k, priority), reward, False) for k, p in enumerate(p_released) for priority in PRIORITIES
        ]

    transitions = {
        (free, priority): {0: outcomes(free, 0)} | ({1: outcomes(free - 1, priority)} if free else {})
        for free in range(servers + 1)
        for priority in PRIORITIES
    }
    return MDP(transitions, {(servers, priority): 1 / 4 for priority in PRIORITIES}, name="access_control")


@lru_cache(maxsize=8)
def inventory(
    capacity: int = 20,
    demand: float = 4,
    price: float = 5,
    unit_cost: float = 2,
    order_cost: float = 4,
    holding: float = 0.2,
) -> MDP:
    """Order stock each day, up to `capacity`, against Poisson demand. The state is the stock, and the action the order.

    An order arrives at once.

    Args:
        capacity: the most stock, 1 or more.
        demand: a day's mean.
        price: of each unit sold.
        unit_cost: of each unit ordered.
        order_cost: of any order.
        holding: of each unit left overnight.

    Returns:
        The task, as an `MDP`.

    Raises:
        TabrlError: if an argument is out of range.

    Example:
        tabrl.train(tabrl.envs.inventory(capacity=30))
    """
    capacity = checks.count("capacity", capacity, 1, 200)
    demand = checks.number("demand", demand, 0, above=True)
    p_demand = [math.exp(k * math.log(demand) - demand - math.lgamma(k + 1)) for k in range(capacity)]

    def outcomes(stock: int, order: int) -> list[Outcome[int]]:
        on_hand = stock + order
        cost = order_cost * (order > 0) + unit_cost * order
        p_sold = [*p_demand[:on_hand], max(0.0, 1 - sum(p_demand[:on_hand]))]
        return [
            (p, on_hand - sold, price * sold - cost - holding * (on_hand - sold), False)
            for sold, p in enumerate(p_sold)
        ]

    transitions = [[outcomes(stock, order) for order in range(capacity - stock + 1)] for stock in range(capacity + 1)]
    return MDP(transitions, start=0, name="inventory")
