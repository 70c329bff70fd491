"""Three published rules, written as any user would write them, against Q-learning.

python examples/own_rules.py
tabrl train Taxi-v4 --algorithm examples/own_rules.py:MaxminQLearning --option tables=4
"""

import math

import tabrl


class MaxminQLearning(tabrl.UpdateRule):
    """Acts on, and bootstraps from, the least of several tables. Each step updates one (Lan and others, 2020)."""

    tables: int = 2
    each = tabrl.per("pair", width="tables", fill="initial")

    def update(self, step):
        pair, k = step.pair, self.integers(self.tables)
        target = step.reward + step.discount * self.target.next_value(step)
        self.each[pair, k] += self.step_size(step.state, pair) * (target - self.each[pair, k])
        least = self.each[pair, 0]
        for other in range(1, self.tables):
            least = min(least, self.each[pair, other])
        self.values.assign(step.state, pair, least)


class SpeedyQLearning(tabrl.UpdateRule):
    """Adds nearly all of the change in the target since the pair's last update (Azar and others, 2011)."""

    alpha: object = tabrl.Inverse()
    previous = tabrl.per("pair", fill="initial")

    def update(self, step):
        old_best = 0.0 if step.terminated else -math.inf
        for k in range(0 if step.terminated else self.rows.size(step.next_state)):
            old_best = max(old_best, self.previous[self.rows.pair(step.next_state, k)])
        old_target = step.reward + step.discount * old_best
        new_target = step.reward + step.discount * self.target.next_value(step)
        value, alpha = self.values.value(step.pair), self.step_size(step.state, step.pair)
        self.previous[step.pair] = value
        self.values.add(step.state, step.pair, alpha * (old_target - value) + (1 - alpha) * (new_target - old_target))


class CountBonus(tabrl.UpdateRule):
    """Q-learning on a reward that gains `bonus` / √N, which draws it to rare pairs (Strehl and Littman, 2008)."""

    bonus: float = 1.0

    def update(self, step):
        reward = step.reward + self.bonus / math.sqrt(self.values.visits[step.pair] + 1)
        target = reward + step.discount * self.target.next_value(step)
        self.learn(step.state, step.pair, target - self.values.value(step.pair))


if __name__ == "__main__":
    rules = [tabrl.QLearning(), MaxminQLearning(), SpeedyQLearning(), CountBonus(bonus=0.1)]
    task = tabrl.envs.random_mdp(50, 4)
    print(tabrl.sweep(task, rules, gamma=0.9, steps=20_000, runs=100, seed=0, measure="value"))
