"""`train(baseline=...)` on tables, and what a table does in rare states without one. Networks are in fitting/."""

import importlib.util
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabrl
from tabrl.cli import main
from tabrl.core.layout import Labels, Layout
from tabrl.results.convergence import ConvergenceReport
from tabrl.results.fallbacks import TableWithBaseline
from tabrl.results.nearest_neighbour import GreedyOrNearest
from tabrl.results.value_functions import ValueTable

IDLE, SLOW, FAST = range(3)


def serve(state, speed, rng):
    """A queue with no bound. Slow service is free but unstable, so a long queue needs fast service."""
    jobs = state[0] + (rng.random() < 0.4) - (rng.random() < (0.0, 0.3, 0.8)[speed])
    return (max(jobs, 0),), -state[0] - 10.0 * (speed == FAST), False, {"fast": speed == FAST}


QUEUE = tabrl.Simulator(lambda rng: (0,), serve, n_actions=3, legal=lambda state, speed: state[0] or speed != FAST)
AVERAGE = {"gamma": "average", "seed": 0}


def hasty(state):
    return FAST if state[0] > 0 else IDLE


def exact_gain(action_of, size=60):
    """By the stationary distribution of the birth-and-death chain."""
    rates = np.array([(0.0, 0.3, 0.8)[action_of((jobs,))] for jobs in range(size)])
    weights = np.cumprod(np.append(1, 0.4 * (1 - rates[:-1]) / (0.6 * rates[1:])))
    return -weights @ (np.arange(size) + 10 * (rates == 0.8)) / weights.sum()


@pytest.fixture(autouse=True, scope="module")
def short_comparisons():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tabrl.training.baseline.FEWEST_STEPS", 2**15)
        patch.setattr("tabrl.evaluation.visits.MOST_STEPS", 5000)
        yield


@pytest.fixture(scope="module")
def improved(short_comparisons):
    return tabrl.train(QUEUE, steps=100_000, baseline=hasty, **AVERAGE)


def test_the_gain_over_the_baseline_is_the_exact_one(improved):
    estimate = improved.estimate
    value = exact_gain(improved.action)
    assert estimate.low < value < estimate.high and improved.gain == estimate.value
    assert 0 < estimate.gain.low < value - exact_gain(hasty) < estimate.gain.high


def test_the_baseline_acts_in_rare_and_unknown_states(improved):
    assert {improved.action((jobs,)) for jobs in range(20, 2000)} == {FAST}
    assert improved.action((0,)) == SLOW != hasty((0,))


@pytest.mark.parametrize("has_baseline", [True, False])
def test_compiled_rollouts_take_the_actions_that_python_does(improved, has_baseline):
    rng = np.random.default_rng(0)
    values = replace(improved.value_function, q=rng.normal(size=improved.layout.n_pairs))
    is_trusted = rng.random(len(improved.states)) < 0.7
    stored = GreedyOrNearest(values, is_trusted)
    if has_baseline:
        stored = TableWithBaseline(values, is_trusted, improved.stored_policy.baseline)
    policy = stored.for_acting()
    call = {"episodes": 4, "max_steps": 3000, "seed": 1, "gamma": 1}
    gain = tabrl.evaluate(
        QUEUE, policy, baseline=lambda state: policy.choice(state, range(2 + (state[0] > 0))), **call
    ).gain
    assert (gain.low, gain.high) == (0, 0)


def test_a_baseline_that_is_not_beaten_is_returned():
    def good(state):
        return FAST if state[0] > 1 else SLOW

    result = tabrl.train(QUEUE, steps=300, baseline=good, **AVERAGE)
    assert [result.action((jobs,)) for jobs in range(40)] == [good((jobs,)) for jobs in range(40)]
    assert result.estimate.gain.value == 0 and "the baseline itself" in str(result)


def test_a_file_and_an_export_need_the_rule_only_in_unlisted_states(improved, tmp_path):
    improved.save(tmp_path / "queue.npz")
    improved.export(tmp_path / "queue.py")
    spec = importlib.util.spec_from_file_location("queue_policy", tmp_path / "queue.py")
    spec.loader.exec_module(exported := sys.modules.setdefault("queue_policy", importlib.util.module_from_spec(spec)))
    loaded = tabrl.load(tmp_path / "queue.npz")
    assert loaded.estimate.gain.value == improved.estimate.gain.value
    for other in (loaded, exported):
        assert list(map(other.action, improved.states)) == list(map(improved.action, improved.states))
        assert other.action((5000,), default=FAST) == FAST
        with pytest.raises(ValueError, match="default="):
            other.action((5000,))


def test_it_keeps_its_baseline_when_resumed(improved):
    resumed = tabrl.train(QUEUE, steps=1000, resume=improved)
    assert resumed.steps == improved.steps + 1000
    assert resumed.action((5000,)) == FAST and resumed.estimate.gain is not None


def test_a_saved_result_is_resumed_only_with_its_baseline(improved, tmp_path):
    improved.save(tmp_path / "queue.npz")
    loaded = tabrl.load(tmp_path / "queue.npz")
    with pytest.raises(tabrl.TabrlError, match="Give baseline again"):
        tabrl.train(QUEUE, steps=1000, resume=loaded)
    assert tabrl.train(QUEUE, steps=1000, resume=loaded, baseline=hasty).action((5000,)) == FAST


@pytest.mark.interpreted
def test_any_policy_can_be_the_baseline_of_a_table(monkeypatch):
    """Going right is worth 1, and acting at random 0.5."""
    monkeypatch.setattr("tabrl.training.baseline.FEWEST_STEPS", 2**8)
    result = tabrl.train("random_walk", tabrl.QLearning(), gamma=1, episodes=300, baseline="uniform", seed=0)
    assert result.estimate.value == 1 and result.estimate.gain.low < 0.5 < result.estimate.gain.high
    best = tabrl.solve("random_walk", gamma=1)
    result = tabrl.train("random_walk", tabrl.QLearning(), gamma=1, episodes=1, baseline=best, seed=0)
    assert tabrl.evaluate("random_walk", result).value == 1


def test_a_baseline_is_not_called_converged_where_it_may_be_clearly_short():
    """The gamble is worth 1.2, against a sure 1, but its prize is too rare for the rollouts."""
    gamble = [(1e-5, 0, 120_000.0, True), (1 - 1e-5, 0, 0.0, True)]
    lottery = tabrl.MDP({0: {0: [(1.0, 0, 1.0, True)], 1: gamble}})
    learned = tabrl.train(lottery, gamma=1, steps=1000, seed=0)
    report = ConvergenceReport(converged=True, estimate=learned.estimate, gap=0.001, model_value=1.2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tabrl.training.baseline.trainer_for", lambda _: lambda *_: learned.revised(reports=[report]))
        result = tabrl.train(lottery, gamma=1, steps=1000, seed=0, baseline={0: 0})
    assert result.action(0) == 0 and not result.converged and result.gap == pytest.approx(0.2)


def test_a_baseline_may_draw_its_actions_on_states_that_are_found():
    def wavering(state):
        return {FAST: 0.9, SLOW: 0.1} if state[0] else {IDLE: 1}

    result = tabrl.train(QUEUE, steps=20_000, baseline=wavering, **AVERAGE)
    assert result.estimate.gain.low > 0 and result.action((5000,)) == FAST


def test_a_baseline_that_breaks_a_constraint_is_not_returned():
    """It earns more than any policy that serves fast so often."""

    def good(state):
        return FAST if state[0] > 1 else SLOW

    result = tabrl.train(QUEUE, baseline=good, at_least={"fast": 0.35}, steps=20_000, **AVERAGE)
    assert result.estimate.metrics["fast"].low >= 0.35
    assert result.estimate.gain.high < 0


@pytest.mark.parametrize(
    ("source", "keywords", "message"),
    [
        (QUEUE, {"baseline": lambda state: FAST}, r"baseline gives 2 in state \(0,\), which is not legal"),
        (QUEUE, {"baseline": "best"}, "The baseline must be"),
        (QUEUE, {"baseline": hasty, "runs": 2}, "leave out runs"),
        (None, {"baseline": "uniform"}, "On a log"),
    ],
)
def test_bad_input_is_refused_before_any_learning(source, keywords, message):
    source = source or tabrl.record("random_walk", "uniform", episodes=5, seed=0)
    with pytest.raises(tabrl.TabrlError, match=message):
        tabrl.train(source, callback=pytest.fail, **keywords)


def test_the_command(monkeypatch, capsys):
    flags = ["--baseline", f"{__file__}:hasty", "--gamma", "average", "--steps", "100000", "--seed", "0"]
    monkeypatch.setattr(sys, "argv", ["tabrl", "train", f"{__file__}:QUEUE", *flags])
    with pytest.raises(SystemExit) as stopped:
        main()
    assert stopped.value.code == 0 and "the paired gain over it is" in capsys.readouterr().out


def test_with_no_baseline_a_queue_that_starts_beyond_the_table_is_served():
    """The first legal action is to idle, which would never bring it back."""
    result = tabrl.train(QUEUE, steps=20_000, **AVERAGE)
    far = (max(result.states)[0] + 50,)
    crowded = tabrl.Simulator(lambda rng: far, serve, n_actions=3, legal=QUEUE.legal)
    assert tabrl.evaluate(crowded, result, episodes=4, max_steps=8 * far[0] + 20_000, seed=0).value > -far[0] / 2


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 10**6))
def test_an_unvisited_state_takes_the_action_of_the_nearest_visited_one(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(12, 2)) * [1, 100]
    layout = Layout.full(Labels(list(map(tuple, points.tolist()))), Labels(range(3)))
    q = rng.normal(size=(12, 3))
    is_visited = np.arange(12) < 5
    values = ValueTable(layout=layout, v=q.max(axis=1), q=q.ravel(), visits=np.repeat(is_visited, 3).astype(int))
    scaled = points / points[is_visited].std(axis=0)
    nearest = np.linalg.norm(scaled[:, None] - scaled[is_visited], axis=2).argmin(axis=1)
    policy = GreedyOrNearest(values, is_visited)
    expected = q[nearest].argmax(axis=1).tolist()
    assert layout.action_of(policy.chosen).tolist() == expected
    assert [policy.for_acting().choice(state, range(3)) for state in layout.states] == [{at: 1} for at in expected]
