"""A linear value function of states that are not listed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ..algorithms.features import Features
from ..algorithms.features.bounded import Bounded
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Layout
from ..core.records import as_numbers
from ..sources.inputs import Inputs
from .best_action import Legality
from .origin import Origin
from .own_tables import unpack_tables
from .storage import Arrays
from .value_functions import ValueFunction, ValueTable, check_array, not_listed

_FLAGS = "has_preferences", "restricts_actions", "of_afterstates", "takes_arrays"
_GIVE_SOURCE = "Open it with tabrl.load(path, source=simulator)"


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureValues(ValueFunction):
    """`weights` has a column for each action, one for V, or both. For a game's afterstates, one for each player."""

    kind: ClassVar[str] = "tiles"  # in files, whatever the features
    weights: Floats = field()
    features: Features
    is_optimal: bool  # whether a state's value is the largest of its actions'
    has_preferences: bool = False  # whether the actions' columns are a policy's preferences, and not values
    restricts_actions: bool = False  # whether its task has illegal actions
    of_afterstates: bool = False
    takes_arrays: bool = False  # as in `Inputs`
    simulator: Any = None  # for its `legal` and its `afterstate`. It is code, so no file holds it.

    @property
    def has_columns(self) -> bool:
        return self.weights.ndim > (1 if self.runs is None else 2)

    @property
    def has_q(self) -> bool:
        return self.of_afterstates or (self.has_columns and not self.has_preferences)

    def inputs_on(self, simulator: Any) -> Inputs:
        if not self.of_afterstates:
            return Inputs(self.features, takes_arrays=self.takes_arrays)
        if simulator is None or simulator.afterstate is None:
            raise TabrlError(
                f"This result values afterstates, so it needs the Simulator that has them. {_GIVE_SOURCE}."
            )
        inputs = Inputs(self.features, simulator)
        if (inputs.n_players == 2) != self.has_columns:
            raise TabrlError(f"This result is for another task: it differs from {simulator.name} in player or observe.")
        return inputs

    @cached_property
    def _inputs(self) -> Inputs:
        return self.inputs_on(self.simulator)

    @cached_property
    def _legality(self) -> Legality:
        if self.restricts_actions and self.simulator is None:
            raise TabrlError(
                "This result's task has illegal actions, and it holds no code to tell which. List those that are "
                f"allowed, as in result.action(state, legal=[...]), or name one in result.value. {_GIVE_SOURCE} to "
                "give it a Simulator's."
            )
        return Legality.of(self.simulator, self.layout.actions.part_sizes)

    def legal(self, state: object) -> list[int]:
        """The positions of its legal actions."""
        return self._legality.legal_actions(state, range(len(self.layout.actions)))

    def value(self, state: object, action: object) -> NDArray[np.float64]:
        if action is not None:
            column = self._column(action, self.has_q)
            if self.simulator is not None and column not in self.legal(state):
                return np.full(() if self.runs is None else self.runs, -np.inf)
            return self.of_actions(state, [column])[..., 0]
        if not self.is_optimal:
            return self.state_values(self._columns(state))
        legal = self.legal(state)
        return self.of_actions(state, legal).max(axis=-1) if legal else np.zeros(() if self.runs is None else self.runs)

    def of_actions(self, state: object, actions: Sequence[int]) -> Floats:
        """The values or the preferences of the actions at these positions, for each run."""
        if not self.of_afterstates:
            return self._columns(state)[..., actions]
        points, rewards, players = zip(*(self._inputs.point(state, action) for action in actions), strict=True)
        return np.stack([self._at(point, state)[..., players[0]] for point in points], axis=-1) + rewards

    def _columns(self, state: object) -> Floats:
        return self._at(as_numbers(state) if self._inputs.are_plain else self._inputs.point(state, 0)[0], state)

    def _at(self, point: Floats, state: object) -> Floats:
        if not np.isfinite(point).all():
            raise TabrlError(f"A state is made of finite numbers, and {point} is not.")
        self.features.check_point(point, state)
        return self.columns_at(point[None])[..., 0, :]

    def columns_at(self, points: Floats) -> Floats:
        """`(points, columns)`, for each run."""
        active, sizes = self.features.encode(points)
        weights = self.weights if self.has_columns else self.weights[..., None]
        return (weights[..., active, :] * sizes[..., None]).sum(axis=-2)

    def state_values(self, columns: Floats) -> Floats:
        if self.is_optimal:
            return columns.max(axis=-1)
        if self.has_columns and columns.shape[-1] == len(self.layout.actions):
            raise TabrlError("This rule learns only action values. Give an action, or predict with TD.")
        return columns[..., -1]

    def bounds(self) -> Floats:
        """`(2, dimensions)`: a box in which `columns_at` stands for states, with all their actions."""
        if self.of_afterstates or self.restricts_actions:
            raise TabrlError(
                "This result's values depend on the task's legal actions or afterstates, so they cannot be listed or "
                "drawn over a grid. Use .value(state) and .action(state), or plots.policy_map with the source."
            )
        return self.features.bounds()

    def table(self) -> ValueTable:
        raise not_listed()

    def describe_states(self, reached_only: bool) -> str:
        if isinstance(self.features, Bounded) and not self.of_afterstates:
            return f"{len(self.features.low)}-dimensional states"
        return f"{self.features.n_features:,} features of {'afterstates' if self.of_afterstates else 'states'}"

    def pack(self) -> Arrays:
        return super().pack() | {"flags": np.array([getattr(self, name) for name in _FLAGS])}

    @classmethod
    def unpack(cls, arrays: Arrays, layout: Layout, origin: Origin) -> Self:
        runs = origin.runs or 1
        weights = arrays["weights"]
        features = origin.algorithm.representation.features
        check_array("weights", weights, (runs, features.n_features, *weights.shape[2:]), "f")
        check_array("flags", arrays["flags"], (len(_FLAGS),), "b")
        flags = dict(zip(_FLAGS, arrays["flags"].tolist(), strict=True))
        return cls(
            layout=layout,
            runs=runs,
            weights=weights,
            tables=unpack_tables(arrays, layout, runs),
            features=features,
            is_optimal=not (origin.is_prediction or flags["has_preferences"]),
            **flags,
        )
