"""The choice of a log's nuisance models: with fixed effects if it has columns of thin categories."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...logs.categorical import Indices, Integers, factorize, factorize_pairs
from ...logs.covariates import Covariate
from ..data.episodes import LoggedEpisodes
from .features import THIN_ROWS, is_thin
from .fixed_effects import Categories, Residuals, affordable, affordable_share, confounders, explains, refit_within
from .nuisance import MAX_BACKUPS, NuisanceModels, carry_of, of_taken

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
    others = NuisanceModels(episodes, covariates, encodes_thin=False)
    if not (thin or joint):
        return others
    action = others.action
    assignment = np.eye(others.n_actions)[action] - others.propensities
    residuals = Residuals(action, assignment, others.outcome - of_taken(others.outcomes, action))
    if not (columns := confounders(thin, joint, residuals, episodes.unit)):
        # Large categories give the test so much power that they are worth adjusting for only to lower the variance.
        useful = [column for column in thin if _has_few_rows(column.codes) or explains(column.codes, residuals.outcome)]
        columns = affordable(sorted(useful, key=lambda column: column.codes.max()))
        return FixedEffectsModels(others, others, columns, is_whole=False) if columns else others

    finest = max((column.codes for column in columns), key=np.max)
    if _has_few_rows(finest):
        # Predictions that drew on a category's other rows would be correlated with the differences within it.
        others = NuisanceModels(episodes, covariates, encodes_thin=False, held_out_together=finest)
    # So would propensities that drew on their outcomes.
    return FixedEffectsModels(NuisanceModels(episodes, covariates, encodes_outcome=False), others, columns, True)


def _has_few_rows(codes: Indices) -> bool:
    return bool(len(codes) < THIN_ROWS * (int(codes.max()) + 1))


class FixedEffectsModels:
    """The propensities of `assignment`, and the outcomes of `others` refitted within categories, on all rows.

    Unless `is_whole`, the outcomes move only as far towards that fit as a randomised trial can afford.
    """

    is_randomised = False

    def __init__(
        self, assignment: NuisanceModels, others: NuisanceModels, columns: Sequence[Categories], is_whole: bool
    ) -> None:
        self.action = assignment.action
        self.n_actions = assignment.n_actions
        self.counts = assignment.counts
        self.shares = assignment.shares
        self.is_confounded = assignment.is_confounded
        self.least_propensities = assignment.least_propensities
        self.propensities = assignment.propensities
        self.absorbed = tuple(column.name for column in columns) if is_whole else ()
        self._others = others
        self._columns = columns
        self._propensity = of_taken(np.maximum(self.propensities, self.least_propensities), self.action)
        self.outcomes, is_compared = self._refit(np.arange(len(self.action)), others.outcomes, others.outcome)
        if is_whole:
            # An action that no category compares with another is taken for certain where it is, and nowhere else.
            self.propensities = np.where(is_compared, self.propensities, np.eye(self.n_actions)[self.action])

    def action_values(self, episodes: LoggedEpisodes, policy: Floats) -> Floats:
        """From the last step to the first, Q is refitted to the reward plus the next step's doubly robust score."""
        if episodes.max_length == 1:
            return self.outcomes
        q = self._others.action_values(episodes, policy).copy()
        carry = carry_of(episodes)
        ratio = of_taken(policy, self.action) / self._propensity
        score = np.zeros(len(q) + 1)
        for step in reversed(range(episodes.max_length)):
            rows = np.flatnonzero(episodes.time == step)
            target = episodes.reward[rows] + carry[rows] * score[rows + 1]
            refitted, is_compared = self._refit(rows, q[rows], target)
            if is_compared[self.action[rows]].all():
                q[rows] = refitted
            score[rows] = (policy[rows] * q[rows]).sum(axis=1) + ratio[rows] * (target - q[rows, self.action[rows]])
        return q

    def _refit(self, rows: Integers, q: Floats, target: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        action = self.action[rows]
        propensity = self._propensity[rows]
        unit = self._others.features.unit
        unit = None if unit is None else unit[rows]
        columns = [Categories(name, factorize(codes[rows])[1]) for name, codes in self._columns]
        # The terms' slopes are refitted too, as they took up some of the differences between categories.
        terms = self._others.shared_terms(rows)
        within, is_compared = refit_within(columns, q, action, target, terms, propensity, unit, bool(self.absorbed))
        if self.absorbed:
            return within, is_compared
        before, after = ((target - of_taken(each, action)) / propensity for each in (q, within))
        share = affordable_share(before, after, action, unit) if is_compared[action].all() else 0
        return q + share * (within - q), is_compared
