"""The best reward per unit of time, where steps differ in how long they take."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..core.errors import InfiniteValueError
from ..exact.chain import Chain
from .answer import Answer

MOST_ROUNDS = 12


class RateAnswer(Answer):
    """Time is charged at a `rate`. The best policy at that charge earns a better rate, until none does (Dinkelbach)."""

    rate: float

    def _work_out(self) -> None:
        model, paid, duration = self.model, self.model.table, self.model.duration
        assert duration is not None
        time, size = paid.per_pair(duration), np.abs(paid.reward).max() / (duration.max() or 1)
        self.rate = float(model.count @ paid.reward / (model.count @ duration or 1))
        best: dict[str, object] = {}
        for attempt in range(MOST_ROUNDS):
            model.table = replace(paid, reward=paid.reward - self.rate * duration)
            super()._work_out()
            self.pace = float(self.chain.stationary(paid.start)[model.layout.state] @ (self.probability * time))
            if self.pace > 0:
                best, gain = vars(self) | {"table": model.table}, self._net_gain / self.pace
                if abs(gain) <= 1e-9 * (size + abs(self.rate)):
                    break
                self.rate += gain
            elif best or self.predicting:
                break
            else:  # a loop of steps that take no time looks best until time is cheap enough
                self.rate -= size * 2**attempt
        if not best:
            raise InfiniteValueError("No time passes under this policy, so it has no reward per unit of time.")
        model.table = best.pop("table")  # type: ignore[assignment]
        vars(self).update(best)

    @property
    def _net_gain(self) -> float:
        """Per step, after the charge."""
        return float(self.model.table.start @ self.values.gain)  # type: ignore[operator]

    @cached_property
    def value(self) -> float:
        return self.rate + self._net_gain / self.pace

    def discounted_chain(self) -> Chain | None:
        return None
