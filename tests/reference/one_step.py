"""One-step temporal-difference learning (Sutton and Barto, chapter 6). Each function updates its table in place."""

import numpy as np

from reference.policies import next_action_value
from reference.random_stream import choose


def td_0(episodes, V, alpha):
    """Tabular TD(0) (6.1)."""
    for episode in episodes:
        for S, _, R, S_next, _, gamma in episode:
            V[S] += alpha(S) * (R + gamma * V[S_next] - V[S])


def off_policy_td_0(episodes, V, alpha, pi, mu):
    """TD(0) with its error scaled by the importance-sampling ratio (11.1)."""
    for episode in episodes:
        for S, A, R, S_next, _, gamma in episode:
            rho = pi[S][A] / mu[S][A]
            V[S] += alpha(S) * rho * (R + gamma * V[S_next] - V[S])


def sarsa(episodes, Q, alpha, pi):
    """Sarsa (6.4)."""
    for episode in episodes:
        for S, A, R, S_next, A_next, gamma in episode:
            Q[S, A] += alpha(S, A) * (R + gamma * next_action_value(Q, pi, S_next, A_next) - Q[S, A])


def q_learning(episodes, Q, alpha):
    """Q-learning (6.5)."""
    for episode in episodes:
        for S, A, R, S_next, _, gamma in episode:
            Q[S, A] += alpha(S, A) * (R + gamma * Q[S_next].max() - Q[S, A])


def expected_sarsa(episodes, Q, alpha, pi):
    """Expected Sarsa (6.6)."""
    for episode in episodes:
        for S, A, R, S_next, _, gamma in episode:
            Q[S, A] += alpha(S, A) * (R + gamma * pi.expectation(Q, S_next) - Q[S, A])


def double_q_learning(episodes, Q, alpha, stream):
    """Double Q-learning (6.7). One draw both flips the coin and breaks ties. Q ends as the mean of the two tables."""
    tables = [Q.copy(), Q.copy()]
    for episode in episodes:
        for S, A, R, S_next, _, gamma in episode:
            bits = stream.bits()
            coin = bits & 1
            Q_1 = tables[coin]
            Q_2 = tables[1 - coin]
            A_best = choose(bits, np.flatnonzero(Q_1[S_next] == Q_1[S_next].max()))
            Q_1[S, A] += alpha(S, A, coin) * (R + gamma * Q_2[S_next, A_best] - Q_1[S, A])
    Q[:] = (tables[0] + tables[1]) / 2
