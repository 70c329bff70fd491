"""A log as a task: its rows are the steps."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..algorithms import GivenPolicies
from ..core.codes import NONE, TERMINATED
from ..core.policies import Policy, on_log
from ..logs.log import ROUNDING, Behavior, Log
from . import worlds
from .task import Task, reward_sizes, unsupported


class ReplayTask(Task):
    """The loop's rows have a spare pair, which is never updated, to stand for what the log does not show.

    Control needs one only in a state that is never acted in. Prediction needs one in every state.
    """

    how = "replayed"
    world = worlds.ReplayWorld

    def __init__(
        self, log: Log, predicting: bool = False, behavior: Any = None, actions: Iterable[Any] | None = None
    ) -> None:
        self.log, self.name, self.layout, self._given = log, log.name, log.layout, (behavior, actions)
        self.logged_steps = log.n_steps
        self.spare = (log.layout.counts == 0) | predicting
        self.usual_steps = log.n_steps * int(np.clip(4_000_000 // log.n_steps, 1, 100))

    @cached_property
    def behavior(self) -> Behavior:
        return self.log.behavior(*self._given)

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        return self.log.fingerprint

    @cached_property
    def sketch(self) -> str:  # type: ignore[override]
        return self.log.sketch

    @cached_property
    def indptr(self) -> NDArray[np.int64]:
        return self.layout.indptr + np.append(0, np.cumsum(self.spare))

    @cached_property
    def places(self) -> NDArray[np.int32]:
        return (np.arange(self.layout.n_pairs) + (self.indptr - self.layout.indptr)[self.layout.state]).astype(np.int32)

    @property
    def terminates(self) -> bool:
        return bool((self.log.end == TERMINATED).any())

    def may_take_unlogged(self, policy: Policy) -> bool:
        """Whether μ is known to leave room, in every state, for the unlogged actions that `policy` takes."""
        if self._given[0] is not None:
            given = on_log(self._given[0], self.layout, self._given[1], "behavior")
            return bool((given.outside > 0)[policy.outside > 0].all())
        room = self.layout.reduce(np.add, self.behavior.per_pair) < 1 - ROUNDING
        return bool(room[policy.outside > 0].all())

    def spread(self, policy: Policy) -> NDArray[np.float64]:
        probability = np.zeros(self.indptr[-1])
        probability[self.indptr[1:] - 1] = np.where(self.layout.counts > 0, policy.outside, 1)
        probability[self.places] = policy.probability
        return probability

    def policies(self, policy: Any, behavior: Any = None, needs_ratios: bool = True) -> GivenPolicies:
        """μ is the log's, whatever `behavior` says here. `policy=None` is μ too."""
        layout, log, mu = self.layout, self.log, self.behavior
        if policy is None:
            target = Policy(layout, mu.baseline(layout), np.zeros(len(layout.states)), None)
        else:
            target = on_log(policy, layout, self._given[1])
        ratio = target.probability[log.pair] / mu.per_step
        differ = policy is not None and bool((np.abs(ratio - 1) > 1e-9).any())
        if target.stray and differ and needs_ratios and not self.may_take_unlogged(target):
            raise unsupported(target.stray, "the log")
        largest_ratio = np.zeros(len(layout.states))
        np.maximum.at(largest_ratio, layout.state[log.pair], ratio)
        return GivenPolicies(target, self.spread(target), mu.per_pair, largest_ratio, differ)

    def values(self) -> dict[str, Any]:
        log = self.log
        return {
            "first_states": self.layout.state[log.pair[log.starts]],
            "lengths": log.lengths,
            "pairs": self.places[log.pair],
            "rewards": log.reward,
            "next_states": np.where(log.end == TERMINATED, NONE, log.next_row),
            "probabilities": self.behavior.per_step,
        }

    def sizes(self) -> dict[str, int]:
        return {"logged step": self.log.n_steps, "logged episode": self.log.n_episodes}

    def known_rewards(self) -> dict[str, float]:
        return reward_sizes(self.log.reward, self.log.end == TERMINATED)

    def notes(self) -> dict[str, str]:
        notes = {"behavior": f"from {self.behavior.origin}"}
        if unknown := np.count_nonzero(self.log.unknown):
            notes["unknown"] = (
                f"{unknown:,} steps lead to a state that is never acted in, which keeps its initial value"
            )
        return notes
