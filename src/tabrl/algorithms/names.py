"""Algorithms by name: on the command line, and in saved files."""

from dataclasses import fields
from typing import Any

from . import schedules
from .base import UCB, Softmax
from .model_based import Batch, DynaQ, PrioritizedSweeping
from .temporal_difference import TD, DoubleQLearning, ExpectedSarsa, QLearning, Sarsa
from .whole_returns import GLIE, MonteCarlo

ALGORITHMS: dict[str, type] = {
    "q-learning": QLearning,
    "sarsa": Sarsa,
    "expected-sarsa": ExpectedSarsa,
    "double-q-learning": DoubleQLearning,
    "dyna-q": DynaQ,
    "prioritized-sweeping": PrioritizedSweeping,
    "monte-carlo": MonteCarlo,
    "glie": GLIE,
    "td": TD,
    "batch": Batch,
}
_BY_CLASS_NAME = {kind.__name__: kind for kind in (*ALGORITHMS.values(), Softmax, UCB, *schedules.Schedule.__args__)}


def pack(setting: Any) -> Any:
    """An algorithm, or one of its options, as JSON."""
    for kind in type(setting).__mro__:
        if kind in _BY_CLASS_NAME.values():
            return {"type": kind.__name__} | {field.name: pack(getattr(setting, field.name)) for field in fields(kind)}
    return setting.item() if hasattr(setting, "item") else setting


def unpack(packed: Any) -> Any:
    if not isinstance(packed, dict):
        return packed
    return _BY_CLASS_NAME[packed["type"]](**{name: unpack(value) for name, value in packed.items() if name != "type"})
