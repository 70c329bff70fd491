"""What the full policy does in a state, and what it would lose by each other choice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...core.policies import Policy
from ...evaluation.visits import Visit, acting, legal_actions
from ...results.best_action import Legality
from ...results.feature_values import FeatureValues
from ...results.networks import NetworkPolicy
from ...results.value_functions import ValueFunction, ValueTable
from ...sources.task import Task


class Advice(NamedTuple):
    action: int  # its position
    regrets: Floats  # of each choice, with the parts of an action laid end to end. It is infinite for an illegal one.


class Teacher:
    """A network's regrets are the differences of its logits, as in VIPER. A table's or tiles' are those of Q.

    A policy with neither has regrets of 0.
    """

    def __init__(self, task: Task, policy: Policy, values: ValueFunction) -> None:
        self.actions = actions = task.actions
        self.values = values
        self.network = policy if isinstance(policy, NetworkPolicy) and policy.actions == actions else None
        self._act = acting(task, policy)
        self._legal_in = legal_actions(task)
        self._is_declared = task.states.is_declared
        self._legality = Legality.of(task.dynamics.simulator, actions.part_sizes)
        self._firsts = np.cumsum([0, *actions.part_sizes])
        self._has_q = (isinstance(values, FeatureValues) and values.has_q) or getattr(values, "q", None) is not None
        self._own_column = values.layout.actions.find_all(actions) if self._has_q else np.zeros(0, np.int64)

    def advice(self, visit: Visit) -> Advice | None:
        """None in a state that its table has never seen."""
        values = self.values
        if type(values) is ValueTable and values.layout.states.find(visit.state) < 0:
            return None
        action = self._act(visit.state, visit.mask)
        if self._has_q:
            legal = np.array(self._legal_in(visit.state, visit.mask))
            q = self._q(visit.state, self._own_column[legal])
            with np.errstate(invalid="ignore"):
                return Advice(action, self._by_choice(legal, np.maximum(q[legal == action] - q, 0)))
        regrets = self._legal_choices(visit)
        if self.network is not None:
            logits = self.network.actors[0](self.network.values.numbers_of(visit.state))[0]
            own = np.repeat(logits[self._choices([action])[:, 0]], self.actions.part_sizes)
            regrets += np.maximum(own - logits, 0)
        return Advice(action, regrets)

    def _q(self, state: object, own: NDArray[np.int64]) -> Floats:
        """Of its own actions at these positions, and NaN for one that it lacks, at -1."""
        values = self.values
        q = np.full(len(values.layout.actions) + 1, np.nan)
        if isinstance(values, FeatureValues):
            q[own[own >= 0]] = values.of_actions(state, own[own >= 0].tolist())
            return q[own]
        assert isinstance(values, ValueTable) and values.q is not None
        row = values.row(state)
        pairs = slice(*values.layout.indptr[row : row + 2])
        q[values.layout.action[pairs]] = values.q[pairs]
        return q[own]

    def _choices(self, positions: Sequence[int] | NDArray[np.int64]) -> NDArray[np.int64]:
        """`(parts, positions)`."""
        return np.array(np.unravel_index(positions, self.actions.part_sizes)) + self._firsts[:-1, None]

    def _by_choice(self, legal: NDArray[np.int64], regrets: Floats) -> Floats:
        """That of the best action with each choice. One that is unknown or infinite counts as the worst of the rest."""
        is_known = np.isfinite(regrets)
        regrets = np.where(is_known, regrets, regrets[is_known].max(initial=0))
        least = np.full(self._firsts[-1], np.inf)
        for choices in self._choices(legal):
            np.minimum.at(least, choices, regrets)
        return least

    def _legal_choices(self, visit: Visit) -> Floats:
        """0 for each, and infinity for the others. The actions are listed only where that cannot be helped."""
        is_legal, of_actions, _ = self._legality
        if of_actions or self._is_declared or visit.mask is not None:
            legal = np.array(self._legal_in(visit.state, visit.mask))
            return self._by_choice(legal, np.zeros(len(legal)))
        queries = range(len(self.actions), len(self.actions) + self._firsts[-1])
        return np.array([0 if is_legal is None or is_legal(visit.state, query) else np.inf for query in queries], float)
