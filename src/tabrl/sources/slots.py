"""Continuous states are never met twice, so each has a row, its *slot*, only while the credit may look back at it."""

import copy
from typing import Any

import numpy as np

from ..core.box import Box
from ..core.layout import Labels, Layout
from ..jit.parts import per, shared, variable
from ..rules.interfaces import World
from .clocks import ClockedSimulatorWorld, ClockedSteppedWorld
from .driven import DrivenWorld, SteppedWorld
from .finding import UNASKED, KeyedWorld
from .task import Task

SLOW_STEPS = 300_000  # a budget, where each step goes through Python
DOUBLE, SINGLE, SIGNED, UNSIGNED = range(4)
NUMBER = np.dtype([(name, int) for name in ("kind", "word", "bits_above", "bits_unused")])


class Slots(World):
    observation = per("dimension")
    latest = variable(0, position="state")

    def enter(self, first: bool) -> int:
        """Put the `observation` in the next slot. The last one is spare, for a look at any state."""
        self.latest = 0 if first or self.latest + 2 == len(self.policy.state_visits) else self.latest + 1
        self.values.encode(self.latest, self.observation)
        return self.latest


class SlotWorld(Slots, KeyedWorld):
    numbers = shared(NUMBER)  # of the simulator's key
    asked = variable(0)  # whether Python has given the latest slot its probabilities

    def locate(self, first: bool) -> int:
        if self.waiting:
            self.fault = 0 if self.asked else UNASKED
            return self.latest
        for d in range(len(self.numbers)):
            number = self.numbers[d]
            self.observation[d] = (
                self.memory[self.key_at + number.word] if number.kind == DOUBLE else self.other(number)
            )
        self.fault, self.asked = UNASKED if self.policy.is_asked else 0, 0
        return self.enter(first)

    def other(self, number: Any) -> float:
        bits = self.key_word(number.word) << number.bits_above
        if number.kind == UNSIGNED:
            return float(np.uint64(bits) >> np.uint64(number.bits_unused))
        whole = bits >> number.bits_unused
        return float(whole) if number.kind == SIGNED else float(np.int32(whole).view(np.float32))


class ClockedSlotWorld(ClockedSimulatorWorld, SlotWorld):
    pass


class SteppedSlotWorld(Slots, SteppedWorld):
    pass


class ClockedSteppedSlotWorld(Slots, ClockedSteppedWorld):
    pass


class DrivenSlotWorld(Slots, DrivenWorld):
    pass


class SlotTask(Task):
    """A task that finds its states, with slots in place of its table. In all else it is its `source`."""

    in_slots = True

    def __init__(self, source: Any, n_slots: int) -> None:
        self._source, self.layout = source, Layout.full(Labels(range(n_slots + 1)), source.layout.actions)
        for name in ("name", "how", "max_steps", "identity", "words", "horizon", "simulator", "can_restart"):
            setattr(self, name, getattr(source, name))
        self.world, self.usual_steps = source.slot_world(), SLOW_STEPS if source.in_python else 10_000_000
        self._box = source.box()
        if not source.in_python:  # a step costs more with each dimension
            self.usual_steps = self.usual_steps * 4 // max(4, self._box.dimensions)

    @property
    def source(self) -> Any:
        return self._source

    def box(self) -> Box:
        return self._box

    def values(self) -> dict[str, Any]:
        if self.in_python:
            return {"action": self.layout.action} if self.can_restart else {}
        code, kinds = self.source.code, {"f": SINGLE, "i": SIGNED, "u": UNSIGNED, "b": UNSIGNED}
        numbers = [
            (
                DOUBLE if kind == np.dtype(float) else kinds[kind.kind],
                at // 8,
                64 - 8 * (at % 8 + kind.itemsize),
                64 - 8 * kind.itemsize,
            )
            for kind, at in code.memory_layout.key.numbers()
        ]
        where = {"key_at": code.memory_layout.key_at, "numbers": np.array(numbers, NUMBER)}
        return where | {"simulate": code.address, "action": self.layout.action}

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"dimension": self.box().dimensions}

    def notes(self) -> dict[str, str]:
        return self.source.notes()

    def policies(self, policy: Any, behavior: Any = None, needs_ratios: bool = True) -> Any:
        """Only the uniform policy is the same in every slot."""
        if all(isinstance(one, str | None) for one in (policy, behavior)):
            return super().policies(policy, behavior)
        self.usual_steps = SLOW_STEPS  # Python is asked on every step
        return self.source.policies(policy, behavior)

    def fault(self, memory: Any, run: int) -> Exception:
        return self.source.fault(memory, run)

    def through(self, env: Any) -> SlotTask:
        task = copy.copy(self)
        task._source = self.source.through(env)
        return task
