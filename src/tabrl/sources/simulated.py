"""A `Simulator` at work: compiled, or behind Gymnasium's calls in Python."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.codes import NONE
from ..core.errors import TabrlError
from ..core.layout import Layout, plain
from ..jit.simulators.abi import IS_LEGAL, RAISED, RESET
from ..jit.simulators.compiler import SimulatorCode
from . import clocks, finding, slots, worlds
from .checked_functions import Fault, checked_functions, explained, no_legal_action
from .growing import FIRST_CAPACITY, LONGEST_SAMPLED, FindingTask
from .stepped import CLOCK
from .task import Task, usual_steps


class SimulatorTask(Task):
    how = "compiled from its functions"
    _worlds: tuple[type[worlds.SimulatorWorld], ...] = worlds.SimulatorWorld, clocks.ClockedSimulatorWorld

    def __init__(self, simulator: Any, layout: Layout, code: SimulatorCode) -> None:
        self.simulator, self.layout, self.code = simulator, layout, code
        self.name, self.max_steps, self.hides_state = simulator.name, simulator.max_steps, simulator.observe is not None
        self.words = code.memory_layout.words
        self.identity = code.memory_layout.name
        self.world = self._worlds[code.memory_layout.clocked]
        self.usual_steps = usual_steps(layout) // 2
        self.step_cost = 12 if code.memory_layout.state.allocates else 4

    def values(self) -> dict[str, Any]:
        return {"simulate": self.code.address, "action": self.layout.action}

    def fault(self, memory: Mapping[str, NDArray[Any]], run: int) -> Exception:
        memory["world.fault"][run] = 0
        draw = memory["world.last_key"][run], memory["world.last_rank"][run]
        return self.explain_fault(memory["world.last_action"][run], memory["world.memory"][run], *draw)

    def explain_fault(self, action: int, memory: NDArray[Any], key: int = 0, k: int = 0) -> Exception:
        """What Python raises when it takes that step."""
        steps, labels = self.code.python, self.layout.actions
        try:
            steps.step(memory.copy(), int(action), int(key), int(k))
        except Exception as error:
            if action <= IS_LEGAL:
                where = f"legal({steps.read_key(memory)!r}, {labels[IS_LEGAL - action]!r})"
            else:
                where = "reset" if action == RESET else f"step({steps.read(memory)!r}, {labels[action]!r})"
            error.add_note(f"Raised by the simulator's {where}.")
            return explained(error, self.simulator)
        return TabrlError(f"A step of {self.name} failed, but not when it was repeated. Was memory short?")


class FindingSimulatorTask(FindingTask, SimulatorTask):
    _worlds = finding.FindingWorld, clocks.ClockedFindingWorld

    def __init__(self, simulator: Any, code: SimulatorCode) -> None:
        self.make_room_for(FIRST_CAPACITY, simulator.action_labels)
        SimulatorTask.__init__(self, simulator, self.layout, code)
        assert code.memory_layout.key is not None
        self.key, self.usual_steps = code.memory_layout.key, 20_000_000

    def values(self) -> dict[str, Any]:
        key = {"key_at": self.code.memory_layout.key_at, "key_words": self.key.words}
        return super().values() | key | {"restricts": self._restricts}

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"bucket": 2 * len(self.layout.states)}

    def slot_world(self) -> type[slots.SlotWorld]:
        return slots.ClockedSlotWorld if self.world.clocked else slots.SlotWorld

    def visited(self, steps: int) -> Iterator[Any]:
        memory, age = np.zeros(self.words), None
        for action in np.random.default_rng(0).integers(len(self.layout.actions), size=steps).tolist():
            action, age = (RESET, 0) if age in (None, self.max_steps, LONGEST_SAMPLED) else (action, age + 1)
            if (row := self.code.simulate(memory.ctypes.data, action, 0, 0)) == RAISED:
                raise self.explain_fault(action, memory)
            if row == NONE:
                age = None
            else:
                yield np.frombuffer(memory, self.key.dtype, 1, 8 * self.code.memory_layout.key_at).item()

    def labels(self, keys: NDArray[np.int64]) -> list[Any]:
        labels = np.ndarray(len(keys), self.key.dtype, keys, strides=keys.strides[:1]).tolist()
        return list(map(self.key.as_label, labels)) if self.key.has_names else labels

    def fault(self, memory: Mapping[str, NDArray[Any]], run: int) -> Exception:
        if memory["world.fault"][run] != finding.STUCK:
            return super().fault(memory, run)
        return no_legal_action(plain(self.code.python.read_key(memory["world.memory"][run])))


class PlainSimulator:
    """The functions behind Gymnasium's `reset` and `step`. With a `layout`, observations are its rows."""

    def __init__(self, simulator: Any, layout: Layout | None) -> None:
        self.simulator, self.functions = simulator, checked_functions(simulator, layout)
        self.np_random, self.state = np.random.default_rng(), None

    def reset(self, seed: int | None = None) -> tuple[Any, None]:
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        try:
            self.state = self.functions.reset(self.np_random)
            return self.functions.locate(self.state), None
        except Fault as fault:
            raise explained(fault, self.simulator) from None

    def step(self, action: int) -> tuple[Any, float, bool, bool, Any]:
        functions = self.functions
        try:
            self.state, reward, terminated, _, *clock = functions.step(self.state, action, self.np_random)
            seen = functions.last_row(self.state) if terminated else functions.locate(self.state)
        except (Fault, TypeError, ValueError) as error:
            if (clearer := explained(error, self.simulator)) is error:
                raise
            raise clearer from None
        return seen, reward, terminated, False, None if clock == [1, 1, 1] else {CLOCK: clock}
