"""Differential methods (Sutton and Barto, 10.3). A step that lasts τ is charged τ times the average reward R̄."""

from math import sqrt

import numpy as np

from reference.dyna import Model
from reference.episodes import windows
from reference.policies import next_action_value


class AverageReward:
    """R̄ ← R̄ + β δ, with δ divided by the mean duration of the steps so far. By default β is α / 10."""

    def __init__(self, beta, clock):
        self.beta = beta
        self.clock = clock
        self.value = 0.0

    def update(self, alpha, delta):
        beta = alpha / 10 if self.beta is None else self.beta
        mean_duration = self.clock.time / self.clock.steps or 1
        self.value += beta * delta / mean_duration


def differential_td_0(episodes, V, alpha, R_bar):
    """Differential TD(0) (10.3)."""
    for episode in episodes:
        for S, _, R, S_next, _, tau in episode:
            delta = R - R_bar.value * tau + V[S_next] - V[S]
            step_size = alpha(S)
            R_bar.update(step_size, delta)
            V[S] += step_size * delta


def differential_q_learning(episodes, Q, alpha, R_bar):
    """Differential Q-learning (10.3, with the greedy action in the target)."""
    for episode in episodes:
        for S, A, R, S_next, _, tau in episode:
            delta = R - R_bar.value * tau + Q[S_next].max() - Q[S, A]
            step_size = alpha(S, A)
            R_bar.update(step_size, delta)
            Q[S, A] += step_size * delta


def differential_n_step_sarsa(episodes, Q, alpha, R_bar, pi, n):
    """Differential n-step Sarsa (10.5)."""
    for episode in episodes:
        for steps in windows(episode, n):
            S = steps[0].S
            A = steps[0].A
            G = sum(step.R - R_bar.value * step.tau for step in steps)
            delta = G + next_action_value(Q, pi, steps[-1].S_next, steps[-1].A_next) - Q[S, A]
            step_size = alpha(S, A)
            R_bar.update(step_size, delta)
            Q[S, A] += step_size * delta


def differential_sarsa_lambda(episodes, Q, alpha, R_bar, pi, lam, trace):
    """Sarsa(λ) (12.7) with the differential error."""
    for episode in episodes:
        z = np.zeros_like(Q)
        for S, A, R, S_next, A_next, tau in episode:
            delta = R - R_bar.value * tau + next_action_value(Q, pi, S_next, A_next) - Q[S, A]
            step_size = alpha(S, A)
            R_bar.update(step_size, delta)
            z[S, A] = trace(z[S, A], step_size)
            Q += delta * z
            z *= lam


def differential_true_online_sarsa_lambda(episodes, Q, alpha, R_bar, pi, lam):
    """True online Sarsa(λ) (12.7) with the differential error."""
    for episode in episodes:
        z = np.zeros_like(Q)
        q_old = 0
        for S, A, R, S_next, A_next, tau in episode:
            q = Q[S, A]
            q_next = next_action_value(Q, pi, S_next, A_next)
            delta = R - R_bar.value * tau + q_next - q
            step_size = alpha(S, A)
            R_bar.update(step_size, delta)
            z[S, A] += step_size * (1 - z[S, A])
            Q += (delta + q - q_old) * z
            Q[S, A] -= step_size * (q - q_old)
            q_old = q_next
            z *= lam


def differential_dyna_q_plus(episodes, Q, alpha, R_bar, n, kappa, stream):
    """Dyna-Q+ (8.3) with the differential error. Planning updates move R̄ too."""
    model = Model()
    last_tried = np.zeros_like(Q)
    t = 0

    def update(S, A, R, S_next, tau):
        delta = R - R_bar.value * tau + Q[S_next].max() - Q[S, A]
        step_size = alpha(S, A)
        R_bar.update(step_size, delta)
        Q[S, A] += step_size * delta

    for episode in episodes:
        for step in episode:
            t += 1
            update(step.S, step.A, step.R, step.S_next, step.tau)
            model.record(step)
            last_tried[step.S, step.A] = t
            for _ in range(n):
                S = stream.choice(model.states())
                A = stream.choice(np.flatnonzero(np.isfinite(Q[S])))
                R, S_next, tau = model.sample(S, A, stream) if last_tried[S, A] else (0, S, 1)
                update(S, A, R + kappa * sqrt(t - last_tried[S, A]), S_next, tau)
