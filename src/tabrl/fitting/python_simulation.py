"""A simulator that does not compile, behind the calling convention of one that does."""

import copy
import ctypes
import itertools
from typing import Any

import numpy as np

from ..core.codes import NONE, Floats
from ..core.errors import StatesNotNumeric
from ..core.layout import Labels, plain
from ..core.records import coded_numbers, is_number, parts_of
from ..jit.simulators.abi import DURATION, IS_LEGAL, RAISED, RESET, REWARD, SIMULATE, STATE, STREAM
from ..jit.simulators.generator import COUNTER, PythonGenerator
from ..sources.dynamics.checked_functions import checked_functions, explained
from ..sources.dynamics.python_metrics import PythonMetrics
from .simulation import Simulation, Wholes, action_space

MOST_CATEGORIES = 1000


class PythonSimulation(Simulation):
    """The state in a row of memory is a handle to a Python object, which is copied before each step.

    The critic sees only the observation, since the rest of such a state may be anything.
    """

    words = STATE + 1 - DURATION
    state_words = 1
    is_clocked = True
    hides_state = False
    step_work = 60.0
    _first_words = np.zeros(words)

    def __init__(self, simulator: Any, categories: list[Any]) -> None:
        """It adds to `categories`, which the runs of a result share."""
        self.simulator = simulator
        self._shared_categories = categories
        self.categories = Labels(list(categories))
        self.actions = action_space(simulator)
        self.simulate = SIMULATE(self._simulate)
        self._functions = checked_functions(simulator, None)
        self._metrics = PythonMetrics(simulator)
        self._objects: dict[int, Any] = {}
        self._handles = itertools.count()
        self._raised: BaseException | None = None
        self._n_numbers: int | None = None

    def _simulate(self, address: int, action: int, key: int, draw: int) -> int:
        try:
            return self._take(
                np.frombuffer((ctypes.c_int64 * self.words).from_address(address), int), action, key, draw
            )
        except BaseException as error:  # which cannot pass through compiled code
            self._raised = error
            return RAISED

    def _take(self, row: Wholes, action: int, key: int, draw: int) -> int:
        functions = self._functions
        if action <= IS_LEGAL:
            return int(bool(functions.is_legal(functions.locate(self._objects[row[STATE]]), IS_LEGAL - action)))
        rng = PythonGenerator(key if draw else int(row[STREAM]), draw)
        terminated = False
        if action == RESET:
            state = functions.reset(rng)
        else:
            before = self._objects[row[STATE]]
            state, reward, terminated, _, duration, *_, metrics = functions.step(copy.deepcopy(before), action, rng)
            reward -= self._metrics.record(metrics, before, action)
            row.view(float)[[REWARD, DURATION]] = reward, duration
        row[STREAM] = rng.words.view(np.int64)[COUNTER]
        if terminated:
            return NONE
        row[STATE] = handle = next(self._handles)
        self._objects[handle] = state
        return 0

    def _error(self, row: Wholes, action: int, key: int, draw: int) -> BaseException:
        assert self._raised is not None
        return explained(self._raised, self.simulator) if isinstance(self._raised, Exception) else self._raised

    def keep_only(self, memory: Wholes) -> None:
        self._objects = {handle: self._objects[handle] for handle in memory[:, STATE].tolist()}

    def label(self, row: Wholes) -> Any:
        return plain(self._functions.locate(self._objects[row[STATE]]))

    def observations(self, memory: Wholes) -> Floats:
        return np.array([self._coded(self.label(row)) for row in memory]).reshape(len(memory), self._n_numbers or 0)

    states = observations

    def _coded(self, label: object) -> list[float]:
        for _, part in parts_of(label):
            if not is_number(part) and self.categories.find(part) < 0:
                if part not in self._shared_categories:
                    self._shared_categories.append(part)
                self.categories = Labels(list(self._shared_categories))
        coded = coded_numbers(label, self.categories)
        self._n_numbers = self._n_numbers or len(coded)
        if len(coded) != self._n_numbers or len(self.categories) > MOST_CATEGORIES or not np.isfinite(coded).all():
            raise StatesNotNumeric(
                f"A network needs states with a fixed number of parts, each a finite number or one of at most "
                f"{MOST_CATEGORIES:,} categories, and {self.simulator.name} reached {label!r:.200}. "
                "Give observe= to turn a state into numbers."
            )
        return coded
