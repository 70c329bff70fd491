"""Sweeps of algorithms that have a trainer of their own."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from studying import assert_identical

import tabrl
from tabrl import TD, QLearning, TabrlError, grid, sweep
from tabrl.algorithms import Algorithm
from tabrl.training.online import OnlineTrainer
from tabrl.training.trainer import Trainer

pytestmark = pytest.mark.interpreted

OWN_STEPS = 40


@dataclass(frozen=True)
class Wrapped(Algorithm):
    """Q-learning or TD behind a trainer, so that the sweep of those rules is the reference."""

    rate: float = 0.5
    trainer = f"{__name__}:WrappedTrainer"


class WrappedTrainer(Trainer):
    @classmethod
    def train(cls, request, source, behavior):
        if request.algorithm.rate > 1:
            raise tabrl.DivergedError("the rate is too high")
        assert request.workers == 1
        request = replace(request, algorithm=QLearning(alpha=request.algorithm.rate, epsilon=0.5), callback=None)
        return OnlineTrainer.train(
            request if request.has_budget else replace(request, steps=OWN_STEPS), source, behavior
        )

    @classmethod
    def predict(cls, request, source, target_policies, behavior, actions):
        request = replace(request, algorithm=TD(alpha=request.algorithm.rate), callback=None)
        return OnlineTrainer.predict(request, source, target_policies, behavior, actions)


class ControlOnlyTrainer(Trainer):
    train = WrappedTrainer.train


class ControlOnly(Wrapped):
    trainer = f"{__name__}:ControlOnlyTrainer"


def test_a_trainer_need_not_predict():
    assert tabrl.train("random_walk", ControlOnly(), workers=1).steps == OWN_STEPS
    with pytest.raises(TabrlError, match="ControlOnly chooses a policy"):
        tabrl.predict("random_walk", "uniform", ControlOnly())


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    monkeypatch.setattr("tabrl.evaluation.rollouts._affordable_episodes", lambda every, done: 20)
    monkeypatch.setattr("tabrl.jit.simulators.interpreted._SAMPLED_STEPS", 20)


def bet(stake=1.0):
    """Action 1 is worth `stake` more than action 0."""
    return tabrl.Simulator(lambda rng: 0, lambda state, action, rng: (0, stake * action + rng.random() / 8, True), 1, 2)


def total_value(result):
    return result.v.sum(axis=1)


WALK = tabrl.envs.random_walk(3)
CALL = {"gamma": 0.9, "runs": 2, "seed": 3, "keep": 2, "workers": 1}


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        (QLearning(alpha=0.25, epsilon=0.5), {"steps": 30, "measure": total_value, "checkpoints": [10, 30]}),
        (QLearning(alpha=0.25, epsilon=0.5), {"episodes": 2}),
        (TD(alpha=0.25), {"episodes": 4, "policy": "uniform", "checkpoints": 2}),
    ],
    ids=["function", "exact value", "rms"],
)
def test_a_trainer_scores_as_the_rule_that_it_wraps(rule, options):
    study = sweep(WALK, [Wrapped(0.25), rule], **CALL, **options)
    np.testing.assert_array_equal(study.kept[0], study.kept[1])
    np.testing.assert_array_equal(study.scores[0], study.scores[1])
    assert study.position(Wrapped(0.25)) == 0
    assert study.best().runs == range(2, 4)


def test_with_no_table_the_value_comes_from_rollouts_that_the_settings_share():
    study = sweep(bet(), [Wrapped(), QLearning(alpha=0.1, epsilon=0.5)], steps=30, **CALL)
    assert study.scores == pytest.approx(1 + 1 / 16, abs=0.03)
    assert study.scores[0].tolist() == study.scores[1].tolist()
    assert study.scores[0, 0] != study.scores[0, 1]


def test_rollouts_keep_to_max_steps_and_a_policy_that_never_ends_has_no_score(monkeypatch):
    monkeypatch.setattr("tabrl.evaluation.rollouts.LONGEST_EPISODE", 5)
    monkeypatch.setattr("tabrl.engine.job.LONGEST_EPISODE", 5)
    endless = tabrl.Simulator(lambda rng: 0, lambda state, action, rng: (0, -1, False), 1, 1)
    call = {"gamma": 1, "steps": 3, "runs": 1, "workers": 1}
    assert sweep(endless, Wrapped(), max_steps=3, **call).scores.tolist() == [[-3]]
    assert sweep(endless, Wrapped(), **call).notes() == ["Wrapped: 1 of 1 runs have no finite value in fresh episodes."]


def test_with_no_budget_each_run_stops_by_itself_and_one_that_diverges_is_noted():
    study = sweep(WALK, grid(Wrapped, rate=[0.5, 2]), measure=total_value, **CALL)
    assert study.labels == ["rate=0.5", "rate=2"]
    assert study.steps == 2 * 2 * OWN_STEPS  # with the winner's fresh runs
    assert study.to_frame().diverged.tolist() == [False, True]
    assert study.facts()["measure"] == "total value at the end; higher is better"
    assert study.facts()["settings"] == "gamma=0.9, seed=3, runs=2"


def test_a_stopped_sweep_goes_on_from_its_file_unless_the_simulator_has_changed(tmp_path):
    call = CALL | {"algorithms": [Wrapped(), QLearning(alpha=0.1)], "steps": 10, "measure": total_value}
    out = tmp_path / "bet.npz"
    assert sweep(bet(), **call, out=out, callback=lambda study: True).steps == 10
    assert_identical(sweep(bet(), **call, out=out), sweep(bet(), **call))
    assert tabrl.load(out).labels == ["Wrapped", "QLearning"]
    with pytest.raises(TabrlError, match="holds a different sweep"):
        sweep(bet(stake=2.0), **call, out=out)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (WALK, {"steps": 10, "measure": "return"}, "training loop of its own"),
        (WALK, {"checkpoints": 3}, "Give steps or episodes"),
        (WALK, {"steps": 10, "checkpoints": [0, 10]}, "from 1 to 10"),
        (bet().python_task("to test it", None), {"steps": 10, "checkpoints": 2}, "Leave out checkpoints"),
        (tabrl.Log([0], [0], [1.0], [0], [True]), {}, "only rules that replay it"),
    ],
)
def test_refusals(source, options, message):
    with pytest.raises(TabrlError, match=message):
        sweep(source, Wrapped(), **options)
