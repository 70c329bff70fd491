"""`predict` with `Batch`: a given policy's values in the log's own model."""

import time
from typing import Any

from ..algorithms import Batch
from ..core import policies
from ..logs.log import Log
from .batch import DEFAULT_SEED, batch_result, discount
from .data.assignment import assigned
from .evaluation import as_the_policy_sees_it, fair_estimate
from .improvement.holdout import Judge
from .models.empirical import Model
from .placing import place
from .result import BatchResult


def predict_batch(
    log: Log, policy: Any, algorithm: Batch, *, gamma: float | str, behavior: Any = None, actions: Any = None
) -> BatchResult:
    began = time.perf_counter()
    actions = policies.spanned(actions)
    log = as_the_policy_sees_it(log, policy)
    episodes, logger = assigned(log, discount(gamma), behavior, actions)
    estimate = fair_estimate(log, Judge(episodes, logger, DEFAULT_SEED), [policy], actions)
    model = Model(episodes, 0.0)
    given = place(episodes.layout, logger, policy, actions).policy
    verdict = "the logging policy" if policy is None else "as given"
    if given.stray:
        verdict += f", less the {estimate.unsupported:.1%} on actions never logged, such as {given.stray}"
    followed = given.probability if logger.shared and not given.stray else model.followed(given.probability)
    result = batch_result(log, logger, model, followed, algorithm, DEFAULT_SEED, began, verdict, learned=False)
    return result.judged(estimate, None)
