"""The algorithms that users name. Each is a checked, frozen value that chooses the parts of a learner."""

from .algorithm import Algorithm, OnlineAlgorithm, as_algorithm, as_online_algorithm
from .count_and_plan import CountAndPlan
from .defaults import default_algorithm
from .documenting import list_every_option
from .exploration import UCB, ExplorationRule, Softmax
from .features import FeatureIndices, FeatureVector, Fourier, NTuples, Tiles
from .fitted import FittedPolicyIteration
from .gradient_td import TDC, EmphaticTD
from .least_squares import LSTD
from .model_based import Batch, DynaQ, PrioritizedSweeping
from .monte_carlo import GLIE, MonteCarlo
from .names import ALGORITHMS
from .own_rules import TargetRule, UpdateRule
from .policy_gradient import ActorCritic, Reinforce
from .saving import compare, pack, unpack
from .temporal_difference import TD, DoubleQLearning, ExpectedSarsa, QLearning, Sarsa

__all__ = [
    "ALGORITHMS",
    "GLIE",
    "LSTD",
    "TD",
    "TDC",
    "UCB",
    "ActorCritic",
    "Algorithm",
    "Batch",
    "CountAndPlan",
    "DoubleQLearning",
    "DynaQ",
    "EmphaticTD",
    "ExpectedSarsa",
    "ExplorationRule",
    "FeatureIndices",
    "FeatureVector",
    "FittedPolicyIteration",
    "Fourier",
    "MonteCarlo",
    "NTuples",
    "OnlineAlgorithm",
    "PrioritizedSweeping",
    "QLearning",
    "Reinforce",
    "Sarsa",
    "Softmax",
    "TargetRule",
    "Tiles",
    "UpdateRule",
    "as_algorithm",
    "as_online_algorithm",
    "compare",
    "default_algorithm",
    "pack",
    "unpack",
]

for _kind in (*ALGORITHMS.values(), UpdateRule, TargetRule):
    list_every_option(_kind)
