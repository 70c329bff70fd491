"""The solution of a semi-Markov decision process (SMDP) for the average reward per unit of time."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import override

import numpy as np

from ..core.codes import Floats
from ..core.errors import InfiniteValueError
from ..exact.chain import Chain
from ..exact.table import TransitionTable
from .solution import ModelSolution

MAX_ITERATIONS = 12
RATE_RTOL = 1e-9


class SMDPSolution(ModelSolution):
    """Maximises the ratio of reward to time by Dinkelbach's method (Dinkelbach, 1967).

    Each iteration subtracts `rate` × duration from the rewards, solves the resulting MDP, and sets `rate` to what that
    policy earns per unit of time. Its own copy of the model is left with the adjusted rewards.
    """

    rate: float

    @override
    def _solve(self) -> None:
        table = self.model.table
        self.model = copy.copy(self.model)
        duration = self.model.duration
        count = self.model.outcome_count
        assert duration is not None
        rate_scale = np.abs(table.reward).max() / (duration.max() or 1)
        rate = float(count @ table.reward / (count @ duration or 1))
        last_valid_rate = None  # the last one at which time passed under the policy
        for iteration in range(MAX_ITERATIONS):
            self._solve_at_rate(table, duration, rate)
            if self.mean_duration > 0:
                correction = self._rate_correction()
                if abs(correction) <= RATE_RTOL * (rate_scale + abs(rate)):
                    return
                last_valid_rate = rate
                rate += correction
            elif last_valid_rate is not None or self.is_prediction:
                break
            else:  # a loop of steps that take no time looks best until the rate is low enough
                rate -= rate_scale * 2**iteration
        if last_valid_rate is None:
            raise InfiniteValueError("No time passes under this policy, so it has no reward per unit of time.")
        self._solve_at_rate(table, duration, last_valid_rate)

    def _solve_at_rate(self, table: TransitionTable, duration: Floats, rate: float) -> None:
        """Solve the MDP in which each unit of time costs `rate`."""
        self.rate = rate
        self.model.table = replace(table, reward=table.reward - rate * duration)
        super()._solve()
        stationary = self.chain.stationary(table.start)[table.layout.state]
        self.mean_duration = float(stationary @ (self.probability * table.per_pair(duration)))

    def _rate_correction(self) -> float:
        """Return how much more than `rate` the policy earns per unit of time."""
        assert self.values.gain is not None
        return float(self.model.table.start @ self.values.gain) / self.mean_duration

    @cached_property
    @override
    def value(self) -> float:
        return self.rate + self._rate_correction()

    @override
    def step_chain(self) -> Chain | None:
        return None
