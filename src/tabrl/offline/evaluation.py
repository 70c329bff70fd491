"""`evaluate` for a log."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..algorithms import Batch
from ..core import checks, policies
from ..core.errors import TabrlError
from ..engine.request import Request
from ..logs.log import Behavior, Log
from ..results.estimate import Estimate
from .batch import discount, fit_on_half, split_seed
from .episodes import Episodes, Floats
from .held_out import TWIN, Split
from .improvement import cautious_model, improve
from .intervals import Range
from .methods import METHODS, Evaluation, return_ranges
from .placing import weigh
from .provenance import Training


def evaluate_log(
    log: Log,
    policy: Any,
    *,
    gamma: float,
    method: str | None = None,
    behavior: Any = None,
    confidence: float = 0.95,
    seed: int | None = None,
    return_range: tuple[float, float] | None = None,
    actions: Iterable[Any] | None = None,
    markov: bool = False,
    **others: Any,
) -> Estimate:
    """The expected return of `policy` (None is the logging policy), over episodes that end as the log's do.

    `return_range` is the least and most that an episode could return. `actions` is what "uniform" spans.
    `markov=True` vouches that the state says all that matters, for an interval that long episodes do not widen.
    """
    if others:
        raise TabrlError(
            f"{next(iter(others))}= has no meaning for a log. Its options are return_range=, actions= and markov=."
        )
    checks.choice("method", method, (*METHODS, "all", None))
    checks.choice("markov", markov, (False, True))
    if checks.number("confidence", confidence, 0, 1, above=True) == 1:
        raise TabrlError("confidence must be below 1.")
    actions = None if actions is None else list(actions)
    logger = log.behavior(behavior, actions)
    episodes = Episodes.of(log, logger, discount(gamma))
    given = _checked_range(return_range, episodes)

    training = Training.of(policy)
    if training is None or log.fingerprint not in training.log:
        weights = weigh(episodes, logger, policy, actions)
        evaluation = Evaluation(weights, *return_ranges(episodes, given), confidence, split_seed(seed))
        estimate = evaluation.estimate(method, markov)
        if policy is None or weights.unchanged is None:
            return estimate
        note = f"in {weights.unchanged.sum():,} states that the policy never saw, it does as the logging policy does"
        return replace(estimate, notes=(note, *estimate.notes))

    placed = policies.on_log(policy, log.layout)
    split = Split(episodes, logger, training.seed, confidence, given)
    if isinstance(training.algorithm, Batch) and training.algorithm.safe and not placed.stray:
        return split.judge(placed.probability, method, markov)
    estimate = split.judge(_twin(log, logger, training, placed.probability), method, markov)
    return replace(estimate, notes=(TWIN, *estimate.notes))


def _checked_range(given: Any, episodes: Episodes) -> Range | None:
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
    if max(low - least, most - high) > 1e-9 * (high - low):
        raise TabrlError(f"return_range is {low:g} to {high:g}, but the logged returns run from {least:g} to {most:g}.")
    return low, high


def _twin(log: Log, logger: Behavior, training: Training, probability: Floats) -> Floats:
    """For a policy that saw every episode, what the same training gives on the fitting half."""
    split = Split(Episodes.of(log, logger, discount(training.gamma)), logger, training.seed)
    if isinstance(training.algorithm, Batch):
        again = improve(cautious_model(split.episodes), logger, training.algorithm.min_count)
    else:
        again = _replayed(log, split.episodes, logger, training)
    if not np.allclose(again, probability, rtol=0, atol=1e-6):
        raise TabrlError(
            "This policy was learned from this log, so these rows would flatter it, and it is not what its training "
            "gives, so it cannot be learned again from half of them. Evaluate it on a log that it has not seen."
        )
    if isinstance(training.algorithm, Batch):
        return fit_on_half(split, training.algorithm)
    return _replayed(log, split.fitting(), logger, training)


def _replayed(log: Log, episodes: Episodes, logger: Behavior, training: Training) -> Floats:
    """The policy that replaying `episodes` gives, with current practice in the states that they lack."""

    layout = log.layout
    if not len(episodes):
        return logger.baseline(episodes.layout)
    steps = episodes.state, layout.action[episodes.pair], episodes.reward, episodes.next_row, episodes.end
    part = Log.from_positions(layout.states, layout.actions, *steps, episodes.chance)
    passes = max(training.steps // log.n_steps, 1)
    request = Request(training.algorithm, training.gamma, training.seed, passes=passes)
    result = request.carry_out(request.control(part))
    return weigh(episodes, logger, result, None).policy.probability
