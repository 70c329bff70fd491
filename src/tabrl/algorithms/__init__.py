"""The algorithms that users name. Each is a checked, frozen value that chooses the parts of a learner."""

from .base import Algorithm
from .count_and_plan import CountAndPlan
from .documenting import list_every_option
from .exploring import UCB, ExplorationRule, Softmax
from .features import Tiles
from .keep_best import default_algorithm
from .model_based import Batch, DynaQ, PrioritizedSweeping
from .names import ALGORITHMS
from .own_rules import TargetRule, UpdateRule
from .purpose import AskedPolicies, Extent, GivenPolicies, Purpose
from .saving import compare, pack, unpack
from .temporal_difference import TD, DoubleQLearning, ExpectedSarsa, QLearning, Sarsa
from .watching import Watching, WatchingGreedy
from .whole_returns import GLIE, MonteCarlo

__all__ = [
    "ALGORITHMS",
    "GLIE",
    "TD",
    "UCB",
    "Algorithm",
    "AskedPolicies",
    "Batch",
    "CountAndPlan",
    "DoubleQLearning",
    "DynaQ",
    "ExpectedSarsa",
    "ExplorationRule",
    "Extent",
    "GivenPolicies",
    "MonteCarlo",
    "PrioritizedSweeping",
    "Purpose",
    "QLearning",
    "Sarsa",
    "Softmax",
    "TargetRule",
    "Tiles",
    "UpdateRule",
    "Watching",
    "WatchingGreedy",
    "compare",
    "default_algorithm",
    "pack",
    "unpack",
]

for _kind in (*ALGORITHMS.values(), UpdateRule, TargetRule):
    list_every_option(_kind)
