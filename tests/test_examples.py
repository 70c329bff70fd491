"""The textbook's experiments give the published numbers.

Exact references come from dynamic programming. Simulated ones come from a plain implementation of the experiment, and
are taken to have a standard error no larger than ours.
"""

import importlib
import runpy
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import tabrl

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def example(monkeypatch, one_run_at_a_time):
    monkeypatch.syspath_prepend(EXAMPLES)

    def run(name, **smaller):
        module = importlib.import_module(name)
        module.draw(found := module.run(**smaller))
        return found

    with matplotlib.rc_context():  # the scripts set a style
        yield run


def assert_near(sample, reference, *, simulated_to=None):
    """Within four standard errors, and for a simulated reference, its last digit."""
    error = np.std(sample, ddof=1) / np.sqrt(len(sample))
    tolerance = 4 * error if simulated_to is None else 4 * np.sqrt(2) * error + simulated_to / 2
    assert np.mean(sample) == pytest.approx(reference, abs=tolerance)


def test_a_script_saves_its_picture(example, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["script", str(tmp_path)])
    runpy.run_path(str(EXAMPLES / "example_6_5_windy_gridworld.py"), run_name="__main__")
    assert (tmp_path / "example_6_5_windy_gridworld.png").read_bytes().startswith(b"\x89PNG")


def test_figure_5_1_sticking_on_20(example):
    result = example("figure_5_1_blackjack_values")[-1]
    assert_near(result.returns, -0.350111)
    exact, seen = tabrl.solve("blackjack", gamma=1, policy=result), result.visits.sum(axis=1)
    assert (np.abs(result.v - exact.v) * np.sqrt(seen) < 4.5).all()  # a return's deviation is at most 1


def test_figure_5_2_exploring_starts_find_the_best_policy(example):
    learned, exact = example("figure_5_2_blackjack_policy", episodes=3_000_000).values()
    assert exact.start_value == pytest.approx(-0.043113, abs=1e-6)
    # Each pair has at least 5,000 returns, so a gap of 0.08 is four standard errors of a difference.
    clear = np.ptp(exact.q, axis=1) > 0.08
    assert clear.sum() > 200 and (learned.policy == exact.policy)[clear].all()


def test_figure_5_3_weighted_sampling_starts_better_and_both_converge(example):
    study = example("figure_5_3_importance_sampling")
    ordinary, weighted = study.curve("importance='ordinary'"), study.curve("importance='weighted'")
    assert weighted.high[0] < ordinary.low[0] and max(ordinary.high[-1], weighted.high[-1]) < 0.005
    task = tabrl.envs.blackjack(start=(13, 2, 1))
    common = {"behavior": "uniform", "gamma": 1, "episodes": 10_000, "runs": 100, "seed": 0}
    assert_near(
        tabrl.predict(task, lambda s: int(s[0] < 20), study.algorithms[0], **common).value((13, 2, 1)), -0.277204
    )


def test_figure_5_4_only_weighted_sampling_settles(example):
    weighted = example("figure_5_4_infinite_variance", episodes=10_000, importance="weighted").kept[0]
    assert np.isin(weighted, [0, 1]).all() and (np.diff(weighted) >= 0).all() and (weighted[:, -1] == 1).all()
    assert np.ptp(example("figure_5_4_infinite_variance", episodes=10_000).kept[0, :, -1]) > 0.1


def test_example_6_2_td_beats_monte_carlo(example):
    study, _ = example("example_6_2_random_walk")
    assert [study.curve(row).mean[0] for row in range(7)] == pytest.approx([0.235702] * 7, abs=1e-6)
    assert all(study.difference(td, monte_carlo).high < 0 for td in range(3) for monte_carlo in range(3, 7))


def test_figure_6_2_batch_td_beats_batch_monte_carlo(example):
    td, monte_carlo = example("figure_6_2_batch_training", episodes=20).values()
    np.testing.assert_allclose(td[0], monte_carlo[0])  # one episode has one return, which both give to all its states
    gap = (monte_carlo - td)[1:].mean(axis=0)
    assert gap.mean() > 4 * gap.std(ddof=1) / np.sqrt(len(gap))


def test_example_6_5_sarsa_nears_the_shortest_path(example):
    assert tabrl.solve("windy_gridworld", gamma=1).start_value == pytest.approx(-15)
    assert tabrl.solve(tabrl.envs.windy_gridworld(kings=True), gamma=1).start_value == pytest.approx(-7)
    lengths = example("example_6_5_windy_gridworld").lengths
    assert lengths.min() >= 15 and np.median(lengths[-20:]) < 25 < lengths[:20].min()


def test_example_6_6_returns_on_the_cliff(example):
    settings = example("example_6_6_cliff_walking").algorithms
    study = tabrl.sweep("CliffWalking-v1", settings, gamma=1, episodes=500, checkpoints=5, runs=300, keep=300, seed=0)
    for last_100, reference in zip(study.kept[..., -1], (-27.5, -50.2, -20.8), strict=True):
        assert_near(last_100, reference, simulated_to=0.1)
    assert study.curve("ExpectedSarsa").low[-1] < -20.707677  # nothing that explores this much can do better


def test_figure_6_3_interim_returns(example):
    study = example("figure_6_3_step_sizes", runs=300)
    for name, reference in (("ExpectedSarsa", -55.9), ("Sarsa", -71.8), ("QLearning", -80.5)):
        assert_near(study.scores[study.position(f"{name}(alpha=0.5)")], reference, simulated_to=0.1)


def test_figure_6_5_maximization_bias(example):
    single, double = example("figure_6_5_maximization_bias").values()
    for share, reference in ((single.max(), 0.94), (single[-1], 0.13), (double[-1], 0.07)):
        assert_near(np.arange(10_000) < share * 10_000, reference, simulated_to=0.01)


@pytest.mark.parametrize(
    ("name", "option", "best", "reference", "digit"),
    [("figure_7_2_n_step_td", "n", 4, 0.27, 0.01), ("figure_12_3_lambda_return", "lam", 0.8, 0.255, 0.005)],
)
def test_figures_7_2_and_12_3_a_middling_look_ahead_is_best(example, name, option, best, reference, digit):
    study = example(name)
    frame, winner = study.to_frame(), study.ranking()[0]
    np.testing.assert_allclose(frame["mean"][frame.alpha == 0], 0.547723, atol=1e-6)
    assert frame[option][winner] == best
    assert_near(study.scores[winner], reference, simulated_to=digit)


def test_figure_12_6_accumulating_traces_are_as_good_until_they_diverge(example):
    study = example("figure_12_6_td_lambda")
    frame = study.to_frame()
    assert_near(study.scores[study.ranking()[0]], 0.255, simulated_to=0.005)
    assert frame.diverged.iloc[-1] and not frame.diverged[frame.lam <= 0.4].any()


def test_figure_8_2_planning_finds_the_way_sooner(example):
    assert tabrl.solve("dyna_maze", gamma=0.95).start_value == pytest.approx(0.95**13)
    lengths = [result.lengths for result in example("figure_8_2_dyna_maze")]
    assert min(one.min() for one in lengths) == 14
    none, some, much = (np.argmax(one.mean(axis=0) < 30) for one in lengths)
    assert much <= 3 and much < some < 10 < none


def test_easy21(example):
    learned, final, _, linear = example("easy21")
    assert tabrl.solve("easy21", gamma=1).start_value == pytest.approx(0.063076, abs=1e-6)
    # This ε tries the action that looks worse only a few hundred times, so near ties stay wrong. Still, the policy
    # comes nine tenths of the way from the uniform one's value to the best.
    assert tabrl.solve("easy21", policy=learned).start_value > 0.1 * -0.101316 + 0.9 * 0.063076
    assert final.difference("lam=1", "lam=0").low > 0
    assert 0.06 < linear.to_frame()["mean"].min() < linear.to_frame()["mean"].max() < 0.09


def test_figure_9_1_each_group_is_worth_the_mean_of_its_visited_states(example):
    learned, exact = example("figure_9_1_state_aggregation")
    visits, values = learned.visits.sum(axis=1).reshape(10, 100), exact.v.reshape(10, 100)
    np.testing.assert_allclose(learned.v[::100], (visits * values).sum(axis=1) / visits.sum(axis=1), atol=0.05)


def test_figure_9_2_four_steps_are_best(example):
    best = example("figure_9_2_bootstrapping_with_groups")[2].best()
    assert (best.algorithm.n, best.algorithm.alpha) == (4, 0.4) and best.mean == pytest.approx(0.286, abs=0.02)


def test_figure_10_2_steps_at_episode_500(example):
    curves, _ = example("figure_10_2_mountain_car")
    assert [result.lengths[:, -10:].mean() for result in curves.values()] == pytest.approx([140, 130, 120], abs=10)


def test_figure_11_2_the_weights_grow_until_it_is_an_error(example):
    from figure_11_2_baird import RULE, SETTINGS, TASK

    assert (np.diff(example("figure_11_2_baird")[[0, 100, 199], 7]) > 30).all()
    with pytest.raises(tabrl.DivergedError, match="off-policy with features"):
        tabrl.predict(TASK, [1] * 7, RULE, steps=5000, **SETTINGS)


@pytest.mark.interpreted
def test_example_12_1_each_action_on_the_path_learns_by_its_trace(example):
    _, updates = example("example_12_1_traces")
    np.testing.assert_allclose(updates[updates.step == 10].after, 0.9 ** np.arange(9, -1, -1))


def test_figure_12_11_true_online_is_best_and_accumulating_traces_diverge(example):
    table = example("figure_12_11_sarsa_lambda", runs=20).to_frame()
    assert table[table["trace"] == "dutch"]["mean"].max() == pytest.approx(-266, abs=25)
    assert table[table["trace"] == "accumulating"]["diverged"].tolist() == [False] * 2 + [True] * 7


def test_figure_9_5_the_fourier_basis_beats_polynomials(example):
    fourier, polynomial = example("figure_9_5_fourier_basis", runs=4, orders=[5]).values()
    assert fourier.mean[0] == pytest.approx(0.4, abs=0.01)
    assert (fourier.mean[-10:].mean(), polynomial.mean[-10:].mean()) == pytest.approx((0.06, 0.12), abs=0.03)


def test_figure_11_5_tdc_takes_the_projected_error_to_0_and_leaves_the_value_error_near_2(example):
    weights = example("figure_11_5_tdc", runs=100)
    from figure_11_5_tdc import errors

    assert errors(weights.mean(axis=0)[-1]) == pytest.approx((2, 0), abs=0.1)
    assert weights[:, -1, 6:].mean(axis=0) == pytest.approx((6.7, -2.4), abs=0.2)


def test_figures_13_1_and_13_2_reinforce_nears_the_best_policy_and_a_baseline_is_faster(example):
    _, middle, slow = (result.returns[:, -100:].mean() for result in example("figure_13_1_reinforce").values())
    assert -13.5 < middle < -11.66 and -17 < slow < middle
    with_baseline, without = example("figure_13_2_baseline").values()
    assert with_baseline.returns[:, 100:200].mean() > -13 > -20 > without.returns[:, 100:200].mean()
    assert with_baseline.probabilities[:, 0, 1].mean() == pytest.approx(0.586, abs=0.02)


def test_2048_learns_to_beat_greedy_play(example):
    """Taking the move that scores most earns about 3,000."""
    game = importlib.import_module("game_2048")
    assert game.slide([1, 1, 1, 1, 2, 0, 2, 3, *[0] * 8], 1) == ([0, 0, 2, 2, 0, 0, 3, 3, *[0] * 8], 16)
    small = tabrl.NTuples([(0, 1, 2, 3), (4, 5, 6, 7), (0, 1, 4, 5)], 16, [game.ROTATION, game.REFLECTION])
    result = tabrl.train(game.game, tabrl.TD(features=small), gamma=1, steps=300_000, seed=0)
    assert tabrl.evaluate(game.game, result, episodes=50, seed=0).low > 8000
    assert "afterstates" not in result.facts()  # which would say that Python computed them
