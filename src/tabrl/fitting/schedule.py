"""How the horizon, the learning rate and the entropy change over a run, which is made of stages.

Each stage takes three times the work of the one before. It begins with a high learning rate and a policy that explores,
and lowers both (warm restarts; Loshchilov and Hutter, 2017).
"""

import itertools
import math
from typing import NamedTuple

from .iteration import Rates

GROWTH = 3
MOST_STAGES = 3
FEWEST_ITERATIONS = 30  # in a stage
FIRST_ENTROPY = 0.8
ENTROPY_BETWEEN_STAGES = 0.65  # the factor on the entropy with which each begins
ENTROPY_WITHIN_STAGE = 0.2  # and on that, by its end
FIRST_HORIZON = 10  # steps. A short one keeps the values of the first, poor policies within bounds.
AVERAGE_HORIZON = 1000  # which stands in for "average". A longer one makes LSTD too noisy on large networks of queues.
ENDLESS_HORIZON = 1e6
HORIZON_SHARE = 0.25  # of a run, in which the horizon grows to that for "average"
ANNEALING_SHARE = 0.5  # of a stage, at its end, in which the learning rate falls to 0
ANNEALING_POWER = 1.5
ADAPTING_SHARE = 0.4  # of a stage, at its start, in which the inputs follow the states


class Stage(NamedTuple):
    """Its bounds are shares of the run's budget."""

    number: int
    start: float
    end: float

    def done(self, spent: float) -> float:
        return min(1, (spent - self.start) / (self.end - self.start))

    def rates(self, spent: float, is_average: bool) -> Rates:
        done = self.done(spent)
        growth = math.inf if self.number >= MOST_STAGES else spent / HORIZON_SHARE
        longest = AVERAGE_HORIZON if is_average else ENDLESS_HORIZON
        log_horizon = math.log(FIRST_HORIZON) + growth * math.log(AVERAGE_HORIZON / FIRST_HORIZON)
        first_entropy = FIRST_ENTROPY * ENTROPY_BETWEEN_STAGES ** min(self.number, MOST_STAGES - 1)
        return Rates(
            horizon=math.exp(min(log_horizon, math.log(longest))),
            annealing=min(1, (1 - done) / ANNEALING_SHARE) ** ANNEALING_POWER,
            adapts_inputs=done < ADAPTING_SHARE,
            entropy=first_entropy * ENTROPY_WITHIN_STAGE**done,
        )


def first_stages(iterations: float) -> list[Stage]:
    """Of a run that can afford about so many iterations."""
    for n in range(MOST_STAGES, 0, -1):
        ends = list(itertools.accumulate(GROWTH**number for number in range(n)))
        if iterations / ends[-1] >= FEWEST_ITERATIONS:
            break
    bounds = itertools.pairwise(end / ends[-1] for end in [0, *ends])
    return [Stage(number, start, end) for number, (start, end) in enumerate(bounds)]


def further_stage(start: float, end: float) -> list[Stage]:
    """Of a run that goes on from a policy that has been trained."""
    return [Stage(MOST_STAGES, start, end)]
