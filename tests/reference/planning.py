"""Exact values the slow way: try every deterministic policy, on dense matrices."""

import itertools

import numpy as np


def policy_values(p, r, policy, gamma):
    """`p[s, a, s']` may sum to less than 1: the rest ends the episode."""
    moves = np.einsum("sa,sat->st", policy, p)
    reward = (policy * r).sum(axis=1)
    return np.linalg.solve(np.eye(len(p)) - gamma * moves, reward)


def best_values(p, r, gamma, epsilon=0):
    n_states, n_actions = r.shape
    policies = (np.eye(n_actions)[list(actions)] for actions in itertools.product(range(n_actions), repeat=n_states))
    return np.max([policy_values(p, r, (1 - epsilon) * one + epsilon / n_actions, gamma) for one in policies], axis=0)


def value_iteration(p, r, sweeps):
    v = np.zeros(len(p))
    for _ in range(sweeps):
        previous = v
        v = (r + p @ v).max(axis=1)
        if (v == previous).all():
            break
    return v
