"""The best policy of a known table: discounted, undiscounted, or for the average reward."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..core.codes import Floats
from .chain import Gamma
from .iteration import Optimum, PolicyIteration
from .precise import Positions, PrecisionError
from .table import TransitionTable


class BestPolicy(NamedTuple):
    chosen: Positions  # each state's pair, or -1 if it has none
    v: Floats  # for "average", the differential values
    gain: Floats | None  # for "average", each state's reward per step in the long run


def best_policy(table: TransitionTable, gamma: Gamma, epsilon: float = 0, start: Positions | None = None) -> BestPolicy:
    """The policy that is best in every state at once, if it takes a uniformly random pair with probability `epsilon`.

    The search begins at `start`, a pair for each state or -1. A state with no pairs is worth 0. At γ = 1 a value may
    be infinite or NaN, as in `Chain.values`. Of pairs that tie, the first wins, but at γ = 1 the quickest to end.
    """
    search = PolicyIteration(table, float(epsilon))
    first = table.layout.best_pair(table.mean_reward)
    if start is not None:
        first = np.where(start >= 0, start, first)
    if gamma == "average":
        return BestPolicy(*_best_average(search, first))
    if gamma == 1:
        return _best_undiscounted(search, first, warm=start is not None)
    return _best_discounted(search, first, float(gamma))


def _best_discounted(search: PolicyIteration, first: Positions, gamma: float) -> BestPolicy:
    found = search.maximize_value(first, gamma)
    return BestPolicy(search.layout.best_pair(found.tied), found.v, None)


def _best_average(search: PolicyIteration, first: Positions) -> tuple[Positions, Floats, Floats]:
    # On the way from a poor policy lie others whose differential values overflow. A slight discount passes them by.
    nearly_one = 1 - min(1e-6, 0.01 / len(first))
    policy, v, _ = _best_discounted(search, first, nearly_one)
    reward = search.table.mean_reward
    size = np.abs(reward)
    if (size[size > 0] < 1e-22 * size.max()).any():
        # The rounding of the largest rewards could hide a loop of the smallest, so look for those without them.
        ceiling = 1e-15 * size.max()
        modest = PolicyIteration(search.table.paying(np.where(size > ceiling, -ceiling, reward)), search.epsilon)
        other = _best_average(modest, first)[0]
        policy = np.where(search.chain(other).gain.rounded > search.chain(policy).gain.rounded, other, policy)
    for cautious in (False, True):
        with suppress(PrecisionError):
            return search.maximize_gain(policy, cautious)
    # The policy lingers in several places, and leaves each less than once in 1e308 steps. Keep the best of them.
    return search.maximize_gain(search.routes.heading_for(int(np.argmax(v)), policy), cautious=True)


def _best_undiscounted(search: PolicyIteration, first: Positions, warm: bool) -> BestPolicy:
    """Start from a policy that is finite or infinite wherever the best is. Improving it keeps it so."""
    table, layout, routes = search.table, search.layout, search.routes
    policy, stops = first, np.zeros(len(first), bool)
    if not (search.epsilon or table.can_end.all()):  # or all policies are alike in whether they end
        resting = routes.closed(table.mean_reward == 0)
        policy, stops = routes.surely_stopping(np.ones(layout.n_pairs, bool), resting)
        if warm:
            v = search.chain(first).values(1.0)
            policy = np.where(np.isfinite(v) & ((v >= 0) | ~layout.reduce(np.logical_or, resting)), first, policy)
    if (table.mean_reward[~routes.may_stop] > 0).any() and (table.mean_reward[looping := routes.looping()] > 0).any():
        loops = PolicyIteration(table.paying(np.where(looping, table.mean_reward, 0)), search.epsilon)
        chosen, _, gain = _best_average(loops, first)
        policy = np.where((gain > 0) | ~stops, chosen, policy)
    found = search.maximize_value(policy, 1.0)
    return BestPolicy(layout.best_pair(found.tied) if search.epsilon else _quickest(search, found), found.v, None)


def _quickest(search: PolicyIteration, found: Optimum) -> Positions:
    """Of the pairs that tie, those that take the fewest steps to end, or else to come to rest.

    The first of them will not do: to stay put for nothing ties with the best, and never collects it.
    """
    table, layout, routes = search.table, search.layout, search.routes
    has_rival = layout.reduce(np.add, found.tied.astype(np.int64))[layout.state] > 1
    if not np.diff(table.moves.indptr)[found.tied & has_rival].any():  # all that tie end at once
        return layout.best_pair(found.tied)
    tied, resting = found.tied & np.isfinite(found.v)[layout.state], np.zeros(layout.n_pairs, bool)
    policy, stops = routes.surely_stopping(tied, resting)
    if not stops.all():
        resting = routes.closed(tied & (table.mean_reward == 0) & (found.v == 0)[layout.state]) & ~stops[layout.state]
        policy, stops = routes.surely_stopping(tied, resting)
    timing = PolicyIteration(table.paying(np.where(resting, 0.0, -1.0)), 0.0)
    usable = tied & stops[layout.state] & ~routes.leading_into(~stops)
    quickest = timing.maximize_value(np.where(stops, policy, found.chosen), 1.0, usable)
    return np.where(stops, layout.best_pair(quickest.tied), found.chosen)
