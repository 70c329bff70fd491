"""Planning with a learned model (Sutton and Barto, chapter 8)."""

from math import sqrt
from statistics import fmean

import numpy as np


class Model:
    """Every step seen, grouped by state-action pair and then by next state. All terminal states count as one."""

    def __init__(self):
        self.outcomes = {}

    def record(self, step):
        outcomes = self.outcomes.setdefault((step.S, step.A), {})
        outcomes.setdefault(None if step.terminated else step.S_next, []).append(step)

    def states(self):
        return list(dict.fromkeys(s for s, _ in self.outcomes))

    def actions(self, S):
        return [a for s, a in self.outcomes if s == S]

    def predecessors(self, S):
        return [pair for pair, outcomes in self.outcomes.items() if S in outcomes]

    def steps(self, S, A):
        return [step for steps in self.outcomes[S, A].values() for step in steps]

    def sample(self, S, A, stream):
        """The mean reward, the state, and the mean discount or duration, of a next state drawn by its frequency."""
        groups = list(self.outcomes[S, A].values())
        repeated = [steps for steps in reversed(groups) for _ in steps]
        steps = repeated[int(stream.random() * len(repeated))] if len(groups) > 1 else groups[0]
        return fmean(step.R for step in steps), steps[0].S_next, fmean(step[-1] for step in steps)


def dyna_q(episodes, Q, alpha, n, stream):
    """Tabular Dyna-Q (8.2), with n planning updates a step."""
    model = Model()
    for episode in episodes:
        for step in episode:
            S, A, R, S_next, _, gamma = step
            Q[S, A] += alpha(S, A) * (R + gamma * Q[S_next].max() - Q[S, A])
            model.record(step)
            for _ in range(n):
                S = stream.choice(model.states())
                A = stream.choice(model.actions(S))
                R, S_next, gamma = model.sample(S, A, stream)
                Q[S, A] += alpha(S, A) * (R + gamma * Q[S_next].max() - Q[S, A])


def dyna_q_plus(episodes, Q, alpha, n, kappa, task_gamma, stream):
    """Dyna-Q+ (8.3). Planning assumes that an untried action stays in its state, with no reward."""
    model = Model()
    last_tried = np.zeros_like(Q)
    t = 0
    for episode in episodes:
        for step in episode:
            t += 1
            S, A, R, S_next, _, gamma = step
            Q[S, A] += alpha(S, A) * (R + gamma * Q[S_next].max() - Q[S, A])
            model.record(step)
            last_tried[S, A] = t
            for _ in range(n):
                S = stream.choice(model.states())
                A = stream.choice(np.flatnonzero(np.isfinite(Q[S])))
                R, S_next, gamma = model.sample(S, A, stream) if last_tried[S, A] else (0, S, task_gamma)
                R += kappa * sqrt(t - last_tried[S, A])
                Q[S, A] += alpha(S, A) * (R + gamma * Q[S_next].max() - Q[S, A])


def prioritized_sweeping(episodes, Q, alpha, n, theta):
    """Prioritized sweeping (8.4), with expected updates. Of equal priorities, the first pair in the table wins."""
    model = Model()
    queue = {}

    def error(S, A):
        return fmean(step.R + step.gamma * Q[step.S_next].max() for step in model.steps(S, A)) - Q[S, A]

    def enqueue(S, A):
        P = abs(error(S, A))
        if queue.get((S, A), theta) < P:
            queue[S, A] = P

    for episode in episodes:
        for step in episode:
            model.record(step)
            enqueue(step.S, step.A)
            for _ in range(n):
                if not queue:
                    break
                S, A = max(sorted(queue), key=queue.get)
                del queue[S, A]
                Q[S, A] += alpha(S, A) * error(S, A)
                for pair in model.predecessors(S):
                    enqueue(*pair)
