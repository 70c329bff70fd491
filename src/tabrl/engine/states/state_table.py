"""One run's growing table of states, as Python keeps it for an environment or an `Agent`."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ...core import checks
from ...core.codes import NONE
from ...core.errors import StatesNeverRepeat
from ...core.layout import Labels, check_size, plain, state_label
from ...core.records import as_record, by_value, parts_of
from ...jit.entry import entry_point
from ...sources.dynamics.python_env import PythonEnvDynamics, RowFinder, outside_space
from .. import single_steps
from ..memory import RunMemory, bytes_per_run
from .encoding import Encoder
from .lazy_policies import fill_in_policies
from .masks import restricted_rows, set_legal

MOST_NEW_FLOATS = 2**14  # states, at which those that never repeat are refused if a float is the cause
MOST_NEW = 2**17  # and whatever the cause


def grow(memory: RunMemory, n_states: int) -> None:
    """Make room for this many states in every run."""
    if n_states > memory.job.sizes["state"]:
        check_size(n_states, memory.job.sizes["action"])
        job = memory.job.with_capacity(n_states)
        checks.fits_in_memory(f"A table of {n_states:,} states", bytes_per_run(job) * len(memory.records))
        memory.fit(job)


def check_states_repeat(name: str, states: Callable[[], Sequence[Any]], found_at: Any) -> None:
    """For a run that has filled its table, with the step at which it found each state.

    A task that is merely large brings new states ever more slowly, or out of parts that recur.
    """
    n = len(found_at)
    if n < MOST_NEW_FLOATS or found_at[-1] > 4 * n or found_at[n // 2] < 0.497 * found_at[-1]:
        return
    for column in itertools.zip_longest(*map(parts_of, states()[-MOST_NEW_FLOATS:]), fillvalue=("", None)):
        part, example = column[-1]
        if len(set(column)) > MOST_NEW_FLOATS / 4 and (isinstance(example, float) or n >= MOST_NEW):
            raise StatesNeverRepeat(
                f"The states of {name} never repeat: {found_at[-1] + 1:,} steps brought {n:,} new ones, since "
                f"{part} keeps taking new values, such as {example!r}. A table learns nothing from that. Give "
                "observe= to round or drop that part, or learn with features=Tiles() or "
                "FittedPolicyIteration() in place of a table."
            )


class StateTable:
    """Which state is in which row, and which actions are legal there."""

    def __init__(self, memory: RunMemory, run: int, states: Sequence[Hashable] = ()) -> None:
        self.memory = memory
        self.run = run
        self.states = list(states)
        self.row_by_state = {state: row for row, state in enumerate(self.states)}
        self._is_from_a_file = Labels(self.states).has_records
        self.legal = restricted_rows(memory, run)

    def find(self, state: object) -> int | None:
        try:
            return self.row_by_state[plain(state)]
        except KeyError:
            return self.row_by_state.get(self._label(state))
        except TypeError:
            return self.row_by_state.get(state_label(state))

    def _label(self, state: object) -> Hashable:
        label = state_label(state)
        return as_record(label) if self._is_from_a_file else label

    def add(self, state: object) -> int:
        row = len(self.states)
        if row == self.memory.job.sizes["state"]:
            self._grow()
        self.states.append(label := self._label(state))
        self.row_by_state[label] = row
        return row

    def _grow(self) -> None:
        grow(self.memory, 2 * len(self.states))

    def restrict(self, row: int, state: object, actions: tuple[int, ...]) -> bool:
        """Make these the row's legal actions. Gives whether that is a change."""
        memory = self.memory
        width = memory.job.sizes["action"]
        if self.legal.get(row) == actions or (len(actions) == width and row not in self.legal):
            return False
        set_legal(memory, self.run, row, state, actions)
        self.legal[row] = actions
        entry_point(memory.composition, single_steps.legal_changed, int)(memory.address(self.run), row)
        return True


class EnvStateTable(StateTable, RowFinder):
    """For the observations of an environment. `known` lists all that there may be, if its space says."""

    def __init__(self, memory: RunMemory, run: int, known: Labels | None, states: Sequence[Hashable] = ()) -> None:
        super().__init__(memory, run, states)
        assert isinstance(memory.job.task.dynamics, PythonEnvDynamics)
        self.dynamics = memory.job.task.dynamics
        self.encoder = Encoder(memory, run) if memory.job.problem.afterstates else None
        self.known = known
        self.found_at = [0] * len(states)
        self.rows = {} if self.dynamics.has_masks else self.row_by_state

    def _label(self, state: object) -> Hashable:
        """An object counts by its value, since a simulator may make each anew, or change one in place."""
        label = state_label(state)
        return as_record(label) if self._is_from_a_file else by_value(label)

    def _grow(self) -> None:
        check_states_repeat(self.memory.job.task.name, lambda: self.states, self.found_at)
        super()._grow()

    def row_of(self, observation: object, info: object, terminated: bool = False) -> int:
        if terminated:
            return NONE
        has_masks = self.dynamics.has_masks
        row = self.find(observation)
        if row is not None and not has_masks:
            return row
        legal = tuple(self.dynamics.legal(observation, info))
        if row is not None:
            if self.restrict(row, observation, legal):
                fill_in_policies(self.memory, self.run, row, observation, legal, strict=False)
            return row
        if self.known is not None and self.known.find(observation) < 0:
            raise outside_space(self.dynamics.name, observation)
        row = self.add(observation)
        try:
            self.restrict(row, observation, legal)
            if self.encoder is not None:
                self.encoder.store(row, self.encoder.points(observation, legal), legal)
            fill_in_policies(self.memory, self.run, row, observation, legal, strict=not has_masks)
        except BaseException:  # a resumed run must meet the state as a new one
            del self.row_by_state[self.states.pop()]
            raise
        self.found_at.append(int(self.memory.run.steps[self.run]))
        return row
