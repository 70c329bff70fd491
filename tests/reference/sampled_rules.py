"""Plain twins of the rules that draw random numbers of their own. They draw from a plain copy of the same stream."""

import math
from collections import Counter, defaultdict

from reference.rules import Learner, Step


class Stream:
    """SplitMix64: run 0's third stream, which is the one that learners draw from."""

    STRIDE, WORD = 0x9E3779B97F4A7C15, 2**64

    def __init__(self, seed):
        self.counter = self.mix(self.mix(self.mix(seed + self.STRIDE)) + 3 * self.STRIDE)

    def mix(self, z):
        z %= self.WORD
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % self.WORD
        z = (z ^ z >> 27) * 0x94D049BB133111EB % self.WORD
        return z ^ z >> 31

    def bits(self):
        self.counter += self.STRIDE
        return self.mix(self.counter)


def pick(bits, options):
    return options[(bits >> 32) * len(options) >> 32]


class StepByStep(Learner):
    def __init__(self, algorithm, legal, gamma, seed):
        super().__init__(algorithm, legal, gamma)
        self.stream = Stream(seed)
        self.model = defaultdict(dict)  # for each pair and next state (None at an ending), the steps seen
        self.tried_at = Counter()
        self.twins, self.queue = [self.table.copy(), self.table.copy()], {}

    def learn_episode(self, episode):
        for step in episode:
            self.count(step)
            self.learn_step(step.state, step.action, step, None if step.terminated else step.next_state)

    def goal(self, steps, next_state):
        """The mean over some steps to the same state."""
        beyond = 0 if next_state is None else self.best(next_state)
        return sum(self.net(step) + self.discount(step) * beyond for step in steps) / len(steps)


class DoubleQLearning(StepByStep):
    def learn_step(self, state, action, step, next_state):
        bits = self.stream.bits()
        own, other, beyond = self.twins[bits & 1], self.twins[1 - (bits & 1)], 0
        if next_state is not None:
            best = max(own[next_state, a] for a in self.legal[next_state])
            beyond = other[next_state, pick(bits, [a for a in self.legal[next_state] if own[next_state, a] == best])]
        own[state, action] += self.alpha((state, action, bits & 1)) * (
            step.reward + self.discount(step) * beyond - own[state, action]
        )
        self.table[state, action] = (own[state, action] + other[state, action]) / 2


class DynaQ(StepByStep):
    def learn_step(self, state, action, step, next_state):
        self.update((state, action), self.goal([step], next_state))
        self.model[state, action].setdefault(next_state, []).append(step)
        self.tried_at[state, action] = self.steps
        bonus = self.algorithm.bonus
        for _ in range(self.algorithm.planning):
            state = pick(self.stream.bits(), list(dict.fromkeys(s for s, _ in self.model)))
            action = pick(self.stream.bits(), self.legal[state] if bonus else [a for s, a in self.model if s == state])
            staying = [Step(state, action, 0, state, False, 1)], state
            goal = self.goal(*self.sample(state, action) if (state, action) in self.model else staying)
            self.update((state, action), goal + bonus * math.sqrt(self.steps - self.tried_at[state, action]))

    def sample(self, state, action):
        outcomes = self.model[state, action]
        seen = [to for to in reversed(outcomes) for _ in outcomes[to]]
        to = seen[int((self.stream.bits() >> 11) / 2**53 * len(seen))] if len(outcomes) > 1 else seen[0]
        return outcomes[to], to


class PrioritizedSweeping(StepByStep):
    def learn_step(self, state, action, step, next_state):
        self.model[state, action].setdefault(next_state, []).append(step)
        self.offer((state, action))
        for _ in range(self.algorithm.planning):
            if not self.queue:
                return
            pair = min(self.queue, key=lambda pair: (-self.queue[pair], pair))
            del self.queue[pair]
            self.update(pair, self.mean_goal(pair))
            for earlier in self.model:
                if pair[0] in self.model[earlier]:
                    self.offer(earlier)

    def mean_goal(self, pair):
        goals = [self.goal([step], to) for to, steps in self.model[pair].items() for step in steps]
        return sum(goals) / len(goals)

    def offer(self, pair):
        priority = abs(self.mean_goal(pair) - self.table[pair])
        if priority > self.queue.get(pair, self.algorithm.threshold):
            self.queue[pair] = priority
