"""The worked problems in examples/, against their exact answers. Name some to run those."""

import itertools
import resource
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from timing import RATES, header, row, seconds, training

import tabrl

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT / "examples"), str(ROOT / "tests")]

import car_rental, grid_world, lost_sales, maintenance, nim, pig, seat_pricing, tic_tac_toe  # noqa: E401, E402, I001
from reference import problems  # noqa: E402

SEEDS = range(3)


def trained(source, seeds=SEEDS, **settings):
    """The results, and the slowest call's time once compiled."""
    tabrl.train(source, steps=20_000, progress=False, **settings)
    results, slowest = [], 0
    for seed in seeds:
        began = time.perf_counter()
        results.append(tabrl.train(source, seed=seed, progress=False, **settings))
        slowest = max(slowest, time.perf_counter() - began)
    return results, f"{sum(result.converged for result in results)} of {len(results)}", f"{slowest:.1f}"


def lead_time_4():
    results, *rest = trained(lost_sales.shop(4), gamma="average")
    worst = max(problems.lost_sales_cost(lambda state, r=r: r.action(state, 0), 4) for r in results)
    return f"{worst / 4.7285 - 1:.2%} over the optimal cost", *rest


def found_against_declared():
    def step(state, order, rng):
        demand = rng.poisson(5)
        left = max(state[0] - demand, 0)
        return (left + state[1], state[2], state[3], order), -left - 4 * max(demand - state[0], 0), False

    shop, ratios = lost_sales.shop(4), []
    for functions in [(shop.reset, shop.step), (lambda rng: (0, 0, 0, 0), step)]:
        sources = [tabrl.Simulator(*functions, size, 9, legal=shop.legal).task() for size in (None, (31, 9, 9, 9))]
        found, declared = seconds(*(training(source, tabrl.QLearning(**RATES), 10**7) for source in sources))
        ratios.append(declared / found)
    return (
        f"Q-learning at {ratios[0]:.2f}x its speed on declared states with a list, {ratios[1]:.2f}x with a tuple",
        "",
        "",
    )


def rental():
    results, *rest = trained(car_rental.rental, gamma=0.9)
    worst = min(problems.car_rental_value(result.action) for result in results)
    return f"{1 - worst / problems.car_rental_value():.2%} short", *rest


def pricing():
    def revenue(policy):
        return problems.seat_revenue(seat_pricing.chance, seat_pricing.PRICES, 30, 100, policy)

    results, *rest = trained(seat_pricing.flight, gamma=1, horizon=100)
    worst = min(revenue(lambda state, r=r: r.action(state, 50)) for r in results)
    fixed = max(map(seat_pricing.fixed, seat_pricing.PRICES), key=revenue)
    gain = tabrl.evaluate(seat_pricing.flight, results[0], baseline=fixed, seed=0).gain
    return f"{1 - worst / revenue(None):.2%} short; beats the best fixed price by {gain.with_interval()}", *rest


def repairs():
    results, *rest = trained(maintenance.machine, gamma="average")
    rates = [problems.maintenance_rate(maintenance.risk, threshold) for threshold in range(13)]
    found = {min(wear for wear in result.states if result.action(wear) == "service") for result in results}
    error = max(abs(result.gain / max(rates) - 1) for result in results)
    return f"services at {sorted(found)}, and the best is {np.argmax(rates)}; reward per hour within {error:.2%}", *rest


def noughts():
    results, *rest = trained(tic_tac_toe.game, gamma=1)
    worst = min(problems.worst_tic_tac_toe(r.action, tic_tac_toe.step, side) for r in results for side in (0, 1))
    return f"its worst result over every line of play, from either side, is {worst}", *rest


def heaps():
    results, *rest = trained(nim.game, gamma=1)
    winning = [one for one in itertools.product(*(range(size + 1) for size in nim.HEAPS)) if problems.nim_sum(one)]
    after = (nim.step((list(one), 0), result.action(one), None)[0][0] for result in results for one in winning)
    return f"wrong in {sum(problems.nim_sum(one) != 0 for one in after)} of {len(winning):,} winning positions", *rest


def dice():
    (result,), *rest = trained(pig.game, [0], gamma=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"the first player wins {(1 + result.value(pig.start)) / 2:.4f}, against 0.5306; {peak:.1f} GB", *rest


def grid():
    results, *rest = trained(grid_world.GridWorld())
    cells, misses = list(np.ndindex(10, 10)), 0
    for result, (agent, target) in itertools.product(results, itertools.permutations(cells, 2)):
        for _ in range(100):
            action = result.action({"agent": agent, "target": target}, 0)
            if (agent := tuple(np.clip(agent + grid_world.MOVES[action], 0, 9).tolist())) == target:
                break
        misses += agent != target
    return f"misses its target from {misses} of 9,900 starts", *rest


JOBS = {
    "lost_sales.py": lead_time_4,
    "lost_sales.py, speed": found_against_declared,
    "car_rental.py": rental,
    "seat_pricing.py": pricing,
    "maintenance.py": repairs,
    "tic_tac_toe.py": noughts,
    "nim.py": heaps,
    "pig.py": dice,
    "grid_world.py": grid,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", tabrl.ConvergenceWarning)
    for name in sys.argv[1:]:
        row(f"`{name}`", *JOBS[name]())
    if not sys.argv[1:]:
        header("Example", "Worst of its seeds", "Converged", "Seconds")
        for name in JOBS:  # each in a process of its own, whose peak memory is then its own
            subprocess.run([sys.executable, __file__, name], check=True)
