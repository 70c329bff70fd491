"""The empirical (maximum-likelihood) MDP of a log: each pair has its observed mean reward and transitions."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from ...core.codes import Floats
from ...core.errors import InfiniteValueError
from ...exact.chain import Chain
from ...exact.table import unless_cancelled
from ...logs.categorical import Integers, sorted_pairs
from ..data.episodes import LoggedEpisodes

NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class ModelValues:
    """A policy's values in the empirical MDP, up to the log's horizon."""

    values: Floats  # V at the requested states and times
    at_start: Floats  # V of every state at time 0
    advantage: Floats  # Q - V of each pair at time 0, or 0 for a pair with no steps


class EmpiricalMDP:
    """The maximum-likelihood MDP of some episodes.

    A non-terminal state with no data has the value `unknown_value`, by default the mean logged return-to-go. The
    `imputed` pairs have no data either, and take the average outcome of their action in the other states.
    """

    def __init__(
        self, episodes: LoggedEpisodes, unknown_value: float | None = None, imputed: NDArray[np.bool_] | None = None
    ) -> None:
        self.episodes = episodes
        self.layout = episodes.layout
        self.visits = episodes.visits
        self.imputed = imputed
        self.modelled = self.visits > 0 if imputed is None else (self.visits > 0) | imputed
        self.state_visits = self.layout.reduce(np.add, self.visits)
        self.known = self.state_visits > 0
        self.leaves_model = ~np.append(self.known, True)[episodes.successor]  # the steps into a state with no data
        if episodes.gamma == 1 and 0 < episodes.truncated.sum() < len(episodes):
            self.leaves_model |= self._truncated_in_closed_set()
        self.unknown_value = episodes.mean_to_go() if unknown_value is None else unknown_value

    def restrict_policy(self, probability: Floats) -> Floats:
        """Renormalise a policy over the modelled pairs. In a state where it takes none, use the logged frequencies."""
        layout = self.layout
        kept = np.where(self.modelled, probability, 0)
        total = layout.reduce(np.add, kept)
        if (unsupported := (total == 0) & self.known).any():
            kept = np.where(unsupported[layout.state], self.visits, kept)
            total = np.where(unsupported, self.state_visits, total)
        return np.divide(kept, np.repeat(np.where(total > 0, total, 1), layout.counts), out=kept)

    def chain(self, action_probability: Floats) -> Chain:
        """Return the Markov reward process of a policy.

        A state's pairs are adjacent rows of a CSR matrix, so they are scaled and merged by changing `indptr`. That
        takes far less memory than selecting rows when nearly every step has a pair of its own.
        """
        layout = self.layout
        transitions, reward, ends = self._pairs
        n = len(self.known)
        weighted_reward = action_probability * reward
        step_reward = unless_cancelled(
            layout.reduce(np.add, weighted_reward), layout.reduce(np.add, np.abs(weighted_reward, out=weighted_reward))
        )
        del weighted_reward
        scaled = np.repeat(action_probability, np.diff(transitions.indptr))
        scaled *= transitions.data
        merged = sparse.csr_array((scaled, transitions.indices.copy(), transitions.indptr[layout.indptr]), (n, n))
        del scaled
        merged.eliminate_zeros()
        merged.sum_duplicates()
        can_end = layout.reduce(np.logical_or, ends & (action_probability > 0)) | ~self.known
        return Chain(merged, step_reward, np.where(can_end, np.maximum(1 - merged.sum(axis=1), 1e-16), 0))

    def values(self, action_probability: Floats, guess: Floats | None = None) -> Floats:
        """Return the policy's V over an infinite horizon. Truncation does not count as termination."""
        v = self.chain(action_probability).values(self.episodes.gamma, guess)
        if not np.isfinite(v).all():
            raise InfiniteValueError(
                f"At gamma=1 the value of state {self.layout.states[np.argmin(np.isfinite(v))]!r} is infinite: as far "
                "as the log shows, its rewards may go on for ever. Give a gamma below 1."
            )
        return v

    def q(self, v: Floats) -> Floats:
        """Each pair's mean reward and discounted next value; 0 for a pair with no steps."""
        transitions, reward, _ = self._pairs
        q = transitions @ (self.episodes.gamma * v)
        return np.add(q, reward, out=q)

    def time_limited_values(self, action_probability: Floats, state: Integers, time: Integers) -> ModelValues:
        """Return the expected return from each `state` at its `time`, up to the log's horizon if it has one."""
        episodes = self.episodes
        chain = self.chain(action_probability)
        if episodes.horizon is None and np.isfinite(v := chain.values(episodes.gamma)).all():
            values = v[state]
        else:  # Where the model has a cycle with no exit, the longest logged episode gives a horizon.
            horizon = episodes.horizon or episodes.max_length
            values, v = _backward_induction(chain, episodes.gamma, horizon, state, time)
        del chain
        q = self.q(v if episodes.max_length > 1 else np.zeros(len(v)))
        q -= np.repeat(self.layout.reduce(np.add, action_probability * q), self.layout.counts)
        q *= self.modelled
        return ModelValues(np.where(self.known[state], values, self.unknown_value), v, q)

    @cached_property
    def _pairs(self) -> tuple[sparse.csr_array, Floats, NDArray[np.bool_]]:
        """Each pair's transition probabilities, its mean reward, and whether it can end an episode."""
        episodes = self.episodes
        n_pairs = self.layout.n_pairs
        continues = (episodes.successor >= 0) & ~self.leaves_model
        step_reward = (
            episodes.reward + self.leaves_model * (episodes.gamma * self.unknown_value)
            if self.leaves_model.any()
            else episodes.reward
        )
        pair = episodes.pair
        weight = None
        if episodes.needs_reweighting:
            weight = 1 / np.maximum(episodes.propensity, 1e-12)
            step_reward = step_reward * weight
        inverse_count = 1 / np.maximum(self.visits if weight is None else np.bincount(pair, weight, n_pairs), 1)
        reward = np.bincount(pair, step_reward, n_pairs).astype(float, copy=False)
        reward *= inverse_count
        ends = np.zeros(n_pairs, bool)
        ends[pair[~continues]] = True
        pair = pair[continues]
        successor = episodes.successor[continues]
        if weight is None:
            pair, successor = sorted_pairs(pair, successor)  # SciPy builds a large matrix much faster from these.
        share = inverse_count[pair] if weight is None else inverse_count[pair] * weight[continues]
        del inverse_count
        transitions = sparse.csr_array((share, (pair, successor)), (n_pairs, len(self.known)))
        if self.imputed is None:
            return transitions, reward, ends
        action = self.layout.action
        pairs = np.arange(n_pairs)
        action_means = sparse.csr_array(
            (self.visits / np.maximum(np.bincount(action, self.visits), 1)[action], (action, pairs))
        )
        imputation = sparse.csr_array((self.imputed.astype(float), (pairs, action)))
        return (
            transitions + imputation @ (action_means @ transitions),
            reward + imputation @ (action_means @ reward),
            ends | (imputation @ (action_means @ ends) > 0),
        )

    def _truncated_in_closed_set(self) -> NDArray[np.bool_]:
        """Mark the truncated steps in a closed set of states that has rewards and no path to termination.

        Such a set can arise by chance. At γ = 1 it would make the value of every state that reaches it infinite.
        """
        episodes = self.episodes
        end = len(self.layout.states)
        next_state = np.where((episodes.successor >= 0) & ~self.leaves_model, episodes.successor, end)
        backwards = sparse.csr_array(
            (np.ones(len(next_state), np.float32), (next_state, episodes.state)), (end + 1, end + 1)
        )
        trapped = np.ones(end + 1, bool)
        trapped[csgraph.breadth_first_order(backwards, end, return_predecessors=False)] = False
        inside = trapped[episodes.state]
        return inside & (episodes.end > 0) & episodes.reward[inside].any()


def _backward_induction(
    chain: Chain, gamma: float, horizon: int, state: Integers, time: Integers
) -> tuple[Floats, Floats]:
    """Return the value of each `state` from its `time` to the `horizon`, and of all states from time 0."""
    values = np.zeros(len(state))
    v = np.zeros(len(chain.reward))
    order = np.argsort(time.astype(np.min_scalar_type(time.max())), kind="stable")
    edges = np.searchsorted(time[order], np.arange(horizon + 1))
    change = np.zeros(len(v))
    for now in reversed(range(horizon)):
        earlier = chain.reward + gamma * (chain.transitions @ v)
        last_change = change
        change = earlier - v
        v = earlier
        steps = order[edges[now] : edges[now + 1]]
        values[steps] = v[state[steps]]
        if now + 1 < horizon and (rate := _common_ratio(change, last_change, v)) is not None:
            # The changes now form a geometric series with ratio `rate`, so sum the rest in closed form.
            ahead = np.cumsum(rate ** np.arange(1, now + 1))
            steps = order[: edges[now]]
            values[steps] = v[state[steps]] + ahead[now - 1 - time[steps]] * change[state[steps]]
            return values, v + ahead[-1:].sum() * change
    return values, v


def _common_ratio(change: Floats, last_change: Floats, v: Floats) -> float | None:
    """Return r if `change` is r times `last_change`, or else None."""
    size = float(np.abs(change).max())
    if size <= NEGLIGIBLE * np.abs(v).max():
        return 0.0
    rate = float(change @ last_change) / (float(last_change @ last_change) or math.inf)
    return min(rate, 1.0) if np.abs(change - rate * last_change).max() <= NEGLIGIBLE * size else None
