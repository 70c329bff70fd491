"""Policies. In a table of action values, an illegal action has the value −∞."""

import numpy as np

from reference.schedules import rate


def action_values(legal, initial=0.0):
    """A new table Q. `legal[s]` lists the actions of state s."""
    Q = np.full((len(legal), 1 + max(map(max, legal.values()))), -np.inf)
    for s, actions in legal.items():
        Q[s, list(actions)] = initial
    return Q


def uniform(chosen):
    return chosen / chosen.sum()


class Policy:
    def distribution(self, q, S, ahead):
        """π(·|S), given the state's action values. Schedules are read for this step, or if `ahead` is 1, the next."""
        raise NotImplementedError

    def probability(self, Q, S, A):
        """π(A|S), for the step being taken."""
        return self.distribution(Q[S], S, ahead=0)[A]

    def expectation(self, Q, S):
        """Σ π(a|S) Q(S, a), under the policy that would choose the next action."""
        q = Q[S]
        legal = np.isfinite(q)
        return self.distribution(q, S, ahead=1)[legal] @ q[legal]


class Fixed(Policy):
    """`table[s][a]` is π(a|s)."""

    def __init__(self, table):
        self.table = table

    def distribution(self, q, S, ahead):
        return np.array([self.table[S].get(a, 0) for a in range(len(q))])


class Greedy(Policy):
    def distribution(self, q, S, ahead):
        return uniform(q == q.max())


class Scheduled(Policy):
    def __init__(self, schedule, clock):
        self.schedule = schedule
        self.clock = clock

    def parameter(self, S, ahead):
        clock = self.clock
        return rate(self.schedule, visit=clock.visits[S] + ahead, step=clock.steps + ahead, episode=clock.episodes)


class EpsilonGreedy(Scheduled):
    def distribution(self, q, S, ahead):
        epsilon = self.parameter(S, ahead)
        return epsilon * uniform(np.isfinite(q)) + (1 - epsilon) * uniform(q == q.max())


class Softmax(Scheduled):
    def distribution(self, q, S, ahead):
        weights = np.exp((q - q.max()) / self.parameter(S, ahead))
        return weights / weights.sum()


def next_action_value(Q, pi, S_next, A_next):
    """Sarsa's Q(S′, A′). A truncated episode has no A′, so there it is the expectation under π."""
    return pi.expectation(Q, S_next) if A_next is None else Q[S_next, A_next]


def is_greedy(Q, S, A):
    return Q[S, A] == Q[S].max()


def ratio(Q, pi, mu, S, A):
    """The importance-sampling ratio ρ (5.5)."""
    return pi.probability(Q, S, A) / mu.probability(Q, S, A)
