"""Learning and judging policies from logs.

`episodes` and `weights` hold the arrays. `estimators` and `model` give point estimates, `intervals` (by `likelihood`)
their interval, `model_value` the model's own, and `methods` pairs them.
`improvement` fits a policy and `held_out` judges it.
"""

from .batch import predict_batch, train_batch
from .evaluation import evaluate_log
from .methods import METHODS
from .result import BatchResult

__all__ = ["METHODS", "BatchResult", "evaluate_log", "predict_batch", "train_batch"]
