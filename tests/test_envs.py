"""Each built-in task gives its published number, and can be handed to Gymnasium."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tabrl
from tabrl import envs, solve

pytestmark = pytest.mark.interpreted


def stick_on_20(state):
    return int(state[0] < 20)


@pytest.mark.parametrize(
    "task, policy, value",
    [
        (envs.blackjack(), None, -0.043113),
        (envs.blackjack(), stick_on_20, -0.350111),
        (envs.blackjack(), "uniform", -0.394175),
        (envs.blackjack(sab=False), None, -0.046556),
        (envs.blackjack(sab=False, natural=True), None, -0.025729),
        (envs.blackjack(start=(13, 2, 1)), stick_on_20, -0.277204),
        (envs.easy21(), None, 0.063076),
        (envs.easy21(), "uniform", -0.101316),
        (envs.windy_gridworld(), None, -15),
        (envs.windy_gridworld(kings=True), None, -7),
        (envs.maximization_bias(), lambda state: 0, -0.1),
        (envs.infinite_variance(), [0], 1),
    ],
)
def test_undiscounted_values(task, policy, value):
    assert solve(task, gamma=1, policy=policy).start_value == pytest.approx(value, abs=1e-6)


def test_blackjack_strategy():
    best = solve("Blackjack-v1", gamma=1)
    sticks_from = [
        [min(t for t in range(12, 22) if best.action((t, card, soft)) == 0) for card in range(1, 11)] for soft in (0, 1)
    ]
    assert sticks_from == [[17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19, 18, 18, 18, 18, 18, 18, 18, 19, 19]]


def test_random_walks():
    np.testing.assert_allclose(solve(envs.random_walk(5), gamma=1, policy="uniform").v[1:-1], np.arange(1, 6) / 6)
    assert np.sqrt(np.mean(solve(envs.random_walk(19), gamma=1, policy="uniform").v[1:-1] ** 2)) == pytest.approx(
        0.547723
    )


@pytest.mark.parametrize(
    "maze, steps",
    [
        (envs.dyna_maze(), 14),
        (envs.blocking_maze(), 10),
        (envs.blocking_maze(True), 16),
        (envs.shortcut_maze(), 16),
        (envs.shortcut_maze(True), 10),
    ],
    ids=str,
)
def test_shortest_paths(maze, steps):
    assert solve(maze, gamma=0.95).start_value == pytest.approx(0.95 ** (steps - 1))


def test_access_control():
    assert solve(envs.access_control(), gamma="average").gain == pytest.approx(2.747642, abs=1e-6)


def test_a_slippery_map_is_frozen_lake():
    lake = envs.gridworld("SFFF\nFHFH\nFFFH\nHFFG", step_reward=0, rewards={"G": 1}, slip=2 / 3)
    assert solve(lake).start_value == pytest.approx(0.542026, abs=1e-6)


def test_inventory_by_hand():
    """One shelf. Ordering costs 4 + 2, then it sells for 5 unless demand is 0, when it costs 0.2 to keep."""
    unsold = np.exp(-4)
    assert solve(envs.inventory(capacity=1), gamma=0).value(0, 1) == pytest.approx(-6 + 5 * (1 - unsold) - 0.2 * unsold)


def test_random_mdps_follow_their_seed():
    values = [solve(envs.random_mdp(30, 3, seed=seed)).start_value for seed in (1, 1, 2)]
    assert values[0] == values[1] != values[2]


@pytest.mark.parametrize("name", envs.BY_NAME)
def test_every_task_passes_check_env(name):
    env = envs.BY_NAME[name]().to_gymnasium()
    check_env(env)
    assert solve(env).start_value == pytest.approx(solve(name).start_value)


@pytest.mark.parametrize("task", [envs.blackjack(), envs.inventory(5)], ids=str)
@pytest.mark.compiled
def test_an_exported_task_behaves_as_its_table(task):
    exact = solve(task, gamma=0.7)
    stepped = gymnasium.Wrapper(task.to_gymnasium())
    estimate = tabrl.evaluate(
        stepped, exact.policy, gamma=0.7, episodes=300 if task.n_states < 10 else 5000, seed=0, confidence=0.999
    )
    assert estimate.method == "rollouts"
    assert estimate.low < exact.start_value < estimate.high


def test_a_map_as_lists_with_an_ending_of_its_own():
    solution = solve(envs.gridworld([list("S."), list(".T")], rewards={"T": 5}, step_reward=-1), gamma=1)
    assert solution.start_value == 4 and solution.endings == [(3, "T")]
