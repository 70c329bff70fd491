"""Selling 30 seats over 100 periods. The best price depends on the time, and on the seats that are left."""

import math

import tabrl

SEATS, PERIODS, PRICES = 30, 100, range(50, 450, 50)


def chance(price):
    """Of a sale in one period."""
    return 0.9 * math.exp(-price / 150)


def step(seats, price, rng):
    sold = int(rng.random() < chance(price))
    return seats - sold, price * sold, seats == sold


flight = tabrl.Simulator(lambda rng: SEATS, step, actions=PRICES, name="flight")


def fixed(price):
    return lambda state: price


if __name__ == "__main__":
    result = tabrl.train(flight, horizon=PERIODS, gamma=1, seed=0)
    print(result)
    best = max(PRICES, key=lambda price: tabrl.evaluate(flight, fixed(price), horizon=PERIODS, gamma=1, seed=1).value)
    print(f"against the best fixed price, {best}:", tabrl.evaluate(flight, result, baseline=fixed(best), seed=2))
