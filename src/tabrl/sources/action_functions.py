"""Functions of an action's position: its label, and whether it is legal. They are closures, so that they compile.

The parts of a `Product` may hold labels of different types, which compiled code cannot loop over. So each part has a
function of its own, and these are joined in a balanced tree.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from ..core.product import LegalChoice, Product

type Legal = Callable[[Any, Any], Any]


def itself(state: Any) -> Any:
    return state


def first_player(state: Any) -> int:
    return 0


def any_action(state: Any, action: Any) -> bool:
    return True


def label_by_position(labels: Sequence[Any]) -> Callable[[int], Any]:
    if isinstance(labels, Product):
        return _tuple_by_position(labels.parts)
    if not isinstance(labels, range):
        return lambda position: labels[position]
    start = labels.start
    return (lambda position: start + position) if start else itself


def _tuple_by_position(parts: Sequence[Sequence[Any]]) -> Callable[[int], Any]:
    if len(parts) == 1:
        label_of = label_by_position(parts[0])
        return lambda position: (label_of(position),)
    half = len(parts) // 2
    first = _tuple_by_position(parts[:half])
    last = _tuple_by_position(parts[half:])
    radix = math.prod(map(len, parts[half:]))
    return lambda position: first(position // radix) + last(position % radix)


def legal_by_position(simulator: Any) -> Legal:
    """`(observation, position) -> bool`, by both kinds of legality. Position `n_actions + c` asks about choice c."""
    n_actions = simulator.n_actions
    actions = simulator.action_labels.names
    legal = simulator.legal
    label_of = label_by_position(actions)
    allows = any_action if legal is None else lambda seen, at: at >= n_actions or bool(legal(seen, label_of(at)))
    if simulator.legal_choice is None:
        return allows
    allows_choice = _legal_by_choice(simulator.legal_choice, actions.parts, 0)
    sizes = actions.sizes
    firsts = tuple(itertools.accumulate(sizes, initial=0))
    strides = tuple(math.prod(sizes[part + 1 :]) for part in range(len(sizes)))

    def is_legal(seen: Any, position: int) -> bool:
        if position >= n_actions:
            return allows_choice(seen, position - n_actions)
        for part in range(len(sizes)):
            if not allows_choice(seen, firsts[part] + position // strides[part] % sizes[part]):
                return False
        return allows(seen, position)

    return is_legal


def _legal_by_choice(legal: LegalChoice, parts: Sequence[Sequence[Any]], number: int) -> Legal:
    """`(observation, choice) -> bool`, for some parts of which the first has this `number`."""
    if len(parts) == 1:
        label_of = label_by_position(parts[0])
        return lambda seen, choice: bool(legal(seen, number, label_of(choice)))
    half = len(parts) // 2
    first = _legal_by_choice(legal, parts[:half], number)
    last = _legal_by_choice(legal, parts[half:], number + half)
    middle = sum(map(len, parts[:half]))
    return lambda seen, choice: first(seen, choice) if choice < middle else last(seen, choice - middle)


def legal_by_label(simulator: Any) -> Legal:
    """`(observation, label) -> bool`. It is false too for a label that is no action."""
    actions = simulator.actions
    legal = simulator.legal or any_action
    if not isinstance(actions, Product):
        return lambda seen, action: action in actions and bool(legal(seen, action))
    n_parts = len(actions.parts)
    allows = _legal_by_items(actions.legal or _any_choice, actions.parts, 0)
    return lambda seen, action: len(action) == n_parts and allows(seen, action) and bool(legal(seen, action))


def _legal_by_items(legal: LegalChoice, parts: Sequence[Sequence[Any]], number: int) -> Legal:
    if len(parts) == 1:
        labels = parts[0]
        return lambda seen, action: action[number] in labels and bool(legal(seen, number, action[number]))
    half = len(parts) // 2
    first = _legal_by_items(legal, parts[:half], number)
    last = _legal_by_items(legal, parts[half:], number + half)
    return lambda seen, action: first(seen, action) and last(seen, action)


def _any_choice(state: Any, part: int, choice: Any) -> bool:
    return True


def describe_query(simulator: Any, seen: Any, position: int) -> str:
    """The call of the user's code in which `legal_by_position` raises an error, for a note on it."""
    product = simulator.actions if simulator.legal_choice is not None else None
    if product is None:
        asked = []
    elif position >= len(product):
        asked = [product.choice(position - len(product))]
    else:
        asked = list(enumerate(product[position]))
    for part, label in asked:
        try:
            bool(simulator.legal_choice(seen, part, label))
        except Exception:
            return f"legal({seen!r}, {part}, {label!r}), of its Product"
    return f"legal({seen!r}, {simulator.action_labels[position]!r})"
