"""The first generator: abstract routes past obstacles that are built to fool a stopping rule."""

import numpy as np

from .blueprint import END, Blueprint, log_uniform


class _Routes:
    """From the start, one action is sure to be worth 1, and each of the others is a route through some obstacles.

    A payoff ends the episode at γ = 1. Otherwise it is paid at every step from then on.
    """

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng([1, seed])
        gamma = [0.9, 0.99, 0.999, 0.9999, 1, 1, "average", "average"][rng.integers(8)]
        self.task = Blueprint(gamma, hides_state=rng.random() < 0.05)
        self.discount = 1 if gamma == "average" else gamma
        self.safe = self.payoff([(1, 1.0)])
        self.task.start = self.add_shuffled(self.safe, self.route(), self.route())
        if self.task.hides_state:
            self.task.traits.add("hidden state")
        if rng.random() < 0.15:
            self.task.offset(log_uniform(rng, 10, 1e6) * (1 if gamma == 1 else rng.choice([-1, 1])))

    def add_shuffled(self, *actions):
        return self.task.add(*(actions[at] for at in self.rng.permutation(len(actions))))

    def payoff(self, lottery, noise=(0, 0)):
        """The outcomes of a step into a new state, whose first action pays by the lottery and whose others pay 0.1."""
        state = len(self.task.rows)
        after = END if self.task.gamma == 1 else state
        self.task.add([(p, after, reward) for p, reward in lottery], [(1, after, 0.1)])
        self.task.noise[state, 0] = noise
        return [(1, state, 0.0)]

    def route(self):
        """Built from its end. The prize makes up for the discount, so that the route is worth from 0.5 to 5."""
        rng = self.rng
        plans = [plan() for plan in (self.corridor, self.two_time_scales, self.costly_entry) if rng.random() < 0.45]
        onward = self.prize(log_uniform(rng, 0.5, 5) / np.prod([discount for discount, _ in plans]))
        for _, build in rng.permutation(np.array(plans, object)):
            onward = build(onward)
        return onward

    def prize(self, mean):
        rng = self.rng
        kind = rng.choice(["noisy reward", "rare prize", "rare loss", "heavy tail", "closed classes"])
        self.task.traits.add(str(kind))
        rare = log_uniform(rng, 1e-5, 1e-2)
        if kind == "noisy reward":
            return self.payoff([(1, mean)], (mean * log_uniform(rng, 0.1, 10), 0))
        if kind == "rare prize":
            return self.payoff([(rare, 0.9 * mean / rare), (1 - rare, 0.1 * mean / (1 - rare))])
        if kind == "rare loss":
            return self.payoff([(rare, -mean / rare), (1 - rare, 2 * mean / (1 - rare))])
        if kind == "heavy tail":
            return self.payoff([(1, mean)], (mean * rng.choice([-1, 1]), 1 + log_uniform(rng, 0.1, 2)))
        p = log_uniform(rng, 1e-3, 0.5)
        ((_, good, _),), ((_, poor, _),) = (self.payoff([(1, share * mean)]) for share in (0.8 / p, 0.2 / (1 - p)))
        return [(1, self.task.add([(p, good, 0.0), (1 - p, poor, 0.0)]), 0.0)]

    def waiting_discount(self, p):
        """The expected discount of waiting for an event with this probability at each step."""
        return self.discount * p / (1 - self.discount * (1 - p))

    def corridor(self):
        """In each state one action goes on, perhaps slowly. One takes the sure payoff, and one goes back a state."""
        rng = self.rng
        p = 1 if rng.random() < 0.4 else log_uniform(rng, 0.002, 0.9)
        deepest = 10_000 if self.discount == 1 else np.log(1e-3) / np.log(self.waiting_discount(p))
        depth = int(log_uniform(rng, 1, 1.2 * max(2, min(10_000, deepest))))
        depth = min(depth, 10_000)

        def build(onward):
            self.task.traits.update(["slow transitions"] * (p < 0.1) + ["depth over 1,000"] * (depth > 1000))
            for k in range(depth):
                state = len(self.task.rows)
                forward = [(p * q, after, reward) for q, after, reward in onward] + [(1 - p, state, 0.0)] * (p < 1)
                back = [(1, state + (k < depth - 1), 0.0)]
                self.add_shuffled(forward, self.safe, back)
                onward = [(1, state, 0.0)]
            return onward

        return self.waiting_discount(p) ** depth, build

    def two_time_scales(self):
        """A cluster of states that mix quickly, with a slow way on from one action in each."""
        rng = self.rng
        size = int(log_uniform(rng, 2, 200))
        p = log_uniform(rng, max(1e-4, (1 - self.discount) / 10), 0.05)

        def build(onward):
            self.task.traits.add("two time scales")
            first = len(self.task.rows)

            def mixing(mass):
                return [(mass * q, first + int(rng.integers(size)), 0.0) for q in rng.dirichlet([2, 2])]

            for _ in range(size):
                leaving = [(p * q, after, reward) for q, after, reward in onward]
                self.add_shuffled(mixing(1 - p) + leaving, mixing(1), self.safe)
            return [(1, first, 0.0)]

        return self.waiting_discount(p), build

    def costly_entry(self):
        """The average reward repays any cost. Otherwise the cost is a part of what the sure payoff is worth."""
        rng = self.rng
        gamma = self.task.gamma
        cost = log_uniform(rng, 10, 1e8) if gamma == "average" else rng.uniform(0.1, 1) / (1 - gamma or 1)

        def build(onward):
            self.task.traits.add("costly entry")
            return [(1, self.task.add([(p, after, reward - cost) for p, after, reward in onward], self.safe), 0.0)]

        return self.discount, build


def routes(seed):
    return _Routes(seed).task
