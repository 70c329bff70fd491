"""Action values from state values, and the check that a solution satisfies the Bellman equation."""

import numpy as np

from ..core.codes import Floats
from .arrays import Mask
from .chain import Chain, Gamma, PolicyValues
from .reachability import Reachability
from .table import TransitionTable
from .triple_double import UNDERFLOW, PrecisionError

RTOL = 1e-9  # relative to the magnitude of the equation's terms in each state


def action_values(table: TransitionTable, values: PolicyValues, gamma: Gamma) -> Floats:
    """Return Q for each pair. For "average", a pair that changes its state's gain is infinitely better or worse."""
    if gamma != "average":
        return table.mean_reward + gamma * (table.transitions @ values.v)
    assert values.gain is not None
    gain = values.gain[table.layout.state]
    gain_change = table.transitions @ values.gain - gain
    changes_gain = np.abs(gain_change) > RTOL * (table.transitions @ np.abs(values.gain) + np.abs(gain))
    return np.where(
        changes_gain, np.copysign(np.inf, gain_change), table.mean_reward - gain + table.transitions @ values.v
    )


def check(
    table: TransitionTable, probability: Floats, values: PolicyValues, gamma: Gamma, epsilon: float | None
) -> None:
    """Raise unless `values` are those of the policy. If `epsilon` is given, it must also be the best ε-soft policy."""
    layout = table.layout
    all_pairs = np.ones(layout.n_pairs, bool)

    def policy_mean(per_pair: Floats) -> Floats:
        return layout.reduce(np.add, np.where(probability > 0, per_pair, 0) * probability)[layout.state]

    def epsilon_soft(per_pair: Floats) -> Floats:
        if not epsilon:
            return per_pair
        return (1 - epsilon) * per_pair + epsilon * (layout.reduce(np.add, per_pair) / layout.counts)[layout.state]

    def check_equation(v: Floats, reward: Floats, magnitude: Floats, discount: float, alternatives: Mask) -> None:
        state_value = v[layout.state]
        advantage = reward + discount * (table.transitions @ v) - state_value
        allowed = RTOL * (magnitude + discount * (table.transitions @ np.abs(v)) + np.abs(state_value) + UNDERFLOW)
        wrong = np.isfinite(state_value) & ~(np.abs(policy_mean(advantage)) <= policy_mean(allowed))
        if epsilon is not None:
            wrong |= alternatives & (epsilon_soft(advantage) > epsilon_soft(allowed))
        if wrong.any():
            raise PrecisionError(
                f"The values found fail the Bellman equation in state {layout.states[layout.state[wrong][0]]!r}, so "
                "none are given: this table is past the precision of floats. Give a lower gamma."
            )

    with np.errstate(invalid="ignore", divide="ignore"):
        reward = table.mean_reward
        if gamma != "average":
            check_equation(values.v, reward, np.abs(reward), gamma, all_pairs)
        else:  # the two multichain optimality equations, for the gain and for the bias (Puterman, 9.1)
            assert values.gain is not None
            zeros = np.zeros(layout.n_pairs)
            check_equation(values.gain, zeros, zeros, 1, all_pairs)
            alternatives = all_pairs if epsilon is None else _may_recur(table, probability, values.gain, epsilon)
            gain = values.gain[layout.state]
            check_equation(values.v, reward - gain, np.abs(reward) + np.abs(gain), 1, alternatives)


def _may_recur(table: TransitionTable, probability: Floats, gain: Floats, epsilon: float) -> Mask:
    """Return a superset of the pairs that could belong to a recurrent class with a higher gain."""
    state = table.layout.state
    if not np.ptp(gain):
        return np.ones(len(state), bool)
    if epsilon:  # all ε-soft policies have the same recurrent classes
        return Chain.of(table, probability).recurrent[state]
    keeps_gain = np.minimum.reduceat(gain[table.next_state], table.indptr[:-1]) >= gain[state]
    return Reachability(table).end_component_pairs() & keeps_gain
