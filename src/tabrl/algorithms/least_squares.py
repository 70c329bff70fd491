"""Least-squares TD."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..core import checks
from ..core.codes import Floats
from ..core.errors import DivergedError, TabrlError
from ..jit.parts import Part
from ..rules import fixed_policy, targets
from ..rules.interfaces import Correction, Objective
from ..rules.least_squares import LeastSquares
from .algorithm import OnlineAlgorithm
from .features import as_features
from .problem import Learned, Memory, ProblemSpec
from .representations import Representation, representation_of

MOST_WEIGHTS = 2**14  # whose matrix takes 2 GB


@dataclass(frozen=True, kw_only=True, repr=False)
class LSTD(OnlineAlgorithm):
    """Least-squares TD(λ): it solves for the weights at which TD(λ)'s updates on all the steps so far sum to 0.

    It has no step size. Its memory is the square of the number of weights, and the limit is 16,384 of those.

    Args:
        lam: λ, from 0 to 1.
        features: as for `TD`. Without them, each state has a weight of its own.
        ridge: the ε in (A + εI) w = b, which keeps weights near 0 where the steps do not decide them.

    Example:
        tabrl.predict("random_walk", "uniform", tabrl.LSTD(0.5), gamma=1, episodes=100)
    """

    lam: float = field(default=0, kw_only=False)
    features: Any = None
    ridge: float = 1e-6

    learns: ClassVar[str] = "v"
    solves_when_read: ClassVar[bool] = True
    initial: ClassVar[float] = 0.0
    has_backward_traces: ClassVar[bool] = False

    def __post_init__(self) -> None:
        checks.number("lam", self.lam, 0, 1)
        checks.number("ridge", self.ridge, 0, above=True)
        object.__setattr__(self, "features", as_features(self.features))

    @property
    def representation(self) -> Representation:
        return representation_of(self.features)

    @property
    def cost(self) -> int:
        return 32 if self.lam else 8

    def parts(self, problem: ProblemSpec) -> list[Part]:
        if not problem.predicting:
            raise TabrlError("LSTD learns the values of a given policy. Use it in predict, or train Sarsa.")
        if problem.average:
            raise TabrlError('LSTD needs a discount or episodes. With gamma="average", use TD.')
        n_weights = sum(self.representation.weight_counts(self.entries(problem), problem))
        if n_weights > MOST_WEIGHTS:
            raise TabrlError(
                f"LSTD keeps a number for each pair of weights, and takes up to {MOST_WEIGHTS:,} weights. There are "
                f"{n_weights:,} here. Use fewer features, or TD."
            )
        return [
            LeastSquares(lam=self.lam, n_weights=n_weights),
            targets.StateValueTarget(),
            targets.Ratios() if problem.off_policy else Correction(),
            Objective(),
            problem.policy_part(fixed_policy.FixedPolicy, fixed_policy.LazyFixedPolicy),
            self.representation.part(self, problem),
        ]

    def read(self, memory: Memory, problem: ProblemSpec) -> Learned:
        sums = memory.of(LeastSquares)
        weights = np.array([self._solve(a.T, b) for a, b in zip(sums.a_transposed, sums.b, strict=True)])
        return self.representation.read(memory, weights, self.entries(problem), problem)

    def _solve(self, a: Floats, b: Floats) -> Floats:
        """A weight that has never had a trace is 0."""
        used = np.flatnonzero(a.any(axis=1) | (b != 0))
        system = a[np.ix_(used, used)]
        system[np.diag_indices(len(used))] += self.ridge
        weights = np.zeros(len(b))
        weights[used] = np.linalg.solve(system, b[used])
        if not np.isfinite(weights).all():
            raise DivergedError("LSTD's sums overflowed. Lower lam, or make the features or the rewards smaller.")
        return weights
