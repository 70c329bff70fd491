"""One run's growing table, as Python keeps it: which state is in which row, and which actions are legal there."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..algorithms import AskedPolicies
from ..core import checks
from ..core.codes import NONE
from ..core.layout import Labels, check_size, plain, state_label
from ..core.records import as_record, by_value
from ..jit.entry import entry_point
from ..sources.checked_functions import no_legal_action
from ..sources.stepped import Locator
from ..sources.task import unsupported
from . import driven
from .memory import RunMemory, bytes_per_run


def grow(memory: RunMemory, n_states: int) -> None:
    """Make room for this many states in every run."""
    if n_states > memory.job.sizes["state"]:
        check_size(n_states, memory.job.sizes["action"])
        job = memory.job.grown(n_states)
        checks.fits_in_memory(f"A table of {n_states:,} states", bytes_per_run(job) * len(memory.records))
        memory.fit(job)


def ask_policies(memory: RunMemory, run: int, row: int, state: Any) -> None:
    """In prediction, give a state that has been found its probabilities."""
    task, given = memory.job.task, memory.job.purpose.given
    if not isinstance(given, AskedPolicies):
        return
    actions, strict = task.layout.actions, not task.source.masks
    first = row * len(actions)
    legal: Any = range(len(actions))
    if not task.in_slots:
        legal = memory["rows.legal"][run, first : first + memory["rows.n_legal"][run, row]].tolist()
    pi = mu = given.target.probabilities(state, actions, legal, strict)
    largest_ratio = 1.0
    if given.behavior is not None:
        mu = given.behavior.probabilities(state, actions, legal, strict)
        if never := [at for at in legal if pi[at] and not mu[at]]:
            raise unsupported(f"state {plain(state)!r}, action {actions[never[0]]!r}", "the behavior")
        largest_ratio = max(pi[at] / mu[at] for at in legal if mu[at])
    memory["policy.target_probability"][run, first : first + len(actions)] = pi
    memory["policy.behavior_probability"][run, first : first + len(actions)] = mu
    memory["policy.safe_alpha"][run, row] = 1 / largest_ratio


class Catalogue(Locator):
    """An `Agent` and a source that is stepped from Python both keep one."""

    def __init__(self, memory: RunMemory, run: int, labels: Sequence[Hashable] = ()) -> None:
        self.memory, self.run, self.labels = memory, run, list(labels)
        self.index = {label: row for row, label in enumerate(self.labels)}
        self.rows = {} if memory.job.task.masks else self.index  # type: ignore[attr-defined] # those that need no second look
        self.found_at = [0] * len(labels)
        self._from_a_file = Labels(self.labels).has_records
        width, self.legal = memory.job.sizes["action"], dict[int, tuple[int, ...]]()  # where some action is not
        for row in np.flatnonzero(memory["rows.n_legal"][run] < width).tolist():
            self.legal[row] = tuple(
                memory["rows.legal"][run, row * width :][: memory["rows.n_legal"][run, row]].tolist()
            )

    def find(self, state: Any) -> int | None:
        label = plain(state)
        try:
            return self.index[label]
        except KeyError:
            return self.index.get(self._label(state))
        except TypeError:
            return self.index.get(state_label(state))

    def _label(self, state: Any) -> Hashable:
        label = state_label(state)
        if self._from_a_file:
            return as_record(label)
        return label if self.memory.job.task.keeps_objects else by_value(label)  # type: ignore[attr-defined]

    def add(self, state: Any) -> int:
        row, task = len(self.labels), self.memory.job.task
        if row == self.memory.job.sizes["state"]:
            task.check_repeats(lambda: self.labels, self.found_at)  # type: ignore[attr-defined]
            grow(self.memory, 2 * row)
        self.labels.append(label := self._label(state))
        self.found_at.append(int(self.memory["run.steps"][self.run]))
        self.index[label] = row
        return row

    def restrict(self, row: int, state: Any, actions: tuple[int, ...]) -> bool:
        """Gives whether that changes which actions are legal."""
        memory, width = self.memory, self.memory.job.sizes["action"]
        if self.legal.get(row) == actions or (len(actions) == width and row not in self.legal):
            return False
        if not actions:
            raise no_legal_action(plain(state))
        memory["rows.legal"][self.run, row * width : row * width + len(actions)] = self.legal[row] = actions
        memory["rows.n_legal"][self.run, row] = len(actions)
        entry_point(memory.composition, driven.legal_changed, int)(memory.address(self.run), row)
        return True

    def row_of(self, state: Any, info: Any, terminated: bool = False) -> int:
        """Of what a stepped source has shown."""
        if terminated:
            return NONE
        task: Any = self.memory.job.task
        row = self.find(state)
        if row is not None and not task.masks:
            return row
        legal = task.legal(state, info)
        legal = tuple(range(len(task.layout.actions))) if legal is None else legal
        if row is not None:
            if self.restrict(row, state, legal):
                ask_policies(self.memory, self.run, row, state)
            return row
        task.check_known(state)
        row = self.add(state)
        try:
            self.restrict(row, state, legal)
            ask_policies(self.memory, self.run, row, state)
        except BaseException:  # a resumed run must meet the state as a new one
            del self.index[self.labels.pop()], self.found_at[-1]
            raise
        return row
