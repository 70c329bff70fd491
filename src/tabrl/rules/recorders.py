"""Learners that learn nothing. They record what happens in a rollout."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.codes import GOES_ON, NONE, TERMINATED, TRUNCATED
from ..jit.branches import rarely
from ..jit.parts import growing, per, setting, variable
from .interfaces import UNLIMITED, Learner, Sampler, Step


class StepRecorder(Learner):
    """Keeps every step."""

    buffer = growing(
        [("reward", float), ("probability", float), ("pair", np.int32), ("next_state", np.int32), ("end", int)]
    )

    def steps_until_full(self) -> int:
        return len(self.buffer) - self.buffered

    def update(self, step: Step) -> None:
        kept = self.buffer[self.buffered]
        kept.pair = step.pair
        kept.reward = step.reward
        kept.probability = self.policy.pi(step.state, step.pair)
        kept.next_state = step.next_state
        kept.end = GOES_ON
        self.buffered += 1

    def flush(self) -> None:
        last = self.buffer[self.buffered - 1]
        last.end = TRUNCATED
        if self.run.state == NONE:
            last.end = TERMINATED
            last.next_state = self.dynamics.terminal_state()


class ReturnAccumulator(Learner):
    """Keeps each episode's discounted return, and the time that it took."""

    buffer = growing([("total", float), ("time", float)])
    min_discount = setting(float)  # an episode is truncated once its discount is smaller
    player_sign = setting(float)  # in a game, whose return it is: 1 or -1 for player 0 or 1, and 0 for who starts
    common_random_numbers = setting(int)  # whether an episode's random numbers depend on its number alone
    discounted = variable(0.0)
    discount = variable(1.0)
    time = variable(0.0)

    def steps_until_full(self) -> int:
        return min(len(self.buffer) - self.buffered, 2) // 2 * UNLIMITED

    def update(self, step: Step) -> None:
        if self.player_sign and self.run.episode_length() == 1:
            self.discount = self.player_sign * self.task_clock.player_sign()
        self.discounted += self.discount * step.reward
        self.discount = self.discount * step.discount if abs(self.discount) > 1e-200 else 0.0  # denormals are slow
        self.time += step.duration

    def should_truncate(self, state: int) -> bool:
        return abs(self.discount) < self.min_discount

    def flush(self) -> None:
        kept = self.buffer[self.buffered]
        kept.total = self.discounted
        kept.time = self.time
        self.buffered += 1
        self.discounted = self.time = 0.0
        self.discount = 1.0

    def between_episodes(self) -> None:
        if self.common_random_numbers:
            self.run.dynamics_stream = self.run.learning_bits()
            self.dynamics.reseed()


class RateAccumulator(ReturnAccumulator):
    """Keeps each episode's reward and time in three windows. The early and the middle one are its warm-up.

    An environment may cut an episode at any step, so the windows move on whenever its length reaches a power of two.
    The warm-up is then its first quarter to half.
    """

    buffer = growing([(f"{window}{of}", float) for window in ("early_", "middle_", "") for of in ("total", "time")])
    early_total = variable(0.0)
    early_time = variable(0.0)
    middle_total = variable(0.0)
    middle_time = variable(0.0)
    late_total = variable(0.0)  # up to the latest power of two. `discounted` and `time` hold what has come since.
    late_time = variable(0.0)

    def update(self, step: Step) -> None:
        self.discounted += step.reward
        self.time += step.duration
        if rarely(self.windows_move()):
            self.early_total += self.middle_total
            self.early_time += self.middle_time
            self.middle_total = self.late_total
            self.middle_time = self.late_time
            self.late_total = self.discounted
            self.late_time = self.time
            self.discounted = self.time = 0.0

    def windows_move(self) -> bool:
        length = self.run.episode_length()
        return length & (length - 1) == 0

    def flush(self) -> None:
        kept = self.buffer[self.buffered]
        kept.early_total = self.early_total
        kept.early_time = self.early_time
        kept.middle_total = self.middle_total
        kept.middle_time = self.middle_time
        kept.total = self.late_total + self.discounted
        kept.time = self.late_time + self.time
        self.buffered += 1
        self.early_total = self.middle_total = self.late_total = self.discounted = 0.0
        self.early_time = self.middle_time = self.late_time = self.time = 0.0


class MetricSampler(Sampler):
    """Dynamics whose steps may report metrics."""

    def metric(self, k: int) -> float:
        """The k-th of the step just taken."""
        raise NotImplementedError


class MetricReturnAccumulator(ReturnAccumulator):
    """Follows each episode's record with one for each metric. In a game, a metric keeps its sign whoever moves."""

    if TYPE_CHECKING:
        dynamics: MetricSampler

    n_metrics = setting(int)
    totals = per("word", cache=True)  # of which a simulator has at least one for each metric

    update_return = ReturnAccumulator.update
    flush_return = ReturnAccumulator.flush

    def steps_until_full(self) -> int:
        self.headroom = 2 * (1 + self.n_metrics)
        return UNLIMITED if self.buffered + self.headroom <= len(self.buffer) else 0

    def update(self, step: Step) -> None:
        for k in range(self.n_metrics):
            self.totals[k] += abs(self.discount) * self.dynamics.metric(k)
        self.update_return(step)

    def flush(self) -> None:
        self.flush_return()
        for k in range(self.n_metrics):
            self.buffer[self.buffered + k].total = self.totals[k]
            self.totals[k] = 0.0
        self.buffered += self.n_metrics


class MetricRateAccumulator(RateAccumulator):
    """The same for rates. Each metric has the reward's windows."""

    if TYPE_CHECKING:
        dynamics: MetricSampler

    n_metrics = setting(int)
    totals = per("word", cache=True)  # since the latest power of two
    windows = per("word", width=3, cache=True)  # early, middle and late

    update_return = RateAccumulator.update
    flush_return = RateAccumulator.flush
    steps_until_full = MetricReturnAccumulator.steps_until_full  # type: ignore[assignment]

    def update(self, step: Step) -> None:
        self.update_return(step)
        for k in range(self.n_metrics):
            self.totals[k] += self.dynamics.metric(k)
        if rarely(self.windows_move()):
            for k in range(self.n_metrics):
                self.windows[k, 0] += self.windows[k, 1]
                self.windows[k, 1] = self.windows[k, 2]
                self.windows[k, 2] = self.totals[k]
                self.totals[k] = 0.0

    def flush(self) -> None:
        self.flush_return()
        of_reward = self.buffer[self.buffered - 1]
        for k in range(self.n_metrics):
            kept = self.buffer[self.buffered + k]
            kept.early_total = self.windows[k, 0]
            kept.early_time = of_reward.early_time
            kept.middle_total = self.windows[k, 1]
            kept.middle_time = of_reward.middle_time
            kept.total = self.windows[k, 2] + self.totals[k]
            kept.time = of_reward.time
            self.windows[k, 0] = self.windows[k, 1] = self.windows[k, 2] = self.totals[k] = 0.0
        self.buffered += self.n_metrics
