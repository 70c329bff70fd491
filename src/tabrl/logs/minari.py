"""A Minari dataset as columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import TabrlError


def minari_columns(dataset: Any) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """The columns, and the titles of those that form each label. An episode has one more observation than steps."""
    episodes = []
    for number, episode in enumerate(dataset.iterate_episodes()):
        columns = {"episode": np.full(len(episode.rewards), number), "reward": episode.rewards}
        columns |= {"terminated": episode.terminations, "truncated": episode.truncations}
        columns |= {f"action_{at}": part for at, part in enumerate(_flatten(episode.actions))}
        for at, part in enumerate(_flatten(episode.observations)):
            columns |= {f"state_{at}": part[:-1], f"next_state_{at}": part[1:]}
        episodes.append(columns)
    if not episodes:
        raise TabrlError("The Minari dataset has no episodes.")
    frame = {title: np.concatenate([columns[title] for columns in episodes]) for title in episodes[0]}
    roles = "state", "action", "next_state"
    return frame, {role: [title for title in frame if title.startswith(role)] for role in roles}


def _flatten(values: Any) -> list[NDArray[Any]]:
    """One column for each number in a (possibly nested) observation or action. Storages order a dict differently."""
    if isinstance(values, Mapping | tuple):
        parts = [values[key] for key in sorted(values)] if isinstance(values, Mapping) else values
        return [column for part in parts for column in _flatten(part)]
    return list(np.asarray(values).reshape(len(values), -1).T)
