"""Every update rule in plain, slow Python, straight from its equations. Tables are dicts and traces are dense."""

import math
from collections import Counter, defaultdict
from fractions import Fraction
from typing import NamedTuple

from tabrl import Exponential, Inverse, Linear


class Step(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    mu: float
    duration: float = 1
    turn: int = 1  # -1 if the other player moves next


def rate(schedule, visit, step, episode):
    if not isinstance(schedule, Inverse | Linear | Exponential):
        return schedule
    k = {"visit": visit, "step": step, "episode": episode}[schedule.per]
    if isinstance(schedule, Inverse):
        return (schedule.scale / (schedule.scale + k - 1)) ** schedule.power
    if isinstance(schedule, Linear):
        return schedule.start + (schedule.end - schedule.start) * min(1, (k - 1) / schedule.over)
    return max(schedule.end, schedule.start * schedule.rate ** (k - 1))


class Learner:
    """`legal[s]` lists a state's actions. `policy[s][a]` is π in prediction; in control π is ε-greedy."""

    def __init__(self, algorithm, legal, gamma, policy=None, off_policy=False):
        self.algorithm, self.legal, self.policy, self.off_policy = algorithm, legal, policy, off_policy
        self.kind = type(algorithm).__name__
        self.average, self.gamma, self.gain = gamma == "average", 1 if gamma == "average" else gamma, 0.0
        self.table = defaultdict(lambda: float(algorithm.initial))
        self.updates, self.state_visits = Counter(), Counter()
        self.steps = self.episodes = self.time = 0

    def learn(self, episodes):
        for episode in episodes:
            self.learn_episode(episode)
            self.episodes += 1
        return self

    def count(self, step):
        self.steps += 1
        self.time += step.duration
        self.state_visits[step.state] += 1

    def discount(self, step):
        return step.turn * self.gamma**step.duration

    def net(self, step):
        return step.reward - self.gain * step.duration

    def alpha(self, entry):
        self.updates[entry] += 1
        return rate(self.algorithm.alpha, self.updates[entry], self.steps, self.episodes + 1)

    def best(self, state):
        return max(self.table[state, action] for action in self.legal[state])

    def greedy(self, state, action):
        tied = [a for a in self.legal[state] if self.table[state, a] == self.best(state)]
        return (action in tied) / len(tied)

    def pi(self, state, action):
        if self.policy is not None:
            return self.policy[state][action]
        if self.algorithm.explore is not None:
            temperature = rate(self.algorithm.explore.temperature, self.state_visits[state] + 1, 0, self.episodes + 1)
            weights = {a: math.exp((self.table[state, a] - self.best(state)) / temperature) for a in self.legal[state]}
            return weights[action] / sum(weights.values())
        epsilon = rate(self.algorithm.epsilon, self.state_visits[state] + 1, self.steps + 1, self.episodes + 1)
        return epsilon / len(self.legal[state]) + (1 - epsilon) * self.greedy(state, action)

    def expected(self, state):
        return sum(self.pi(state, action) * self.table[state, action] for action in self.legal[state])

    def update(self, entry, goal):
        alpha, error = self.alpha(entry), goal - self.table[entry]
        self.add(entry, alpha * error)
        self.follow_gain(alpha, error)

    def add(self, entry, change):
        self.table[entry] += change

    def follow_gain(self, alpha, error):
        if self.average:
            beta = alpha / 10 if self.algorithm.beta is None else self.algorithm.beta
            self.gain += beta * error / (self.time / self.steps or 1)


class TemporalDifference(Learner):
    """TD, Sarsa, ExpectedSarsa and QLearning, with n steps or any view of λ."""

    def learn_episode(self, episode):
        self.episode, self.rho, self.c = episode, [], []
        self.z, self.change, self.old_value = defaultdict(float), defaultdict(float), None
        algorithm, last = self.algorithm, len(episode) - 1
        for t, step in enumerate(episode):
            self.judge(step)
            self.count(step)
            if algorithm.lam is None:
                oldest = t - (algorithm.n or 1) + 1
                for pending in range(max(oldest, 0), t + 1 if t == last else oldest + 1):
                    self.update(self.entry(pending), self.goal(pending, t, 1))
            elif algorithm.view != "forward":
                self.trace_step(t)
        if algorithm.view == "forward":
            for t, goal in enumerate([self.goal(t, last, algorithm.lam) for t in range(len(episode))]):
                self.update(self.entry(t), goal)
        self.apply_changes()

    def apply_changes(self):
        for entry, change in self.change.items():
            self.table[entry] += change

    def judge(self, step):
        """ρ and c, when the action is chosen."""
        importance, pi = getattr(self.algorithm, "importance", None), self.pi(step.state, step.action)
        rho = 1 if self.kind == "TD" and not self.off_policy else pi / step.mu
        c = {"v-trace": min(1, rho), "retrace": min(1, rho), "tree": pi, "per-decision": rho}.get(importance, 1)
        if self.kind == "QLearning":
            c = float(self.greedy(step.state, step.action) > 0)
        self.rho.append(rho)
        self.c.append(c)

    def entry(self, t):
        step = self.episode[t]
        return step.state if self.kind == "TD" else (step.state, step.action)

    def alpha(self, entry):
        alpha = super().alpha(entry)
        if self.kind == "TD" and self.off_policy and self.algorithm.importance == "v-trace":
            return min(alpha, 1 / self.largest_rho[entry])
        return alpha

    def learn(self, episodes):
        self.largest_rho = Counter()
        for step in (step for episode in episodes for step in episode) if self.policy is not None else ():
            self.largest_rho[step.state] = max(self.largest_rho[step.state], self.pi(*step[:2]) / step.mu)
        return super().learn(episodes)

    def beyond(self, t):
        step = self.episode[t]
        if step.terminated:
            return 0
        if self.kind == "TD":
            return self.table[step.next_state]
        if self.kind == "QLearning" and self.policy is None:
            return self.best(step.next_state)
        if self.kind == "Sarsa" and t + 1 < len(self.episode):
            return self.table[self.entry(t + 1)]
        return self.expected(step.next_state)

    def goal(self, t, last, lam):
        """G_t, looking no further than step `last`."""
        if self.kind == "TD" and self.algorithm.importance == "ordinary" and self.off_policy:
            goal = self.beyond(last)
            for k in range(last, t - 1, -1):
                goal = self.net(self.episode[k]) + self.discount(self.episode[k]) * goal
            for k in range(t, last + 1):
                goal *= self.rho[k]
            return goal
        reward, gamma, beyond = self.net(self.episode[t]), self.discount(self.episode[t]), self.beyond(t)
        later = 0 if t == last else self.goal(t + 1, last, lam) - self.table[self.entry(t + 1)]
        if self.kind == "TD":
            value = self.table[self.entry(t)]
            return value + self.rho[t] * (reward + gamma * beyond - value) + gamma * lam * self.c[t] * later
        return reward + gamma * (beyond + (0 if t == last else lam * self.c[t + 1] * later))

    def trace_step(self, t):
        algorithm, x, z = self.algorithm, self.entry(t), self.z
        trace = algorithm.trace or ("dutch" if algorithm.view == "backward" else "accumulating")
        value, beyond = self.table[x], self.beyond(t)
        delta, c = self.net(self.episode[t]) + self.discount(self.episode[t]) * beyond - value, self.c[t]
        if self.kind == "TD":
            delta, c = self.rho[t] * delta, self.c[t - 1]
        for entry in z:
            z[entry] *= self.discount(self.episode[t - 1]) * algorithm.lam * c
        alpha = self.alpha(x)
        z[x] = {"dutch": z[x] + alpha * (1 - z[x]), "accumulating": z[x] + alpha, "replacing": alpha}[trace]
        true_online = trace == "dutch" and (self.kind == "Sarsa" or (self.kind == "TD" and not self.off_policy))
        moved = value - self.old_value if true_online and t else 0
        changed = self.change if algorithm.view == "offline" else self.table
        for entry in z:
            changed[entry] += (delta + moved) * z[entry]
        changed[x] -= alpha * moved
        self.old_value = beyond
        self.follow_gain(alpha, delta)


class MonteCarlo(Learner):
    """Weights are exact fractions, so they cannot overflow."""

    def learn(self, episodes):
        self.mass = defaultdict(lambda: Fraction(1))
        return super().learn(episodes)

    def learn_episode(self, episode):
        greedy, rho = self.policy is None and self.algorithm.off_policy, []
        for step in episode:
            pi = self.greedy(step.state, step.action) if greedy else self.pi(step.state, step.action)
            rho.append(pi / step.mu if greedy or self.off_policy else 1)
            self.count(step)
        end, tails = episode[-1], {"q": 0, "v": 0}
        if not end.terminated:
            tails = {"q": self.best(end.next_state) if greedy else self.expected(end.next_state)}
            tails["v"] = self.table.get(end.next_state, self.algorithm.initial)
        for which in "q" if self.policy is None else "qv":
            entries = [step.state if which == "v" else step[:2] for step in episode]
            for t, entry in enumerate(entries):
                if self.algorithm.visit == "every" or entry not in entries[:t]:
                    ratios = [1 if which == "q" else rho[t], *rho[t + 1 :]]
                    self.average_in(entry, episode[t:], tails[which], ratios)

    def average_in(self, entry, steps, tail, ratios):
        importance, goal, weight = self.algorithm.importance, 0, Fraction(1)
        for k, (step, ratio) in enumerate(zip(steps, ratios, strict=True)):
            weight *= Fraction(ratio)
            reward = step.reward + self.discount(step) * tail * (k == len(steps) - 1)
            reward *= math.prod(map(self.discount, steps[:k]))
            goal += reward * (float(weight) if importance == "per-decision" else 1)
        if importance != "weighted":
            self.update(entry, goal * (float(weight) if importance == "ordinary" else 1))
            return
        alpha = Fraction(self.alpha(entry))
        self.mass[entry] = (1 - alpha) * self.mass[entry] + alpha * weight
        if weight and alpha:
            self.add(entry, float(alpha * weight / self.mass[entry]) * (goal - self.table[entry]))


def online_lambda_return(episodes, alpha, lam, gamma, entry_of):
    """Sutton and Barto, 12.4, on episodes that terminate: at each step, redo the episode with the λ-return so far."""
    table = defaultdict(float)
    for episode in episodes:
        entries, start, beyond = [entry_of(step) for step in episode], table.copy(), []
        for horizon, step in enumerate(episode):
            beyond.append(0 if step.terminated else table[entries[horizon + 1]])
            table = start.copy()
            for t in range(horizon + 1):
                goal = beyond[horizon]
                for k in range(horizon, t - 1, -1):
                    goal = episode[k].reward + gamma * ((1 - lam) * beyond[k] + lam * goal)
                table[entries[t]] += alpha * (goal - table[entries[t]])
    return table
