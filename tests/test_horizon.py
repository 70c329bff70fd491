"""Episodes that end after a fixed number of steps, and policies that depend on the time."""

import gymnasium
import pytest

import tabrl
from tabrl.jit.mode import interpreted

pytestmark = pytest.mark.interpreted

# Harvesting pays what has grown. Waiting doubles it, which is worth it except on the last step.
TABLE = {n: {"wait": [(1, min(2 * n, 16), 0, False)], "harvest": [(1, 1, n, False)]} for n in (1, 2, 4, 8, 16)}


def grow(n, action, rng):
    return (1, n, False) if action == "harvest" else (min(2 * n, 16), 0, False)


SOURCES = {
    "table": lambda: tabrl.MDP(TABLE, 1, max_steps=2),
    "simulator": lambda: tabrl.Simulator(lambda rng: 1, grow, 17, actions=["wait", "harvest"]),
    "stepped": lambda: tabrl.Simulator(lambda rng: int("1" * len({1})), grow, actions=["wait", "harvest"]),
}


@pytest.mark.compiled
@pytest.mark.parametrize("kind", SOURCES)
def test_the_policy_depends_on_the_time(kind, tmp_path):
    source = SOURCES[kind]()
    tabrl.train(source, horizon=4, gamma=1, steps=10, seed=0).save(tmp_path / "file.npz")
    result = tabrl.train(source, resume=tabrl.load(tmp_path / "file.npz"), steps=5000)
    assert (result.value((0, 1)), result.action((2, 4)), result.action((3, 4))) == (8, "wait", "harvest")
    assert set(result.lengths) == {4} and result.truncations == 0
    assert list(result.policy_frame()) == ["t", "state", "action", "value", "visits"]
    estimate = tabrl.evaluate(source, result, baseline=lambda state: "harvest" if state[0] % 2 else "wait", episodes=2)
    assert (estimate.value, estimate.baseline) == (8, 4)
    with interpreted():
        assert tabrl.predict(source, result, tabrl.TD(alpha=1), steps=100).value((1, 2)) == 8
    plan = tabrl.solve(tabrl.MDP(TABLE, 1), horizon=4, gamma=1)
    assert tabrl.evaluate(source, plan, horizon=4, episodes=2).value == 8
    steady = tabrl.solve(tabrl.MDP(TABLE, 1), gamma=1e-3)  # which always harvests
    assert tabrl.evaluate(source, steady, horizon=5, gamma=1, episodes=2).value == 5


@pytest.mark.compiled
def test_gymnasium_compiled_and_stepped():
    best = tabrl.solve("FrozenLake-v1", gamma=1, horizon=12).start_value
    result = tabrl.train("FrozenLake-v1", gamma=1, horizon=12, seed=0)
    assert tabrl.solve("FrozenLake-v1", policy=result).start_value == pytest.approx(best, rel=0.01)
    played = tabrl.evaluate(gymnasium.Wrapper(gymnasium.make("FrozenLake-v1")), result, confidence=0.999, seed=0)
    assert played.low < best < played.high


def test_refusals():
    source = SOURCES["table"]()
    with pytest.raises(tabrl.TabrlError, match="Use gamma=1"):
        tabrl.train(source, horizon=4, gamma="average")
    with pytest.raises(tabrl.TabrlError, match="horizon"):
        tabrl.train(source, horizon=0)
    for call in (tabrl.train, lambda log, **given: tabrl.evaluate(log, "uniform", **given)):
        with pytest.raises(tabrl.TabrlError, match="horizon"):
            call(tabrl.record(source, episodes=5), horizon=4)
    with pytest.raises(tabrl.TabrlError, match="cannot be resumed"):
        tabrl.train(source, horizon=5, resume=tabrl.train(source, horizon=4, steps=10))


def test_following_a_soft_plan_keeps_it_soft():
    plan = tabrl.solve("FrozenLake-v1", gamma=1, horizon=20, epsilon=0.1)
    followed = tabrl.solve("FrozenLake-v1", policy=plan, horizon=20)
    assert tabrl.solve("FrozenLake-v1", policy=followed, horizon=20).start_value == pytest.approx(plan.start_value)
    assert not plan.policy.flags.writeable


def test_a_baseline_sees_the_observation_as_it_does_without_a_horizon():
    seen = []
    tabrl.evaluate("Pendulum-v1", "uniform", baseline=lambda state: seen.append(state) or (0.0,), episodes=2, horizon=3)
    assert {len(observation) for _, observation in seen} == {3}


def test_an_exported_simulator_still_goes_by_positions():
    def step(place, push, rng):
        return (min(max(place[0] + push, 0), 2), 1), float(push), False

    walk = tabrl.Simulator(lambda rng: (2, 1), step, (3, 2), actions=[1, -1], legal=lambda s, a: a == 1 or s[0] > 0)
    rows = {(0, 5): 1, (1, 3): 1, (2, 1): 0}
    assert tabrl.evaluate(walk.to_gymnasium(), rows, episodes=2, horizon=3, gamma=1).value == -1
