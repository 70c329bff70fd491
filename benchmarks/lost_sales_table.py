"""The default learner on Zipkin's (2008) lost-sales tasks, written as plain simulators, by average cost.

Arguments, if any, are the lead times to run.
"""

import sys
import warnings

from scipy import stats
from timing import header, row

import tabrl

MEAN = 5
# For lead times 1 to 4: the optimal cost a period, and that of the best capped base-stock rule.
KNOWN = {
    ("Poisson", 4): [(4.0407, 4.0654), (4.3953, 4.4057), (4.5987, 4.6308), (4.7285, 4.7979)],
    ("Poisson", 9): [(5.4382, 5.4812), (6.0937, 6.1191), (6.5314, 6.6165), (6.8359, 6.9123)],
    ("Poisson", 19): [(6.6757, 6.6878), (7.6644, 7.7208), (8.3625, 8.4010), (8.8872, 8.9544)],
    ("Poisson", 39): [(7.8359, 7.8425), (9.1064, 9.1326), (10.0385, 10.0852), (10.7944, 10.8926)],
    ("geometric", 4): [(9.8175, 9.8713), (10.2402, 10.3215), (10.4667, 10.5236), (10.6065, 10.6887)],
    ("geometric", 9): [(14.5082, 14.5826), (15.5029, 15.6410), (16.1368, 16.2956), (16.5774, 16.7268)],
    ("geometric", 19): [(19.2179, 19.3124), (20.8906, 21.0665), (22.0645, 22.2916), (22.9530, 23.2084)],
    ("geometric", 39): [(23.8657, 23.9472), (26.2138, 26.3881), (27.9635, 28.2200), (29.3559, 29.6702)],
}


def demand_over(periods, kind):
    return stats.poisson(MEAN * periods) if kind == "Poisson" else stats.nbinom(periods, 1 / (1 + MEAN))


def simulator(kind, penalty, lead):
    """A state is the stock and three orders on their way, of which a short lead time leaves the last ones 0."""
    most_order, most_held = (int(demand_over(n, kind).ppf(penalty / (penalty + 1))) for n in (1, lead + 1))
    poisson = kind == "Poisson"

    def step(state, order, rng):
        stock, first, second, third = state
        demand = rng.poisson(MEAN) if poisson else rng.geometric(1 / (1 + MEAN)) - 1
        left = max(stock - demand, 0)
        arriving = order if lead == 1 else first
        coming = (order if lead == 2 else second, order if lead == 3 else third, order if lead == 4 else 0)
        return (
            (left + arriving, coming[0], coming[1], coming[2]),
            -1.0 * (left + penalty * max(demand - stock, 0)),
            False,
        )

    def fits(state, order):
        return order == 0 or state[0] + state[1] + state[2] + state[3] + order <= most_held

    shape = (most_held + 1, *(most_order + 1 if place < lead else 1 for place in (1, 2, 3)))
    return tabrl.Simulator(lambda rng: (0, 0, 0, 0), step, shape, most_order + 1, legal=fits)


def exact_cost(result, kind, penalty, lead):
    """Of the learned policy, on the chain of the states that it reaches."""
    demand, states, numbers, rows = demand_over(1, kind), [(0, 0, 0, 0)], {(0, 0, 0, 0): 0}, []
    exactly, at_least = demand.pmf(range(200)), demand.sf(range(-1, 199))
    for state in states:
        stock, pipeline = state[0], (*state[1:lead], int(result.action(state)))
        left = sum(exactly[sold] * (stock - sold) for sold in range(stock))
        cost, outcomes = left + penalty * (MEAN - stock + left), []
        for sold in range(stock + 1):
            after = (stock - sold + pipeline[0], *pipeline[1:], 0, 0, 0)[:4]
            if numbers.setdefault(after, len(states)) == len(states):
                states.append(after)
            outcomes.append(((exactly if sold < stock else at_least)[sold], numbers[after], -cost, False))
        rows.append([outcomes])
    return -tabrl.solve(tabrl.MDP(rows), gamma="average").start_value


if __name__ == "__main__":
    warnings.simplefilter("ignore", tabrl.ConvergenceWarning)
    header(
        "Demand, penalty, lead time", "Cost", "Over the optimum", "Capped base-stock, over it", "Converged", "Seconds"
    )
    for lead in map(int, sys.argv[1:] or "1234"):
        for (kind, penalty), known in KNOWN.items():
            result = tabrl.train(simulator(kind, penalty, lead), gamma="average", seed=0, progress=False)
            cost, (best, rule) = exact_cost(result, kind, penalty, lead), known[lead - 1]
            over = f"{cost / best - 1:.2%}", f"{rule / best - 1:.2%}"
            converged = "yes" if result.converged else "no"
            row(f"{kind}, {penalty}, {lead}", f"{cost:.4f}", *over, converged, f"{result.seconds:.0f}")
