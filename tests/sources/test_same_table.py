"""The same steps teach the same table, bit for bit, from every source."""

import gymnasium
import pytest

import tabrl

from helpers import assert_same

pytestmark = pytest.mark.interpreted

N, LIMIT = 4, 9


def step(state, action, rng):
    after = min(max(state + (1, -1, 2)[action], 0), N)
    return after % N, action - 0.3 * state, after == N


class Noting(gymnasium.Wrapper):
    def reset(self, **options):
        self.state, info = super().reset(**options)
        return self.state, info

    def step(self, action):
        after, reward, terminated, truncated, info = super().step(action)
        self.rows.append((self.state, action, reward, after, terminated, truncated))
        self.state = after
        return after, reward, terminated, truncated, info


@pytest.mark.parametrize(
    "algorithm",
    [
        tabrl.QLearning(alpha=0.5, epsilon=0.6),
        tabrl.Sarsa(alpha=0.5, epsilon=0.6, lam=0.9),
        tabrl.MonteCarlo(epsilon=0.6),
        tabrl.DynaQ(alpha=0.5, epsilon=0.6),
    ],
    ids=repr,
)
def test_every_source(algorithm):
    table = tabrl.MDP([[[(1, *step(s, a, None))] for a in range(3)] for s in range(N)], max_steps=LIMIT)
    simulator = tabrl.Simulator(lambda rng: 0, step, N, 3, max_steps=LIMIT)
    env = Noting(table.to_gymnasium())
    env.rows = []
    results = [tabrl.train(source, algorithm, steps=1001, seed=7) for source in (table, simulator, env)]
    results.append(tabrl.train(tabrl.Log(*zip(*env.rows, strict=True)), algorithm, passes=1, seed=7))
    agent = tabrl.Agent(algorithm, N, 3, seed=7)
    for row in [*env.rows[:-1], (*env.rows[-1][:5], True)]:  # the end of a budget cuts the episode
        assert agent.act(row[0]) == row[1]
        agent.observe(*row)
    assert [result.origin.how.split()[0] for result in results] == ["compiled", "compiled", "stepped", "replayed"]
    for result in [*results[1:], agent.result()]:
        assert_same(result, results[0])
