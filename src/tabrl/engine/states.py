"""What Python does for some runs' states: little where they are declared, and more where they are not."""

from collections.abc import Sequence
from typing import Any

from ..core.errors import TabrlError
from ..core.layout import Labels
from ..results.checkpoint import ROWS, Checkpoint
from ..results.continuous import ContinuousResult
from ..results.result import Result
from ..rules.interfaces import UNLIMITED
from ..sources import finding
from .catalogue import Catalogue, ask_policies, grow
from .listing import FoundListing, Listing, NoListing
from .memory import RunMemory
from .slots import SlotLocator


class DeclaredStates:
    result_kind: type[Result] = Result
    most = UNLIMITED  # states, past which a run stops

    def __init__(self, memory: RunMemory) -> None:
        self.memory = memory
        self.stopped: set[int] = set()  # the runs that needed more than the `most`

    @property
    def task(self) -> Any:
        return self.memory.job.task

    def listing(self, runs: Sequence[int] | None = None) -> Listing:
        return Listing(self.memory)

    def locator(self, run: int) -> Any:
        """Its `row_of` gives the row of what a stepped source shows, and its `rows` are those that it has checked."""
        return self.task

    def attend(self, run: int) -> bool:
        """See to a run whose world has stopped. Gives whether it can go on before `make_room`."""
        raise self.task.fault(self.memory, run)

    def make_room(self) -> bool:
        """Called while no run is under way. Gives whether any was waiting for it."""
        return False

    def n_found(self) -> int:
        """By the run that has found most."""
        return 0

    def matches(self, result: Result) -> bool:
        return result.layout == self.task.layout

    def restore(self, result: Result) -> None:
        self.memory.restore(result.checkpoint)

    def checkpoint(self, listing: Any) -> Checkpoint:
        return {}


class FoundStates(DeclaredStates):
    """Each run numbers its own states, so that it depends on no other."""

    def labels(self, run: int) -> Sequence[Any]:
        raise NotImplementedError

    def listing(self, runs: Sequence[int] | None = None) -> Listing:
        runs = range(len(self.memory.records)) if runs is None else runs
        return FoundListing(self.memory, runs, [Labels(self.labels(run)) for run in runs], self.task.known)

    def matches(self, result: Result) -> bool:
        return ROWS in result.checkpoint and result.layout.actions == self.task.layout.actions

    def restore(self, result: Result) -> None:
        capacity = result.checkpoint["rows.n_legal"].shape[-1]
        if capacity & (capacity - 1) and self.task.known is None:
            raise TabrlError("This run cannot go on: its checkpoint is damaged. Its values can still be read.")
        grow(self.memory, capacity)
        super().restore(result)

    def checkpoint(self, listing: Any) -> Checkpoint:
        return {ROWS: listing.rows}


class FoundInLoop(FoundStates):
    def labels(self, run: int) -> Sequence[Any]:
        return self.task.labels(self.memory["world.keys"][run, : self.memory["world.n_found"][run]])

    def n_found(self) -> int:
        return int(self.memory["world.n_found"].max())

    def attend(self, run: int) -> bool:
        memory, task = self.memory, self.task
        record = memory.records[run]
        if record["world.fault"] == finding.UNASKED:
            ask_policies(
                memory, run, int(record["world.n_asked"]), task.code.python.read_key(memory["world.memory"][run])
            )
            record["world.n_asked"] += 1
            record["world.fault"] = 0
            return True
        if record["world.fault"] != finding.FULL:
            return super().attend(run)
        task.check_repeats(lambda: self.labels(run), memory["world.found_at"][run])
        if record["world.n_found"] < self.most:
            return False
        record["world.fault"], record["run.step_budget"] = 0, record["run.steps"]
        self.stopped.add(run)
        return True

    def make_room(self) -> bool:
        faults = self.memory["world.fault"]
        if waiting := bool((faults == finding.FULL).any()):
            faults[faults == finding.FULL] = 0
            grow(self.memory, 2 * self.memory.job.sizes["state"])
        return waiting


class FoundInPython(FoundStates):
    def __init__(self, memory: RunMemory) -> None:
        super().__init__(memory)
        self.catalogues: dict[int, Catalogue] = {}

    def locator(self, run: int) -> Catalogue:
        if run not in self.catalogues:
            self.catalogues[run] = Catalogue(self.memory, run)
        return self.catalogues[run]

    def labels(self, run: int) -> Sequence[Any]:
        return self.locator(run).labels

    def restore(self, result: Result) -> None:
        super().restore(result)
        states = result.layout.states
        for run, rows in enumerate(result.checkpoint[ROWS]):
            self.catalogues[run] = Catalogue(self.memory, run, [states[at] for at in rows[rows >= 0].tolist()])


class ContinuousStates(DeclaredStates):
    result_kind = ContinuousResult

    def listing(self, runs: Sequence[int] | None = None) -> Listing:
        return NoListing(self.memory)

    def locator(self, run: int) -> SlotLocator:
        return SlotLocator(self.memory, run)

    def attend(self, run: int) -> bool:
        memory, record = self.memory, self.memory.records[run]
        if record["world.fault"] != finding.UNASKED:
            return super().attend(run)
        state = self.task.source.code.python.read_key(memory["world.memory"][run])
        ask_policies(memory, run, int(record["world.latest"]), state)
        record["world.fault"], record["world.asked"] = 0, 1
        return True

    def matches(self, result: Result) -> bool:
        return isinstance(result, ContinuousResult) and result.layout.actions == self.task.layout.actions


def states_of(memory: RunMemory) -> DeclaredStates:
    task = memory.job.task
    if task.in_slots:
        return ContinuousStates(memory)
    if not task.finds_states:
        return DeclaredStates(memory)
    return FoundInPython(memory) if task.in_python else FoundInLoop(memory)
