"""`Batch`: learning from a whole log at once, through its empirical model."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from ..algorithms import Batch
from ..core import checks
from ..core.codes import EPISODE, Floats
from ..core.errors import TabrlError
from ..logs.log import Behavior, Log
from ..results.estimate import Estimate
from ..results.history import History
from ..results.result import Origin
from .data.assignment import assigned
from .improvement.candidates import Candidates
from .improvement.changes import describe_changes
from .improvement.holdout import Judge, held_out_estimate, shows_gain
from .improvement.spibb import cautious_model, fit_on_all, fit_on_half
from .models.empirical import Model
from .models.shrinkage import ShrunkRewards
from .placing import Placed, place
from .result import BatchResult

DEFAULT_SEED = 0  # for the halves of an evaluation, so that one log and policy give one answer
TWIN = (
    "the policy saw every episode, so this is the estimate for the same method fitted on half of them, "
    "judged on the other half"
)


def train_batch(
    log: Log, algorithm: Batch, *, gamma: float | str, seed: int | None, behavior: Any = None
) -> BatchResult:
    began = time.perf_counter()
    seed = split_seed(seed)
    episodes, logger = assigned(log, discount(gamma), behavior, None)
    judge = Judge(episodes, logger, seed)
    fitted = Placed.of_pairs(episodes.layout, logger, fit_on_half(episodes, logger, algorithm, seed), seed)
    if algorithm.safe:
        policy, estimate, improved, verdict = _safest_gain(judge, fitted, algorithm)
    else:
        estimate = held_out_estimate(judge.evaluation(fitted))
        improved = shows_gain(estimate)
        estimate = replace(estimate, notes=(TWIN, *estimate.notes))
        policy = fit_on_all(episodes, logger, algorithm)
        verdict = "fitted on all episodes, with no test of its gain"
    learned = improved or not algorithm.safe
    result = batch_result(log, logger, cautious_model(episodes), policy, algorithm, seed, began, verdict, learned)
    return result.judged(estimate, improved)


def _safest_gain(judge: Judge, fitted: Placed, algorithm: Batch) -> tuple[Floats, Estimate, bool, str]:
    """The better of the fitted policy and the best fixed one, if it shows a gain. Otherwise current practice."""
    layout = judge.episodes.layout
    logger = judge.behavior
    candidates = Candidates(judge, algorithm.min_count)
    fixed = candidates.best()
    estimate = held_out_estimate(judge.evaluation(fitted))
    if shows_gain(estimate) and not candidates.includes(fitted.policy.probability):
        lead = None if fixed is None else judge.evaluation(fitted, fixed[0]).estimate().gain
        if lead is None or lead.value > 0:
            verdict = "improved: fitted on half of the episodes, and better than the logging policy on the other half"
            return fitted.policy.probability, estimate, True, verdict
    if fixed is not None:
        placed, evaluation, name = fixed
        verdict = f"improved: {name}, which is better than the logging policy on all episodes"
        return placed.policy.probability, evaluation.estimate(), True, verdict
    kept = place(layout, logger, None)
    verdict = f"the logging policy, kept: {_shortfall(estimate, algorithm)}"
    if fitted.fitted_with is not None:
        estimate = judge.evaluation(kept).estimate()
    return kept.policy.probability, estimate, False, verdict


def split_seed(seed: int | None) -> int:
    return DEFAULT_SEED if seed is None else checks.seed(seed)


def discount(gamma: Any) -> float:
    if gamma == "average":
        raise TabrlError(
            'A log is judged by the returns of its episodes, so gamma must be a number. For "average", replay the '
            "log with QLearning or TD."
        )
    return checks.number("gamma", gamma, 0, 1)


def _shortfall(estimate: Estimate, algorithm: Batch) -> str:
    assert estimate.gain is not None
    if estimate.return_range is None:
        return "all returns are equal, so no episode can show a gain"
    if estimate.gain.low == estimate.gain.high:
        return f"the log shows no gain from a change among the pairs seen {algorithm.min_count} times or more"
    gain = estimate.gain.with_interval()
    return f"on held-out episodes, the best change found has a gain of {gain}, which may be chance"


def batch_result(
    log: Log,
    logger: Behavior,
    model: Model,
    policy: Floats,
    algorithm: Batch,
    seed: int,
    began: float,
    verdict: str,
    learned: bool,
) -> BatchResult:
    episodes = model.episodes
    layout = model.layout
    v = model.values(model.followed(policy))
    q = model.q(v)
    if not episodes.visits.all():  # a trial, in which what an action does elsewhere stands in for a pair with no rows
        q = np.where(episodes.visits > 0, q, ShrunkRewards(episodes).q)
        v = layout.reduce(np.add, policy * q)
    notes = {"policy": verdict}
    if learned:
        notes |= describe_changes(episodes, logger.baseline(layout), policy, q)
    notes["behavior"] = f"from {logger.origin}"
    if lost := np.count_nonzero(log.unknown):
        notes["unknown"] = f"{lost:,} steps lead to a state that is never acted in, valued at {model.unknown:.6g}"
    arrays = {
        "q": np.where(episodes.visits > 0, q, np.nan),
        "v": np.where(np.isin(np.arange(len(v)), log.next_row[log.unknown]), model.unknown, v),
        "visits": episodes.visits.astype(np.int64),
        "steps": np.array(log.n_steps),
        "truncations": np.array(episodes.cut.sum()),
    }
    logged = np.empty(log.n_episodes, EPISODE)
    logged["total"] = log.returns
    logged["length"] = log.lengths
    origin = Origin(
        source=log.name,
        how="solved as the log's own model",
        algorithm=algorithm,
        gamma=episodes.gamma,
        seed=seed,
        unit="passes",
        seconds=time.perf_counter() - began,
        from_log=True,
        identity=log.fingerprint + log.unit_digest,
        sketch=log.sketch if learned else "",
        notes=notes,
    )
    history = History(1, [(0, np.array([log.n_episodes]), [logged])])
    return BatchResult(layout, origin, {name: array[None] for name, array in arrays.items()}, history, policy)
