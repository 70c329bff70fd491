"""A learned policy meets another log: one that shares its rows, or whose measurements are in other bins."""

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


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("change", CHANGES)
def test_a_log_that_shares_rows_is_refused(change, binary):
    frame = noise(0, binary=binary)
    result = tabrl.train(read(frame), Batch(safe=False), seed=0)
    with pytest.raises(TabrlError, match="shares rows"):
        tabrl.evaluate(read(CHANGES[change](frame, lambda rows: noise(1, rows, binary))), result)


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
    age, treated = rng.uniform(20, 80, 2000).round(decimals), rng.random(2000) < 0.5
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
