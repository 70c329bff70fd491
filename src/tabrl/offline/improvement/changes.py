"""A description of how a learned policy differs from the logging policy."""

import numpy as np

from ...core.codes import Floats
from ..data.episodes import LoggedEpisodes

MAX_STATES_SHOWN = 5


def describe_changes(episodes: LoggedEpisodes, baseline: Floats, policy: Floats, q: Floats) -> dict[str, str]:
    """Return summary lines for the states that change, in order of the gain that the model expects from each."""
    layout = episodes.layout
    change = policy - baseline
    changed = layout.reduce(np.logical_or, np.abs(change) > 1e-9)
    share = layout.reduce(np.add, episodes.visits) / len(episodes.pair)
    expected_gain = np.where(changed, share * layout.reduce(np.add, change * q), -np.inf)
    states = f"{changed.sum():,} of {np.count_nonzero(layout.counts):,} states"
    lines = {"changes": f"in {states}, which have {share[changed].sum():.0%} of the steps"}
    for rank, state in enumerate(np.argsort(-expected_gain, kind="stable")[: min(MAX_STATES_SHOWN, changed.sum())], 1):
        first, stop = layout.indptr[state : state + 2]
        pair = first + np.argmax(change[first:stop])
        lines[f"change {rank}"] = (
            f"in {layout.states[state]!r} ({share[state]:.1%} of the steps), {layout.actions[layout.action[pair]]!r} "
            f"goes from {baseline[pair]:.0%} to {policy[pair]:.0%}"
        )
    return lines
