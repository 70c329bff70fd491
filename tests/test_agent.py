import numpy as np
import pytest
from hypothesis import given

import tabrl

from helpers import Experience, assert_same, assert_values, examples, feed, seeds
from reference import run

pytestmark = pytest.mark.interpreted

Q = tabrl.QLearning(alpha=0.5, epsilon=0.1)
TRACED = tabrl.Sarsa(alpha=0.5, epsilon=0.1, lam=0.9)


@pytest.mark.parametrize("algorithm", [Q, TRACED], ids=repr)
@examples
@given(seeds)
def test_legal_actions_and_named_states(algorithm, seed):
    seen = Experience(seed)
    result = feed(tabrl.Agent(algorithm, None, 3, gamma=0.9), seen.episodes, seen.legal).result()
    assert_values(result, run.action_values(algorithm, seen.episodes, seen.legal, 0.9))
    assert result.returns.tolist() == pytest.approx([sum(step.reward for step in episode) for episode in seen.episodes])


def test_off_policy_prediction():
    seen, algorithm = Experience(0), tabrl.TD(alpha=0.1, importance="per-decision")
    agent = feed(tabrl.Agent(algorithm, 4, 3, gamma=0.9, policy=seen.pi, behavior=seen.mu), seen.episodes)
    assert_values(agent.result(), run.state_values(algorithm, seen.episodes, 4, 0.9, seen.pi, seen.mu))


def wander(agent, first, last):
    """Steps over hundreds of states with names, some of which forbid an action."""
    for t in range(first, last):
        state, after = (("room", n % 300) for n in (t, t + 1))
        action = agent.act(state, [0, 2] if t % 3 else None)
        agent.observe(state, action, np.sin(t + action), after, t % 450 == 449)
    return agent


@pytest.mark.parametrize(
    "algorithm", [TRACED, tabrl.MonteCarlo(epsilon=0.6), tabrl.DynaQ(alpha=0.5, epsilon=0.6)], ids=repr
)
def test_growing_reading_and_saving_change_nothing(algorithm, tmp_path):
    whole = wander(tabrl.Agent(algorithm, None, 3, seed=1), 0, 1000).result()
    half = wander(tabrl.Agent(algorithm, None, 3, seed=1), 0, 100)
    assert half.result().steps == 100
    half.save(tmp_path / "agent.npz")
    for agent in (half, tabrl.load(tmp_path / "agent.npz")):
        result = wander(agent, 100, 1000).result()
        assert_same(result, whole)
        assert (result.states, result.returns.tolist()) == ([("room", n) for n in range(300)], whole.returns.tolist())


def test_a_result_does_not_move_with_the_agent():
    agent = tabrl.Agent(Q, 1, 1)
    for _ in range(3000):
        agent.observe(0, 0, 0, 0, True)
    before = agent.result()
    agent.observe(0, 0, 8, 0, True)
    assert (before.value(0), len(before.returns), before.visits.sum(), agent.result().value(0)) == (0, 3000, 3000, 4)


def test_starting_again_without_a_flag_cuts_the_episode():
    agent = tabrl.Agent(TRACED, 3, 1, gamma=1)
    agent.observe(0, 0, 0, 1, False)
    agent.observe(2, 0, 1, 2, True)
    assert (agent.result().v.tolist(), agent.result().truncations) == ([0, 0, 0.5], 1)


@pytest.mark.parametrize(
    "legal", [[1], {1}, [False, True, False], [0, 1, 0], np.array([0, 1, 0], np.int8), np.array([1])], ids=repr
)
def test_ways_to_say_what_is_legal(legal):
    agent = tabrl.Agent(tabrl.QLearning(alpha=0.5, epsilon=1), 1, 3)
    assert {agent.act(np.int64(0), legal) for _ in range(40)} == {1}


@pytest.mark.parametrize(
    "step, message",
    [
        ((5, 0, 0, 0, False), "state 5"),
        ((0, 0, 0, -1, False), "state -1"),
        (("a", 0, 0, 0, False), "n_states=None"),
        ((0, 2, 0, 0, False), "action 2"),
        ((0, 0.5, 0, 0, False), "action 0.5"),
        ((0, 1, 0, 0, False), "not legal"),
        ((0, 0, np.nan, 0, False), "reward nan"),
        ((0, 0, None, 0, False), "reward None"),
        ((0, 0, 0, 1, False, False, []), "no legal action"),
    ],
)
def test_a_bad_step_is_refused_and_changes_nothing(step, message):
    agent = tabrl.Agent(Q, 2, 2)
    agent.act(0, [0])
    with pytest.raises(tabrl.TabrlError, match=message):
        agent.observe(*step)
    assert agent.result().steps == 0


def test_a_list_that_could_be_a_mask_is_refused():
    agent = tabrl.Agent(tabrl.QLearning(alpha=0.5, epsilon=1), 1, 2)
    with pytest.raises(tabrl.TabrlError, match="mask"):
        agent.act(0, [1, 0])
    for legal, allowed in [(np.array([1, 0], np.int8), {0}), ([True, False], {0}), ([0, 1], {0, 1})]:
        assert {agent.act(0, legal) for _ in range(60)} == allowed


@pytest.mark.parametrize(
    "algorithm, expected",
    [
        (tabrl.MonteCarlo(), [0, 0, 0]),
        (tabrl.TD(alpha=0.5, n=2), [1.5, 0, 0]),  # only the first state has had its two rewards
        (tabrl.TD(alpha=0.5, lam=0.5, trace="accumulating"), [0.5 + 0.25 * 2, 1, 0]),
    ],
    ids=repr,
)
def test_a_result_in_mid_episode_is_the_table_as_it_stands(algorithm, expected):
    agent = tabrl.Agent(algorithm, 3, 1, gamma=1, policy="uniform")
    agent.observe(0, 0, 1, 1, False)
    agent.observe(1, 0, 2, 2, False)
    assert agent.result().v.tolist() == expected


def test_an_agent_that_has_seen_nothing():
    result = tabrl.Agent(Q, None, 2).result()
    assert (result.q.shape, result.action("new", default=1)) == ((0, 2), 1)
    assert "0 steps" in repr(result)


def test_a_late_update_of_an_action_that_is_no_longer_legal_leaves_the_ties_alone():
    agent = tabrl.Agent(tabrl.MonteCarlo(epsilon=0), 2, 4, seed=0)
    agent.observe(0, 3, -1, 1, False)
    agent.act(0, [0, 1, 2])
    agent.observe(1, 0, 0, 1, True)
    assert {agent.act(0) for _ in range(100)} == {0, 1, 2}


def test_an_action_that_neither_policy_takes_has_no_weight():
    agent = tabrl.Agent(tabrl.TD(alpha=0.5), 1, 3, policy={0: 0}, behavior={0: {0: 0.5, 1: 0.5}})
    agent.observe(0, 2, 7, 0, True)
    assert agent.result().value(0) == 0
