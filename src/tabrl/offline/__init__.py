"""Learning and judging policies from logs.

`assignment` works out the logging policy, and `episodes` and `weights` hold the arrays. `estimators`, `model` and
`shrinkage` give point estimates. Their intervals are in `comparison` for single decisions, in `intervals` for longer
episodes (both by `likelihood`), and in `model_value` for the model's own; `methods` pairs them.
`improvement` fits a policy, `held_out` judges it, and `candidates` tries those that need no fitting.
"""

from .batch import train_batch
from .estimation.evaluator import METHODS
from .evaluation import evaluate_log
from .prediction import predict_batch
from .result import BatchResult

__all__ = ["METHODS", "BatchResult", "evaluate_log", "predict_batch", "train_batch"]
