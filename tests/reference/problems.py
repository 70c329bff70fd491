"""Exact answers to the problems in examples/, by plain dynamic programming. `policy` maps a state to its action."""

import functools
import operator

import numpy as np
from scipy import sparse, stats


def lost_sales_cost(policy, lead_time, demand=5, holding=1, penalty=4):
    """A period's, in the long run."""
    exactly, states = stats.poisson.pmf(range(200), demand), [(0,) * lead_time]
    numbers, moves, costs = {states[0]: 0}, [], []
    for state in states:
        stock, due = state[0], (*state[1:], policy(state))
        left = sum(exactly[sold] * (stock - sold) for sold in range(stock))
        costs.append(holding * left + penalty * (demand - stock + left))
        for sold in range(stock + 1):
            after = (stock - sold + due[0], *due[1:])
            if numbers.setdefault(after, len(states)) == len(states):
                states.append(after)
            moves.append((exactly[sold] if sold < stock else exactly[stock:].sum(), numbers[after], numbers[state]))
    chance, to, source = zip(*moves, strict=True)
    onward, share = sparse.csr_array((chance, (to, source)), (len(states),) * 2), np.eye(1, len(states))[0]
    for _ in range(3000):
        share = (share + onward @ share) / 2
    return share @ costs


def car_rental_value(policy=None, most=20, gamma=0.9):
    """The mean over all states. With no policy, the best one's."""

    def site(asked, returned):
        chance, rented = np.zeros((most + 1, most + 1)), np.zeros(most + 1)
        for cars, wanted, back in np.ndindex(most + 1, 40, 40):
            share = asked[wanted] * returned[back]
            chance[cars, min(cars - min(cars, wanted) + back, most)] += share
            rented[cars] += share * min(cars, wanted)
        return chance, rented

    (one, rented_one), (two, rented_two) = (
        site(*stats.poisson.pmf(range(40), [[a], [b]])) for a, b in [(3, 3), (4, 2)]
    )
    v = np.zeros((most + 1, most + 1))
    choices = {
        (x, y): range(-min(5, y), min(5, x) + 1) if policy is None else [policy((x, y))] for x, y in np.ndindex(v.shape)
    }
    for _ in range(150):
        morning = 10 * (rented_one[:, None] + rented_two) + gamma * one @ v @ two.T
        for (x, y), moves in choices.items():
            v[x, y] = max(morning[min(x - moved, most), min(y + moved, most)] - 2 * abs(moved) for moved in moves)
    return v.mean()


def seat_revenue(chance, prices, seats, periods, policy=None):
    @functools.cache
    def value(t, left):
        if t == periods or left == 0:
            return 0
        return max(
            chance(price) * (price + value(t + 1, left - 1)) + (1 - chance(price)) * value(t + 1, left)
            for price in (prices if policy is None else [policy((t, left))])
        )

    return value(0, seats)


def maintenance_rate(risk, threshold):
    """The reward per hour of servicing at this wear: that of one cycle, over its length."""
    reward, hours = -150, 4
    for wear in reversed(range(threshold)):
        runs = 1 - risk(wear)
        reward = (risk(wear) * -900 + runs * (8 * (25 - wear) + reward / 2)) / (1 - runs / 2)
        hours = (risk(wear) * 30 + runs * (8 + hours / 2)) / (1 - runs / 2)
    return reward / hours


def worst_tic_tac_toe(policy, step, side, board=(0,) * 9):
    """The least that `side` gets, over every line that its opponent could play."""
    mine = (9 - board.count(0)) % 2 == side
    outcomes = (step(list(board), cell, None) for cell in ([policy(board)] if mine else range(9)) if board[cell] == 0)
    return min(
        (reward if mine else -reward) if over else worst_tic_tac_toe(policy, step, side, tuple(after))
        for after, reward, over in outcomes
    )


def nim_sum(heaps):
    """The player to move can win unless this is 0 (Bouton, 1901)."""
    return functools.reduce(operator.xor, heaps)
