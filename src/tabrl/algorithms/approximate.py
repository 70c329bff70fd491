"""The option `features=`, which puts shared weights under a rule in place of its table."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from ..core import checks
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..jit.parts import Part
from .base import Incremental
from .exploring import UCB
from .features import FeatureMatrix, Tiles
from .initial import InitialValues
from .purpose import Extent, GivenPolicies, Learned, Memory, Purpose
from .schedules import BuiltIn, Inverse, Linear, Rate, Schedule

LARGEST_STEP = 2  # α xᵀx, past which an update leaves a larger error than it found


@dataclass(frozen=True, kw_only=True, repr=False)
class Approximate(Incremental):
    """A rule that can learn the weights of a linear function.

    Args:
        features: `Tiles(...)`, or for listed states a matrix with a row for each. `alpha` is then per weight, and by
            default falls from 0.3 / xᵀx. `initial` is a value, an array of weights or an earlier result.
    """

    features: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.features, Tiles | FeatureMatrix | None):
            object.__setattr__(self, "features", FeatureMatrix.of(self.features))
        if self.features is not None and (weights := getattr(self.initial, "weights", None)) is not None:
            object.__setattr__(self, "initial", weights)
        super().__post_init__()

    @property
    def tiles(self) -> Tiles | None:
        return self.features if isinstance(self.features, Tiles) else None

    def settled(self, purpose: Purpose) -> Self:
        if self.features is None:
            return super().settled(purpose)
        if "q" in self.entries(purpose) and isinstance(purpose.given, GivenPolicies) and purpose.given.policy.stray:
            raise TabrlError(
                f"The policy takes {purpose.given.policy.stray}, and the log never does, so no weights stand for it. "
                "Give a policy that the log covers."
            )
        features, alpha = self.features.settled(purpose), self.alpha
        unit = 1 / features.squared_length
        if alpha is next(field.default for field in fields(self) if field.name == "alpha"):  # which suits a table
            alpha = Linear(min(1, 0.3 * unit), min(1, 0.01 * unit)) if purpose.span else min(1, 0.1 * unit)
        if (largest := _largest(alpha)) > LARGEST_STEP * unit:
            raise TabrlError(
                f"alpha reaches {largest:g}, and it is per weight: with these features an update would move a value "
                f"{largest / unit:.3g} times its error. To move it {largest:g} times, write "
                f"alpha={largest:g}/{1 / unit:.4g}."
            )
        settled = super(Approximate, replace(self, features=features, alpha=alpha)).settled(purpose)
        if purpose.in_slots:
            settled._check_counts_nothing()
        return settled

    def _check_counts_nothing(self) -> None:
        explore = getattr(self, "explore", None)
        rates = {
            "alpha": self.alpha,
            "epsilon": getattr(self, "epsilon", None),
            "temperature": getattr(explore, "temperature", None),
        }
        by_visit = [name for name, rate in rates.items() if callable(rate) or getattr(rate, "per", None) == "visit"]
        if by_visit or isinstance(explore, UCB):
            raise TabrlError(
                f"{by_visit[0] if by_visit else 'UCB'} goes by a state's visits, and continuous states are never "
                f"visited twice. "
                'Give a number, or a schedule with per="step" or per="episode".'
            )

    def n_columns(self, purpose: Purpose) -> int:
        entries = self.entries(purpose)
        return len(purpose.layout.actions) * ("q" in entries) + ("v" in entries)

    def sizes(self, purpose: Purpose) -> dict[str, int]:
        if self.features is None:
            return {}
        n_weights = self.features.n_features * self.n_columns(purpose)
        checks.count("The number of weights", n_weights, 1, 2**31 - 2)
        return weight_sizes(n_weights, self.n_columns(purpose))

    def representation(self, purpose: Purpose) -> Part:
        if self.features is None:
            return super().representation(purpose)
        features = self.features if purpose.in_slots else self.features.matrix(purpose)
        weights = self._first_weights(features, self.n_columns(purpose))
        return features.part(self.n_columns(purpose), initial=weights, **entry_places(purpose, self.entries(purpose)))

    def _first_weights(self, features: Tiles | FeatureMatrix, columns: int) -> float | Floats:
        if not isinstance(self.initial, InitialValues):
            totals = np.unique([features.tilings] if isinstance(features, Tiles) else features.sparse.sum(axis=1))
            totals = totals[totals != 0]
            if self.initial and not (len(totals) and np.allclose(totals, totals[0])):
                raise TabrlError(
                    "No weights need give every state one value with these features. Give initial as weights."
                )
            return self.initial and self.initial / totals[0]
        weights = self.initial.v if self.initial.q is None else self.initial.q
        assert weights is not None
        shapes = (features.n_features,), (features.n_features, columns)
        if self.initial.layout is not None or weights.shape not in shapes or not np.isfinite(weights).all():
            raise TabrlError(
                f"With features, initial is a number, or finite weights of the shape {shapes[0]} or {shapes[1]}."
            )
        return np.broadcast_to(weights.reshape(len(weights), -1), shapes[1]).ravel()

    def weights(self, memory: Memory, purpose: Purpose) -> Floats | None:
        if self.features is None:
            return None
        weights = memory["values.weights"].reshape(-1, self.features.n_features, self.n_columns(purpose))
        return (weights[..., 0] if self.entries(purpose) == "v" else weights).copy()

    def read(self, memory: Memory, purpose: Purpose) -> Learned:
        weights, visits, gain = super().read(memory, purpose)
        if self.features is None:
            return weights, visits, gain
        if purpose.in_slots:
            return np.zeros(visits.shape), visits, gain
        matrix, places = self.features.matrix(purpose).sparse, entry_places(purpose, self.entries(purpose))
        by_state = (matrix @ one.reshape(matrix.shape[1], -1) for one in weights)
        return np.array([values[places["state_of"], places["column_of"]] for values in by_state]), visits, gain

    def bounds(self, extent: Extent, memory: Memory, purpose: Purpose) -> tuple[Any, Any]:
        lowest, highest = super().bounds(extent, memory, purpose)
        if self.features is None:
            return lowest, highest
        # A weight may have the other sign than any value, and that of a small feature is larger than they are.
        sizes = np.ones(1) if self.tiles else abs(self.features.sparse).max(axis=0).data
        highest = 10 * np.maximum(-lowest, highest) / min(1, sizes.min())
        return -highest, highest

    def divergence_cause(self, purpose: Purpose) -> str:
        if self.features is None:
            return super().divergence_cause(purpose)
        return (
            "a step size that is too large, or bootstrapping off-policy with features, which can diverge at any step "
            "size. Lower alpha, raise lam, or learn on-policy."
        )


def entry_places(purpose: Purpose, entries: str) -> dict[str, Any]:
    """The state and the column of each entry. A log's pairs for what it does not show have no weights of their own."""
    states = np.arange(len(purpose.indptr) - 1)
    state_of = {"q": np.repeat(states, np.diff(purpose.indptr)), "v": states}
    column_of = {
        "q": np.zeros(purpose.indptr[-1], int),
        "v": np.full(len(states), len(purpose.layout.actions) * ("q" in entries)),
    }
    column_of["q"][purpose.places] = purpose.layout.action
    return {
        name: np.concatenate([of[kind] for kind in entries])
        for name, of in [("state_of", state_of), ("column_of", column_of)]
    }


def weight_sizes(n_weights: int, columns: int) -> dict[str, int]:
    return {"weight": n_weights, "weight and spare": n_weights + 1, "first weight": n_weights - columns + 1}


def _largest(rate: Rate) -> float:
    if isinstance(rate, BuiltIn):
        return 1.0 if isinstance(rate, Inverse) else max(rate.start, rate.end)
    if isinstance(rate, Schedule):
        return 0.0  # only the run can tell
    return max(map(rate, range(1, 101))) if callable(rate) else rate
