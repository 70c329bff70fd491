"""The rules of examples/own_rules.py, from the equations of their papers."""

from math import sqrt

import numpy as np


def maxmin_q_learning(episodes, Q, alpha, n_tables, stream):
    """Maxmin Q-learning (Lan and others, 2020). Q is the minimum of the tables, and each step updates one of them."""
    tables = np.stack([Q] * n_tables)
    for episode in episodes:
        for S, A, R, S_next, _, gamma in episode:
            i = stream.choice(range(n_tables))
            tables[i, S, A] += alpha(S, A) * (R + gamma * Q[S_next].max() - tables[i, S, A])
            Q[S, A] = tables[:, S, A].min()


def speedy_q_learning(episodes, Q, alpha):
    """Speedy Q-learning (Azar and others, 2011), one state-action pair at a time."""
    Q_previous = Q.copy()
    for episode in episodes:
        for S, A, R, S_next, _, gamma in episode:
            previous_target = R + gamma * Q_previous[S_next].max()
            target = R + gamma * Q[S_next].max()
            step_size = alpha(S, A)
            Q_previous[S, A] = Q[S, A]
            Q[S, A] += step_size * (previous_target - Q[S, A]) + (1 - step_size) * (target - previous_target)


def q_learning_with_a_count_bonus(episodes, Q, alpha, beta):
    """Q-learning with the exploration bonus β / √N of Strehl and Littman, 2008."""
    N = np.zeros_like(Q)
    for episode in episodes:
        for S, A, R, S_next, _, gamma in episode:
            N[S, A] += 1
            Q[S, A] += alpha(S, A) * (R + beta / sqrt(N[S, A]) + gamma * Q[S_next].max() - Q[S, A])
