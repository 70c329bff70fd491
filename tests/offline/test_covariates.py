"""Logs with raw covariates. benchmarks/log_covariates.py measures these at length."""

import subprocess
import sys

import numpy as np
import pandas
import pytest
import simulated_cohorts as cohorts
from log_covariates import aipw_width, welch_width
from scipy.special import expit

import tabrl
from tabrl import Batch, TabrlError
from tabrl.policy_table import read_policy, write_policy


def rng(seed=0):
    return np.random.default_rng(seed)


def effect(log, **options):
    return tabrl.evaluate(log, lambda state: 1, baseline=lambda state: 0, **options).gain


def assert_near(estimate, truth):
    """Within three standard errors."""
    assert abs(estimate.value - truth) < 0.75 * (estimate.high - estimate.low)


@pytest.mark.parametrize(
    ("population", "rows", "options"),
    [
        (cohorts.linear(1, -0.05), 20_000, {"bins": 5}),
        (cohorts.linear(12, -0.05), 3000, {}),
        (cohorts.nonlinear(5, -0.05), 4000, {}),
        (cohorts.interacting(5, -0.05), 4000, {}),
        (cohorts.mostly_zeros(-0.1), 4000, {"bins": 4}),
        (cohorts.mostly_zeros(-0.1), 4000, {}),
        (cohorts.partly_missing(3, -0.05), 4000, {}),
        (cohorts.partly_missing(2, -0.05), 4000, {"bins": 3}),
    ],
)
def test_recorded_confounders_are_adjusted_for(population, rows, options):
    table = population.table(rng(), rows)
    log = cohorts.read(table, **options)
    found = effect(log)
    assert np.diff(table.groupby("action").reward.mean()) > 0.4
    assert_near(found, population.effect(np.zeros((1, 1))))
    assert found.high - found.low < 1.25 * aipw_width(population, table)
    result = tabrl.train(log)
    assert not result.improved or (result.policy == 0).all()
    assert "adjusted for x0" in result.summary()


def test_either_model_is_enough():
    """The true propensities are stated, but the covariate that the outcome needs is withheld."""
    population = cohorts.linear(2, 0.2)
    table = population.table(rng(), 8000)
    chance = population.propensity(table[["x0", "x1"]].to_numpy())
    table["probability"] = np.where(table.action, chance, 1 - chance)
    found = effect(cohorts.read(table.drop(columns="x1")))
    assert_near(found, 0.2)
    assert found.high - found.low < 0.25

    def behavior(state):
        treated = expit(1.5 * sum(state) / np.sqrt(2))
        return {0: 1 - treated, 1: treated}

    given = effect(cohorts.read(table.drop(columns="probability")), behavior=behavior, method="is")
    assert given.value == pytest.approx(np.mean((2 * table.action - 1) * table.reward / table.probability))


def test_covariates_do_not_explain_away_the_differences_between_units():
    """100 users with 20 rows each, whose covariates, action and level are their own. Nothing predicts the level."""
    draw = rng()
    users = cohorts.trial(5, 0).table(draw, 100)
    table = users.loc[users.index.repeat(20)].rename_axis("user").reset_index()
    table["reward"] += 0.1 * draw.normal(size=2000)
    found = effect(cohorts.read(table, unit="user"))
    assert (found.high - found.low) / welch_width(users) == pytest.approx(1, abs=0.1)


def test_a_column_of_many_labels_is_adjusted_for():
    draw = rng()
    site = draw.integers(60, size=6000)
    level = draw.standard_normal(60)[site]
    action = (draw.random(6000) < expit(level)).astype(int)
    table = {"x0": draw.random(6000), "action": action, "reward": level + draw.standard_normal(6000)}
    for column in (site, [f"site {number}" for number in site]):
        found = effect(cohorts.read(pandas.DataFrame(table | {"x1": column})))
        assert_near(found, 0)
        assert found.high - found.low < 0.16


@pytest.mark.parametrize(("explained", "options", "most"), [(0, {}, 1.05), (0, {"bins": 4}, 1.05), (0.5, {}, 0.8)])
def test_covariates_never_widen_a_trials_interval(explained, options, most):
    table = cohorts.trial(7, 0.3, explained).table(rng(), 2000)
    found = effect(cohorts.read(table, **options))
    assert 0.95 * np.sqrt(1 - explained) < (found.high - found.low) / welch_width(table) < most
    assert_near(found, 0.3)


@pytest.fixture(scope="module")
def imbalanced():
    """Two of 200 small trials whose actions the covariates predict by chance: by joint thresholds, and linearly."""
    draw = rng()
    tables = [cohorts.trial(20, -0.01).table(draw, 200) for _ in range(151)]
    return tables[23], tables[150]


def test_a_chance_imbalance_does_not_widen_a_trials_interval(imbalanced):
    for table in imbalanced:
        found = effect(cohorts.read(table))
        assert found.high - found.low < 1.05 * welch_width(table)


def test_an_imbalance_that_predicts_the_reward_is_taken_for_confounding(imbalanced):
    table = imbalanced[1]
    x = table.filter(like="x")
    imbalance = x[table.action == 1].mean() - x[table.action == 0].mean()
    log = cohorts.read(table.assign(reward=table.reward + x @ imbalance))
    assert tabrl.evaluate(log, lambda state: 1).behavior == "a model of the covariates"


def test_a_slope_that_fits_only_the_common_arm_does_not_widen_the_rare_ones_interval():
    """Too few rows are treated to show that their rewards have a slope of their own, which is 0."""
    draw = rng()
    x = draw.standard_normal(1000)
    action = (np.arange(1000) < 15).astype(int)
    table = pandas.DataFrame({"x": x, "action": action, "reward": np.where(action, 0.1, 1) * draw.normal(size=1000)})
    table["reward"] += 0.4 * x * (1 - action)
    adjusted = effect(cohorts.read(table))
    plain = effect(tabrl.read_log(table.drop(columns="x"), bandit=True))
    assert adjusted.high - adjusted.low < 1.05 * (plain.high - plain.low)


@pytest.fixture(scope="module")
def modified():
    table = cohorts.modified().table(rng(), 4000)
    log = cohorts.read(table)
    return table, log, tabrl.train(log, seed=0)


def test_a_tree_finds_the_covariate_that_modifies_the_effect(modified):
    _, log, result = modified
    (split,) = result.stored_policy.tree.splits
    assert (result.improved, split.part, result.estimate.episodes) == (True, 3, 2000) and abs(split.threshold) < 0.15
    assert result.facts()["rule 1"] == f"if x3 < {split.threshold:g}: 0"
    assert result.estimate.gain.low < 0.25 < result.estimate.gain.high
    assert tabrl.evaluate(log, result) == result.estimate
    state = dict.fromkeys([f"x{at}" for at in range(8)], 1.0)
    assert [result.action(state), result.action(-np.ones(8)), result.action((1.0,) * 8, legal=[0])] == [1, 0, 0]
    assert result.value(state, 1) - result.value(state, 0) == pytest.approx(0.5, abs=0.15)
    with pytest.raises(TabrlError, match=r"states of \(x0, x1"):
        result.action((1.0, 2.0))


def test_a_tree_is_saved_whole_and_acts_on_a_new_log(modified, tmp_path):
    table, _, result = modified
    result.save(tmp_path / "tree.npz")
    again = tabrl.load(tmp_path / "tree.npz")
    assert again.summary() == result.summary()
    pandas.testing.assert_frame_equal(again.policy_frame(), result.policy_frame())
    later = cohorts.modified().table(rng(1), 1000)
    expected = tabrl.evaluate(cohorts.read(later), lambda state: result.action(state))
    assert tabrl.evaluate(cohorts.read(later), again) == expected
    assert tabrl.evaluate(cohorts.read(later[later.columns[::-1]]), again).value == pytest.approx(expected.value)
    with pytest.raises(TabrlError, match="shares rows"):
        tabrl.evaluate(cohorts.read(table[::-2]), again)


def test_a_tree_fitted_on_all_rows_is_judged_on_held_out_ones(modified):
    _, log, _ = modified
    result = tabrl.train(log, Batch(safe=False), seed=0)
    assert tabrl.evaluate(log, result) == result.estimate and result.estimate.episodes == 2000


def test_with_bins_a_tree_splits_only_at_their_edges(modified, tmp_path):
    table = modified[0]
    log = tabrl.read_log(table, state=["x1", "x2", "x3"], bandit=True, bins=[-1, -0.5, 0.2, 0.5, 1])
    result = tabrl.train(log, seed=0)
    assert [split.threshold for split in result.stored_policy.tree.splits] == [0.2]
    assert result.states == log.states and result.action((9, -9, 0.1)) == 0
    write_policy(result, tmp_path / "policy.csv")
    assert tabrl.evaluate(log, read_policy(tmp_path / "policy.csv")) == result.estimate


def test_a_table_is_kept_where_each_bin_has_its_own_best_action():
    draw = rng()
    x, action = draw.uniform(0, 20, 6000), draw.integers(2, size=6000)
    table = pandas.DataFrame({"x": x, "action": action, "reward": (action == x // 1 % 2) + draw.normal(size=6000)})
    result = tabrl.train(cohorts.read(table, bins=list(range(1, 20))), seed=0)
    assert [result.action(x + 0.5) for x in range(20)] == [0, 1] * 10


def test_a_tree_asks_about_labels_and_missing_values():
    draw = rng()
    ward = draw.choice(["east", "west", "north"], 4000)
    age = np.where(draw.random(4000) < 0.3, np.nan, draw.uniform(20, 80, 4000))
    action = draw.integers(2, size=4000)
    reward = (action == ((ward == "west") | np.isnan(age))) + 0.5 * draw.normal(size=4000)
    log = cohorts.read(pandas.DataFrame({"x0": age, "x1": ward, "action": action, "reward": reward}))
    result = tabrl.train(log, seed=0)
    states = [(50, "east"), (50, "west"), (None, "east"), (np.nan, "north"), (90, "a new ward")]
    assert [result.action(state) for state in states] == [0, 1, 1, 1, 0]
    assert "x0 is known" in result.summary() and "x1 != 'west'" in result.summary()


def test_without_a_gain_the_rules_follow_the_logging_policy():
    log = cohorts.linear(1, 0).log(rng(1), 2000)
    result = tabrl.train(log, seed=0)
    assert (result.improved, result.action(-2), result.action(2)) == (False, 0, 1)
    assert tabrl.evaluate(log, result) == result.estimate == tabrl.evaluate(log, None)


def test_where_an_action_is_never_taken_nothing_is_extrapolated():
    """Above 1 nobody is treated, and there treatment would cost 3. Elsewhere it adds 0.3."""
    draw = rng()
    x = draw.standard_normal(4000)
    action = ((draw.random(4000) < 0.5) & (x < 1)).astype(int)
    log = cohorts.read(pandas.DataFrame({"x": x, "action": action, "reward": 0.3 * action + draw.normal(size=4000)}))
    found = tabrl.evaluate(log, lambda state: 1)
    assert found.low < 0.84 * 0.3 - 0.16 * 3 and found.unsupported == pytest.approx(0.16, abs=0.04)
    assert "poor overlap" in found.summary()
    result = tabrl.train(log, seed=0)
    assert (result.improved, result.action(0), result.action(1.5)) == (True, 1, 0)


def test_a_function_gets_raw_values_on_a_binned_log():
    draw = rng()
    age, action = draw.uniform(20, 80, 2000), draw.integers(2, size=2000)
    table = pandas.DataFrame({"x": age, "action": action, "reward": action == (age > 50)})
    log = cohorts.read(table, bins=[30, 65])
    assert tabrl.evaluate(log, lambda age: int(age > 50)).value == pytest.approx(1, abs=0.01)
    by_label = tabrl.evaluate(log, lambda age: int(age == "[65, inf)"))
    assert by_label == tabrl.evaluate(log, {"[-inf, 30)": 0, "[30, 65)": 0, "[65, inf)": 1})
    assert tabrl.predict(log, lambda age: int(age >= 65)).value(70) == pytest.approx(1)
    with pytest.raises(TabrlError, match="differently within one bin"):
        tabrl.predict(log, lambda age: int(age > 50))


def visits(draw, patients):
    """Two visits. Each scores x, which makes treatment likelier. Treating costs 0.1, and adds 0.05 to the next x."""
    x = np.empty((patients, 2))
    action = np.empty((patients, 2), int)
    x[:, 0] = draw.standard_normal(patients)
    action[:, 0] = draw.random(patients) < expit(x[:, 0])
    x[:, 1] = 0.5 * x[:, 0] + 0.05 * action[:, 0] + draw.standard_normal(patients)
    action[:, 1] = draw.random(patients) < expit(x[:, 1])
    columns = {"state": x, "action": action, "reward": x - 0.1 * action + 0.3 * draw.standard_normal(x.shape)}
    table = {name: column.ravel() for name, column in columns.items()} | {"episode": np.arange(2 * patients) // 2}
    return tabrl.read_log(table, bins=2, ends="terminated")


def test_episodes_of_several_steps_are_adjusted_too():
    log = visits(rng(), 10_000)
    found = tabrl.evaluate(log, lambda x: 1, gamma=1, method="all")
    assert [found.methods[method].value for method in ("dr", "wdr", "model")] == pytest.approx([-0.15] * 3, abs=0.05)
    assert found.low < -0.15 < found.high < found.low + 0.2 and "adjusted for state" in found.summary()
    assert (tabrl.train(log, Batch(safe=False), gamma=1).policy == 0).all()


def test_what_needs_a_table_says_so(modified):
    for use in (tabrl.predict, lambda log: tabrl.train(log, tabrl.QLearning())):
        with pytest.raises(TabrlError, match=r"needs a table of states.* bins="):
            use(modified[1])


def test_scikit_learn_is_not_imported_for_a_plain_log():
    table = {"action": [0, 1] * 20, "reward": [0, 1] * 20}
    code = f"import sys, tabrl; tabrl.train(tabrl.read_log({table}, bandit=True)); assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("state", ["age", "plan"])
def test_a_misspelled_action_is_named(state):
    columns = {"age": rng().normal(size=200), "plan": ["a", "b"] * 100, "action": ["Call", "Call", "Wait", "Wait"] * 50}
    log = tabrl.read_log(pandas.DataFrame(columns | {"reward": rng(1).random(200)}), state=state, bandit=True)
    assert "action 'call', which is nowhere in the log" in str(tabrl.evaluate(log, lambda state: "call"))
    assert "nowhere" not in str(tabrl.evaluate(log, lambda state: "Call"))
