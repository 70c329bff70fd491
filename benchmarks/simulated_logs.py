"""Small tasks with exact values, and logs drawn from them. Plain NumPy, so that the truth owes nothing to tabrl."""

from dataclasses import dataclass, replace

import numpy as np

import tabrl
from tabrl.core.layout import Labels


@dataclass(frozen=True)
class SimulatedMDP:
    """Episodes start in state 0 and are cut after `horizon` steps. The last column of `p` terminates."""

    p: np.ndarray  # (states, actions, states + 1)
    r: np.ndarray  # the reward of each of those outcomes
    horizon: int
    gamma: float = 1.0
    noise: float = 0.0  # the standard deviation added to each reward
    aliasing: int = 1  # the log shows `state // aliasing`, so above 1 its states are not Markov

    def q(self, policy: np.ndarray | None = None) -> np.ndarray:
        """At the first step, for `policy` or the best one."""
        v = np.zeros(len(self.p))
        reward = (self.p * self.r).sum(axis=2)
        onward = self.gamma * self.p[..., :-1]
        for _ in range(self.horizon):
            q = reward + onward @ v
            v = q.max(axis=1) if policy is None else np.vecdot(policy, q)
        return q

    def value(self, policy: np.ndarray) -> float:
        return float(policy[0] @ self.q(policy)[0])

    def epsilon_greedy(self, epsilon: float) -> np.ndarray:
        """The best action at the first step, or with probability ε any."""
        n_actions = self.p.shape[1]
        best = np.repeat(self.q().argmax(axis=1)[:: self.aliasing], self.aliasing)
        return (1 - epsilon) * np.eye(n_actions)[best] + epsilon / n_actions

    def without_effect(self) -> SimulatedMDP:
        """Every action does what the first one does."""
        same = np.zeros(self.p.shape[1], int)
        return replace(self, p=self.p[:, same], r=self.r[:, same])

    def log(self, policy: np.ndarray, episodes: int, rng: np.random.Generator, known: bool = True) -> tabrl.Log:
        def draw(cumulative: np.ndarray, rows: np.ndarray) -> np.ndarray:
            """`cumulative` has a column for each distribution."""
            return (cumulative.take(rows, axis=1) < rng.random(len(rows)) * cumulative[-1][rows]).sum(axis=0)

        n_states, n_actions = policy.shape
        actions = policy.cumsum(axis=1).T.copy()
        outcomes = self.p.cumsum(axis=2).reshape(-1, n_states + 1).T.copy()
        episode = np.arange(episodes)
        state = np.zeros(episodes, int)
        steps = []
        for time in range(self.horizon):
            action = draw(actions, state)
            reached = draw(outcomes, state * n_actions + action)
            reward = self.r[state, action, reached] + self.noise * rng.standard_normal(len(state))
            over = reached == n_states
            end = np.where(over, 1, 2 * (time == self.horizon - 1))
            shown = np.where(over, -1, reached // self.aliasing)
            steps.append((episode, state // self.aliasing, action, reward, shown, end, policy[state, action]))
            episode = episode[~over]
            state = reached[~over]
            if over.all():
                break
        episode, *columns = map(np.concatenate, zip(*steps, strict=True))
        order = np.argsort(episode, kind="stable")
        *columns, chance = (column[order] for column in columns)
        labels = Labels(range(n_states)), Labels(range(n_actions))
        return tabrl.Log.from_positions(*labels, *columns, chance if known else None)


def layered(steps: int, width: int = 3, n_actions: int = 3, seed: int = 0) -> SimulatedMDP:
    """Every episode terminates after `steps` steps, each with a noisy reward."""
    rng = np.random.default_rng(seed)
    n = steps * width
    p = np.zeros((n, n_actions, n + 1))
    for state in range(n - width):
        below = (state // width + 1) * width
        p[state, :, below : below + width] = rng.dirichlet(np.ones(width), n_actions)
    p[n - width :, :, n] = 1
    return SimulatedMDP(p, rng.random((n, n_actions, 1)) * np.ones(n + 1), steps, noise=0.3)


def win_or_lose(mean_steps: float, n_states: int = 12, n_actions: int = 4, seed: int = 0) -> SimulatedMDP:
    """Episodes of any length, whose one reward is 1 for reaching the last state."""
    rng = np.random.default_rng(seed)
    n = n_states
    wins = rng.beta(2, 2, (n, n_actions))
    p = np.zeros((n + 1, n_actions, n + 2))
    r = np.zeros((n + 1, n_actions, n + 2))
    p[:n, :, :n] = rng.dirichlet(np.full(n, 0.3), (n, n_actions)) * (1 - 1 / mean_steps)
    p[:n, :, n] = wins / mean_steps
    p[:n, :, n + 1] = (1 - wins) / mean_steps
    p[n, :, n + 1] = 1
    r[n] = 1
    return SimulatedMDP(p, r, int(40 * mean_steps))


def time_limited(steps: int, gamma: float, n_states: int = 10, n_actions: int = 3, seed: int = 0) -> SimulatedMDP:
    """Nothing terminates, and rewards are skewed costs."""
    rng = np.random.default_rng(seed)
    n = n_states
    p = np.zeros((n, n_actions, n + 1))
    p[..., :n] = rng.dirichlet(np.full(n, 0.3), (n, n_actions))
    return SimulatedMDP(p, -(rng.exponential(size=(n, n_actions, n + 1)) ** 2), steps, gamma)


def hidden_debt(steps: int) -> SimulatedMDP:
    """Action 1 pays a little now and costs more at the next step, through a debt that the log does not show."""
    n = 2 * steps
    p = np.zeros((n, 2, n + 1))
    r = np.zeros((n, 2, n + 1))
    for state in range(n):
        for action in range(2):
            p[state, action, min(state // 2 * 2 + 2 + action, n)] = 1
            r[state, action] = 0.2 * action - 0.5 * (state % 2)
    return SimulatedMDP(p, r, steps, noise=0.3, aliasing=2)


def bus_engines() -> tuple[SimulatedMDP, np.ndarray]:
    """After Rust (1987), with its logging policy. Wear rises by 0 to 2 a month, and makes replacing likelier."""
    wear = np.arange(90)
    p = np.zeros((90, 2, 91))
    r = np.zeros((90, 2, 91))
    for rise, chance in enumerate([0.35, 0.6, 0.05]):
        p[wear, 0, np.minimum(wear + rise, 89)] += chance
        p[wear, 1, rise] = chance
    r[:, 0] = -0.005 * wear[:, None]
    r[:, 1] = -10
    replacing = 1 / (1 + np.exp(9 - 0.12 * wear))
    return SimulatedMDP(p, r, 117, 0.99), np.column_stack([1 - replacing, replacing])
