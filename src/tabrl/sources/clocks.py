"""Worlds whose steps take time, or whose players take turns. The discount is γ^duration, negated as turns pass."""

from ..jit.parts import shared, variable
from ..jit.simulators.abi import DURATION, SIDE, TURN
from ..rules.interfaces import World
from .driven import SteppedWorld
from .finding import FindingWorld
from .worlds import HiddenTableWorld, SimulatorWorld, TableWorld


class Clocked(World):
    clocked = True
    elapsed = variable(0.0)
    shortest = variable(1.0)
    irregular = variable(0)  # whether any step has taken other than 1, or passed the turn

    def turn(self) -> float:
        """-1 if the other player is now to move, and else 1."""
        return 1.0

    def discount(self) -> float:
        gamma, duration = self.run.gamma, self.duration()
        return self.turn() * (gamma if duration == 1 or gamma == 1 else gamma**duration)

    def tick(self) -> None:
        self.elapsed += self.duration()
        self.shortest = min(self.shortest, self.duration())
        self.irregular |= self.duration() != 1 or self.turn() < 0

    def mean_duration(self) -> float:
        return self.elapsed / self.run.steps if self.elapsed else 1.0


class TimedTableWorld(Clocked, TableWorld):
    durations = shared()  # of each entry
    took = variable(1.0, cache=True)

    def drew(self, entry: int) -> None:
        self.took = self.durations[entry]

    def duration(self) -> float:
        return self.took


class TimedHiddenTableWorld(TimedTableWorld, HiddenTableWorld):
    pass


class ClockedSimulatorWorld(Clocked, SimulatorWorld):
    def duration(self) -> float:
        return self.memory[len(self.memory) + DURATION]

    def side(self) -> float:
        return self.memory[len(self.memory) + SIDE]

    def turn(self) -> float:
        return self.memory[len(self.memory) + TURN]


class ClockedFindingWorld(ClockedSimulatorWorld, FindingWorld):
    pass


class ClockedSteppedWorld(Clocked, SteppedWorld):
    """Python sets these three before it hands a step over."""

    took = variable(1.0, cache=True)
    mover = variable(1.0, cache=True)
    passes = variable(1.0, cache=True)

    def duration(self) -> float:
        return self.took

    def side(self) -> float:
        return self.mover

    def turn(self) -> float:
        return self.passes
