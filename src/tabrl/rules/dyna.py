"""Planning: further updates from a learned model (Sutton and Barto, 8.2 to 8.4)."""

import math

import numpy as np

from ..core.codes import NONE
from ..jit.parts import growing, per, setting, variable
from .interfaces import Step, ValueUpdater
from .model import OUTCOME, LearnedModel

_LINKED = np.dtype(
    [*OUTCOME, *((name, "i4") for name in ("pair", "state", "same_pair", "same_next_state")), ("duration", float)],
    align=True,
)


class LinkedListModel(LearnedModel, ValueUpdater):
    """Each outcome is on two linked lists, newest first: its pair's, and its next state's."""

    planning = setting(int)
    buffer = growing(
        _LINKED, state="state", pair="pair", next_state="state", same_pair="buffer", same_next_state="buffer"
    )
    outcomes = per("pair", np.int32, fill=NONE, position="buffer")
    arrivals = per("state", np.int32, fill=NONE, position="buffer")

    def steps_until_full(self) -> int:
        return len(self.buffer) - self.buffered

    def locate(self, step: Step) -> int:
        at = self.outcomes[step.pair]
        while at != NONE and self.buffer[at].next_state != step.next_state:
            at = self.buffer[at].same_pair
        if at == NONE:
            at = self.buffered
            self.buffered += 1
            new = self.buffer[at]
            new.state = step.state
            new.pair = step.pair
            new.next_state = step.next_state
            new.reward = new.discount = new.duration = 0.0
            new.count = 0
            new.same_next_state = NONE
            new.same_pair = self.outcomes[step.pair]
            self.outcomes[step.pair] = at
            if step.next_state != NONE:
                new.same_next_state = self.arrivals[step.next_state]
                self.arrivals[step.next_state] = at
        return at


class Dyna(LinkedListModel):
    """After each real update, `planning` more: from a state seen before, and an action tried there."""

    seen = per("state", np.int32, position="state")
    n_seen = variable(0, count_of="state")
    tried = per("pair", np.int32, position="pair")  # each state's tried pairs, from its row's start on
    n_tried = per("state", np.int32, count_of="action")

    def update(self, step: Step) -> None:
        self.one_step_update(step)
        self.record_pair(step.state, step.pair)
        self.count_outcome(step)
        for _ in range(self.planning):
            self.one_step_update(self.simulate(self.seen[self.integers(self.n_seen)]))

    def record_pair(self, state: int, pair: int) -> None:
        if self.visits[pair] == 0:
            if self.n_tried[state] == 0:
                self.seen[self.n_seen] = state
                self.n_seen += 1
            self.tried[self.rows.start(state) + self.n_tried[state]] = pair
            self.n_tried[state] += 1
        self.record_time(pair)

    def record_time(self, pair: int) -> None:
        pass

    def simulate(self, state: int) -> Step:
        pair = self.tried[self.rows.start(state) + self.integers(self.n_tried[state])]
        reward, discount, duration, next_state = self.sample(pair)
        return Step(state, pair, reward, discount, next_state, next_state == NONE, NONE, 1.0, 1.0, duration)

    def sample(self, pair: int) -> tuple[float, float, float, int]:
        """An outcome of a tried pair, as often as it was seen."""
        outcome = self.buffer[self.outcomes[pair]]
        if outcome.same_pair != NONE:
            left = self.random() * self.visits[pair] - outcome.count
            while left >= 0 and outcome.same_pair != NONE:
                outcome = self.buffer[outcome.same_pair]
                left -= outcome.count
        return outcome.reward, outcome.discount, outcome.duration, int(np.int64(outcome.next_state))


class DynaPlus(Dyna):
    """Dyna-Q+ (8.3): simulated rewards grow with the time since a pair was tried. An untried action stays put."""

    bonus = setting(float)
    tried_at = per("pair", int, count_of="step")

    def record_time(self, pair: int) -> None:
        self.tried_at[pair] = self.run.steps

    def simulate(self, state: int) -> Step:
        pair = self.rows.pair(state, self.integers(self.rows.size(state)))
        reward, discount, duration, next_state = (
            self.sample(pair) if self.visits[pair] else (0.0, self.run.gamma, 1.0, state)
        )
        reward += self.bonus * math.sqrt(self.run.steps - self.tried_at[pair])
        return Step(state, pair, reward, discount, next_state, next_state == NONE, NONE, 1.0, 1.0, duration)


class PrioritizedSweeping(LinkedListModel):
    """Expected updates from the model, largest error first, working back through what leads to a changed state."""

    threshold = setting(float)
    queue = per("pair", np.int32, position="pair")  # a binary heap
    queued = variable(0, count_of="pair")
    place = per("pair", np.int32, fill=NONE, position="pair")
    priority = per("pair")

    def update(self, step: Step) -> None:
        self.count_outcome(step)
        self.enqueue(step.pair)
        for _ in range(self.planning):
            if self.queued == 0:
                break
            pair = self.dequeue()
            state = self.buffer[self.outcomes[pair]].state
            self.learn(state, pair, self.model_error(pair))
            at = self.arrivals[state]
            while at != NONE:
                self.enqueue(self.buffer[at].pair)
                at = self.buffer[at].same_next_state

    def model_error(self, pair: int) -> float:
        total = 0.0
        at = self.outcomes[pair]
        while at != NONE:
            outcome = self.buffer[at]
            total += outcome.count * self.target.td_error(outcome, self.target.next_value(outcome))
            at = outcome.same_pair
        return total / self.visits[pair]

    def enqueue(self, pair: int) -> None:
        """Queue the pair if its error is large enough. One that is queued already keeps the higher priority."""
        priority = abs(self.model_error(pair))
        place = self.place[pair]
        if not priority > (self.threshold if place == NONE else self.priority[pair]):
            return
        self.priority[pair] = priority
        if place == NONE:
            place = self.queued
            self.queued += 1
        while place and self.before(pair, self.queue[(place - 1) >> 1]):
            self.put(self.queue[(place - 1) >> 1], place)
            place = (place - 1) >> 1
        self.put(pair, place)

    def dequeue(self) -> int:
        self.queued -= 1
        top = self.queue[0]
        last = self.queue[self.queued]
        place = 0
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
        self.queue[place] = pair
        self.place[pair] = place
