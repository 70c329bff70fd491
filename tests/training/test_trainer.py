"""The seams: a trainer that the algorithm names, a frozen task, and a result that holds a policy and values."""

import dataclasses
import pickle
from typing import ClassVar

import numpy as np
import pytest

import tabrl
from tabrl.training.online import OnlineTrainer

pytestmark = pytest.mark.interpreted

ARMS = tabrl.MDP({"s": {name: [(1, "s", reward, True)] for name, reward in [("low", 1), ("mid", 2), ("high", 3)]}})
RULE = tabrl.QLearning(alpha=1, epsilon=1)


class UntilAllAreTried(OnlineTrainer):
    stops_itself = True

    def advance(self):
        self.runs.set_budget(self.runs.steps + 1)
        self.runs.advance()

    def assess(self):
        return self.runs.result().visits.all()


def test_an_algorithm_brings_its_own_outer_loop(monkeypatch):
    monkeypatch.setattr("tabrl.training.online.UntilAllAreTried", UntilAllAreTried, raising=False)

    class Thorough(tabrl.QLearning):
        trainer: ClassVar[str] = "tabrl.training.online:UntilAllAreTried"

    result = tabrl.train(ARMS, Thorough(alpha=1, epsilon=1), seed=0)
    assert result.visits.min() == 1
    assert result.q.tolist() == [[1, 2, 3]]


def test_a_task_cannot_be_patched():
    task = ARMS.task()
    for part, name in [(task, "name"), (task.clock, "max_steps"), (task.states, "layout"), (task.dynamics, "table")]:
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(part, name, None)


def test_resuming_depends_on_no_display_text():
    stopped = tabrl.train(ARMS, RULE, steps=30, every=10, callback=lambda result: True, seed=0)
    stopped.origin = dataclasses.replace(stopped.origin, how="in other words", notes={})
    assert tabrl.train(ARMS, resume=stopped).steps == 30


def test_a_run_is_not_resumed_on_another_backend():
    """The two have the same layout, and the checkpoint has every field that the table needs."""
    simulator = tabrl.Simulator(lambda rng: 0, lambda state, action, rng: (0, 1, True), 1, 1)
    on_simulator = tabrl.train(simulator, RULE, steps=5)
    on_simulator.origin = dataclasses.replace(on_simulator.origin, identity="")
    with pytest.raises(tabrl.TabrlError, match="another source"):
        tabrl.train(tabrl.MDP([[[(1, 0, 1, True)]]]), resume=on_simulator, steps=5)


def test_a_table_gives_the_best_legal_action():
    learned = tabrl.train(ARMS, RULE, steps=50, runs=2, seed=0)
    assert learned.action("s", legal=["low", "mid"]) == ["mid", "mid"]
    assert learned[0].action("s", legal={"low"}) == "low"
    assert learned[0].action("s", "none", legal=[]) == "none"
    with pytest.raises(tabrl.TabrlError, match="legal lists 'top'"):
        learned.action("s", legal=["top"])


def test_a_solution_ranks_the_other_legal_actions_by_their_values():
    assert tabrl.solve(ARMS).action("s", legal=["low", "mid"]) == "mid"


def test_tiles_give_the_best_legal_action():
    agent = tabrl.Agent(tabrl.QLearning(alpha=0.5, epsilon=0, features=tabrl.Tiles(2, 2, [0], [1])), None, 3)
    for action, reward in enumerate([1.0, 3.0, 2.0]):
        agent.observe([0.5], action, reward, None, True)
    assert [agent.result().action([0.5], legal=legal) for legal in (None, [0, 2], [0])] == [1, 2, 0]


@pytest.mark.parametrize("kind", [tabrl.Sarsa, tabrl.MonteCarlo])
def test_features_choose_the_step_size_after_pickling_as_before(kind):
    """A sweep sends its algorithms to other processes."""
    copied = pickle.loads(pickle.dumps(kind(features=np.ones((1, 1)))))
    assert tabrl.train(ARMS, copied, steps=10).algorithm.alpha == tabrl.Linear(0.3, 0.01, over=10)
