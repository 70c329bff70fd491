"""Named metrics, from `step` to an estimate."""

import math
from typing import NamedTuple

import numpy as np
import pytest

import tabrl
from tabrl import Simulator, TabrlError
from tabrl.engine.resolve import open_task
from tabrl.jit.simulators import differential_test
from tabrl.jit.simulators.abi import RESET, REWARD
from tabrl.jit.user_code.unsupported import Unsupported
from tabrl.sources.full_observability import in_python
from tabrl.sources.simulator import penalised

pytestmark = pytest.mark.interpreted
both_ways = pytest.mark.parametrize("opened", [open_task, lambda one, *more: in_python(open_task(one, *more))])


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr("tabrl.jit.simulators.interpreted._SAMPLED_STEPS", 10)


def start(rng):
    return 0


def climb(t, action, rng):
    return t + 1, 1.0, t == 2, {"height": t + action, "is_top": t == 2}


def cycle(t, action, rng):
    """Its two steps take 1 and 3 units of time."""
    return 1 - t, 2.0, False, 1 + 2 * t, {"spent": 6 * t + action, "odd": t == 1}


def means(estimate):
    return {name: metric.value for name, metric in estimate.metrics.items()}


@both_ways
@pytest.mark.parametrize("options", [{}, {"n_states": 3}, {"observe": lambda t: 0}])
def test_metrics_are_discounted_as_the_reward_is(opened, options):
    task = opened(Simulator(start, climb, n_actions=2, **options))
    estimate = tabrl.evaluate(task, lambda t: 1, baseline=lambda t: 0, gamma=0.5, episodes=3, seed=0)
    assert means(estimate) == {"height": 1 + 2 / 2 + 3 / 4, "is_top": 1 / 4}
    assert estimate.metrics["height"].gain.value == 1 + 1 / 2 + 1 / 4
    assert "height: 2.75" in str(estimate) and "difference 1.75" in str(estimate)
    assert estimate.to_dict()["metrics"]["height"]["gain"]["value"] == 1.75


@both_ways
def test_metrics_follow_durations_and_a_horizon(opened):
    simulator = Simulator(start, cycle, n_actions=1)
    rates = tabrl.evaluate(opened(simulator), "uniform", gamma="average", max_steps=64, episodes=2, seed=0)
    assert means(rates) == {"spent": 6 / 4, "odd": 1 / 4}
    sums = tabrl.evaluate(opened(simulator, 4), "uniform", gamma=0.5, episodes=2, seed=0)
    assert means(sums) == {"spent": 6 * (0.5 + 0.5**5), "odd": 0.5 + 0.5**5}


def test_a_rate_leaves_out_the_warm_up_and_notices_a_trend():
    def step(t, action, rng):
        return t + 1, 1.0, False, {"early": t < 8, "age": t}

    simulator = Simulator(start, step, n_actions=1, observe=lambda t: 0)
    metrics = tabrl.evaluate(simulator, "uniform", gamma="average", max_steps=64, episodes=2, seed=0).metrics
    assert metrics["early"].value == 0
    assert (metrics["age"].value, metrics["age"].high) == (np.mean(range(32, 64)), math.inf)


def test_in_a_game_a_metric_keeps_its_sign():
    game = Simulator(start, climb, n_actions=1, player=lambda t: t % 2)
    estimate = tabrl.evaluate(game, "uniform", gamma=1, episodes=2, side=1, seed=0)
    assert (estimate.value, means(estimate)) == (-1, {"height": 3, "is_top": 1})


def test_many_metrics_outgrow_the_first_buffer():
    simulator = Simulator(start, lambda t, action, rng: (t, 0, True, {f"m{k}": k for k in range(150)}), n_actions=1)
    assert list(means(tabrl.evaluate(simulator, "uniform", episodes=4, seed=0)).values()) == list(range(150))


@both_ways
def test_multipliers_change_the_reward_of_a_copy(opened):
    task = opened(Simulator(start, climb, n_actions=1))
    values = [
        tabrl.evaluate(one, "uniform", gamma=1, episodes=2).value for one in (penalised(task, {"height": 2}), task)
    ]
    assert values == [3 - 2 * 3, 3]


def test_gymnasium_gets_them_as_info():
    env = Simulator(start, climb, 4, 2).to_gymnasium()
    env.reset(seed=0)
    assert env.step(1)[4].items() >= {"height": 1, "is_top": False}.items()
    env = Simulator(start, lambda t, action, rng: (0, 0, False, {"action": 1}), 1, 1).to_gymnasium()
    env.reset(seed=0)
    with pytest.raises(TabrlError, match="info has its own 'action'"):
        env.step(0)


@both_ways
@pytest.mark.parametrize(
    "rest, words",
    [
        (({"b": 1},), r"step\(2, 0\) gave the metrics 'b', but another step gave the metrics 'a'"),
        ((), "gave no metrics, but another step gave the metrics 'a'"),
        (({"a": math.nan},), "gave nan for the metric 'a'"),
        (({"a": "3"},), "gave '3' for the metric 'a'"),
        (({"a": 1}, 2.0), "Metrics come last"),
    ],
)
def test_a_bad_metric_is_named(opened, rest, words):
    simulator = Simulator(start, lambda t, action, rng: (t + 1, 0, t == 2, *(rest if t == 2 else [{"a": 1}])), 4, 1)
    with pytest.raises(TabrlError, match=words):
        tabrl.train(opened(simulator), tabrl.QLearning(), steps=5)


def test_the_differential_test_compares_them():
    def code(top):
        return Simulator(start, lambda t, action, rng: (t, 0, True, {"a": top}), n_actions=1).task().dynamics.code

    spec = Simulator(start, climb, n_actions=1).spec(None)
    with pytest.raises(Unsupported, match=r"gives the metric a 2\.0 in Python, but 1\.0 when compiled"):
        differential_test.differential_test(code(1).simulate, code(2).python, spec)


class Tally(NamedTuple):
    a: float
    b: float


def with_dicts(t, action, rng):
    if action == 0:
        return t, 1, False, 2.0, {"a": 0, "b": True}
    info = {"b": 3, "a": 0.5 if action == 1 else math.inf}
    return t, info["b"], False, 1.0, info


def with_named_tuples(t, action, rng):
    if action == 0:
        return t, 1, False, Tally(0, True)
    return t, 3, False, Tally(0.5 if action == 1 else math.inf, 3)


@pytest.mark.compiled
@pytest.mark.parametrize("step", [with_dicts, with_named_tuples])
def test_mixed_numbers_compile_and_are_checked(step):
    task = penalised(Simulator(start, step, 1, 3, legal=lambda t, action: action < 2).task(), {"a": 4, "b": -1})
    code = task.dynamics.code
    memory = task.dynamics.first_words()
    in_python_before = code.python.steps_taken
    seen = []
    for action in (RESET, 0, 1):
        code.simulate(memory.ctypes.data, action, 0, 0)
        seen.append([memory[REWARD], *code.memory_layout.metrics_and_multipliers(memory)[0]])
    assert seen[1:] == [[1 + 1, 0, 1], [3 - 2 + 3, 0.5, 3]]
    assert code.python.steps_taken == in_python_before
    assert code.simulate(memory.ctypes.data, 2, 0, 0) < 0
    assert "gave inf for the metric 'a'" in str(task.dynamics.repeat_in_python(2, memory))
