"""Sutton and Barto, figure 9.5: the Fourier basis against polynomials, for gradient Monte Carlo on the long walk."""

import numpy as np
from long_walk import N, jumps, walk
from pictures import panels, save

import tabrl

ORDERS = (5, 10, 20)


def polynomial(order):
    return lambda state: [(state / (N - 1)) ** power for power in range(order + 1)]


def visit_shares():
    """μ, from the expected visits of an episode: η = h + Pᵀη."""
    moves = np.zeros((N, N))
    for state in range(N):
        for probability, to, _, ends in jumps(state):
            moves[state, to] += 0 if ends else probability
    visits = np.linalg.solve(np.eye(N) - moves.T, np.arange(N) == N // 2 - 1)
    return visits / visits.sum()


def run(runs=30, orders=ORDERS):
    task = walk()
    exact, shares = tabrl.solve(task, gamma=1).v, visit_shares()
    settings = {}
    for order in orders:
        bases = {"Fourier": (tabrl.Fourier(order, 0, N - 1), 5e-5), "polynomial": (polynomial(order), 1e-4)}
        for name, (features, alpha) in bases.items():
            settings[name, order] = tabrl.MonteCarlo(alpha=alpha, visit="every", features=features)

    def error(result):
        return np.sqrt((result.v - exact) ** 2 @ shares)

    budget = {"episodes": 5000, "checkpoints": range(0, 5001, 100), "runs": runs, "seed": 0}
    study = tabrl.sweep(task, list(settings.values()), policy="uniform", gamma=1, measure=error, **budget)
    return {name: study.curve(row) for row, name in enumerate(settings)}


def draw(curves):
    ax = panels(width=7.5)
    for (name, order), curve in sorted(curves.items()):
        style = {"color": "C0" if name == "Fourier" else "C1", "linestyle": ["-", "--", ":"][ORDERS.index(order)]}
        ax.plot(curve.x, curve.mean, label=f"{name}, order {order}", **style)
    ax.set(xlabel="episode", ylabel="root mean square value error", ylim=(0, 0.42))
    ax.legend(ncols=2)
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
