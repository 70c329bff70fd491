"""Conversion of a Minari dataset to columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import TabrlError


def minari_columns(dataset: Any) -> tuple[dict[str, NDArray[Any]], dict[str, list[str]]]:
    """Return the dataset's columns, and the names of those that make up the state, action and next state."""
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
    """Return a column for each scalar in a nested observation or action. Keys are sorted, as storages differ."""
    if isinstance(values, Mapping | tuple):
        parts = [values[key] for key in sorted(values)] if isinstance(values, Mapping) else values
        return [column for part in parts for column in _flatten(part)]
    return list(np.asarray(values).reshape(len(values), -1).T)
