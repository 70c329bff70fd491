"""Off-policy evaluation and safe policy improvement from logs.

The entry points are in `evaluation` and `trainer`. They build on the sub-packages, each of which uses only
earlier ones: `stats`, `data`, `models`, `estimation` and `improvement`.

A log with raw covariates goes through the same estimators. `models/adjustment.py` makes each of its rows a state, in
which regression models give μ and Q in place of counts.
"""

from .estimation.evaluator import METHODS
from .evaluation import evaluate_log
from .result import BatchResult

__all__ = ["METHODS", "BatchResult", "evaluate_log"]
