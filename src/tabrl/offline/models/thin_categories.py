"""The choice of a log's nuisance models: with fixed effects if it has columns of thin categories."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...logs.categorical import Indices, Integers, factorize, factorize_pairs
from ...logs.covariates import Covariate
from ..data.episodes import LoggedEpisodes
from .features import THIN_ROWS, is_thin
from .fixed_effects import (
    Categories,
    Residuals,
    confounders,
    explains,
    partial_adjustment_share,
    refit_within,
    within_dof_limit,
)
from .nuisance import MAX_BACKUPS, NuisanceModels, continuation_factors, of_taken

type Models = NuisanceModels | FixedEffectsModels


def fit_models(
    episodes: LoggedEpisodes, covariates: Sequence[Covariate], is_stated: bool, is_randomised: bool
) -> Models:
    """`is_stated` says that the propensities are known, and `is_randomised` that they ignore the covariates."""
    if is_stated or is_randomised or episodes.max_length > MAX_BACKUPS or len(episodes.layout.actions) == 1:
        return NuisanceModels(episodes, covariates, is_randomised)

    def if_thin(name: str, codes: Indices) -> Categories | None:
        # Each step has categories of its own, since an action bears on the later rows of its episode.
        return Categories(name, factorize_pairs(codes, episodes.time)[2]) if is_thin(codes) else None

    # Whole numbers may be codes for categories.
    thin = list(filter(None, (if_thin(each.name, each.codes()) for each in covariates if each.is_whole)))
    joint = if_thin("each state", factorize(episodes.state)[1])
    outcome_models = NuisanceModels(episodes, covariates, encodes_thin=False)
    if not (thin or joint):
        return outcome_models
    action = outcome_models.action
    assignment = np.eye(outcome_models.n_actions)[action] - outcome_models.propensities
    residuals = Residuals(action, assignment, outcome_models.outcome - of_taken(outcome_models.outcomes, action))
    if not (columns := confounders(thin, joint, residuals, episodes.unit)):
        # Large categories give the test so much power that they are worth adjusting for only to lower the variance.
        useful = [column for column in thin if _has_few_rows(column.codes) or explains(column.codes, residuals.outcome)]
        columns = within_dof_limit(sorted(useful, key=lambda column: column.codes.max()))
        return FixedEffectsModels(outcome_models, outcome_models, columns, in_full=False) if columns else outcome_models

    finest = max((column.codes for column in columns), key=np.max)
    if _has_few_rows(finest):
        # Predictions that drew on a category's other rows would be correlated with the differences within it.
        outcome_models = NuisanceModels(episodes, covariates, encodes_thin=False, held_out_together=finest)
    # Propensities that drew on a category's outcomes would be correlated with the residuals within it.
    propensity_models = NuisanceModels(episodes, covariates, encodes_outcome=False)
    return FixedEffectsModels(propensity_models, outcome_models, columns, in_full=True)


def _has_few_rows(codes: Indices) -> bool:
    return bool(len(codes) < THIN_ROWS * (int(codes.max()) + 1))


class FixedEffectsModels:
    """Cross-fitted propensities, and cross-fitted outcomes that are then refitted within categories, on all rows.

    Unless `in_full`, the outcomes move towards that fit only as far as a small rise in the variance allows.
    """

    is_randomised = False

    def __init__(
        self,
        propensity_models: NuisanceModels,
        outcome_models: NuisanceModels,
        columns: Sequence[Categories],
        in_full: bool,
    ) -> None:
        self.action = propensity_models.action
        self.n_actions = propensity_models.n_actions
        self.counts = propensity_models.counts
        self.shares = propensity_models.shares
        self.is_confounded = propensity_models.is_confounded
        self.least_propensities = propensity_models.least_propensities
        self.propensities = propensity_models.propensities
        self.absorbed = tuple(column.name for column in columns) if in_full else ()
        self._outcome_models = outcome_models
        self._columns = columns
        self._propensity = of_taken(np.maximum(self.propensities, self.least_propensities), self.action)
        self.outcomes, is_compared = self._refit(
            np.arange(len(self.action)), outcome_models.outcomes, outcome_models.outcome
        )
        if in_full:
            # An action that no category compares with another is taken for certain where it is, and nowhere else.
            self.propensities = np.where(is_compared, self.propensities, np.eye(self.n_actions)[self.action])

    def action_values(self, episodes: LoggedEpisodes, policy: Floats) -> Floats:
        """From the last step to the first, Q is refitted to the reward plus the next step's doubly robust score."""
        if episodes.max_length == 1:
            return self.outcomes
        q = self._outcome_models.action_values(episodes, policy).copy()
        continuation = continuation_factors(episodes)
        ratio = of_taken(policy, self.action) / self._propensity
        score = np.zeros(len(q) + 1)
        for step in reversed(range(episodes.max_length)):
            rows = np.flatnonzero(episodes.time == step)
            target = episodes.reward[rows] + continuation[rows] * score[rows + 1]
            refitted, is_compared = self._refit(rows, q[rows], target)
            if is_compared[self.action[rows]].all():
                q[rows] = refitted
            score[rows] = (policy[rows] * q[rows]).sum(axis=1) + ratio[rows] * (target - q[rows, self.action[rows]])
        return q

    def _refit(self, rows: Integers, q: Floats, target: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        action = self.action[rows]
        propensity = self._propensity[rows]
        unit = self._outcome_models.features.unit
        unit = None if unit is None else unit[rows]
        columns = [Categories(name, factorize(codes[rows])[1]) for name, codes in self._columns]
        # The terms' slopes are refitted too, as they took up some of the differences between categories.
        terms = self._outcome_models.shared_terms(rows)
        within, is_compared = refit_within(columns, q, action, target, terms, propensity, unit, bool(self.absorbed))
        if self.absorbed:
            return within, is_compared
        before, after = ((target - of_taken(each, action)) / propensity for each in (q, within))
        share = partial_adjustment_share(before, after, action, unit) if is_compared[action].all() else 0
        return q + share * (within - q), is_compared
