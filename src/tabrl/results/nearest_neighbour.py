"""A greedy table that, in a state which it has hardly visited, acts as in the nearest one that it knows well."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..core.layout import Layout
from ..core.policies import Choice
from ..sources.parts.actors import LARGEST_LOGIT
from ..sources.parts.table_actors import NearestNeighbourActor
from ..sources.task import Task
from .storage import Arrays
from .stored_policies import GreedyOnTable
from .trusted_table import TableFirst, TrustedTable, numbers_of
from .value_functions import ValueTable, check_array

MOST_PROTOTYPES = 256  # trusted states, among which the nearest is looked for
JITTER = 1e-6  # of their scaled numbers, so that no two are equally near
NUMBERS_A_STEP = 10  # that are compared in the time of a plain simulator's step


class NearestNeighbour(TableFirst):
    """Its table must trust some state, and those states must be numbers."""

    def __init__(self, table: TrustedTable) -> None:
        from scipy.spatial import KDTree

        super().__init__(table)
        assert table.numbers is not None and table.values.q is not None
        rng = np.random.default_rng(0)
        sample = rng.permutation(len(table.rows))[:MOST_PROTOTYPES]
        spread = table.numbers.std(axis=0)
        self.scales = np.where(spread > 0, spread, 1)
        self.prototypes = table.numbers[sample] / self.scales + JITTER * rng.random((len(sample), len(spread)))
        self.logits = np.array([self._logits(row) for row in table.rows[sample].tolist()], np.float32)
        self._tree = KDTree(self.prototypes)

    def _logits(self, row: int) -> Floats:
        """Each action's advantage, which single precision can hold where its value might not."""
        layout = self.table.layout
        pairs = slice(*layout.indptr[row : row + 2])
        q = self.table.greedy.preferences()[pairs]
        logits = np.full(len(self.actions), -LARGEST_LOGIT)
        logits[layout.action[pairs]] = np.fmax(q - q.max(), -LARGEST_LOGIT / 2)
        return logits

    def nearest(self, numbers: Floats) -> NDArray[np.int64]:
        return self._tree.query(numbers / self.scales)[1]

    def other_choice(self, state: object, legal: Sequence[Any]) -> Choice:
        numbers = numbers_of([state])
        if numbers is None or numbers.shape[1] != len(self.scales):
            return self.table.greedy.for_acting().choice(state, legal)
        logits = self.logits[self.nearest(numbers)[0]]
        return {max(legal, key=lambda action: logits[self.actions.find(action)]): 1.0}

    def actor(self, task: Task, **settings: Any) -> NearestNeighbourActor:
        settings |= {"has_legal": settings["has_legal"] or settings["has_legal_choice"], "has_legal_choice": False}
        return NearestNeighbourActor(
            scales=self.scales,
            prototypes=self.prototypes.ravel(),
            prototype_logits=self.logits.ravel(),
            pass_work=self.prototypes.size / NUMBERS_A_STEP,
            **self.table.lookup_settings,
            **settings,
        )

    def pair_probabilities(self) -> tuple[Layout, Floats]:
        layout = self.table.layout
        return layout, layout.soft(layout.best_pair(self.preferences()), 0)

    def preferences(self) -> Floats:
        """Of each pair: its value if its state is trusted, and otherwise its logit at the nearest prototype."""
        table = self.table
        layout = table.layout
        if (numbers := table.numbers_of(table.other_rows)) is None or numbers.shape[1] != len(self.scales):
            return table.greedy.preferences()
        nearest = np.zeros(len(layout.states), np.int64)
        nearest[table.other_rows] = self.nearest(numbers)
        logits = self.logits[nearest[layout.state], layout.action]
        return np.where(table.is_trusted[layout.state], table.greedy.preferences(), logits)


class GreedyOrNearest(GreedyOnTable):
    """It is plainly greedy in a run that trusts no state, or whose states are not numbers."""

    kind = "nearest"

    def __init__(self, values: ValueTable, is_trusted: NDArray[np.bool_]) -> None:
        super().__init__(values)
        self.is_trusted = is_trusted  # of each state

    @cached_property
    def _neighbours(self) -> NearestNeighbour | None:
        table = TrustedTable(self.values, self.is_trusted)
        return NearestNeighbour(table) if len(table.rows) and table.numbers is not None else None

    @cached_property
    def _preferences(self) -> Floats:
        if self.values.runs is not None:
            return np.stack([self.of_run(run).preferences() for run in range(self.values.runs)])
        return super().preferences() if self._neighbours is None else self._neighbours.preferences()

    def preferences(self) -> Floats:
        return self._preferences

    def for_acting(self) -> Any:
        return self._neighbours or super().for_acting()

    def with_values(self, values: ValueTable) -> GreedyOrNearest:
        return GreedyOrNearest(values, self.is_trusted[values.layout.states.find_all(self.layout.states) >= 0])

    def of_run(self, run: int) -> GreedyOrNearest:
        return GreedyOrNearest(self.values.of_run(run), self.is_trusted[run])

    def pack(self) -> Arrays:
        return {"is_trusted": np.atleast_2d(self.is_trusted)}

    @classmethod
    def unpack(cls, values: ValueTable, arrays: Arrays) -> GreedyOrNearest:
        check_array("q", values.q, (values.runs, values.layout.n_pairs), "f")
        check_array("is_trusted", arrays["is_trusted"], values.v.shape, "b")
        return cls(values, arrays["is_trusted"])
