"""CMA-ES on a rule's parameters, each as a share of the way through its values.

It is the variant for floats, whole numbers and categories together (CatCMA with margin; Hamano and others, 2025).
"""

import math

import cmaes
import numpy as np

from ...core.parameters import Choices, Codes, Parameters
from .comparison import Comparison

MOST_LISTED = 200  # choices of an ordered parameter. More are searched as a float.
FIRST_SIGMA = 0.15
SMALLEST_POPULATION = 12


class Evolution:
    def __init__(self, parameters: Parameters, start: Codes, seed: int) -> None:
        self.parameters = list(parameters.values())
        self.start = start
        listed = [k for k, one in enumerate(self.parameters) if one.is_ordered and one.size <= MOST_LISTED]
        self.floats = [k for k, one in enumerate(self.parameters) if one.is_ordered and k not in listed]
        self.listed = listed
        self.categories = [k for k, one in enumerate(self.parameters) if not one.is_ordered and one.size > 1]
        mean = np.array([self.parameters[k].share_of(start[k]) for k in self.floats + listed])
        self.optimizer = cmaes.CatCMAwM(
            x_space=[[0.0, 1.0]] * len(self.floats) or None,
            z_space=[self._shares(k) for k in listed] or None,
            c_space=[int(self.parameters[k].size) for k in self.categories] or None,
            population_size=max(SMALLEST_POPULATION, 6 + int(4 * math.log(len(parameters)))),
            mean=mean if len(mean) else None,
            sigma=FIRST_SIGMA,
            seed=seed,
        )
        self._asked: list[tuple[cmaes.CatCMAwM.Solution, Codes]] = []

    def _shares(self, k: int) -> list[float]:
        choices = self.parameters[k]
        assert isinstance(choices, Choices)
        return list(map(choices.share_of, range(choices.size)))

    def ask(self) -> list[Codes]:
        """A generation. It may list a candidate several times."""
        solutions = [self.optimizer.ask() for _ in range(self.optimizer.population_size)]
        self._asked = [(solution, self._codes(solution)) for solution in solutions]
        return [codes for _, codes in self._asked]

    def _codes(self, solution: cmaes.CatCMAwM.Solution) -> Codes:
        codes = list(self.start)
        for positions, shares in ((self.floats, solution.x), (self.listed, solution.z)):
            for k, share in zip(positions, [] if shares is None else shares.tolist(), strict=True):
                codes[k] = self.parameters[k].code_at(share)
        for k, one_hot in zip(self.categories, [] if solution.c is None else solution.c, strict=True):
            codes[k] = int(np.argmax(one_hot))
        return tuple(codes)

    def tell(self, comparison: Comparison) -> None:
        self.optimizer.tell([(solution, comparison.ranked.index(codes)) for solution, codes in self._asked])
