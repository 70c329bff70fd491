"""Lost sales (Zipkin, 2008). The state is a list: the stock, then the orders on their way. Nobody counts the states."""

import sys

import tabrl

DEMAND, HOLDING, PENALTY = 5, 1, 4


def shop(lead_time):
    def reset(rng):
        return [0] * lead_time

    def step(state, order, rng):
        demand = rng.poisson(DEMAND)
        left, lost = max(state[0] - demand, 0), max(demand - state[0], 0)
        after = state[1:]
        after.append(order)
        after[0] += left
        return after, -HOLDING * left - PENALTY * lost, False

    def fits(state, order):
        return sum(state) + order <= 6 * (lead_time + 1)

    return tabrl.Simulator(reset, step, actions=range(9), legal=fits, name="lost sales")


if __name__ == "__main__":
    lead_time = int(sys.argv[1]) if sys.argv[1:] else 4
    result = tabrl.train(shop(lead_time), gamma="average", seed=0)
    print(result)
    print("With 4 in stock and 4 in each order on its way, order", result.action([4] * lead_time))
