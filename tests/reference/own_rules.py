"""The rules of examples/own_rules.py in plain Python, from their papers' equations."""

import math
from collections import defaultdict

from reference.rules import Learner
from reference.sampled_rules import Stream, pick


class OneStep(Learner):
    def __init__(self, algorithm, legal, gamma, seed):
        super().__init__(algorithm, legal, gamma)
        self.stream = Stream(seed)
        self.others = defaultdict(lambda: float(algorithm.initial))

    def learn_episode(self, episode):
        for step in episode:
            self.count(step)
            self.learn_step(step, (step.state, step.action))

    def backed_up(self, table, step):
        if step.terminated:
            return step.reward
        return step.reward + self.discount(step) * max(
            table[step.next_state, action] for action in self.legal[step.next_state]
        )


class MaxminQLearning(OneStep):
    def learn_step(self, step, pair):
        tables = range(self.algorithm.tables)
        k = pick(self.stream.bits(), tables)
        self.others[pair, k] += self.alpha(pair) * (self.backed_up(self.table, step) - self.others[pair, k])
        self.table[pair] = min(self.others[pair, j] for j in tables)


class SpeedyQLearning(OneStep):
    def learn_step(self, step, pair):
        old, new, alpha = self.backed_up(self.others, step), self.backed_up(self.table, step), self.alpha(pair)
        self.others[pair] = self.table[pair]
        self.table[pair] = (1 - alpha) * self.table[pair] + alpha * old + (1 - alpha) * (new - old)


class CountBonus(OneStep):
    def learn_step(self, step, pair):
        self.update(pair, self.backed_up(self.table, step) + self.algorithm.bonus / math.sqrt(self.updates[pair] + 1))
