"""Off-policy evaluation and safe policy improvement from logs.

The entry points are in `evaluation`, `batch` and `prediction`. They build on the sub-packages, each of which uses only
earlier ones: `stats`, `data`, `models`, `estimation` and `improvement`.
"""

from .batch import train_batch
from .estimation.evaluator import METHODS
from .evaluation import evaluate_log
from .prediction import predict_batch
from .result import BatchResult

__all__ = ["METHODS", "BatchResult", "evaluate_log", "predict_batch", "train_batch"]
