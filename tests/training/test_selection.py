"""Selection by rollouts, and the two default learners that use it."""

import numpy as np
import pytest

import tabrl
from tabrl.evaluation.selection import Selection


def noisy_arms(state, arm, rng):
    """Arms 1 and 2 pay the same, and 0.01 more than arm 0. The noise is a thousand times that."""
    return 0, 0.01 * min(arm, 1) + 10 * rng.normal(), True


def select(*arms):
    selection = Selection(tabrl.Simulator(lambda rng: 0, noisy_arms, 1, 3).task(), 1.0, seed=0, run=0)
    for arm in arms:
        selection.add({0: arm}, steps=50)
    return selection


@pytest.mark.interpreted
def test_common_random_numbers_show_a_small_lead_in_few_episodes():
    selection = select(0, 1, 0)
    lead = selection.lead_over(selection.played[0])
    assert selection.best == {0: 1}
    assert (lead.mean(), lead.standard_error()) == pytest.approx((0.01, 0), abs=1e-12)


@pytest.mark.interpreted
def test_a_tie_goes_to_the_later_candidate():
    assert select(1, 2).best == {0: 2}


@pytest.mark.interpreted
def test_episodes_stay_paired_when_one_policy_draws_more_numbers():
    def step(state, extra_draws, rng):
        reward = rng.normal()
        for _ in range(extra_draws):
            rng.random()
        return 0, reward, True

    selection = Selection(tabrl.Simulator(lambda rng: 0, step, 1, 2).task(), 1.0, seed=0, run=0)
    np.testing.assert_array_equal(selection.play({0: 0}, 20).returns, selection.play({0: 1}, 20).returns)


@pytest.mark.interpreted
def test_the_episodes_that_are_kept_hold_no_larger_array():
    assert select(1).played[0].lengths.base is None


@pytest.mark.interpreted
def test_the_winner_is_measured_on_other_episodes():
    selection = select(1)
    assert not set(selection.measure(selection.best, 50).returns) & set(selection.best_rollouts.returns)


def test_the_default_for_continuous_states_returns_its_best_stage():
    """The noise is the same for both actions. It makes learning wander, and cancels between two policies."""

    def step(x, action, rng):
        return x, (x - 0.5) * (2 * action - 1) + 3 * rng.normal(), True

    def true_value(result):
        points = np.linspace(0.0025, 0.9975, 200)
        return np.mean([(x - 0.5) * (2 * result.action(x) - 1) for x in points])

    task = tabrl.Simulator(lambda rng: rng.random(), step, n_actions=2)
    values = []
    result = tabrl.train(task, steps=2000, seed=1, callback=lambda stage: values.append(true_value(stage)))
    assert values[-1] < max(values) - 0.02
    assert true_value(result) > max(values) - 0.01


def aliased(bait, second_reward):
    """Each first action leads to a room of its own, and the two rooms look the same. Action 1 pays `bait` at once."""
    rooms = {"start": {0: [(1, "left", 0, False)], 1: [(1, "right", bait, False)]}}
    rooms |= {"left": {0: [(1, None, 1, True)]}, "right": {0: [(1, None, second_reward, True)]}}
    return tabrl.MDP(rooms, start="start", observe=lambda state: state if state == "start" else "room")


def test_where_counts_mislead_the_policy_that_earns_most_is_returned():
    with pytest.warns(tabrl.ConvergenceWarning, match="may not be Markov"):
        result = tabrl.train(aliased(bait=0.2, second_reward=0), gamma=1, seed=0)
    assert (result.action("start"), result.estimate.value) == (0, 1)


@pytest.mark.parametrize("second_reward", [1, 0.996])
def test_hidden_state_that_costs_less_than_the_tolerance_is_no_obstacle(second_reward):
    result = tabrl.train(aliased(0.001, second_reward), gamma=1, seed=0)
    assert result.converged and result.action("start") == 1
