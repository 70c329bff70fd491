"""A task's clock: when episodes are cut or end, how long steps take, and whose turn it is."""

from dataclasses import dataclass

from ..jit.branches import rarely
from ..jit.parts import variable
from ..rules.interfaces import Timer


@dataclass(frozen=True)
class Clock:
    max_steps: int | None = None  # the time limit, which truncates episodes
    horizon: int | None = None  # if episodes terminate after this many steps, and a state is (t, state)
    semi_markov: bool = False  # whether steps may differ in their durations, or pass the turn
    two_player: bool = False

    def timer(self) -> Timer:
        return SemiMarkovTimer() if self.semi_markov else Timer()


class SemiMarkovTimer(Timer):
    """A step's discount is γ^duration. In a zero-sum game it is negated when the turn passes, which is negamax."""

    is_semi_markov = True
    elapsed = variable(0.0)
    shortest = variable(1.0)
    irregular = variable(0)  # whether any step has taken other than 1, or passed the turn

    def duration(self) -> float:
        return self.dynamics.duration()

    def player_sign(self) -> float:
        return self.dynamics.player_sign()

    def discount(self) -> float:
        gamma = self.run.gamma
        duration = self.duration()
        if rarely(duration != 1 and gamma != 1):  # or the compiler would work out the power on every step
            gamma **= duration
        return self.dynamics.turn_sign() * gamma

    def tick(self) -> None:
        self.elapsed += self.duration()
        self.shortest = min(self.shortest, self.duration())
        self.irregular |= self.duration() != 1 or self.dynamics.turn_sign() < 0

    def mean_duration(self) -> float:
        return self.elapsed / self.run.steps if self.elapsed else 1.0
