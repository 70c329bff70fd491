"""A generated task, which can be solved exactly, and run as a table or as a simulator."""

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

    def offset(self, size):
        """Added to every reward or, at γ = 1, to each episode's last."""
        self.traits.add("large offset")

        def shifted(outcomes):
            return [(p, after, r + size * (after == END or self.gamma != 1)) for p, after, r in outcomes]

        self.rows = [list(map(shifted, row)) for row in self.rows]

    def exact(self):
        table = [[[(p, max(s, 0), r, s == END) for p, s, r in outcomes] for outcomes in row] for row in self.rows]
        return tabrl.MDP(table, start=self.start)

    def table(self):
        """Its hidden state is a coin, which makes the next reward a quarter larger or smaller."""
        if not self.hides_state:
            return self.exact()

        def tossed(outcomes, coin):
            scale = 0.75 + 0.5 * coin
            return [(p / 2, 2 * max(s, 0) + k, r * scale, s == END) for p, s, r in outcomes for k in (0, 1)]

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
