"""The best policy that keeps to current practice wherever the log is thin.

Laroche, Trichelair and Tachet des Combes, "Safe Policy Improvement with Baseline Bootstrapping" (2019).
"""

import numpy as np

from ..core.layout import Layout
from ..logs.log import Behavior
from .episodes import Episodes, Floats
from .model import Model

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


def improve(model: Model, behavior: Behavior, min_count: int) -> Floats:
    """Pairs seen under `min_count` times keep their probability, and the rest goes to the best well-seen pair.

    This is policy iteration from current practice. A state changes only for a strict gain, so that at γ = 1 a tie
    cannot lead into a loop that never ends.
    """
    layout, baseline = model.layout, behavior.baseline(model.episodes.layout)
    well_seen = model.visits >= max(min_count, 1)
    free = layout.reduce(np.logical_or, well_seen)
    if not free.any():
        return baseline
    pairs = np.flatnonzero(well_seen)
    state, n_states = layout.state[pairs], len(layout.states)
    policy = np.where(free[layout.state], behavior.per_pair, baseline)
    rest = np.maximum(1 - layout.reduce(np.add, np.where(well_seen, 0, policy)), NEXT_TO_NOTHING)
    shares = policy[pairs] / np.bincount(state, policy[pairs], n_states)[state]  # of `rest`
    choices = Layout.of_pairs(layout.states, layout.actions, state, layout.action[pairs])
    v: Floats | None = None
    while True:
        policy[pairs] = rest[state] * shares
        before, v = v, model.values(model.followed(policy), v)
        q = model.q(v)[pairs]
        best = choices.best_pair(q)
        better = free & (q[best] > choices.reduce(np.add, shares * q) + 1e-10 * np.abs(q).max())
        if not better.any() or (before is not None and v.sum() <= before.sum()):  # or only rounding differed
            return policy / np.repeat(layout.reduce(np.add, policy), layout.counts)
        shares[better[state]] = 0
        shares[best[better]] = 1
