"""Learning from a whole log. benchmarks/log_safety.py measures safety at length."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_safety import returned_policy
from simulated_logs import hidden_debt, layered, win_or_lose

import tabrl
from tabrl import Batch, InfiniteValueError, Log, TabrlError

from helpers import Experience, assert_table, examples, seeds
from reference import estimators as plain

GREEDY = Batch(min_count=1, safe=False)
MDP = layered(3)


def one_step(*rows):
    state, action, reward = zip(*rows, strict=True)
    return Log(state, action, reward, [None] * len(rows), [True] * len(rows))


@examples
@given(seeds, st.floats(0, 0.9))
def test_prediction_is_where_replay_converges(seed, gamma):
    data = Experience(seed)
    expected = plain.model_q(data.episodes, lambda state, q: data.pi[state], gamma, sweeps=250)
    assert_table(tabrl.predict(data.log, data.pi, gamma=gamma), expected)


@examples
@given(seeds, st.floats(0, 0.9), st.integers(0, 10))
def test_rare_pairs_keep_their_probability_and_the_best_other_takes_the_rest(seed, gamma, min_count):
    data = Experience(seed)
    pairs = [(step.state, step.action) for episode in data.episodes for step in episode]
    trusted = {s: [a for a in actions if pairs.count((s, a)) >= min_count] for s, actions in data.legal.items()}

    def best(state, q):
        policy = {action: p for action, p in data.mu[state].items() if action not in trusted[state]}
        if trusted[state]:
            policy[max(trusted[state], key=lambda action: q[state, action])] = 1 - sum(policy.values())
        return policy

    q = plain.model_q(data.episodes, best, gamma, sweeps=250)
    result = tabrl.train(data.log, Batch(min_count, safe=False), gamma=gamma, seed=0)
    assert_table(result, q)
    np.testing.assert_allclose(result.probabilities, [[best(s, q).get(a, 0) for a in range(3)] for s in range(4)])


def test_a_time_limit_is_no_ending():
    log = Log([0] * 6, [0] * 6, [1] * 6, [0] * 6, [0] * 6, truncated=[0, 0, 1] * 2)
    assert tabrl.predict(log, None, gamma=0.9).value(0) == pytest.approx(10)
    assert tabrl.train(log, gamma=0.9).value(0) == pytest.approx(10)
    with pytest.raises(InfiniteValueError, match=r"state 0 is infinite.* gamma below 1"):
        tabrl.train(log, gamma=1)


def test_one_episode_cut_in_a_loop_does_not_make_every_value_infinite():
    log = Log([0, 0, 1], ["out", "in", "in"], [-5, -1, -1], [None, 1, 1], [1, 0, 0])
    assert tabrl.train(log, GREEDY, gamma=1).action(0) == "out"


def test_an_episode_of_one_step_counts():
    result = tabrl.train(one_step(("s", "a", 5)), gamma=1)
    assert (result.value("s"), result.estimate.value, result.improved) == (5, 5, False)
    assert (result.estimate.low, result.estimate.high) == (-np.inf, np.inf)


@pytest.mark.parametrize("algorithm", [None, GREEDY])
def test_an_action_never_logged_in_a_state_is_never_chosen(algorithm):
    result = tabrl.train(one_step(("s", "a", -1), ("t", "b", -2)), algorithm, gamma=1)
    assert result.action("s") == "a"
    assert np.isnan(result.value("s", "b"))


def test_one_lucky_row_does_not_decide():
    result = tabrl.train(one_step(*[("s", "a", -1)] * 10, ("s", "b", 5)), Batch(min_count=5, safe=False), gamma=1)
    assert result.action("s") == "a"
    np.testing.assert_allclose(result.probabilities, [[10 / 11, 1 / 11]])


def test_an_unknown_state_does_not_look_attractive():
    log = Log(["s", "s"], ["leave", "pay"], [-1, -3], ["unknown", None], [False, True])
    result = tabrl.train(log, GREEDY, gamma=1)
    assert (result.action("s"), result.value("s", "leave")) == ("pay", -1 - 3)
    assert "1 steps lead to a state that is never acted in" in result.summary()


def test_nor_where_known_costs_go_on_past_a_cut():
    log = Log(["s", "s", "t"], ["leave", "stay", "stay"], [-1] * 3, ["unknown", "t", "t"], [0] * 3)
    result = tabrl.train(log, GREEDY, gamma=0.9)
    assert result.value("s", "leave") <= result.value("s", "stay") + 1e-9


def test_a_tie_at_gamma_one_does_not_loop_for_ever():
    result = tabrl.train(Log([0, 0], ["a loop", "win"], [0, 1], [0, None], [0, 1]), GREEDY, gamma=1)
    assert result.value(0) == pytest.approx(1)


def test_rewards_on_arrival():
    table = {"state": ["A", "B", "end"], "action": ["go", "go", None], "reward": [None, 1, 2]}
    result = tabrl.predict(tabrl.read_log(table, reward_on="arrival", terminal=["end"]), None, gamma=1)
    assert_table(result, {"A": 3, "B": 2})


def test_interleaved_subjects_do_not_learn_from_each_other():
    table = {"episode": [1, 2, 1, 2], "state": list("AXBY"), "action": [0] * 4, "reward": [1, 10, 2, 20]}
    result = tabrl.predict(tabrl.read_log(table, ends="terminated"), None, gamma=1)
    assert_table(result, {"A": 3, "B": 2, "X": 30, "Y": 20})


def test_example_6_4_of_sutton_and_barto():
    log = Log(["A"] + ["B"] * 8, [0] * 9, [0, 0] + [1] * 6 + [0], ["B"] + [None] * 8, [0] + [1] * 8)
    assert_table(tabrl.predict(log, None, gamma=1), {"A": 0.75, "B": 0.75})


@pytest.mark.parametrize("episodes", [20, 600])
@pytest.mark.parametrize(("mdp", "epsilon"), [(MDP, 0.05), (MDP.without_effect(), 1), (hidden_debt(8), 0.8)])
def test_the_default_is_rarely_worse_or_wrong(mdp, epsilon, episodes):
    rng = np.random.default_rng(0)
    behavior = mdp.epsilon_greedy(epsilon)
    no_gain = 0
    covered = 0
    for seed in range(20):
        result = tabrl.train(mdp.log(behavior, episodes, rng, known=seed % 2), gamma=1, seed=seed)
        value = mdp.value(returned_policy(result, behavior, mdp.aliasing))
        no_gain += result.improved and value < mdp.value(behavior) + 1e-9
        covered += result.estimate.low <= value <= result.estimate.high
    assert no_gain <= 1
    assert covered >= 18


@pytest.mark.parametrize("mdp", [MDP, win_or_lose(15)])
def test_a_large_log_closes_the_gap(mdp):
    behavior = mdp.epsilon_greedy(0.8)
    result = tabrl.train(mdp.log(behavior, 20_000, np.random.default_rng(0)), gamma=1, seed=0)
    gain = mdp.value(returned_policy(result, behavior, 1)) - mdp.value(behavior)
    assert result.improved
    assert gain > 0.9 * (mdp.q()[0].max() - mdp.value(behavior))
    assert 0 < result.estimate.gain.low <= gain <= result.estimate.gain.high
    assert result.estimate.episodes == 10_000


def test_without_evidence_the_logging_policy_is_kept():
    behavior = MDP.epsilon_greedy(0.6)
    result = tabrl.train(MDP.without_effect().log(behavior, 2000, np.random.default_rng(0)), gamma=1, seed=0)
    assert result.improved is False
    np.testing.assert_allclose(result.probabilities, behavior[result.states])
    assert (result.estimate.value, result.estimate.gain.high) == (pytest.approx(result.returns.mean()), 0)


def noise(seed):
    """300 actions that are all worth 0, so the best of them on any rows is worth about 1 on those rows."""
    rng = np.random.default_rng(seed)
    return Log(*rng.integers([10, 30], size=(1500, 2)).T, rng.normal(size=1500), [None] * 1500, [True] * 1500)


@pytest.mark.interpreted
@pytest.mark.parametrize(("algorithm", "passes"), [(GREEDY, None), (tabrl.QLearning(alpha=tabrl.Inverse()), 2)])
def test_its_own_log_does_not_bias_a_policys_estimate(algorithm, passes):
    log = noise(0)
    result = tabrl.train(log, algorithm, gamma=1, passes=passes, seed=0)
    assert tabrl.evaluate(log, result.policy).value > 0.7
    honest = tabrl.evaluate(log, result)
    assert honest.episodes == 750
    assert honest.low < 0 < honest.high
    assert honest.value < 0.5


def test_evaluating_on_its_own_log_gives_the_estimate():
    log = MDP.log(MDP.epsilon_greedy(1), 3000, np.random.default_rng(0))
    result = tabrl.train(log, gamma=0.9, seed=5)
    assert result.improved
    assert tabrl.evaluate(log, result) == result.estimate


def test_on_a_later_log_a_policy_follows_the_logging_policy_in_new_states():
    result = tabrl.train(one_step(("s", "a", 1), ("s", "b", 0)), GREEDY)
    later = one_step(("s", "a", 1), ("s", "b", 0), ("new", "a", 4), ("new", "b", 2))
    found = tabrl.evaluate(later, result)
    assert (found.value, found.episodes) == (pytest.approx((1 + 3) / 2), 4)
    assert "1 states that the policy never saw" in found.summary()
    with pytest.raises(TabrlError, match="no action for state 'x'"):
        tabrl.evaluate(one_step(("x", "a", 1), ("x", "b", 0)), result)


@pytest.mark.parametrize(
    "log", [MDP.log(MDP.epsilon_greedy(1), 3000, np.random.default_rng(0)), one_step(("s", "a", 5))]
)
def test_a_result_is_saved_whole(tmp_path, log):
    result = tabrl.train(log, seed=0)
    result.save(tmp_path / "result.npz")
    again = tabrl.load(tmp_path / "result.npz")
    assert (again.estimate, again.improved, again.summary()) == (result.estimate, result.improved, result.summary())
    np.testing.assert_array_equal([again.q, again.probabilities], [result.q, result.probabilities])


def test_a_file_of_format_1_opens():
    """It was learned from 200 rows of ("s", "a", 1) and 200 of ("s", "b", 0)."""
    result = tabrl.load(Path(__file__).parents[1] / "saved" / "format_1" / "batch.npz")
    assert (result.improved, result.action("s"), result.q.tolist()) == (True, "a", [[1, 0]])
    assert (result.estimate.value, result.estimate.episodes) == (pytest.approx(1), 200)
