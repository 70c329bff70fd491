"""Recorded steps, and the form in which the reference implementations read them.

In this folder, a number such as (6.4) is a section of Sutton and Barto, Reinforcement Learning, 2nd edition.
"""

from collections import Counter
from typing import NamedTuple


class Step(NamedTuple):
    """A step as a test records it."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    mu: float
    duration: float = 1
    turn: int = 1  # -1 if the other player moves next


class Transition(NamedTuple):
    """A step in the textbook's symbols. `A_next` is None on the last step of an episode.

    Each step has its own discount, as in 12.8. It is 0 at a terminal state and otherwise γ to the power of the step's
    duration, negated if the other player moves next. A truncated episode therefore bootstraps from its last state.
    """

    S: int
    A: int
    R: float
    S_next: int
    A_next: int | None
    gamma: float

    @property
    def terminated(self):
        return self.gamma == 0


class TimedTransition(NamedTuple):
    """A step of an average-reward task, which has a duration τ and no discount."""

    S: int
    A: int
    R: float
    S_next: int
    A_next: int | None
    tau: float

    terminated = False


class Clock:
    """Replays episodes and keeps the counts that schedules depend on. Each count includes the current step."""

    def __init__(self):
        self.episodes = 0
        self.steps = 0
        self.time = 0
        self.visits = Counter()

    def replay(self, episodes, gamma):
        for episode in episodes:
            self.episodes += 1
            yield self._transitions(episode, gamma)

    def _transitions(self, episode, gamma):
        next_actions = [step.action for step in episode[1:]] + [None]
        for step, A_next in zip(episode, next_actions, strict=True):
            self.steps += 1
            self.time += step.duration
            self.visits[step.state] += 1
            if gamma == "average":
                yield TimedTransition(*step[:4], A_next, step.duration)
            else:
                yield Transition(*step[:4], A_next, 0 if step.terminated else step.turn * gamma**step.duration)


def windows(steps, n):
    """For each time τ, the n steps from τ on, as soon as they have been taken. The episode's end cuts the last ones."""
    window = []
    for step in steps:
        window.append(step)
        if len(window) == n:
            yield window
            window = window[1:]
    for start in range(len(window)):
        yield window[start:]
