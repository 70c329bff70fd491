"""Actions of several parts, which are never listed.

An action's position is a number in mixed radix, with the last part fastest, as in `itertools.product`. A *choice* is
one label of one part. Choices are numbered across the parts laid end to end.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from .errors import TabrlError
from .layout import Labels, action_labels_in, plain

MOST_ACTIONS = 2**62  # so that a position, and a query about a choice beyond it, fit in 64 bits
MOST_LISTED = 100_000  # actions, beyond which nothing may go through them one by one

type LegalChoice = Callable[[Any, int, Any], Any]


class Product(Sequence[tuple[Any, ...]]):
    """Actions of several parts, for a `Simulator`. `step` gets a tuple, with one label from each part.

    Its cost follows the sum of the parts' sizes. It may hold up to 2**62 actions, and a table up to 100,000.

    Args:
        parts: Each is a range, or a list of labels.
        legal: `legal(state, part, choice)` says whether the part with this number may take the label `choice`, given
            what the learner sees.

    Raises:
        TabrlError: if there are no parts, or too many actions.

    Example:
        >>> orders = Product(range(5), ["road", "air"])
        >>> len(orders), orders[3]
        (10, (1, 'air'))
    """

    def __init__(self, *parts: Iterable[Any], legal: LegalChoice | None = None) -> None:
        if not parts:
            raise TabrlError("Product needs one part or more, as in Product(range(5), range(5)).")
        self.parts = tuple(itertools.starmap(_checked_part, enumerate(parts)))
        self.legal = legal
        if math.prod(self.sizes) > MOST_ACTIONS:
            raise _past_the_limit()

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.parts))

    def __len__(self) -> int:
        return math.prod(self.sizes)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return itertools.product(*self.parts)

    def __getitem__(self, position: Any) -> Any:
        rest = range(len(self))[position]
        if isinstance(rest, range):
            return [self[at] for at in rest]
        backwards = []
        for part in reversed(self.parts):
            rest, digit = divmod(rest, len(part))
            backwards.append(part[digit])
        return tuple(reversed(backwards))

    def __contains__(self, action: object) -> bool:
        return ProductLabels(self).find(action) >= 0

    def index(self, action: Any, start: int = 0, stop: int | None = None) -> int:
        position = ProductLabels(self).find(action)
        if position not in range(len(self))[start:stop]:
            raise ValueError(f"{action!r} is not in {self!r}")
        return position

    def count(self, action: Any) -> int:
        return int(action in self)

    def __repr__(self) -> str:
        return f"Product({', '.join(map(repr, self.parts))})"

    def choice(self, number: int) -> tuple[int, Any]:
        """The part that a choice belongs to, and its label."""
        for at, part in enumerate(self.parts):
            if number < len(part):
                return at, part[number]
            number -= len(part)
        raise IndexError("there is no such choice")


class ProductLabels(Labels):
    """The labels of a `Product`. They leave its `legal` behind, so that a result holds no code."""

    names: Product

    def __init__(self, product: Product) -> None:
        super().__init__(product if product.legal is None else Product(*product.parts))
        self.parts = tuple(map(Labels, product.parts))
        self.bins = None
        self.numbers = None

    def __eq__(self, other: object) -> bool:
        return self.parts == other.parts if isinstance(other, ProductLabels) else super().__eq__(other)

    @cached_property
    def part_sizes(self) -> tuple[int, ...]:
        return self.names.sizes

    @property
    def too_many_to_list(self) -> bool:
        return len(self) > MOST_LISTED

    @cached_property
    def has_records(self) -> bool:
        return any(part.has_records for part in self.parts)

    def find(self, label: object) -> int:
        label = plain(label)
        if not isinstance(label, tuple) or len(label) != len(self.parts):
            return -1
        position = 0
        for part, item in zip(self.parts, label, strict=True):
            if (digit := part.find(item)) < 0:
                return -1
            position = position * len(part) + digit
        return position


def _checked_part(number: int, part: Any) -> Sequence[Any]:
    if isinstance(part, range) and part[MOST_ACTIONS:]:  # too long even for `len`
        raise _past_the_limit()
    if isinstance(part, range) and part and part.step == 1:
        return part
    if isinstance(part, str) or not isinstance(part, Iterable):
        raise TabrlError(f"Part {number} of Product must be a range or a list of labels, not {part!r}.")
    if isinstance(part, Product):
        raise TabrlError(f"Part {number} of Product is itself a Product. Give all the parts to one Product.")
    return action_labels_in(part, f"Part {number} of Product")


def _past_the_limit() -> TabrlError:
    return TabrlError(
        "This Product has more than 2**62 actions, which is the limit. Make some choices in a later step."
    )
