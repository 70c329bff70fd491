"""Changes the tiles of some runs that are under way."""

from dataclasses import replace

import numpy as np

from ..algorithms import OnlineAlgorithm
from ..core.codes import NONE, Floats
from ..jit.entry import entry_point
from ..rules.interfaces import ValuesPart
from ..rules.quantile_tiles import SAMPLE_SIZE
from . import single_steps
from .memory import RunMemory
from .runner import Runs
from .states import state_index
from .workspace import Workspace

_SAMPLE = "values.sample", "values.n_met"
_LEARNING_SLOTS = "values", "learner", "target", "objective"  # whose state goes with the tiles


def states_met(runs: Runs) -> Floats:
    """A sample of all the runs' states, one in each row. It is empty if their tiles keep none."""
    if _SAMPLE[0] not in runs.job.composition.saved:
        return np.empty((0, 0))
    samples, n_met = map(runs.memory.field, _SAMPLE)
    states = np.hstack([sample[:, : min(n, SAMPLE_SIZE)] for sample, n in zip(samples, n_met, strict=True)]).T
    return states[np.isfinite(states).all(axis=1)]


def truncate_episodes(runs: Runs) -> None:
    """So that each run's next step begins a new one."""
    memory = runs.memory
    truncate = single_steps.abandon if runs.job.task.in_python else single_steps.truncate_episode
    for run in np.flatnonzero(memory.run.state != NONE).tolist():
        workspace = Workspace(memory, range(run, run + 1))
        workspace.attach(run)
        entry_point(memory.composition, truncate)(memory.address(run))
        workspace.detach()
        runs.chunks.append(workspace.episode_log())


def retile(runs: Runs, algorithm: OnlineAlgorithm, weights: Floats | None = None) -> None:
    """They go on with this algorithm's tiles, from `weights` or else from its initial ones."""
    truncate_episodes(runs)
    memory = RunMemory(replace(runs.job, algorithm=algorithm), runs.seed, runs.numbers)
    for name in set(runs.job.composition.saved) & set(memory.composition.saved):
        if name in _SAMPLE or name.partition(".")[0] not in _LEARNING_SLOTS:
            memory.field(name)[:] = runs.memory.field(name)
    if weights is not None:
        memory.of(ValuesPart).weights[:] = weights.reshape(len(weights), -1)
    runs.memory = memory
    runs.steps = memory.run.steps
    runs.index = state_index(memory)
