"""Builds the empirical model from the counts, and solves it by the method that suits the task."""

from ..exact.chain import Gamma
from .counts import TransitionCounts
from .empirical import EmpiricalModel
from .minimax import MinimaxSolution
from .smdp import SMDPSolution
from .solution import ModelSolution


def solve_model(counts: TransitionCounts, gamma: Gamma) -> ModelSolution:
    model = EmpiricalModel(counts, gamma)
    if model.turn_sign is not None:
        return MinimaxSolution(model, gamma)
    if model.duration is not None:
        return SMDPSolution(model, gamma)
    return ModelSolution(model, gamma)
