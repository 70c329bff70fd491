"""A policy's value from rollouts."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..algorithms.rollout import CompiledPolicy, CompiledRollout, Rollout
from ..core import checks
from ..core.codes import Floats
from ..core.errors import InfiniteValueError
from ..core.policies import HasPolicy
from ..core.statistics import mean_interval
from ..engine.budget import Budget
from ..engine.job import LONGEST_EPISODE, Job, episode_limit, problem_spec
from ..engine.runner import Runs
from ..results.estimate import Estimate
from ..results.history import History
from ..rules.interfaces import Learner
from ..rules.recorders import ReturnAccumulator
from ..sources.task import Task

USUAL_EPISODES = 10_000
FEWEST_EPISODES = 30
MOST_EPISODES = 1_000_000
FEWEST_MEASURING_STEPS = 2**17  # of a compiled source
# With no time limit, an episode is truncated once its discount is below e to the minus this.
PRECISE_DECAY = 30
QUICK_DECAY = 10


class Rollouts(NamedTuple):
    returns: Floats  # discounted, or for "average" the reward per unit of time
    lengths: NDArray[np.int64]
    times: Floats
    n_truncated: int

    @property
    def step_limit(self) -> int | None:
        """The length at which episodes were truncated, if any was."""
        return int(self.lengths.max()) if self.n_truncated else None

    def mean(self) -> float:
        return float(self.returns.mean()) if len(self.returns) else 0.0

    def standard_error(self) -> float:
        return float(self.returns.std() / np.sqrt(len(self.returns))) if len(self.returns) else math.inf

    def minus(self, other: Rollouts) -> Rollouts:
        """The paired differences, over the episodes that both played on common random numbers."""
        n = min(len(self.returns), len(other.returns))
        return self._replace(returns=self.returns[:n] - other.returns[:n])

    def estimate(self, gamma: float | str, confidence: float = 0.95, *notes: str) -> Estimate:
        n = len(self.returns)
        value, low, high = mean_interval(self.returns, confidence) if n > 1 else (math.nan, -math.inf, math.inf)
        if low == high:
            notes += (f"every episode returned the same, so any other return is rarer than about 3 in {n:,}",)
        settings: dict[str, Any] = {"confidence": confidence, "method": "rollouts", "gamma": gamma, "episodes": n}
        return Estimate(value=value, low=low, high=high, notes=notes, **settings)


class RolloutSpec(NamedTuple):
    task: Task
    policy: Any
    player_sign: int = 0  # in a game, whose return counts: 1 or -1 for player 0 or 1, and 0 for whoever starts


def estimate_by_rollouts(
    specs: list[RolloutSpec],
    gamma: float | str,
    confidence: float,
    seed: int,
    episodes: int | None = None,
    max_steps: int | None = None,
    progress: bool | None = None,
) -> Estimate:
    """A second spec is a baseline. It meets the same random numbers, and `gain` is the paired difference."""
    task = specs[0].task
    has_limit = max_steps is not None or task.clock.max_steps is not None
    if not has_limit and isinstance(gamma, float) and gamma < 1:
        max_steps = min(100 * LONGEST_EPISODE, _steps_to_decay(task, gamma, PRECISE_DECAY))
    wanted = USUAL_EPISODES if episodes is None else checks.count("episodes", episodes, 2)
    decay = PRECISE_DECAY if task.clock.semi_markov and not has_limit else math.inf
    every = [_start(spec, gamma, max_steps, seed, decay, common_random_numbers=len(specs) > 1) for spec in specs]
    usual_steps = min(runs.job.task.usual_steps(runs.job.problem.policies) for runs in every)
    most_steps = math.inf if episodes is not None else usual_steps * (2 if task.in_python else 1)
    done = 0
    while done < wanted and (done < FEWEST_EPISODES or sum(runs.steps[0] for runs in every) < most_steps):
        done = wanted if episodes is not None else min(wanted, max(FEWEST_EPISODES, 2 * done))
        for runs in every:
            runs.set_budget(done)
            runs.advance(1, progress)
    own, *baselines = played = [_read(runs, gamma) for runs in every]
    for one in played:
        _check_finite(one, task, gamma, None if has_limit else every[0].job.max_steps)
    cuts = f"; {own.n_truncated:,} episodes were cut at {own.lengths.max():,} steps or sooner"
    estimate = own.estimate(gamma, confidence, f"seed {seed}{cuts if own.n_truncated else ''}")
    if not baselines:
        return estimate
    gain = own.minus(baselines[0]).estimate(gamma, confidence)
    return replace(estimate, gain=gain, baseline=baselines[0].estimate(gamma).value)


def _check_finite(played: Rollouts, task: Task, gamma: float | str, our_limit: int | None) -> None:
    if gamma == "average":
        task.check_endless(played.n_truncated < len(played.returns))
    elif our_limit is not None and (float(gamma) ** played.times[played.lengths == our_limit] > 1e-6).any():
        raise InfiniteValueError(
            f"An episode had not ended after {our_limit:,} steps, so at gamma={gamma} the value may be "
            "infinite. Lower gamma, or give max_steps."
        )


def measuring_steps(task: Task, learning_steps: int) -> int:
    """How many to spend on fresh episodes: a twentieth of all where steps are slow, and else a fraction of a second."""
    if task.in_python:
        return learning_steps // 19
    return int(np.clip(learning_steps, FEWEST_MEASURING_STEPS, task.steps_in_time_of(2**22)))


def rollout(
    task: Task, policy: object, gamma: float | str, seed: int, steps: int, common_random_numbers: bool = False
) -> Rollouts:
    """The episodes that end within a number of steps. Where the task has no time limit, several still do."""
    limit = task.clock.max_steps or max(1, min(LONGEST_EPISODE, steps // 10))
    decay = math.inf
    if task.clock.max_steps is None and isinstance(gamma, float) and gamma < 1:
        limit = min(max(1, steps // 10), _steps_to_decay(task, gamma, QUICK_DECAY))
        decay = QUICK_DECAY if task.clock.semi_markov else math.inf
    runs = _start(RolloutSpec(task, policy), gamma, limit, seed, decay, common_random_numbers)
    runs.set_budget(MOST_EPISODES, steps)
    runs.advance()
    return _read(runs, gamma)


def play_episodes(
    task: Task, policy: object, episodes: int, max_steps: int, seed: int, before: Callable[[], None]
) -> None:
    """For what they do to an environment. `before` is called once all is ready."""
    runs = _start(RolloutSpec(task, policy), 1.0, max_steps, seed)
    runs.set_budget(episodes)
    before()
    runs.advance()


def rollout_job(
    task: Task, policy: object, recorder: Learner, gamma: float, episodes: object, max_steps: object = None
) -> Job:
    """`policy` acts within the task's time limit, and `recorder` takes the place of a learner."""
    budget = Budget.of(task, episodes)
    limit = episode_limit(task, budget, max_steps)
    policy = policy.as_policy() if isinstance(policy, HasPolicy) else policy
    if isinstance(policy, CompiledPolicy) and not task.states.is_declared and policy.actions == task.layout.actions:
        task = task.with_ring_buffer(lookback=1)
        algorithm: Rollout = CompiledRollout(recorder=recorder, policy=policy)
        policies = None
    else:
        task = task.with_ring_buffer(lookback=1) if task.is_continuous else task
        algorithm = Rollout(recorder=recorder)
        policies = task.states.policies(policy)
    return Job(task, algorithm, problem_spec(task, algorithm, gamma, budget, policies), budget, limit)


def _steps_to_decay(task: Task, gamma: float, decay: float) -> int:
    """After which the discount is e**-decay. Where steps take time, that is no fixed number."""
    steps = round(decay / (1 - gamma))
    return max(LONGEST_EPISODE, 10 * steps) if task.clock.semi_markov else steps


def _start(
    spec: RolloutSpec,
    gamma: float | str,
    max_steps: int | None,
    seed: int,
    decay: float = math.inf,
    common_random_numbers: bool = False,
) -> Runs:
    recorder = ReturnAccumulator(
        min_discount=math.exp(-decay), player_sign=spec.player_sign, common_random_numbers=common_random_numbers
    )
    discount = 1.0 if isinstance(gamma, str) else gamma
    return Runs(rollout_job(spec.task, spec.policy, recorder, discount, 1, max_steps), seed, range(1))


def _read(runs: Runs, gamma: float | str) -> Rollouts:
    episodes = runs.memory.buffer(0)
    returns = episodes["total"]
    times = episodes["time"]
    if gamma == "average" and len(episodes):
        if not times.any():
            raise InfiniteValueError("No time passes under this policy, so it has no reward per unit of time.")
        rate = returns.sum() / times.sum()  # the delta method: each episode's share of the error in this ratio
        returns = returns / times if (times == times[0]).all() else rate + (returns - rate * times) / times.mean()
    lengths = History(1, runs.chunks).episodes["length"]
    return Rollouts(returns, lengths, times, int(runs.memory.run.truncations.sum()))
