"""`predict` with `Batch`: a given policy's values in the log's empirical MDP."""

import time
from collections.abc import Hashable, Iterable

from ..algorithms import Batch
from ..core import pair_policies
from ..logs.log import Log
from .alignment import align_policy
from .batch import DEFAULT_SEED, batch_result, check_gamma
from .data.assignment import prepare_log
from .evaluation import log_for_policy, out_of_sample_estimate
from .improvement.holdout import HoldoutEvaluator
from .models.empirical import EmpiricalMDP
from .result import BatchResult


def predict_batch(
    log: Log,
    policy: object,
    algorithm: Batch,
    *,
    gamma: float | str,
    behavior: object = None,
    actions: Iterable[Hashable] | None = None,
) -> BatchResult:
    start_time = time.perf_counter()
    actions = pair_policies.spanned(actions)
    log = log_for_policy(log, policy)
    episodes, logging_policy = prepare_log(log, check_gamma(gamma), behavior, actions)
    estimate = out_of_sample_estimate(log, HoldoutEvaluator(episodes, logging_policy, DEFAULT_SEED), [policy], actions)
    model = EmpiricalMDP(episodes, 0.0)
    given = align_policy(episodes.layout, logging_policy, policy, actions).policy
    description = "the logging policy" if policy is None else "as given"
    if given.unsupported_example:
        description += (
            f", less the {estimate.unsupported:.1%} on actions never logged, such as {given.unsupported_example}"
        )
    action_probability = (
        given.probability
        if logging_policy.state_independent and not given.unsupported_example
        else model.restrict_policy(given.probability)
    )
    result = batch_result(
        log,
        logging_policy,
        model,
        action_probability,
        algorithm,
        DEFAULT_SEED,
        start_time,
        description,
        learned=False,
        is_prediction=True,
    )
    return result.with_estimate(estimate, None)
