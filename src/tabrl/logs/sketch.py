"""Detection of data leakage: a small sketch of a log, which shows whether another log shares rows with it.

Independent logs also have identical rows, so row hashes cannot show this. The sketch is a bottom-k sample of the counts
of (state, action, outcome). Logs that share rows have counts that are too similar, which the lower tail of a chi-square
test detects.

Rounding, rescaling or shifting the rewards changes every outcome. That case is detected from the sequence of steps and
the signs of the centred rewards.
"""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.layout import Labels, Layout
from .categorical import Indices, Integers, factorize_pairs
from .covariates import Covariate

MAX_PAIRS = 1000
MIN_OUTCOMES = 256
MAX_OUTCOMES = 2000
FALSE_ALARM_RATE = 1e-4  # the probability of reporting an overlap between independent logs
MAX_SIGNS = 8192  # how many reward signs a sketch stores
MIN_SIGNS = 100
type Hashes = NDArray[np.uint32]


@dataclass(frozen=True)
class HashedSteps:
    """A log's steps, with state-action pairs and next states hashed by label so that logs can be compared."""

    pair: Indices
    pair_key: Hashes  # the hash of each pair
    reward: NDArray[np.float64]
    next_key: Hashes  # the hash of each state, followed by 0 for termination
    next_row: Indices  # -1 where the step terminated
    context: Hashes | None = None  # the hash of each step's covariates

    @classmethod
    def of(cls, layout: Layout, pair: Indices, reward: NDArray[np.float64], next_row: Indices) -> HashedSteps:
        states = _label_hashes(layout.states)
        actions = _label_hashes(layout.actions)
        return cls(
            pair, _combine_hashes(states[layout.state], actions[layout.action]), reward, np.append(states, 0), next_row
        )

    @classmethod
    def of_covariates(
        cls, covariates: Sequence[Covariate], actions: Labels, action: Indices, reward: NDArray[np.float64]
    ) -> HashedSteps:
        """Treat each action as a pair, and the raw covariates of its rows as a part of their outcomes."""
        key = np.zeros(len(action), np.uint32)
        for covariate in covariates:
            if covariate.levels is None:
                own = _number_hashes(np.nan_to_num(covariate.values, nan=np.inf))
            else:
                own = _label_hashes(Labels([*covariate.levels, None]))[
                    np.nan_to_num(covariate.values, nan=-1).astype(int)
                ]
            key = _combine_hashes(key, own)
        return cls(action, _label_hashes(actions), reward, np.zeros(1, np.uint32), np.full(len(key), -1, np.int32), key)

    def outcomes(self, chosen: NDArray[np.bool_], rows: slice) -> tuple[Indices, Hashes]:
        """Return the pair and the outcome's hash for each of `rows` whose pair is `chosen`."""
        steps = np.flatnonzero(chosen[self.pair[rows]]) + (rows.start or 0)
        pair = self.pair[steps]
        paid = _combine_hashes(self.pair_key[pair], _number_hashes(self.reward[steps]))
        return pair, _combine_hashes(paid, self._rest(steps))

    def _rest(self, steps: Integers | slice) -> Hashes:
        return self.next_key[self.next_row[steps]] if self.context is None else self.context[steps]

    def sequence_hash(self) -> int:
        """Return a hash of the sequence of states, actions and next states. Rewards are left out."""
        return zlib.crc32(_combine_hashes(self.pair_key[self.pair], self._rest(slice(None))).data)

    def reward_signs(self) -> tuple[Indices, NDArray[np.bool_]]:
        """Group a sample of steps by pair and next state. Return the groups, and which rewards are above their mean."""
        last = np.searchsorted(np.cumsum(np.bincount(self.pair)), MAX_SIGNS)
        steps = np.flatnonzero(self.pair <= last)[:MAX_SIGNS]
        group = factorize_pairs(self.pair[steps], self.next_row[steps] + 1)[2]
        return group, _centred(self.reward[steps], group) > 0


def digest(steps: HashedSteps) -> str:
    """Return the sketch as text. It counts the pairs with the lowest hashes, and their outcomes with the lowest."""
    visits = np.bincount(steps.pair, minlength=len(steps.pair_key))
    repeated = np.flatnonzero(visits > 1)
    pairs = repeated[steps.pair_key[repeated] <= _bottom_k_threshold(steps.pair_key[repeated], MAX_PAIRS)]
    chosen = np.zeros(len(visits), bool)
    chosen[pairs] = True
    _, outcome = steps.outcomes(chosen, slice(None))
    threshold = _bottom_k_threshold(outcome, int(np.clip(2 * len(pairs), MIN_OUTCOMES, MAX_OUTCOMES)))
    keys, counts = np.unique(outcome[outcome <= threshold], return_counts=True)
    columns: list[ArrayLike] = [
        [len(steps.pair), threshold, len(pairs)],
        steps.pair_key[pairs],
        visits[pairs],
        keys,
        counts,
    ]
    count_data = np.concatenate(columns).astype("<u4")
    signs = np.packbits(steps.reward_signs()[1])
    return f"{_encode(count_data)} {steps.sequence_hash()} {_encode(signs)}"


def overlaps(steps: HashedSteps, other: str) -> bool:
    """Whether `steps` share rows with the log whose digest is `other`."""
    count_data, *in_order = other.split()
    return _counts_agree(steps, np.frombuffer(_decode(count_data), "<u4").astype(np.int64)) or _reward_signs_agree(
        steps, *in_order
    )


def _reward_signs_agree(steps: HashedSteps, order: str = "", signs: str = "") -> bool:
    """Whether the logs have the same sequence of steps and correlated reward signs.

    The sequence alone is not enough, because two independent trials may share a design.
    """
    if order != str(steps.sequence_hash()):
        return False
    group, above_mean = steps.reward_signs()
    ours, theirs = (
        _centred(one, group)
        for one in (above_mean, np.unpackbits(np.frombuffer(_decode(signs), np.uint8), count=len(group)))
    )
    correlated = (ours @ theirs) ** 2 > 0.25 * (ours @ ours) * (theirs @ theirs)
    return bool(correlated and np.count_nonzero(ours) >= MIN_SIGNS)


def _centred(values: NDArray[np.float64 | np.uint8 | np.bool_], group: Indices) -> NDArray[np.float64]:
    return values - (np.bincount(group, values) / np.bincount(group))[group]


def _counts_agree(steps: HashedSteps, numbers: NDArray[np.int64]) -> bool:
    """Whether the outcome counts are too similar. A longer log is also tested by its first and last rows alone."""
    size, threshold, n_pairs = numbers[:3].tolist()
    pair_keys, pair_counts = np.split(numbers[3 : 3 + 2 * n_pairs], 2)
    outcome_keys, outcome_counts = np.split(numbers[3 + 2 * n_pairs :], 2)
    their_visits = _lookup_counts(steps.pair_key, pair_keys, pair_counts)
    n = len(steps.pair)
    for rows in [slice(None)] if n <= size else [slice(None), slice(size), slice(n - size, n)]:
        pair, outcome = steps.outcomes(their_visits > 0, rows)
        kept = outcome <= threshold
        keys, first, ours = np.unique(outcome[kept], return_index=True, return_counts=True)
        theirs = _lookup_counts(keys, outcome_keys, outcome_counts)
        pair_of = pair[kept][first]
        if (
            _too_similar_p_value(pair_of, ours, theirs, np.bincount(pair)[pair_of], their_visits[pair_of])
            < FALSE_ALARM_RATE
        ):
            return True
    return False


def _too_similar_p_value(
    pair: Integers, ours: Integers, theirs: Integers, our_visits: Integers, their_visits: Integers
) -> float:
    """Return the probability that independent logs would have outcome counts at least this similar.

    Given an outcome's total count and its pair's visits, our count is hypergeometric. It is truncated at zero, since
    only outcomes that occur in our log are listed. The statistic is matched by moments to a scaled chi-square.
    """
    from scipy.special import chdtr, gammaln

    count: Integers = ours + theirs
    visits: Integers = our_visits + their_visits
    informative = (count > 1) & (visits - count > 1)
    pair, ours, count, visits, others = (column[informative] for column in (pair, ours, count, visits, their_visits))
    share = 1 - others / visits
    variance = count * share * (1 - share) * (visits - count) / (visits - 1)
    log_p_zero = gammaln(others + 1) - gammaln(np.maximum(others - count, 0) + 1)
    log_p_zero -= gammaln(visits + 1) - gammaln(visits - count + 1)
    p_zero = np.where(count <= others, np.exp(np.minimum(log_p_zero, 0)), 0)
    term_at_zero = (count * share) ** 2 / variance
    mean = (1 - p_zero * term_at_zero) / (1 - p_zero)
    kurtosis = 3 + (1 - 6 * share * (1 - share)) / (np.minimum(count, visits - count) * share * (1 - share))
    statistic_variance = np.maximum((kurtosis - p_zero * term_at_zero**2) / (1 - p_zero) - mean**2, 0)
    odds = count / (visits - count)
    statistic_variance = statistic_variance @ (
        1 + odds * (np.bincount(pair, odds)[pair] - odds)
    )  # The counts of one pair's outcomes are correlated.
    if statistic_variance <= 0 or (scale := 2 * mean.sum() / statistic_variance) <= 0:
        return 1.0
    # The second term is a continuity correction, since integer counts often match exactly.
    statistic = np.sum((ours - count * share) ** 2 / variance) + np.min(0.25 / variance)
    return float(chdtr(scale * mean.sum(), scale * statistic))


def _encode(numbers: Integers) -> str:
    return base64.b64encode(zlib.compress(numbers.tobytes())).decode()


def _decode(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))


def _label_hashes(labels: Labels) -> Hashes:
    return np.fromiter((zlib.crc32(str(label).encode(errors="replace")) for label in labels), np.uint32, len(labels))


def _number_hashes(numbers: NDArray[np.float64]) -> Hashes:
    return (np.clip(numbers, -1e38, 1e38).astype(np.float32) + np.float32(0)).view(np.uint32)  # no -0.0


def _combine_hashes(first: Integers, second: Integers) -> Hashes:
    """Mix two arrays of hashes into one, by multiplication and xorshift."""
    both = first.astype(np.uint64) << np.uint64(32)
    both |= second.astype(np.uint64)
    for _ in range(2):
        both *= np.uint64(0x9E3779B97F4A7C15)
        both ^= both >> np.uint64(32)
    return both.astype(np.uint32)


def _bottom_k_threshold(keys: Hashes, n: int) -> int:
    """Return the `n`th lowest distinct key, or the largest possible hash if there are no more than `n`."""
    ordered = np.sort(keys)
    different = ordered[np.flatnonzero(ordered[1:] != ordered[:-1])]
    return int(different[n - 1]) if len(different) >= n else 2**32 - 1


def _lookup_counts(keys: Hashes, known: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """The count of each key, or 0 if it is not `known`."""
    order = np.argsort(known)
    at = np.searchsorted(known[order], keys)
    return np.where(np.append(known[order], -1)[at] == keys, np.append(counts[order], 0)[at], 0)
