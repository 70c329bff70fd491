"""`evaluate` and `record` on tasks in which a policy can act."""

import numpy as np
import pytest

import tabrl

pytestmark = pytest.mark.interpreted


def test_exact_where_the_table_is_known_and_within_the_time_limit():
    loop = tabrl.MDP([[[(1, 0, 1, False)]]], max_steps=3)
    estimate = tabrl.evaluate(loop, "uniform", gamma=0.5)
    assert (estimate.method, estimate.low, estimate.value, estimate.high) == ("exact", 1.75, 1.75, 1.75)
    assert tabrl.evaluate(loop, "uniform", gamma=0.5, method="rollouts").value == 1.75


@pytest.mark.compiled
@pytest.mark.parametrize(
    "policy, episodes", [(tabrl.solve("FrozenLake-v1"), 200), ("uniform", 1000)], ids=["good", "rarely paid"]
)
def test_rollout_intervals_hold_the_exact_value(policy, episodes):
    exact = tabrl.evaluate("FrozenLake-v1", policy).value
    estimates = [
        tabrl.evaluate("FrozenLake-v1", policy, method="rollouts", episodes=episodes, seed=seed) for seed in range(400)
    ]
    assert 0.92 <= np.mean([estimate.low <= exact <= estimate.high for estimate in estimates]) <= 0.99


def test_a_recorded_log_holds_the_tasks_own_steps():
    policy = {state: {0: 0.25, 1: 0.75} for state in range(1, 6)}
    log = tabrl.record(tabrl.envs.random_walk(5), policy, episodes=3000, seed=0, max_steps=5)
    frame = log.to_frame()
    assert (log.n_episodes, log.lengths.max()) == (3000, 5)
    assert (frame["next_state"] == frame["state"] + 2 * frame["action"] - 1).all()
    assert (frame["terminated"] == frame["next_state"].isin([0, 6])).all()
    assert (frame["probability"] == 0.25 + 0.5 * frame["action"]).all()
    assert frame["action"].mean() == pytest.approx(0.75, abs=0.02)


def test_rollouts_that_never_end_have_no_undiscounted_value():
    with pytest.raises(tabrl.InfiniteValueError, match="max_steps"):
        tabrl.evaluate(tabrl.MDP([[[(1, 0, 1, False)]]]), "uniform", gamma=1, method="rollouts", episodes=2)


def test_a_gain_over_a_baseline_is_exact_where_the_table_is_known():
    arms = tabrl.MDP([[[(1, 0, 1, True)], [(1, 0, 4, True)]]])
    found = tabrl.evaluate(arms, [1], baseline="uniform")
    assert (found.value, found.baseline, found.gain.low, found.gain.high) == (4, 2.5, 1.5, 1.5)


def test_a_gain_from_rollouts_is_on_shared_random_numbers():
    """The first step pays 0 or 100 whatever is done, and the second pays its action, so the luck cancels."""
    lottery = [(0.5, 1, 0, False), (0.5, 1, 100, False)]
    task = tabrl.MDP([[lottery, lottery], [[(1, 1, 0, True)], [(1, 1, 1, True)]]], start=0)
    gain = tabrl.evaluate(task, [0, 1], baseline=[0, 0], gamma=1, method="rollouts", episodes=100, seed=0).gain
    assert (gain.low, gain.high) == pytest.approx((1, 1))
