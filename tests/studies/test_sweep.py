"""A sweep's numbers, against those that `train`, `predict` and `solve` give one at a time."""

import tracemalloc

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tabrl
from tabrl import TD, QLearning, Sarsa, TabrlError, grid, sweep, train
from tabrl.studies import batches, plan
from tabrl.training.request import Request

from helpers import examples, seeds

CLIFF, LAKE = "CliffWalking-v1", "FrozenLake-v1"
SETTINGS = grid([Sarsa, QLearning], alpha=[0.2, 0.6], epsilon=0.1)
TWO = SETTINGS[2:]
WALK = tabrl.envs.random_walk(5)
# From 0, two steps pay 1 and 3. From 1, one step pays 3.
TWO_STEPS = tabrl.MDP([[[(1, 1, 1, False)]], [[(1, 1, 3, True)]]])


@pytest.fixture(scope="module")
def study():
    return sweep(CLIFF, SETTINGS, episodes=60, runs=70, seed=3, keep=40)


@pytest.fixture(scope="module")
def returns():
    """Of twice the study's runs."""
    return np.array([train(CLIFF, one, episodes=60, runs=140, seed=3).returns for one in SETTINGS])


def student(sample, confidence=0.95):
    return sample.mean(), *stats.ttest_1samp(sample, 0).confidence_interval(confidence)


def test_the_table_has_each_settings_options_and_students_interval(study, returns):
    frame = study.to_frame(confidence=0.9)
    assert frame[["algorithm", "alpha", "epsilon"]].to_numpy().tolist() == [
        [name, alpha, 0.1] for name in ("Sarsa", "QLearning") for alpha in (0.2, 0.6)
    ]
    scores = returns[:, :70].mean(axis=2)
    np.testing.assert_allclose(study.scores, scores, rtol=1e-13)
    np.testing.assert_allclose(frame[["mean", "low", "high"]], [student(row, 0.9) for row in scores])
    assert (frame.runs == 70).all() and not frame.diverged.any() and (frame.note == "").all()


def test_curves_folded_from_batches_are_those_of_all_runs_at_once(study, returns):
    curve = study.curve(SETTINGS[1])
    np.testing.assert_array_equal(curve.x, range(1, 61))
    np.testing.assert_allclose(np.transpose(curve[1:]), [student(column) for column in returns[1, :70].T])
    np.testing.assert_array_equal(study.kept, returns[:, :40])


def test_differences_are_paired(study, returns):
    first, second = returns[:2, :70].mean(axis=2)
    expected = (first - second).mean(), *stats.ttest_rel(first, second).confidence_interval()
    np.testing.assert_allclose(study.difference(0, "Sarsa(alpha=0.6)"), expected)
    np.testing.assert_allclose(study.differences(1).loc[0, ["mean", "low", "high"]].astype(float), expected)
    assert study.differences()["mean"].max() == 0


def test_the_best_is_measured_again_on_the_next_runs(study, returns):
    winner, best = returns[:, :70].mean(axis=(1, 2)).argmax(), study.best()
    assert (best.algorithm, best.runs) == (SETTINGS[winner], range(70, 140))
    np.testing.assert_allclose((best.mean, best.low, best.high), student(returns[winner, 70:].mean(axis=1)))


@pytest.mark.interpreted
def test_choosing_among_equals_flatters_the_table_and_not_the_best():
    def coin(result):  # a fair one, which differs by setting and run
        numbers = range(result.origin.first_run, result.origin.first_run + len(result))
        return [np.random.default_rng([result.algorithm.initial, number]).normal() for number in numbers]

    study = sweep(TWO_STEPS, grid(TWO[0], initial=range(300)), episodes=1, runs=16, seed=0, measure=coin)
    assert study.to_frame()["mean"].max() > 2 / 4  # the standard error is 1/4
    assert study.best().low < 0 < study.best().high


@examples
@given(seeds, st.sampled_from(["episodes", "steps"]), st.integers(60, 400), st.integers(1, 9), st.integers(1, 70))
def test_no_way_of_cutting_up_the_work_changes_the_numbers(seed, unit, budget, runs, points):
    task = tabrl.envs.random_mdp(5, 2, termination=0.3, seed=seed)
    common = {unit: budget, "runs": runs, "seed": seed}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(plan.MAX_UNREAD, unit[:-1], 37 + seed % 900)
        patch.setattr(batches, "SLICE", 3000 + seed % 50_000)
        study = sweep(task, TWO[0], checkpoints=points, **common)
    result = train(task, TWO[0], **common)
    np.testing.assert_allclose(study.scores[0], np.nanmean(result.returns, axis=1))
    assert study.steps == result.steps.sum()
    np.testing.assert_allclose(
        study.curve(0)[: 2 if runs == 1 else 4], result.curve(points)[: 2 if runs == 1 else 4], atol=1e-12
    )


def test_listed_checkpoints_bin_the_returns(returns):
    curve = sweep(CLIFF, SETTINGS[0], episodes=60, runs=70, seed=3, checkpoints=[50, 10]).curve(0)
    assert curve.x.tolist() == [10, 50, 60]
    np.testing.assert_allclose(curve.mean, [part.mean() for part in np.split(returns[0, :70], [10, 50], axis=1)])


@pytest.mark.parametrize("unit", ["episodes", "steps"])
def test_value_is_the_greedy_policys_at_each_checkpoint(unit):
    rule = Sarsa(alpha=0.5, epsilon=0.8)
    study = sweep(LAKE, rule, runs=3, seed=1, gamma=0.9, measure="value", checkpoints=2, keep=3, **{unit: 3000})
    results = [train(LAKE, rule, runs=3, seed=1, gamma=0.9, **{unit: amount}) for amount in (1500, 3000)]
    expected = np.array([[tabrl.solve(LAKE, policy=result[run]).start_value for result in results] for run in range(3)])
    assert len(np.unique(expected)) > 3
    np.testing.assert_allclose(study.kept[0], expected)
    np.testing.assert_allclose(study.scores[0], expected.mean(axis=1))


@pytest.mark.interpreted
def test_rms_is_the_default_in_prediction_and_lower_is_better():
    settings = grid(TD, alpha=[0, 0.1], initial=0.5)
    study = sweep(WALK, settings, policy="uniform", gamma=1, episodes=30, runs=5, seed=2)
    v = tabrl.predict(WALK, "uniform", settings[1], gamma=1, episodes=30, runs=5, seed=2).v[:, 1:6]
    np.testing.assert_allclose(study.scores[0], np.sqrt(2 * (1 / 9 + 1 / 36) / 5))
    np.testing.assert_allclose(study.scores[1], np.sqrt(((v - np.arange(1, 6) / 6) ** 2).mean(axis=1)))
    assert study.best().algorithm == settings[1]


@pytest.mark.interpreted
def test_a_function_can_measure_the_passes_over_a_log():
    log = tabrl.Log([0], [0], [8.0], [0], [True])
    study = sweep(log, TD(alpha=0.5), policy="uniform", passes=3, runs=2, checkpoints=3, measure=lambda r: r.value(0))
    assert study.curve(0).mean.tolist() == [4, 6, 7]
    assert study.plot().get_xlabel() == "pass"


@pytest.mark.interpreted
def test_a_stepped_environment_gives_trains_numbers_whatever_the_workers():
    env = gymnasium.wrappers.TransformReward(gymnasium.make(LAKE), lambda reward: 2 * reward - 0.1)

    def total(result):
        return result.q.sum(axis=(1, 2))

    study = sweep(env, TWO, steps=300, runs=3, seed=5, workers=4, measure=total, checkpoints=[107, 300], keep=3)
    assert "stepped" in study.design.how
    np.testing.assert_array_equal(
        study.kept[..., 1], [total(train(env, one, steps=300, runs=3, seed=5)) for one in TWO]
    )


@pytest.mark.interpreted
def test_a_setting_that_diverges_is_marked_and_the_rest_go_on():
    wild, tame = grid(TD, lam=1, trace="accumulating", alpha=[1, 0.01])
    walk, common = tabrl.envs.random_walk(19), {"gamma": 1, "episodes": 10, "runs": 3, "seed": 0}
    with pytest.raises(tabrl.DivergedError):
        tabrl.predict(walk, "uniform", wild, **common)
    study = sweep(walk, [wild, tame], policy="uniform", **common)
    frame = study.to_frame()
    assert frame.diverged.tolist() == [True, False] and frame["mean"].isna().tolist() == [True, False]
    assert "accumulating traces" in frame.note[0] and "accumulating traces" in repr(study)
    assert study.best().algorithm == tame
    with pytest.raises(TabrlError, match=r"No setting has a score.*diverged"):
        sweep(walk, wild, policy="uniform", **common).best()


@pytest.mark.interpreted
def test_runs_that_finish_no_episode_are_not_quietly_dropped():
    task = tabrl.MDP([[[(1, 1, 1, False)]], [[(1, 1, 3, True)]]], start=[0.5, 0.5])
    lacking = (train(task, TWO[0], steps=1, runs=20, seed=0).episodes == 0).sum()
    row = sweep(task, TWO[0], steps=1, runs=20, seed=0).to_frame().iloc[0]
    assert 0 < lacking < 20 and np.isnan(row["mean"]) and row.note == f"{lacking} of 20 runs finished no episode."


def test_an_infinite_value_is_shown_and_explained():
    study = sweep(CLIFF, TWO, gamma=1, steps=1, runs=2, seed=0, measure="value")
    assert study.to_frame()["mean"].tolist() == [-np.inf] * 2
    assert "2 of 2 runs have no finite value" in repr(study)


@pytest.mark.interpreted
def test_one_run_has_a_mean_and_no_interval():
    row = sweep(TWO_STEPS, TWO, episodes=3, runs=1).to_frame().iloc[0]
    assert row["mean"] == 4 and np.isnan(row.low)


def test_all_settings_get_the_same_default_budget():
    settings = [TWO[0], tabrl.DynaQ(planning=999)]
    cheap, costly = (plan.Plan(TWO_STEPS, settings, Request(), None, None, [None], None, None).job(n) for n in (0, 1))
    assert cheap.budget == costly.budget


def test_memory_does_not_grow_with_runs_times_episodes():
    def peak(runs, episodes):
        tracemalloc.start()
        try:
            study = sweep(TWO_STEPS, TWO[0], episodes=episodes, runs=runs, workers=1)
            assert study.steps == 2 * runs * episodes and (study.scores == 4).all()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    sweep(TWO_STEPS, TWO[0], episodes=1000, runs=2000, workers=1)  # so that no compiling is traced
    # Their journals would take 160 MB.
    assert peak(10_000, 1000) < 40e6 and peak(1, 10**7) < 40e6


@pytest.mark.interpreted
@pytest.mark.parametrize(
    ("source", "settings", "options", "message"),
    [
        (CLIFF, [], {}, "number of settings"),
        (CLIFF, [TWO[0], Sarsa], {}, r"tabrl.Sarsa\(\)"),
        (CLIFF, [TWO[0], TD()], {"episodes": 10**12}, "Use it in predict"),
        (CLIFF, TWO, {"measure": "luck"}, "measure must be one of"),
        (CLIFF, TWO, {"measure": "rms"}, "Give policy"),
        (CLIFF, TD(), {"policy": "uniform", "measure": "return"}, "same whatever learns"),
        (CLIFF, TWO, {"episodes": 10, "checkpoints": [5, 11]}, "Each checkpoint must be .* 10, not 11"),
        (CLIFF, TWO, {"checkpoints": []}, "number of checkpoints"),
        (CLIFF, TWO, {"checkpoints": "all"}, "checkpoints must be"),
        (CLIFF, TWO, {"runs": 0}, "runs must be"),
        (CLIFF, grid(Sarsa, initial=range(1000)), {"runs": 10**9}, "GB of memory"),
        (CLIFF, TWO, {"episodes": 1, "runs": 2, "measure": lambda result: 1.0}, "one number for each run"),
        ("access_control", TWO, {"steps": 10**12, "measure": "return"}, "never ends"),
        (tabrl.discretize("CartPole-v1", 2, -1, 1), TWO, {"measure": "regret"}, "need a transition table"),
        (tabrl.Log([0], [0], [1.0], [0], [True]), TWO, {}, "A log has no exact values"),
    ],
)
def test_bad_sweeps_are_refused(source, settings, options, message):
    with pytest.raises(TabrlError, match=message):
        sweep(source, settings, **options)


def test_an_unknown_setting_is_refused(study):
    for setting in ("nothing", 4, Sarsa(), None):
        with pytest.raises(TabrlError, match="There is no setting"):
            study.curve(setting)


@pytest.mark.parametrize("unit", ["episodes", "steps"])
def test_a_measure_reads_the_episodes_up_to_its_checkpoint(unit):
    def total(result):
        return np.nansum(result.returns, axis=1) + result.episodes

    algorithm, call = tabrl.Sarsa(alpha=0.5, epsilon=0.1), {"runs": 40, "seed": 0, "max_steps": 30}
    study = tabrl.sweep("Taxi-v4", [algorithm], measure=total, checkpoints=[40, 90], keep=40, **{unit: 90}, **call)
    expected = [total(tabrl.train("Taxi-v4", algorithm, **{unit: amount}, **call)) for amount in (40, 90)]
    assert study.kept[0].T.tolist() == np.array(expected).tolist()


@pytest.mark.interpreted
def test_episodes_too_many_to_keep_are_an_error_only_if_they_are_read(monkeypatch):
    monkeypatch.setattr("tabrl.studies.trackers.MAX_KEPT_EPISODES", 5)
    settings, call = [tabrl.Sarsa(alpha=0.5, epsilon=0.1)], {"episodes": 9, "runs": 1, "max_steps": 3}
    assert tabrl.sweep("Taxi-v4", settings, measure=lambda result: result.steps, **call).scores.tolist() == [[27]]
    with pytest.raises(tabrl.TabrlError, match="up to 5, and this one has more"):
        tabrl.sweep("Taxi-v4", settings, measure=lambda result: result.returns.sum(axis=1), **call)
