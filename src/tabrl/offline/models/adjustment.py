"""A log with covariates, seen with each row as a state of its own, in which the nuisance models give μ and Q.

The estimators then treat it as they treat a table.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ...core import checks
from ...core.codes import GOES_ON, Floats
from ...core.layout import Labels, Layout
from ...logs.covariates import Covariate
from ...logs.log import Behavior, Log
from ..data.episodes import LoggedEpisodes

if TYPE_CHECKING:
    from .thin_categories import Models

POOR_OVERLAP = 0.02  # an action's propensity, as a share of its overall frequency, below which overlap is poor
MAX_EXTRAPOLATED = 0.01  # the share of the rows in which the outcome model may stand in for an action
MIN_OVERLAPPING = 10  # rows of an action where its overlap is poor, with which those rows count as supported
WITHIN_BINS_Z = 1.28
_FITTED: WeakKeyDictionary[Log, dict[tuple[float, bool, bool], Models]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Adjustment:
    covariates: tuple[Covariate, ...]
    names: tuple[str, ...]  # of all that is adjusted for
    models: Models
    episodes: LoggedEpisodes  # in which step i is in state i
    behavior: Behavior

    @classmethod
    def of(cls, log: Log, episodes: LoggedEpisodes, stated: Behavior) -> Adjustment:
        """`episodes` and `stated` are by the log's own states. Estimated probabilities are estimated again."""
        actions = episodes.layout.actions
        n = log.n_steps
        checks.fits_in_memory(
            f"Adjusting {n:,} rows with {len(actions):,} actions for covariates", 80.0 * n * len(actions)
        )
        action = episodes.layout.action[episodes.pair]
        known = None if stated.estimated else stated.per_step
        clocks = {"the time": log.time, "the step": None if episodes.max_length == 1 else episodes.time}
        # A half keeps them from being taken for categories.
        covariates = [
            *log.covariates,
            *(Covariate(name, x.astype(float) + 0.5) for name, x in clocks.items() if x is not None),
        ]
        by_action = np.bincount(action, stated.per_step) / np.bincount(action)
        is_randomised = stated.adaptive or (known is not None and np.allclose(known, by_action[action]))
        key = 0.0 if episodes.max_length == 1 else episodes.gamma, known is not None, is_randomised
        if key not in (fitted := _FITTED.setdefault(log, {})):
            from .thin_categories import fit_models  # scikit-learn takes a second to import

            fitted[key] = fit_models(episodes, covariates, known is not None, is_randomised)
        models = fitted[key]

        propensities = _supported_propensities(models, known)
        pair = (np.arange(n) * len(actions) + action).astype(np.int32)
        origin = _origin(models) if known is None else stated.origin
        behavior = Behavior(propensities.ravel()[pair], propensities.ravel(), origin, tabular=False, estimated=True)
        by_row = replace(
            episodes,
            layout=Layout.full(Labels(range(n)), actions),
            pair=pair,
            next_row=np.where(episodes.end == GOES_ON, np.arange(1, n + 1, dtype=np.int32), -1),
            propensity=behavior.per_step,
            period=None,
        )
        return cls(tuple(log.covariates), tuple(each.name for each in covariates), models, by_row, behavior)

    def by_row(self, per_pair: Floats) -> Floats:
        return per_pair.reshape(-1, self.models.n_actions)

    @cached_property
    def unsupported(self) -> NDArray[np.bool_]:
        """For each row and action, whether the log cannot tell what the action would do."""
        return self.by_row(self.behavior.per_pair) == 0

    def scores(self) -> Floats:
        """Return the doubly robust score of each action in each one-step episode. An unsupported one is the worst."""
        reward = self.episodes.reward
        scores = np.where(self.unsupported, reward.min(), self.models.outcomes).ravel()
        scores[self.episodes.pair] += (reward - scores[self.episodes.pair]) / self.behavior.per_step
        return self.by_row(scores)

    def mean_outcomes(self, group: NDArray[np.integer], n_groups: int) -> tuple[Floats, NDArray[np.int64]]:
        """Return each action's mean reward in each group of rows, by self-normalised weights, and its count there."""
        q = self.models.outcomes
        cell = group * q.shape[1] + self.models.action
        weight = 1 / self.behavior.per_step
        size = n_groups * q.shape[1]
        residual = self.episodes.reward - q.ravel()[self.episodes.pair]
        correction = np.bincount(cell, weight * residual, size) / np.maximum(np.bincount(cell, weight, size), 1)
        return group_means(q, group, n_groups).ravel() + correction, np.bincount(cell, minlength=size)

    def is_confounded_within(self, state: NDArray[np.int32]) -> bool:
        """Whether there is a hint that the propensities differ among the rows of one state."""
        taken = np.eye(self.models.n_actions)[self.models.action]
        stated = self.by_row(self.behavior.per_pair)
        centred = [each - group_means(each, state, int(state.max()) + 1)[state] for each in (taken, stated)]
        agreement = np.multiply(*centred).sum(axis=1)
        return bool(agreement.sum() > WITHIN_BINS_Z * math.sqrt(agreement @ agreement) + 1e-6)


def group_means(matrix: Floats, group: NDArray[np.integer], n_groups: int) -> Floats:
    sizes = np.maximum(np.bincount(group, minlength=n_groups), 1)
    return np.column_stack([np.bincount(group, column, n_groups) / sizes for column in matrix.T])


def _origin(models: Models) -> str:
    if models.is_confounded:
        return "a model of the covariates"
    return "the counts" if models.absorbed else "the counts, as they do not depend on the covariates"


def _supported_propensities(models: Models, known: Floats | None) -> Floats:
    """Return each action's propensity in each row, or 0 in a sizeable region where it is hardly ever taken."""
    taken = np.eye(models.n_actions, dtype=bool)[models.action]
    fitted = models.propensities
    if known is not None and models.n_actions == 2 and not models.is_randomised:
        fitted = np.where(taken, known[:, None], 1 - known[:, None])
    rare = fitted < POOR_OVERLAP * models.shares
    enough = np.maximum(MIN_OVERLAPPING, POOR_OVERLAP / 10 * models.shares * rare.sum(axis=0))
    lacking = (rare.mean(axis=0) > MAX_EXTRAPOLATED) & ((rare & taken).sum(axis=0) < enough)
    propensities = np.where(rare & lacking & ~taken, 0, np.maximum(fitted, models.least_propensities))
    return propensities if known is None else np.where(taken, known[:, None], propensities)
