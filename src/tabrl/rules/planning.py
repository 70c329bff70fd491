"""Credit by planning: updates from a model that counts the outcomes seen (Sutton and Barto, 8.2 to 8.4)."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ..core.codes import NONE
from ..jit.parts import Counts, Floats, Positions, per
from ..jit.rng import below, uniform
from .run import Run, Step

# One outcome of one pair, with its mean reward. It is on two linked lists: its pair's, and its next state's.
NOTE = np.dtype(
    [("reward", np.float64), ("count", np.int64)]
    + [(name, np.int32) for name in ("state", "pair", "next_state", "same_pair", "same_next_state")],
    align=True,
)


class Modelling(Run):
    planning: int
    notes: Annotated[NDArray[Any], NOTE]
    tries: Counts = per("pair")
    outcomes: Positions = per("pair", fill=NONE)
    arrivals: Positions = per("state", fill=NONE)

    def room(self) -> int:
        return len(self.notes) - self.noted

    def remember(self, step: Step) -> None:
        at = self.outcomes[step.pair]
        while at != NONE and self.notes[at].next_state != step.next_state:
            at = self.notes[at].same_pair
        if at == NONE:
            at, self.noted = self.noted, self.noted + 1
            new = self.notes[at]
            new.state, new.pair, new.next_state, new.reward, new.count = step.state, step.pair, step.next_state, 0.0, 0
            new.same_pair, self.outcomes[step.pair] = self.outcomes[step.pair], at
            if step.next_state != NONE:
                new.same_next_state, self.arrivals[step.next_state] = self.arrivals[step.next_state], at
        outcome = self.notes[at]
        outcome.count += 1
        outcome.reward += (step.reward - outcome.reward) / outcome.count
        self.tries[step.pair] += 1


class Dyna(Modelling):
    """After each real update, `planning` more: from a state seen before, and an action tried there."""

    seen: Positions = per("state")
    n_seen: int
    tried: Positions = per("pair")  # each state's tried pairs, from first[state] on
    n_tried: Positions = per("state")

    def credit(self, step: Step) -> None:
        self.nudge(step.state, step.pair, self.error(step, self.beyond(step)))
        self.enlist(step.state, step.pair)
        self.remember(step)
        for _ in range(self.planning):
            imagined = self.imagine(self.seen[below(self.learning_bits(), self.n_seen)])
            self.nudge(imagined.state, imagined.pair, self.error(imagined, self.beyond(imagined)))

    def enlist(self, state: int, pair: int) -> None:
        if self.tries[pair] == 0:
            if self.n_tried[state] == 0:
                self.seen[self.n_seen], self.n_seen = state, self.n_seen + 1
            self.tried[self.indptr[state] + self.n_tried[state]] = pair
            self.n_tried[state] += 1
        self.stamp(pair)

    def stamp(self, pair: int) -> None:
        pass

    def imagine(self, state: int) -> Step:
        pair = self.tried[self.indptr[state] + below(self.learning_bits(), self.n_tried[state])]
        reward, next_state = self.sample(pair)
        return Step(state, pair, reward, next_state, NONE, 1.0, 1.0)

    def sample(self, pair: int) -> tuple[float, int]:
        """An outcome of a tried pair, as often as it was seen."""
        outcome = self.notes[self.outcomes[pair]]
        if outcome.same_pair != NONE:
            left = uniform(self.learning_bits()) * self.tries[pair] - outcome.count
            while left >= 0 and outcome.same_pair != NONE:
                outcome = self.notes[outcome.same_pair]
                left -= outcome.count
        return outcome.reward, int(np.int64(outcome.next_state))


class DynaPlus(Dyna):
    """Imagined rewards grow with the time since a pair was tried. An untried action is imagined to stay put."""

    bonus: float
    tried_at: Counts = per("pair")

    def stamp(self, pair: int) -> None:
        self.tried_at[pair] = self.steps

    def imagine(self, state: int) -> Step:
        pair = self.pair_at(state, below(self.learning_bits(), self.row_size(state)))
        reward, next_state = self.sample(pair) if self.tries[pair] else (0.0, state)
        reward += self.bonus * math.sqrt(self.steps - self.tried_at[pair])
        return Step(state, pair, reward, next_state, NONE, 1.0, 1.0)


class PrioritizedSweeping(Modelling):
    """Expected updates from the model, largest error first, working back through what leads to a changed state."""

    threshold: float
    queue: Positions = per("pair")  # a binary heap
    queued: int
    place: Positions = per("pair", fill=NONE)
    priority: Floats = per("pair")

    def credit(self, step: Step) -> None:
        self.remember(step)
        self.enqueue(step.pair)
        for _ in range(self.planning):
            if self.queued == 0:
                break
            pair = self.dequeue()
            state = self.notes[self.outcomes[pair]].state
            self.nudge(state, pair, self.model_error(pair))
            at = self.arrivals[state]
            while at != NONE:
                self.enqueue(self.notes[at].pair)
                at = self.notes[at].same_next_state

    def model_error(self, pair: int) -> float:
        total, at = 0.0, self.outcomes[pair]
        while at != NONE:
            outcome = self.notes[at]
            total += outcome.count * self.error(outcome, self.beyond(outcome))
            at = outcome.same_pair
        return total / self.tries[pair]

    def enqueue(self, pair: int) -> None:
        """Queue the pair if its error is large enough. One that is queued already keeps the higher priority."""
        priority, place = abs(self.model_error(pair)), self.place[pair]
        if not priority > (self.threshold if place == NONE else self.priority[pair]):
            return
        self.priority[pair] = priority
        if place == NONE:
            place, self.queued = self.queued, self.queued + 1
        while place and self.before(pair, self.queue[(place - 1) >> 1]):
            self.put(self.queue[(place - 1) >> 1], place)
            place = (place - 1) >> 1
        self.put(pair, place)

    def dequeue(self) -> int:
        self.queued -= 1
        top, last, place = self.queue[0], self.queue[self.queued], 0
        while 2 * place + 1 < self.queued:
            child = 2 * place + 1
            child += child + 1 < self.queued and self.before(self.queue[child + 1], self.queue[child])
            if self.before(last, self.queue[child]):
                break
            self.put(self.queue[child], place)
            place = child
        self.put(last, place)
        self.place[top] = NONE
        return top

    def before(self, pair: int, other: int) -> bool:
        return self.priority[pair] > self.priority[other] or (
            self.priority[pair] == self.priority[other] and pair < other
        )

    def put(self, pair: int, place: int) -> None:
        self.queue[place], self.place[pair] = pair, place
