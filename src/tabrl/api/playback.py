"""Episodes as paths on a task's map, for `animate`, `plots.trajectory_map` and `plots.trace_map`."""

from __future__ import annotations  # so that `inspect.signature` works without the imports that only types need

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..engine.resolve import open_task
from ..logs.log import Log
from ..plots.cells import Cells, cells_of
from ..plots.episodes import Episode
from ..results.horizons import horizon_of
from .recording import record

if TYPE_CHECKING:
    import pandas


def map_of(source: object, steps: pandas.DataFrame) -> tuple[Layout, Cells]:
    """If the task finds its states as it goes, the map has those of these `steps`."""
    task = open_task(source)
    if task.states.is_declared:
        layout = task.layout
    else:
        seen = dict.fromkeys([*steps["state"], *steps["next_state"].dropna()])
        layout = Layout.full(Labels(list(seen)), task.actions)
    return layout, cells_of(layout, task.grid, task.endings)


def play_on_map(
    source: object, policy: Any, episodes: int, max_steps: int, seed: int | None
) -> tuple[Cells, list[Episode]]:
    """`policy` may be a log, whose first episodes are then taken."""
    task = open_task(source)
    max_steps = min(checks.count("max_steps", max_steps), task.clock.max_steps or max_steps)
    is_log = isinstance(policy, Log)
    log = policy if is_log else record(task, policy, episodes=episodes, max_steps=max_steps, seed=seed, progress=False)
    log.require_listed_states("A map")
    steps = log.to_frame()
    steps = steps[steps["episode"] < episodes].groupby("episode").head(max_steps)
    if not is_log and horizon_of(policy):  # its states are (t, state)
        timed = ("state", "next_state")
        steps = steps.assign(**{name: steps[name].map(lambda state: state[1], "ignore") for name in timed})
    layout, cells = map_of(task, steps)
    played = []
    for _, episode in steps.groupby("episode"):
        states = [*episode["state"], episode["next_state"].iloc[-1]]
        rows = np.array(list(map(layout.states.find, states)))
        if (rows[:-1] < 0).any():
            raise TabrlError(f"The log has the state {states[rows.argmin()]!r}, and {task.name} does not.")
        played.append(Episode(cells.places(rows), episode["reward"].to_numpy()))
    return cells, played
