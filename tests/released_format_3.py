"""What format 3 added: hashed states, tiles, durations, games and horizons. Each is stopped and then resumed.

Run with release 0.2.0, this wrote saved/format_3/stopped.zip: each stopped run, and the numbers that resuming it gave.
saved/format_4/stopped.zip has the tabular default's cases, as the last version with that format wrote them.
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

import gymnasium
import numpy as np

import tabrl

import released

FIRST, MORE, SEED = 301, 400, 7
RATES = released.RATES
TILES = tabrl.Tiles(4, 4, low=[-1, -1], high=[1, 1])
POINTS = [(-0.5, 0.25), (0.1, -0.3), (0.9, 0.9)]


def ring(state, push, rng):
    return released.move(state, push, int(rng.random() < 0.3), True)


def endless(state, push, rng):
    return released.move(state, push, int(rng.random() < 0.3), False)


def slow_ring(state, push, rng):
    after, reward, terminated = ring(state, push, rng)
    return after, reward, terminated, 0.5 + push + rng.random()


def nim(state, action, rng):
    stones = state[0] - 1 - action
    return (stones, 1 - state[1]), float(stones <= 0), stones <= 0


def drift(state, push, rng):
    x = state[0] + 0.2 * push - 0.1 + 0.05 * rng.random()
    return (x, state[0]), -abs(x), abs(x) > 1


class Drift(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-2, 2, (2,), float)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = (0.0, 0.0)
        return np.array(self.state), {}

    def step(self, action):
        self.state, reward, terminated = drift(self.state, action, self.np_random)
        return np.array(self.state), reward, bool(terminated), False, {}


SOURCES = {
    "table": lambda: released.source_of("table", True),
    "endless": lambda: tabrl.Simulator(lambda rng: 0, endless, 6, 2),
    "hashed": lambda: tabrl.Simulator(lambda rng: 0, ring, n_actions=2),
    "hashed-stepped": lambda: tabrl.Simulator(lambda rng: json.loads("0"), ring, n_actions=2),
    "durations": lambda: tabrl.Simulator(lambda rng: 0, slow_ring, n_actions=2),
    "game": lambda: tabrl.Simulator(lambda rng: (9, 0), nim, n_actions=2, player=lambda state: state[1]),
    "continuous": lambda: tabrl.Simulator(lambda rng: (0.0, 0.0), drift, n_actions=2, max_steps=50),
    "continuous-stepped": Drift,
}
# Each case has a source, an algorithm, and further settings.
CASES = {
    "hashed": ("hashed", tabrl.Sarsa(lam=0.9, **RATES), {}),
    "hashed-stepped": ("hashed-stepped", tabrl.DynaQ(**RATES), {}),
    "hashed-prediction": ("hashed", tabrl.TD(alpha=0.2), {"policy": "uniform"}),
    "hashed-default": ("hashed", tabrl.CountAndPlan(), {}),
    "default-prediction": ("table", tabrl.CountAndPlan(), {"policy": released.TARGET, "max_steps": 5}),
    "durations": ("durations", tabrl.QLearning(alpha=0.2, explore=tabrl.Softmax(0.5)), {}),
    "durations-default": ("durations", tabrl.CountAndPlan(), {}),
    "game": ("game", tabrl.QLearning(**RATES), {}),
    "horizon": ("table", tabrl.QLearning(**RATES), {"horizon": 4}),
    "endless": ("endless", tabrl.QLearning(**RATES), {}),
    "matrix": ("table", tabrl.Sarsa(features=np.tri(6) / 6, **RATES), {}),
    "tiles": ("continuous", tabrl.Sarsa(alpha=0.05, epsilon=0.3, lam=0.8, features=TILES), {}),
    "tiles-stepped": ("continuous-stepped", tabrl.Sarsa(alpha=0.05, epsilon=0.3, n=3, features=TILES), {}),
    "tiles-prediction": ("continuous", tabrl.TD(alpha=0.05, features=TILES), {"policy": "uniform"}),
    "tiles-default": ("continuous", None, {}),
    "agent-named": (None, tabrl.QLearning(**RATES), {}),
    "agent-tiles": (None, tabrl.QLearning(alpha=0.05, epsilon=0.3, features=TILES), {}),
}


def drive(agent, first, last):
    """Its states are tuples of two numbers, which serve as names and as points."""
    for t in range(first, last):
        state, after = POINTS[t % 3], POINTS[(t + 1) % 3]
        action = agent.act(state)
        agent.observe(state, action, (t + action) % 5 - 2.0, after, t % 23 == 22)
    return agent


def learn(case, earlier=None, **more):
    """The stopped run or, given that as `earlier`, what resuming it gives."""
    source, algorithm, settings = CASES[case]
    if source is None and earlier is None:
        return drive(tabrl.Agent(algorithm, None, 2, gamma=0.9, seed=SEED), 0, FIRST)
    if source is None:
        return drive(earlier, FIRST, FIRST + MORE)
    call = tabrl.predict if "policy" in settings else tabrl.train
    settings = {"steps": FIRST if earlier is None else MORE, "resume": earlier} | settings | more
    return call(SOURCES[source](), algorithm=algorithm, gamma=0.9, seed=SEED, runs=2, **settings)


def numbers(learned):
    result = learned.result() if isinstance(learned, tabrl.Agent) else learned
    found = {name: getattr(result, name) for name in ("returns", "lengths", "steps", "truncations", "weights")}
    if result.states:
        found |= {"q": result.q, "v": result.v, "visits": result.visits}
    else:
        found["v"] = np.array([result.value(point) for point in POINTS])
    return {name: array for name, array in found.items() if array is not None}


if __name__ == "__main__":
    with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive, tempfile.TemporaryDirectory() as folder:
        stopped = {case: learn(case) for case in CASES}
        stopped["called-back"] = learn("endless", steps=FIRST + MORE, every=FIRST, callback=lambda result: True)
        stopped["converged"] = tabrl.train(SOURCES["hashed"](), gamma=0.9, seed=SEED, max_steps=3)
        for case, learned in stopped.items():
            learned.save(path := Path(folder, f"{case}.npz"))
            archive.write(path, f"{case}.npz")
            archive.writestr(f"{case}.txt", repr(learned))
            saved = tabrl.load(path)
            np.savez(path, **numbers(saved))
            archive.write(path, f"{case}.read.npz")
            if case in CASES:
                np.savez(path, **numbers(learn(case, saved)))
                archive.write(path, f"{case}.resumed.npz")
