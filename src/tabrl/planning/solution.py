"""Certainty equivalence: a policy and its values, computed as if the empirical model were the task."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.codes import Floats
from ..exact.chain import Chain, Gamma, PolicyValues
from ..exact.optimal import best_policy
from ..exact.table import TransitionTable
from .counts import Ints
from .empirical import FEW_VISITS, EmpiricalModel
from .uncertainty import SamplingErrors, sampling_errors

PESSIMISM_Z = 1.0  # how many standard errors are taken off each reward when a pessimistic policy is chosen
CLOSE_ERRORS = 2  # standard errors, within which an action may be as good as the policy's
NEAR_UNIT_DISCOUNT = 1 - 1e-6  # replaces γ = 1 where values must be finite
MIN_VALUE_SCALE = 0.02  # a value counts as at least this share of the magnitude of the rewards that add up to it


class Usage(NamedTuple):
    """How much a policy's value depends on each pair."""

    # Its discounted visits or, for the average reward, its share of the steps. At γ = 1, a recurrent pair has the
    # probability of ending up there in place of infinity.
    visits: Floats
    absorption_error: Floats  # of the average reward, through which closed class the policy ends up in
    transient_visits: Floats  # on the way to those classes, if they differ in gain

    def plus_mean_of(self, others: list[Usage]) -> Usage:
        return Usage(*(np.array(self) + np.mean(others, axis=0)))


class ModelSolution:
    """A policy and its values in the empirical model (certainty equivalence; Sutton and Barto, 6.3).

    In prediction the policy is the target policy. In control it is the model's best. While noise still matters, the
    largest of many noisy values is biased upward, so a `pessimistic` policy maximises a lower confidence bound: each
    reward less `PESSIMISM_Z` standard errors (as in Rashidinejad et al., 2021). It is evaluated without that penalty.
    """

    policy: Ints  # in control, the pair chosen in each state
    probability: Floats  # with which the policy takes each pair
    unvisited_probability: Floats  # with which the target policy takes a pair that was never visited, in each state
    table: TransitionTable  # in which the policy is evaluated
    chain: Chain  # the Markov chain of the policy there
    values: PolicyValues

    def __init__(self, model: EmpiricalModel, gamma: Gamma, pessimistic: bool) -> None:
        self.model = model
        self.gamma = gamma
        self.pessimistic = pessimistic
        self.discount = model.discount
        self.criterion: Gamma = gamma if gamma == "average" else model.discount
        self.is_prediction = model.counts.target_policy is not None
        self.mean_duration = 1.0  # of the policy's steps; not 1 only where the value is per unit of time
        self.infinite_value = 0.0  # the start's value if it is infinite or NaN, which can happen at γ = 1; otherwise 0
        if len(model.pairs):
            self._solve()

    def _solve(self) -> None:
        model = self.model
        if model.target_policy is None:
            self.policy = self._choose_policy()
            self.probability = model.layout.soft(self.policy, 0)
        else:
            self.probability = model.target_policy
        self.unvisited_probability = model.unvisited_probability()
        self.table = model.table
        self.chain = Chain.of(self.table, self.probability)
        if self.discount == 1:
            self._open_barely_visited_classes()
        self.values = self._evaluate()

    def _choose_policy(self) -> Ints:
        model = self.model
        table = model.with_unseen_outcomes(model.table)
        criterion = NEAR_UNIT_DISCOUNT if self.pessimistic and self.criterion == 1 else self.criterion
        greedy, v, _ = best_policy(table, criterion, start=model.initial_policy)
        v = np.where(np.isfinite(v), v, 0)
        penalty = np.zeros(len(model.pairs))
        if self.pessimistic:
            penalty += PESSIMISM_Z * sampling_errors(model, v, 1.0 if criterion == "average" else criterion).backup
        if model.unmodelled.any():  # value an unmodelled state like the worst state in the model
            worst_loss = np.ptp(v) if self.gamma == "average" else max(0, -v.min())
            penalty += model.table.per_pair(model.unmodelled) * worst_loss
        if not penalty.any():
            return greedy
        return best_policy(table.with_rewards(table.mean_reward - penalty), criterion, start=greedy).chosen

    def _open_barely_visited_classes(self) -> None:
        """With no discount, a closed class decides the value of all that lead to it. A few visits cannot show one."""
        model = self.model
        is_closed = self.chain.recurrent if self.gamma == "average" else self.chain.recurrent & self.chain.unbounded
        is_doubtful = is_closed[model.layout.state] & (self.probability > 0) & (model.visits <= FEW_VISITS)
        if is_doubtful.any():
            self.table = model.with_restart(model.table, is_doubtful / (model.visits + 1))
            self.chain = Chain.of(self.table, self.probability)

    def _evaluate(self) -> PolicyValues:
        """Return the policy's values. Any that are infinite at γ = 1 are replaced by slightly discounted ones."""
        chain = self.chain
        if self.gamma == "average":
            return PolicyValues(chain.bias(chain.gain.rounded).rounded, chain.gain.rounded)
        v = chain.values(self.discount)
        finite = np.isfinite(v)
        if finite.all():
            return PolicyValues(v, None)
        with np.errstate(invalid="ignore"):
            self.infinite_value = float(np.sum(v[(self.table.start > 0) & ~finite]))
        return PolicyValues(np.where(finite, v, chain.values(NEAR_UNIT_DISCOUNT)), None)

    @cached_property
    def value(self) -> float:
        """The expected value of the start state, or the average reward."""
        if not len(self.model.pairs):
            return 0.0
        v, gain = self.values
        return self._at_start(v if gain is None else gain)

    def _at_start(self, worth: Floats) -> float:
        start = self.table.start
        possible = start > 0  # other states may be worth infinity
        with np.errstate(invalid="ignore"):
            return float(start[possible] @ worth[possible])

    @cached_property
    def value_range(self) -> float:
        """The most that one step can change the return by, as far as the model shows."""
        return float(np.ptp(self.values.v) + np.ptp(self.table.mean_reward))

    def return_range(self) -> float:
        """Return the same for the policy's own steps, with the rarest rewards that they have shown."""
        model = self.model
        is_taken = self.own_usage.visits > 0
        rewards = model.table.reward[np.repeat(is_taken, model.blocks["size"])]
        return self.value_range + float(np.ptp(rewards) + np.abs(model.blocks["extreme"][is_taken]).max())

    @cached_property
    def q(self) -> Floats:
        """The action value of each of the model's pairs."""
        table = self.table
        v, gain = self.values
        reward = table.mean_reward if gain is None else table.mean_reward - gain[self.model.layout.state]
        return reward + self.discount * (table.transitions @ v)

    @cached_property
    def errors(self) -> SamplingErrors:
        """Those of each pair's backup of the policy's values."""
        return sampling_errors(self.model, self.values.v, self.discount)

    def _usage(self, chain: Chain, probability: Floats) -> Usage:
        start = self.table.start
        state = self.model.layout.state
        absorption_error = transient_visits = np.zeros(len(state))
        if self.gamma == "average":
            visits = chain.stationary(start)
            if self._gain_errors is not None:
                transient_visits = np.where(chain.recurrent, 0, chain.visits(start, 1.0))[state] * probability
                absorption_error = transient_visits * self._gain_errors
        else:
            visits = chain.visits(start, self.discount)
            if self.discount == 1 and chain.recurrent.any():
                visits = np.where(chain.recurrent, chain.stationary(start), visits)
        return Usage(visits[state] * probability, absorption_error, transient_visits)

    @cached_property
    def _gain_errors(self) -> Floats | None:
        """The standard error of each pair's expected next gain, or None if all states have the same gain."""
        gain = self.values.gain
        return None if gain is None or not np.ptp(gain) else sampling_errors(self.model, gain, 1.0).transition

    @cached_property
    def own_usage(self) -> Usage:
        return self._usage(self.chain, self.probability)

    def usage_of(self, policy: Ints) -> Usage:
        probability = self.model.layout.soft(policy, 0)
        return self._usage(Chain.of(self.table, probability), probability)

    @cached_property
    def closeness(self) -> Floats:
        """In control, 1 for a pair that ties with the policy's, falling to 0 as it trails by more standard errors."""
        chosen = self.policy[self.model.layout.state]
        error = np.hypot(self.errors.backup, self.errors.tail)
        shortfall = np.maximum(self.q[chosen] - self.q, 0)
        doubt = CLOSE_ERRORS * np.hypot(error, error[chosen])
        distance = np.divide(shortfall, doubt, out=np.full(len(doubt), np.inf), where=doubt > 1e-30 * shortfall)
        return 1 / (1 + distance**2) ** 2

    def softened_usage(self) -> Usage:
        """That of a policy which takes each action by its `closeness`, and so goes wherever the best one may."""
        probability = self.model.layout.shares(np.maximum(self.closeness, self.probability))
        return self._usage(Chain.of(self.table, probability), probability)

    def challenge(self, table: TransitionTable) -> tuple[float, Ints]:
        """Return what the best policy of another table gains over this one there, and that challenger."""
        table = self.model.with_unseen_outcomes(table)
        best = best_policy(table, self.criterion, start=self.policy)
        if np.array_equal(best.chosen, self.policy):
            return 0.0, best.chosen
        own = Chain.of(table, self.probability)
        if best.gain is None:
            regret = self._at_start(best.v) - self._at_start(own.values(self.discount))
        else:
            regret = self._at_start(best.gain) - self._at_start(own.gain.rounded)
        return np.inf if np.isnan(regret) else max(0.0, regret), best.chosen

    def value_scale(self) -> float:
        """Return the magnitude that a relative tolerance refers to. It stays above 0 when rewards cancel out."""
        visits = self.own_usage.visits
        earned = float(visits @ self.model.reward_size) or float(visits @ self._least_reward_forgone())
        return max(abs(self.value), MIN_VALUE_SCALE * earned / self.mean_duration)

    def _least_reward_forgone(self) -> Floats:
        """For a policy that does nothing: of each pair, the smallest size of a reward that is not 0 in its state."""
        layout = self.model.layout
        sizes = self.model.reward_size
        least = layout.reduce(np.minimum, np.where(sizes > 0, sizes, np.inf))
        return np.where(np.isfinite(least), least, 0)[layout.state]

    def step_chain(self) -> Chain | None:
        """Return the policy's chain, or None if it would not give n-step values."""
        return self.chain

    def start_error(self) -> float:
        """Return the standard error of `value` that comes from the frequencies of the start states."""
        v, gain = self.values
        start = self.table.start
        worth = v if gain is None else gain
        return float(np.sqrt(start @ (worth - start @ worth) ** 2 / max(1, int(self.model.counts.starts.sum()))))

    def full_q(self) -> Floats:
        """Return an action value for every pair of the task, visited or not.

        In prediction, an unvisited pair gets its state's value. In control it gets its state's lowest action value, and
        all values are capped so that the greedy policy, with ties going to the first action, is `policy`.
        """
        model = self.model
        layout = model.counts.layout
        if not len(model.pairs):
            return np.zeros(layout.n_pairs)
        default = np.zeros(len(layout.states))
        default[model.states] = self.values.v if self.is_prediction else model.layout.reduce(np.minimum, self.q)
        q = default[layout.state]
        q[model.pairs] = self.q
        if self.is_prediction:
            return q

        chosen = np.full(len(layout.states), -1)
        chosen[model.states] = model.pairs[self.policy]
        v = np.zeros(len(layout.states))
        v[model.states] = self.values.v
        cap = v[layout.state]
        precedes_chosen = np.arange(layout.n_pairs) < chosen[layout.state]
        q = np.minimum(q, np.where(precedes_chosen, np.nextafter(cap, -np.inf), cap))
        q[chosen[model.states]] = self.values.v
        return q
