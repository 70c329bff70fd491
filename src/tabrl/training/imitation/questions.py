"""What a tree may ask about a state: its parts and some sums of them, each against thresholds or labels."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.codes import Floats
from ...core.records import is_number
from ...results.decision_tree import Split, Sum

QUESTIONS = 400  # in all, which the quantities share
FEWEST_THRESHOLDS = 8  # of a quantity, if it has so many values
MOST_LABELS = 30  # of a part, the commonest of which may be asked about
MOST_ADDED = 4  # named parts, in a sum that spells each out


class Questions:
    """`answers` has a row for each state and a column for each of the `splits`."""

    def __init__(self, names: Sequence[str], rows: Sequence[Sequence[Any]], weights: Floats, has_time: bool) -> None:
        self.names = tuple(names)
        columns = list(zip(*rows, strict=True))
        self.numbers = {at: np.array(x, float) for at, x in enumerate(columns) if all(map(is_number, x))}
        self.sums = sums_of({at: names[at] for at in self.numbers if at or not has_time})
        with np.errstate(invalid="ignore"):
            for at, one in enumerate(self.sums, len(names)):
                self.numbers[at] = np.sum([self.numbers[part] for part in one.parts], axis=0)
        most = max(FEWEST_THRESHOLDS, QUESTIONS // max(1, len(self.numbers)))
        asked: list[tuple[Split, Any]] = []
        for at, values in self.numbers.items():
            asked += [(Split(at, edge), values < edge) for edge in _thresholds(values, weights, most)]
        for at, labels in enumerate(columns):
            if at not in self.numbers:
                common = [label for label, _ in Counter(labels).most_common(MOST_LABELS)]
                asked += [(Split(at, None, label), [one == label for one in labels]) for label in common]
        self.splits = [split for split, _ in asked]
        self.answers = np.array([answers for _, answers in asked], bool).reshape(len(asked), len(rows)).T.copy()


def sums_of(names: dict[int, str]) -> tuple[Sum, ...]:
    """Of each list, alone and with each single number, and of all of a few. `names` are those of the numbers."""
    entries = defaultdict(list)
    for at, name in names.items():
        if entry := re.fullmatch(r"(.+)_\d+", name):
            entries[entry[1]].append(at)
    # A plain tuple that holds a list, as in (stock, [orders]), is not a list itself.
    lists = [
        Sum(f"sum({name})", tuple(parts))
        for name, parts in entries.items()
        if len(parts) > 1 and not any(other.startswith(f"{name}_") for other in entries)
    ]
    singles = [Sum(name, (at,)) for at, name in names.items() if not any(at in one.parts for one in lists)]
    groups = [[single, one] for one in lists for single in singles[:MOST_ADDED]]
    if 1 < len(everything := singles + lists) <= MOST_ADDED and everything not in groups:
        groups.append(everything)
    joined = [
        Sum(" + ".join(one.name for one in group), tuple(at for one in group for at in one.parts)) for group in groups
    ]
    return (*lists, *joined)


def _thresholds(values: Floats, weights: Floats, most: int) -> list[float]:
    """Each value but the least if they are few. Else half follow the visits, and half the spread of the values."""
    is_finite = np.isfinite(values)
    values = values[is_finite]
    distinct = np.unique(values)
    edges = distinct[1:]
    if len(edges) > most:
        shares = np.linspace(0, 1, most // 2 + 2)[1:-1]
        by_visits = np.quantile(values, shares, weights=weights[is_finite], method="inverted_cdf")
        edges = rounded(np.append(by_visits, np.quantile(distinct, shares, method="lower")), values)
    return np.unique(edges).tolist()


def rounded(numbers: Floats, values: Floats) -> Floats:
    """To about a hundredth of the spread of `values`, so that people can read them."""
    low, high = np.quantile(values, [0.25, 0.75])
    if high == low or not (values % 1).any():
        return numbers
    return np.round(numbers, 2 - math.floor(math.log10(high - low) + 0.3)) + 0.0  # which has no negative zero
