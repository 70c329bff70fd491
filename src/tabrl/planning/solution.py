"""Pessimistic certainty equivalence: a policy and its values, computed as if the empirical model were the task."""

from functools import cached_property

import numpy as np

from ..core.codes import Floats
from ..exact.chain import Chain, Gamma, PolicyValues
from ..exact.optimal import best_policy
from .counts import Ints
from .empirical import EmpiricalModel
from .uncertainty import standard_errors

PESSIMISM_Z = 1.0  # how many standard errors are taken off each reward when the policy is chosen
NEAR_UNIT_DISCOUNT = 1 - 1e-6  # replaces γ = 1 where values must be finite
FEW_VISITS = 8  # up to this many, a pair's unseen outcomes are modelled as a restart
MIN_VALUE_SCALE = 0.02  # a value counts as at least this share of the magnitude of the rewards that add up to it


class ModelSolution:
    """A policy and its values in the empirical model (certainty equivalence; Sutton and Barto, 6.3).

    In prediction the policy is the target policy. In control, the largest of many noisy values is biased upward, so the
    policy maximises a lower confidence bound: each reward less `PESSIMISM_Z` standard errors (as in Rashidinejad et
    al., 2021). It is then evaluated without that penalty.
    """

    policy: Ints  # in control, the pair chosen in each state
    probability: Floats  # with which the policy takes each pair
    unvisited_probability: Floats  # with which the target policy takes a pair that was never visited, in each state
    chain: Chain  # the Markov chain of the policy in the model
    values: PolicyValues

    def __init__(self, model: EmpiricalModel, gamma: Gamma) -> None:
        self.model = model
        self.gamma = gamma
        self.discount = model.discount
        self.is_prediction = model.counts.target_policy is not None
        self.mean_duration = 1.0  # of the policy's steps; not 1 only where the value is per unit of time
        self.infinite_value = 0.0  # the start's value if it is infinite or NaN, which can happen at γ = 1; otherwise 0
        if len(model.pairs):
            self._solve()

    def _solve(self) -> None:
        model = self.model
        target_policy = model.counts.target_policy
        if target_policy is None:
            self.policy = self._choose_policy()
            self.probability = model.layout.soft(self.policy, 0)
            self.unvisited_probability = np.zeros(len(model.states))
        else:
            self.probability = _renormalized(target_policy[model.pairs], model)
            self.unvisited_probability = 1 - model.layout.reduce(np.add, target_policy[model.pairs])
        self.chain = Chain.of(model.table, self.probability)
        self.values = self._evaluate()

    def _choose_policy(self) -> Ints:
        model = self.model
        # A pair with few visits may seem to loop for ever, so let its unseen outcomes lead back to the start.
        table = model.with_restart(np.where(model.visits <= FEW_VISITS, model.missing_mass / (model.visits + 1), 0))
        discount = NEAR_UNIT_DISCOUNT if self.discount == 1 else self.discount
        greedy, v, _ = best_policy(table, discount, start=model.initial_policy)
        penalty = PESSIMISM_Z * standard_errors(model, v, discount)
        if model.unmodelled.any():  # value an unmodelled state like the worst state in the model
            worst_loss = np.ptp(v) if self.gamma == "average" else max(0, -v.min())
            penalty += model.table.per_pair(model.unmodelled) * worst_loss
        pessimistic = table.with_rewards(table.mean_reward - penalty)
        return best_policy(pessimistic, discount, start=greedy).chosen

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
            self.infinite_value = float(np.sum(v[(self.model.table.start > 0) & ~finite]))
        return PolicyValues(np.where(finite, v, chain.values(NEAR_UNIT_DISCOUNT)), None)

    @cached_property
    def value(self) -> float:
        """The expected value of the start state, or the average reward."""
        if not len(self.model.pairs):
            return 0.0
        v, gain = self.values
        return float(self.model.table.start @ (v if gain is None else gain))

    @cached_property
    def q(self) -> Floats:
        """The action value of each of the model's pairs."""
        table = self.model.table
        v, gain = self.values
        reward = table.mean_reward if gain is None else table.mean_reward - gain[self.model.layout.state]
        return reward + self.discount * (table.transitions @ v)

    @cached_property
    def standard_errors(self) -> Floats:
        """The standard error of each pair's backup of the policy's values."""
        return standard_errors(self.model, self.values.v, self.discount)

    def value_scale(self, occupancy: Floats) -> float:
        """Return the magnitude that a relative tolerance refers to. It stays above 0 when rewards cancel out."""
        total_reward = float(occupancy[self.model.layout.state] @ (self.probability * self.model.reward_rms))
        return max(abs(self.value), MIN_VALUE_SCALE * total_reward / self.mean_duration)

    def discounted_chain(self) -> Chain | None:
        """Return the policy's chain with its transitions scaled by γ, or None if that would not give n-step values."""
        if not len(self.model.pairs):
            return None
        return Chain(self.discount * self.chain.transitions, self.chain.reward, self.chain.p_terminal)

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


def _renormalized(probability: Floats, model: EmpiricalModel) -> Floats:
    """Rescale a policy to sum to 1 over each state's visited pairs. If it takes none of them, use their frequencies."""
    layout = model.layout
    is_covered = layout.reduce(np.add, probability) > 0
    return layout.shares(np.where(is_covered[layout.state], probability, model.visits))
