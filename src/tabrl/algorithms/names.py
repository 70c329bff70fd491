"""Algorithms by name: on the command line, and in saved files."""

from .count_and_plan import CountAndPlan
from .fitted import FittedPolicyIteration
from .model_based import Batch, DynaQ, PrioritizedSweeping
from .monte_carlo import GLIE, MonteCarlo
from .temporal_difference import TD, DoubleQLearning, ExpectedSarsa, QLearning, Sarsa

ALGORITHMS: dict[str, type] = {
    "count-and-plan": CountAndPlan,
    "fitted-policy-iteration": FittedPolicyIteration,
    "q-learning": QLearning,
    "sarsa": Sarsa,
    "expected-sarsa": ExpectedSarsa,
    "double-q-learning": DoubleQLearning,
    "dyna-q": DynaQ,
    "prioritized-sweeping": PrioritizedSweeping,
    "monte-carlo": MonteCarlo,
    "glie": GLIE,
    "td": TD,
    "batch": Batch,
}
