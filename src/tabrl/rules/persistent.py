"""Temporally extended ε-greedy exploration (Dabney, Ostrovski and Barreto, 2021)."""

from ..jit.parts import setting, variable
from ..jit.rng import below, low_half
from .exploration import EpsilonGreedy


class PersistentEpsilonGreedy(EpsilonGreedy):
    """A random action is taken n times or more with probability 1 / n, which reaches where single ones never would.

    Every action must be legal in every state. `pi` and `expected` leave the repeats out.
    """

    longest = setting(int)
    # A resumed run may drop what is left of a repeat.
    repeated = variable(0, cache=True)
    repeats_left = variable(0, cache=True)

    def choose(self, state: int) -> int:
        bits = self.run.acting_bits()
        if self.repeats_left and self.run.episode_length():
            self.repeats_left -= 1
        elif low_half(bits) < int(self.rate(state) * 2.0**32):
            self.repeated = below(bits, self.rows.size(state))
            self.repeats_left = int(1 / max(self.random(), 1 / self.longest)) - 1
        else:
            self.repeats_left = 0
            return self.values.greedy(state, bits)
        return self.rows.pair(state, self.repeated)
