"""The 1,000-state random walk of Sutton and Barto's example 9.1, and features that put its states in groups."""

import numpy as np

import tabrl

N, JUMP = 1000, 100


def jumps(state):
    ends = [state + jump for jump in range(-JUMP, JUMP + 1) if jump]
    return [(1 / len(ends), min(max(to, 0), N - 1), (to >= N) - (to < 0), not 0 <= to < N) for to in ends]


def walk():
    return tabrl.MDP([[jumps(state)] for state in range(N)], start=N // 2 - 1, name="long walk")


def groups(n):
    return np.repeat(np.eye(n), N // n, axis=0)
