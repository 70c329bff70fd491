"""Algorithms by name: on the command line, and in saved files."""

from .count_and_plan import CountAndPlan
from .fitted import FittedPolicyIteration
from .gradient_td import TDC, EmphaticTD
from .least_squares import LSTD
from .model_based import Batch, DynaQ, PrioritizedSweeping
from .monte_carlo import GLIE, MonteCarlo
from .policy_gradient import ActorCritic, Reinforce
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
    "reinforce": Reinforce,
    "actor-critic": ActorCritic,
    "td": TD,
    "lstd": LSTD,
    "tdc": TDC,
    "emphatic-td": EmphaticTD,
    "batch": Batch,
}
