"""`predict` with `Batch`: a given policy's values in the log's empirical MDP."""

import time
from collections.abc import Hashable, Iterable

from ..algorithms import Batch
from ..core import pair_policies
from ..core.errors import TabrlError
from ..logs.log import Log
from .batch import DEFAULT_SEED, batch_result, check_gamma, stored_table, unknown_note
from .evaluation import log_for_policy, out_of_sample_estimate
from .improvement.adjusted_holdout import evaluator_for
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
    log.require_listed_states("predict")
    evaluator = evaluator_for(log, check_gamma(gamma), behavior, actions, DEFAULT_SEED)
    estimate = out_of_sample_estimate(log, evaluator, [policy], actions)
    model = EmpiricalMDP(evaluator.episodes, 0.0)
    if (aligned := evaluator.by_state(evaluator.align(policy, actions))) is None:
        raise TabrlError(
            "The policy acts differently within one bin, so a bin has no one action. Use evaluate, or other bins."
        )
    given = aligned.policy
    description = "the logging policy" if policy is None else "as given"
    if given.unsupported_example:
        description += (
            f", less the {estimate.unsupported:.1%} on actions never logged, such as {given.unsupported_example}"
        )
    action_probability = (
        given.probability
        if evaluator.behavior.state_independent and not given.unsupported_example
        else model.restrict_policy(given.probability)
    )
    stored, _ = stored_table(log, model, action_probability)
    notes = {"policy": description} | unknown_note(log, model)
    result = batch_result(log, evaluator, stored, estimate, algorithm, start_time, notes, False, is_prediction=True)
    return result.with_estimate(estimate, None)
