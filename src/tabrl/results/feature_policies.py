"""The policies that act on a linear function of states that are not listed."""

import hashlib
import itertools
from collections.abc import Collection, Sequence
from typing import Any, NoReturn

import numpy as np

from ..algorithms.features import FeatureFunction
from ..algorithms.representations import LinearFeatures
from ..algorithms.rollout import CompiledPolicy, LinearRollout
from ..core.errors import TabrlError
from ..core.layout import plain
from ..core.policies import Choice
from ..rules.interfaces import Learner
from ..sources.dynamics.checked_functions import no_legal_action
from .feature_values import FeatureValues
from .stored_policies import NO_DEFAULT, StoredPolicy
from .value_functions import not_listed

MOST_POINTS = 100_000  # in a table of a policy


class GreedyOnFeatures(StoredPolicy, CompiledPolicy):
    kind = "greedy"
    values: FeatureValues

    def __init__(self, values: FeatureValues) -> None:
        self.values = values
        self.actions = values.layout.actions

    def action(self, state: object, default: object, legal: Collection[Any] | None) -> Any:
        candidates = self.values.legal(state) if legal is None else sorted(self._positions(legal))
        if not candidates:
            if default is not NO_DEFAULT:
                return default
            raise no_legal_action(plain(state)) if legal is None else TabrlError("legal must list at least one action.")
        best = np.take(candidates, self.values.of_actions(state, candidates).argmax(axis=-1))
        return [self.actions[at] for at in best] if best.ndim else self.actions[best]

    def for_acting(self) -> GreedyOnFeatures:
        return self

    def legal_in(self, state: object) -> Sequence[Any]:
        return [self.actions[at] for at in self.values.legal(state)]

    def _shared(self, legal: Sequence[Any]) -> list[Any]:
        """Those of a task's actions that it has too."""
        return [action for action in legal if self.actions.find(action) >= 0] or list(self.actions)

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        return {self.action(state, NO_DEFAULT, self._shared(legal)): 1.0}

    def rollout_on(self, task: Any, recorder: Learner) -> tuple[Any, LinearRollout]:
        values = self.values
        task = task.with_ring_buffer(1, values.inputs_on(task.dynamics.simulator or values.simulator))
        values.features.check_dimensions(task.box().dimensions)
        return task, LinearRollout(
            recorder=recorder,
            linear=LinearFeatures(values.features),
            weights=values.weights.ravel(),
            has_preferences=values.has_preferences,
        )

    def pair_probabilities(self) -> NoReturn:
        raise not_listed()

    def definition(self) -> Any:
        features = self.values.features
        digest = hashlib.sha256(np.ascontiguousarray(self.values.weights).data).hexdigest()
        return (digest, features.function) if isinstance(features, FeatureFunction) else digest

    def columns(self, state_columns: list[str] | None) -> dict[str, Any]:
        """At the points of an even grid over the bounds of the features."""
        values = self.values
        low, high = values.bounds()
        n_runs = values.runs or 1
        per_side = int(np.clip(MOST_POINTS ** (1 / len(low)), 2, 101))
        grid = itertools.product(*np.linspace(low, high, per_side).T)
        points = np.array(list(itertools.islice(grid, MOST_POINTS)))
        found = values.columns_at(points).reshape(n_runs, len(points), -1)
        columns: dict[str, Any] = {} if values.runs is None else {"run": np.repeat(np.arange(n_runs), len(points))}
        columns |= {f"state_{d}": np.tile(points[:, d], n_runs) for d in range(points.shape[1])}
        actions = [self.actions[at] for at in found[..., : len(self.actions)].argmax(axis=-1).ravel().tolist()]
        return columns | {"action": actions, "value": values.state_values(found).ravel(), "visits": None}


class SoftmaxOnFeatures(GreedyOnFeatures):
    """It draws from a softmax of its preferences. Its `action` is the likeliest."""

    kind = "softmax"

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        shared = self._shared(legal)
        preferences = self.values.of_actions(state, self._positions(shared))
        weights = np.exp(preferences - preferences.max())
        return dict(zip(shared, (weights / weights.sum()).tolist(), strict=True))
