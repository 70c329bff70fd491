"""Sutton and Barto, figure 6.2: TD(0) and Monte Carlo, each trained to convergence on the episodes so far.

Batch TD(0) converges to the values of the log's own model, which `Batch` solves at once. Batch Monte Carlo converges
to the mean of the returns.
"""

import numpy as np
from pictures import panels, save

import tabrl

WALK, RUNS = tabrl.envs.random_walk(5), 100
RULES = {"batch TD(0)": tabrl.Batch(), "batch Monte Carlo": tabrl.MonteCarlo(visit="every")}


def run(episodes=100):
    steps = tabrl.record(WALK, "uniform", episodes=RUNS * episodes, seed=0).to_frame()
    # Each run gets states of its own, so that one log holds them all and one call serves them all.
    offset = 7 * (steps.episode % RUNS)
    steps = steps.assign(state=steps.state + offset, next_state=steps.next_state + offset)
    exact, errors = tabrl.solve(WALK, gamma=1, policy="uniform").v, {name: [] for name in RULES}
    for n in range(1, episodes + 1):
        seen = steps[steps.episode < RUNS * n]
        log, visited = (
            tabrl.Log(seen.state, seen.action, seen.reward, seen.next_state, seen.terminated),
            seen.state.unique(),
        )
        for name, rule in RULES.items():
            result = tabrl.predict(log, None, rule, gamma=1, passes=None if isinstance(rule, tabrl.Batch) else 1)
            v = np.full(7 * RUNS, 0.5)
            v[visited] = result.v[np.searchsorted(result.states, visited)]
            errors[name].append(np.sqrt(((v.reshape(RUNS, 7) - exact)[:, 1:6] ** 2).mean(axis=1)))
    return {name: np.array(by_episode) for name, by_episode in errors.items()}


def draw(errors):
    ax = panels()
    for name, error in errors.items():
        ax.plot(range(1, len(error) + 1), error.mean(axis=1), label=name)
    ax.set(xlabel="episode", ylabel="RMS error", ylim=(0, 0.25), title="random_walk")
    ax.legend()
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
