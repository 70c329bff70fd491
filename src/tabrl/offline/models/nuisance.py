"""Cross-fitted models of the propensities and the outcomes, given raw covariates (Chernozhukov and others, 2018).

Each is the best, by its loss on held-out folds, of a constant, a generalised linear model, and gradient boosting on top
of that. Terms that predict the action also enter the model of the outcome (Belloni, Chernozhukov and Hansen, 2014).
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from ...core.codes import GOES_ON, Floats
from ...logs.categorical import Indices, Integers, factorize
from ...logs.covariates import CHUNK_ROWS, Covariate
from ..data.episodes import LoggedEpisodes
from .features import MAX_SELECTION_CELLS, Features, Matrix, Term

type Fit = Callable[[Integers, Integers], Floats]  # from training rows and test rows to the test rows' predictions

N_FOLDS = 5
MAX_TRAINING_ROWS = 120_000  # a log with twice as many has two folds, and samples them
MIN_ROWS_TO_BOOST = 100  # of each action
MAX_MODELLED_ACTIONS = 10  # in a target encoding, and in boosted propensities
BOOSTING_Z = 1.5  # by which boosting must lower the loss in one fold, to be tried in the others
BOOSTING = {"learning_rate": 0.2, "max_leaf_nodes": 12, "max_bins": 63, "early_stopping": True, "n_iter_no_change": 4}
MIN_EVIDENCE = 5.0  # the held-out log-likelihood by which fitted propensities must win, as needless ones add noise
STRONG_EVIDENCE = 15.0  # short of which they must also predict the outcome, as a trial's chance imbalance seldom does
OUTCOME_ALPHA = 0.05  # the level of that test
SELECTION_GAIN = 7.0  # what each factor of a term gains by chance, from having been selected on all rows
OUTLIER = 3.0  # standard deviations, past which a propensity is not extrapolated
MAX_BACKUPS = 20  # of fitted Q evaluation


class _Fitted[Predictions](NamedTuple):
    predictions: Predictions
    terms: list[Term]


class NuisanceModels:
    """Every prediction is by a model that was fitted without the row's episode, or its unit."""

    absorbed: tuple[str, ...] = ()  # the columns that have fixed effects

    def __init__(
        self,
        episodes: LoggedEpisodes,
        covariates: Sequence[Covariate],
        is_randomised: bool = False,
        *,
        encodes_thin: bool = True,
        encodes_outcome: bool = True,
        held_out_together: Indices | None = None,
    ) -> None:
        """`is_randomised` says that the actions are known not to depend on the covariates.

        Without `encodes_thin`, thin categories get no target encodings, and without `encodes_outcome`, categories are
        encoded only by their actions. The rows that share a code in `held_out_together` share a fold.
        """
        self.action = episodes.layout.action[episodes.pair]
        self.n_actions = len(episodes.layout.actions)
        self.outcome = episodes.returns_to_go()
        self.is_randomised = is_randomised or self.n_actions == 1
        self.counts = np.bincount(self.action)
        self.shares = self.counts / len(self.action)
        units = np.arange(len(episodes)) if episodes.units is None else episodes.units
        if held_out_together is not None:  # A unit goes with its first row.
            units = factorize(held_out_together[episodes.starts][np.unique(units, return_index=True)[1]])[1][units]
        n_folds = 2 if len(self.action) > 2 * MAX_TRAINING_ROWS else N_FOLDS
        self.fold = np.repeat(np.random.default_rng(0).permutation(units.max() + 1)[units] % n_folds, episodes.lengths)
        self._modelled = np.argsort(-self.counts, kind="stable")[1:MAX_MODELLED_ACTIONS]
        targets = np.array([self.outcome] * encodes_outcome + [self.action == at for at in self._modelled])
        self.features = Features(covariates, targets, self.fold, episodes.state, episodes.unit, encodes_thin)
        self._can_fit = self.fold.any() and self.features.columns.size > 0

    @property
    def propensities(self) -> Floats:
        """The probability of each action in each row."""
        fitted = self._propensity_model.predictions
        return np.tile(self.shares, (len(self.action), 1)) if fitted is None else fitted

    @property
    def least_propensities(self) -> Floats:
        """Truncation at the level of Gruber and others (2022), scaled to each action's frequency."""
        n = len(self.action)
        return self.shares * min(10 / (math.sqrt(n) * math.log(n + 1)), 1)

    @property
    def is_confounded(self) -> bool:
        """Whether the covariates predict the actions."""
        return self._propensity_model.predictions is not None

    @cached_property
    def outcomes(self) -> Floats:
        """The expected return from each row, after each action."""
        q = self._with_boosted_residuals(self._outcome_model.predictions, self.outcome)
        return q if self.is_confounded else shrunk_to_means(q, self.action, self.outcome)

    def shared_terms(self, rows: Integers) -> Matrix:
        """Return the terms of the outcome's model that all actions share, or as many as fit in memory."""
        shared = [term for term in self._outcome_model.terms if term.action is None]
        return self.features.design(shared[: max(len(self.features.linear), MAX_SELECTION_CELLS // len(rows))], rows)

    def action_values(self, episodes: LoggedEpisodes, policy: Floats) -> Floats:
        """Return a policy's Q in each row, by fitted Q evaluation. `episodes` are all of the log's."""
        terms = self._outcome_model.terms
        if episodes.max_length == 1 or not self._can_fit:
            return self.outcomes
        continuation = continuation_factors(episodes)

        def fit(training: Integers, test: Integers) -> Floats:
            following = np.minimum(training + 1, len(policy) - 1)
            design = self._design(terms, training, self.action[training])
            expected = sum(policy[following, at, None] * self._design(terms, following, at) for at in self._actions)
            target = self.outcome[training]
            for _ in range(min(episodes.max_length, MAX_BACKUPS)):
                value = self._limited(Ridge().fit(design, target).predict(expected))
                target = episodes.reward[training] + continuation[training] * value
            return self._predict(Ridge().fit(design, target), terms, test)

        q = self._cross_fit(fit)
        return self._with_boosted_residuals(q, episodes.reward + continuation * np.roll((policy * q).sum(axis=1), -1))

    @cached_property
    def _propensity_model(self) -> _Fitted[Floats | None]:
        """The fitted propensities, or None if constant ones do as well, and the selected terms."""
        if self.is_randomised or not self._can_fit:
            return _Fitted(None, [])
        features = self.features

        def logistic(terms: list[Term]) -> Floats:
            model = LogisticRegression(alpha=12, solver="newton-cholesky" if self.n_actions == 2 else "lbfgs")
            # Indicators are all but unpenalised, so that a region without some action gets a propensity near 0.
            scale = np.array([10 if term.is_indicator else 1 for term in terms], np.float32)
            return self._cross_fit(
                self._classifier(model, lambda rows: scale * features.design(terms, rows, limit=OUTLIER))
            )

        def loss(predicted: Floats, rows: Integers | slice = slice(None)) -> Floats:
            return -np.log(np.maximum(of_taken(predicted, self.action[rows]), 1e-6))

        def evidence(predicted: Floats, n_factors: int = 0) -> float:
            return float(loss(constant).sum() - loss(predicted).sum()) - SELECTION_GAIN * n_factors

        constant = np.tile(self.shares, (len(self.action), 1))
        linear = logistic(features.linear) if features.linear else constant
        unexplained = (self.action[:, None] == self._modelled) - linear[:, self._modelled]
        selected = features.select(features.linear, unexplained)
        best = logistic(features.linear + selected) if selected else linear
        found = max(evidence(linear), evidence(best, sum(len(term.factors) for term in selected)))
        if found < MIN_EVIDENCE:
            best = constant
            found = 0.0
        if self.n_actions <= MAX_MODELLED_ACTIONS:
            model = HistGradientBoostingClassifier(**BOOSTING, l2_regularization=1, random_state=0)
            fit = self._classifier(model, lambda rows: np.column_stack([features.columns[rows], best[rows, 1:]]))
            boosted = self._boosted(best, fit, loss)
            found += evidence(boosted) - evidence(best)
            best = boosted
        is_confounded = found >= STRONG_EVIDENCE or (
            found >= MIN_EVIDENCE and _predicts_outcome(best, self.action, self.outcome)
        )
        return _Fitted(best if is_confounded else None, selected)

    @cached_property
    def _outcome_model(self) -> _Fitted[Floats]:
        """The outcomes by linear regression, and its terms."""
        features = self.features
        means = np.tile(_mean_by_action(self.outcome, self.action), (len(self.action), 1))
        if not self._can_fit:
            return _Fitted(means, [])

        def selected(given: list[Term]) -> list[Term]:
            return given + features.select(given, self.outcome[:, None], self.action)

        def regression(terms: list[Term]) -> _Fitted[Floats]:
            def fit(training: Integers, test: Integers) -> Floats:
                design = self._design(terms, training, self.action[training])
                return self._predict(_ridge(design, self.outcome[training]), terms, test)

            return _Fitted(self._cross_fit(fit) if terms else means, terms)

        full = list(dict.fromkeys(selected(features.linear) + self._propensity_model.terms))
        if self.is_confounded:  # An omitted term would then be a bias, and a needless one is only noise.
            return regression(features.with_splines(full))
        models = regression([]), regression(selected([])), regression(full)
        return min(models, key=lambda model: _squared_errors(model.predictions, self.action, self.outcome).sum())

    def _with_boosted_residuals(self, q: Floats, target: Floats) -> Floats:
        residual = target - of_taken(q, self.action)
        scale = residual.std() or 1  # scikit-learn's early stopping has an absolute tolerance

        def inputs(rows: Integers, action: Integers | int) -> Matrix:
            return np.column_stack([self.features.columns[rows], np.broadcast_to(action, len(rows)), q[rows, action]])

        def fit(training: Integers, test: Integers) -> Floats:
            model = HistGradientBoostingRegressor(**BOOSTING, random_state=0)
            model.fit(inputs(training, self.action[training]), residual[training] / scale)
            return q[test] + scale * np.column_stack([model.predict(inputs(test, at)) for at in self._actions])

        return self._boosted(q, fit, lambda q, rows: _squared_errors(q, self.action[rows], target[rows]) / scale**2)

    def _boosted(self, plain: Floats, fit: Fit, loss: Callable[[Floats, Any], Floats]) -> Floats:
        """Return the predictions of `fit` if they beat the `plain` ones. Boosting is slow, so one fold screens it."""
        if not self._can_fit or np.median(self.counts) < MIN_ROWS_TO_BOOST:
            return plain
        boosted = np.empty_like(plain)
        for number, (training, test) in enumerate(self._splits()):
            if np.bincount(self.action[training], minlength=self.n_actions).min() < 2:
                return plain  # too few to hold some out for early stopping
            boosted[test] = fit(training, test)
            gain = loss(plain[test], test) - loss(boosted[test], test)
            if number == 0 and gain.sum() <= BOOSTING_Z * np.sqrt(gain @ gain):
                return plain
        return min(plain, boosted, key=lambda predicted: loss(predicted, slice(None)).sum())

    def _splits(self) -> Iterator[tuple[Integers, Integers]]:
        for fold in range(self.fold.max() + 1):
            training = np.flatnonzero(self.fold != fold)
            if len(training) > MAX_TRAINING_ROWS:
                training = np.sort(np.random.default_rng(fold).choice(training, MAX_TRAINING_ROWS, replace=False))
            yield training, np.flatnonzero(self.fold == fold)

    def _cross_fit(self, fit: Fit) -> Floats:
        predicted = np.empty((len(self.action), self.n_actions))
        for training, test in self._splits():
            predicted[test] = fit(training, test)
        return predicted

    def _classifier(self, model: Any, inputs: Callable[[Integers], Matrix]) -> Fit:
        def fit(training: Integers, test: Integers) -> Floats:
            taken = self.action[training]
            predicted = np.zeros((len(test), self.n_actions))
            if taken.min() == taken.max():
                return predicted + self.shares
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # its loss is checked
                model.fit(inputs(training).astype(float), taken)
            predicted[:, model.classes_] = model.predict_proba(inputs(test))
            return predicted

        return fit

    @property
    def _actions(self) -> range:
        return range(self.n_actions)

    def _design(self, terms: list[Term], rows: Integers, action: Integers | int) -> Floats:
        # Large indicators leave the actions' own effects all but unpenalised.
        indicators = 10 * np.eye(self.n_actions)[np.broadcast_to(action, len(rows))]
        return np.column_stack([indicators, self.features.design(terms, rows, action)])

    def _predict(self, model: Ridge, terms: list[Term], rows: Integers) -> Floats:
        chunks = np.array_split(rows, 1 + len(rows) // CHUNK_ROWS)
        by_chunk = [[model.predict(self._design(terms, chunk, at)) for at in self._actions] for chunk in chunks]
        return self._limited(np.hstack(by_chunk).T)

    def _limited(self, predicted: Floats) -> Floats:
        """Keep an extrapolation from an outlying row within reason."""
        spread = np.ptp(self.outcome) / 2
        return np.clip(predicted, self.outcome.min() - spread, self.outcome.max() + spread)


def continuation_factors(episodes: LoggedEpisodes) -> Floats:
    """Return the factor by which the next row's value counts in each row's."""
    weight = np.ones(len(episodes.pair)) if episodes.censoring_weight is None else episodes.censoring_weight
    return episodes.gamma * (episodes.end == GOES_ON) * np.roll(weight, -1) / np.where(weight > 0, weight, 1)


def _predicts_outcome(propensities: Floats, action: Integers, outcome: Floats) -> bool:
    """Whether the outcome is correlated with the propensity among the rows of an action, which biases their mean."""
    first, second = (x - _mean_by_action(x, action)[action] for x in (of_taken(propensities, action), outcome))
    products = first * second
    statistic = np.sum(np.bincount(action, products) ** 2 / np.maximum(np.bincount(action, products**2), 1e-300))
    return bool(chdtrc(propensities.shape[1], statistic) < OUTCOME_ALPHA)


def shrunk_to_means(q: Floats, action: Integers, outcome: Floats) -> Floats:
    """Regress each action's outcomes on its predictions, so that adjusting a trial adds no variance to that action.

    A model with the least loss overall may still be poor for a rare action.
    """
    centred = q - _mean_by_action(of_taken(q, action), action)
    own = of_taken(centred, action)
    means = _mean_by_action(outcome, action)
    slope = np.bincount(action, own * (outcome - means[action])) / np.maximum(np.bincount(action, own**2), 1e-300)
    return means + np.clip(slope, 0, 1) * centred


def _ridge(design: Floats, target: Floats) -> Ridge:
    """Fit with a penalty equal to the share of the variance that is noise, so that an exact fit is not shrunk."""
    noise = 1 - Ridge(1e-2).fit(design, target).score(design, target) if len(target) > 1 else 1
    return Ridge(max(noise, 1e-6)).fit(design, target)


def of_taken(matrix: Floats, action: Integers) -> Floats:
    return matrix[np.arange(len(action)), action]


def _mean_by_action(per_row: Floats, action: Integers) -> Floats:
    return np.bincount(action, per_row) / np.bincount(action)


def _squared_errors(q: Floats, action: Integers, target: Floats) -> Floats:
    return (target - of_taken(q, action)) ** 2
