"""The algorithms that users name. Each is a checked, frozen value that chooses some kernel parts."""

from .base import UCB, Algorithm, Softmax
from .model_based import Batch, DynaQ, PrioritizedSweeping
from .names import ALGORITHMS, pack, unpack
from .recipe import Recipe, Role, uses
from .temporal_difference import TD, DoubleQLearning, ExpectedSarsa, QLearning, Sarsa
from .whole_returns import GLIE, MonteCarlo

__all__ = [
    "ALGORITHMS",
    "GLIE",
    "TD",
    "UCB",
    "Algorithm",
    "Batch",
    "DoubleQLearning",
    "DynaQ",
    "ExpectedSarsa",
    "MonteCarlo",
    "PrioritizedSweeping",
    "QLearning",
    "Recipe",
    "Role",
    "Sarsa",
    "Softmax",
    "pack",
    "unpack",
    "uses",
]
