"""Solves the empirical model by the method that suits the task."""

from ..exact.chain import Gamma
from .empirical import EmpiricalModel
from .minimax import MinimaxSolution
from .smdp import SMDPSolution
from .solution import ModelSolution


def solve_model(model: EmpiricalModel, gamma: Gamma, pessimistic: bool = True) -> ModelSolution:
    if model.turn_sign is not None:
        return MinimaxSolution(model, gamma, pessimistic)
    if model.duration is not None:
        return SMDPSolution(model, gamma, pessimistic)
    return ModelSolution(model, gamma, pessimistic)
