"""The default learner's stopping rule: whether a solution is within the tolerance and, if not, why."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.codes import Floats
from ..exact.chain import Chain
from ..exact.optimal import best_policy
from ..rules.count_based import NOVELTY_SHARE
from .counts import TransitionCounts
from .solution import ModelSolution

MIN_STEPS = 10_000  # fewer could easily miss a rare outcome with a large reward
CONFIDENCE_Z = 2  # standard errors in the error bound of a value
NONZERO_GAIN_Z = 5  # standard errors by which the average reward must differ from 0 for a value to count as infinite

# Discovery
MAX_EPISODE_LENGTH = 1000  # longer episodes count as several
DISCOVERY_TOLERANCES = 2  # new pairs per exploring episode that are allowed, as a multiple of the tolerance

# The parametric bootstrap of the regret
MIN_GAP_SHARE = 1 / 4  # of the value's error bound
WORST_REGRET_DIVISOR = 1.5  # the gap is at least the largest sampled regret divided by this
MIN_REGRET_SAMPLES = 4
CLEAR_PASS_FACTOR = 20  # sampling stops early at a gap this many times below the allowed one
CLEAR_FAIL_FACTOR = 4  # and at one this many times above it
MAX_NOISE_DRAWS = 12  # each gives two antithetic samples
BOOTSTRAP_OUTCOMES = 50_000  # divided by the model's number of outcomes, this limits the draws on large models
MIN_AVERAGE_HORIZON = 1000  # the least 1 / (1 − γ) that approximates the average reward
MIN_EPISODIC_HORIZON = 50  # the least 1 / (1 − γ) that approximates γ = 1
HORIZON_IN_EPISODES = 10  # otherwise that horizon is this many mean episode lengths


class StopReason(enum.Enum):
    """What a run would report if it stopped now."""

    CONVERGED = enum.auto()
    NO_REWARD = enum.auto()  # every reward so far was 0
    DISCOVERING = enum.auto()  # new state-action pairs are still being found
    NOISY = enum.auto()  # the gap is above the tolerance, or there are too few steps to trust it
    INFINITE_VALUE = enum.auto()  # at γ = 1, episodes never end and their rewards never stop
    PARTIALLY_OBSERVABLE = enum.auto()  # rollouts contradict the model; `check_convergence` cannot detect this


class ConvergenceCheck(NamedTuple):
    gap: float  # the estimated regret from the start state or, in prediction, the error bound of its value
    allowed_gap: float  # the tolerance, in units of value
    reason: StopReason

    @property
    def converged(self) -> bool:
        return self.reason is StopReason.CONVERGED


def check_convergence(
    solution: ModelSolution, tolerance: float, seed: list[int], early_exit: bool = False
) -> ConvergenceCheck:
    """Estimate the solution's gap, and compare it with the relative `tolerance`.

    With `early_exit`, the estimate stops as soon as the gap is known to be too large.
    """
    model = solution.model
    if not model.has_reward:
        return ConvergenceCheck(np.inf, 0.0, StopReason.NO_REWARD)
    occupancy = _occupancy(solution)
    allowed_gap = tolerance * solution.value_scale(occupancy)
    if solution.infinite_value:
        gap = np.inf
    else:
        gap = _value_error_bound(solution, occupancy)
        if not solution.is_prediction:
            # A policy that was chosen by luck also distorts the bootstrap, so part of the error bound is a floor.
            samples = _sample_regrets(solution, occupancy, seed)
            gap = _estimate_regret(samples, MIN_GAP_SHARE * gap, allowed_gap * solution.mean_duration, early_exit)
        gap /= solution.mean_duration

    has_enough_steps = model.counts.steps >= MIN_STEPS
    if is_discovering(model.counts, tolerance):
        reason = StopReason.DISCOVERING
    elif solution.infinite_value:
        reason = StopReason.INFINITE_VALUE if has_enough_steps and _has_nonzero_gain(solution) else StopReason.NOISY
    else:
        reason = StopReason.CONVERGED if has_enough_steps and gap <= allowed_gap else StopReason.NOISY
    return ConvergenceCheck(gap, allowed_gap, reason)


def is_discovering(counts: TransitionCounts, tolerance: float) -> bool:
    """Return whether exploring episodes still found new pairs too often in the second half of the run."""
    new_pairs = np.count_nonzero(counts.blocks["first_step"] > counts.steps / 2)
    episode_length = min(counts.steps / max(1, int(counts.starts.sum())), MAX_EPISODE_LENGTH)
    return bool(new_pairs * episode_length > DISCOVERY_TOLERANCES * tolerance * NOVELTY_SHARE * counts.steps / 2)


def _occupancy(solution: ModelSolution) -> Floats:
    """Return each state's expected discounted visits or, for the average reward, its stationary probability.

    At γ = 1, recurrent states get 0 in place of infinity.
    """
    chain = solution.chain
    start = solution.model.table.start
    if solution.gamma == "average":
        return chain.stationary(start)
    visits = chain.visits(start, solution.discount)
    return np.where(chain.recurrent, 0, visits) if solution.discount == 1 else visits


def _has_nonzero_gain(solution: ModelSolution) -> bool:
    """Return whether the policy's average reward differs significantly from 0."""
    model = solution.model
    weights = solution.chain.stationary(model.table.start)[model.layout.state] * solution.probability
    standard_error = np.linalg.norm(weights * model.reward_rms / np.sqrt(model.visits))
    return bool(abs(weights @ model.table.mean_reward) > NONZERO_GAIN_Z * standard_error)


def _value_error_bound(solution: ModelSolution, occupancy: Floats) -> float:
    """Bound the error of the policy's value.

    The bound is `CONFIDENCE_Z` standard errors by the delta method (as in Mannor et al., 2007), plus the most that
    unvisited pairs and unmodelled states could change.
    """
    model = solution.model
    standard_error = np.linalg.norm(occupancy[model.layout.state] * solution.probability * solution.standard_errors)
    p_unmodelled = model.layout.reduce(np.add, solution.probability * model.table.per_pair(model.unmodelled))
    p_unknown = solution.unvisited_probability + p_unmodelled
    value_range = np.ptp(solution.values.v) + np.ptp(model.table.mean_reward)
    return CONFIDENCE_Z * float(standard_error) + float(occupancy @ p_unknown) * value_range


def _estimate_regret(samples: Iterator[float], floor: float, allowed_gap: float, early_exit: bool) -> float:
    """Return the mean of the sampled regrets, but at least `floor` and a share of the largest.

    Where few choices matter, the regret is usually small and occasionally large, so the mean alone is too low.
    """
    regrets: list[float] = []
    while not early_exit or floor <= allowed_gap:
        regret = next(samples, None)
        if regret is None:
            break
        regrets.append(regret)
        floor = max(floor, regret / WORST_REGRET_DIVISOR)
        is_borderline = allowed_gap / CLEAR_PASS_FACTOR < floor < CLEAR_FAIL_FACTOR * allowed_gap
        if len(regrets) >= MIN_REGRET_SAMPLES and not is_borderline:
            break
    return max(floor, sum(regrets) / max(1, len(regrets)))


def _sample_regrets(solution: ModelSolution, occupancy: Floats, seed: list[int]) -> Iterator[float]:
    """Yield the policy's regret in random models that are consistent with the counts (a parametric bootstrap).

    In each model, a pair's reward is its advantage plus Gaussian noise of its standard error. An unmodelled state is
    valued like the best state. A pair with n visits ends the episode with probability 1 / (n + 1), so that no policy
    can exploit its noise much more often than it was sampled.
    """
    model = solution.model
    layout = model.layout
    v, gain = solution.values
    if solution.gamma == "average":
        start = occupancy
        scale = 1 / max(MIN_AVERAGE_HORIZON, len(v))
        gamma = 1 - scale
    else:
        start = model.table.start
        scale = 1.0
        gamma = solution.discount
        if gamma == 1:  # without a discount, the noise in a loop with no reward would add up for ever
            gamma = 1 - 1 / max(MIN_EPISODIC_HORIZON, HORIZON_IN_EPISODES * occupancy.sum())

    advantage = solution.q - v[layout.state]
    if gain is not None and np.ptp(gain) > 0:
        advantage += (model.table.transitions @ gain - gain[layout.state]) / scale
    unmodelled_bonus = v.max() + np.ptp(model.table.mean_reward) - v
    advantage += model.table.per_pair(model.unmodelled) * unmodelled_bonus[layout.state]

    table = model.with_termination(1 / (model.visits + 1))
    shortened_occupancy = Chain.of(table, solution.probability).visits(start, gamma)
    # The added termination shortens the policy's own episodes too, so scale the regret back up to their full length.
    scale = max(scale, occupancy.sum() / shortened_occupancy.sum())

    rng = np.random.default_rng(seed)
    n_draws = int(np.clip(BOOTSTRAP_OUTCOMES // len(model.outcome_count), 1, MAX_NOISE_DRAWS))
    for _ in range(n_draws):
        noise = rng.standard_normal(len(advantage)) * solution.standard_errors
        for reward in (advantage + noise, advantage - noise):
            optimal_v = best_policy(table.with_rewards(reward), gamma, start=solution.policy).v
            yield scale * max(0.0, float(start @ optimal_v - shortened_occupancy @ reward[solution.policy]))
