"""The regression models of a log with covariates, against the functions that made it."""

import numpy as np
import pytest
import simulated_cohorts as cohorts

from tabrl.offline.improvement.adjusted_holdout import evaluator_for
from tabrl.offline.models.nuisance import NuisanceModels, shrunk_to_means


def models(table, **options):
    return evaluator_for(cohorts.read(table, **options), 1, None, None, 0).adjustment.models


def error(population, rows):
    table = population.table(np.random.default_rng(0), rows)
    return np.mean((models(table).outcomes[:, 0] - population.baseline(table.filter(like="x").to_numpy())) ** 2)


def test_no_row_shapes_its_own_prediction():
    table = cohorts.linear(3, 0).table(np.random.default_rng(0), 150)
    before = models(table).outcomes
    table.loc[0, "reward"] += 0.5
    after = models(table).outcomes
    assert (after[0] == before[0]).all() and np.abs(after - before).max() > 0.005


def test_predictions_are_shrunk_by_each_actions_own_slope():
    """The outcomes of actions 0, 1 and 2 rise by 0.5, -1 and 3 for each unit of their predictions."""
    q = np.tile([[0.0], [2]], (3, 3))
    shrunk = shrunk_to_means(q, np.repeat([0, 1, 2], 2), np.array([0, 1, 5, 3, 0, 6]))
    np.testing.assert_allclose(shrunk, [[0, 4, 2], [1, 4, 4]] * 3)


def test_curves_products_and_joint_thresholds_are_found():
    """With unit noise, each of about 45 coefficients adds an error of 1 / rows."""
    assert error(cohorts.nonlinear(5, 0), 3000) < 0.05
    assert error(cohorts.interacting(5, 0), 3000) < 0.05


@pytest.mark.parametrize("scale", [1, 1e-4])
def test_boosting_fits_what_the_terms_cannot(scale):
    def ripple(x):
        return scale * np.cos(4 * np.hypot(x[:, 0], x[:, 1]))

    population = cohorts.Population(
        cohorts.normal(2), cohorts.constant(0.5), ripple, cohorts.constant(0), ripple, 0.1 * scale
    )
    assert error(population, 3000) < 0.07 * scale**2  # of a variance of 0.5 at a scale of 1


def test_a_unit_of_one_row_can_be_all_that_a_fold_trains_on():
    table = cohorts.linear(1, 0).table(np.random.default_rng(0), 40).assign(user=np.arange(40) // 39)
    assert np.isfinite(models(table, unit="user").outcomes).all()


def test_the_evidence_from_boosting_adds_to_that_of_the_linear_propensities(monkeypatch):
    """The logistic model's evidence is moderate, and the reward is unrelated. Boosting is made to know the actions."""
    x = np.tile([0.0, 1], 200)
    action = np.where(x, np.arange(400) // 2 % 5 < 3, np.arange(400) // 2 % 5 < 2) * 1  # 400 × KL(0.6, 0.5) is 8
    table = cohorts.linear(1, 0).table(np.random.default_rng(0), 400).assign(x0=x, action=action)
    assert not models(table, bins={"x0": [0.5]}).is_confounded
    known = 0.1 + 0.8 * np.eye(2)[action]
    monkeypatch.setattr(NuisanceModels, "_boosted", lambda *arguments: known)
    assert models(table, bins={"x0": [0.5]}).is_confounded
