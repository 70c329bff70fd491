"""The second generator: problems from several fields, with extreme parameters. Only seed 126 shaped the learner."""

import numpy as np

from .blueprint import END, Blueprint, log_uniform

CONTINUING = [0.9, 0.99, 0.999, 0.9999, "average", "average"]


def queue(rng):
    """Arrivals switch slowly between a calm and a busy season. Faster service costs more, and so does waiting."""
    task = Blueprint(CONTINUING[rng.integers(6)], traits={"queue"})
    places = int(log_uniform(rng, 10, 1000))
    switch = log_uniform(rng, 1e-4, 1e-2)
    arrivals = rng.uniform(0.1, 0.3), rng.uniform(0.3, 0.45)
    holding = log_uniform(rng, 1e-3, 0.3)
    for waiting in range(places):
        for season, arrival in enumerate(arrivals):
            state = 2 * waiting + season
            longer = state + 2 * (waiting < places - 1)
            shorter = state - 2 * (waiting > 0)
            actions = []
            for rate in (0.2, 0.35, 0.5):
                reward = -holding * waiting - 10 * rate**2
                moves = [(arrival, longer), (rate, shorter), (switch, state ^ 1), (1 - arrival - rate - switch, state)]
                actions.append([(p, after, reward) for p, after in moves])
            task.add(*actions)
    return task


def machine(rng):
    """It wears slowly. Running it hard pays more, with a tiny risk of a ruinous failure in every state."""
    task = Blueprint(CONTINUING[rng.integers(6)], traits={"machine"})
    stages = int(log_uniform(rng, 5, 2000))
    wear = log_uniform(rng, 0.002, 0.5)
    risk = log_uniform(rng, 1e-5, 1e-2)
    loss = 0.3 * log_uniform(rng, 0.3, 3) / risk
    replacement = log_uniform(rng, 1, 300)
    for stage in range(stages):
        pay = 1 - 0.8 * stage / stages
        worn = min(stage + 1, stages - 1)
        gentle = [(wear, worn, pay), (1 - wear, stage, pay)]
        hard = [(risk, 0, -loss), (wear, worn, pay + 0.3), (1 - wear - risk, stage, pay + 0.3)]
        task.add(gentle, hard, [(1, 0, -replacement)])
    return task


def venture(rng):
    """Each stage of research costs something and may be set back. Selling out is safe. The prize is heavy-tailed."""
    task = Blueprint(1, traits={"venture"})
    stages = int(log_uniform(rng, 3, 10_000))
    success = log_uniform(rng, 0.01, 0.8)
    setback = success * rng.uniform(0, 0.25)
    cost = (success - setback) / stages
    prize = 2 * log_uniform(rng, 0.6, 4)
    for stage in range(stages):
        earlier = max(stage - 1, 0)
        careful = [(success, stage + 1, -cost), (setback, earlier, -cost), (1 - success - setback, stage, -cost)]
        rushed = [(0.9, stage + 1, -cost), (0.1, END, 0.0)]
        task.add([(1, END, 1.0)], careful, rushed)
    last = task.add([(1, END, 1.0)], [(1, END, prize)], [(1, END, 0.0)])
    task.noise[last, 1] = prize, 1 + log_uniform(rng, 0.2, 2)
    return task


def markets(rng):
    """Random closed classes with noisy rewards. Each has one seldom successful way into the next, for a fee."""
    task = Blueprint(CONTINUING[rng.integers(6)], traits={"markets"})
    n_markets = int(rng.integers(2, 6))
    size = int(log_uniform(rng, 3, 300))
    noise = log_uniform(rng, 0.1, 5)
    for market in range(n_markets):
        first = market * size
        level = rng.uniform(1, 3)
        for place in range(size):
            actions = []
            for action in range(3):
                targets = first + np.append(rng.integers(size, size=2), (place + 1) % size)
                reward = level + rng.normal(0, 0.3)
                actions.append([(p, int(s), reward) for p, s in zip(rng.dirichlet([1, 1, 1]), targets, strict=True)])
                task.noise[first + place, action] = noise, 0
            task.add(*actions)
        if market + 1 < n_markets:
            door = first + int(rng.integers(size))
            p = log_uniform(rng, 1e-3, 1)
            task.rows[door][2] = [(p, first + size, -log_uniform(rng, 1, 1e5)), (1 - p, door, 0.0)]
    return task


def option(rng):
    """Sell once, at a price that is high or low by turns and creeps upward. Waiting risks a rare default."""
    task = Blueprint([0.9999, 1][rng.integers(2)], traits={"option"})
    dates = int(log_uniform(rng, 10, 5000))
    growth = rng.uniform(0, 3) / dates
    default = rng.uniform(0, 1) / dates
    flip = log_uniform(rng, 1e-3, 0.3)
    for date in range(dates):
        for is_high in (0, 1):
            price = (1 + 0.3 * is_high) * (1 + growth * date)
            later = 2 * (date + 1) + is_high
            wait = [(default, END, 0.0), (flip, later ^ 1, 0.0), (1 - default - flip, later, 0.0)]
            task.add([(1, END, price)], wait if date + 1 < dates else [(1, END, 0.0)])
    return task


def lock(rng):
    """One action in three goes on, at a small cost. The others pay a little, and lead back to the start."""
    task = Blueprint(CONTINUING[rng.integers(1, 6)], traits={"lock"})
    length = int(log_uniform(rng, 5, 10_000 if task.gamma == "average" else 3 / (1 - task.gamma)))
    length = min(length, 10_000)
    slip = rng.uniform(0, 2) / length
    prize = log_uniform(rng, 0.5, 10) * length
    for position in range(length):
        onward = [(1 - slip, (position + 1) % length, prize if position + 1 == length else -0.01), (slip, 0, 0.0)]
        actions = [onward, [(1, 0, 0.2)], [(1, 0, 0.1)]]
        task.add(*(actions[at] for at in rng.permutation(3)))
    return task


def operations(seed):
    rng = np.random.default_rng([2, seed])
    task = [queue, machine, venture, markets, option, lock][rng.integers(6)](rng)
    task.hides_state = rng.random() < 0.05
    if task.hides_state:
        task.traits.add("hidden state")
    if rng.random() < 0.1:
        task.offset(log_uniform(rng, 1, 1e6))
    return task
