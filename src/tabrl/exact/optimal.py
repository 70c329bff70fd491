"""The optimal policy of a known table, for the discounted, the total or the average reward."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..core.codes import Floats
from .arrays import Indices
from .chain import Gamma
from .policy_iteration import Optimum, PolicyIteration
from .table import TransitionTable
from .triple_double import PrecisionError


class BestPolicy(NamedTuple):
    chosen: Indices  # each state's pair, or -1 if it has none
    v: Floats  # for "average", the bias (differential values)
    gain: Floats | None  # for "average", each state's long-run reward per step


def best_policy(table: TransitionTable, gamma: Gamma, epsilon: float = 0, start: Indices | None = None) -> BestPolicy:
    """Return the policy that is best in every state, given that it takes a random pair with probability `epsilon`.

    Policy iteration begins at `start`, which has a pair or -1 for each state. A state with no pairs is worth 0. At
    γ = 1 a value may be infinite or NaN, as in `Chain.values`. Of pairs that tie, the first wins, but at γ = 1 the one
    that terminates soonest.
    """
    solver = PolicyIteration(table, float(epsilon))
    initial = table.layout.best_pair(table.mean_reward)
    if start is not None:
        initial = np.where(start >= 0, start, initial)
    if gamma == "average":
        return BestPolicy(*_best_average(solver, initial))
    if gamma == 1:
        return _best_undiscounted(solver, initial, warm_start=start is not None)
    return _best_discounted(solver, initial, float(gamma))


def _best_discounted(solver: PolicyIteration, initial: Indices, gamma: float) -> BestPolicy:
    optimum = solver.maximize_value(initial, gamma)
    return BestPolicy(solver.layout.best_pair(optimum.tied), optimum.v, None)


def _best_average(solver: PolicyIteration, initial: Indices) -> tuple[Indices, Floats, Floats]:
    """Return the gain-optimal policy, its bias and its gain."""
    # Start from the optimum under a slight discount. From a poor policy, a bias on the way could overflow.
    near_unit_discount = 1 - min(1e-6, 0.01 / len(initial))
    policy, v, _ = _best_discounted(solver, initial, near_unit_discount)
    reward = solver.table.mean_reward
    magnitude = np.abs(reward)
    if (magnitude[magnitude > 0] < 1e-22 * magnitude.max()).any():
        # Rounding in the largest rewards could hide a loop of the smallest, so also solve without the largest.
        ceiling = 1e-15 * magnitude.max()
        clipped = solver.table.with_rewards(np.where(magnitude > ceiling, -ceiling, reward))
        other, _, _ = _best_average(PolicyIteration(clipped, solver.epsilon), initial)
        policy = np.where(solver.chain(other).gain.rounded > solver.chain(policy).gain.rounded, other, policy)
    for damped in (False, True):
        with suppress(PrecisionError):
            return solver.maximize_gain(policy, damped)
    # The policy has several regions that it leaves less than once in 1e308 steps. Send every state to the best one.
    return solver.maximize_gain(solver.reachability.steer_toward(int(np.argmax(v)), policy), damped=True)


def _best_undiscounted(solver: PolicyIteration, initial: Indices, warm_start: bool) -> BestPolicy:
    """Build a policy whose values are finite exactly where the best ones are, and then improve it."""
    table = solver.table
    layout = solver.layout
    reachability = solver.reachability
    reward = table.mean_reward
    policy = initial
    is_proper = np.zeros(len(initial), bool)
    if not (solver.epsilon or table.can_terminate.all()):  # otherwise all policies terminate from the same states
        absorbing = reachability.closed_subset(reward == 0)
        policy, is_proper = reachability.proper_policy(np.ones(layout.n_pairs, bool), absorbing)
        if warm_start:
            v = solver.chain(initial).values(1.0)
            policy = np.where(np.isfinite(v) & ((v >= 0) | ~layout.reduce(np.logical_or, absorbing)), initial, policy)
    if (reward[~reachability.may_terminate] > 0).any():
        in_loop = reachability.end_component_pairs()
        if (reward[in_loop] > 0).any():  # a loop with a positive gain makes the best value infinite
            loop_solver = PolicyIteration(table.with_rewards(np.where(in_loop, reward, 0)), solver.epsilon)
            loop_policy, _, gain = _best_average(loop_solver, initial)
            policy = np.where((gain > 0) | ~is_proper, loop_policy, policy)
    optimum = solver.maximize_value(policy, 1.0)
    policy = layout.best_pair(optimum.tied) if solver.epsilon else _break_ties_by_steps(solver, optimum)
    return BestPolicy(policy, optimum.v, None)


def _break_ties_by_steps(solver: PolicyIteration, optimum: Optimum) -> Indices:
    """Among the optimal pairs, choose those with the fewest expected steps to termination or to a zero-reward loop.

    Taking the first would be wrong: at γ = 1, staying put for no reward ties with the best pair but never earns it.
    """
    table = solver.table
    layout = solver.layout
    reachability = solver.reachability
    has_tie = layout.reduce(np.add, optimum.tied.astype(np.int64))[layout.state] > 1
    if not np.diff(table.transitions.indptr)[optimum.tied & has_tie].any():  # all tied pairs terminate at once
        return layout.best_pair(optimum.tied)
    tied = optimum.tied & np.isfinite(optimum.v)[layout.state]
    absorbing = np.zeros(layout.n_pairs, bool)
    policy, is_proper = reachability.proper_policy(tied, absorbing)
    if not is_proper.all():
        worthless = tied & (table.mean_reward == 0) & (optimum.v == 0)[layout.state]
        absorbing = reachability.closed_subset(worthless) & ~is_proper[layout.state]
        policy, is_proper = reachability.proper_policy(tied, absorbing)
    shortest_path = PolicyIteration(table.with_rewards(np.where(absorbing, 0.0, -1.0)), 0.0)
    usable = tied & is_proper[layout.state] & ~reachability.pairs_into(~is_proper)
    quickest = shortest_path.maximize_value(np.where(is_proper, policy, optimum.policy), 1.0, usable)
    return np.where(is_proper, layout.best_pair(quickest.tied), optimum.policy)
