"""The best policy that keeps to current practice wherever the log is thin.

Laroche, Trichelair and Tachet des Combes, "Safe Policy Improvement with Baseline Bootstrapping" (2019).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ...algorithms import Batch
from ...core.codes import Floats
from ...core.errors import InfiniteValueError
from ...core.layout import Layout
from ...logs.log import Behavior
from ..data.episodes import LoggedEpisodes
from ..models.empirical import EmpiricalMDP
from ..models.shrinkage import ShrinkageRewardModel

MIN_FREE_MASS = 1e-9  # left for the best pair where rounded probabilities already sum to 1


def pessimistic_model(episodes: LoggedEpisodes) -> EmpiricalMDP:
    """The model in which a state that is never acted in is worth the lowest return, so that it attracts nobody."""
    model = EmpiricalMDP(episodes, 0.0)
    if not model.leaves_model.any():
        return model
    lowest = float(episodes.returns_to_go().min())
    if episodes.gamma < 1 and (episodes.truncated & ~model.leaves_model[episodes.last_steps]).any():
        # Costs go on past a cut, so a known state can be worth less than any logged return.
        model = EmpiricalMDP(episodes, lowest)
        lowest = min(lowest, float(model.values(model.restrict_policy(model.visits.astype(float)))[model.known].min()))
    return EmpiricalMDP(episodes, lowest)


def fit_on_all(episodes: LoggedEpisodes, behavior: Behavior, algorithm: Batch) -> Floats:
    return _solve(episodes, behavior, episodes.visits >= max(algorithm.min_count, 1))


def fit_on_half(episodes: LoggedEpisodes, behavior: Behavior, algorithm: Batch, seed: int) -> Floats:
    """How often a pair was seen is counted on all episodes, since that gives away nothing of how the others did."""
    fitting = episodes.subset(episodes.random_half(seed))
    baseline = behavior.baseline(episodes.layout)
    if not len(fitting):
        return baseline
    layout = episodes.layout
    well_sampled = episodes.visits >= max(algorithm.min_count, 1)
    if algorithm.safe and episodes.one_step and not episodes.needs_reweighting:
        if ShrinkageRewardModel(episodes).same_in_all_states:
            return baseline  # `candidates` finds one best action, and to test another policy would only add risk
        if behavior.state_independent:  # the rows of every state speak for each
            well_sampled = (np.bincount(layout.action, episodes.visits) >= algorithm.min_count)[layout.action]
        q = ShrinkageRewardModel(fitting, min_variance_ratio=3).q
        return policy_iteration(layout, behavior, well_sampled, lambda policy: (q, float(policy @ q)))
    try:
        return _solve(fitting, behavior, well_sampled & (fitting.visits > 0))
    except InfiniteValueError:
        fit_on_all(episodes, behavior, algorithm)  # raises if it is no accident
        return baseline


def _solve(episodes: LoggedEpisodes, behavior: Behavior, well_sampled: NDArray[np.bool_]) -> Floats:
    if not well_sampled.any():
        return behavior.baseline(episodes.layout)
    model = pessimistic_model(episodes)
    v = None

    def values(policy: Floats) -> tuple[Floats, float]:
        nonlocal v
        v = model.values(model.restrict_policy(policy), v)
        return model.q(v), float(v.sum())

    return policy_iteration(episodes.layout, behavior, well_sampled, values)


def policy_iteration(
    layout: Layout,
    behavior: Behavior,
    well_sampled: NDArray[np.bool_],
    values: Callable[[Floats], tuple[Floats, float]],
) -> Floats:
    """Pairs that are not `well_sampled` keep their probability, and the rest goes to the best of the others.

    This is policy iteration from current practice, where `values` gives a policy's Q and the sum of its V. A state
    changes only for a strict gain, so that at γ = 1 a tie cannot lead into a loop that never ends.
    """
    baseline = behavior.baseline(layout)
    free = layout.reduce(np.logical_or, well_sampled)
    if not free.any():
        return baseline
    pairs = np.flatnonzero(well_sampled)
    state = layout.state[pairs]
    n_states = len(layout.states)
    policy = np.where(free[layout.state], behavior.per_pair, baseline)
    free_mass = np.maximum(1 - layout.reduce(np.add, np.where(well_sampled, 0, policy)), MIN_FREE_MASS)
    shares = policy[pairs] / np.bincount(state, policy[pairs], n_states)[state]  # of `free_mass`
    choices = Layout.of_pairs(layout.states, layout.actions, state, layout.action[pairs])
    total = -np.inf
    while True:
        policy[pairs] = free_mass[state] * shares
        before = total
        q, total = values(policy)
        q = q[pairs]
        best = choices.best_pair(q)
        better = free & (q[best] > choices.reduce(np.add, shares * q) + 1e-10 * np.abs(q).max())
        if not better.any() or total <= before:  # or only rounding differed
            return layout.shares(policy)
        shares[better[state]] = 0
        shares[best[better]] = 1
