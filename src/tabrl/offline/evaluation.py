"""`evaluate` for a log."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..algorithms import Batch
from ..core import checks, policies
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..engine.request import Request
from ..logs.log import Behavior, Log
from ..results.estimate import Estimate
from .batch import TWIN, discount, split_seed
from .data.assignment import assigned
from .data.episodes import Episodes
from .estimation.evaluator import METHODS, return_ranges
from .estimation.intervals import Range
from .improvement.candidates import Candidates
from .improvement.holdout import Judge, held_out_estimate
from .improvement.spibb import fit_on_all, fit_on_half
from .placing import Placed, cut_like, place
from .provenance import Training


def evaluate_log(
    log: Log,
    policy: Any,
    *,
    gamma: float | str,
    baseline: Any = None,
    method: str | None = None,
    behavior: Any = None,
    confidence: float = 0.95,
    seed: int | None = None,
    return_range: tuple[float, float] | None = None,
    actions: Any = None,
    markov: bool = False,
    **others: Any,
) -> Estimate:
    """`tabrl.evaluate`, for a log. The value is the expected return of episodes that end as the log's do."""
    if others:
        raise TabrlError(
            f"{next(iter(others))}= has no meaning for a log. Its options are return_range=, actions= and markov=."
        )
    checks.choice("method", method, (*METHODS, "all", None))
    checks.choice("markov", markov, (False, True))
    actions = policies.spanned(actions)
    sides = [policy] if baseline is None else [policy, baseline]
    for side in sides:
        log = as_the_policy_sees_it(log, side)
    if baseline is not None and log.layout.states.bins is not None and cut_like(log, policy) is not log:
        raise TabrlError("The policy and the baseline have different bins. Evaluate each by itself.")
    episodes, logger = assigned(log, discount(gamma), behavior, actions, widen=markov)
    judge = Judge(episodes, logger, split_seed(seed), confidence, _checked_range(return_range, episodes))
    return fair_estimate(log, judge, sides, actions, method, markov)


def fair_estimate(
    log: Log, judge: Judge, sides: list[Any], actions: Any, method: str | None = None, markov: bool = False
) -> Estimate:
    """Of a policy, and of its gain over a second if `sides` has one, by episodes that neither was fitted on."""
    placed = [_placed(log, judge, side, actions) for side in sides]
    if placed[0].fitted_with is None:
        estimate = judge.evaluation(*placed).estimate(method, markov)
    else:
        estimate = held_out_estimate(replace(judge, seed=placed[0].fitted_with).evaluation(*placed), method, markov)
    notes = dict.fromkeys(note for side in placed for note in side.notes)
    return replace(estimate, notes=(*notes, *estimate.notes))


def as_the_policy_sees_it(log: Log, policy: Any) -> Log:
    """The log in the policy's bins, unless its own measurements repeat and so say more of how it was made."""
    cut = cut_like(log, policy)
    training = Training.of(policy)
    if training is not None and cut.fingerprint in training.log:
        return cut
    if training is not None and training.sketch and cut.overlaps(training.sketch):
        raise TabrlError(
            f"{log.name} shares rows with the log from which this policy was learned, and they would flatter it. "
            "Evaluate it on rows that it has not seen, or on that very log, whose held-out half is known."
        )
    repeat = log.layout.states.bins is None and log.n_steps >= 2 * np.count_nonzero(log.layout.counts)
    return log if repeat else cut


def _placed(log: Log, judge: Judge, policy: Any, actions: Any) -> Placed:
    """A policy that was learned from this very log is placed so that its own rows do not judge it."""
    layout = judge.episodes.layout
    logger = judge.behavior
    training = Training.of(policy)
    if training is None or log.fingerprint not in training.log:
        return place(layout, logger, policy, actions)
    given = policies.on_log(policy, layout)
    algorithm = training.algorithm
    if isinstance(algorithm, Batch) and algorithm.safe and not given.stray:
        candidates = Candidates(judge, algorithm.min_count)
        if candidates.includes(given.probability):
            return candidates.placed(given.probability)
        placed = Placed.of_pairs(layout, logger, given.probability, training.seed)
        if placed.fitted_with is not None and not training.log.endswith(log.fingerprint + log.unit_digest):
            raise TabrlError(
                "This policy was learned from this log with other units, so its held-out half cannot be told. "
                "Read the log with the unit= that it was trained with, or train again."
            )
        return placed
    twin = _twin(log, replace(judge.episodes, gamma=discount(training.gamma)), logger, training, given.probability)
    return replace(Placed.of_pairs(layout, logger, twin, training.seed), notes=(TWIN,))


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


def _twin(log: Log, episodes: Episodes, logger: Behavior, training: Training, probability: Floats) -> Floats:
    """For a policy that saw every episode, what the same training gives on the fitting half."""
    batch = isinstance(training.algorithm, Batch)
    again = fit_on_all(episodes, logger, training.algorithm) if batch else _replayed(log, episodes, logger, training)
    if not np.allclose(again, probability, rtol=0, atol=1e-6):
        raise TabrlError(
            "This policy was learned from this log, so these rows would flatter it, and it is not what its training "
            "gives, so it cannot be learned again from half of them. Evaluate it on a log that it has not seen."
        )
    if batch:
        return fit_on_half(episodes, logger, training.algorithm, training.seed)
    return _replayed(log, episodes.only(episodes.halves(training.seed)), logger, training)


def _replayed(log: Log, episodes: Episodes, logger: Behavior, training: Training) -> Floats:
    """The policy that replaying `episodes` gives, with current practice in the states that they lack."""
    layout = episodes.layout
    if not len(episodes):
        return logger.baseline(layout)
    steps = episodes.state, layout.action[episodes.pair], episodes.reward, episodes.next_row, episodes.end
    chance = None if logger.counted else episodes.chance
    part = Log.from_positions(layout.states, layout.actions, *steps, chance)
    passes = max(training.steps // log.n_steps, 1)
    request = Request(training.algorithm, training.gamma, training.seed, passes=passes)
    return place(layout, logger, request.carry_out(request.control(part))).policy.probability
