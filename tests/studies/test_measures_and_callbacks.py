"""Reward per step, regret, several studies at once, callbacks and LaTeX."""

import numpy as np
import pytest

import tabrl

pytestmark = pytest.mark.interpreted

GREEDY = tabrl.QLearning(alpha=1, epsilon=0, initial=10)  # tries each arm until its value has fallen
ARMS = [[[(1, 0, 1, False)], [(1, 0, 3, False)]]]
ENDLESS, ONE_PULL = tabrl.MDP(ARMS), tabrl.MDP([[[(1, 0, 1, True)], [(1, 0, 3, True)]]])
CYCLE = tabrl.Simulator(lambda rng: 0, lambda t, a, rng: (t + 1, float(t), False), 1, 1, observe=lambda t: 0)


def test_a_task_that_never_ends_has_a_curve_and_a_score():
    result = tabrl.train(CYCLE, GREEDY, gamma=0, steps=1000, runs=2)
    np.testing.assert_allclose(result.curve(4).mean, [124.5, 374.5, 624.5, 874.5])
    assert "949.5 ± 0 per step" in result.summary() and result.plot().get_ylabel() == "reward per step"
    assert tabrl.train(CYCLE, resume=result[0], steps=1000).curve(2).mean.tolist() == [499.5, 1499.5]
    study = tabrl.sweep(CYCLE, GREEDY, gamma=0, steps=1000, checkpoints=4, runs=2)
    assert study.scores.tolist() == [[499.5] * 2] and study.curve(0).mean.tolist() == result.curve(4).mean.tolist()


@pytest.mark.parametrize("task, budget", [(ENDLESS, {"steps": 50}), (ONE_PULL, {"episodes": 50})])
def test_regret_is_the_one_pull_of_the_worse_arm(task, budget):
    study = tabrl.sweep(task, GREEDY, gamma=0, measure="regret", checkpoints=[2, 10], runs=3, **budget)
    np.testing.assert_allclose([*study.scores[0], *study.curve(0).mean], 2)
    assert "lower is better" in study.summary()
    assert tabrl.sweep(task, GREEDY, gamma=0, measure="reward", runs=3, **budget).scores[0, 0] == pytest.approx(
        148 / 50
    )


@pytest.mark.compiled
def test_several_sources_discounts_and_measures(tmp_path):
    settings, sources = tabrl.grid(tabrl.Sarsa, alpha=[0.1, 0.5], epsilon=0.1), ["CliffWalking-v1", "dyna_maze"]
    call = {"episodes": 30, "runs": 4, "out": tmp_path / "all.npz"}
    studies = tabrl.sweep(sources, settings, gamma=[0.9, 0.99], measure=["return", "regret"], seed=1, **call)
    alone = tabrl.sweep("CliffWalking-v1", settings, gamma=0.99, episodes=30, runs=4, seed=1)
    picked = studies.pick(source="CliffWalking-v1", gamma=0.99, measure="regret")
    np.testing.assert_allclose(picked.scores, 30 * (-13 - alone.scores))
    frame = studies.to_frame()
    assert len(frame) == 16 and list(frame)[:4] == ["source", "gamma", "measure", "setting"]
    again = tabrl.sweep(sources, settings, gamma=[0.9, 0.99], measure=["return", "regret"], **call)
    assert again.to_frame().equals(frame) and tabrl.load(tmp_path / "all-8.npz").gamma == 0.99
    studies.report(tmp_path / "all.html")
    assert (tmp_path / "all.html").read_text("utf-8").count("<h2>Scores") == 8 == len(studies.plot().axes)
    with pytest.raises(tabrl.TabrlError, match="4 studies have"):
        studies.pick(gamma=0.9)
    with pytest.raises(tabrl.TabrlError, match="as a dict, by name"):
        tabrl.sweep([ENDLESS, ONE_PULL], GREEDY, measure="reward", steps=5)


def test_measures_share_their_runs():
    taken = 0

    def step(state, action, rng):
        nonlocal taken
        taken += 1
        return 0, rng.random(), True

    source = tabrl.Simulator(lambda rng: 0, step, 1, 2)
    tabrl.sweep(source, GREEDY, measure=["return", "reward", lambda result: result.value(0)], episodes=50, runs=3)
    assert taken == 3 * 50


@pytest.mark.compiled
@pytest.mark.parametrize("budget", [{"episodes": 40}, {"steps": 900}])
def test_each_measure_gives_what_it_would_alone(budget, tmp_path):
    """Though they end at different checkpoints, and one was saved half done."""
    settings, measures = tabrl.grid(tabrl.Sarsa, alpha=[0.1, 0.5, 0.9], epsilon=0.1), ["value", "return", "regret"]
    call = budget | {"checkpoints": [5, 30], "runs": 20, "seed": 0, "keep": 2, "workers": 1}
    tabrl.sweep("CliffWalking-v1", settings, out=tmp_path / "s-2.npz", callback=lambda so_far: True, **call)
    studies = tabrl.sweep("CliffWalking-v1", settings, measure=measures, out=tmp_path / "s.npz", **call)
    for study, measure in zip(studies, measures, strict=True):
        alone = tabrl.sweep("CliffWalking-v1", settings, measure=measure, **call)
        assert study.steps == alone.steps and study.best().label == alone.best().label
        for read in (
            lambda one: one.scores,
            lambda one: one.kept,
            lambda one: one.curve(1),
            lambda one: one.best().mean,
        ):
            np.testing.assert_allclose(read(study), read(alone))


@pytest.mark.parametrize("algorithm", [tabrl.Sarsa(lam=0.9), None], ids=repr)
def test_a_callback_sees_the_run_and_stopping_changes_nothing(algorithm):
    seen, call = [], {"episodes": 100, "seed": 0}
    stopped = tabrl.train(
        "FrozenLake-v1", algorithm, callback=lambda so_far: seen.append(so_far) or len(seen) == 3, every=20, **call
    )
    assert [one.episodes for one in (*seen, stopped)] == [20, 40, 60, 60]
    whole = tabrl.train("FrozenLake-v1", algorithm, **call)
    np.testing.assert_array_equal(tabrl.train("FrozenLake-v1", resume=stopped).q, whole.q)
    np.testing.assert_array_equal(tabrl.train("FrozenLake-v1", resume=seen[0], episodes=80).q, whole.q)


def test_a_callback_stops_a_sweep():
    settings = tabrl.grid(tabrl.Sarsa, alpha=[0.1, 0.2, 0.3])
    study = tabrl.sweep("dyna_maze", settings, episodes=5, runs=2, workers=1, callback=lambda so_far: so_far.steps > 0)
    assert not study.complete and 0 < study.to_frame()["runs"].sum() < 6


def test_labels_are_rounded_as_far_as_they_stay_apart():
    def labels(alphas):
        return tabrl.sweep(ONE_PULL, tabrl.grid(tabrl.Sarsa, alpha=alphas), episodes=1, runs=1).labels

    assert labels([1 / 3, 0.1 + 0.2]) == ["alpha=0.3333", "alpha=0.3"]
    assert labels([0.123456, 0.123459]) == ["alpha=0.123456", "alpha=0.123459"]
    assert "start=0.6667," in labels([tabrl.Linear(2 / 3, 0), 0.1])[0]


def test_latex():
    settings = {r"[50% & \input{x}]": GREEDY, "alpha=1_a": tabrl.QLearning(alpha=0, epsilon=1)}
    study = tabrl.sweep(ONE_PULL, settings, episodes=50, runs=20, seed=0)
    best, other = study.to_latex().splitlines()[5:7]
    assert best.startswith(r"{[}50\% \& \textbackslash{}input\{x\}{]} & $\mathbf{2.960} \pm 0.000$")
    row = study.to_frame().iloc[1]
    assert other == rf"$\alpha$=1\_a & ${row['mean']:.3f} \pm {row['high'] - row['mean']:.3f}$ \\"


def test_stepped_runs_that_never_end_are_stepped_once_each():
    taken = 0

    def step(t, action, rng):
        nonlocal taken
        taken += 1
        return t + 1, t, False

    source = tabrl.Simulator(lambda rng: 0, step, 1, 1, lambda t: 0)
    result = tabrl.train(source, GREEDY, gamma=0, steps=1000, runs=3)
    assert taken == 3000 and result.curve(2).mean.tolist() == result[2].curve(2).mean.tolist() == [249.5, 749.5]
