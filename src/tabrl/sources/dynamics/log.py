"""A log as a task: its rows are replayed as the steps."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...algorithms.problem import ListedPolicies, RewardRange
from ...core.backend import Backend
from ...core.codes import TERMINATED, Floats
from ...core.pair_policies import PairPolicy, on_log
from ...logs.log import ROUNDING, Behavior, Log, impute_next_rows
from ..parts.samplers import LogSampler
from ..state_spaces import DeclaredStates, StateSpace, unsupported
from ..task import Dynamics, Task


def replay_task(
    log: Log, predicting: bool = False, behavior: object = None, actions: Iterable[Any] | None = None
) -> Task:
    log.require_listed_states("Replay")
    dynamics = LogDynamics(log, behavior, actions)
    return Task(log.name, dynamics, LogStates(log.layout, dynamics, predicting))


@dataclass(frozen=True, eq=False)
class LogDynamics(Dynamics):
    log: Log
    given_behavior: Any
    actions: Iterable[Any] | None  # what "uniform" spans

    backend = Backend.REPLAY
    how = "replayed"

    @cached_property
    def behavior(self) -> Behavior:
        return self.log.behavior(self.given_behavior, self.actions)

    @property
    def logged_steps(self) -> int:  # type: ignore[override]
        return self.log.n_steps

    @property
    def usual_steps(self) -> int:  # type: ignore[override]
        return self.log.n_steps * int(np.clip(4_000_000 // self.log.n_steps, 1, 100))

    def state_columns(self) -> list[str] | None:
        return self.log.state_columns

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        return self.log.fingerprint

    @cached_property
    def sketch(self) -> str:  # type: ignore[override]
        return self.log.sketch

    @property
    def terminates(self) -> bool:  # type: ignore[override]
        return bool((self.log.end == TERMINATED).any())

    def sampler(self, states: StateSpace) -> LogSampler:
        log = self.log
        return LogSampler(
            first_states=log.layout.state[log.pair[log.starts]],
            lengths=log.lengths,
            pairs=states.places[log.pair],
            rewards=log.reward,
            next_states=impute_next_rows(log.pair, log.next_row, log.end),
            probabilities=self.behavior.per_step,
        )

    def sizes(self) -> dict[str, int]:
        return {"logged step": self.log.n_steps, "logged episode": self.log.n_episodes}

    def known_rewards(self) -> RewardRange:
        return RewardRange.of(self.log.reward, self.log.end == TERMINATED)

    def defining_arrays(self) -> list[NDArray[Any]]:
        return [self.behavior.per_step]

    def notes(self) -> dict[str, str]:
        notes = {"behavior": f"from {self.behavior.origin}"}
        if unknown := np.count_nonzero(self.log.unknown):
            notes["unknown"] = (
                f"{unknown:,} steps lead to a state that is never acted in, which keeps its initial value"
            )
        return notes


@dataclass(frozen=True, eq=False)
class LogStates(DeclaredStates):
    """The loop's rows have a spare pair, which is never updated, to stand for what the log does not show.

    Control needs one only in a state that is never acted in. Prediction needs one in every state.
    """

    dynamics: LogDynamics
    predicting: bool

    @cached_property
    def indptr(self) -> NDArray[np.int64]:
        has_spare = (self.layout.counts == 0) | self.predicting
        return self.layout.indptr + np.append(0, np.cumsum(has_spare))

    @cached_property
    def places(self) -> NDArray[np.int32]:
        return (np.arange(self.layout.n_pairs) + (self.indptr - self.layout.indptr)[self.layout.state]).astype(np.int32)

    def policies(self, policy: object, behavior: object = None, needs_ratios: bool = True) -> ListedPolicies:
        """μ is the log's, whatever `behavior` says here. `policy=None` is μ too."""
        layout = self.layout
        log = self.dynamics.log
        mu = self.dynamics.behavior
        if policy is None:
            target = PairPolicy(layout, mu.baseline(layout), np.zeros(len(layout.states)), None)
        else:
            target = on_log(policy, layout, self.dynamics.actions)
        ratio = target.probability[log.pair] / mu.per_step
        differ = policy is not None and bool((np.abs(ratio - 1) > 1e-9).any())
        if target.unsupported_example and differ and needs_ratios and not self._behavior_covers(target):
            raise unsupported(target.unsupported_example, "the log")
        largest_ratio = np.zeros(len(layout.states))
        np.maximum.at(largest_ratio, layout.state[log.pair], ratio)
        return ListedPolicies(target, self._with_spare_pairs(target), mu.per_pair, largest_ratio, differ)

    def _behavior_covers(self, policy: PairPolicy) -> bool:
        """Whether μ is known to leave room, in every state, for the unlogged actions that `policy` takes."""
        dynamics = self.dynamics
        if dynamics.given_behavior is not None:
            room = on_log(dynamics.given_behavior, self.layout, dynamics.actions, "behavior").unsupported_mass > 0
        else:
            room = self.layout.reduce(np.add, dynamics.behavior.per_pair) < 1 - ROUNDING
        return bool(room[policy.unsupported_mass > 0].all())

    def _with_spare_pairs(self, policy: PairPolicy) -> Floats:
        probability = np.zeros(self.indptr[-1])
        probability[self.indptr[1:] - 1] = np.where(self.layout.counts > 0, policy.unsupported_mass, 1)
        probability[self.places] = policy.probability
        return probability
