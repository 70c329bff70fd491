"""`evaluate` for a log."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..algorithms import Batch
from ..core import checks, pair_policies
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..logs.log import Behavior, Log
from ..results.estimate import Estimate
from ..training.online import OnlineTrainer
from ..training.request import Request
from .alignment import AlignedPolicy, align_policy, rebin_for_policy
from .batch import REFIT_NOTE, check_gamma, resolve_seed
from .data.episodes import LoggedEpisodes
from .estimation.evaluator import METHODS, return_ranges
from .estimation.intervals import Range
from .improvement.adjusted_holdout import evaluator_for
from .improvement.candidates import fixed_candidates
from .improvement.fitting import fit_policy
from .improvement.holdout import HoldoutEvaluator, holdout_estimate
from .provenance import TrainingRecord


def evaluate_log(
    log: Log,
    policy: object,
    *,
    gamma: float | str,
    baseline: object = None,
    method: str | None = None,
    behavior: object = None,
    confidence: float = 0.95,
    seed: int | None = None,
    return_range: tuple[float, float] | None = None,
    actions: Iterable[Hashable] | None = None,
    markov: bool = False,
    **others: object,
) -> Estimate:
    """`tabrl.evaluate`, for a log. The value is the expected return, up to the log's horizon if it has one."""
    if others:
        raise TabrlError(
            f"{next(iter(others))}= has no meaning for a log. Its options are return_range=, actions= and markov=."
        )
    checks.choice("method", method, (*METHODS, "all", None))
    checks.choice("markov", markov, (False, True))
    actions = pair_policies.spanned(actions)
    compared = [policy] if baseline is None else [policy, baseline]
    for each in compared:
        log = log_for_policy(log, each)
    if baseline is not None and log.layout.states.bins is not None and rebin_for_policy(log, policy) is not log:
        raise TabrlError("The policy and the baseline have different bins. Evaluate each by itself.")
    evaluator = evaluator_for(log, check_gamma(gamma), behavior, actions, resolve_seed(seed), all_actions=markov)
    evaluator = replace(evaluator, confidence=confidence, return_range=_checked_range(return_range, evaluator.episodes))
    return out_of_sample_estimate(log, evaluator, compared, actions, method, markov)


def out_of_sample_estimate(
    log: Log,
    evaluator: HoldoutEvaluator,
    compared: list[object],
    actions: Iterable[Hashable] | None,
    method: str | None = None,
    markov: bool = False,
) -> Estimate:
    """Estimate the first policy's value, and its gain over any second, on episodes that neither was fitted on."""
    aligned = [_align_out_of_sample(log, evaluator, each, actions) for each in compared]
    if aligned[0].split_seed is None:
        estimate = evaluator.for_policy(*aligned).estimate(method, markov)
    else:
        estimate = holdout_estimate(replace(evaluator, seed=aligned[0].split_seed).for_policy(*aligned), method, markov)
    notes = dict.fromkeys(note for each in aligned for note in each.notes)
    return replace(estimate, notes=(*notes, *estimate.notes))


def log_for_policy(log: Log, policy: object) -> Log:
    """Return the log on which to evaluate `policy`. Raise an error if it partly overlaps the training log.

    The log is put in the policy's bins, unless its raw states repeat. Those then give a better estimate of the logging
    policy.
    """
    rebinned = rebin_for_policy(log, policy)
    training = TrainingRecord.of(policy)
    if training is not None and rebinned.fingerprint in training.log:
        return rebinned
    if training is not None and training.sketch and rebinned.overlaps(training.sketch):
        raise TabrlError(
            f"{log.name} shares rows with the log from which this policy was learned, which would bias its estimate. "
            "Evaluate it on rows that it has not seen, or on that very log, whose held-out half is known."
        )
    states_repeat = log.layout.states.bins is None and log.n_steps >= 2 * np.count_nonzero(log.layout.counts)
    return log if states_repeat and not log.covariates else rebinned


def _align_out_of_sample(
    log: Log, evaluator: HoldoutEvaluator, policy: object, actions: Iterable[Hashable] | None
) -> AlignedPolicy:
    """Align a policy with the log. If it was trained on this log, record which half must not be used to evaluate it."""
    training = TrainingRecord.of(policy)
    if training is None or log.fingerprint not in training.log:
        return evaluator.align(policy, actions)
    layout = evaluator.episodes.layout
    given = evaluator.align(policy)
    if given.policy.layout is layout and not given.policy.unsupported_example:
        given = AlignedPolicy.of_pairs(layout, evaluator.behavior, given.policy.probability, None)
    algorithm = training.algorithm
    # Only a model of the covariates can vouch for an action that a state's own rows lack.
    could_be_learned = bool(log.covariates) or not given.policy.unsupported_example
    if isinstance(algorithm, Batch) and algorithm.safe and could_be_learned:
        if getattr(policy, "improved", None) is False or (given.unchanged is not None and given.unchanged.all()):
            return evaluator.align(None)
        candidates = fixed_candidates(evaluator, algorithm.min_count)
        if candidates.includes(given):
            return replace(given, n_candidates=len(candidates.actions))
        if not training.log.endswith(log.fingerprint + log.unit_digest):
            raise TabrlError(
                "This policy was learned from this log with other units, so its held-out half is unknown. "
                "Read the log with the unit= that it was trained with, or train again."
            )
        return replace(given, split_seed=training.seed)
    as_trained = replace(evaluator, episodes=replace(evaluator.episodes, gamma=check_gamma(training.gamma)))
    return replace(_refit_on_half(log, as_trained, training, given), notes=(REFIT_NOTE,))


def _checked_range(given: Any, episodes: LoggedEpisodes) -> Range | None:
    least, most = return_ranges(episodes)[0]
    if given is None:
        if least == most:
            raise TabrlError(
                f"Every logged episode returns {least:g}, so the log cannot say what else is possible, and no interval "
                "can be given. State the least and most that an episode could return, with return_range=(low, high)."
            )
        return None
    if np.ndim(given) != 1 or len(given) != 2:
        raise TabrlError(f"return_range must be two numbers, (low, high), not {given!r}.")
    low = checks.number("The low end of return_range", given[0])
    high = checks.number("The high end of return_range", given[1], low, above=True)
    least, most = return_ranges(replace(episodes, censoring_weight=None, augmentation=None))[0]
    if max(low - least, most - high) > 1e-9 * (high - low):
        raise TabrlError(f"return_range is {low:g} to {high:g}, but the logged returns run from {least:g} to {most:g}.")
    return low, high


def _refit_on_half(
    log: Log, evaluator: HoldoutEvaluator, training: TrainingRecord, given: AlignedPolicy
) -> AlignedPolicy:
    """Repeat a policy's training on half of the episodes, after checking that all of them reproduce the policy."""

    def fit(seed: int | None) -> AlignedPolicy:
        if isinstance(training.algorithm, Batch):
            return fit_policy(evaluator, training.algorithm, seed)
        episodes = evaluator.episodes
        fitting = episodes if seed is None else episodes.subset(episodes.random_half(seed))
        probability = _train_by_replay(log, fitting, evaluator.behavior, training)
        return AlignedPolicy.of_pairs(episodes.layout, evaluator.behavior, probability, seed)

    retrained = fit(None).policy
    if retrained.layout != given.policy.layout or not np.allclose(
        retrained.probability, given.policy.probability, rtol=0, atol=1e-6
    ):
        raise TabrlError(
            "This policy was learned from this log, which would bias its estimate. Its training does not reproduce "
            "it, so it cannot be learned again from half of the log. Evaluate it on a log that it has not seen."
        )
    return fit(training.seed)


def _train_by_replay(log: Log, episodes: LoggedEpisodes, logging_policy: Behavior, training: TrainingRecord) -> Floats:
    """Return the policy learned by replaying `episodes`. It follows the logging policy in the states that they lack."""
    layout = episodes.layout
    if not len(episodes):
        return logging_policy.baseline(layout)
    steps = episodes.state, layout.action[episodes.pair], episodes.reward, episodes.next_row, episodes.end
    propensity = None if logging_policy.estimated else episodes.propensity
    part = Log.from_positions(layout.states, layout.actions, *steps, propensity)
    passes = max(training.steps // log.n_steps, 1)
    request = Request(algorithm=training.algorithm, gamma=training.gamma, seed=training.seed, passes=passes)
    return align_policy(layout, logging_policy, OnlineTrainer.train(request, part, None)).policy.probability
