"""The default learner's stopping rule: whether a solution is within the tolerance and, if not, why."""

import enum
import itertools
from typing import NamedTuple

import numpy as np

from ..core.codes import Floats
from .adaptive_bias import hidden_regret, value_bias
from .bootstrap import sample_tables
from .counts import Ints
from .solution import ModelSolution, Usage

MIN_STEPS = 10_000  # fewer could easily miss a rare outcome with a large reward
CONFIDENCE_Z = 2  # standard errors in the error bound of a value
NONZERO_GAIN_Z = 5  # standard errors by which the average reward must differ from 0 for a value to count as infinite

# The bootstrap of the regret
MIN_GAP_SHARE = 1 / 4  # of the value's error bound
HEAVY_TAIL = 0.5  # standard errors, that its unseen part may add
HEAVY_TAIL_WEIGHT = 0.1
WORST_REGRET_DIVISOR = 1.5  # the gap is at least the largest sampled regret divided by this
MIN_REGRET_SAMPLES = 4
MAX_REGRET_SAMPLES = 24
CLEAR_PASS_FACTOR = 20  # sampling stops early at a gap this many times below the allowed one
BOOTSTRAP_OUTCOMES = 200_000  # divided by the model's number of outcomes, this limits the samples on large models


class StopReason(enum.Enum):
    """What a run would report if it stopped now."""

    CONVERGED = enum.auto()
    NO_REWARD = enum.auto()  # every reward so far was 0
    DISCOVERING = enum.auto()  # the frontier is open
    NOISY = enum.auto()  # the gap is above the tolerance, or there are too few steps to trust it
    TIME_LIMIT = enum.auto()  # the gap comes from states that are reached only as episodes are cut
    INFINITE_VALUE = enum.auto()  # at γ = 1, episodes never end and their rewards never stop
    # `check_convergence` cannot detect these two, which come from measuring the policy.
    CONTRADICTED = enum.auto()
    PARTIALLY_OBSERVABLE = enum.auto()


class ConvergenceCheck(NamedTuple):
    gap: float  # the estimated regret from the start state or, in prediction, the error bound of its value
    allowed_gap: float  # the tolerance, in units of value
    reason: StopReason
    value_error: float = 0.0  # the error bound of the policy's value
    usage: Usage | None = None  # of the policy and its challengers together

    @property
    def converged(self) -> bool:
        return self.reason is StopReason.CONVERGED


def check_convergence(solution: ModelSolution, tolerance: float, seed: list[int], is_open: bool) -> ConvergenceCheck:
    """Estimate the solution's gap, and compare it with the relative `tolerance`. `is_open` is said of the frontier."""
    model = solution.model
    if not model.has_reward:
        return ConvergenceCheck(np.inf, 0.0, StopReason.NO_REWARD)
    has_enough_steps = model.counts.steps >= MIN_STEPS
    usage = solution.own_usage
    allowed_gap = tolerance * solution.value_scale()
    if solution.infinite_value:
        is_certain = has_enough_steps and _has_nonzero_gain(solution)
        reason = StopReason.DISCOVERING if is_open else StopReason.INFINITE_VALUE if is_certain else StopReason.NOISY
        return ConvergenceCheck(np.inf, allowed_gap, reason, np.inf, usage)
    errors = solution.errors
    value_error = _value_error_bound(solution, np.hypot(errors.backup, errors.tail))
    if is_open:
        return ConvergenceCheck(np.inf, allowed_gap, StopReason.DISCOVERING, value_error, _usage_with(solution, []))

    if solution.is_prediction:
        gap = value_error + value_bias(solution)
    else:
        gap, usage = _regret(solution, allowed_gap, seed)

    if has_enough_steps and gap <= allowed_gap:
        reason = StopReason.CONVERGED
    elif has_enough_steps and _is_cut_by_time_limit(solution, usage.visits, gap):
        reason = StopReason.TIME_LIMIT
    else:
        reason = StopReason.NOISY
    return ConvergenceCheck(gap, allowed_gap, reason, value_error, usage)


def _usage_with(solution: ModelSolution, challengers: list[Ints]) -> Usage:
    """Fewer than two cannot show where else the best policy may go. For exploring starts, a softened policy does."""
    others = list(map(solution.usage_of, challengers))
    directs_starts = solution.model.counts.restorable.any() and not solution.pessimistic
    if len(others) < 2 and directs_starts and not solution.is_prediction:
        others.append(solution.softened_usage())
    return solution.own_usage.plus_mean_of(others) if others else solution.own_usage


def _regret(solution: ModelSolution, allowed_gap: float, seed: list[int]) -> tuple[float, Usage]:
    """Return the gap in control, and the usage of the policy and of those that keep the gap open."""
    regret, challengers = _bootstrap_regret(solution, allowed_gap, seed)
    gap = max(_least_gap(solution), regret)
    if gap > allowed_gap:
        return gap, _usage_with(solution, challengers)
    regret, challenger_usage = hidden_regret(solution)
    return max(gap, regret), solution.own_usage.plus_mean_of([challenger_usage])


def _has_nonzero_gain(solution: ModelSolution) -> bool:
    """Return whether the policy's average reward differs significantly from 0."""
    model = solution.model
    weights = solution.chain.stationary(model.table.start)[model.layout.state] * solution.probability
    standard_error = np.linalg.norm(weights * model.reward_rms / np.sqrt(model.visits))
    return bool(abs(weights @ model.table.mean_reward) > NONZERO_GAIN_Z * standard_error)


def _least_gap(solution: ModelSolution) -> float:
    """A policy that was chosen by luck also distorts the bootstrap, so a share of its value's error is a floor.

    The mean of a heavy tail is never precise, though the choice may be clear, so such errors count for less.
    """
    errors = solution.errors
    is_heavy = errors.tail > HEAVY_TAIL * errors.backup
    error = _value_error_bound(solution, np.where(is_heavy, HEAVY_TAIL_WEIGHT, 1) * errors.backup)
    return MIN_GAP_SHARE * (error + value_bias(solution))


def _value_error_bound(solution: ModelSolution, error: Floats) -> float:
    """Bound the error of the policy's value, given that of each pair's backup.

    The bound is `CONFIDENCE_Z` standard errors by the delta method (as in Mannor et al., 2007), plus the most that
    unvisited pairs and unmodelled states could change.
    """
    model = solution.model
    visits, absorption_error, _ = solution.own_usage
    standard_error = np.linalg.norm(np.hypot(visits * error, absorption_error))
    p_unknown = solution.unvisited_probability[model.layout.state] + model.table.per_pair(model.unmodelled)
    return float(CONFIDENCE_Z * standard_error + visits @ p_unknown * solution.value_range) / solution.mean_duration


def _is_cut_by_time_limit(solution: ModelSolution, visits: Floats, gap: float) -> bool:
    """Return whether unmodelled states, of the kind that exploring starts may not visit, could explain the gap."""
    model = solution.model
    past_limit = model.unmodelled & ~model.counts.may_be_tried[model.task_next_state]
    return bool(visits @ model.table.per_pair(past_limit) * solution.value_range > gap / 2)


def _bootstrap_regret(solution: ModelSolution, allowed_gap: float, seed: list[int]) -> tuple[float, list[Ints]]:
    """Estimate what the best policy of a sampled model, its challenger, gains over the solution's policy there.

    Where few choices matter, the regret is usually small and occasionally large, so the mean alone is too low. The
    estimate is at least a share of the largest. Sampling stops once it is clearly small enough, or too large.
    """
    model = solution.model
    most_samples = int(np.clip(BOOTSTRAP_OUTCOMES // len(model.outcome_count), 2, MAX_REGRET_SAMPLES))
    fewest_samples = min(MIN_REGRET_SAMPLES, most_samples)
    regrets = []
    challengers = []
    for table in itertools.islice(sample_tables(solution, seed), most_samples):
        regret, challenger = solution.challenge(table)
        regrets.append(regret / solution.mean_duration)
        challengers.append(challenger)
        estimate = max(max(regrets) / WORST_REGRET_DIVISOR, sum(regrets) / len(regrets))
        is_clear = not allowed_gap / CLEAR_PASS_FACTOR < estimate <= allowed_gap
        if (is_clear and len(regrets) >= fewest_samples) or (most_samples == 2 and estimate > allowed_gap):
            break
    return estimate, challengers
