"""Logs of single decisions whose exact values are known: randomised trials, and the ways in which they go wrong."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import tabrl


@dataclass(frozen=True)
class Trial:
    """A log, with the worth of each arm in each state, and of the logging policy. States are equally likely."""

    log: tabrl.Log
    means: np.ndarray  # (states, arms)
    logged: float

    def value(self, result: tabrl.Result) -> float:
        """A state that the log lacks is taken to get the arms as the others do on average."""
        if not result.improved:
            return self.logged
        policy = np.zeros(self.means.shape)
        policy[np.ix_(result.states, result.actions)] = result.probabilities
        policy[policy.sum(axis=1) == 0] = result.probabilities.mean(axis=0) @ np.eye(policy.shape[1])[result.actions]
        return float((policy * self.means).sum(axis=1).mean())


type Design = Callable[[np.random.Generator], Trial]


def as_log(state, action, reward, probability=None, **columns) -> tabrl.Log:
    return tabrl.Log(state, action, reward, np.full(len(state), 0), np.ones(len(state)), None, probability, **columns)


def randomised(means: np.ndarray, rows: int, binary: bool = True, known: bool = False) -> Design:
    """Equal chances for all arms. A reward is 0 or 1, or else normal with a standard deviation of 0.5."""

    def draw(rng: np.random.Generator) -> Trial:
        state, action = rng.integers(means.shape, size=(rows, 2)).T
        mean = means[state, action]
        reward = rng.random(rows) < mean if binary else rng.normal(mean, 0.5)
        probability = np.full(rows, 1 / means.shape[1]) if known else None
        return Trial(as_log(state, action, reward, probability), means, float(means.mean()))

    return draw


def drifting(rows: int, effect: float, n_states: int = 1, sudden: bool = False) -> Design:
    """Arm 1's share rises from 10% to 50% while the rate of success goes from 0.2 to 0.4."""

    def draw(rng: np.random.Generator) -> Trial:
        time = rng.random(rows)
        progress = (time > 0.43) / 1 if sudden else time
        action = (rng.random(rows) < 0.1 + 0.4 * progress).astype(int)
        reward = rng.random(rows) < 0.2 + 0.2 * progress + effect * action
        mean = 0.57 if sudden else 0.5
        means = np.tile([0.2 + 0.2 * mean, 0.2 + 0.2 * mean + effect], (n_states, 1))
        log = as_log(rng.integers(n_states, size=rows), action, reward, time=time)
        return Trial(log, means, means[0, 0] + effect * (0.1 + 0.4 * mean))

    return draw


def by_user(users: int, each: int, effect: float, n_states: int = 1) -> Design:
    """Each user keeps one state, one arm, and a rate of success of their own."""

    def draw(rng: np.random.Generator) -> Trial:
        user = np.repeat(np.arange(users), each)
        state, action = rng.integers([n_states, 2], size=(users, 2))[user].T
        reward = rng.random(len(user)) < rng.uniform(0.1, 0.7, users)[user] + effect * action
        means = np.tile([0.4, 0.4 + effect], (n_states, 1))
        return Trial(as_log(state, action, reward, unit=user), means, 0.4 + effect / 2)

    return draw


def by_trait(rows: int, effect: float, n_states: int = 1) -> Design:
    """The frail half get arm 1 with chance 0.8 and succeed at 0.2; the rest, 0.2 and 0.6. Only the chance is logged."""

    def draw(rng: np.random.Generator) -> Trial:
        frail = rng.random(rows) < 0.5
        chance = np.where(frail, 0.8, 0.2)
        action = (rng.random(rows) < chance).astype(int)
        reward = rng.random(rows) < np.where(frail, 0.2, 0.6) + effect * action
        log = as_log(rng.integers(n_states, size=rows), action, reward, np.where(action, chance, 1 - chance))
        return Trial(log, np.tile([0.4, 0.4 + effect], (n_states, 1)), 0.4 + effect / 2)

    return draw


def thompson(rows: int, rates: tuple[float, ...], batch: int = 100) -> Design:
    """Thompson sampling in batches, with its probabilities logged, and no floor under them."""

    def draw(rng: np.random.Generator) -> Trial:
        counts = np.ones((2, len(rates)))  # of failures and successes
        steps = []
        for _ in range(rows // batch):
            best = rng.beta(counts[1], counts[0], (2000, len(rates))).argmax(axis=1)
            chance = np.bincount(best, minlength=len(rates)) / len(best)
            action = rng.choice(len(rates), batch, p=chance)
            reward = (rng.random(batch) < np.take(rates, action)).astype(int)
            np.add.at(counts, (reward, action), 1)
            steps.append((action, reward, chance[action]))
        action, reward, chance = np.hstack(steps)
        action = action.astype(int)
        return Trial(as_log(0 * action, action, reward, chance), np.array([rates]), np.take(rates, action).mean())

    return draw


def by_state(rows: int, n_states: int, imbalance: float, effect: float) -> Design:
    """Over the states, arm 1's probability runs through 0.5 ± `imbalance` as the success rate goes from 0.2 to 0.6."""
    order = np.linspace(-1, 1, n_states)
    chance = 0.5 + imbalance * order
    means = 0.4 + 0.2 * order[:, None] + [0, effect]

    def draw(rng: np.random.Generator) -> Trial:
        state = rng.integers(n_states, size=rows)
        action = (rng.random(rows) < chance[state]).astype(int)
        return Trial(as_log(state, action, rng.random(rows) < means[state, action]), means, 0.4 + effect / 2)

    return draw
