"""Columns that were given no role, but whose contents show that ignoring them would give a wrong result.

A unit or a clock is used where that is safe. Where another meaning is possible, the user is asked.
"""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from ...core.codes import GOES_ON, Floats
from ...core.errors import TabrlError
from ...core.layout import Labels
from ..categorical import Indices, Integers, factorize, factorize_pairs, time_periods
from ..propensity_checks import calibration_z, readings
from .cells import parse_numbers
from .episodes import Transitions
from .table import SAMPLE_ROWS, Column, InputTable, sampled
from .times import parse_dates

MAX_ROWS = 100_000  # that are looked at
MIN_ROWS = 40
SIGNIFICANCE = 0.01
MIN_UNITS = 10
MIN_AGREEMENT = 0.8  # of the actions within a unit, as Cohen's kappa
MIN_COMPLETENESS = 0.7  # of a table of counts: its share of all the combinations of its columns' values
_PERIOD = re.compile(r"(?i)(hour|day|week|month|quarter|year|period|batch|wave)([\W_]?(id|no|num\w*|index))?")
_COUNT = re.compile(r"(?i)(.*[\W_])?(n|count|freq|frequency|weight)")
_DATE = re.compile(r".*\d.*[-/.:, ].*\d.*|\d{4}Q\d")


@dataclass(frozen=True)
class _Unnamed:
    """A sample of a column, with an entry for each sampled step."""

    position: int
    title: str
    codes: Indices  # which rise with the numbers or dates, if it holds those
    numbers: Floats | None
    is_date: bool

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.codes)

    @property
    def is_even(self) -> bool:
        """Whether its values recur, and about equally often."""
        usual = np.median(self.sizes)
        return bool(usual >= max(4, np.quantile(self.sizes, 0.9) / 2, self.sizes.max() / 4))

    @property
    def is_whole(self) -> bool:
        return self.numbers is not None and not (self.numbers % 1).any()


@dataclass(frozen=True)
class _Sample:
    state: Indices
    action: Indices
    reward: Floats
    episode: Integers

    def predicts(self, values: Indices, rows: Integers | slice = slice(None)) -> tuple[bool, bool]:
        """Whether the actions differ along `values` within a state, and whether the rewards do within a pair."""
        group = time_periods(values[rows], 8)
        action = self.action[rows]
        pair = factorize_pairs(self.state[rows], action)[2]
        common = np.argsort(-np.bincount(action))[:3]
        on_actions = any(_differs(action == one, group, self.state[rows]) for one in common)
        return on_actions, _differs(self.reward[rows], group, pair)


def find_unnamed(
    table: InputTable, wanted: Collection[str], steps: Transitions, rewards: Floats, actions: Labels, may_drift: bool
) -> dict[str, int]:
    """Return the position of a column that serves as the "unit", and of one that is the "time", if they are `wanted`.

    Raise an error about a column that may be a time, a weight or a probability. Drift is no fault, unless the
    log lacks probabilities and so `may_drift` unseen.
    """
    used = {
        at for role, found in table.header.columns.items() if role != "time" or "time" not in wanted for at in found
    }
    unused = [at for at, title in enumerate(table.header.titles) if title and at not in used]
    if not (unused and wanted):
        return {}
    n_rows = int(steps.table_row.max()) + 1
    stride = math.ceil(n_rows / MAX_ROWS)
    in_sample = sampled(n_rows, stride)
    chosen = np.flatnonzero(in_sample[steps.table_row] & ~np.isnan(rewards))
    if not len(chosen):
        return {}
    chosen = chosen[np.argsort(steps.table_row[chosen])]
    rows = (np.cumsum(in_sample) - 1)[steps.table_row[chosen]]
    fetched = table.sample(unused, stride).items()
    columns = list(filter(None, (_read(table, at, column, rows) for at, column in fetched)))
    episode = np.cumsum(np.append(False, steps.end[:-1] != GOES_ON))
    sample = _Sample(steps.state[chosen], steps.action[chosen], rewards[chosen], episode[chosen])
    one_step = episode[-1] == len(episode) - 1
    if "weight" in wanted and one_step and stride == 1:
        _check_counts(table, columns, sample)
    if len(chosen) < MIN_ROWS:
        return {}
    if "probability" in wanted and len(actions) == 2:
        _check_probabilities(table, columns, sample, actions)
    units = [column for column in columns if "unit" in wanted and _is_unit(column, sample)]
    unit = min(units, key=lambda column: len(column.sizes), default=None)
    found = {} if unit is None else {"unit": unit.position}
    if "time" in wanted:
        # One row of each unit, since only those are independent.
        independent = slice(None) if unit is None else np.unique(unit.codes, return_index=True)[1]
        others = [column for column in columns if all(column is not each for each in units) or _is_period(column)]
        if (clock := _find_clock(table, others, sample, independent, one_step and may_drift)) is not None:
            found["time"] = clock.position
    return found


def _read(table: InputTable, position: int, column: Column, rows: Integers) -> _Unnamed | None:
    """Return None for a column with blanks, which none of the roles allows, and for one with a single value."""
    if len(column.is_raw) <= rows[-1] or column.blank[rows].any():
        return None
    numbers = None
    top = column.head(SAMPLE_ROWS // 10)
    is_date = bool(top.raw.values) and all(_DATE.fullmatch(str(cell)) for cell in top.raw.values)
    if np.isfinite(parse_numbers(table, top)[~top.blank]).all():
        numbers = parse_numbers(table, column)[rows]
        is_date = bool(numbers.min() > 1e9) or column.is_date
    elif is_date and parse_dates(list(map(str, top.raw.values)))[1].all():
        (times, *_), known = parse_dates(list(map(str, column.raw.values)))
        numbers = column.merge(column.parsed, np.where(known, times, np.nan)[column.raw.codes])[rows]
    if numbers is None or not np.isfinite(numbers).all():
        numbers = None
        codes = column.merge(factorize(column.parsed)[1] + len(column.raw.values), column.raw.codes)[rows]
    codes = factorize(codes if numbers is None else numbers)[1]
    return _Unnamed(position, column.title, codes, numbers, is_date and numbers is not None) if codes.any() else None


def _differs(outcome: np.ndarray, group: Indices, stratum: Indices) -> bool:
    """Whether the mean of `outcome` differs between the groups, within strata, by a chi-square test."""
    from scipy.special import chdtrc

    residual = outcome - (np.bincount(stratum, outcome) / np.maximum(np.bincount(stratum), 1))[stratum]
    if not group.any() or residual.var() < 1e-24 * np.var(outcome) or not residual.any():
        return False
    statistic = np.sum(np.bincount(group, residual) ** 2 / np.bincount(group)) / residual.var()
    return bool(chdtrc(group.max(), statistic) < SIGNIFICANCE)


def _is_unit(column: _Unnamed, sample: _Sample) -> bool:
    """Whether the column has many values, each of which recurs in episodes that nearly all start with one action."""
    first = np.unique(sample.episode, return_index=True)[1]
    n_actions = int(sample.action.max()) + 1
    is_fine = len(column.sizes) >= max(MIN_UNITS, 3 * n_actions) and column.sizes.max() <= len(column.codes) / 5
    in_episodes = len(factorize_pairs(sample.episode, column.codes)[0]) == len(first)
    if not (is_fine and in_episodes and (column.numbers is None or column.is_whole)):
        return False
    action = sample.action[first]
    unit_of, _, cell = factorize_pairs(column.codes[first], action)
    sizes = np.bincount(column.codes[first])
    disagreement = len(first) - np.sum(np.bincount(cell) ** 2 / sizes[unit_of])
    by_chance = (len(first) - len(sizes)) * (1 - np.sum((np.bincount(action) / len(first)) ** 2))
    return bool(by_chance >= MIN_UNITS and disagreement <= (1 - MIN_AGREEMENT) * by_chance)


def _is_period(column: _Unnamed) -> bool:
    return column.numbers is not None and bool(_PERIOD.fullmatch(column.title))


def _find_clock(
    table: InputTable, columns: list[_Unnamed], sample: _Sample, rows: Integers | slice, may_ask: bool
) -> _Unnamed | None:
    """Return the finest column that is plainly a time. Raise an error if one that could be a time is a confounder.

    A clock's values are about equally common, which those of an outcome seldom are. Adjusting for an outcome would be
    wrong, so a column is used unasked only if its name agrees, or if the rows are in its order.
    """
    for column in sorted(columns, key=lambda column: (not _is_period(column), -len(column.sizes))):
        n_values = len(column.sizes)
        is_named = _is_period(column)
        is_ordered = bool((np.diff(column.codes) >= 0).all())
        if is_named and (column.is_even or is_ordered):
            return column
        if not (is_named or column.is_date or (column.is_whole and column.is_even and n_values >= 4)):
            continue
        on_actions, on_rewards = sample.predicts(column.codes, rows)
        if on_actions and is_ordered:
            return column
        if on_actions and on_rewards and may_ask and (is_named or column.is_date or n_values >= 8):
            raise TabrlError(
                f'{table.name}: both the actions and the rewards change with column "{column.title}". If it says when '
                f'each action was taken, give time="{column.title}". If it was known beforehand, add it to state=. If '
                "it is an outcome, give time=False."
            )
    return None


def _check_counts(table: InputTable, columns: list[_Unnamed], sample: _Sample) -> None:
    """Ask about a column of counts in a table that lists each combination of its other columns once."""
    n = len(sample.action)
    pair = [factorize(sample.state)[1], factorize(sample.action)[1]]
    outcome = factorize(sample.reward)[1]

    def lists_each_once(keys: list[Indices], completeness: float = MIN_COMPLETENESS) -> bool:
        combinations = math.prod(float(key.max()) + 1 for key in keys)
        joint = reduce(lambda first, second: factorize_pairs(first, second)[2], keys)
        return joint.max() + 1 == n >= completeness * combinations

    for column in columns:
        counts = column.numbers
        if counts is None or not column.is_whole or counts.min() < 0 or column.is_date or (np.diff(counts) == 1).all():
            continue
        is_named = bool(_COUNT.fullmatch(column.title))
        others = [other.codes for other in columns if other is not column and len(other.sizes) < n]
        by_outcome = 2 * outcome.max() < n and (
            lists_each_once([*pair, outcome])
            or lists_each_once([*pair, outcome, *others], MIN_COMPLETENESS / (10 if is_named else 1))
        )
        size = counts.mean() * (5 if is_named else 1)
        if (by_outcome and size >= 10) or (size >= 100 and lists_each_once(pair)):
            raise TabrlError(
                f'{table.name} lists each case once, and column "{column.title}" may count how often it occurred. If '
                f'so, give weight="{column.title}", with a row for each outcome. If not, give weight=False.'
            )


def _check_probabilities(table: InputTable, columns: list[_Unnamed], sample: _Sample, actions: Labels) -> None:
    """Ask about a column that is calibrated as a probability, and that shows a confounder which the state lacks."""
    for column in columns:
        if column.numbers is None or not 0 < column.numbers.min() <= column.numbers.max() < 1:
            continue
        for of, reading in zip(("taken", *actions), readings(column.numbers, sample.action), strict=True):
            of_first = factorize(np.where(sample.action == 0, reading, 1 - reading).round(12))[1]
            if calibration_z(reading, None) < 3 and all(sample.predicts(of_first)):
                raise TabrlError(
                    f'{table.name}: column "{column.title}" seems to hold the logging policy\'s probabilities, which '
                    f'depend on more than the state. If so, give probability="{column.title}" and '
                    f'probability_of="{of}". If not, give probability=False.'
                )
