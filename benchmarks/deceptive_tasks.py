"""Seeded tasks that are built to fool a stopping rule. Each is a table, and can be run as a simulator too."""

from dataclasses import dataclass, field

import numpy as np

import tabrl

END = -1
N_ACTIONS = 3
MOST_OUTCOMES = 4


@dataclass
class Blueprint:
    """`rows[s][a]` lists `(probability, next_state, reward)`. A simulator adds zero-mean noise to the rewards."""

    gamma: float | str
    rows: list = field(default_factory=list)
    noise: dict = field(default_factory=dict)  # by (state, action): a scale, and a Pareto index or 0 for a Gaussian
    traits: set = field(default_factory=set)
    start: int = 0
    hides_state: bool = False

    def add(self, *actions):
        """A new state. Its last action stands in for any that are left out."""
        self.rows.append([*actions, *[actions[-1]] * (N_ACTIONS - len(actions))])
        return len(self.rows) - 1

    def exact(self):
        table = [[[(p, max(s, 0), r, s == END) for p, s, r in outcomes] for outcomes in row] for row in self.rows]
        return tabrl.MDP(table, start=self.start)

    def table(self):
        """Its hidden state is a coin, which moves the next reward up or down."""
        if not self.hides_state:
            return self.exact()

        def tossed(outcomes, coin):
            swing = 0.25 - 0.5 * coin
            return [(p / 2, 2 * max(s, 0) + k, r + swing, s == END) for p, s, r in outcomes for k in (0, 1)]

        table = [[tossed(outcomes, coin) for outcomes in row] for row in self.rows for coin in (0, 1)]
        start = {2 * self.start: 0.5, 2 * self.start + 1: 0.5}
        return tabrl.MDP(table, start=start, observe=lambda state: state // 2)

    def simulator(self):
        """Its hidden state is the random number that decides the next step, drawn one step early."""
        packed = np.zeros((len(self.rows), N_ACTIONS, MOST_OUTCOMES + 1, 3))
        for state, row in enumerate(self.rows):
            for action, outcomes in enumerate(row):
                packed[state, action, : len(outcomes)] = outcomes
                packed[state, action, : len(outcomes), 0] = np.cumsum([p for p, _, _ in outcomes])
                packed[state, action, len(outcomes) - 1, 0] = 2
                packed[state, action, -1, :2] = self.noise.get((state, action), (0, 0))
        start = self.start

        def move(state, action, point, rng):
            k = 0
            while packed[state, action, k, 0] <= point:
                k += 1
            reward = packed[state, action, k, 2]
            scale = packed[state, action, MOST_OUTCOMES, 0]
            index = packed[state, action, MOST_OUTCOMES, 1]
            if index:
                reward += scale * (rng.pareto(index) * (index - 1) - 1)
            elif scale:
                reward += scale * rng.normal()
            after = int(packed[state, action, k, 1])
            return max(after, 0), reward, after == END

        def step(state, action, rng):
            return move(state, action, rng.random(), rng)

        def hidden_step(state, action, rng):
            after, reward, terminated = move(state[0], action, state[1], rng)
            return (after, rng.random()), reward, terminated

        if self.hides_state:
            return tabrl.Simulator(
                lambda rng: (start, rng.random()), hidden_step, n_actions=N_ACTIONS, observe=lambda state: state[0]
            )
        return tabrl.Simulator(lambda rng: start, step, n_actions=N_ACTIONS)

    def shortfall(self, result):
        """How far the exact value of the result's policy lies below the optimum, as a share of that."""
        exact = self.exact()
        policy = np.zeros(len(self.rows), int)
        policy[result.states] = np.argmax(result.q, axis=1)
        best = tabrl.solve(exact, gamma=self.gamma).start_value
        try:
            return (best - tabrl.solve(exact, gamma=self.gamma, policy=policy).start_value) / abs(best)
        except tabrl.InfiniteValueError:
            return np.inf


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class _Routes:
    """From the start, one action is sure to be worth 1, and each of the others is a route through some obstacles.

    A payoff ends the episode at γ = 1. Otherwise it is paid at every step from then on.
    """

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng([1, seed])
        gamma = [0.9, 0.99, 0.999, 0.9999, 1, 1, "average", "average"][rng.integers(8)]
        self.task = Blueprint(gamma, hides_state=rng.random() < 0.1)
        self.discount = 1 if gamma == "average" else gamma
        self.safe = self.payoff([(1, 1.0)])
        self.task.start = self.add_shuffled(self.safe, self.route(), self.route())
        if self.task.hides_state:
            self.task.traits.add("hidden state")
        if rng.random() < 0.15:
            self.offset(log_uniform(rng, 10, 1e6) * (1 if gamma == 1 else rng.choice([-1, 1])))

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
        return [(p, good, 0.0), (1 - p, poor, 0.0)]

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

    def offset(self, size):
        """Added to every reward or, at γ = 1, to each episode's last."""
        self.task.traits.add("large offset")

        def shifted(outcomes):
            return [(p, after, r + size * (after == END or self.task.gamma != 1)) for p, after, r in outcomes]

        self.task.rows = [list(map(shifted, row)) for row in self.task.rows]


def routes(seed):
    return _Routes(seed).task
