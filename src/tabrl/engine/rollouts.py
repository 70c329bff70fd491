"""A policy's value from episodes played."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.errors import InfiniteValueError
from ..core.statistics import mean_interval
from ..results.estimate import Estimate
from ..results.history import History
from ..rules.watching import Discounting
from ..sources.task import Task
from .job import LONGEST_EPISODE, Job, watching
from .runner import Runs

USUAL_EPISODES, FEWEST_EPISODES, MOST_EPISODES = 10_000, 30, 1_000_000


class Played(NamedTuple):
    returns: NDArray[np.float64]  # discounted, or for "average" the reward per unit of time
    lengths: NDArray[np.int64]
    times: NDArray[np.float64]
    cut: int  # how many episodes were

    def estimate(self, gamma: float | str, confidence: float = 0.95, *notes: str) -> Estimate:
        n = len(self.returns)
        value, low, high = mean_interval(self.returns, confidence) if n > 1 else (math.nan, -math.inf, math.inf)
        if low == high:
            notes += (f"every episode returned the same, so any other return is rarer than about 3 in {n:,}",)
        settings: dict[str, Any] = {"confidence": confidence, "method": "rollouts", "gamma": gamma, "episodes": n}
        return Estimate(value=value, low=low, high=high, notes=notes, **settings)


class Player(NamedTuple):
    task: Task
    policy: Any
    side: int = 0  # in a game, whose return counts: 1 or -1 for the first or second player, 0 for whoever starts


def roll_out(
    players: list[Player],
    gamma: float | str,
    confidence: float,
    seed: int,
    episodes: int | None = None,
    max_steps: int | None = None,
    progress: bool | None = None,
) -> Estimate:
    """A second player is a baseline. It meets the same random numbers, and `gain` is the difference."""
    task = players[0].task
    limited = max_steps is not None or task.max_steps is not None
    if not limited and isinstance(gamma, float) and gamma < 1:
        max_steps = min(100 * LONGEST_EPISODE, _steps_to_fade(task, gamma, 30))
    wanted = USUAL_EPISODES if episodes is None else checks.count("episodes", episodes, 2)
    fade = 30 if task.world.clocked and not limited else math.inf
    every = [Runs(_job(one, gamma, max_steps, fade, len(players) > 1), seed, range(1)) for one in players]
    usual = min(runs.job.task.usual_steps for runs in every) * (2 if task.in_python else 1)
    effort, done = math.inf if episodes is not None else usual, 0
    while done < wanted and (done < FEWEST_EPISODES or sum(runs.steps[0] for runs in every) < effort):
        done = wanted if effort == math.inf else min(wanted, max(FEWEST_EPISODES, 2 * done))
        for runs in every:
            runs.allow(done)
            runs.advance(1, progress)
    played, limit = [_played(runs, gamma) for runs in every], every[0].job.max_steps
    for one in played:
        if gamma == "average":
            task.check_endless(one.cut < len(one.returns))
        elif not limited and (float(gamma) ** one.times[one.lengths == limit] > 1e-6).any():
            raise InfiniteValueError(
                f"An episode had not ended after {limit:,} steps, so at gamma={gamma} the value may be "
                "infinite. Lower gamma, or give max_steps."
            )
    cuts = f"; {played[0].cut:,} episodes were cut at {played[0].lengths.max():,} steps or sooner"
    estimate = played[0].estimate(gamma, confidence, f"seed {seed}{cuts if played[0].cut else ''}")
    if len(players) == 1:
        return estimate
    difference = played[0]._replace(returns=played[0].returns - played[1].returns)
    return replace(estimate, gain=difference.estimate(gamma, confidence), baseline=played[1].estimate(gamma).value)


def measuring_steps(task: Task, learning_steps: int) -> int:
    """How many to spend on fresh episodes: a twentieth of all where steps are slow, and else a fraction of a second."""
    return learning_steps // 19 if task.in_python else int(np.clip(learning_steps, 2**17, task.in_time_of(2**22)))


def play_for(task: Task, policy: Any, gamma: float | str, seed: int, steps: int, reseeds: bool = False) -> Played:
    """The episodes that end within a number of steps. Where the task has no time limit, several still do."""
    limit, fade = task.max_steps or max(1, min(LONGEST_EPISODE, steps // 10)), math.inf
    if task.max_steps is None and isinstance(gamma, float) and gamma < 1:
        limit, fade = min(max(1, steps // 10), _steps_to_fade(task, gamma, 10)), 10 if task.world.clocked else math.inf
    runs = Runs(_job(Player(task, policy), gamma, limit, fade, reseeds), seed, range(1))
    runs.allow(MOST_EPISODES, steps)
    runs.advance()
    return _played(runs, gamma)


def play_episodes(
    task: Task, policy: Any, episodes: int, max_steps: int, seed: int, before: Callable[[], None]
) -> None:
    """For what they do to an environment. `before` is called once all is ready."""
    runs = Runs(_job(Player(task, policy), 1.0, max_steps, math.inf), seed, range(1))
    runs.allow(episodes)
    before()
    runs.advance()


def _steps_to_fade(task: Task, gamma: float, fade: float) -> int:
    """After which the discount is e**-fade. Where steps take time, that is no fixed number."""
    steps = round(fade / (1 - gamma))
    return max(LONGEST_EPISODE, 10 * steps) if task.world.clocked else steps


def _job(player: Player, gamma: float | str, max_steps: int | None, fade: float, reseeds: bool = False) -> Job:
    watcher = Discounting(floor=math.exp(-fade), side=player.side, reseeds=reseeds)
    return watching(player.task, player.policy, watcher, 1.0 if isinstance(gamma, str) else gamma, 1, max_steps)


def _played(runs: Runs, gamma: float | str) -> Played:
    kept, lengths = runs.memory.buffer(0), History(1, runs.pieces).episodes["length"]
    returns, times = kept["total"], kept["time"]
    if gamma == "average" and len(kept):
        if not times.any():
            raise InfiniteValueError("No time passes under this policy, so it has no reward per unit of time.")
        rate = returns.sum() / times.sum()  # each episode's share of the error in this ratio gives its interval
        returns = returns / times if (times == times[0]).all() else rate + (returns - rate * times) / times.mean()
    return Played(returns, lengths, times, int(runs.memory["run.truncations"].sum()))
