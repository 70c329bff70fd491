"""Chooses the next Lagrange multipliers by column generation (Dantzig and Wolfe, 1960).

They are the duals of the best mixture of the policies so far. Learning under them gives a policy that improves on that
mixture, if there is one. If there is none, the duals repeat, and the search is over.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ...core.codes import Floats
from ...evaluation.constraints import CONFIDENCE, Constraints, Mixture
from ...evaluation.rollouts import Rollouts

SAME = 0.02  # the relative difference within which multipliers count as tried
RAISES = (8, 64, 512)  # of the highest prices, before the bounds are taken to be out of reach
TIGHTENINGS = (0.5, 1, 2)  # of a bound, as multiples of the most by which a policy in the mixture passes it


class MultiplierSearch:
    def __init__(self, constraints: Constraints, usual_return: Callable[[], float]) -> None:
        """`usual_return` gives the size of a return, in case the first policy's are all 0."""
        self.constraints = constraints
        self._usual_return = usual_return
        self._tried: list[Floats] = []
        self._highest: Floats | None = None  # the multipliers' limits, while no mixture meets the bounds
        self._raises = list(RAISES)
        self._tightenings = list(TIGHTENINGS)
        self._margins = np.zeros(len(constraints.bounds))

    def next(self, played: Sequence[Rollouts]) -> Floats | None:
        """One for each bound, given the rollouts of each policy so far. None once no more are worth trying."""
        multipliers = self._proposal(played) if played else np.zeros(len(self._margins))
        if multipliers is not None:
            self._tried.append(multipliers)
        return multipliers

    def _proposal(self, played: Sequence[Rollouts]) -> Floats | None:
        mixture = self._mixture(played)
        if mixture.is_violated.any():
            return self._towards_feasibility(played)
        if self._is_new(mixture.prices):
            return mixture.prices
        mixed = [one for one, weight in zip(played, mixture.weights, strict=True) if weight > 0]
        if not (self._tightenings and all(map(self.constraints.violation, mixed))):
            return None
        # With several bounds, each policy in the mixture may pass one of them. So aim further inside.
        excesses = self.constraints.excesses(mixed, CONFIDENCE).max(axis=1)
        self._margins = np.maximum(self._margins, self._tightenings.pop(0) * excesses)
        return self._proposal(played)

    def _towards_feasibility(self, played: Sequence[Rollouts]) -> Floats | None:
        """Too high a multiplier does little harm, since the policy that it gives shows the right scale."""
        if self._highest is None:
            limits = np.abs([bound.limit for bound in self.constraints.bounds])
            sizes = np.maximum(np.abs(self.constraints.excesses(played[:1])[:, 0]), limits)
            self._highest = (np.abs(played[0].returns).mean() or self._usual_return() or 1) / np.where(
                sizes > 0, sizes, 1
            )
        while not self._is_new((mixture := self._mixture(played, self._highest)).prices):
            if not self._raises:
                return None
            self._highest = self._highest * np.where(mixture.is_violated, self._raises.pop(0), 1)
        return mixture.prices

    def _mixture(self, played: Sequence[Rollouts], highest: Floats | None = None) -> Mixture:
        return self.constraints.best_mixture(played, CONFIDENCE, highest, self._margins)

    def _is_new(self, multipliers: Floats) -> bool:
        return not any(np.allclose(multipliers, tried, rtol=SAME, atol=0) for tried in self._tried)
