"""What keeps a large model's plans few and short, and lets a callback stop them. Small ones stand in for it here."""

from types import SimpleNamespace

import numpy as np
import pytest
from hand_counts import Seen, counts_of, solved
from hypothesis import given
from scipy import sparse
from scipy.sparse import csgraph

import tabrl
from tabrl.exact import components
from tabrl.exact.components import Components
from tabrl.exact.work import Meter, WorkLimitError, limited_work, pausing, spend
from tabrl.planning.convergence import check_convergence
from tabrl.planning.planner import Planner
from tabrl.training import count_and_plan
from tabrl.training.start_schedule import StartSchedule

from helpers import examples, seeds

BEST_PLAY = np.zeros(0)


@examples
@given(seeds)
def test_each_strong_component_comes_after_all_that_it_leads_to(seed):
    graph = sparse.random_array((40, 40), density=0.04, format="csr", rng=seed)
    found = Components(graph)
    place = np.empty(40, int)
    place[found.order] = np.repeat(np.arange(len(found.sizes)), found.sizes)
    _, expected = csgraph.connected_components(graph, connection="strong")
    np.testing.assert_array_equal(place[:, None] == place, expected[:, None] == expected)
    source, target = graph.nonzero()
    assert (place[target] <= place[source]).all()


def ring(order):
    return sparse.csr_array((np.ones(len(order)), (order, np.roll(order, -1))))


def test_one_sweep_carries_a_reward_all_the_way_round_a_ring_in_no_order(monkeypatch):
    monkeypatch.setattr(components, "MAX_PASSES", 1)
    order = np.append(0, np.random.default_rng(0).permutation(np.arange(1, 50)))
    v = np.zeros(50)
    Components(ring(order)).solve(ring(order), 0.5, np.arange(51), np.eye(50)[order[-1]], BEST_PLAY, v, 0.0, 1)
    assert v[order].tolist() == [0.5**k for k in range(49, -1, -1)]


def test_the_sweeps_of_one_component_heed_a_limit_on_work(monkeypatch):
    monkeypatch.setattr(components, "SLICE_WORK", 100)
    graph = ring(np.arange(50))
    found = Components(graph)
    v = np.zeros(50)
    with pytest.raises(WorkLimitError), limited_work(meter := Meter(250)):
        found.solve(graph, 0.999, np.arange(51), np.ones(50), BEST_PLAY, v, 1e-9, 1000)
    assert meter.spent == 300
    assert found.solve(graph, 0.999, np.arange(51), np.ones(50), BEST_PLAY, v, 1e-9, 1000)
    assert v == pytest.approx(1000)


def test_while_the_frontier_is_open_samples_also_go_where_a_tied_action_leads():
    """The softened policy takes each of the two half the time. The third action is hopeless."""
    first = [[Seen(100, state)] for state in (1, 2, 3)]
    counts = counts_of([first, *([[Seen(100, reward=reward, std=1)]] for reward in (1, 1, -1e6))])
    solution = solved(counts._replace(restorable=np.ones(4, bool)), 1, pessimistic=False)
    usage = check_convergence(solution, 0.005, [0], is_open=True).usage
    assert usage.visits[3:] == pytest.approx([1 + 0.5, 0.5, 0], abs=1e-9)


def test_and_so_they_do_where_a_large_model_has_had_only_one_challenger(monkeypatch):
    """With three tied actions, the policy and its challenger must leave one out."""
    monkeypatch.setattr("tabrl.planning.convergence.BOOTSTRAP_OUTCOMES", 0)
    first = [[Seen(100, state)] for state in (1, 2, 3)]
    counts = counts_of([first, *[[[Seen(100, reward=1, std=1)]]] * 3])
    solution = solved(counts._replace(restorable=np.ones(4, bool)), 1, pessimistic=False)
    usage = check_convergence(solution, 1e-9, [0], is_open=False).usage
    assert usage.visits[3:].min() == pytest.approx(1 / 6)


@pytest.mark.parametrize("n_outcomes, steps", [(10**5, 25 * 10**6), (10**7, 7 * 10**7)])
def test_a_round_is_worth_the_cost_of_its_check(n_outcomes, steps):
    """Otherwise the steps before the first quotas count for a quarter."""
    parts = SimpleNamespace(uses_starts=[1], n_outcomes=[n_outcomes])
    memory = SimpleNamespace(job=SimpleNamespace(task=SimpleNamespace(table=None)), of=lambda part: parts)
    assert StartSchedule(memory, 0).comparable_steps(10**8) == steps


def test_the_work_of_a_pause_does_not_count():
    paused_at = []

    def pause():
        paused_at.append(meter.spent)
        spend(1000)

    with limited_work(meter := Meter(100)), pausing(25, pause):
        for _ in range(7):
            spend(10)
    assert paused_at == [20, 50]
    assert meter.spent == 70


@pytest.fixture
def plans(monkeypatch):
    """Each plan's steps as it begins, and then None once it is done. Every model is large, and every plan long."""
    monkeypatch.setattr(count_and_plan, "CALLBACK_SOLVER_WORK", 20_000)
    monkeypatch.setattr(count_and_plan, "QUICK_OUTCOMES", 0)
    events = []
    plan = Planner.plan

    def watched(planner, survey, *given, **named):
        events.append(survey.model.counts.steps)
        made = plan(planner, survey, *given, **named)
        events.append(None)
        return made

    monkeypatch.setattr(Planner, "plan", watched)
    return events


def test_a_callback_is_called_during_a_plan_and_changes_nothing(plans):
    is_planning = []
    watched = tabrl.train("FrozenLake-v1", seed=0, callback=lambda result: is_planning.append(len(plans) % 2))
    assert any(is_planning)
    np.testing.assert_array_equal(watched.q, tabrl.train("FrozenLake-v1", seed=0).q)


@pytest.mark.parametrize("n_events", [1, 3])
def test_a_callback_stops_a_plan_and_gets_the_one_before_it_or_else_a_quick_one(n_events, plans):
    exacting = tabrl.CountAndPlan(tolerance=1e-9)
    result = tabrl.train("FrozenLake-v1", exacting, seed=0, callback=lambda result: len(plans) == n_events)
    assert result.steps == plans[n_events - 1]
    assert plans.count(None) == 1
    assert plans[n_events : n_events + 1] != [None]
    assert "stopped" in result.summary()
    assert tabrl.solve("FrozenLake-v1", policy=result).start_value == pytest.approx(0.542, abs=0.01)
