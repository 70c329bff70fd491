"""A stock room as plain functions. Also runs as: tabrl train examples/inventory.py:shop"""

import tabrl

CAPACITY, DEMAND = 20, 4
PRICE, UNIT_COST, ORDER_COST, HOLDING = 5, 2, 4, 0.2


def reset(rng):
    return 0


def step(stock, order, rng):
    sold = min(stock + order, rng.poisson(DEMAND))
    left = stock + order - sold
    cost = ORDER_COST * (order > 0) + UNIT_COST * order + HOLDING * left
    return left, PRICE * sold - cost, False


def fits(stock, order):
    return stock + order <= CAPACITY


shop = tabrl.Simulator(reset, step, n_states=CAPACITY + 1, n_actions=CAPACITY + 1, legal=fits, name="shop")

if __name__ == "__main__":
    result = tabrl.train(shop, seed=0)
    print(result)
    print("order, by stock:", result.policy)
    table = tabrl.envs.inventory()  # the same task as a table, which gives exact values
    print(
        f"exact value {tabrl.solve(table, policy=result).start_value:.2f}, optimum {tabrl.solve(table).start_value:.2f}"
    )
