"""`train` with bounds, on tasks that are small enough to solve by hand."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

import tabrl
from tabrl import Simulator, TabrlError
from tabrl.cli import main
from tabrl.evaluation.constraints import Constraints
from tabrl.evaluation.rollouts import Rollouts
from tabrl.evaluation.selection import Selection
from tabrl.sources.full_observability import in_python
from tabrl.sources.simulator import penalised
from tabrl.training.constrained import relaxation
from tabrl.training.constrained.candidates import Candidate
from tabrl.training.constrained.multipliers import MultiplierSearch
from tabrl.training.constrained.trainer import ConstrainedTrainer
from tabrl.training.fitted.trainer import _opened

pytestmark = pytest.mark.interpreted
RULE = tabrl.QLearning(alpha=1, epsilon=1)


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr("tabrl.jit.simulators.interpreted._SAMPLED_STEPS", 10)
    monkeypatch.setattr("tabrl.training.constrained.candidates.FEWEST_STEPS", 40)
    monkeypatch.setattr("tabrl.training.constrained.trainer.RANDOM_STEPS", 40)
    monkeypatch.setattr("tabrl.evaluation.visits.MOST_STEPS", 40)
    monkeypatch.setattr("tabrl.training.constrained.candidates.measuring_steps", lambda task, steps: 0)


@pytest.fixture
def no_local_search(monkeypatch):
    """On a task with one state it tries every action, and so would hide any fault in the rest."""
    monkeypatch.setattr("tabrl.training.constrained.neighbours.MOST_NEIGHBOURS", 0)


def menu(*dishes):
    """Each action ends the episode, with a reward and the metrics a and b."""

    def step(state, action, rng):
        reward, a, b = dishes[action]
        return 0, reward, True, {"a": a, "b": b}

    return Simulator(lambda rng: 0, step, n_actions=len(dishes))


FRONTIER = menu((0, 0, 0), (6, 1, -1), (10, 3, -3), (11, 6, -6))


def train(source, **options):
    return tabrl.train(source, RULE, **{"gamma": 1, "steps": 40, "seed": 0} | options)


@pytest.mark.parametrize(
    "bounds, action, price",
    [
        ({"at_most": {"a": 2}}, 1, 2),
        ({"at_most": {"a": 3}}, 2, 1 / 3),
        ({"at_most": {"a": 0}}, 0, 6),
        ({"at_most": {"a": 7}}, 3, 0),
        ({"at_least": {"b": -2}}, 1, 2),
        ({"at_least": {"a": 2}, "at_most": {"a": 4}}, 2, 1 / 3),
    ],
)
@pytest.mark.usefixtures("no_local_search")
def test_it_finds_the_best_action_within_the_bounds_and_its_price(bounds, action, price):
    result = train(FRONTIER, **bounds)
    (name,) = next(iter(bounds.values()))
    assert (result.action(0), result.estimate.value) == (action, (0, 6, 10, 11)[action])
    assert result.estimate.metrics[name].shadow_price == pytest.approx(price)


@pytest.mark.usefixtures("no_local_search")
def test_a_simulator_that_python_steps_is_bounded_too():
    assert train(in_python(FRONTIER.task()), at_most={"a": 2}).action(0) == 1


def test_a_local_search_finds_an_action_that_no_multiplier_makes_best():
    assert train(menu((0, 0, 0), (4, 1, 0), (10, 2, 0)), at_most={"a": 1.5}).action(0) == 1


@pytest.mark.usefixtures("no_local_search")
def test_it_aims_further_inside_when_each_policy_of_the_best_mixture_passes_a_bound():
    result = train(menu((10, 2, 0), (10, 0, 2), (1, 0, 0)), at_most={"a": 1.2, "b": 1.2})
    assert result.action(0) == 2


@pytest.mark.usefixtures("no_local_search")
def test_a_cross_of_two_tables_uses_what_the_bound_leaves():
    """All 8 steps earn the same for their fuel, so a multiplier makes all of them burn it or none."""
    task = Simulator(lambda rng: 0, lambda t, burn, rng: (t + 1, burn, t == 7, {"fuel": burn}), n_actions=2)
    result = tabrl.train(task, tabrl.CountAndPlan(), gamma=1, steps=200, seed=0, at_most={"fuel": 5})
    assert sum(result.action(t) for t in range(8)) == result.estimate.value == 5


def test_nothing_on_the_result_is_of_the_penalised_reward_unless_it_says_so(tmp_path):
    def step(state, action, rng):
        return 0, (1, 6, 10)[action], False, {"a": (0, 1, 3)[action]}

    options = {"gamma": "average", "steps": 60, "seed": 0, "at_most": {"a": 2}}
    tabrl.train(Simulator(lambda rng: 0, step, n_actions=3), **options).save(tmp_path / "bounded.npz")
    result = tabrl.load(tmp_path / "bounded.npz")
    assert (result.gain, result.estimate.value, result.converged, result.gap) == (6, 6, None, None)
    assert not len(result.returns) and not {"return", "reward", "verdict"} & result.facts().keys()
    assert "penalised" in result.facts()["values"]
    assert result.facts()["metric a"].endswith("at most 2, with a shadow price of 2")
    with pytest.raises(TabrlError, match="with no constraints"):
        tabrl.train(FRONTIER, resume=result)


def test_if_none_meets_the_bounds_the_error_says_how_near_it_came():
    with pytest.raises(TabrlError, match=r"No policy was found that keeps a at least 7.* had a 6 .* value of 11") as no:
        train(FRONTIER, at_least={"a": 7})
    assert not hasattr(no.value, "result")


def test_a_policy_that_fails_on_fresh_episodes_gives_way_to_the_next(monkeypatch):
    measure = Selection.measure

    def unluckily(self, policy, steps):
        played = measure(self, policy, steps)
        return played._replace(metrics=played.metrics | {"a": 1.5 * played.metrics["a"]})

    monkeypatch.setattr(Selection, "measure", unluckily)
    assert train(FRONTIER, at_most={"a": 4}).action(0) == 1


def test_episodes_are_played_to_their_end_before_a_bound_counts_as_met(monkeypatch):
    monkeypatch.setattr("tabrl.training.constrained.candidates.FEWEST_EPISODES", 2)
    late = Simulator(lambda rng: 0, lambda t, action, rng: (t + 1, 0, t == 19, {"a": t == 19}), n_actions=1)
    with pytest.raises(TabrlError, match="No policy was found"):
        train(late, at_most={"a": 0.5})


def test_other_policies_than_tables_get_multipliers_between_those_of_the_mixture():
    trainer = ConstrainedTrainer(relaxation.Request(constraints=Constraints.of({"a": 2})), FRONTIER.task(), None)
    for value, a, price in (6, 1, 5.0), (10, 3, 1.0):
        played = Rollouts(np.full(2, value), np.ones(2, int), np.ones(2), 0, metrics={"a": np.full(2, a)})
        trainer.candidates.append(Candidate("a network", played, None, np.array([price])))
    assert trainer._bisection().tolist() == [3]


@pytest.mark.usefixtures("no_local_search")
def test_a_mean_within_the_bound_is_not_enough_without_a_margin_for_noise():
    def step(state, action, rng):
        return 0, action, True, {"a": action * rng.uniform(1.9, 2.1)}

    task = Simulator(lambda rng: 0, step, n_actions=2).task()
    assert [train(task, at_most={"a": 2}, seed=seed).action(0) for seed in range(8)] == [0] * 8


def test_the_multipliers_are_raised_until_a_bound_is_met_and_then_are_slopes():
    search = MultiplierSearch(Constraints.of({"a": 1}), lambda: 1)
    points = np.array([(1, 3), (-99, 0)], float)
    played = []
    tried = []
    while (prices := search.next(played)) is not None:
        value, a = points[np.argmax(points[:, 0] - prices[0] * points[:, 1])]
        played.append(Rollouts(np.full(2, value), np.ones(2, int), np.ones(2), 0, metrics={"a": np.full(2, a)}))
        tried.append(prices[0])
    assert tried == pytest.approx([0, 1 / 2, 8 / 2, 8 * 64 / 2, 100 / 3])


def test_a_callback_and_ctrl_c_get_only_policies_that_meet_the_bounds(monkeypatch):
    seen = []
    train(FRONTIER, at_most={"a": 2}, callback=lambda so_far: seen.append(so_far.estimate.metrics["a"].value) or True)
    assert len(seen) == 1 and seen[0] <= 2

    def interrupted(request, task, behavior):
        raise tabrl.Interrupted("a penalised result")

    monkeypatch.setattr(relaxation.trainer_of(RULE), "train", interrupted)
    with pytest.raises(KeyboardInterrupt) as stopped:
        train(FRONTIER, at_most={"a": 2})
    assert not hasattr(stopped.value, "result")


def test_networks_learn_the_penalised_reward_and_go_on_from_earlier_ones(monkeypatch):
    """The fitting itself is left out, since it would have to be compiled."""
    declared = Simulator(FRONTIER.reset, FRONTIER.step, 1, 4)
    assert _opened(penalised(declared.task(), {"a": 2}), None).dynamics.simulator.multipliers == {"a": 2}
    for task in (FRONTIER.task(), in_python(FRONTIER.task())):
        request = relaxation.Request(algorithm=tabrl.FittedPolicyIteration())
        simulation = relaxation.FittedTrainer(request, penalised(task, {"a": 2}))._simulation(False)()
        memory = simulation.new_states(4, np.random.default_rng(0))
        assert simulation.step(memory, np.arange(4))[0].tolist() == [0, 4, 4, -1]

    start = train(FRONTIER)
    start.algorithm = tabrl.FittedPolicyIteration()
    asked = []
    monkeypatch.setattr(relaxation.FittedTrainer, "learn", lambda self: asked.append(self.request) or start)
    relaxation.Relaxation(replace(request, steps=400, seed=0), FRONTIER.task(), None).learn({"a": 2}, start)
    assert [(one.resume, one.steps) for one in asked] == [(start, 100)]


@pytest.mark.parametrize(
    "source, options, words",
    [
        (FRONTIER, {"at_most": {"c": 1}}, "'c', which is not a metric.* are 'a', 'b'"),
        ("random_walk", {}, "It has none"),
        (FRONTIER, {"runs": 2}, "Leave out runs"),
        (Simulator(FRONTIER.reset, FRONTIER.step, 1, 4, player=lambda state: 0), {}, "this is a game"),
    ],
)
def test_bad_input_is_refused_before_any_learning(monkeypatch, source, options, words):
    monkeypatch.delattr(relaxation.Relaxation, "learn")
    with pytest.raises(TabrlError, match=words):
        train(source, **{"at_most": {"a": 1}} | options)


def test_on_the_command_line(tmp_path, monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["tabrl", *line.split()])
        with pytest.raises(SystemExit):
            main()
        printed = capsys.readouterr()
        return printed.out + printed.err

    monkeypatch.chdir(tmp_path)
    step = "lambda s, a, rng: (0, (0, 6, 10)[a], True, {'fuel': (0, 1, 3)[a]})"
    (tmp_path / "trip.py").write_text(f"import tabrl\ntask = tabrl.Simulator(lambda rng: 0, {step}, 1, 3)")
    learn = "train trip.py:task --gamma 1 --steps 30 --seed 0"
    fields = json.loads(run(f"{learn} --at-most fuel=2 --at-least fuel=0.5 --out trip.npz --json"))
    assert (fields["value"], fields["estimate"]["metrics"]["fuel"]["at_least"]) == (6, 0.5)
    assert "as in --at-most lost=0.2" in run(f"{learn} --at-most 2")
    assert "names fuel twice" in run(f"{learn} --at-most fuel=2 --at-most fuel=1")
    evaluate = "evaluate trip.py:task --policy trip.npz --episodes 9 --quantile 0.5"
    assert json.loads(run(f"{evaluate} --json"))["quantiles"]["0.5"]["value"] == 6
    assert "0.5 quantile 6 (" in run(evaluate)
    assert "no quantile of one" in run(f"{evaluate} --gamma average")
    assert "0.5 quantile" in run("evaluate random_walk --policy uniform --episodes 9 --quantile 0.5")
