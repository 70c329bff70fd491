"""The policy that the counts support, and its values."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..core.codes import Floats
from ..exact.chain import Chain, Gamma, PolicyValues
from ..exact.optimal import best_policy
from .empirical import EmpiricalModel
from .errors import standard_errors

NEARLY_ONE = 1 - 1e-6  # stands in for γ = 1 while the counts give some state an infinite value
FEW = 8  # tries
CAUTION = 1.0  # standard errors
NEAR_ZERO = 0.02  # a value counts as at least this share of the size of the rewards that make it up


class Answer:
    """The given policy's values in the empirical model or, with none, those of a policy that is best there.

    The best of many noisy values is likely to have been lucky. So that policy is chosen with each pair's reward lowered
    by its standard error, and is then valued with the rewards as they are.
    """

    pace = 1.0  # the policy's mean duration, where the value is per unit of time

    def __init__(self, model: EmpiricalModel, gamma: Gamma) -> None:
        self.model, self.gamma, self.discount = model, gamma, model.discount
        self.predicting = model.counted.target is not None
        self.infinite = 0.0  # at γ = 1, the start's value if the counts make it infinite, or NaN
        if len(model.pairs):
            self._work_out()

    def _work_out(self) -> None:
        model, target = self.model, self.model.counted.target
        self.untried = np.zeros(len(model.states))  # the policy's share, in each state, on pairs never tried
        if target is None:
            self.chosen = self._choice()
            self.probability = model.layout.soft(self.chosen, 0)
        else:
            self.probability = _held_to_tried(target[model.pairs], model)
            self.untried = 1 - model.layout.reduce(np.add, target[model.pairs])
        self.chain = Chain.of(model.table, self.probability)
        self.values = self._values(self.chain)

    def size(self, weights: Floats) -> float:
        """What the tolerance is a share of, given each state's part in the value."""
        rewards = float(weights[self.model.layout.state] @ (self.probability * self.model.reward_size))
        return max(abs(self.value), NEAR_ZERO * rewards / self.pace)

    def discounted_chain(self) -> Chain | None:
        """The policy's, with the discount in its moves, if the value within some number of steps follows from that."""
        if not len(self.model.pairs):
            return None
        return Chain(self.discount * self.chain.moves, self.chain.reward, self.chain.ending)

    def _values(self, chain: Chain) -> PolicyValues:
        if self.gamma == "average":
            return PolicyValues(chain.bias(chain.gain.rounded).rounded, chain.gain.rounded)
        v, start = chain.values(self.discount), self.model.table.start
        if np.isfinite(v).all():
            return PolicyValues(v, None)
        with np.errstate(invalid="ignore"):
            self.infinite = float(np.sum(v[(start > 0) & ~np.isfinite(v)]))
        return PolicyValues(np.where(np.isfinite(v), v, chain.values(NEARLY_ONE)), None)

    def _choice(self) -> NDArray[np.int64]:
        model = self.model
        # A pair tried a few times may seem to loop for ever. Let the outcomes that it has not shown lead to the start.
        table = model.leaking(np.where(model.tries <= FEW, model.unseen / (model.tries + 1), 0), ends=False)
        rough = NEARLY_ONE if self.discount == 1 else self.discount  # quicker, and never infinite
        chosen, v, _ = best_policy(table, rough, start=model.first_guess)
        penalty = CAUTION * standard_errors(model, v, rough)
        if model.lost.any():  # a state about which nothing is known counts as the worst that is
            penalty += model.table.per_pair(model.lost) * (np.ptp(v) if self.gamma == "average" else max(0, -v.min()))
        cautious = table.paying(table.mean_reward - penalty)
        return best_policy(cautious, rough, start=chosen).chosen

    @cached_property
    def q(self) -> Floats:
        """Of the model's pairs."""
        table, (v, gain) = self.model.table, self.values
        excess = table.mean_reward if gain is None else table.mean_reward - gain[self.model.layout.state]
        return excess + self.discount * (table.moves @ v)

    @cached_property
    def errors(self) -> Floats:
        return standard_errors(self.model, self.values.v, self.discount)

    @cached_property
    def value(self) -> float:
        """At the start, or the average reward."""
        if not len(self.model.pairs):
            return 0.0
        return float(self.model.table.start @ (self.values.v if self.values.gain is None else self.values.gain))

    def whole_q(self) -> Floats:
        """Of the task's pairs. Of a state's, the first largest is the one chosen. An untried one is as its worst."""
        model, whole = self.model, self.model.counted.layout
        q = np.zeros(whole.n_pairs)
        if not len(model.pairs):
            return q
        v, by_state = self.values.v, np.zeros(len(whole.states))
        by_state[model.states] = v if self.predicting else model.layout.reduce(np.minimum, self.q)
        q = by_state[whole.state]
        q[model.pairs] = self.q
        if not self.predicting:
            chosen = np.full(len(whole.states), -1)
            chosen[model.states], by_state[model.states] = model.pairs[self.chosen], v
            ceiling = by_state[whole.state]
            earlier = np.arange(whole.n_pairs) < chosen[whole.state]
            q = np.minimum(q, np.where(earlier, np.nextafter(ceiling, -np.inf), ceiling))
            q[chosen[model.states]] = v
        return q


def _held_to_tried(probability: Floats, model: EmpiricalModel) -> Floats:
    """Where the policy takes none of a state's tried pairs, they are taken as often as they were."""
    layout = model.layout
    probability = np.where((layout.reduce(np.add, probability) > 0)[layout.state], probability, model.tries)
    return layout.shares(probability)
