"""`train` and `predict`: budgets, seeds, runs, resumption, and known ways to get the values wrong."""

import _thread
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import tabrl
from tabrl.evaluation.measurement import rms_errors

from helpers import assert_same, python

Q = tabrl.QLearning(alpha=0.5, epsilon=0.1)
LOOP = tabrl.MDP([[[(1, 0, 1, False)]]], max_steps=3)
WITH_MEMORY = [
    tabrl.QLearning(epsilon=tabrl.Linear(1, 0.1, over=500)),
    tabrl.Sarsa(alpha=0.5, epsilon=0.1, lam=0.9),
    tabrl.Sarsa(alpha=0.5, epsilon=0.1, n=4),
    tabrl.MonteCarlo(epsilon=0.3),
    tabrl.DynaQ(alpha=0.5, epsilon=0.1),
]


@pytest.mark.parametrize(
    "task",
    [
        *["FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1", "CliffWalkingSlippery-v1", "inventory"],
        gymnasium.make("Taxi-v4", is_rainy=True),
        gymnasium.make("FrozenLake-v1", desc=generate_random_map(7, seed=101)),
        tabrl.envs.random_mdp(120, 5, 4, seed=101),
    ],
    ids=str,
)
def test_defaults_come_within_one_percent(task):
    learned = tabrl.solve(task, policy=tabrl.train(task, seed=0)).start_value
    assert learned == pytest.approx(tabrl.solve(task).start_value, rel=0.01)


@pytest.mark.parametrize(
    "kind, published", [(tabrl.QLearning, -50.2), (tabrl.Sarsa, -27.5), (tabrl.ExpectedSarsa, -20.8)]
)
@pytest.mark.usefixtures("one_run_at_a_time")
def test_the_cliff_experiment(kind, published):
    result = tabrl.train("CliffWalking-v1", kind(alpha=0.5, epsilon=0.1), gamma=1, episodes=500, runs=2000, seed=0)
    assert result.returns[:, -100:].mean() == pytest.approx(published, abs=0.8)


@pytest.mark.interpreted
@pytest.mark.parametrize(
    "algorithm", [Q, *WITH_MEMORY[1:3], tabrl.MonteCarlo(alpha=tabrl.Linear(0.1, 0.1), epsilon=0)], ids=repr
)
def test_a_time_limit_is_not_an_ending(algorithm):
    result = tabrl.train(LOOP, algorithm, gamma=0.9, episodes=2000)
    assert result.value(0) == pytest.approx(10)
    assert result.truncations == 2000


def test_prediction_runs_past_the_time_limit_unless_told():
    assert tabrl.predict(LOOP, "uniform", tabrl.TD(alpha=0.1), gamma=0.9, episodes=1).lengths.tolist() == [100_000]
    result = tabrl.predict(LOOP, "uniform", tabrl.TD(alpha=0.1), gamma=0.9, episodes=1000, max_steps=3)
    assert (result.value(0), result.steps) == (pytest.approx(10), 3000)


def test_a_sample_mean_of_guesses_is_refused():
    with pytest.raises(tabrl.TabrlError, match="never forgets"):
        tabrl.predict("Taxi-v4", "uniform", tabrl.MonteCarlo(), gamma=1, episodes=100, max_steps=200)
    result = tabrl.predict("Taxi-v4", "uniform", tabrl.MonteCarlo(), gamma=1, episodes=5000, seed=0)
    start = gymnasium.make("Taxi-v4").unwrapped.initial_state_distrib
    assert start @ result.v == pytest.approx(tabrl.solve("Taxi-v4", gamma=1, policy="uniform").start_value, rel=0.06)


@pytest.mark.interpreted
def test_a_guess_counts_by_its_discounted_weight():
    """The table's guess has weight γ³ in a return that is cut after three steps, and a fifth is allowed."""

    def predict(gamma):
        return tabrl.predict(LOOP, "uniform", tabrl.MonteCarlo(), gamma=gamma, episodes=1, max_steps=3)

    assert predict(0.5).value(0) == 1 + 0.5 + 0.25
    with pytest.raises(tabrl.TabrlError, match="22% of the returns' weight"):
        predict(0.6)


def test_a_task_that_never_ends():
    endless = tabrl.MDP([[[(1, 0, 1, False)]]])
    assert tabrl.train(endless, Q, episodes=2).lengths.tolist() == [100_000] * 2
    result = tabrl.train(endless, Q, gamma=0.5, steps=300_000)
    assert (result.returns.shape, result.steps, result.value(0)) == ((0,), 300_000, pytest.approx(2))


@pytest.mark.interpreted
def test_an_illegal_action_never_wins_the_max():
    task = tabrl.MDP({"s": {"a": [(1, "t", 0, False)]}, "t": {"b": [(1, "end", -1, True)]}}, "s")
    result = tabrl.train(task, tabrl.QLearning(alpha=1, epsilon=0.5), gamma=1, episodes=2)
    assert result.q.tolist() == [[-1, -np.inf], [-np.inf, -1], [-np.inf, -np.inf]]
    assert (result.action("s"), result.action("end", default=None), result.v.tolist()) == ("a", None, [-1, -1, 0])


@pytest.mark.interpreted
def test_sarsa_bootstraps_from_the_action_that_it_takes():
    task = tabrl.MDP([[[(1, 1, 0, False)]], [[(1, 1, 1, True)], [(1, 1, 2, True)]]])
    result = tabrl.train(task, tabrl.Sarsa(alpha=1, epsilon=1), gamma=1, episodes=40, runs=200, seed=0)
    np.testing.assert_array_equal(result.q[:, 0, 0], result.returns[:, -1])


@pytest.mark.interpreted
def test_watkins_cuts_traces_at_a_worse_action():
    log = tabrl.Log([1, 0, 1], [0, 0, 1], [0.5, 0, 1], [2, 1, 2], [True, False, True])
    result = tabrl.train(log, tabrl.QLearning(alpha=tabrl.Linear(1, 1), lam=1), gamma=1, passes=1)
    assert (result.value(0, 0), result.value(1, 1)) == (0.5, 1)


@pytest.mark.interpreted
@pytest.mark.parametrize("algorithm", WITH_MEMORY, ids=repr)
def test_an_episode_of_one_step_counts(algorithm):
    assert tabrl.train(tabrl.MDP([[[(1, 0, 5, True)]]]), algorithm, episodes=60).value(0) == pytest.approx(5)


@pytest.mark.interpreted
def test_terminal_states_are_worth_nothing_whatever_initial_is():
    walk = tabrl.envs.random_walk(5)
    result = tabrl.predict(walk, "uniform", tabrl.TD(alpha=0, initial=0.5), gamma=1, episodes=1)
    assert result.v.tolist() == [0, *[0.5] * 5, 0]
    exact = tabrl.solve(walk, gamma=1, policy="uniform").v
    assert rms_errors(walk.task(), result, exact) == pytest.approx(0.235702, abs=1e-6)


def test_a_run_depends_only_on_the_seed_and_its_number():
    settings = {"gamma": 1, "steps": 700, "seed": 5}
    many = tabrl.train("CliffWalking-v1", WITH_MEMORY[3], runs=70, workers=3, **settings)
    few = tabrl.train("CliffWalking-v1", WITH_MEMORY[3], runs=9, workers=1, **settings)
    np.testing.assert_array_equal(many.q[:9], few.q)
    np.testing.assert_array_equal(many[8].returns, few[8].returns)
    assert_same(many[0], tabrl.train("CliffWalking-v1", WITH_MEMORY[3], **settings))
    assert not np.array_equal(many.q[0], many.q[1])


def test_the_same_seed_in_another_process():
    drawn = tabrl.train("FrozenLake-v1", Q, steps=20_000)
    code = f"from tabrl import *; print(train('FrozenLake-v1', {Q!r}, steps=20_000, seed={drawn.seed}).q.tolist())"
    assert python(code) == str(drawn.q.tolist())


def test_calls_from_several_threads():
    def learn(seed):
        return tabrl.train("Taxi-v4", WITH_MEMORY[2], steps=50_000, seed=seed).q

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(learn, range(8))), [learn(seed) for seed in range(8)])


@pytest.mark.interpreted
@pytest.mark.parametrize("algorithm", WITH_MEMORY, ids=repr)
def test_a_resumed_run_goes_on_as_if_never_stopped(algorithm, tmp_path):
    whole = tabrl.train("Taxi-v4", algorithm, steps=1000, runs=3, seed=1)
    tabrl.train("Taxi-v4", algorithm, steps=333, runs=3, seed=1).save(tmp_path / "part.npz")
    part = tabrl.load(tmp_path / "part.npz")
    resumed = tabrl.train("Taxi-v4", steps=667, resume=part)
    assert_same(resumed, whole)
    np.testing.assert_array_equal(resumed.returns, whole.returns)
    assert_same(tabrl.train("Taxi-v4", algorithm, steps=667, resume=part[2]), whole[2])


@pytest.mark.interpreted
def test_a_resumed_run_keeps_its_schedule_and_refuses_another_call():
    first = tabrl.train("Taxi-v4", tabrl.QLearning(), steps=100, seed=0)
    assert tabrl.train("Taxi-v4", tabrl.QLearning(), steps=50, resume=first).algorithm.epsilon.over == 100
    for source, options in [("Taxi-v4", {"gamma": 0.5}), ("Taxi-v4", {"algorithm": Q}), ("CliffWalking-v1", {})]:
        with pytest.raises(tabrl.TabrlError, match="resume"):
            tabrl.train(source, resume=first, **options)


@pytest.mark.parametrize("runs", [None, 4])
def test_ctrl_c_keeps_what_was_learned(runs):
    tabrl.train("Taxi-v4", WITH_MEMORY[2], steps=10)
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(tabrl.Interrupted) as stopped:
        tabrl.train("Taxi-v4", WITH_MEMORY[2], steps=10**15, runs=runs, seed=0, workers=2)
    first = stopped.value.result[0]
    resumed = tabrl.train("Taxi-v4", steps=1000, resume=first)
    assert_same(resumed, tabrl.train("Taxi-v4", WITH_MEMORY[2], steps=first.steps + 1000, seed=0))


def test_values_that_blow_up_are_an_error_that_names_the_cause():
    def cliff(trace):
        algorithm = tabrl.Sarsa(alpha=0.5, epsilon=0.1, lam=0.9, trace=trace)
        return tabrl.train("CliffWalking-v1", algorithm, gamma=1, episodes=500, runs=40, seed=0)

    with pytest.raises(tabrl.DivergedError, match="accumulating"):
        cliff("accumulating")
    assert np.abs(cliff("dutch").q).max() < 2000
    offline = tabrl.TD(alpha=0.5, lam=0.9, view="offline")  # no walk is worth more than 1, and this stays finite
    with pytest.raises(tabrl.DivergedError, match="offline"):
        tabrl.predict(tabrl.envs.random_walk(19), "uniform", offline, gamma=1, episodes=10, seed=0)
    with pytest.raises(tabrl.DivergedError, match="too large"):
        tabrl.train(tabrl.MDP([[[(1, 0, 1e308, False)]]]), Q, steps=1000)


def test_a_blow_up_that_partly_died_down_is_still_an_error():
    algorithm, kept = tabrl.Sarsa(alpha=0.5, epsilon=0.1, lam=0.9, trace="accumulating"), []
    for seed in range(60):
        with contextlib.suppress(tabrl.DivergedError):
            kept.append(tabrl.train("CliffWalking-v1", algorithm, gamma=1, episodes=500, seed=seed))
    assert 20 < len(kept) < 60
    assert all(result.q.min() > 10 * result.returns.min() for result in kept)


def test_off_policy_prediction_finds_the_exact_values():
    target = tabrl.epsilon_greedy(tabrl.solve("FrozenLake-v1").q, 0.3)
    exact = tabrl.solve("FrozenLake-v1", policy=target).v
    result = tabrl.predict("FrozenLake-v1", target, tabrl.TD(lam=0.9), behavior="uniform", steps=2e7, seed=0)
    np.testing.assert_allclose(result.v, exact, atol=0.01)


@pytest.mark.interpreted
def test_a_list_of_policies_learns_from_one_stream():
    walk, targets = tabrl.envs.random_walk(5), [np.zeros(7, int), np.ones(7, int)]
    left, right = tabrl.predict(
        walk, targets, tabrl.QLearning(alpha=1), behavior="uniform", gamma=1, episodes=200, seed=0
    )
    np.testing.assert_array_equal(left.lengths, right.lengths)
    np.testing.assert_allclose([left.v[1:6], right.v[1:6]], [[0] * 5, [1] * 5], atol=1e-6)


@pytest.mark.interpreted
def test_a_policy_brings_its_gamma():
    learned = tabrl.train("CliffWalking-v1", Q, gamma=0.5, episodes=10)
    assert (
        tabrl.predict("CliffWalking-v1", learned, steps=10).gamma
        == tabrl.solve("CliffWalking-v1", policy=learned).gamma
        == 0.5
    )


def test_average_reward_on_access_control():
    result = tabrl.train("access_control", gamma="average", seed=0)
    assert result.gain == pytest.approx(2.747642, abs=0.1)
    assert tabrl.solve("access_control", policy=result).gain == pytest.approx(2.747642, rel=0.005)


def test_a_bonus_finds_a_new_shortcut():
    def episodes_after_the_change(bonus):
        algorithm = tabrl.DynaQ(alpha=1, epsilon=0.1, planning=50, bonus=bonus)
        before = tabrl.train(tabrl.envs.shortcut_maze(), algorithm, gamma=0.95, steps=3000, runs=10, seed=0)
        after = tabrl.train(tabrl.envs.shortcut_maze(changed=True), steps=6000, resume=before)
        return (after.episodes - before.episodes).mean()

    assert episodes_after_the_change(0.001) > 6000 / 16 > episodes_after_the_change(0)  # the long way is 16 steps
