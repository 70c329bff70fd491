"""Columns that would give a wrong result if they were ignored or misread."""

import numpy as np
import pandas
import pytest
from scipy.special import expit

import tabrl
from tabrl import TabrlError, read_log


def rng(seed=0):
    return np.random.default_rng(seed)


def effect(log):
    return tabrl.evaluate(log, lambda state: 1, baseline=lambda state: 0).gain


def launch(title, spell=lambda day: day, in_order=True):
    """Arm 1 is launched on day 30 and harms by 0.1, while all rewards rise by 0.5."""
    draw = rng()
    day = draw.integers(60, size=6000)
    action = (day >= 30) & (draw.random(6000) < 0.5)
    reward = 0.5 * (day >= 30) - 0.1 * action + 0.5 * draw.normal(size=6000)
    table = pandas.DataFrame({title: spell(day), "action": action.astype(int), "reward": reward})
    return table.iloc[np.argsort(day, kind="stable")] if in_order else table


def dates(day):
    return np.datetime64("2024-01-01") + day


@pytest.mark.parametrize(
    "table",
    [
        launch("day", in_order=False),
        launch("Week No", lambda day: day // 7, in_order=False),
        launch("jour"),
        launch("when", dates),
        launch("when", lambda day: dates(day).astype(str)),
    ],
)
def test_a_launch_is_not_credited_with_a_trend(table):
    log = read_log(table, bandit=True)
    result = tabrl.train(log)
    assert "is taken for the time" in log.summary() and not (result.improved and result.action(0) == 1)
    assert tabrl.train(read_log(table, bandit=True, time=False)).probabilities.tolist() == [[0, 1]]


@pytest.mark.parametrize("spell", [lambda day: day, dates])
def test_a_column_that_may_be_a_time_or_an_outcome_is_asked_about(spell):
    with pytest.raises(TabrlError, match=r'give time="jour".* time=False'):
        read_log(launch("jour", spell, in_order=False), bandit=True)


def test_an_outcome_is_not_taken_for_the_time_because_of_its_name():
    """Each week of a year, an event has a chance of 1% or 0.5%. The column holds its week, or else the last."""
    draw = rng()
    action = draw.integers(2, size=4000)
    week = np.minimum(draw.geometric(0.01 / (1 + action)), 52)
    with pytest.raises(TabrlError, match="If it is an outcome, give time=False"):
        read_log({"week": week, "action": action, "reward": week == 52}, bandit=True)


def users(rows=4000, each=20):
    draw = rng()
    user = np.arange(rows) // each
    reward = draw.normal(size=rows // each)[user] + draw.normal(size=rows)
    return pandas.DataFrame({"who": user, "action": draw.integers(2, size=rows // each)[user], "reward": reward})


@pytest.mark.parametrize("arrange", [lambda t: t, lambda t: t.sample(frac=1, random_state=0).astype({"who": str})])
def test_a_user_who_keeps_one_arm_is_the_unit(arrange):
    table = arrange(users())
    found = effect(read_log(table, bandit=True))
    assert found == effect(read_log(table, bandit=True, unit="who"))
    by_row = effect(read_log(table, bandit=True, unit=False, time=False))
    assert found.high - found.low > 2.5 * (by_row.high - by_row.low)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_long_file_is_sampled_throughout(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("tabrl.logs.reading.unnamed.MAX_ROWS", 1500)
    table = users(6000).assign(day=launch("day").day.to_numpy(), note="x")
    path = tmp_path / f"log{suffix}"
    table.to_csv(path, index=False) if suffix == ".csv" else table.to_parquet(path)
    log = read_log(path, bandit=True)
    assert (log.unit.tolist(), log.time.tolist()) == (table.who.tolist(), table.day.tolist())


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("order", ["id", "action", "visits"])
def test_the_other_columns_of_a_plain_trial_are_left_alone(seed, order):
    draw = rng(seed)
    action = draw.integers(2, size=3000)
    visits = draw.poisson(2 + 2 * action)
    plain = pandas.DataFrame({"action": action, "reward": visits + draw.normal(size=3000)})
    table = plain.assign(
        id=range(3000),
        visits=visits,
        age=draw.integers(18, 80, 3000),
        dose=action * draw.integers(1, 30, 3000),
        arm_name=np.where(action, "new", "old"),
        share=expit(visits - 3),
        weight=draw.integers(50, 100, 3000),
        notes=[{"a": {1}}] * 3000,
    ).sort_values(order, kind="stable")
    log = read_log(table.assign(row=range(3000)), bandit=True)
    assert log.unit is None and log.time is None


COUNTS = {"action": [0, 0, 1, 1], "reward": [0, 1, 0, 1]}


@pytest.mark.parametrize("title", ["count", "Anzahl"])
def test_a_table_of_counts_is_asked_about_and_then_weighted(title):
    table = COUNTS | {title: [9000, 1000, 8800, 1200]}
    with pytest.raises(TabrlError, match=f'weight="{title}"'):
        read_log(table, bandit=True)
    found = effect(read_log(table, bandit=True, weight=title))
    half = 1.96 * np.sqrt((0.1 * 0.9 + 0.12 * 0.88) / 10_000)
    assert (found.value, found.high - found.low) == (pytest.approx(0.02), pytest.approx(2 * half, rel=0.05))
    assert read_log(table, bandit=True, weight=False).n_steps == 4


def test_a_weight_counts_whole_episodes():
    table = {"episode": [1, 1, 2, 3], "state": list("ABAB"), "action": [0] * 4, "reward": [1, 2, 4, 8]}
    assert read_log(table | {"n": [2, 2, 0, 1]}, ends="terminated", weight="n").returns.tolist() == [3, 3, 8]
    for counts, message in (([2, 1, 1, 1], "changes within an episode"), ([1, 1, 0.5, 1], "row 2 .* is not a count")):
        with pytest.raises(TabrlError, match=message):
            read_log(table | {"n": counts}, ends="terminated", weight="n")
    with pytest.raises(TabrlError, match="GB of memory"):
        read_log(table | {"n": [1e15] * 4}, ends="terminated", weight="n")


def scored(seed, title, slope=0.25):
    """The column holds P(treat). Treating costs 0.1."""
    draw = rng(seed)
    x = draw.normal(size=2000)
    action = (draw.random(2000) < expit(slope * x)).astype(int)
    return {"action": action, "reward": 2 * x - 0.1 * action + draw.normal(size=2000), title: expit(slope * x)}


@pytest.mark.parametrize("seed", range(8))
def test_a_propensity_score_is_not_taken_for_the_actions_own_probability(seed):
    with pytest.raises(TabrlError, match='probability_of="1"'):
        read_log(scored(seed, "propensity_score"), bandit=True)
    table = scored(seed, "probability")
    table["probability"] = np.where(table["action"], table["probability"], 1 - table["probability"])
    assert read_log(table, bandit=True).probability.tolist() == table["probability"].tolist()


def test_a_probability_under_any_name_is_asked_about():
    table = scored(0, "e_hat", slope=1)
    with pytest.raises(TabrlError, match='probability="e_hat" and probability_of="1"'):
        read_log(table, bandit=True)
    found = effect(read_log(table, bandit=True, probability="e_hat", probability_of="1"))
    assert found.low < -0.1 < found.high
    assert read_log(table, bandit=True, probability=False).probability is None


def test_an_outcome_that_is_repeated_on_each_visit_is_asked_about():
    draw = rng()
    treated, cured = draw.integers(2, size=(2, 200))
    patient = np.repeat(np.arange(200), 2 + 2 * treated)
    table = {"episode": patient, "state": patient * 0, "action": treated[patient], "reward": cured[patient]}
    with pytest.raises(TabrlError, match=r'reward_on="episode".* reward_on="action"'):
        read_log(table, ends="terminated")
    assert read_log(table, ends="terminated", reward_on="episode").returns.tolist() == cured.tolist()
    assert read_log(table, ends="terminated", reward_on="action").reward.sum() == cured[patient].sum()
    assert read_log(table | {"reward": -treated[patient]}, ends="terminated").n_episodes == 200
    with pytest.raises(TabrlError, match="differs from the row before"):
        read_log(table | {"reward": np.arange(len(patient))}, ends="terminated", reward_on="episode")


def test_a_missing_outcome_has_two_ways_on():
    table = {"episode": [1, 1, 2, 2, 3], "state": [0] * 5, "action": [0] * 5, "reward": [1, 2, "NA", 4, None]}
    with pytest.raises(TabrlError, match=r'row 2 .* 2 in all.* missing_reward=0.* missing_reward="drop"'):
        read_log(table, ends="terminated")
    assert read_log(table, ends="terminated", missing_reward=-1).returns.tolist() == [3, 3, -1]
    assert read_log(table, ends="terminated", missing_reward="drop").returns.tolist() == [3]


def test_a_missing_label_is_a_state_of_its_own():
    table = {"ward": ["east", None, "east"], "age": [1, 2, ""], "action": list("abc"), "reward": [1, 2, 3]}
    result = tabrl.predict(read_log(table, state=["ward", "age"], bandit=True), None)
    assert [result.action(state) for state in [("east", 1), (None, 2), ("east", np.nan)]] == list("abc")
