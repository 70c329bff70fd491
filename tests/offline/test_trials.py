"""Logs of single decisions. benchmarks/log_trials.py measures these at length."""

import numpy as np
import pytest
from log_trials import adaptively_weighted
from scipy import stats
from simulated_trials import as_log, by_state, by_trait, by_user, drifting, randomised, thompson

import tabrl
from tabrl import Batch, TabrlError
from tabrl.offline.stats.association import p_value


def always(action):
    return lambda state: action


def lead(log, action=1, over=0):
    """Tables are far quicker than functions, which are asked 10,000 times to see that they draw nothing."""
    return tabrl.evaluate(log, dict.fromkeys(log.states, action), baseline=dict.fromkeys(log.states, over))


def logs(design, n):
    rng = np.random.default_rng(0)
    return [design(rng) for _ in range(n)]


def test_a_small_trial_with_a_plain_gain_is_found_on_every_seed():
    log = as_log([0] * 107, ["new"] * 55 + ["old"] * 52, [1] * 38 + [0] * 17 + [1] * 17 + [0] * 35)
    for seed in range(10):
        result = tabrl.train(log, seed=seed)
        assert (result.improved, result.action(0), result.estimate.value) == (True, "new", pytest.approx(38 / 55))
    assert tabrl.evaluate(log, result) == result.estimate


@pytest.mark.parametrize(("rows", "known"), [(3000, False), (300, False), (300, True)])
def test_irrelevant_states_do_not_hide_a_gain(rows, known):
    means = np.tile([0.4, 0.4 + 7 / np.sqrt(rows)], (50, 1))
    for trial in logs(randomised(means, rows, known=known), 5):
        result = tabrl.train(trial.log, seed=0)
        assert np.mean(result.policy == 1) > 0.9


def test_a_bad_arm_among_equals_is_dropped():
    log = as_log([0] * 500, np.repeat(range(5), 100), [0] * 70 + [1] * 30 + [0, 1] * 200)
    np.testing.assert_allclose(tabrl.train(log, seed=0).probabilities, [[0, 0.25, 0.25, 0.25, 0.25]])


def test_a_gain_that_differs_by_state_beats_the_best_single_action():
    (trial,) = logs(randomised(np.array([[0.2, 0.8], [0.2, 0.8], [0.7, 0.3]]), 3000), 1)
    result = tabrl.train(trial.log, seed=0)
    assert (result.policy.tolist(), result.estimate.episodes) == ([1, 1, 0], 1500)


def test_a_state_that_never_offers_an_action_does_not_get_it():
    log = logs(randomised(np.tile([0.2, 0.8], (60, 1)), 600), 1)[0].log
    frame = log.to_frame()
    frame.loc[frame.state < 2, ["state", "action"]] = 0
    assert tabrl.train(tabrl.read_log(frame), seed=0).probabilities[0].tolist() == [1, 0]


@pytest.mark.parametrize("states", [1, 30])
def test_the_interval_for_a_difference_is_welchs(states):
    log = logs(randomised(np.tile([0.0, 0.2], (states, 1)), 400, binary=False), 1)[0].log
    treated = log.layout.action[log.pair] == 1
    low, high = stats.ttest_ind(log.reward[treated], log.reward[~treated], equal_var=False).confidence_interval()
    gain = tabrl.evaluate(log, always(1), baseline=always(0)).gain
    assert gain.high - gain.low == pytest.approx(high - low, rel=0.1)
    assert gain.value == pytest.approx((low + high) / 2, abs=1e-9 if states == 1 else 0.15 * (high - low))
    over_log = tabrl.evaluate(log, always(1)).gain
    assert over_log.high - over_log.low == pytest.approx((high - low) * np.mean(~treated), rel=0.1)


def test_an_arm_with_no_success_may_still_have_some():
    log = as_log([0] * 400, [0] * 380 + [1] * 20, [1] * 20 + [0] * 380)
    assert tabrl.evaluate(log, always(1)).high > 0.08  # 20 failures have a chance of 19% at that rate


@pytest.mark.parametrize(
    "design",
    [
        drifting(8000, 0),
        drifting(8000, 0, 10, sudden=True),
        by_user(200, 20, 0),
        by_trait(2000, 0),
        by_state(600, 50, 0.3, 0),
    ],
    ids=["drift", "sudden drift", "by user", "by trait", "by state"],
)
def test_no_gain_is_found_where_there_is_none(design):
    trials = logs(design, 40)
    assert sum(tabrl.train(trial.log, seed=0).improved for trial in trials) <= 5
    gains = [lead(trial.log).gain for trial in trials]
    assert sum(gain.low <= 0 <= gain.high for gain in gains) >= 35


@pytest.mark.parametrize("algorithm", [Batch(), Batch(safe=False)])
@pytest.mark.parametrize("design", [by_trait(20_000, 0.1), drifting(40_000, -0.025)], ids=["by trait", "drift"])
def test_the_better_action_is_learned_where_plain_means_mislead(design, algorithm):
    (trial,) = logs(design, 1)
    best = trial.means.argmax()
    assert trial.log.to_frame().groupby("action").reward.mean().argmax() != best
    assert tabrl.train(trial.log, algorithm, seed=0).probabilities[0, best] == 1


def test_a_units_rows_stay_in_one_half():
    users = np.repeat(np.arange(40), 50)
    log = as_log(users % 2, np.arange(2000) % 2, users % 2 == np.arange(2000) % 2, unit=users)
    result = tabrl.train(log, seed=0)
    assert (result.improved, result.estimate.episodes) == (True, 1000)
    one = as_log([0] * 100, [0, 1] * 50, [0, 1, 1, 1] * 25, unit=[7] * 100)
    assert tabrl.evaluate(one, always(1)).low < 0.01


def test_the_summary_says_what_changes_most_first():
    states = ["rare"] * 400 + ["common"] * 1600
    actions = ["a", "b"] * 1000
    facts = tabrl.train(as_log(states, actions, [1, 0] * 200 + [0, 1] * 800), seed=0).facts()
    assert facts["changes"] == "in 2 of 2 states, which have 100% of the steps"
    assert facts["change 1"] == "in 'common' (80.0% of the steps), 'b' goes from 50% to 100%"
    assert facts["change 2"] == "in 'rare' (20.0% of the steps), 'a' goes from 50% to 100%"


def test_uniform_may_span_other_actions_in_each_state():
    log = as_log(["x", "x", "y", "y"] * 200, ["a", "b", "a", "c"] * 200, [1, 0, 1, 1] * 200)
    found = tabrl.evaluate(log, "uniform", actions={"x": ["a", "b"], "y": ["a", "c"]})
    assert (found.value, found.unsupported) == (pytest.approx(0.75), 0)
    assert found.high - found.low < 0.1


def frail_table(chances, rows=4000):
    """The column holds the chance of "treat" on every row. Treating adds 0.05."""
    rng = np.random.default_rng(0)
    frail = rng.random(rows) < 0.5
    chance = np.where(frail, *chances)
    treated = rng.random(rows) < chance
    reward = rng.random(rows) < np.where(frail, 0.2, 0.8) + 0.05 * treated
    return {"action": np.where(treated, "treat", "wait"), "reward": reward, "propensity_score": chance}


@pytest.mark.parametrize("chances", [(0.65, 0.35), (0.55, 0.45), (0.8, 0.8), (0.2, 0.2)])
def test_one_actions_probability_on_every_row_is_refused_until_it_is_named(chances):
    with pytest.raises(TabrlError, match="probability_of="):
        tabrl.train(tabrl.read_log(frail_table(chances), bandit=True))
    log = tabrl.read_log(frail_table(chances), bandit=True, probability_of="treat")
    gain = tabrl.evaluate(log, always("treat"), baseline=always("wait")).gain
    assert gain.low < 0.05 < gain.high < 0.15


@pytest.mark.parametrize(
    ("columns", "where"),
    [
        ({"state": [0] * 400, "probability": [1e-300] * 400}, "action . average"),
        ({"state": [0] * 200 + [1] * 200, "probability": [0.5] * 400}, "in state"),
        ({"state": [0] * 400, "probability": [0.5] * 400, "time": range(400)}, "in part of its time"),
    ],
)
def test_probabilities_inconsistent_with_the_actions_are_refused(columns, where):
    log = as_log(action=[0] * 190 + [1, 0] * 10 + [1] * 190, reward=[0, 1] * 200, **columns)
    with pytest.raises(TabrlError, match=where):
        tabrl.evaluate(log, always(1))


@pytest.mark.parametrize("shares", [[1 / 3, 2 / 3], [0.994, 0.006], [1 / 7] * 7])
def test_true_probabilities_pass_though_they_are_rounded(shares):
    action = np.random.default_rng(0).choice(len(shares), 400_000, p=shares)
    log = as_log(np.zeros_like(action), action, action, np.round(shares, 2)[action])
    assert log.behavior().origin == "the probability column"


@pytest.mark.parametrize("groups", [3, 100])
def test_the_test_of_association_keeps_its_level_in_thin_groups(groups):
    rng = np.random.default_rng(0)
    found = [p_value(rng.choice(3, 200, p=[0.1, 0.3, 0.6]), rng.integers(groups, size=200)) for _ in range(300)]
    assert 0.12 < np.mean(np.less(found, 0.2)) < 0.28
    assert np.mean(np.less(found, 0.01)) < 0.03


def test_in_large_groups_it_is_pearsons():
    outcome, group = np.random.default_rng(0).integers([3, 4], size=(20_000, 2)).T
    expected = stats.chi2_contingency(stats.contingency.crosstab(outcome, group).count).pvalue
    assert p_value(outcome, group) == pytest.approx(expected, abs=0.02)


def test_one_unlikely_action_does_not_discredit_true_probabilities():
    log = as_log([0] * 3000, [1] + [0] * 2999, [0, 1] * 1500, [1e-5] + [1 - 1e-5] * 2999)
    assert log.behavior().origin == "the probability column"


def test_a_lead_of_the_commoner_arm_is_found():
    log = as_log([0] * 2000, [0] * 100 + [1] * 1900, [1] * 30 + [0] * 70 + [0, 1] * 950)
    assert tabrl.train(log, seed=0).facts()["policy"].startswith("improved: always 1")


def test_thompson_sampling_gets_adaptive_weights():
    trials = logs(thompson(3000, (0.2, 0.27)), 20)
    gains = [lead(trial.log).gain for trial in trials]
    assert sum(gain.low > 0 for gain in gains) >= sum(map(adaptively_weighted, trials)) - 2 >= 6
    assert sum(gain.low < 0.07 < gain.high for gain in gains) >= 17
    log = trials[0].log
    first = log.layout.action[log.pair] == 0
    found = tabrl.evaluate(log, always(0), method="all")
    assert found.value == pytest.approx(np.average(log.reward[first], weights=log.probability[first] ** -0.5))
    assert found.methods["is"].value == pytest.approx(np.mean(first * log.reward / log.probability))


def test_probabilities_that_follow_the_rewards_get_no_adaptive_weights():
    """Sorted by the trait, the probabilities change as slowly as an adaptive experiment's do."""
    table = frail_table((0.9, 0.1), 20_000)
    order = np.argsort(table["propensity_score"], kind="stable")
    log = tabrl.read_log({name: x[order] for name, x in table.items()}, bandit=True, probability_of="treat")
    found = tabrl.evaluate(log, always("treat"))
    assert found.low < 0.55 < found.high and "adaptive" not in found.behavior


def test_an_estimate_is_not_on_the_edge_of_its_interval():
    for trial in logs(thompson(3000, (0.2, 0.3)), 15):
        shuffled = tabrl.read_log(trial.log.to_frame().sample(frac=1, random_state=0).drop(columns="episode"))
        found = lead(shuffled, 0, over=1)
        assert all(each.low < each.value < each.high for each in (found, found.gain))
