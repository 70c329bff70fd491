"""`FittedPolicyIteration` and the default that turns to it, through the calls that users make."""

import functools
import re
import runpy
import sys

import numpy as np
import pytest
from scipy import stats

import tabrl
from tabrl.cli import main
from tabrl.evaluation.rollouts import Rollouts
from tabrl.training.fitted.verdict import Evidence

FITTED = tabrl.FittedPolicyIteration()
LEAD_TIME = 4
SIGN, STRIPES, MISLEADING, DURATIONS, PAYS_NOTHING, FAILS = range(6)


def restock(state, order, rng):
    level = state[0] - rng.poisson(3)
    after = [*state[1:], order]
    after[0] += level
    return after, -max(level, 0) - 9 * max(-level, 0), False


BACKORDERS = tabrl.Simulator(lambda rng: [0] * LEAD_TIME, restock, actions=range(10))


def newsvendor_cost():
    """Base stock is optimal, and its level covers the demand of the lead time and one period more."""
    demand = np.arange(100)
    shares = stats.poisson.pmf(demand, 3 * (LEAD_TIME + 1))
    return min(shares @ np.maximum(level - demand, 9 * (demand - level)) for level in demand)


def act(state, action, rng):
    """Several small tasks in one, so that they share the loops that are compiled."""
    kind, x, hidden = state
    after = kind, rng.uniform(-1, 1), rng.uniform(-1, 1)
    if kind == SIGN:
        return after, 1e6 + 1e-3 * (action == (x > 0)), True, 1.0
    if kind == STRIPES:
        return after, 0.5 * (action // 2 == (x > 0)) + 0.5 * (action % 2 == int(abs(x) * 5e4) % 2), True, 1.0
    if kind == MISLEADING:  # action 1 pays more at once, and spoils what cannot be seen
        return (kind, x, -3.0 * (action == 1)), action % 2 + min(hidden, 0) + (action == 2), False, 1.0
    if kind == DURATIONS:  # the rates are 1, 2, 1.5 and 1
        return after, (1.0, 1.0, 6.0, 8.0)[action], False, (1.0, 0.5, 4.0, 8.0)[action]
    return after, 1 / (x < 0.9999) if kind == FAILS else 0.0, False, 1.0


def small(kind):
    kinds = np.array([kind])
    return tabrl.Simulator(
        lambda rng: (kinds[0], rng.uniform(-1, 1), 0.0), act, n_actions=4, observe=lambda state: state[1]
    )


@pytest.fixture(scope="module")
def restocking():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tabrl.training.automatic.MOST_STATES", 2**12)
        return tabrl.train(BACKORDERS, gamma="average", steps=4_000_000, seed=0)


def test_the_default_turns_to_networks_and_comes_near_the_newsvendor_cost(restocking):
    assert restocking.algorithm == FITTED
    assert "too many for a table" in restocking.facts()["method"]
    assert restocking.gap == np.inf and "gap" not in restocking.facts()
    assert 3_900_000 < restocking.steps < 4_100_000
    cost = -tabrl.evaluate(BACKORDERS, restocking, episodes=30, max_steps=20_000, seed=1).value
    assert cost == pytest.approx(newsvendor_cost(), rel=0.05)
    assert restocking.gain == pytest.approx(-cost, rel=0.1)
    assert restocking.action([-15, 0, 0, 0]) >= 6 and restocking.action([40, 3, 3, 3]) == 0
    assert restocking.value([8, 3, 3, 3]) > restocking.value([-10, 3, 3, 3])
    assert len(restocking.curve().mean) == 100


def test_a_saved_result_acts_the_same_and_resuming_never_makes_it_clearly_worse(restocking, tmp_path):
    restocking.save(tmp_path / "a.npz")
    loaded = tabrl.load(tmp_path / "a.npz")
    states = np.random.default_rng(0).integers(8, size=(50, LEAD_TIME)).tolist()
    assert list(map(loaded.action, states)) == list(map(restocking.action, states))
    resumed = tabrl.train(BACKORDERS, resume=loaded, steps=100_000)
    assert resumed.steps > restocking.steps + 90_000
    cost = -tabrl.evaluate(BACKORDERS, resumed, episodes=30, max_steps=20_000, seed=1).value
    assert cost == pytest.approx(newsvendor_cost(), rel=0.15)
    with pytest.raises(tabrl.TabrlError, match="another source"):
        tabrl.train(small(DURATIONS), resume=loaded, steps=100)


def test_a_run_depends_on_its_seed_and_number_and_not_on_the_cores_or_a_callback(monkeypatch):
    monkeypatch.setattr("tabrl.fitting.lookahead.BLOCK", 16)
    options = {"gamma": 0.9, "steps": 50_000}
    one = tabrl.train(BACKORDERS, FITTED, seed=3, workers=1, **options)
    two = tabrl.train(BACKORDERS, FITTED, seed=3, workers=3, runs=2, callback=lambda result: False, **options)
    assert two.value([1, 2, 3, 4])[0] == one.value([1, 2, 3, 4]) != two.value([1, 2, 3, 4])[1]
    assert np.array_equal(two[0].returns, one.returns)


@pytest.mark.usefixtures("few_iterations")
def test_it_learns_a_tiny_reward_on_a_large_offset():
    result = tabrl.train(small(SIGN), FITTED, steps=300_000, seed=0)
    assert [result.action(x) for x in (-0.9, -0.2, 0.2, 0.9)] == [0, 0, 1, 1]
    assert result.value(0.5) == pytest.approx(1e6 + 1e-3, abs=5e-4)


@pytest.mark.usefixtures("few_iterations")
def test_the_critic_sees_the_hidden_state_and_the_values_do_not():
    result = tabrl.train(small(MISLEADING), FITTED, gamma=0.8, steps=300_000, seed=0)
    assert result.action(0.3) in (2, 3)
    assert result.value(0.3) == pytest.approx(1 / (1 - 0.8), rel=0.05)


@pytest.mark.parametrize(("gamma", "best"), [("average", 1), (0.1, 3)])
@pytest.mark.usefixtures("few_iterations")
def test_durations_count(gamma, best):
    result = tabrl.train(small(DURATIONS), FITTED, gamma=gamma, steps=200_000, seed=0)
    assert result.action(0.0) == best
    assert result.estimate.value == pytest.approx(2 if gamma == "average" else 8)


@pytest.mark.usefixtures("few_iterations")
def test_neither_tiles_nor_networks_converge_where_a_lookahead_finds_better_actions(monkeypatch):
    monkeypatch.setattr("tabrl.sources.task.Task.usual_steps", lambda *arguments: 10**6)
    with pytest.warns(tabrl.ConvergenceWarning, match=r"a lookahead finds actions that would add about 0\.[23]"):
        result = tabrl.train(small(STRIPES), seed=0)
    assert not result.converged
    assert "common random numbers" in result.facts()["method"]
    assert result.estimate.value == pytest.approx(0.75, abs=0.04)


@pytest.mark.usefixtures("few_iterations")
def test_a_task_with_no_reward_has_not_converged(monkeypatch):
    monkeypatch.setattr("tabrl.training.fitted.trainer.USUAL_WORK", 2 * 10**5)
    with pytest.warns(tabrl.ConvergenceWarning, match="no better than always taking the first legal action"):
        assert not tabrl.train(small(PAYS_NOTHING), FITTED, gamma=0.5, seed=0).converged


@pytest.mark.usefixtures("few_iterations")
def test_predict_fits_the_critic_to_a_given_policy():
    """Half of the steps pay 1 and cost 3 a step later, so V = (0.5 - 0.8 × 1.5) / (1 - 0.8) at the start."""
    result = tabrl.predict(small(MISLEADING), lambda x: {0: 0.5, 1: 0.5}, FITTED, gamma=0.8, steps=100_000, seed=0)
    assert result.reports[0].model_value == pytest.approx(-3.5, abs=0.25)
    assert result.estimate.low < -3.5 < result.estimate.high


def test_a_callback_ctrl_c_and_an_error_all_keep_what_was_learned():
    calls = []
    stopped = tabrl.train(small(SIGN), FITTED, steps=10**6, every=20_000, callback=lambda r: r.steps > 50_000, seed=0)
    assert 50_000 < stopped.steps < 100_000 and "by the callback" in stopped.facts()["stopped"]

    def interrupt(result):
        calls.append(result.steps)
        raise KeyboardInterrupt

    with pytest.raises(tabrl.Interrupted) as caught:
        tabrl.train(small(SIGN), FITTED, steps=10**6, callback=interrupt)
    assert caught.value.result.steps == calls[0]
    with pytest.raises(ZeroDivisionError) as failed:
        tabrl.train(small(FAILS), FITTED, steps=10**7, seed=0)
    assert "Raised by the simulator's step" in failed.value.__notes__[0]
    assert failed.value.result.action(0.0) in range(4)


@pytest.mark.usefixtures("few_iterations")
def test_a_simulator_that_does_not_compile_may_have_words_in_its_state(tmp_path, monkeypatch):
    monkeypatch.setattr("tabrl.training.fitted.run.FEWEST_ROLLOUT_STEPS", 200)
    monkeypatch.setattr("tabrl.training.fitted.control.FEWEST_ROLLOUT_STEPS", 200)
    best = {"rain": "coat", "sun": "hat", "wind": "kite"}

    def reset(rng):
        return {"sky": list(best)[rng.integers(3)], "day": rng.random()}

    def dress(state, action, rng):
        return state, float(action == best[state["sky"]]), True

    simulator = tabrl.Simulator(reset, dress, actions=["hat", "kite", "coat", "wig"], legal=lambda s, a: a != "wig")
    tabrl.train(simulator, FITTED, steps=25_000, seed=0).save(tmp_path / "a.npz")
    result = tabrl.load(tmp_path / "a.npz")
    assert {sky: result.action({"sky": sky, "day": 0.5}, legal=list(best.values())) for sky in best} == best


@pytest.mark.usefixtures("few_iterations")
def test_the_default_learns_a_product_of_ten_billion_actions():
    def pay(state, parts, rng):
        return state, -sum([abs(parts[k] - k - state) for k in range(10)]), True

    actions = tabrl.Product(*[range(10)] * 10, legal=lambda state, part, choice: choice != 4)
    result = tabrl.train(tabrl.Simulator(lambda rng: 0.25, pay, actions=actions), steps=1_500_000, seed=0)
    assert result.action(0.25) == (0, 1, 2, 3, 5, 5, 6, 7, 8, 9)


def test_what_it_cannot_learn_is_refused():
    game = tabrl.Simulator(lambda rng: "a", lambda s, a, rng: (s, 0, True), n_actions=2, player=lambda state: 0)
    for source in ("random_walk", game):
        with pytest.raises(tabrl.TabrlError, match="needs a Simulator of one player"):
            tabrl.train(source, FITTED)
    with pytest.raises(tabrl.TabrlError, match="has episodes that do"):
        tabrl.train(small(SIGN), FITTED, gamma="average")
    with pytest.raises(tabrl.TabrlError, match="takes no behavior"):
        tabrl.predict(small(SIGN), "uniform", FITTED, behavior="uniform")


def rollouts(mean, spread=0.0, trend=None):
    returns = mean + spread * np.tile([-1.0, 1.0], 50)
    return Rollouts(returns, np.ones(100, int), np.ones(100), 0, trend)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({}, ""),
        ({"best": rollouts(100, trend=-1)}, "unstable"),
        ({"untrained": rollouts(100, 1), "lookahead_gain": 0}, "no better"),
        ({"best": rollouts(0), "untrained": rollouts(0), "lookahead_gain": 5e-43}, "no better"),
        ({"last_gain": None}, "budget was too small"),
        ({"lookahead_gain": 4.0}, "a lookahead finds"),
        ({"last_gain": rollouts(2, 1)}, "still improving"),
        ({"last_gain": rollouts(-2, 1)}, "unsteady"),
        ({"last_gain": rollouts(0, 10)}, "too noisy"),
        ({"best": rollouts(1e6), "untrained": rollouts(1e6 - 1)}, "still improving"),
    ],
)
def test_the_verdict(changes, reason):
    evidence = Evidence(rollouts(100), rollouts(0, 1), rollouts(0.5, 1), 0.1, 0.9)._replace(**changes)
    assert reason in evidence.why_not_converged() if reason else not evidence.why_not_converged()
    assert evidence.has_settled(0.01) == (not reason) and not evidence.has_settled(0.002)


@pytest.mark.usefixtures("few_iterations")
def test_a_sweep_takes_it():
    study = tabrl.sweep(small(SIGN), FITTED, steps=20_000, runs=2, seed=0, measure=lambda result: result.value(0.5))
    alone = tabrl.train(small(SIGN), FITTED, steps=20_000, runs=2, seed=0)
    assert study.to_frame()["mean"].tolist() == pytest.approx([alone.value(0.5).mean()], abs=1e-8)


@pytest.mark.usefixtures("few_iterations")
def test_an_endless_task_has_no_value_at_gamma_1(monkeypatch):
    monkeypatch.setattr("tabrl.training.fitted.trainer.USUAL_WORK", 10**5)
    with pytest.raises(tabrl.InfiniteValueError, match="no episode ended"):
        tabrl.train(small(MISLEADING), FITTED, gamma=1, seed=0)


@pytest.mark.interpreted
def test_the_default_keeps_its_table_where_a_network_cannot_take_the_states(monkeypatch):
    monkeypatch.setattr("tabrl.training.count_and_plan.PYTHON_FIRST_CHECK", 2000)
    monkeypatch.setattr("tabrl.training.count_and_plan.PYTHON_MOST_STEPS", 2000)
    monkeypatch.setattr("tabrl.training.automatic.FEW_STATES", 100)
    words = tabrl.Simulator(
        lambda rng: (), lambda word, letter, rng: ((*word, letter), rng.random(), len(word) > 8), actions=list("abc")
    )
    with pytest.warns(tabrl.ConvergenceWarning):
        assert tabrl.train(words, seed=0).algorithm == tabrl.CountAndPlan()
    with pytest.raises(tabrl.TabrlError, match="a fixed number of parts"):
        tabrl.train(words, FITTED)


def test_a_prize_that_one_repeated_action_reaches_is_not_missed_in_silence():
    """Stopping pays 1. Some 200 steps to the right cost 2 and pay 10."""

    def walk(x, action, rng):
        x = max(0.0, x + (2 * action - 3) * rng.uniform(0, 0.01))
        return x, 1.0 if action == 0 else 10 * (x >= 1) - 0.01, action == 0 or x >= 1

    result = tabrl.train(
        tabrl.Simulator(lambda rng: 0.0, walk, n_actions=3, max_steps=300), FITTED, gamma=1, steps=10**5, seed=0
    )
    assert not result.converged
    assert re.search(r"would add about [67]\.", result.facts()["verdict"])


def test_a_stage_that_ruins_the_policy_is_not_kept(restocking, monkeypatch):
    monkeypatch.setattr("tabrl.fitting.actor.STEP", -1)
    resumed = tabrl.train(BACKORDERS, resume=restocking, steps=100_000)
    assert resumed.value([8, 3, 3, 3]) == restocking.value([8, 3, 3, 3])
    assert not resumed.converged


def test_the_command_line_keeps_a_network_that_makes_no_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.npz").write_text("mine")
    flags = ["--algorithm", "fitted-policy-iteration", "--steps", "2000", "--out", "policy.csv"]
    monkeypatch.setattr(sys, "argv", ["tabrl", "train", f"{__file__}:BACKORDERS", *flags])
    with pytest.raises(SystemExit) as stopped:
        main()
    assert stopped.value.code == 0
    assert tabrl.load("policy-2.npz").algorithm == FITTED
    assert (tmp_path / "policy.npz").read_text() == "mine"


def order_up_to(state, level=24):
    """The best level is 20."""
    return min(max(level - sum(state), 0), 9)


def test_networks_start_from_a_baseline_and_leave_far_states_to_it(tmp_path):
    early = []
    call = {"gamma": "average", "steps": 1_500_000, "seed": 0}
    result = tabrl.train(BACKORDERS, FITTED, baseline=order_up_to, callback=early.append, **call)
    usual = [[stock, 3, 3, 3] for stock in range(8, 15)]
    assert set(map(early[0].action, usual)) <= {2, 3, 4}  # the baseline's commonest orders, since the mean demand is 3
    demand = np.arange(100)
    cost = stats.poisson.pmf(demand, 3 * (LEAD_TIME + 1)) @ np.maximum(24 - demand, 9 * (demand - 24))
    most = cost - newsvendor_cost()
    assert most / 2 < result.estimate.gain.value and result.estimate.gain.low < most
    far = [[-300, 0, 0, 0], [300, 0, 0, 0], [-3000, 3020, 0, 0]]
    assert list(map(result.action, far)) == [9, 0, 4]

    away = tabrl.Simulator(lambda rng: [-3000, 3020, 0, 0], restock, actions=range(10))
    call = {"episodes": 2, "max_steps": 300, "seed": 0}
    gain = tabrl.evaluate(away, result, baseline=lambda state: result.action(state), **call).gain
    assert (gain.low, gain.high) == (0, 0)

    result.save(tmp_path / "a.npz")
    result.export(tmp_path / "a.py")
    for action in (tabrl.load(tmp_path / "a.npz").action, runpy.run_path(tmp_path / "a.py")["action"]):
        assert action([5, 3, 3, 3]) == result.action([5, 3, 3, 3])
        assert action(far[2], default=4) == 4
        with pytest.raises(ValueError, match="default="):
            action(far[2])


def test_a_baseline_that_networks_cannot_beat_is_returned_and_they_can_go_on(tmp_path):
    best = functools.partial(order_up_to, level=20)
    result = tabrl.train(BACKORDERS, FITTED, gamma="average", steps=20_000, seed=0, baseline=best)
    states = np.random.default_rng(0).integers(8, size=(50, LEAD_TIME)).tolist()
    assert list(map(result.action, states)) == list(map(best, states))
    result.save(tmp_path / "a.npz")
    resumed = tabrl.train(BACKORDERS, resume=tabrl.load(tmp_path / "a.npz"), steps=10_000, baseline=best)
    assert resumed.steps > result.steps


def test_a_budget_too_small_for_a_table_goes_to_networks(monkeypatch):
    monkeypatch.setattr("tabrl.training.automatic.FEW_STATES", 500)
    assert tabrl.train(BACKORDERS, gamma="average", steps=20_000, seed=0).algorithm == FITTED


def test_a_policy_worth_nothing_can_converge():
    noise = np.random.default_rng(0).normal(size=(2, 1000))
    best = Rollouts(noise[0] - noise[0].mean(), np.ones(1000, int), np.ones(1000), 0)
    last_gain = best._replace(returns=1e-4 * noise[1])
    assert not Evidence(best, best._replace(returns=best.returns - 1), last_gain, 0.0, 1.0).why_not_converged()


def test_a_stage_that_spoils_the_policy_does_not_replace_it(restocking, monkeypatch):
    def never_order(actor, *arguments):
        actor.perceptron.network.last_bias[0] = 1e3

    monkeypatch.setattr("tabrl.fitting.actor.Actor.improve", never_order)
    resumed = tabrl.train(BACKORDERS, resume=restocking, steps=20_000)
    assert resumed.action([-15, 0, 0, 0]) == restocking.action([-15, 0, 0, 0]) > 0


def test_a_small_budget_measures_the_average_reward_past_its_start():
    """For 300 steps the reward is 1, whatever the action, and then it is 0 for good."""

    def wear(age, action, rng):
        return min(age + 1.0, 300.0), float(age < 300), False

    machine = tabrl.Simulator(lambda rng: 0.0, wear, n_actions=2)
    assert tabrl.train(machine, FITTED, gamma="average", steps=2000, seed=0).estimate.value == 0


def test_a_large_declared_table_that_has_not_converged_gives_way_to_networks(monkeypatch):
    """The right guess depends on one part of the state, which a table must learn again for each value of the other."""

    def deal(rng):
        return rng.integers(2), rng.integers(100_000)

    def guess(state, action, rng):
        return state, float(action == state[0]), True

    monkeypatch.setattr("tabrl.training.count_and_plan.MOST_WORK", 10**5)
    result = tabrl.train(tabrl.Simulator(deal, guess, n_states=(2, 100_000), n_actions=2), gamma=1, seed=0)
    assert "networks, whose lead over a table" in str(result)
    assert [result.action((side, k)) for k in (7, 99_999) for side in (0, 1)] == [0, 1, 0, 1]
