"""The empirical model: the task in which each logged pair does, on average, just what the log shows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from ...core.codes import Floats
from ...core.errors import InfiniteValueError
from ...exact.chain import Chain
from ...exact.table import unless_cancelled
from ..data.episodes import Episodes

NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Forecast:
    values: Floats  # of the states and times asked about
    at_start: Floats  # of every state, at time 0
    advantage: Floats  # of each pair over its state at time 0; 0 for a pair with no steps


class Model:
    """A live state with no steps here is worth `unknown`: by default, the mean of what remained at a logged step.

    The `borrowed` pairs have no steps, and do what their action does in the other states.
    """

    def __init__(
        self, episodes: Episodes, unknown: float | None = None, borrowed: NDArray[np.bool_] | None = None
    ) -> None:
        self.episodes = episodes
        self.layout = episodes.layout
        self.visits = episodes.visits
        self.borrowed = borrowed
        self.modelled = self.visits > 0 if borrowed is None else (self.visits > 0) | borrowed
        self.state_visits = self.layout.reduce(np.add, self.visits)
        self.known = self.state_visits > 0
        self.lost = episodes.alive & ~self.known[episodes.next_row]  # the steps beyond which the log shows nothing
        if episodes.gamma == 1 and 0 < episodes.cut.sum() < len(episodes):
            self.lost |= self._cut_in_a_trap()
        self.unknown = episodes.mean_to_go() if unknown is None else unknown

    def followed(self, probability: Floats) -> Floats:
        """A policy held to the pairs that are modelled. Where it takes none of them, it does as the log does."""
        layout = self.layout
        kept = np.where(self.modelled, probability, 0)
        total = layout.reduce(np.add, kept)
        if (astray := (total == 0) & self.known).any():
            kept = np.where(astray[layout.state], self.visits, kept)
            total = np.where(astray, self.state_visits, total)
        return np.divide(kept, np.repeat(np.where(total > 0, total, 1), layout.counts), out=kept)

    def chain(self, followed: Floats) -> Chain:
        """The model under a policy. A state's pairs lie side by side, so their rows only need scaling to be one row.

        That takes far less memory than choosing rows does, where nearly every step has a pair of its own.
        """
        layout = self.layout
        moves, reward, ends = self._pairs
        n = len(self.known)
        paid = followed * reward
        earned = unless_cancelled(layout.reduce(np.add, paid), layout.reduce(np.add, np.abs(paid, out=paid)))
        del paid
        scaled = np.repeat(followed, np.diff(moves.indptr))
        scaled *= moves.data
        merged = sparse.csr_array((scaled, moves.indices.copy(), moves.indptr[layout.indptr]), (n, n))
        del scaled
        merged.eliminate_zeros()
        merged.sum_duplicates()
        can_end = layout.reduce(np.logical_or, ends & (followed > 0)) | ~self.known
        return Chain(merged, earned, np.where(can_end, np.maximum(1 - merged.sum(axis=1), 1e-16), 0))

    def values(self, followed: Floats, guess: Floats | None = None) -> Floats:
        """V with no time limit: a cut is no ending."""
        v = self.chain(followed).values(self.episodes.gamma, guess)
        if not np.isfinite(v).all():
            raise InfiniteValueError(
                f"At gamma=1 the value of state {self.layout.states[np.argmin(np.isfinite(v))]!r} is infinite: as far "
                "as the log shows, its rewards may go on for ever. Give a gamma below 1."
            )
        return v

    def q(self, v: Floats) -> Floats:
        """Each pair's mean reward and discounted next value; 0 for a pair with no steps."""
        moves, reward, _ = self._pairs
        q = moves @ (self.episodes.gamma * v)
        return np.add(q, reward, out=q)

    def forecast(self, followed: Floats, state: NDArray[Any], time: NDArray[Any]) -> Forecast:
        """The expected return from each `state` at its `time`, if episodes are cut as the log's are."""
        episodes = self.episodes
        cuts = np.bincount(episodes.lengths[episodes.cut] - 1)
        at_risk = np.bincount(episodes.time[episodes.alive], minlength=len(cuts))[: len(cuts)]
        going_on = 1 - cuts / np.maximum(at_risk, 1)
        chain = self.chain(followed)
        v = chain.values(episodes.gamma) if len(cuts) < episodes.longest else np.zeros(len(self.known))
        if not np.isfinite(v).all():  # the log never shows the way out of some loop, so stop where its episodes do
            going_on = np.append(going_on, np.ones(episodes.longest - len(cuts)))
            v = np.zeros(len(v))
        values, v = _back_in_time(chain, episodes.gamma, going_on, v, state, time)
        del chain
        q = self.q(v if episodes.longest > 1 else np.zeros(len(v)))
        q -= np.repeat(self.layout.reduce(np.add, followed * q), self.layout.counts)
        q *= self.modelled
        return Forecast(np.where(self.known[state], values, self.unknown), v, q)

    @cached_property
    def _pairs(self) -> tuple[Any, Floats, NDArray[np.bool_]]:
        """Each pair's chances of going on to each state, its mean reward, and whether it can end an episode."""
        episodes = self.episodes
        n_pairs = self.layout.n_pairs
        going = self.episodes.alive & ~self.lost
        earned = episodes.reward + self.lost * (episodes.gamma * self.unknown) if self.lost.any() else episodes.reward
        pair = episodes.pair
        weight = None
        if episodes.uneven:
            weight = 1 / np.maximum(episodes.chance, 1e-12)
            earned = earned * weight
        each = 1 / np.maximum(self.visits if weight is None else np.bincount(pair, weight, n_pairs), 1)
        reward: Any = np.bincount(pair, earned, n_pairs)
        reward *= each
        ends = np.zeros(n_pairs, bool)
        ends[pair[~going]] = True
        pair = pair[going]
        share = each[pair] if weight is None else each[pair] * weight[going]
        del each
        moves = sparse.csr_array((share, (pair, episodes.next_row[going])), (n_pairs, len(self.known)))
        if self.borrowed is None:
            return moves, reward, ends
        action = self.layout.action
        pairs = np.arange(n_pairs)
        pooled = sparse.csr_array(
            (self.visits / np.maximum(np.bincount(action, self.visits), 1)[action], (action, pairs))
        )
        lent = sparse.csr_array((self.borrowed.astype(float), (pairs, action)))
        return moves + lent @ (pooled @ moves), reward + lent @ (pooled @ reward), ends | (lent @ (pooled @ ends) > 0)

    def _cut_in_a_trap(self) -> NDArray[np.bool_]:
        """The cut steps among states from which the log, by chance, shows no way out and yet shows rewards.

        Undiscounted, one such corner would make every value that can reach it infinite.
        """
        episodes = self.episodes
        end = len(self.layout.states)
        lands = np.where(episodes.alive & ~self.lost, episodes.next_row, end)
        backwards = sparse.csr_array((np.ones(len(lands), np.float32), (lands, episodes.state)), (end + 1, end + 1))
        trapped = np.ones(end + 1, bool)
        trapped[csgraph.breadth_first_order(backwards, end, return_predecessors=False)] = False
        inside = trapped[episodes.state]
        return inside & (episodes.end > 0) & episodes.reward[inside].any()


def _back_in_time(
    chain: Chain, gamma: float, going_on: Floats, v: Floats, state: NDArray[Any], time: NDArray[Any]
) -> tuple[Floats, Floats]:
    """The value of each `state` at its `time`, and of all states at time 0, from the values `v` after the last cut.

    `going_on` is the chance, at each time, that a live episode is not cut.
    """
    values = v[state]
    if not len(going_on):
        return values, v
    order = np.argsort(time.astype(np.min_scalar_type(time.max())), kind="stable")
    edges = np.searchsorted(time[order], np.arange(len(going_on) + 1))
    first_cut = np.argmax(np.append(going_on, 0) < 1)
    change = np.zeros(len(v))
    for now in reversed(range(len(going_on))):
        earlier = chain.reward + gamma * going_on[now] * (chain.moves @ v)
        last_change = change
        change = earlier - v
        v = earlier
        steps = order[edges[now] : edges[now + 1]]
        values[steps] = v[state[steps]]
        if now + 1 < first_cut and (rate := _common_ratio(change, last_change, v)) is not None:
            # Each earlier time adds the same change, shrunk by `rate`, so a long episode needs no more sweeps.
            ahead = np.cumsum(rate ** np.arange(1, now + 1))
            steps = order[: edges[now]]
            values[steps] = v[state[steps]] + ahead[now - 1 - time[steps]] * change[state[steps]]
            return values, v + ahead[-1:].sum() * change
    return values, v


def _common_ratio(change: Floats, last_change: Floats, v: Floats) -> float | None:
    size = float(np.abs(change).max())
    if size <= NEGLIGIBLE * np.abs(v).max():
        return 0.0
    rate = float(change @ last_change) / (float(last_change @ last_change) or math.inf)
    return min(rate, 1.0) if np.abs(change - rate * last_change).max() <= NEGLIGIBLE * size else None
