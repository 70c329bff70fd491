"""The off-policy estimators, episode by episode, as the papers write them. `pi[s][a]` is a probability."""

import numpy as np
from scipy.optimize import minimize


def products(episode, pi):
    return np.cumprod([pi[step.state].get(step.action, 0) / step.mu for step in episode])


def discounted(episode, gamma):
    return sum(gamma**t * step.reward for t, step in enumerate(episode))


def uncensored(episodes, gamma):
    """The episodes with each reward discounted, weighted for censoring and augmented (Robins and Rotnitzky, 1992)."""
    times = range(max(map(len, episodes)))
    running = [[e for e in episodes if len(e) > t and not e[t].terminated] for t in times]
    hazard = [np.mean([len(e) == t + 1 for e in running[t]] or [1]) for t in times]
    followed = [np.prod([1 - h for h in hazard[:t]]) for t in times]
    paid = [sum(gamma**t * e[t].reward / followed[t] for e in episodes if len(e) > t) for t in times]

    def payoff(step, t, is_last):
        own = gamma**t * step.reward / followed[t]
        if step.terminated or hazard[t] == 1:
            return own
        return own + (is_last - hazard[t]) / (1 - hazard[t]) * sum(paid[t + 1 :]) / len(running[t])

    return [[step._replace(reward=payoff(step, t, t + 1 == len(e))) for t, step in enumerate(e)] for e in episodes]


def ordinary(episodes, pi, gamma):
    return np.mean([products(episode, pi)[-1] * discounted(episode, gamma) for episode in episodes])


def weighted(episodes, pi, gamma):
    return np.average([discounted(e, gamma) for e in episodes], weights=[products(e, pi)[-1] for e in episodes])


def effective_size(episodes, pi):
    weights = np.array([products(episode, pi)[-1] for episode in episodes])
    return weights.sum() ** 2 / (weights**2).sum()


def doubly_robust(episodes, pi, gamma, normalised, v=lambda i, t: 0, q=lambda i, t: 0):
    """Thomas and Brunskill (2016). With no guesses `v` and `q` for step t of episode i, per-decision sampling."""

    def share(i, t):
        weights = [products(episode, pi)[min(t, len(episode) - 1)] if t >= 0 else 1 for episode in episodes]
        return weights[i] / (sum(weights) if normalised else len(weights))

    return sum(
        gamma**t * (share(i, t) * (step.reward - q(i, t)) + share(i, t - 1) * v(i, t))
        for i, episode in enumerate(episodes)
        for t, step in enumerate(episode)
    )


def model_q(episodes, pi, gamma, sweeps=400):
    """Replay to convergence: each pair's mean of its reward and the next state's value."""
    outcomes = {}
    for episode in episodes:
        for step in episode:
            outcomes.setdefault((step.state, step.action), []).append(step)
    q = dict.fromkeys(outcomes, 0.0)
    for _ in range(sweeps):
        v = {state: sum(p * q[state, action] for action, p in pi(state, q).items()) for state, _ in q}
        q = {
            pair: sum(s.reward + (0 if s.terminated else gamma * v[s.next_state]) for s in steps) / len(steps)
            for pair, steps in outcomes.items()
        }
    return q


def likelihood_bound(weights, returns, heaviest, budget):
    """The least weighted mean of returns in [0, 1], by a direct search over plausible distributions."""
    n, weight = len(weights), np.append(weights, [0, heaviest])
    outcome = np.append(weights * returns, [0, 0])
    proper = [{"type": "eq", "fun": lambda p: [p.sum() - 1, p @ weight - 1]}]

    def least(function, start, constraints):
        bounds = [(1e-9, 1)] * n + [(0, 1)] * 2
        return minimize(
            function,
            start,
            method="SLSQP",
            bounds=bounds,
            constraints=constraints,
            tol=1e-10,
            options={"maxiter": 3000},
        )

    def loss(p):
        return -np.log(n * p[:n]).sum()

    best = least(loss, np.full(n + 2, 1 / (n + 2)), proper)
    plausible = {"type": "ineq", "fun": lambda p: best.fun + budget - loss(p)}
    return least(lambda p: p @ outcome, best.x, [*proper, plausible]).fun
