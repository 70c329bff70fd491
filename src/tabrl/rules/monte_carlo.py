"""Credit by whole returns, applied oldest first when the episode ends (Sutton and Barto, chapter 5)."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ..core.codes import NONE
from ..jit.compiling import inlined
from ..jit.parts import Counts, Floats, per
from .run import TINY, Run, Step
from .targets import Ratios

_PLAIN = [("reward", np.float64), ("goal", np.float64), ("state", np.int32), ("pair", np.int32)]
NOTE = np.dtype(_PLAIN)
WEIGHTED_NOTE = np.dtype([*_PLAIN, ("ratio", np.float64), ("weight", np.float64), ("exponent", np.int64)])
IMPORTANCE = ("weighted", "ordinary", "per-decision")
WEIGHTED, ORDINARY, PER_DECISION = range(3)


class MonteCarlo(Run):
    notes: Annotated[NDArray[Any], NOTE]
    first_visit: int
    updated_in: Counts = per("entry")  # the last episode that updated each entry, counting from 1

    def room(self) -> int:
        return len(self.notes) - self.noted

    def credit(self, step: Step) -> None:
        note = self.notes[self.noted]
        note.state, note.pair, note.reward = step.state, step.pair, step.reward
        self.note_ratio(note, step.ratio)
        self.noted += 1

    def note_ratio(self, note: Any, ratio: float) -> None:
        pass

    def settle(self) -> None:
        self.look_back(0.0 if self.state == NONE else self.tail(self.state), False)
        for t in range(self.noted):
            note = self.notes[t]
            if self.counts(note.pair):
                self.average(note, note.pair)
        self.settle_states()
        self.noted = 0

    def tail(self, state: int) -> float:
        """What stands in for the rest of an episode that was cut."""
        return self.expected(state)

    def counts(self, entry: int) -> bool:
        if not self.first_visit:
            return True
        first, self.updated_in[entry] = self.updated_in[entry] <= self.episodes, self.episodes + 1
        return first

    def look_back(self, tail: float, of_states: bool) -> None:
        """Give each note its return."""
        for t in range(self.noted - 1, -1, -1):
            self.notes[t].goal = tail = self.notes[t].reward + self.gamma * tail

    def average(self, note: Any, entry: int) -> None:
        self.nudge(note.state, entry, note.goal - self.table[entry])

    def settle_states(self) -> None:
        pass

    def is_off_policy(self) -> bool:
        return False


class WithStateValues(MonteCarlo):
    """Prediction learns V beside Q. The table holds the pairs, then the states."""

    n_pairs: int
    tail_weight: float  # summed over V's updates: how much of each return was the table's own guess

    def settle_states(self) -> None:
        cut = self.state != NONE
        if cut or self.is_off_policy():  # otherwise V's returns are the ones just found for Q
            self.look_back(self.table[self.n_pairs + self.state] if cut else 0.0, True)
        guessed = 0.0
        for t in range(self.noted):
            note = self.notes[t]
            counts = self.counts(self.n_pairs + note.state)
            if counts:
                self.average(note, self.n_pairs + note.state)
            guessed = self.gamma * (guessed + counts)
        self.tail_weight += guessed if cut else 0.0


@inlined
def rescaled(mantissa: float, exponent: int) -> tuple[float, int]:
    """The same mantissa × 2**exponent, with the mantissa kept far from overflow and underflow."""
    if mantissa > 1e100 or mantissa + (mantissa == 0) < 1e-100:  # zeros are common, and must not cost a branch
        fraction, shift = math.frexp(mantissa)
        return fraction, exponent + shift
    return mantissa, exponent


class ImportanceSampling(MonteCarlo, Ratios):
    """Returns are weighted by W, the product of the ratios: from this step on for V, from the next for Q (5.5, 5.9)."""

    notes: Annotated[NDArray[Any], WEIGHTED_NOTE]
    importance: int
    mass: Floats = per("entry", fill=1)  # C, the running mean of W
    mass_exponent: Counts = per("entry")

    def note_ratio(self, note: Any, ratio: float) -> None:
        note.ratio = ratio

    def is_off_policy(self) -> bool:
        return True

    def look_back(self, tail: float, of_states: bool) -> None:
        weight, exponent = 1.0, 0
        for t in range(self.noted - 1, -1, -1):
            note = self.notes[t]
            note.goal = tail = note.reward + self.gamma * tail
            note.weight, note.exponent = weight, exponent
            if self.importance == PER_DECISION:
                tail = note.ratio * tail if note.ratio else 0.0
            else:
                weight, exponent = rescaled(weight * note.ratio, exponent)
            if of_states:
                note.goal, note.weight, note.exponent = tail, weight, exponent

    def average(self, note: Any, entry: int) -> None:
        alpha, value, goal = self.step_size(note.state, entry), self.table[entry], note.goal
        if self.importance == WEIGHTED:
            alpha = self.add_mass(entry, alpha, note.weight, note.exponent)
        else:
            goal = math.ldexp(note.weight * goal, note.exponent) if note.exponent else note.weight * goal
        if alpha:
            self.assign(note.state, entry, value + alpha * (goal - value))

    def add_mass(self, entry: int, alpha: float, weight: float, exponent: int) -> float:
        """C ← (1 − α) C + α W. Gives α W / C."""
        kept, kept_exponent, added = (1 - alpha) * self.mass[entry], self.mass_exponent[entry], alpha * weight
        if added == 0:
            exponent = kept_exponent
        elif kept and kept_exponent > exponent:
            added, exponent = math.ldexp(added, exponent - kept_exponent), kept_exponent
        elif kept_exponent < exponent:
            kept = math.ldexp(kept, kept_exponent - exponent)
        self.mass[entry], self.mass_exponent[entry] = rescaled(kept + added, exponent)
        return added / (kept + added) if added else 0.0


class GreedyTarget(MonteCarlo):
    """Off-policy control: π is greedy, whatever acts (5.7)."""

    def ratio(self, state: int, pair: int) -> float:
        return self.greedy_share(state, pair) / max(self.mu(state, pair), TINY)

    def tail(self, state: int) -> float:
        return self.rank(state)[0]
