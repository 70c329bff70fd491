"""Finds the best candidate: by trying them all or by CMA-ES, and then by racing the finalists and their neighbours."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy.stats import qmc

from ...core.parameters import Bounds, Choices, Codes, Parameters, codes_at
from .comparison import Comparer, Comparison
from .evolution import Evolution

MOST_ENUMERATED = 256  # candidates
SOBOL_POINTS = 128  # from the best of which CMA-ES starts
SIGMAS = (0.15, 0.04, 0.04, 0.04)  # of each start. The later ones stay near it, so as to find other optima.
FINAL_NEIGHBOURS = 3  # of each start's best, that join the finalists
DISTINCT = 0.1  # of a parameter's range, by which a start differs from the earlier ones
MOST_PAIRED = 4  # ordered choices, among which a neighbour may differ in two
FIRST_SHARE = 0.02  # of the budget, for the first comparison
EVOLUTION_SHARE = 0.6
NEIGHBOURS_SHARE = 0.1  # of what is left
NEARBY_SHARES = (0.002, 0.01, 0.04)  # of a float's range
NEARBY_BUDGET = 0.2
MOST_GENERATIONS = 60  # for each parameter
SETTLED_GENERATIONS = 3
FEWEST_STEPS = 2000  # of one candidate
FEWEST_EPISODES = 10
TOLERANCE = 1e-3  # of the value: a lead too small to look for
Z = 2.5  # standard errors within which a lead is in doubt
NOISE_GROWTH = 1.3  # of the steps, after a generation whose differences were mostly noise
GROWTH = 3  # of the steps, between the rounds of a race


class Search:
    def __init__(self, parameters: Parameters, comparer: Comparer, budget: int, seed: int) -> None:
        self.parameters = parameters
        self.comparer = comparer
        self.budget = budget
        self.rng = np.random.default_rng(seed)
        self.steps = FEWEST_STEPS  # for each candidate. They grow as candidates become harder to tell apart.
        self.tolerance = 0.0

    @property
    def spent(self) -> float:
        """As a share of the budget."""
        return self.comparer.steps / self.budget

    def best(self) -> Codes:
        sizes = [one.size for one in self.parameters.values()]
        if math.prod(sizes) <= MOST_ENUMERATED:
            comparison = self._first_comparison(list(itertools.product(*(range(int(size)) for size in sizes))))
        else:
            comparison = self._with_restarts(self._first_comparison(self._sobol_points()))
        return self._locally_best(self._race(comparison))

    def _sobol_points(self) -> list[Codes]:
        shares = qmc.Sobol(len(self.parameters), rng=self.rng).random(SOBOL_POINTS)
        return [codes_at(self.parameters, row) for row in shares.tolist()]

    def _first_comparison(self, candidates: list[Codes]) -> Comparison:
        """It sets the steps in which enough episodes end, and the tolerance."""
        self.steps = max(FEWEST_STEPS, int(FIRST_SHARE * self.budget / len(candidates)))
        comparison = self.comparer.compare(candidates, self.steps)
        while len(comparison.played[comparison.best].returns) < FEWEST_EPISODES and self.spent < 1 / GROWTH**2:
            self.steps *= GROWTH
            comparison = self.comparer.compare(candidates, self.steps)
        # An offset in the rewards can make the value huge or 0, and a lead has none.
        lead = comparison.lead_over(comparison.ranked[-1]).mean()
        self.tolerance = TOLERANCE * min(abs(comparison.scores[comparison.best]), abs(lead))
        return comparison

    def _with_restarts(self, design: Comparison) -> Comparison:
        """Runs CMA-ES from several good points, since a rule often has local optima. Compares their finalists."""
        first_steps = most_steps = self.steps
        finalists: list[Codes] = []
        for start, sigma in zip(self._starts(design), SIGMAS, strict=False):
            self.steps = first_steps
            evolved = self._evolved(start, sigma)
            finalists += [*evolved, *self._best_neighbours(evolved[0], first_steps)]
            most_steps = max(most_steps, self.steps)
            if self.spent > EVOLUTION_SHARE / 2:
                break
        self.steps = most_steps
        return self.comparer.compare(finalists, self.steps)

    def _starts(self, design: Comparison) -> Iterator[Codes]:
        """From the best down, without those that are near an earlier one, or on its plateau."""
        starts: list[Codes] = []
        for start in design.ranked:
            scores = [abs(design.scores[start] - design.scores[earlier]) for earlier in starts]
            is_near = any(self._distance(start, earlier) <= DISTINCT for earlier in starts)
            if not (is_near or any(score <= self.tolerance for score in scores)):
                starts.append(start)
                yield start

    def _best_neighbours(self, candidate: Codes, steps: int) -> list[Codes]:
        neighbours = list(self._neighbours(candidate))
        return self.comparer.compare(neighbours, steps).ranked[:FINAL_NEIGHBOURS] if neighbours else []

    def _distance(self, one: Codes, other: Codes) -> float:
        pairs = zip(self.parameters.values(), one, other, strict=True)
        return max(abs(parameter.share_of(a) - parameter.share_of(b)) for parameter, a, b in pairs)

    def _evolved(self, start: Codes, sigma: float) -> list[Codes]:
        """Gives the best of the last generation. Each generation plays beside the best of the one before."""
        evolution = Evolution(self.parameters, start, sigma, int(self.rng.integers(2**32)))
        finalists = [start]
        settled = 0
        for _ in range(MOST_GENERATIONS * len(self.parameters)):
            if settled == SETTLED_GENERATIONS or self.spent > EVOLUTION_SHARE or evolution.has_degenerated:
                break
            generation = evolution.ask()
            comparison = self.comparer.compare([finalists[0], *generation], self.steps)
            finalists = comparison.ranked[: len(generation) // 3]
            evolution.tell(comparison)
            self.tolerance = min(self.tolerance, TOLERANCE * abs(comparison.scores[comparison.best]))
            median = sorted(generation, key=comparison.ranked.index)[len(generation) // 2]
            lead = comparison.lead_over(median)
            is_settled = abs(lead.mean()) + lead.standard_error() <= self.tolerance and comparison.is_feasible(
                comparison.best
            )
            settled = settled + 1 if is_settled else 0
            if not is_settled and (
                abs(lead.mean()) < Z * lead.standard_error() or comparison.has_costly_margin(self.tolerance)
            ):
                self.steps = int(NOISE_GROWTH * self.steps)
        return finalists

    def _race(self, comparison: Comparison) -> Codes:
        """Successive halving, which also drops any candidate that is clearly no better than the best."""
        while len(rivals := self._rivals(comparison)) > 1:
            affordable = int((1 - self.spent) * self.budget / (2 * len(rivals)))  # which leaves half for later rounds
            if affordable < self.steps:
                break
            self.steps = min(GROWTH * self.steps, affordable)
            comparison = self.comparer.compare(rivals, self.steps)
        return comparison.best

    def _rivals(self, comparison: Comparison) -> list[Codes]:
        """The best, and those of the better half that may beat it by more than the tolerance."""
        rivals = [comparison.best]
        for candidate in comparison.may_be_feasible()[: max(3, len(comparison.ranked) // 2)]:
            lead = comparison.lead_over(candidate)
            may_win = Z * lead.standard_error() - lead.mean() > self.tolerance
            if candidate != comparison.best and (may_win or not comparison.is_feasible(comparison.best)):
                rivals.append(candidate)
        return rivals

    def _locally_best(self, best: Codes) -> Codes:
        """A pattern search, since short rollouts or a plateau may have misled the search so far."""
        visited = set()
        while best not in visited and (neighbours := list(self._neighbours(best))):
            visited.add(best)
            affordable = int(NEIGHBOURS_SHARE * (1 - self.spent) * self.budget / len(neighbours))
            if affordable < FEWEST_STEPS:
                break
            self.steps = min(self.steps, affordable)
            best = self._race(self.comparer.compare([best, *neighbours], self.steps))
        return best

    def around(self, best: Codes) -> Comparison:
        """Of a candidate and those near it, in every ordered parameter. They show what a constraint costs."""
        nearby = list(self._neighbours(best))
        for k, one in enumerate(self.parameters.values()):
            if isinstance(one, Bounds):
                shares = [one.share_of(best[k]) + sign * share for share in NEARBY_SHARES for sign in (-1, 1)]
                nearby += [(*best[:k], one.code_at(share), *best[k + 1 :]) for share in shares]
        steps = max(FEWEST_STEPS, int(NEARBY_BUDGET * self.budget / (1 + len(nearby))))
        return self.comparer.compare([best, *nearby], steps)

    def _neighbours(self, candidate: Codes) -> Iterator[Codes]:
        """They differ in a category, or by 1, 2, 4 or more ordered choices and perhaps in another parameter by 1."""
        sizes = {
            k: one.size for k, one in enumerate(self.parameters.values()) if isinstance(one, Choices) and one.is_ordered
        }
        moves = [{k: sign * 2**power} for k in sizes for power in range(sizes[k].bit_length()) for sign in (-1, 1)]
        if len(sizes) <= MOST_PAIRED:
            moves += [move | {k: sign} for move in moves for k in sizes.keys() - move for sign in (-1, 1)]
        for k, one in enumerate(self.parameters.values()):
            if isinstance(one, Choices) and not one.is_ordered:
                yield from (
                    (*candidate[:k], code, *candidate[k + 1 :]) for code in range(min(one.size, MOST_ENUMERATED))
                )
        for move in moves:
            if all(0 <= candidate[k] + distance < sizes[k] for k, distance in move.items()):
                yield tuple(code + move.get(k, 0) for k, code in enumerate(candidate))
