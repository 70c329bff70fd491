"""A learned policy meets another log: one that shares its rows, or whose measurements are in other bins."""

from functools import cache

import numpy as np
import pandas
import pytest

import tabrl
from tabrl import Batch, TabrlError
from tabrl.policy_table import read_policy, write_policy


def noise(seed, rows=40_000, binary=True, states=200):
    rng = np.random.default_rng(seed)
    state, action = rng.integers([states, 5], size=(rows, 2)).T
    return pandas.DataFrame({"state": state, "action": action, "reward": rng.random(rows).round(0 if binary else 9)})


def read(frame, **options):
    return tabrl.read_log(frame, bandit=True, **options)


CHANGES = {
    "re-sorted": lambda frame, more: frame.sort_values(["action", "reward"]),
    "less a row": lambda frame, more: frame[1:],
    "a third of it": lambda frame, more: frame[::3],
    "doubled and shuffled": lambda frame, more: pandas.concat([frame, more(40_000)]).sample(frac=1, random_state=0),
    "grown twenty times": lambda frame, more: pandas.concat([frame, more(800_000)]),
}


@cache
def trained_on_noise(binary):
    return tabrl.train(read(noise(0, binary=binary)), Batch(safe=False), seed=0)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("change", CHANGES)
def test_a_log_that_shares_rows_is_refused(change, binary):
    frame = noise(0, binary=binary)
    result = trained_on_noise(binary=binary)
    with pytest.raises(TabrlError, match="shares rows"):
        tabrl.evaluate(read(CHANGES[change](frame, lambda rows: noise(1, rows, binary))), result)


@pytest.mark.interpreted
def test_however_the_policy_was_learned_and_kept(tmp_path):
    frame = noise(0, 4000, states=20)
    result = tabrl.train(read(frame), Batch(safe=False), seed=0)
    result.save(tmp_path / "result.npz")
    write_policy(result, tmp_path / "policy.csv")
    replayed = tabrl.train(read(frame), tabrl.QLearning(), passes=1, seed=0)
    for policy in (tabrl.load(tmp_path / "result.npz"), read_policy(tmp_path / "policy.csv"), replayed):
        for use in (tabrl.evaluate, tabrl.predict, lambda log, policy: tabrl.evaluate(log, "uniform", baseline=policy)):
            with pytest.raises(TabrlError, match="shares rows"):
                use(read(frame[::-1]), policy)


@pytest.mark.parametrize(("rows", "states", "binary"), [(50, 1, True), (600, 60, True), (2000, 10, False)])
def test_fresh_logs_are_not_taken_for_it(rows, states, binary):
    sketch = read(noise(0, rows, binary, states)).sketch
    assert not any(read(noise(seed, rows * (1 + seed % 3), binary, states)).overlaps(sketch) for seed in range(1, 60))


def patients(seed, decimals):
    """Treatment cures those of 50 and over, and waiting cures the rest."""
    rng = np.random.default_rng(seed)
    age = rng.uniform(20, 80, 2000).round(decimals)
    treated = rng.random(2000) < 0.5
    cured = rng.random(2000) < np.where(treated == (age >= 50), 0.8, 0.2)
    ward = rng.choice(["east", "west"], 2000)
    return pandas.DataFrame({"age": age, "ward": ward, "action": np.where(treated, "treat", "wait"), "reward": cured})


@pytest.mark.parametrize("decimals", [0, 4])
def test_bins_stay_with_the_policy(tmp_path, decimals):
    columns = {"state": ["age", "ward"]}
    tabrl.train(read(patients(0, decimals), **columns, bins=4), seed=0).save(tmp_path / "result.npz")
    result = tabrl.load(tmp_path / "result.npz")
    assert [result.action((age, "east")) for age in (-5, 31.5, 70, 200)] == ["wait", "wait", "treat", "treat"]
    write_policy(result, tmp_path / "policy.csv")
    later = patients(1, decimals)
    expected = tabrl.evaluate(read(later, **columns, bins=result), result)
    assert expected.low < 0.8 < expected.high + 0.02 < 0.87
    for policy in (result, read_policy(tmp_path / "policy.csv")):
        assert tabrl.evaluate(read(later, **columns, bins=7), policy).value == pytest.approx(expected.value)
        raw = tabrl.evaluate(read(later, **columns, exact_labels=True), policy)
        assert (raw.low, raw.high) == pytest.approx((expected.low, expected.high), abs=0.01)


def test_an_edge_belongs_to_the_bin_above_it():
    log = read({"state": [0.1, 2 / 3, 0.9], "action": list("abc"), "reward": [0] * 3}, bins=[2 / 3, 0.8])
    result = tabrl.predict(log, None)
    assert [result.action(x) for x in (0.666, 2 / 3, 0.8)] == ["a", "b", "c"]
    assert result.action("unknown", default="none") == "none"


@pytest.mark.parametrize("change", [lambda r: r.round(2), lambda r: r - 0.001, lambda r: 5 - 3 * r])
def test_the_same_rows_with_rewards_rounded_or_rescaled_are_refused(change):
    frame = noise(0, binary=False)
    result = trained_on_noise(binary=False)
    with pytest.raises(TabrlError, match="shares rows"):
        tabrl.evaluate(read(frame.assign(reward=change(frame.reward))), result)


@pytest.mark.parametrize("seed", range(5))
def test_a_new_trial_of_the_same_design_is_fresh(seed):
    """Some pairs nearly always pay, and others nearly never, so its rewards do agree with the first trial's."""
    design = noise(seed, 4000, states=20)
    rng = np.random.default_rng(seed + 100)
    chance = np.where((design.state + design.action) % 2, 0.95, 0.05)
    first, second = (read(design.assign(reward=rng.random(4000) < chance)) for _ in range(2))
    assert tabrl.evaluate(second, tabrl.train(first)).episodes == 4000


def test_other_units_would_give_another_held_out_half():
    frame = noise(0, 4000, states=4).assign(user=np.arange(4000) // 2)
    frame["reward"] += frame.action == frame.state
    plain = read(frame)
    by_user = read(frame, unit="user")
    for own, other in ((plain, by_user), (by_user, plain)):
        result = tabrl.train(own)
        assert tabrl.evaluate(own, result).episodes == 2000
        with pytest.raises(TabrlError, match="other units"):
            tabrl.evaluate(other, result)


def test_a_policy_and_a_baseline_in_different_bins():
    def by_age(seed, edges):
        return read(noise(seed, 4000).rename(columns={"state": "age"}), state="age", bins={"age": edges})

    policy, baseline = (tabrl.train(by_age(0, edges), Batch(safe=False)) for edges in ([18, 65], [18, 40, 65]))
    with pytest.raises(TabrlError, match="different bins"):
        tabrl.evaluate(by_age(1, [18, 65]), policy, baseline=baseline)


@pytest.mark.filterwarnings("error")
def test_never_one_action_is_evaluated_on_all_rows_also_by_the_model():
    rng = np.random.default_rng(0)
    state = rng.integers(5, size=6000)
    action = np.where(state == 0, 0, rng.integers(3, size=6000))
    log = read({"state": state, "action": action, "reward": rng.normal(size=6000) - 0.15 * (action == 0)})
    result = tabrl.train(log, seed=0)
    assert "never 0" in result.summary() and tabrl.evaluate(log, result, markov=True).episodes == 6000
