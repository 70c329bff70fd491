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
from ..data.episodes import Episodes
from ..models.empirical import Model
from ..models.shrinkage import ShrunkRewards

NEXT_TO_NOTHING = 1e-9  # left for the best pair where rounded probabilities already sum to 1


def cautious_model(episodes: Episodes) -> Model:
    """The model in which a state that is never acted in is worth the lowest return, so that it attracts nobody."""
    model = Model(episodes, 0.0)
    if not model.lost.any():
        return model
    lowest = float(episodes.returns_to_go().min())
    if episodes.gamma < 1 and (episodes.cut & ~model.lost[episodes.lasts]).any():
        # Costs go on past a cut, so a known state can be worth less than any logged return.
        model = Model(episodes, lowest)
        lowest = min(lowest, float(model.values(model.followed(model.visits.astype(float)))[model.known].min()))
    return Model(episodes, lowest)


def fit_on_all(episodes: Episodes, behavior: Behavior, algorithm: Batch) -> Floats:
    return _solve(episodes, behavior, episodes.visits >= max(algorithm.min_count, 1))


def fit_on_half(episodes: Episodes, behavior: Behavior, algorithm: Batch, seed: int) -> Floats:
    """How often a pair was seen is counted on all episodes, since that gives away nothing of how the others did."""
    fitting = episodes.only(episodes.halves(seed))
    baseline = behavior.baseline(episodes.layout)
    if not len(fitting):
        return baseline
    layout = episodes.layout
    well_seen = episodes.visits >= max(algorithm.min_count, 1)
    if algorithm.safe and episodes.one_step and not episodes.uneven:
        if ShrunkRewards(episodes).same_in_all_states:
            return baseline  # `candidates` finds one best action, and to test another policy would only add risk
        if behavior.shared:  # the rows of every state speak for each
            well_seen = (np.bincount(layout.action, episodes.visits) >= algorithm.min_count)[layout.action]
        q = ShrunkRewards(fitting, least_spread=3).q
        return improve(layout, behavior, well_seen, lambda policy: (q, float(policy @ q)))
    try:
        return _solve(fitting, behavior, well_seen & (fitting.visits > 0))
    except InfiniteValueError:
        fit_on_all(episodes, behavior, algorithm)  # raises if it is no accident
        return baseline


def _solve(episodes: Episodes, behavior: Behavior, well_seen: NDArray[np.bool_]) -> Floats:
    if not well_seen.any():
        return behavior.baseline(episodes.layout)
    model = cautious_model(episodes)
    v = None

    def values(policy: Floats) -> tuple[Floats, float]:
        nonlocal v
        v = model.values(model.followed(policy), v)
        return model.q(v), float(v.sum())

    return improve(episodes.layout, behavior, well_seen, values)


def improve(
    layout: Layout,
    behavior: Behavior,
    well_seen: NDArray[np.bool_],
    values: Callable[[Floats], tuple[Floats, float]],
) -> Floats:
    """Pairs that are not `well_seen` keep their probability, and the rest goes to the best of the others.

    This is policy iteration from current practice, where `values` gives a policy's Q and the sum of its V. A state
    changes only for a strict gain, so that at γ = 1 a tie cannot lead into a loop that never ends.
    """
    baseline = behavior.baseline(layout)
    free = layout.reduce(np.logical_or, well_seen)
    if not free.any():
        return baseline
    pairs = np.flatnonzero(well_seen)
    state = layout.state[pairs]
    n_states = len(layout.states)
    policy = np.where(free[layout.state], behavior.per_pair, baseline)
    rest = np.maximum(1 - layout.reduce(np.add, np.where(well_seen, 0, policy)), NEXT_TO_NOTHING)
    shares = policy[pairs] / np.bincount(state, policy[pairs], n_states)[state]  # of `rest`
    choices = Layout.of_pairs(layout.states, layout.actions, state, layout.action[pairs])
    total = -np.inf
    while True:
        policy[pairs] = rest[state] * shares
        before = total
        q, total = values(policy)
        q = q[pairs]
        best = choices.best_pair(q)
        better = free & (q[best] > choices.reduce(np.add, shares * q) + 1e-10 * np.abs(q).max())
        if not better.any() or total <= before:  # or only rounding differed
            return layout.shares(policy)
        shares[better[state]] = 0
        shares[best[better]] = 1
