"""Columns of thin categories. `benchmarks/log_covariates.py 200 categories` measures these at length."""

import numpy as np
import pandas
import pytest
import simulated_cohorts as cohorts
from log_covariates import welch_width
from scipy import stats
from scipy.special import expit

import tabrl
from tabrl.offline.improvement.adjusted_holdout import evaluator_for
from tabrl.offline.models.features import _target_encoding
from tabrl.offline.models.fixed_effects import Categories, partial_adjustment_share, refit_within


def rng(seed=0):
    return np.random.default_rng(seed)


def compared(log, **options):
    return tabrl.evaluate(log, lambda state: 1, baseline=lambda state: 0, **options)


def has_fixed_effects(estimate):
    return any("fixed effects for" in note for note in estimate.notes)


def width(estimate):
    return estimate.high - estimate.low


def sites(draw, rows, count):
    """Return each row's site, and its score from -1 to 1."""
    site = draw.integers(count, size=rows)
    return site, draw.permutation(np.linspace(-1, 1, count))[site]


def test_the_effect_is_the_mean_difference_within_categories():
    """Two pairs differ by 2 and 4. The fifth row is alone, so it says nothing of the effect."""
    site = Categories("site", np.array([0, 0, 1, 1, 2]))
    action, outcome = np.array([0, 1, 0, 1, 1]), np.array([1.0, 3, 10, 14, 100])
    q, is_compared = refit_within(
        [site], np.zeros((5, 2)), action, outcome, np.empty((5, 0)), np.full(5, 0.5), None, False
    )
    np.testing.assert_allclose(q[:, 1] - q[:, 0], 3, atol=1e-4)
    assert q[4, 1] == pytest.approx(100) and is_compared.all()


def test_50_categories_in_200_rows_seldom_mislead():
    """The plain difference is biased by 1.2 standard errors, which would leave a coverage of 78%."""
    population = cohorts.categorical((50,), 1.3, 0.2, -0.01)
    draw = rng()
    found = [compared(population.log(draw, 200)) for _ in range(20)]
    gains = [each.gain for each in found]
    assert sum(map(has_fixed_effects, found)) >= 14  # both statistics lie about 2.4 standard errors out
    assert sum(gain.low < -0.01 < gain.high for gain in gains) >= 18
    assert np.mean([gain.value for gain in gains]) == pytest.approx(-0.01, abs=0.04)


@pytest.mark.parametrize(("counts", "as_text"), [((1000,), True), ((1000,), False), ((500, 700), True)])
def test_thin_categories_are_adjusted_for(counts, as_text):
    table = cohorts.categorical(counts, 1.3, 0.5, -0.05, as_text).table(rng(), 3000)
    log = cohorts.read(table)
    found = compared(log)
    assert np.diff(table.groupby("action").reward.mean()) > 0.05
    assert found.gain.low < -0.05 < found.gain.high < found.gain.low + 0.16
    assert "fixed effects for x1" in found.summary()
    result = tabrl.train(log, seed=0)
    assert not result.improved or (result.policy == 0).all()


def test_a_covariate_that_differs_between_categories_keeps_its_own_slope():
    """Between sites the reward rises by 2 for each unit of x, and within them it falls by 1."""
    draw = rng()
    site, score = sites(draw, 1500, 500)
    x = score + 0.5 * draw.normal(size=1500)
    action = (draw.random(1500) < expit(2 * (x - score) + score)).astype(int)
    table = {"x0": x, "x1": site, "action": action, "reward": 3 * score - x + 0.1 * draw.normal(size=1500)}
    gain = compared(cohorts.read(pandas.DataFrame(table))).gain
    assert gain.low < 0 < gain.high < gain.low + 0.05


def test_the_combinations_of_two_columns_are_categories_too():
    draw = rng()
    cell, score = sites(draw, 800, 144)
    action = (draw.random(800) < expit(2 * score)).astype(int)
    table = {"x0": cell // 12, "x1": cell % 12, "action": action, "reward": score + 0.3 * draw.normal(size=800)}
    found = compared(cohorts.read(pandas.DataFrame(table)))
    assert found.gain.low < 0 < found.gain.high and "fixed effects for each state" in found.summary()


def test_an_action_that_is_commoner_where_it_helps_gains_less_elsewhere():
    """Its effect is the site's score, so giving it to all gains the mean of score × P(untreated)."""
    draw = rng()
    site, score = sites(draw, 3000, 600)
    action = (draw.random(3000) < expit(1.3 * score - 1)).astype(int)
    reward = score * action + 0.3 * draw.normal(size=3000)
    log = cohorts.read(pandas.DataFrame({"x0": draw.random(3000), "x1": site, "action": action, "reward": reward}))
    gain = tabrl.evaluate(log, lambda state: 1).gain
    assert gain.low < np.mean(score * expit(1 - 1.3 * score)) < gain.high < 0


def test_a_trial_with_thin_categories_keeps_welchs_interval():
    """Fixed effects would widen it by 15%. With no stated probabilities, a tenth of such trials get them by chance."""
    draw = rng()
    tables = [cohorts.categorical((50,), 0, 0, 0).table(draw, 200) for _ in range(10)]
    ratios = [width(compared(cohorts.read(table)).gain) / welch_width(table) for table in tables]
    assert sum(ratio > 1.05 for ratio in ratios) <= 2


def test_stated_probabilities_need_no_fixed_effects():
    population = cohorts.categorical((50,), 2, 0.3, 0, as_text=False)
    table = population.table(rng(), 300)
    chance = population.propensity(table[["x0", "x1"]].to_numpy())
    assert has_fixed_effects(compared(cohorts.read(table)))
    table["probability"] = np.where(table.action, chance, 1 - chance)
    assert not has_fixed_effects(compared(cohorts.read(table)))


@pytest.mark.parametrize("rows_each", [1, 3])
def test_matched_pairs_get_the_paired_interval(rows_each):
    draw = rng()
    user = np.arange(400)
    reward = draw.normal(size=200)[user // 2] + 0.3 * draw.normal(size=400)
    table = pandas.DataFrame({"user": user, "x0": user // 2, "action": user % 2, "reward": reward})
    table = table.loc[table.index.repeat(rows_each)]
    table["x1"] = draw.random(len(table))
    gain = compared(cohorts.read(table, unit="user")).gain
    paired = stats.ttest_rel(reward[1::2], reward[::2]).confidence_interval()
    assert (gain.low, gain.high) == pytest.approx(tuple(paired), abs=0.008)


def test_an_action_that_its_category_decides_is_not_compared():
    draw = rng()
    site, score = sites(draw, 300, 100)
    table = {"x0": draw.random(300), "x1": site, "action": 1 * (score > 0), "reward": score + draw.normal(size=300)}
    log = cohorts.read(pandas.DataFrame(table))
    assert tabrl.evaluate(log, lambda state: 1).unsupported == pytest.approx(np.mean(score <= 0))
    assert not tabrl.train(log, seed=0).improved


def test_thin_categories_are_adjusted_for_over_several_steps():
    """Two visits, at one site. Treating costs 0.1, and at the first visit it adds 0.5 to the next x."""
    draw = rng()
    site, score = sites(draw, 4000, 1000)
    x = draw.standard_normal((4000, 2))
    action = np.empty((4000, 2), int)
    action[:, 0] = draw.random(4000) < expit(0.6 * score + 0.7 * x[:, 0])
    x[:, 1] += 0.5 * action[:, 0]
    action[:, 1] = draw.random(4000) < expit(0.6 * score + 0.7 * x[:, 1])
    reward = 0.4 * score[:, None] + 0.2 * x - 0.1 * action + 0.3 * draw.standard_normal(x.shape)
    table = {"x": x.ravel(), "site": site.repeat(2), "action": action.ravel(), "reward": reward.ravel()}
    table["episode"] = np.arange(8000) // 2
    log = tabrl.read_log(table, state=["x", "site"], bins={"x": 2}, ends="terminated")
    gain = compared(log, gamma=1).gain
    assert gain.low < -0.1 < gain.high < gain.low + 0.2


def test_a_partial_adjustment_goes_as_far_as_the_variance_allows():
    """The change is orthogonal to the residuals, and as long, so a share s raises their variance by s²."""
    before = np.array([1.0, 1, -1, -1])
    assert partial_adjustment_share(before, before + np.array([1, -1, 1, -1]), np.zeros(4, int), None) == pytest.approx(
        0.03**0.5
    )
    assert partial_adjustment_share(before, before / 2, np.zeros(4, int), None) == 1


def test_a_category_is_held_out_whole():
    table = cohorts.categorical((50,), 3, 1, 0).table(rng(), 200)
    models = evaluator_for(cohorts.read(table), 1, None, None, 0).adjustment.models
    assert table.assign(fold=models._outcome_models.fold).groupby("x1").fold.nunique().max() == 1


def test_a_partners_action_is_no_propensity():
    rows = np.arange(10)
    assert not _target_encoding(rows // 2, rows % 2, rows % 5).any()
    assert _target_encoding(rows // 2, rows // 2 % 2, rows % 5).all()


def test_large_categories_that_explain_half_the_variance_narrow_a_trials_interval():
    table = cohorts.categorical((30,), 0, 0.85, 0).table(rng(), 2000)
    assert width(compared(cohorts.read(table)).gain) < 0.8 * welch_width(table)
