"""The settings that a study compares: how they are listed, and what tells them apart."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

from ..algorithms import Algorithm, Batch, as_algorithm
from ..algorithms.user_rule import value_text
from ..core import checks
from ..core.errors import TabrlError
from ..core.layout import plain

MOST_SETTINGS = 100_000
_FRACTION = re.compile(r"(?<![\w.])\d+\.\d+(e[+-]?\d+)?")


def grid(algorithms: Any, **options: Any) -> list[Algorithm]:
    """Every combination of some options, with the last changing fastest. Grids are lists, so `+` joins them.

    Args:
        algorithms: a class such as `Sarsa`, an algorithm whose other options are kept, or a list of those.
        **options: each a list or one value. An algorithm takes those that it has.

    Returns:
        A list of algorithms, with one for each combination.

    Raises:
        TabrlError: if no algorithm has one of the options, a list is empty, or a value is invalid.

    Example:
        settings = tabrl.grid([tabrl.Sarsa, tabrl.QLearning], alpha=[0.1, 0.5], epsilon=0.1)
    """
    bases = [_checked(base() if isinstance(base, type) else base) for base in _listed(algorithms)]
    listed = {
        name: [plain(value) for value in _listed(values)] for name, values in options.items() if name != "features"
    }
    if "features" in options:  # a matrix is one value
        listed["features"] = given if isinstance(given := options["features"], list) else [given]
    known = list(dict.fromkeys(field.name for base in bases for field in fields(base)))
    for name, values in listed.items():
        if name not in known:
            raise TabrlError(f"No algorithm in this grid has the option {name!r}. Choose from {', '.join(known)}.")
        if not values:
            raise TabrlError(f"{name} lists no values.")
    checks.count("The number of settings", len(bases) * math.prod(map(len, listed.values())), 1, MOST_SETTINGS)
    settings = []
    for base in bases:
        own = {name: values for name, values in listed.items() if name in {field.name for field in fields(base)}}
        settings += [
            replace(base, **dict(zip(own, values, strict=True))) for values in itertools.product(*own.values())
        ]
    return settings


def labelled(given: Any) -> tuple[list[str], list[Algorithm]]:
    """The labels and algorithms of one algorithm, a list of them, or a dict of them by label."""
    algorithms = [_checked(one) for one in (given.values() if isinstance(given, Mapping) else _listed(given))]
    checks.count("The number of settings", len(algorithms), 1, MOST_SETTINGS)
    return list(map(str, given)) if isinstance(given, Mapping) else names(algorithms), algorithms


def chosen_options(algorithms: Sequence[Any], always: Sequence[str] = ("alpha",)) -> list[str]:
    """The options that some setting has moved from their default."""
    moved = (field.name for one in algorithms for field in fields(one) if getattr(one, field.name) != field.default)
    return list(dict.fromkeys([*always, *moved]))


def varied_options(algorithms: Sequence[Algorithm]) -> list[str]:
    return [name for name in chosen_options(algorithms) if len(_values(algorithms, name)) > 1]


def names(algorithms: Sequence[Algorithm], without: str = "") -> list[str]:
    """Short labels, which show only what differs between the settings, to as few digits as tell them apart."""
    varied = [name for name in varied_options(algorithms) if name != without]
    kinds = {type(one) for one in algorithms}
    moved = {kind: chosen_options([one for one in algorithms if type(one) is kind], ()) for kind in kinds}

    def name(algorithm: Algorithm) -> str:
        values = ((option, getattr(algorithm, option)) for option in varied if option in moved[type(algorithm)])
        options = ", ".join(f"{option}={value_text(value)}" for option, value in values if value is not None)
        kind = type(algorithm).__name__
        return kind if not options else options if len(kinds) == 1 else f"{kind}({options})"

    exact = list(map(name, algorithms))
    roundings = ([_rounded(label, digits) for label in exact] for digits in range(4, 16))
    return next((labels for labels in roundings if len(set(labels)) == len(set(exact))), exact)


def _rounded(label: str, digits: int) -> str:
    return _FRACTION.sub(lambda number: f"{float(format(float(number[0]), f'.{digits}g')):.15g}", label)


def _values(algorithms: Sequence[Algorithm], option: str) -> set[Any]:
    return {getattr(one, option) for one in algorithms if hasattr(one, option)}


def _listed(values: Any) -> list[Any]:
    several = isinstance(values, Iterable) and not isinstance(values, str | Mapping) and getattr(values, "ndim", 1) > 0
    return list(itertools.islice(values, MOST_SETTINGS + 1)) if several else [values]


def _checked(algorithm: Any) -> Any:
    if isinstance(algorithm, Batch):
        raise TabrlError("Batch solves a log at once, so it has no runs to compare. Use it in train or predict.")
    if not is_dataclass(as_algorithm(algorithm)):
        raise TabrlError(f"{type(algorithm).__name__} must be a frozen dataclass, whose fields are its options.")
    return algorithm
