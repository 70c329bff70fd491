"""`Batch`: learning from a whole log at once, through its empirical model."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..algorithms import Batch
from ..core import checks
from ..core.codes import EPISODE
from ..core.errors import InfiniteValueError, TabrlError
from ..logs.log import Behavior, Log
from ..results.estimate import Estimate
from ..results.history import History
from ..results.result import Origin
from .episodes import Episodes, Floats
from .held_out import TWIN, Split, shows_gain
from .improvement import cautious_model, improve
from .methods import Evaluation, return_ranges
from .model import Model
from .placing import weigh
from .result import BatchResult

DEFAULT_SEED = 0  # for the halves of an evaluation, so that one log and policy give one answer


def train_batch(log: Log, algorithm: Batch, *, gamma: float, seed: int | None, behavior: Any = None) -> BatchResult:
    began, seed = time.perf_counter(), split_seed(seed)
    logger = log.behavior(behavior)
    episodes = Episodes.of(log, logger, discount(gamma))
    split = Split(episodes, logger, seed)
    policy = fit_on_half(split, algorithm)
    estimate = split.judge(policy)
    improved = shows_gain(estimate)
    if improved and algorithm.safe:
        verdict = "improved: fitted on half of the episodes, and better than the logging policy on the other half"
    elif algorithm.safe:
        policy, verdict = (
            logger.baseline(episodes.layout),
            f"the logging policy, kept: {_shortfall(estimate, algorithm)}",
        )
        if estimate.episodes != len(episodes):
            estimate = split.judge(policy)
    model = cautious_model(episodes)
    if not algorithm.safe:
        policy, verdict = (
            improve(model, logger, algorithm.min_count),
            "fitted on all episodes, with no test of its gain",
        )
        estimate = replace(estimate, notes=(TWIN, *estimate.notes))
    result = _result(log, logger, model, policy, algorithm, seed, began, verdict)
    return result.judged(estimate, improved)


def predict_batch(
    log: Log, policy: Any, algorithm: Batch, *, gamma: float, behavior: Any = None, actions: Iterable[Any] | None = None
) -> BatchResult:
    began, actions = time.perf_counter(), None if actions is None else list(actions)
    logger = log.behavior(behavior, actions)
    episodes = Episodes.of(log, logger, discount(gamma))
    weights = weigh(episodes, logger, policy, actions)
    estimate = Evaluation(weights, *return_ranges(episodes), 0.95, DEFAULT_SEED).estimate()
    model = Model(episodes, 0.0)
    verdict = "the logging policy" if policy is None else "as given"
    if weights.policy.stray:
        verdict += f", less the {weights.unsupported:.1%} on actions never logged, such as {weights.policy.stray}"
    followed = model.followed(weights.policy.probability)
    return _result(log, logger, model, followed, algorithm, DEFAULT_SEED, began, verdict).judged(estimate, None)


def fit_on_half(split: Split, algorithm: Batch) -> Floats:
    fitting = split.fitting()
    baseline = split.behavior.baseline(split.episodes.layout)
    if not len(fitting) or np.bincount(fitting.pair).max() < algorithm.min_count:
        return baseline
    model = cautious_model(fitting)
    try:
        return improve(model, split.behavior, algorithm.min_count)
    except InfiniteValueError:
        improve(cautious_model(split.episodes), split.behavior, algorithm.min_count)  # raises if it is no accident
        return baseline


def split_seed(seed: int | None) -> int:
    return DEFAULT_SEED if seed is None else checks.seed(seed)


def discount(gamma: Any) -> float:
    if gamma == "average":
        raise TabrlError('A log is judged by the returns of its episodes, so gamma must be a number, not "average".')
    return checks.number("gamma", gamma, 0, 1)


def _shortfall(estimate: Estimate, algorithm: Batch) -> str:
    assert estimate.gain is not None
    if estimate.return_range is None:
        return "all returns are equal, so no episode can show a gain"
    if estimate.gain.low == estimate.gain.high:
        return f"half of the log suggests no change among the pairs seen {algorithm.min_count} times or more"
    return f"on held-out episodes, the best change found has a gain of {estimate.gain.with_interval()}"


def _result(
    log: Log, logger: Behavior, model: Model, policy: Floats, algorithm: Batch, seed: int, began: float, verdict: str
) -> BatchResult:
    v = model.values(policy)
    notes = {"policy": verdict, "behavior": f"from {logger.origin}"}
    if lost := np.count_nonzero(log.unknown):
        notes["unknown"] = f"{lost:,} steps lead to a state that is never acted in, valued at {model.unknown:.6g}"
    arrays = {
        "q": model.q(v),
        "v": np.where(np.isin(np.arange(len(v)), log.next_row[log.unknown]), model.unknown, v),
        "visits": log.visits,
        "steps": np.array(log.n_steps),
        "truncations": np.array(model.episodes.cut.sum()),
    }
    logged = np.empty(log.n_episodes, EPISODE)
    logged["total"], logged["length"] = log.returns, log.lengths
    origin = Origin(
        source=log.name,
        how="solved as the log's own model",
        algorithm=algorithm,
        gamma=model.episodes.gamma,
        seed=seed,
        unit="passes",
        seconds=time.perf_counter() - began,
        from_log=True,
        identity=log.fingerprint,
        notes=notes,
    )
    history = History(1, [(0, np.array([log.n_episodes]), [logged])])
    return BatchResult(log.layout, origin, {name: array[None] for name, array in arrays.items()}, history, policy)
