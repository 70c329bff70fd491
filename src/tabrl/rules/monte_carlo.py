"""Monte Carlo: updates towards whole returns, oldest first, when the episode ends (Sutton and Barto, chapter 5)."""

import math
from typing import Any

import numpy as np

from ..core.codes import NONE
from ..jit import ieee
from ..jit.branches import rarely
from ..jit.compiling import inlined
from ..jit.parts import growing, per, setting, variable
from .interfaces import Step, ValueUpdater

_BARE = [("reward", float), ("discount", float), ("state", np.int32), ("pair", np.int32)]
_PLAIN = [*_BARE, ("target", float)]
_WEIGHTED = [*_PLAIN, ("ratio", float), ("weight", float), ("exponent", int)]


class MonteCarlo(ValueUpdater):
    """The target's bootstrap stands in for the rest of an episode that was cut."""

    defers_updates = True
    buffer = growing(np.dtype(_PLAIN), state="state", pair="pair")
    first_visit = setting(int)
    updated_in = per("entry", int, count_of="step")  # the last episode that updated each entry, counting from 1

    def steps_until_full(self) -> int:
        return len(self.buffer) - self.buffered

    def update(self, step: Step) -> None:
        kept = self.buffer[self.buffered]
        kept.state = step.state
        kept.pair = step.pair
        kept.reward = step.reward
        kept.discount = step.discount
        self.keep_ratio(kept, step.ratio)
        self.buffered += 1

    def keep_ratio(self, kept: Any, ratio: float) -> None:
        pass

    def flush(self) -> None:
        self.compute_returns(self.tail())
        for t in range(self.buffered):
            step = self.buffer[t]
            if self.counts(step.pair):
                self.average(step, step.pair)
        self.buffered = 0

    def tail(self) -> float:
        return self.target.next_value(Step(NONE, NONE, 0.0, 0.0, self.run.state, False, NONE, 1.0, 1.0, 1.0))

    def counts(self, entry: int) -> bool:
        if not self.first_visit:
            return True
        first = self.updated_in[entry] <= self.run.episodes
        self.updated_in[entry] = self.run.episodes + 1
        return first

    def compute_returns(self, tail: float) -> None:
        """Give each step its return."""
        for t in range(self.buffered - 1, -1, -1):
            step = self.buffer[t]
            tail = step.reward + step.discount * tail
            self.keep_return(step, tail)

    def keep_return(self, step: Any, value: float) -> None:
        step.target = value

    def return_of(self, step: Any) -> float:
        return step.target

    def average(self, step: Any, entry: int) -> None:
        self.learn(step.state, entry, self.return_of(step) - self.values.value(entry))

    def to_state_return(self, step: Any) -> None:
        """Make the step's return that of its state, and no longer that of its pair."""


class OnPolicyControl(MonteCarlo):
    """It looks back only once, so a step's return can take the place of its reward. That saves memory."""

    buffer = growing(np.dtype(_BARE), state="state", pair="pair")

    def keep_return(self, step: Any, value: float) -> None:
        step.reward = value

    def return_of(self, step: Any) -> float:
        return step.reward


class WithStateValues(MonteCarlo):
    """Prediction learns V beside Q. The entries are the pairs, then the states."""

    n_pairs = setting(int)
    tail_weight = variable(0.0)  # summed over V's updates: how much of each return was bootstrapped

    def flush(self) -> None:
        """Q and V share their returns, unless the episode was cut: then each has a tail, and a pass, of its own."""
        cut = int(self.run.state != NONE)
        bootstrapped = 0.0
        for turn in range(1 + cut):
            self.compute_returns(self.values.value(self.n_pairs + self.run.state) if turn else self.tail())
            for t in range(self.buffered):
                step = self.buffer[t]
                if turn == 0 and self.counts(step.pair):
                    self.average(step, step.pair)
                counts = turn == cut and self.counts(self.n_pairs + step.state)
                if counts:
                    self.to_state_return(step)
                    self.average(step, self.n_pairs + step.state)
                bootstrapped = abs(step.discount) * (bootstrapped + counts)
        self.tail_weight += bootstrapped if cut else 0.0
        self.buffered = 0


@inlined
def rescaled(mantissa: float, exponent: int) -> tuple[float, int]:
    """The same mantissa × 2**exponent, with the mantissa kept far from overflow and underflow."""
    if rarely((mantissa > 1e100) | ((mantissa < 1e-100) & (mantissa > 0))):  # one branch, since zeros are common
        fraction, shift = math.frexp(mantissa)
        return fraction, exponent + shift
    return mantissa, exponent


class OrdinaryImportance(MonteCarlo):
    """Returns are multiplied by W, the product of the ratios: from this step on for V, from the next for Q (5.5)."""

    buffer = growing(np.dtype(_WEIGHTED), state="state", pair="pair")

    def keep_ratio(self, kept: Any, ratio: float) -> None:
        kept.ratio = ratio

    def compute_returns(self, tail: float) -> None:
        weight = 1.0
        exponent = 0
        for t in range(self.buffered - 1, -1, -1):
            step = self.buffer[t]
            step.target = step.reward + step.discount * tail
            step.weight = weight
            step.exponent = exponent
            tail, weight, exponent = self.before_action(step)

    def before_action(self, step: Any) -> tuple[float, float, int]:
        """The step's return and W, with its own ratio too."""
        weight, exponent = rescaled(step.weight * step.ratio, step.exponent)
        return step.target, weight, exponent

    def to_state_return(self, step: Any) -> None:
        step.target, step.weight, step.exponent = self.before_action(step)

    def return_of(self, step: Any) -> float:
        weighted = step.weight * step.target
        return ieee.ldexp(weighted, step.exponent) if rarely(step.exponent != 0) else weighted


class PerDecisionImportance(OrdinaryImportance):
    """Each reward is multiplied only by the ratios before it (5.9)."""

    def before_action(self, step: Any) -> tuple[float, float, int]:
        return step.ratio * step.target if step.ratio else 0.0, 1.0, 0


class WeightedImportance(OrdinaryImportance):
    """W weighs the step size, and leaves the return as it is (5.6)."""

    largest_alpha = setting(float)  # which forgets all of C
    mass = per("entry", fill=1)  # C, the running mean of W
    mass_exponent = per("entry", int)

    def average(self, step: Any, entry: int) -> None:
        share = self.step_size(step.state, entry) / self.largest_alpha
        alpha = self.largest_alpha * self.add_mass(entry, share, step.weight, step.exponent)
        if alpha:
            self.apply_error(step.state, entry, alpha, step.target - self.values.value(entry))

    def add_mass(self, entry: int, alpha: float, weight: float, exponent: int) -> float:
        """C ← (1 − α) C + α W. Gives α W / C."""
        kept = (1 - alpha) * self.mass[entry]
        kept_exponent = self.mass_exponent[entry]
        added = alpha * weight
        if added == 0:
            exponent = kept_exponent
        elif kept and kept_exponent > exponent:
            added = math.ldexp(added, exponent - kept_exponent)
            exponent = kept_exponent
        elif kept_exponent < exponent:
            kept = math.ldexp(kept, kept_exponent - exponent)
        self.mass[entry], self.mass_exponent[entry] = rescaled(kept + added, exponent)
        return added / (kept + added) if added else 0.0


IMPORTANCE = {"weighted": WeightedImportance, "ordinary": OrdinaryImportance, "per-decision": PerDecisionImportance}
WITH_STATE_VALUES = {
    name: type(f"{kind.__name__}WithStateValues", (WithStateValues, kind), {"__module__": __name__})
    for name, kind in IMPORTANCE.items()
}
