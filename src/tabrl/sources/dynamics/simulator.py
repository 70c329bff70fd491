"""The dynamics of a compiled `Simulator`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...algorithms.problem import Memory
from ...core.backend import Backend
from ...core.codes import NONE, Floats
from ...core.errors import LocationNote, TabrlError
from ...core.layout import Layout, plain
from ...jit.simulators.abi import IS_LEGAL, RAISED, RESET
from ...jit.simulators.compiler import SimulatorCode
from ...rules.interfaces import Sampler
from ..action_functions import describe_query
from ..parts.samplers import (
    NO_FAULT,
    NO_LEGAL_ACTION,
    NOT_FINITE,
    UNREACHED,
    CachedSimulatorSampler,
    RestorableSimulatorSampler,
    SimulatorSampler,
)
from ..state_spaces import CachedStates, KeyLayout, StateSpace
from ..task import Dynamics
from .checked_functions import explained, no_legal_action

MOST_TRIES = 256


@dataclass(frozen=True, eq=False)
class SimulatorDynamics(Dynamics):
    simulator: Any = field()
    code: SimulatorCode
    usual_steps: int
    backend: Backend = Backend.SIMULATOR
    by_positions: bool = False

    def __reduce__(self) -> Any:
        """Machine code cannot be pickled, so it is compiled again."""
        return _compiled_again, (self.simulator, self.backend, self.by_positions)

    @property
    def how(self) -> str:  # type: ignore[override]
        return f"compiled from its {'equations' if self.backend is Backend.EQUATIONS else 'functions'}"

    @property
    def identity(self) -> str:  # type: ignore[override]
        return self.code.memory_layout.name

    @property
    def step_cost(self) -> int:  # type: ignore[override]
        return 12 if self.code.memory_layout.state.allocates else 4

    @property
    def key(self) -> KeyLayout | None:  # type: ignore[override]
        key = self.code.memory_layout.key
        return None if key is None else KeyLayout(self.code.memory_layout.key_at, key.words, key.numbers, self.code)

    def sampler(self, states: StateSpace) -> SimulatorSampler:
        settings = {
            "simulate": self.code.address,
            "metrics_at": self.code.memory_layout.metrics_at,
            "first_words": self.first_words(),
        }
        if isinstance(states, CachedStates):
            return CachedSimulatorSampler(**settings)
        return SimulatorSampler(action=states.layout.action, **settings)

    def first_words(self) -> Floats:
        """The simulator's memory before its first call."""
        layout = self.code.memory_layout
        memory = np.zeros(layout.words)
        layout.metrics_and_multipliers(memory)[1] = [self.simulator.multipliers.get(name, 0) for name in layout.metrics]
        return memory

    def metric_names(self) -> tuple[str, ...]:
        return self.code.memory_layout.metrics

    def restorable(self, sampler: Sampler) -> Sampler:
        return RestorableSimulatorSampler(
            state_words=self.code.memory_layout.state.words,
            may_hide_state=self.simulator.observe is not None,
            **sampler.settings,
        )

    def restorable_rows(self, memory: Memory, run: int) -> NDArray[np.bool_]:
        return memory.of(RestorableSimulatorSampler).depth[run] < min(memory.run.max_steps[run], UNREACHED)  # type: ignore[index]

    def sizes(self) -> dict[str, int]:
        return {"word": self.code.memory_layout.words}

    def with_positions(self, layout: Layout) -> Self:
        return replace(self, by_positions=True)

    def random_states(self, steps: int, max_steps: int) -> Iterator[Any]:
        layout = self.code.memory_layout
        assert layout.key is not None
        memory = np.zeros(layout.words)
        length = max_steps
        for drawn in np.random.default_rng(0).integers(self.simulator.n_actions, size=steps).tolist():
            action = RESET if length == max_steps else self._legal_from(drawn, memory)
            length = 0 if action == RESET else length + 1
            row = self.code.simulate(memory.ctypes.data, action, 0, 0)
            if row == RAISED:
                raise self.repeat_in_python(action, memory)
            if row == NONE:
                length = max_steps
            else:
                yield np.frombuffer(memory, layout.key.dtype, 1, 8 * layout.key_at).item()

    def _legal_from(self, action: int, memory: Floats) -> int:
        """The first legal one from `action` on, or RESET if a few tries find none."""
        n_actions = self.simulator.n_actions
        if not self.simulator.restricts_actions:
            return action
        tried = (at % n_actions for at in range(action, action + min(n_actions, MOST_TRIES)))
        return next((at for at in tried if self.code.simulate(memory.ctypes.data, IS_LEGAL - at, 0, 0) == 1), RESET)

    def as_written(self, state: Any) -> Any:
        assert self.code.memory_layout.key is not None
        return self.code.memory_layout.key.as_written(state)

    def states_of_keys(self, keys: NDArray[np.int64]) -> list[Any]:
        key = self.code.memory_layout.key
        assert key is not None
        states = np.ndarray(len(keys), key.dtype, keys, strides=keys.strides[:1]).tolist()
        return list(map(key.as_label, states)) if key.has_names else states

    def current_state(self, memory: Memory, run: int) -> Any:
        """What the learner sees of the run's latest state."""
        return self.code.python.read_key(memory.of(SimulatorSampler).memory[run])

    def error_of(self, memory: Memory, run: int) -> Exception:
        sampler = memory.of(SimulatorSampler)
        if sampler.fault[run] == NO_LEGAL_ACTION:
            return no_legal_action(plain(self.current_state(memory, run)))
        if sampler.fault[run] == NOT_FINITE:
            return not_finite(plain(self.current_state(memory, run)))
        sampler.fault[run] = NO_FAULT
        return self.repeat_in_python(
            sampler.last_action[run], sampler.memory[run], sampler.last_qmc_shift[run], sampler.last_qmc_index[run]
        )

    def repeat_in_python(self, action: int, memory: NDArray[Any], qmc_shift: int = 0, qmc_index: int = 0) -> Exception:
        """What Python raises when it takes a step that failed in compiled code."""
        steps = self.code.python
        labels = self.simulator.action_labels
        try:
            steps.step(memory.copy(), int(action), int(qmc_shift), int(qmc_index))
        except Exception as error:
            if action <= IS_LEGAL:
                where = describe_query(self.simulator, steps.read_key(memory), IS_LEGAL - int(action))
            else:
                where = "reset" if action == RESET else f"step({steps.read(memory)!r}, {labels[action]!r})"
            error.add_note(LocationNote(f"Raised by the simulator's {where}."))
            return explained(error, self.simulator)
        return TabrlError(f"A step of {self.simulator.name} failed, but not when it was repeated. Was memory short?")


def not_finite(state: object) -> TabrlError:
    return TabrlError(f"A network needs states of finite numbers, and {state!r} is not one.")


def _compiled_again(simulator: Any, backend: Backend, by_positions: bool) -> SimulatorDynamics:
    return replace(simulator.task().dynamics, backend=backend, by_positions=by_positions)
