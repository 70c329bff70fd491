"""What learning gives back where states are continuous: weights, from which any state's value follows."""

import hashlib
import itertools
from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from ..core.errors import TabrlError
from ..core.layout import Labels
from ..core.policies import Asked, Choice
from ..core.records import as_numbers
from . import storage
from .result import Result
from .verdict import in_words

MOST_POINTS = 100_000  # in a table of the policy


class ContinuousResult(Result, Asked):
    """`weights` has a row for each feature, and a column for each action, for V, or both. It lists no states."""

    kind = "continuous"

    def values_at(self, states: Any) -> NDArray[np.float64]:
        """`(states, columns)`, after a leading axis of runs if there are several."""
        points = np.asarray(states, float)
        self.check_dimensions(points.shape[1])
        if not np.isfinite(points).all():
            raise TabrlError(
                f"A state is made of finite numbers, and {points[~np.isfinite(points).all(axis=1)][0]} is not."
            )
        weights = self.weights[..., None] if self.pair_values is None else self.weights
        return weights[..., self.algorithm.tiles.active(points), :].sum(axis=-2)

    def check_dimensions(self, dimensions: int) -> None:
        if dimensions != (own := len(self.algorithm.tiles.low)):
            raise TabrlError(f"This result is for states of {own} numbers, and here they have {dimensions}.")

    def state_values(self, columns: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.target is None:
            return columns.max(axis=-1)
        if columns.shape[-1] == len(self.actions) and self.pair_values is not None:
            raise TabrlError("This rule learns only action values. Give an action, or predict with TD.")
        return columns[..., -1]

    def value(self, state: Any, action: Any = None) -> Any:
        columns = self.values_at([as_numbers(state)])[..., 0, :]
        found = self.state_values(columns) if action is None else columns[..., self._column(action)]
        return found if found.ndim else float(found)

    def action(self, state: Any, default: Any = None) -> Any:
        self._check_greedy()
        best = self.values_at([as_numbers(state)])[..., 0, :].argmax(axis=-1)
        return [self.actions[at] for at in best] if best.ndim else self.actions[best]

    def _check_greedy(self) -> None:
        if self.target is not None:
            raise TabrlError(
                "This result holds the values of a policy, and not the policy. Use the one that was given."
            )

    def one_run(self) -> Result:
        self._check_one_run()
        return self[0]

    def is_greedy_on(self, actions: Labels) -> bool:
        return self.target is None and actions == self.layout.actions

    def choice(self, state: Any, legal: Sequence[Any]) -> Choice:
        one = self if self.runs is None else self.one_run()
        return {one.action(state): 1.0}

    def sources(self) -> str:
        return hashlib.sha256(self.weights.tobytes()).hexdigest()

    def policy_columns(self) -> dict[str, Any]:
        """At the points of an even grid over the bounds of the tiles."""
        self._check_greedy()
        tiles = self.algorithm.tiles
        n = int(np.clip(MOST_POINTS ** (1 / len(tiles.low)), 2, 101))
        points = np.array(
            list(itertools.islice(itertools.product(*np.linspace(tiles.low, tiles.high, n).T), MOST_POINTS))
        )
        q = self.values_at(points).reshape(len(self), len(points), -1)
        columns: dict[str, Any] = {} if self.runs is None else {"run": np.repeat(np.arange(len(self)), len(points))}
        columns |= {f"state_{d}": np.tile(points[:, d], len(self)) for d in range(points.shape[1])}
        actions = [self.actions[at] for at in q.argmax(axis=-1).ravel().tolist()]
        return columns | {"action": actions, "value": q.max(axis=-1).ravel(), "visits": None}

    def _unlisted(self) -> NoReturn:
        raise TabrlError(
            "Continuous states cannot be listed. Use .value(state), .action(state), .weights or .policy_frame()."
        )

    q = policy = probabilities = visits = property(_unlisted)  # type: ignore[assignment]
    to_frame = pair_probabilities = _unlisted

    def _extent(self) -> str:
        return f"{len(self.algorithm.tiles.low)}-dimensional states"

    def _verdict(self) -> dict[str, str]:
        return in_words(self.verdicts, False, knows_best=False)

    @classmethod
    def restore(cls, metadata: dict[str, Any], arrays: storage.Arrays) -> Self:
        result = super().restore(metadata, arrays)
        if arrays["weights"].shape[1] != result.algorithm.tiles.n_features:
            raise ValueError("its weights do not match its tiles")
        return result
