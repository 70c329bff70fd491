"""Action values from state values, in plain floats, and the check that an answer satisfies the Bellman equation."""

import numpy as np

from ..core.codes import Floats
from .chain import Chain, Gamma, PolicyValues
from .precise import UNDERFLOW, Flags, PrecisionError
from .routes import Routes
from .table import TransitionTable

TOLERANCE = 1e-9  # of the size of the equation's terms in each state


def action_values(table: TransitionTable, values: PolicyValues, gamma: Gamma) -> Floats:
    """For "average", a pair that changes its state's gain is infinitely better or worse."""
    if gamma != "average":
        return table.mean_reward + gamma * (table.moves @ values.v)
    assert values.gain is not None
    gain = values.gain[table.layout.state]
    rise = table.moves @ values.gain - gain
    changes = np.abs(rise) > TOLERANCE * (table.moves @ np.abs(values.gain) + np.abs(gain))
    return np.where(changes, np.copysign(np.inf, rise), table.mean_reward - gain + table.moves @ values.v)


def check(
    table: TransitionTable, probability: Floats, values: PolicyValues, gamma: Gamma, best_with: float | None
) -> None:
    """Raise unless `values` are the policy's, and, if `best_with` gives its ε, no other pair would do better."""
    layout, every = table.layout, np.ones(table.layout.n_pairs, bool)

    def mean(per_pair: Floats) -> Floats:
        return layout.reduce(np.add, np.where(probability > 0, per_pair, 0) * probability)[layout.state]

    def softened(per_pair: Floats) -> Floats:
        if not best_with:
            return per_pair
        return (1 - best_with) * per_pair + best_with * (layout.reduce(np.add, per_pair) / layout.counts)[layout.state]

    def require(v: Floats, reward: Floats, size: Floats, discount: float, rivals: Flags) -> None:
        own = v[layout.state]
        advantage = reward + discount * (table.moves @ v) - own
        size = TOLERANCE * (size + discount * (table.moves @ np.abs(v)) + np.abs(own) + UNDERFLOW)
        wrong = np.isfinite(own) & ~(np.abs(mean(advantage)) <= mean(size))
        advantage, size = softened(advantage), softened(size)
        if best_with is not None:
            wrong |= rivals & (advantage > size)
        if wrong.any():
            raise PrecisionError(
                f"The values found fail the Bellman equation in state {layout.states[layout.state[wrong][0]]!r}, so "
                "none are given: this table is past the precision of floats. Give a lower gamma."
            )

    with np.errstate(invalid="ignore", divide="ignore"):
        reward, nothing = table.mean_reward, np.zeros(layout.n_pairs)
        if gamma != "average":
            require(values.v, reward, np.abs(reward), gamma, every)
        else:
            assert values.gain is not None
            require(values.gain, nothing, nothing, 1, every)
            rivals = every if best_with is None else _recurring(table, probability, values.gain, best_with)
            gain = values.gain[layout.state]
            require(values.v, reward - gain, np.abs(reward) + np.abs(gain), 1, rivals)


def _recurring(table: TransitionTable, probability: Floats, gain: Floats, epsilon: float) -> Flags:
    """Pairs among which are all that could be part of a better closed class. Within a class, all gains are equal."""
    state = table.layout.state
    if not np.ptp(gain):
        return np.ones(len(state), bool)
    if epsilon:  # all policies then have the same classes
        return Chain.of(table, probability).endless[state]
    return Routes(table).looping() & (np.minimum.reduceat(gain[table.next_state], table.indptr[:-1]) >= gain[state])
