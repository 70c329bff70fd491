"""The metrics of a simulator that is stepped from Python, where only taking a step shows their names."""

import contextlib
import functools
from typing import Any

import numpy as np

from ...jit.simulators.metrics import checked_metrics
from .checked_functions import checked_functions

PROBES = 30  # first steps that are tried, until one does not raise


class PythonMetrics:
    """Every step must give the names that the first one gave.

    Attributes:
        latest: the values of the latest step, which a rollout's recorder reads in place.
    """

    def __init__(self, simulator: Any) -> None:
        self._simulator = simulator
        self._names: tuple[str, ...] | None = None
        self.latest = np.zeros(0)

    def record(self, metrics: Any, state: Any, action: int) -> float:
        """Gives their penalty, by the simulator's multipliers."""
        if self._names is None:
            self._expect(metrics)
        if not (metrics or self._names):
            return 0.0
        self.latest[:] = checked_metrics(metrics, self.names(), state, action)
        multipliers = self._simulator.multipliers
        return (
            sum([multiplier * float(metrics[name]) for name, multiplier in multipliers.items()]) if multipliers else 0
        )

    def names(self) -> tuple[str, ...]:
        if self._names is None:
            self._probe()
        return self._names or ()

    def _expect(self, metrics: Any) -> None:
        self._names = tuple(metrics)
        self.latest = np.zeros(len(metrics))

    def _probe(self) -> None:
        functions = checked_functions(self._simulator, None)
        spec = self._simulator.spec(None)
        rng = np.random.default_rng(0)
        for _ in range(PROBES):
            with contextlib.suppress(Exception):  # a run that comes here raises it too, and says where
                state = functions.reset(rng)
                legal = spec.some_legal_actions(functools.partial(functions.is_legal, functions.locate(state)), rng)
                self._expect(functions.step(state, int(rng.choice(legal)), rng)[-1])
                return
