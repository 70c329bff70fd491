"""Random episodes, and ways to hand the same ones to tabrl and to the reference implementations."""

import subprocess
import sys

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

import tabrl

from reference.episodes import Step

examples = settings(max_examples=25, deadline=None, derandomize=True, database=None)
few_examples = settings(examples, max_examples=10)  # where each is many random steps, and little else varies
seeds = st.integers(0, 2**32)
fractions = st.sampled_from([0.0, 1.0]) | st.floats(0.05, 0.95)
# Every rate is a schedule here, even a constant one, so that one compilation serves them all.
alphas = st.sampled_from(
    [
        tabrl.Linear(0.15, 0.15, over=1),
        tabrl.Inverse(),
        tabrl.Inverse(0.7, scale=2),
        tabrl.Inverse(0.6, per="step"),
        tabrl.Linear(0.3, 0.05, over=40),
        tabrl.Exponential(0.3, 0.02, 0.7),
    ]
)
epsilons = st.sampled_from(
    [
        tabrl.Linear(0, 0, over=1),
        tabrl.Linear(0.2, 0.2, over=1),
        tabrl.Inverse(0.5),
        tabrl.Inverse(per="episode"),
        tabrl.Linear(1, 0.1, over=30),
    ]
)


class Experience:
    """Episodes on a few states that differ in their actions, with many repeats. Every legal pair is taken."""

    def __init__(self, seed, *, cut=0.4, longest=12, n_episodes=8, on_policy=False):
        rng = np.random.default_rng(seed)
        self.legal = {state: sorted(rng.permutation(3)[: 3 - state % 3].tolist()) for state in range(4)}
        self.mu = {state: _distribution(rng, actions) for state, actions in self.legal.items()}
        self.pi = (
            self.mu if on_policy else {state: _distribution(rng, actions) for state, actions in self.legal.items()}
        )
        walks = [[(state, action) for state, actions in self.legal.items() for action in actions]]
        for _ in range(n_episodes):
            walks.append(
                [
                    (s, int(rng.choice(self.legal[s], p=list(self.mu[s].values()))))
                    for s in rng.integers(4, size=rng.integers(1, longest + 1)).tolist()
                ]
            )
        self.episodes = []
        for walk in walks:
            reached = [state for state, _ in walk[1:]] + [int(rng.integers(4))]
            ends = rng.random() >= cut
            self.episodes.append(
                [
                    Step(s, a, float(rng.normal()), to, bool(ends and t == len(walk) - 1), self.mu[s][a])
                    for t, ((s, a), to) in enumerate(zip(walk, reached, strict=True))
                ]
            )

    @property
    def log(self):
        return as_log(self.episodes)


def _distribution(rng, actions):
    weights = rng.uniform(0.4, 1, len(actions))
    return dict(zip(actions, (weights / weights.sum()).tolist(), strict=True))


def as_log(episodes):
    state, action, reward, next_state, terminated, mu, *_ = zip(
        *(step for episode in episodes for step in episode), strict=True
    )
    last = [t == len(episode) - 1 for episode in episodes for t in range(len(episode))]
    return tabrl.Log(state, action, reward, next_state, terminated, last, mu)


def feed(agent, episodes, legal=None):
    for episode in episodes:
        for t, (state, action, reward, next_state, terminated, *_) in enumerate(episode):
            if legal is not None:
                agent.act(state, legal[state])
            agent.observe(
                state, action, reward, next_state, terminated, t == len(episode) - 1, legal and legal[next_state]
            )
    return agent


def assert_table(result, table):
    """`table` is a dict by state, or by (state, action)."""
    assert table
    found = [result.value(*entry) if isinstance(entry, tuple) else result.value(entry) for entry in table]
    np.testing.assert_allclose(found, list(table.values()), rtol=1e-9, atol=1e-9)


def assert_values(result, values):
    """`values` is an array V, or an array Q with −∞ at illegal actions."""
    assert not np.isnan(values).any()
    assert_table(result, {entry: value for entry, value in np.ndenumerate(values) if value != -np.inf})


def assert_same(first, second, tolerance=0):
    for name in ("q", "v"):
        if getattr(first, name) is not None and getattr(second, name) is not None:
            np.testing.assert_allclose(getattr(first, name), getattr(second, name), rtol=tolerance, atol=tolerance)


def python(code, **options):
    """Run some code in a new process, and give what it printed."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
