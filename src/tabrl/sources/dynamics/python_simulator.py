"""A `Simulator` behind Gymnasium's calls, for when it does not compile or is exported."""

from typing import Any

import numpy as np

from ...core.layout import Layout
from ...jit.simulators.metrics import MetricFault
from .checked_functions import Fault, checked_functions, explained
from .python_env import CLOCK
from .python_metrics import PythonMetrics


class PythonSimulator:
    """With a `layout`, observations are its rows."""

    def __init__(self, simulator: Any, layout: Layout | None) -> None:
        self.simulator = simulator
        self.functions = checked_functions(simulator, layout)
        self.metrics = PythonMetrics(simulator)
        self.np_random = np.random.default_rng()
        self.state = None

    def reset(self, seed: int | None = None) -> tuple[Any, None]:
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        try:
            self.state = self.functions.reset(self.np_random)
            return self.functions.locate(self.state), None
        except Fault as fault:
            raise explained(fault, self.simulator) from None

    def step(self, action: int) -> tuple[Any, float, bool, bool, Any]:
        functions = self.functions
        before = self.state
        try:
            self.state, reward, terminated, _, *clock, metrics = functions.step(before, action, self.np_random)
            reward -= self.metrics.record(metrics, before, action)
            seen = functions.last_row(self.state) if terminated else functions.locate(self.state)
        except (Fault, MetricFault, TypeError, ValueError) as error:
            if (clearer := explained(error, self.simulator)) is error:
                raise
            raise clearer from None
        return seen, reward, terminated, False, None if clock == [1, 1, 1] else {CLOCK: clock}
