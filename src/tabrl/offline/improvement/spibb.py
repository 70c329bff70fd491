"""SPIBB: the best policy that follows the logging policy on the pairs with little data.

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
    """Return the empirical MDP in which a state with no data has the lowest return, so that no policy seeks it."""
    model = EmpiricalMDP(episodes, 0.0)
    if not model.leaves_model.any():
        return model
    lowest = float(episodes.returns_to_go().min())
    if episodes.gamma < 1 and (episodes.truncated & ~model.leaves_model[episodes.last_steps]).any():
        # Costs continue after a truncation, so a known state can be worth less than any logged return.
        model = EmpiricalMDP(episodes, lowest)
        lowest = min(lowest, float(model.values(model.restrict_policy(model.visits.astype(float)))[model.known].min()))
    return EmpiricalMDP(episodes, lowest)


def fit_on_all(episodes: LoggedEpisodes, behavior: Behavior, algorithm: Batch) -> Floats:
    """Return the SPIBB policy fitted on all episodes."""
    return _solve(episodes, behavior, episodes.visits >= max(algorithm.min_count, 1))


def fit_on_half(episodes: LoggedEpisodes, behavior: Behavior, algorithm: Batch, seed: int) -> Floats:
    """Return the SPIBB policy fitted on a random half. Counts come from all episodes, as they leak no outcomes."""
    layout = episodes.layout
    baseline = behavior.baseline(layout)
    well_sampled = episodes.visits >= max(algorithm.min_count, 1)
    uses_shrinkage = algorithm.safe and episodes.one_step and not episodes.needs_reweighting
    if not (uses_shrinkage or well_sampled.any()):
        return baseline
    fitting = episodes.subset(episodes.random_half(seed))
    if not len(fitting):
        return baseline
    if uses_shrinkage:
        if ShrinkageRewardModel(episodes).same_in_all_states:
            return baseline  # `FixedCandidates` covers this case, and another test would add false positives
        if behavior.state_independent:  # in a randomised trial, counts are pooled over states
            well_sampled = (np.bincount(layout.action, episodes.visits) >= algorithm.min_count)[layout.action]
        q = ShrinkageRewardModel(fitting, min_variance_ratio=3).q
        return policy_iteration(layout, behavior, well_sampled, lambda policy: (q, float(policy @ q)))
    try:
        return _solve(fitting, behavior, well_sampled & (fitting.visits > 0))
    except InfiniteValueError:
        fit_on_all(episodes, behavior, algorithm)  # raises if the value is infinite on all episodes too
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
    """Run policy iteration from the logging policy, under the SPIBB constraint.

    Pairs that are not `well_sampled` keep their probability, and the rest goes to the best of the others. `values`
    returns a policy's Q and the sum of its V. A state changes only for a strict gain, so that at γ = 1 a tie cannot
    create an endless cycle.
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
        if not better.any() or total <= before:  # the second test stops changes due to rounding
            return layout.shares(policy)
        shares[better[state]] = 0
        shares[best[better]] = 1
