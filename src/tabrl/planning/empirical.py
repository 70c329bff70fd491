"""The maximum-likelihood model of a task, built from its transition counts."""

from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from ..core.codes import NONE, Floats
from ..core.layout import Labels, Layout
from ..exact.chain import Gamma
from ..exact.durations import discounted
from ..exact.table import TransitionTable
from ..jit.compiling import tiered_kernel
from .counts import Ints, TransitionCounts

FEW_VISITS = 8  # up to this many, a pair has not shown what its outcomes are
GOOD_TURING_PSEUDOCOUNT = 0.5  # keeps the estimate above 0 when no outcome was seen exactly once
DEFAULT_MISSING_MASS = 0.5  # used when no pair has been visited twice


class EmpiricalModel:
    """A transition table over the visited state-action pairs, with the observed frequencies as its probabilities.

    `states` and `pairs` map the table's indices to the task's. An outcome is `unmodelled` if it leads to a state in
    which no action has been taken. It ends the episode or, for the average reward, leads back to the start.
    """

    turn_sign: Floats | None = None  # in a game, -1 for each outcome that passes the turn
    duration: Floats | None = None  # for the average reward of a semi-Markov task, each outcome's mean duration

    def __init__(self, counts: TransitionCounts, gamma: Gamma) -> None:
        task_layout = counts.layout
        self.counts = counts
        self.pairs = np.flatnonzero((counts.visits > 0) & counts.legal)
        task_state = task_layout.state[self.pairs]
        is_first = np.diff(task_state, prepend=NONE) > 0
        self.states = task_state[is_first]
        state_of_pair = np.cumsum(is_first) - 1
        self.visits = counts.visits[self.pairs]
        self.blocks = counts.blocks.take(self.pairs)
        labels = Labels(range(len(self.states)))
        self.layout = Layout.of_pairs(labels, task_layout.actions, state_of_pair, task_layout.action[self.pairs])

        indptr = np.append(0, np.cumsum(self.blocks["size"]))
        used = _used_records(self.blocks, counts.outcomes["count"], indptr[-1])
        self.outcome_count = counts.outcomes["count"][used]
        self.split_half_difference = counts.outcomes["split_half"][used]
        reward = counts.outcomes["reward"][used]
        self.task_next_state = task_next_state = counts.outcomes["next_state"][used]

        start = counts.starts[self.states].astype(float)
        start = start / start.sum() if start.any() else np.full(len(start), 1 / max(1, len(start)))

        model_state = np.full(len(task_layout.states) + 1, NONE, np.int32)  # the extra entry maps NONE to NONE
        model_state[self.states] = np.arange(len(self.states))
        next_state = model_state[task_next_state]
        terminated = next_state == NONE
        self.unmodelled = terminated & (task_next_state != NONE)
        if gamma == "average":
            terminated &= ~self.unmodelled
        next_state[next_state == NONE] = start.argmax() if len(start) else 0

        probability = self.outcome_count / np.repeat(self.visits, self.blocks["size"])
        self.table = TransitionTable(self.layout, indptr, probability, next_state, reward, terminated, start)
        self.has_reward = bool(reward.any() or self.blocks["squares"].any())
        self.discount = 1.0 if gamma == "average" else gamma
        if "duration" in (counts.outcomes.dtype.names or ()) and len(used):
            self._apply_turns_and_durations(counts.outcomes["discount"][used], counts.outcomes["duration"][used], gamma)

    def _apply_turns_and_durations(self, discount: Floats, duration: Floats, gamma: Gamma) -> None:
        """Take in each outcome's own discount, which is negative where the turn passes, and its duration."""
        if (discount < 0).any():
            self.turn_sign = np.sign(discount)
        if (duration == 1).all():
            return
        if gamma == "average":
            self.duration = duration
        else:
            self.table, self.discount = discounted(self.table, np.abs(discount))

    @cached_property
    def discount_ratio(self) -> Floats:
        """Each outcome's own discount divided by `discount`. The array is empty if all the ratios are 1."""
        factors = [factor for factor in (self.turn_sign, self.table.survival) if factor is not None]
        return reduce(np.multiply, factors) if factors else np.zeros(0)

    @cached_property
    def initial_policy(self) -> Ints:
        """The optimistic policy as a warm start for policy iteration, with -1 where its pair was never visited."""
        task_pair = self.counts.optimistic_policy[self.states]
        pair = np.minimum(np.searchsorted(self.pairs, task_pair), len(self.pairs) - 1)
        return np.where(self.pairs[pair] == task_pair, pair, -1)

    @cached_property
    def reward_rms(self) -> Floats:
        """The root mean square of each pair's rewards."""
        return np.sqrt(self.table.per_pair(self.table.reward**2) + self.blocks["squares"] / self.visits)

    @cached_property
    def reward_size(self) -> Floats:
        """Roughly each pair's mean absolute reward, which a rare or heavy-tailed one does not inflate."""
        squares = self.blocks["squares"]
        extreme = np.abs(self.blocks["extreme"])
        deviations = np.divide(squares, extreme, out=np.zeros(len(squares)), where=extreme > 0)  # a lower bound
        return self.table.per_pair(np.abs(self.table.reward)) + deviations / self.visits

    @cached_property
    def target_policy(self) -> Floats | None:
        """In prediction, the policy rescaled over each state's visited pairs, or their frequencies if it takes none."""
        if self.counts.target_policy is None:
            return None
        probability = self.counts.target_policy[self.pairs]
        is_covered = self.layout.reduce(np.add, probability) > 0
        return self.layout.shares(np.where(is_covered[self.layout.state], probability, self.visits))

    def unvisited_probability(self) -> Floats:
        """Return each state's probability that the target policy takes a pair that was never visited."""
        if self.counts.target_policy is None:
            return np.zeros(len(self.states))
        return 1 - self.layout.reduce(np.add, self.counts.target_policy[self.pairs])

    def with_unseen_outcomes(self, table: TransitionTable) -> TransitionTable:
        """A pair with few visits may seem to loop for ever, so let its unseen outcomes lead back to the start."""
        return self.with_restart(table, np.where(self.visits <= FEW_VISITS, self.missing_mass / (self.visits + 1), 0))

    def with_restart(self, table: TransitionTable, probability: Floats) -> TransitionTable:
        """Return a table of this model in which each pair also leads to the likeliest start state.

        The extra outcome pays the pair's mean reward, which therefore does not change.
        """
        affected = probability > 0
        if not affected.any():
            return table
        positions = table.indptr[1:][affected]
        scaled = table.probability * np.repeat(1 - probability, self.blocks["size"])
        return TransitionTable(
            layout=table.layout,
            indptr=table.indptr + np.append(0, np.cumsum(affected)),
            probability=np.insert(scaled, positions, probability[affected]),
            next_state=np.insert(table.next_state, positions, table.start.argmax()),
            reward=np.insert(table.reward, positions, table.mean_reward[affected]),
            terminated=np.insert(table.terminated, positions, False),
            start=table.start,
            survival=None if table.survival is None else np.insert(table.survival, positions, 1.0),
        )

    @cached_property
    def log2_visits(self) -> Ints:
        """The base-2 logarithm of each pair's visits, rounded down. Pairs that share it pool their statistics."""
        return np.log2(self.visits).astype(np.int64)

    @cached_property
    def missing_mass(self) -> Floats:
        """The Good-Turing estimate of the probability that each pair's next outcome is a new one (Good, 1953).

        It is the share of visits whose outcome was seen exactly once, pooled over pairs with the same `log2_visits`.
        """
        group = self.log2_visits
        singletons = np.add.reduceat(self.outcome_count == 1, self.table.indptr[:-1], dtype=float) * (self.visits > 1)
        mass: Floats = np.bincount(group, singletons) + GOOD_TURING_PSEUDOCOUNT
        mass /= np.bincount(group, self.visits) + GOOD_TURING_PSEUDOCOUNT
        # A single visit always gives a singleton, so such pairs use the estimate of those with two or three visits.
        mass[0] = mass[1] if len(mass) > 1 else DEFAULT_MISSING_MASS
        return mass[group]


@tiered_kernel
def _used_records(blocks: NDArray[np.void], count: NDArray[np.integer], n_used: int) -> Ints:
    """Return the indices of the records that hold an outcome, pair by pair."""
    used = np.empty(n_used, np.int64)
    k = 0
    for pair in range(len(blocks)):
        for record in range(blocks[pair].start, blocks[pair].start + blocks[pair].capacity):
            if count[record]:
                used[k] = record
                k += 1
    return used
