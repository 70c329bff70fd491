"""CMA-ES (Hansen, 2016) on a rule's parameters, each as a share of the way through its values."""

import math

import cmaes
import numpy as np

from ...core.codes import Floats
from ...core.parameters import Codes, Parameters, codes_at
from .comparison import Comparison

SMALLEST_POPULATION = 12


class Evolution:
    def __init__(self, parameters: Parameters, start: Codes, sigma: float, seed: int) -> None:
        self.parameters = parameters
        mean = [one.share_of(code) for one, code in zip(parameters.values(), start, strict=True)]
        mean += [0.5] * (len(mean) == 1)  # CMA-ES needs two dimensions
        self.optimizer = cmaes.CMA(
            np.array(mean),
            sigma,
            bounds=np.tile([0.0, 1.0], (len(mean), 1)),
            population_size=max(SMALLEST_POPULATION, 6 + int(4 * math.log(len(mean)))),
            seed=seed,
        )
        self._asked: list[tuple[Floats, Codes]] = []

    @property
    def has_degenerated(self) -> bool:
        return bool(self.optimizer.should_stop())

    def ask(self) -> list[Codes]:
        """A generation. It may list a candidate several times."""
        points = [self.optimizer.ask() for _ in range(self.optimizer.population_size)]
        self._asked = [(point, codes_at(self.parameters, point[: len(self.parameters)].tolist())) for point in points]
        return [codes for _, codes in self._asked]

    def tell(self, comparison: Comparison) -> None:
        self.optimizer.tell([(point, comparison.ranked.index(codes)) for point, codes in self._asked])
