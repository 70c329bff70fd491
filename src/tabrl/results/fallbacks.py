"""Learned policies that fall back on a baseline wherever they know too little."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..algorithms.rollout import ActorRollout
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Layout
from ..core.policies import Choice, Policy
from ..rules.interfaces import Learner
from ..sources.parts.network_actors import NetworkActor, NetworkActorWithFallback
from ..sources.parts.table_actors import TableActorWithFallback
from ..sources.task import Task
from .baseline import Baseline
from .best_action import Legality
from .feature_policies import GreedyOnFeatures
from .networks import NetworkPolicy, NetworkValues
from .rule_policy import PASS_WORK
from .standalone import is_within
from .storage import Arrays
from .stored_policies import FixedTable, ListedPolicy, StoredPolicy
from .trusted_table import TableFirst, TrustedTable
from .value_functions import ValueTable, check_array


class TableThenBaseline(TableFirst):
    def __init__(self, stored: TableWithBaseline) -> None:
        super().__init__(stored.table)
        self.stored = stored
        self.baseline = stored.baseline

    def other_choice(self, state: object, legal: Sequence[Any]) -> Choice:
        if self.baseline.policy is None and self.table.layout.states.find(state) >= 0:
            return FixedTable(self.table.values, self.stored.by_pair).for_acting().choice(state, legal)
        return self.baseline.choice(state, legal)

    def rollout_on(self, task: Task, recorder: Learner) -> tuple[Task, ActorRollout] | None:
        return super().rollout_on(task, recorder) if self.baseline.is_deterministic else None

    def actor(self, task: Task, **settings: Any) -> TableActorWithFallback:
        settings |= self.table.lookup_settings | self.baseline.function_settings(task)
        return TableActorWithFallback(pass_work=2 * PASS_WORK, **settings)

    def pair_probabilities(self) -> tuple[Layout, Floats]:
        return self.table.layout, self.stored.by_pair

    def definition(self) -> Any:
        return super().definition(), self.baseline.definition()


class TableWithBaseline(ListedPolicy):
    """Of one run. A file holds the baseline's choices in the states that the table lists."""

    kind = "baseline"

    def __init__(
        self, values: ValueTable, is_trusted: NDArray[np.bool_], baseline: Baseline, by_pair: Floats | None = None
    ) -> None:
        super().__init__(values)
        self.is_trusted = is_trusted  # of each state
        self.baseline = baseline
        if by_pair is not None:
            self.by_pair = by_pair

    @cached_property
    def table(self) -> TrustedTable:
        return TrustedTable(self.values, self.is_trusted)

    @cached_property
    def by_pair(self) -> Floats:
        layout = self.layout
        by_pair = self.table.greedy.probability()
        for row in self.table.other_rows.tolist():
            legal = layout.legal(row)
            choice = self.baseline.choice(layout.states[row], legal)
            by_pair[layout.indptr[row] : layout.indptr[row + 1]] = [choice.get(action, 0) for action in legal]
        return by_pair

    def preferences(self) -> Floats:
        return self.by_pair

    probability = preferences

    def action(self, state: object, default: object, legal: Collection[Any] | None) -> Any:
        if self.layout.states.find(state) < 0:
            return self.baseline.action(state, default, legal)
        return super().action(state, default, legal)

    def for_acting(self) -> Any:
        return TableThenBaseline(self)

    def describe(self) -> dict[str, str]:
        if not self.is_trusted.any():
            return {}
        return {"fallback": f"the baseline acts in all but {len(self.table.rows):,} states, which the table knows well"}

    def with_values(self, values: ValueTable) -> TableWithBaseline:
        return TableWithBaseline(values, self.is_trusted, self.baseline, self.by_pair)

    def pack(self) -> Arrays:
        return {"target": self.by_pair, "is_trusted": self.is_trusted}

    @classmethod
    def unpack(cls, values: ValueTable, arrays: Arrays) -> TableWithBaseline:
        check_array("q", values.q, (1, values.layout.n_pairs), "f")
        check_array("is_trusted", arrays["is_trusted"], (len(values.layout.states),), "b")
        by_pair = FixedTable.unpack(values, arrays).by_pair
        return cls(values, arrays["is_trusted"], Baseline(None, values.layout.actions), by_pair)


class NetworkWithBaseline(NetworkPolicy):
    """Of one run. The baseline acts where one of a state's numbers is out of `bounds`, which are `(2, numbers)`."""

    kind = "baseline"

    def __init__(self, network: NetworkPolicy, bounds: Floats, baseline: Baseline) -> None:
        super().__init__(network.values, network.actors, network.simulator, network.restricts_actions)
        self.network = network
        self.bounds = bounds
        self.baseline = baseline

    @classmethod
    def within(cls, network: NetworkPolicy, deviations: float, baseline: Baseline) -> NetworkWithBaseline:
        """The bounds are so many standard deviations from the mean of the states that the network learned from."""
        encoding = network.actors[0].encoding
        _, whole = np.unique(encoding.column, return_index=True)  # a number's first input is the number itself
        return cls(
            network, encoding.center[whole] + np.outer([-deviations, deviations], encoding.scale[whole]), baseline
        )

    def __reduce__(self) -> Any:
        return type(self), (self.network, self.bounds, self.baseline)

    def _knows(self, state: object) -> bool:
        return is_within(self.values.numbers_of(state), self.bounds)

    def action(self, state: object, default: object, legal: Collection[Any] | None) -> Any:
        return (self.network if self._knows(state) else self.baseline).action(state, default, legal)

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        return (self.network if self._knows(state) else self.baseline).choice(state, legal)

    def position(self, state: object, legality: Legality) -> int:
        return (self.network if self._knows(state) else self.baseline).position(state, legality)

    def actor(self, task: Task, **settings: Any) -> NetworkActor:
        settings |= self.baseline.function_settings(task) | {"lowest": self.bounds[0], "highest": self.bounds[1]}
        return self._part(NetworkActorWithFallback, settings)

    def listing_actor(self, task: Task, **settings: Any) -> None:
        return None

    def definition(self) -> Any:
        return super().definition(), self.bounds, self.baseline.definition()

    def describe(self) -> dict[str, str]:
        return {"fallback": "the baseline acts in states far from those that the network learned from"}

    def with_values(self, values: NetworkValues) -> NetworkWithBaseline:
        return NetworkWithBaseline(self.network.with_values(values), self.bounds, self.baseline)

    def of_run(self, run: int) -> NetworkWithBaseline:
        return NetworkWithBaseline(self.network.of_run(run), self.bounds, self.baseline)

    def pack(self) -> Arrays:
        return super().pack() | {"bounds": self.bounds}

    @classmethod
    def unpack(cls, values: NetworkValues, arrays: Arrays) -> NetworkWithBaseline:
        check_array("bounds", arrays["bounds"], (2, values.n_numbers), "f")
        return cls(NetworkPolicy.unpack(values, arrays), arrays["bounds"], Baseline(None, values.layout.actions))


class BaselineOnly(StoredPolicy):
    """Beside the tiles or networks that could not beat it. It keeps their policy, so that learning can go on."""

    kind = "only baseline"

    def __init__(self, learned: StoredPolicy, baseline: Baseline) -> None:
        self.values = learned.values
        self.learned = learned
        self.baseline = baseline

    def action(self, state: object, default: object, legal: Collection[Any] | None) -> Any:
        return self.baseline.action(state, default, legal)

    def for_acting(self) -> Policy:
        if self.baseline.policy is None:
            self._refuse()
        return self.baseline.policy

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TabrlError("This result's policy is the baseline, since nothing learned could beat it. Use that itself.")

    listed = columns = _refuse

    def of_run(self, run: int) -> BaselineOnly:
        return BaselineOnly(self.learned.of_run(run), self.baseline)

    def pack(self) -> Arrays:
        return self.learned.pack()

    @classmethod
    def unpack(cls, values: Any, arrays: Arrays) -> BaselineOnly:
        kind = NetworkPolicy if isinstance(values, NetworkValues) else GreedyOnFeatures
        return cls(kind.unpack(values, arrays), Baseline(None, values.layout.actions))
