"""Counts the work of the exact solvers, so that a caller can bound it without looking at the clock.

A unit is about one multiplication and addition with a sparse matrix's entry.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass


class WorkLimitError(Exception):
    """A solver has passed the limit that `limited_work` set."""


@dataclass
class Meter:
    limit: float
    spent: float = 0.0


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


@contextlib.contextmanager
def limited_work(meter: Meter) -> Iterator[None]:
    with _meter.set(meter):
        yield


def spend(work: float) -> None:
    if (meter := _meter.get()) is not None:
        meter.spent += work
        if meter.spent > meter.limit:
            raise WorkLimitError
