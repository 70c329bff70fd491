"""What a leaf may do with one part of an action, and what that costs in each state."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.codes import Floats
from ...core.layout import Labels
from ...results.decision_tree import UpTo, action_scale
from .questions import Questions, rounded

MOST_CHOICES = 64  # that a leaf may take: the commonest
FEWEST_AMOUNTS = 5  # fewer numbers are likely to be mere codes, and a few plain leaves cover them anyway
MOST_QUANTITIES = 8  # from which an amount may be taken
LEVELS = 12  # for each of those
UP_TO_HANDICAP = 1.02  # a plain leaf is easier to read
TIE_BREAK = 0.01  # of the usual regret of the second best choice: the least that a wrong one costs


class LeafOptions(NamedTuple):
    options: list[int | UpTo]  # a choice's position, or a rule
    costs: Floats  # (states, options), weighted by the visits


def leaf_options(
    questions: Questions, choices: Labels, taken: NDArray[np.int64], regrets: Floats, weights: Floats
) -> LeafOptions:
    """`regrets` is `(states, choices)`, and the teacher has `taken` one in each state."""
    amounts, farthest = action_scale(choices)
    is_legal = np.isfinite(regrets)
    ranks = amounts.argsort().argsort()
    distances = np.minimum(np.abs(ranks - ranks[taken, None]), farthest)
    second_best = np.where(distances > 0, regrets, np.inf).min(axis=1)
    usual = weights @ np.where(np.isfinite(second_best), second_best, 0) / weights.sum()
    regrets = regrets + distances * (TIE_BREAK * usual or 1.0)
    every = np.arange(len(taken))

    def cost_of(wanted: Floats) -> Floats:
        """The tree takes the nearest legal choice."""
        distinct, which = np.unique(np.clip(wanted, amounts.min(), amounts.max()), return_inverse=True)
        apart = np.minimum(np.abs(amounts - distinct[:, None]), farthest)
        nearest = apart.argmin(axis=1)[which]
        barred = np.flatnonzero(~is_legal[every, nearest])
        nearest[barred] = np.where(is_legal[barred], apart[which[barred]], np.inf).argmin(axis=1)
        return weights * regrets[every, nearest]

    common = np.argsort(-np.bincount(taken, weights, len(choices)), kind="stable")[:MOST_CHOICES].tolist()
    is_ordered = math.isinf(farthest) and len(choices) >= FEWEST_AMOUNTS
    rules = _likely_rules(questions, amounts[taken], weights) if is_ordered else []
    costs = [cost_of(np.full(len(taken), amounts[at])) for at in common]
    costs += [UP_TO_HANDICAP * cost_of(rule.level - questions.numbers[rule.part]) for rule in rules]
    return LeafOptions([*common, *rules], np.column_stack(costs))


def _likely_rules(questions: Questions, amounts: Floats, weights: Floats) -> list[UpTo]:
    """The levels up to which the teacher most often brings each quantity, for the quantities where those are fewest."""
    by_quantity = []
    for part, values in questions.numbers.items():
        if np.isfinite(values).all() and np.ptp(values):
            reached = amounts + values
            levels, which = np.unique(rounded(reached, reached), return_inverse=True)
            shares = np.bincount(which, weights)
            common = np.argsort(-shares, kind="stable")[:LEVELS]
            is_sum = part >= len(questions.names)
            by_quantity.append((is_sum, shares[common].sum(), [UpTo(level, part) for level in levels[common].tolist()]))
    return [rule for *_, rules in sorted(by_quantity, reverse=True)[:MOST_QUANTITIES] for rule in rules]
