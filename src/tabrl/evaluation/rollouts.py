"""A policy's value from rollouts."""

import contextlib
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..algorithms.rollout import CompiledPolicy, Rollout
from ..core import checks
from ..core.codes import Floats
from ..core.errors import InfiniteValueError
from ..core.policies import HasPolicy, as_policy
from ..core.statistics import mean_interval
from ..engine.budget import Budget
from ..engine.job import LONGEST_EPISODE, Job, episode_limit, problem_spec
from ..engine.runner import Runs
from ..results.actor_policy import ActorPolicy
from ..results.estimate import Estimate
from ..results.history import History
from ..results.rule_policy import compiled_if_possible
from ..rules.interfaces import UNLIMITED, Learner
from ..rules.recorders import MetricRateAccumulator, MetricReturnAccumulator, RateAccumulator, ReturnAccumulator
from ..sources.parts.actors import Actor
from ..sources.state_spaces import CachedStates
from ..sources.task import Task
from . import steady_state

USUAL_EPISODES = 10_000
FEWEST_EPISODES = 30
MOST_EPISODES = 1_000_000
FEWEST_MEASURING_STEPS = 2**17  # of a compiled source
# With no time limit, an episode is truncated once its discount is below e to the minus this.
PRECISE_DECAY = 30
QUICK_DECAY = 10

# Work is counted in steps of a plain compiled simulator, so that a seed gives the same answer on any machine.
STEPS_A_SECOND = 2**25
USUAL_WORK = STEPS_A_SECOND
WORTH_COMPILING = 200_000  # for a policy that is a function, if random steps find many states
SAMPLED_STEPS = 2000
MANY_STATES = 500
EPISODE_WORK = 8
NEW_STATE_WORK = 500  # Python asks the policy about it
NUMPY_PASS_WORK = 1500  # more than that, if the policy is a network
NUMBERS_A_STEP = 6  # in a state, that double the time of a call of its simulator
FIRST_LENGTH = 2**17  # of an episode under "average"
SHORT_FIRST_LENGTH = 2**13  # where the task's own time limit suggests that short ones will do
ACTOR_FIRST_LENGTH = 2**10  # what an actor's step costs varies widely, and only playing it tells
GROWTH = 8  # of that length at a time, and of the work where the reward has not settled
LIKELY_TREND = 0.99  # the confidence in one at which episodes grow
SURE_TREND = 0.998  # and at which it is reported


class Rollouts(NamedTuple):
    returns: Floats  # discounted, or for "average" the reward per unit of time after a warm-up
    lengths: NDArray[np.int64]
    times: Floats  # that the returns cover
    n_truncated: int
    trend: int | None = None  # for "average": 1 or -1 if the reward was still rising or falling, and 0 if it settled
    metrics: Mapping[str, Floats] = {}  # each is summed or averaged as the `returns` are
    metric_trends: Mapping[str, int] = {}  # as `trend`
    is_difference: bool = False

    @property
    def step_limit(self) -> int | None:
        """The length at which episodes were truncated, if any was. A long-run average is not one within a limit."""
        return int(self.lengths.max()) if self.n_truncated and self.trend is None else None

    def mean(self) -> float:
        return float(self.returns.mean()) if len(self.returns) else 0.0

    def standard_error(self) -> float:
        return float(self.returns.std() / np.sqrt(len(self.returns))) if len(self.returns) else math.inf

    def minus(self, other: Rollouts) -> Rollouts:
        """The paired differences, over the episodes that both played on common random numbers."""
        n = min(len(self.returns), len(other.returns))
        shared = [name for name in self.metrics if name in other.metrics]
        metrics = {name: self.metrics[name][:n] - other.metrics[name][:n] for name in shared}
        return self._replace(returns=self.returns[:n] - other.returns[:n], metrics=metrics, is_difference=True)

    def of_metric(self, name: str) -> Rollouts:
        """The same episodes, with a metric in the place of the reward."""
        return self._replace(returns=self.metrics[name], trend=self.metric_trends.get(name), metrics={})

    def estimate(
        self, gamma: float | str, confidence: float = 0.95, *notes: str, subject: str = "the reward"
    ) -> Estimate:
        n = len(self.returns)
        value, low, high = mean_interval(self.returns, confidence) if n > 1 else (math.nan, -math.inf, math.inf)
        if self.trend:
            low, high = (low, math.inf) if self.trend > 0 else (-math.inf, high)
            notes += (
                f"{subject} was still {'rising' if self.trend > 0 else 'falling'} in episodes of "
                f"{self.lengths.max():,} steps: the task is unstable under this policy, or needs a larger max_steps",
            )
        elif low == high:
            notes += (f"every episode returned the same, so any other return is rarer than about 3 in {n:,}",)
        settings: dict[str, Any] = {"confidence": confidence, "method": "rollouts", "gamma": gamma, "episodes": n}
        metrics = {name: self.of_metric(name).estimate(gamma, confidence, subject=name) for name in self.metrics}
        # A copy, since a view would keep the recorder's whole buffer.
        sample = None if self.is_difference or gamma == "average" else self.returns.copy()
        return Estimate(value=value, low=low, high=high, notes=notes, metrics=metrics, sample=sample, **settings)

    def compared(self, estimate: Estimate, baseline: Rollouts) -> Estimate:
        """`estimate`, with the paired gains of these episodes over a baseline's: in the return, and in each metric."""
        gain = self._replace(metrics={}).minus(baseline).estimate(estimate.gamma, estimate.confidence)
        if baseline.trend:
            gain = replace(gain, high=math.inf) if baseline.trend < 0 else replace(gain, low=-math.inf)
            estimate = replace(estimate, notes=(*estimate.notes, "the baseline's reward had not settled"))
        metrics = {
            name: self.of_metric(name).compared(metric, baseline.of_metric(name))
            for name, metric in estimate.metrics.items()
        }
        return replace(estimate, gain=gain, baseline=baseline.mean(), metrics=metrics)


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
    episodes = None if episodes is None else checks.count("episodes", episodes, 2)
    decay = PRECISE_DECAY if task.clock.semi_markov and not has_limit else math.inf
    if (episodes * checks.count("max_steps", max_steps) if episodes and max_steps else USUAL_WORK) >= WORTH_COMPILING:
        specs = list(map(_compiled_if_large, specs))

    def play(limit: int | None, n: int | None) -> list[Runs]:
        every = [_start(spec, gamma, limit, seed, decay, common_random_numbers=len(specs) > 1) for spec in specs]
        done = 0
        while done < (wanted := n or _affordable_episodes(every, done)):
            done = wanted
            for runs in every:
                runs.set_budget(done)
                runs.advance(1, progress)
        return every

    if gamma == "average" and max_steps is None:
        n = episodes or (None if task.in_python else FEWEST_EPISODES)  # an environment may cut its episodes short
        length = _first_length(specs)
        every = _lengthen(
            lambda limit: play(limit, n), max(length, task.clock.max_steps or 0), USUAL_WORK, GROWTH * USUAL_WORK
        )
    elif not has_limit and isinstance(gamma, float) and gamma < 1:
        every = play(min(100 * LONGEST_EPISODE, _steps_to_decay(task, gamma, PRECISE_DECAY)), episodes)
    else:
        every = play(max_steps, episodes)
    own, *baselines = played = [_read(runs, gamma) for runs in every]
    for one in played:
        _check_finite(one, task, gamma, None if has_limit else every[0].job.max_steps)
    estimate = own.estimate(gamma, confidence, f"seed {seed}{_describe_cuts(own)}")
    return own.compared(estimate, baselines[0]) if baselines else estimate


def _compiled_if_large(spec: RolloutSpec) -> RolloutSpec:
    """Python is asked about each new state, which on a large simulator is nearly every step."""
    dynamics = spec.task.dynamics
    if dynamics.key is None or not callable(spec.policy):
        return spec
    with contextlib.suppress(Exception):  # of a random action that is not legal
        if len(set(dynamics.random_states(SAMPLED_STEPS, spec.task.clock.max_steps or SAMPLED_STEPS))) < MANY_STATES:
            return spec
    return spec._replace(policy=compiled_if_possible(as_policy(spec.policy), spec.task))


def _first_length(specs: list[RolloutSpec]) -> int:
    if any(isinstance(_acting(spec.policy), ActorPolicy) for spec in specs):
        return ACTOR_FIRST_LENGTH
    return FIRST_LENGTH if specs[0].task.clock.max_steps is None else SHORT_FIRST_LENGTH


def _acting(policy: object) -> object:
    return policy.as_policy() if isinstance(policy, HasPolicy) else policy


def _describe_cuts(played: Rollouts) -> str:
    if played.trend is not None:
        return f"; episodes of up to {played.lengths.max():,} steps, each with its warm-up left out"
    cuts = f"; {played.n_truncated:,} episodes were truncated at {played.lengths.max():,} steps or sooner"
    return cuts if played.n_truncated else ""


def _task_steps(job: Job) -> int:
    return job.task.usual_steps(job.problem.policies) * (2 if job.task.in_python else 1)


def _usual_steps(runs: Runs) -> float:
    """Those of its task, or for an actor about a second's worth."""
    if isinstance(runs.job.task.states, CachedStates):
        return runs.steps[0] * STEPS_A_SECOND / _work(runs)
    return _task_steps(runs.job)


def _work(runs: Runs) -> float:
    """What its episodes have cost so far."""
    task = runs.job.task
    steps = int(runs.steps[0]) + EPISODE_WORK * int(runs.memory.run.episodes[0])
    is_slow = task.in_python or task.states.uses_ring_buffer
    steps_a_second = _task_steps(runs.job) if is_slow else task.steps_in_time_of(STEPS_A_SECOND)
    return steps * STEPS_A_SECOND / steps_a_second + NEW_STATE_WORK * runs.index.n_found() + _actor_work(runs)


def _actor_work(runs: Runs) -> float:
    """Its passes and queries about legality, which a cached state does without, and the cost of wide states."""
    task = runs.job.task
    if not isinstance(task.states, CachedStates):
        return 0.0
    if task.in_python:
        return NUMPY_PASS_WORK * runs.index.n_found()
    actor = runs.memory.of(Actor)
    queries = int(actor.n_queries[0])
    calls = queries + (queries + int(runs.steps[0])) * len(actor.numbers[0]) / NUMBERS_A_STEP
    passes = float((actor.n_passes * actor.pass_work + actor.n_python_calls * NEW_STATE_WORK)[0])
    return passes + calls * STEPS_A_SECOND / task.steps_in_time_of(STEPS_A_SECOND)


def _affordable_episodes(every: list[Runs], done: int) -> int:
    """How many to have played next. The usual number is precise enough, and more serve to meet rare outcomes."""
    if not done:
        return FEWEST_EPISODES
    if done < USUAL_EPISODES and sum(runs.steps[0] for runs in every) < min(map(_usual_steps, every)):
        return min(USUAL_EPISODES, 2 * done)
    growth = min(GROWTH, USUAL_WORK / max(map(_work, every)))
    return done if every[0].job.task.in_python or growth < 1.25 else int(growth * done)


def _lengthen(play: Callable[[int], list[Runs]], length: int, usual_work: float, most_work: float) -> list[Runs]:
    """Plays ever longer episodes: up to the usual work, and up to the most while the reward has not settled."""
    while True:
        every = play(length)
        if not most_work:  # as for each of `tune`'s many candidates
            return every
        allowed = most_work if any(_trend(runs, LIKELY_TREND) for runs in every) else usual_work
        growth = min(GROWTH, allowed / max(map(_work, every)))
        if growth < 2 or any(runs.steps[0] < length * runs.spent()[0] for runs in every):
            return every
        length <<= int(math.log2(growth))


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
    task: Task,
    policy: object,
    gamma: float | str,
    seed: int,
    steps: int,
    common_random_numbers: bool = False,
    settling_work: float | None = None,
) -> Rollouts:
    """The episodes that end within a number of steps. Where the task has no time limit, several still do.

    Under "average", a compiled source takes more steps if its reward has not settled, up to `settling_work`. That is
    by default about a second's worth.
    """
    limit = task.clock.max_steps or max(1, min(LONGEST_EPISODE, steps // 10))
    decay = math.inf

    def play(limit: int, episodes: int, steps: int = UNLIMITED) -> Runs:
        runs = _start(RolloutSpec(task, policy), gamma, limit, seed, decay, common_random_numbers)
        runs.set_budget(episodes, steps)
        runs.advance()
        return runs

    if gamma == "average" and not task.in_python:
        length = max(1, steps // FEWEST_EPISODES)
        most_work = USUAL_WORK if settling_work is None else settling_work
        return _read(_lengthen(lambda limit: [play(limit, FEWEST_EPISODES)], length, 0, most_work)[0], gamma)
    if gamma == "average":
        limit = max(1, steps // 10)
    if task.clock.max_steps is None and isinstance(gamma, float) and gamma < 1:
        limit = min(max(1, steps // 10), _steps_to_decay(task, gamma, QUICK_DECAY))
        decay = QUICK_DECAY if task.clock.semi_markov else math.inf
    return _read(play(limit, MOST_EPISODES, steps), gamma)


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
    policy = _acting(policy)
    compiled = None
    if isinstance(policy, CompiledPolicy) and not task.states.is_declared and policy.actions == task.states.actions:
        compiled = policy.rollout_on(task, recorder)
    if compiled is not None:
        task, algorithm = compiled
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
    settings = {
        "min_discount": math.exp(-decay),
        "player_sign": spec.player_sign,
        "common_random_numbers": common_random_numbers,
    }
    recorder: Learner
    if n_metrics := len(spec.task.dynamics.metric_names()):
        recorder = (MetricRateAccumulator if gamma == "average" else MetricReturnAccumulator)(
            n_metrics=n_metrics, **settings
        )
    else:
        recorder = (RateAccumulator if gamma == "average" else ReturnAccumulator)(**settings)
    discount = 1.0 if isinstance(gamma, str) else gamma
    return Runs(rollout_job(spec.task, spec.policy, recorder, discount, 1, max_steps), seed, range(1))


def _read(runs: Runs, gamma: float | str) -> Rollouts:
    episodes, by_metric = _records(runs)
    lengths = History(1, runs.chunks).episodes["length"]
    played = Rollouts(episodes["total"], lengths, episodes["time"], int(runs.memory.run.truncations.sum()))
    if gamma != "average" or not len(episodes):
        return played._replace(metrics={name: records["total"] for name, records in by_metric.items()})
    returns = steady_state.rates(episodes, lengths)
    metrics = {name: steady_state.rates(records, lengths) for name, records in by_metric.items()}
    trends = {
        name: steady_state.trend(by_metric[name], abs(rates).max(), SURE_TREND) for name, rates in metrics.items()
    }
    return played._replace(returns=returns, trend=_trend(runs, SURE_TREND), metrics=metrics, metric_trends=trends)


def _records(runs: Runs) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
    """What the recorder kept of each episode: for the reward, and for each metric."""
    names = runs.job.task.dynamics.metric_names() if "learner.n_metrics" in runs.job.settings else ()
    of_reward, *of_metrics = runs.memory.buffer(0).reshape(-1, 1 + len(names)).T
    return of_reward, dict(zip(names, of_metrics, strict=True))


def _trend(runs: Runs, confidence: float) -> int:
    elapsed = runs.elapsed()[0]
    largest_rate = runs.memory.run.max_abs_reward[0] * runs.steps[0] / elapsed if elapsed else 0.0
    return steady_state.trend(_records(runs)[0], largest_rate, confidence)
