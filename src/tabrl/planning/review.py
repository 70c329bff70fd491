"""Whether an answer is good enough to stop at, and why not."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.codes import Floats
from ..exact.chain import Chain
from ..exact.optimal import best_policy
from ..rules.seeking import CURIOUS_SHARE
from .answer import Answer
from .counted import Counted

FEWEST_STEPS = 10_000  # fewer could easily miss an outcome that is rare and large


class Doubt(enum.StrEnum):
    NONE = ""
    NO_REWARD = "no reward has been seen"
    DISCOVERY = "states are still turning up"
    NOISE = "the noise is still too large"
    INFINITE = "as far as the steps show, episodes never end and their rewards never stop"
    HIDDEN_STATE = "the state hides something that matters, so counts of it mislead"


class Review(NamedTuple):
    gap: float  # the likely shortfall from the best policy or, in prediction, the likely error; at the start
    allowed: float  # the gap that the tolerance allows
    doubt: Doubt


def review(answer: Answer, tolerance: float, seed: list[int], thorough: bool = True) -> Review:
    """Unless `thorough`, the gap is worked out only as far as it takes to show that it is too large."""
    model = answer.model
    if not model.is_paid:
        return Review(np.inf, 0.0, Doubt.NO_REWARD)
    weights = _visit_weights(answer)
    allowed, discovering = tolerance * answer.size(weights), is_discovering(model.counted, tolerance)
    if answer.infinite:
        sure = Doubt.INFINITE if _never_stops_paying(answer) else Doubt.NOISE
        return Review(np.inf, allowed, Doubt.DISCOVERY if discovering else sure)
    gap = _error(answer, weights)
    if not answer.predicting:
        gap = _shortfall(answer, weights, seed, gap / 4, allowed * answer.pace, thorough)
    gap /= answer.pace
    if discovering:
        return Review(gap, allowed, Doubt.DISCOVERY)
    return Review(gap, allowed, Doubt.NONE if gap <= allowed and model.counted.steps >= FEWEST_STEPS else Doubt.NOISE)


def _visit_weights(answer: Answer) -> Floats:
    """Each state's part in the value: its discounted visits, or its share of the steps. One at rest has none."""
    chain, start = answer.chain, answer.model.table.start
    if answer.gamma == "average":
        return chain.stationary(start)
    visits = chain.visits(start, answer.discount)
    return np.where(chain.endless, 0, visits) if answer.discount == 1 else visits


def is_discovering(counted: Counted, tolerance: float) -> bool:
    """Whether curious episodes, in the latter half of the run, still came upon untried pairs too often."""
    new = np.count_nonzero(counted.blocks["first_step"] > counted.steps / 2)
    length = min(counted.steps / max(1.0, float(counted.starts.sum())), 1000)
    return bool(new * length > 2 * tolerance * CURIOUS_SHARE * counted.steps / 2)


def _never_stops_paying(answer: Answer) -> bool:
    """Whether the reward per step in the long run is too far from 0 to be noise."""
    model = answer.model
    weights = answer.chain.stationary(model.table.start)[model.layout.state] * answer.probability
    noise = np.linalg.norm(weights * model.reward_size / np.sqrt(model.tries))
    return bool(abs(weights @ model.table.mean_reward) > 5 * noise and model.counted.steps >= FEWEST_STEPS)


def _error(answer: Answer, weights: Floats) -> float:
    """Twice the standard error of a policy's value, by the delta method, and all that untried pairs could add."""
    model = answer.model
    noise = np.linalg.norm(weights[model.layout.state] * answer.probability * answer.errors)
    unknown = answer.untried + model.layout.reduce(np.add, answer.probability * model.table.per_pair(model.lost))
    return 2 * float(noise) + float(weights @ unknown) * (np.ptp(answer.values.v) + np.ptp(model.table.mean_reward))


def _shortfall(answer: Answer, weights: Floats, seed: list[int], least: float, allowed: float, thorough: bool) -> float:
    """At `least` a part of the value's own error, since an answer that rests on luck also overrates its rivals."""
    regrets: list[float] = []
    trials = _regrets(answer, weights, seed)
    # Where few choices matter, the regret is mostly small and now and then large, so its mean is too hopeful.
    while (thorough or least <= allowed) and (regret := next(trials, None)) is not None:
        regrets.append(regret)
        least = max(least, regret / 1.5)
        if len(regrets) >= 4 and not allowed / 20 < least < 4 * allowed:  # more trials would not change the verdict
            break
    return max(least, sum(regrets) / max(1, len(regrets)))


def _regrets(answer: Answer, weights: Floats, seed: list[int]) -> Iterator[float]:
    """What the best policy gains over the answer, in tasks that the counts cannot tell from the real one.

    In such a task each pair pays its advantage, moved by its standard error times a normal draw. A state that was never
    acted in may be worth as much as the best. A pair can be exploited only about as often as it has been tried.
    """
    model, v, rng = answer.model, answer.values.v, np.random.default_rng(seed)
    layout, start, scale = model.layout, model.table.start, 1.0
    if answer.gamma == "average":
        start, scale = weights, 1 / max(1000, len(v))
        gamma = 1 - scale
    else:  # noise in a loop that pays nothing must not add up for ever
        gamma = answer.discount if answer.discount != 1 else 1 - 1 / max(50, 10 * weights.sum())
    advantage = answer.q - v[layout.state]
    if (gain := answer.values.gain) is not None and np.ptp(gain) > 0:
        advantage += (model.table.moves @ gain - gain[layout.state]) / scale
    unknown = v.max() + np.ptp(model.table.mean_reward) - v
    advantage += model.table.per_pair(model.lost) * unknown[layout.state]
    leaking = model.leaking(1 / (model.tries + 1), ends=True)
    visits = Chain.of(leaking, answer.probability).visits(start, gamma)
    # The leak cuts the policy's own path short too, and the steps that it takes away have their regret like the rest.
    scale = max(scale, weights.sum() / visits.sum())
    for _ in range(int(np.clip(50_000 // len(model.count), 1, 12))):
        noise = rng.standard_normal(len(advantage)) * answer.errors
        for reward in (advantage + noise, advantage - noise):
            best = best_policy(leaking.paying(reward), gamma, start=answer.chosen).v
            yield scale * max(0.0, float(start @ best - visits @ reward[answer.chosen]))
