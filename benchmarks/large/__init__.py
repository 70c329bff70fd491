"""Simulators that are too large for a table, each with the best value that is known for it."""

from typing import NamedTuple

import tabrl


class Case(NamedTuple):
    simulator: tabrl.Simulator
    best: float
    gamma: float | str = "average"
    steps: int = 2**23  # of the rollouts that judge a policy, or under a discount their episodes
    heuristic: float | None = None
