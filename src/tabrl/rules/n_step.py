"""Updates towards a return: one step, n steps, or the λ-return at the episode's end.

Every return comes from one recursion on errors: (G_t − x_t) = δ_t + γ_t λ c_{t+1} (G_{t+1} − x_{t+1}).
Sections are those of Sutton and Barto, "Reinforcement Learning", 2nd edition.
"""

import numpy as np

from ..core.codes import NONE
from ..core.errors import TabrlError
from ..jit.parts import growing, per, required, setting, variable
from ..jit.rng import low_half
from .argmax import Argmax
from .interfaces import Step, ValueUpdater

STEP = np.dtype(
    [(name, np.float64) for name in ("reward", "discount", "ratio", "trace_coefficient", "duration", "target")]
    + [(name, np.int32) for name in ("state", "pair", "next_state", "next_pair")]
)


class OneStep(ValueUpdater):
    update = ValueUpdater.one_step_update


class DoubleQLearning(Argmax, ValueUpdater):
    """A coin picks the table to update. It names the best action and the other values it (6.7).

    The run's values hold the mean of the two, which is what the policy acts on.
    """

    tables = per("pair", fill="initial", width=2)
    updates = per("pair", int, width=2, count_of="step")
    side = variable(0, cache=True)

    def value(self, pair: int) -> float:
        return self.tables[pair, self.side]

    def update(self, step: Step) -> None:
        bits = self.run.learning_bits()
        pair = step.pair
        self.side = side = low_half(bits) & 1
        next_value = 0.0 if step.next_state == NONE else self.tables[self.greedy(step.next_state, bits), 1 - side]
        self.values.visits[pair] += 1
        self.updates[pair, side] += 1
        alpha = self.alpha.rate(self.updates[pair, side], self.run.steps, self.run.episodes + 1)
        error = self.objective.net_reward(step) + step.discount * next_value - self.tables[pair, side]
        self.tables[pair, side] += alpha * error
        self.objective.learn(alpha, error)
        self.values.assign(step.state, pair, (self.tables[pair, 0] + self.tables[pair, 1]) / 2)


class MultiStep(ValueUpdater):
    def trace_coefficient(self, state: int, pair: int, ratio: float) -> float:
        return self.target.trace_coefficient(state, pair, ratio)


class Buffered(MultiStep):
    """Keeps the steps whose updates must wait."""

    defers_updates = True
    buffer = growing(STEP, state="state", pair="pair", next_state="state", next_pair="pair")

    def steps_until_full(self) -> int:
        return len(self.buffer) - self.buffered - 1  # closing an episode may add one more

    def remember(self, step: Step) -> None:
        kept = self.buffer[self.buffered]
        kept.state = step.state
        kept.pair = step.pair
        kept.reward = step.reward
        kept.discount = step.discount
        kept.next_state = step.next_state
        kept.next_pair = step.next_pair
        kept.ratio = step.ratio
        kept.trace_coefficient = step.trace_coefficient
        kept.duration = step.duration
        self.buffered += 1


class WholeEpisodes(Buffered):
    """The base of a user's rule that has an `update_episode`."""

    trace_coefficient = ValueUpdater.trace_coefficient
    update = Buffered.remember

    @required
    def update_episode(self, length: int) -> None:
        pass

    def flush(self) -> None:
        self.update_episode(self.buffered)
        self.buffered = 0

    def step_at(self, t: int) -> Step:
        if not 0 <= t < self.buffered:
            raise TabrlError("step_at takes a time from 0 to the episode's length less 1.")
        kept = self.buffer[t]
        return Step(
            np.int64(kept.state),  # type: ignore[arg-type]
            np.int64(kept.pair),  # type: ignore[arg-type]
            kept.reward,
            kept.discount,
            np.int64(kept.next_state),  # type: ignore[arg-type]
            kept.next_state == NONE,
            np.int64(kept.next_pair),  # type: ignore[arg-type]
            kept.ratio,
            kept.trace_coefficient,
            kept.duration,
        )


class NSteps(Buffered):
    """Each entry is updated n steps late, on the table as it is by then (7.1)."""

    n = setting(int)
    oldest = variable(0, count_of="buffer")

    def update(self, step: Step) -> None:
        self.remember(step)
        if self.buffered - self.oldest == self.n:
            self.update_oldest()
            if self.oldest >= 256 + self.n:  # slide the window back, so that a long episode needs no more room
                self.buffered -= self.oldest
                for t in range(self.buffered):
                    self.buffer[t] = self.buffer[self.oldest + t]
                self.oldest = 0

    def flush(self) -> None:
        while self.oldest < self.buffered:
            self.update_oldest()
        self.oldest = self.buffered = 0

    def update_oldest(self) -> None:
        error = c = 0.0
        for t in range(self.buffered - 1, self.oldest - 1, -1):
            step = self.buffer[t]
            error = self.target.td_error(step, self.target.next_value(step)) + step.discount * c * error
            c = step.trace_coefficient
        step = self.buffer[self.oldest]
        self.learn(step.state, self.target.entry(step), self.corrected(error))
        self.oldest += 1

    def corrected(self, error: float) -> float:
        return error


class OrdinaryNSteps(NSteps):
    """The whole n-step return is multiplied by its ratios (Silver, lecture 5)."""

    def corrected(self, error: float) -> float:
        value = self.values.value(self.target.entry(self.buffer[self.oldest]))
        weight = 1.0
        for t in range(self.oldest, self.buffered):
            weight = weight * self.buffer[t].ratio if self.buffer[t].ratio else 0.0
        return weight * (value + error) - value


class ForwardView(Buffered):
    """All λ-returns come from the unchanged table, and are then applied oldest first (12.1)."""

    lam = setting(float)

    update = Buffered.remember

    def flush(self) -> None:
        error = c = 0.0
        for t in range(self.buffered - 1, -1, -1):
            step = self.buffer[t]
            error = self.target.td_error(step, self.target.next_value(step)) + step.discount * self.lam * c * error
            step.target = self.values.value(self.target.entry(step)) + error
            c = step.trace_coefficient
        for t in range(self.buffered):
            step = self.buffer[t]
            entry = self.target.entry(step)
            self.learn(step.state, entry, step.target - self.values.value(entry))
        self.buffered = 0
