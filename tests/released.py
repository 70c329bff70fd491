"""Every algorithm on every kind of source, stopped within an episode and then resumed.

Run with release 0.1.0, this wrote saved/format_1/stopped.zip: each stopped run, and the numbers that resuming it gave.
"""

import sys
import tempfile
import zipfile
from pathlib import Path

import gymnasium
import numpy as np

import tabrl

FIRST, MORE, GAMMA, SEED = 301, 400, 0.9, 7
RATES = {"alpha": 0.2, "epsilon": 0.3}
CONTROL = {
    "q-learning": tabrl.QLearning(**RATES),
    "schedules": tabrl.QLearning(epsilon=tabrl.Linear(1, 0.1, over=500), initial=1),
    "watkins": tabrl.QLearning(lam=0.8, **RATES),
    "sarsa-lambda": tabrl.Sarsa(lam=0.9, **RATES),
    "sarsa-n": tabrl.Sarsa(n=3, **RATES),
    "sarsa-offline": tabrl.Sarsa(lam=0.5, view="offline", **RATES),
    "retrace-forward": tabrl.ExpectedSarsa(lam=0.7, view="forward", **RATES),
    "softmax": tabrl.ExpectedSarsa(alpha=0.2, explore=tabrl.Softmax(0.5)),
    "ucb": tabrl.QLearning(alpha=0.2, explore=tabrl.UCB(1)),
    "double": tabrl.DoubleQLearning(**RATES),
    "dyna": tabrl.DynaQ(**RATES),
    "dyna-plus": tabrl.DynaQ(bonus=0.01, **RATES),
    "sweeping": tabrl.PrioritizedSweeping(epsilon=0.3),
    "glie": tabrl.GLIE(),
    "off-policy": tabrl.MonteCarlo(off_policy=True, **RATES),
    "exploring-starts": tabrl.MonteCarlo(exploring_starts=True),
    "average": tabrl.Sarsa(**RATES),
}
PREDICTION = {
    "td": tabrl.TD(alpha=0.2),
    "v-trace": tabrl.TD(alpha=0.2, lam=0.8),
    "ordinary": tabrl.TD(alpha=0.1, n=2, importance="ordinary"),
    "monte-carlo": tabrl.MonteCarlo(alpha=0.2),
    "sampled": tabrl.QLearning(alpha=0.2),
}
SOURCES = ("table", "hidden", "simulator", "stepped", "log", "agent")
CASES = [
    (rule, source)
    for rule in CONTROL | PREDICTION
    for source in SOURCES
    if rule != "exploring-starts" or source in ("table", "hidden")
]
TARGET = np.tile([0.7, 0.3], (6, 1))


def move(place, push, luck, ends):
    after = (place + 1 + push + luck) % 6
    return after, (place - 2.5) * (push - 0.25) + luck, ends and after == 5 and luck == 1


def source_of(kind, ends):
    def outcomes(place, push):
        return [(chance, *move(place, push, luck, ends)) for luck, chance in enumerate((0.7, 0.3))]

    table = [[outcomes(place, push) for push in (0, 1)] for place in range(6)]
    if kind == "hidden":
        rows = {
            (place, odd): [[(p, (to, 1 - odd), r + odd, end) for p, to, r, end in listed] for listed in table[place]]
            for place in range(6)
            for odd in (0, 1)
        }
        return tabrl.MDP(rows, (0, 0), observe=lambda state: state[0])
    if kind == "simulator":
        return tabrl.Simulator(lambda rng: 0, lambda s, a, rng: move(s, a, int(rng.random() < 0.3), ends), 6, 2)
    if kind == "stepped":
        return gymnasium.Wrapper(tabrl.MDP(table).to_gymnasium())
    if kind == "log":
        return tabrl.record(tabrl.MDP(table), episodes=10, max_steps=30, seed=SEED)
    return tabrl.MDP(table)


def wander(agent, first, last, ends, cut=False):
    for t in range(first, last):
        state = t % 6
        action = agent.act(state)
        reward = float(np.sin(t + action).round(3))
        agent.observe(state, action, reward, (t + 1) % 6, ends and t % 23 == 22, cut and t == last - 1)
    return agent


def learn(rule, kind, earlier=None, cut=False):
    """The stopped run or, given that as `earlier`, what resuming it gives. `cut` ends an agent's last episode."""
    algorithm, ends = (CONTROL | PREDICTION)[rule], rule != "average"
    settings = {"gamma": GAMMA if ends else "average", "seed": SEED}
    if rule in PREDICTION:
        settings |= {"policy": TARGET, "behavior": None if rule == "td" else "uniform"}
    if kind == "agent":
        if earlier is None:
            return wander(tabrl.Agent(algorithm, 6, 2, **settings), 0, FIRST, ends)
        return wander(earlier, FIRST, FIRST + MORE, ends, cut)
    settings |= {"passes": 1} if kind == "log" else {"steps": FIRST if earlier is None else MORE}
    call = tabrl.predict if rule in PREDICTION else tabrl.train
    return call(source_of(kind, ends), algorithm=algorithm, runs=2, resume=earlier, **settings)


def numbers(learned):
    result = learned.result() if isinstance(learned, tabrl.Agent) else learned
    names = ("q", "v", "visits", "returns", "lengths", "steps", "truncations", "gain")
    return {name: getattr(result, name) for name in names if getattr(result, name) is not None}


if __name__ == "__main__":
    with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive, tempfile.TemporaryDirectory() as folder:
        for rule, kind in CASES:
            path = Path(folder, "file.npz")
            learn(rule, kind).save(path)
            archive.write(path, f"{rule}.{kind}.npz")
            np.savez(path, **numbers(learn(rule, kind, tabrl.load(path))))
            archive.write(path, f"{rule}.{kind}.resumed.npz")
