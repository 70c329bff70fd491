"""Linear function approximation (Sutton and Barto, chapters 9, 10 and 12), with dense features and a constant α.

A state's value is `w @ x(S)`. For action values, `Q` is an `ActionValues`, whose `Q[S, A]` is `Q.w @ Q.x(S, A)`.
"""

import math

import numpy as np

from reference.episodes import windows
from reference.monte_carlo import returns
from reference.n_step import n_step_return
from reference.policies import is_greedy, next_action_value, ratio


def tiles(state, tilings, n, low, high):
    """Tile coding (9.5.4): each tiling's number and active tile. Tiling k is offset by k, 3k, 5k, … parts of a tile."""
    cells = [
        math.floor((x - start) * n * tilings / (stop - start)) for x, start, stop in zip(state, low, high, strict=True)
    ]
    return {
        (k, *((cell + k * (2 * d + 1) % tilings) // tilings for d, cell in enumerate(cells))) for k in range(tilings)
    }


def tile_features(states, **tiling):
    """A matrix with a row for each state, and a column for each tile that is active in any of them."""
    active = [tiles(state, **tiling) for state in states]
    columns = sorted(set().union(*active))
    return np.array([[tile in row for tile in columns] for row in active], float)


class ActionValues:
    """Each action has its own weights. `features[S]` is a state's vector, and `mask[S]` is −∞ at illegal actions."""

    def __init__(self, features, mask):
        self.features = features
        self.mask = mask
        self.weights = np.zeros((features.shape[1], mask.shape[1]))
        self.w = self.weights.reshape(-1)  # a view

    def x(self, S, A):
        x = np.zeros_like(self.weights)
        x[:, A] = self.features[S]
        return x.reshape(-1)

    def __getitem__(self, index):
        return (self.features @ self.weights + self.mask)[index]


def accumulating(z, x, alpha):
    return z + x


def replacing(z, x, alpha):
    return np.where(x != 0, x, z)


def dutch(z, x, alpha):
    return z + (1 - alpha * z @ x) * x


def gradient_monte_carlo_v(episodes, w, x, alpha, visits):
    """Gradient Monte Carlo (9.3)."""
    for episode in episodes:
        steps = list(episode)
        G = returns(steps, w @ x(steps[-1].S_next))
        for t, S in visits([step.S for step in steps]):
            w += alpha * (G[t] - w @ x(S)) * x(S)


def td_0(episodes, w, x, alpha):
    """Semi-gradient TD(0) (9.3)."""
    for episode in episodes:
        for S, _, R, S_next, _, gamma in episode:
            w += alpha * (R + gamma * w @ x(S_next) - w @ x(S)) * x(S)


def n_step_td(episodes, w, x, alpha, n):
    """n-step semi-gradient TD (9.4)."""
    for episode in episodes:
        for steps in windows(episode, n):
            S = steps[0].S
            G = n_step_return(steps, w @ x(steps[-1].S_next))
            w += alpha * (G - w @ x(S)) * x(S)


def true_online_td_lambda(episodes, w, x, alpha, lam):
    """True online TD(λ) (12.5)."""
    for episode in episodes:
        z = np.zeros_like(w)
        v_old = 0
        for S, _, R, S_next, _, gamma in episode:
            v = w @ x(S)
            v_next = w @ x(S_next)
            delta = R + gamma * v_next - v
            z += (1 - alpha * z @ x(S)) * x(S)
            w += alpha * (delta + v - v_old) * z - alpha * (v - v_old) * x(S)
            v_old = v_next
            z *= gamma * lam


def v_trace(episodes, w, x, alpha, pi, mu, lam, trace):
    """The backward view of V-trace (Espeholt and others, 2018). α must be below tabrl's cap of 1 / ρ."""
    for episode in episodes:
        z = np.zeros_like(w)
        for S, A, R, S_next, _, gamma in episode:
            rho = pi[S][A] / mu[S][A]
            delta = R + gamma * w @ x(S_next) - w @ x(S)
            z = trace(z, x(S), alpha)
            w += alpha * rho * delta * z
            z *= gamma * lam * min(1, rho)


def gradient_monte_carlo_q(episodes, Q, alpha, visits, pi):
    """Gradient Monte Carlo control (10.1, with the return as the target)."""
    for episode in episodes:
        steps = list(episode)
        G = returns(steps, pi.expectation(Q, steps[-1].S_next))
        for t, (S, A) in visits([(step.S, step.A) for step in steps]):
            Q.w += alpha * (G[t] - Q[S, A]) * Q.x(S, A)


def sarsa(episodes, Q, alpha, pi):
    """Episodic semi-gradient Sarsa (10.1)."""
    for episode in episodes:
        for S, A, R, S_next, A_next, gamma in episode:
            Q.w += alpha * (R + gamma * next_action_value(Q, pi, S_next, A_next) - Q[S, A]) * Q.x(S, A)


def n_step_sarsa(episodes, Q, alpha, pi, n):
    """Episodic semi-gradient n-step Sarsa (10.2)."""
    for episode in episodes:
        for steps in windows(episode, n):
            S = steps[0].S
            A = steps[0].A
            G = n_step_return(steps, next_action_value(Q, pi, steps[-1].S_next, steps[-1].A_next))
            Q.w += alpha * (G - Q[S, A]) * Q.x(S, A)


def q_learning(episodes, Q, alpha):
    """Semi-gradient Q-learning (16.5)."""
    for episode in episodes:
        for S, A, R, S_next, _, gamma in episode:
            Q.w += alpha * (R + gamma * Q[S_next].max() - Q[S, A]) * Q.x(S, A)


def sarsa_lambda(episodes, Q, alpha, pi, lam, trace):
    """Sarsa(λ) (12.7)."""
    for episode in episodes:
        z = np.zeros_like(Q.w)
        for S, A, R, S_next, A_next, gamma in episode:
            delta = R + gamma * next_action_value(Q, pi, S_next, A_next) - Q[S, A]
            z = trace(z, Q.x(S, A), alpha)
            Q.w += alpha * delta * z
            z *= gamma * lam


def true_online_sarsa_lambda(episodes, Q, alpha, pi, lam):
    """True online Sarsa(λ) (12.7)."""
    for episode in episodes:
        z = np.zeros_like(Q.w)
        q_old = 0
        for S, A, R, S_next, A_next, gamma in episode:
            x = Q.x(S, A)
            q = Q[S, A]
            q_next = next_action_value(Q, pi, S_next, A_next)
            delta = R + gamma * q_next - q
            z += (1 - alpha * z @ x) * x
            Q.w += alpha * (delta + q - q_old) * z - alpha * (q - q_old) * x
            q_old = q_next
            z *= gamma * lam


def offline_sarsa_lambda(episodes, Q, alpha, pi, lam, trace):
    """Sarsa(λ) with its updates summed and applied at the episode's end."""
    for episode in episodes:
        z = np.zeros_like(Q.w)
        change = np.zeros_like(Q.w)
        for S, A, R, S_next, A_next, gamma in episode:
            delta = R + gamma * next_action_value(Q, pi, S_next, A_next) - Q[S, A]
            z = trace(z, Q.x(S, A), alpha)
            change += alpha * delta * z
            z *= gamma * lam
        Q.w += change


def watkins_q_lambda(episodes, Q, alpha, lam, trace):
    """Watkins's Q(λ) (12.10)."""
    for episode in episodes:
        z = np.zeros_like(Q.w)
        for S, A, R, S_next, _, gamma in episode:
            delta = R + gamma * Q[S_next].max() - Q[S, A]
            if not is_greedy(Q, S, A):
                z[:] = 0
            z = trace(z, Q.x(S, A), alpha)
            Q.w += alpha * delta * z
            z *= gamma * lam


def tree_backup(episodes, Q, alpha, pi, lam, trace):
    """Tree-Backup(λ) (12.10)."""
    for episode in episodes:
        z = np.zeros_like(Q.w)
        for S, A, R, S_next, _, gamma in episode:
            delta = R + gamma * pi.expectation(Q, S_next) - Q[S, A]
            z *= pi.probability(Q, S, A)
            z = trace(z, Q.x(S, A), alpha)
            Q.w += alpha * delta * z
            z *= gamma * lam


def lambda_return_retrace(episodes, Q, alpha, pi, mu, lam):
    """The forward view of Retrace(λ) (Munos and others, 2016), applied at the episode's end."""
    for episode in episodes:
        steps = [(step, ratio(Q, pi, mu, step.S, step.A)) for step in episode]
        correction = 0
        targets = []
        for (S, A, R, S_next, _, gamma), rho in reversed(steps):
            G = R + gamma * (pi.expectation(Q, S_next) + correction)
            correction = lam * min(1, rho) * (G - Q[S, A])
            targets.append((S, A, G))
        for S, A, G in reversed(targets):
            Q.w += alpha * (G - Q[S, A]) * Q.x(S, A)
