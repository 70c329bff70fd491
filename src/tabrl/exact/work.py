"""Counts the work of the exact solvers, so that a caller can bound or pause it without looking at the clock.

A unit is about one multiplication and addition with a sparse matrix's entry.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass


class WorkLimitError(Exception):
    """A solver has passed the limit that `limited_work` set."""


@dataclass
class Meter:
    limit: float
    spent: float = 0.0


@dataclass
class _Pauses:
    interval: float
    call: Callable[[], None]
    spent: float = 0.0  # since the last


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)
_pauses: ContextVar[_Pauses | None] = ContextVar("pauses", default=None)


@contextlib.contextmanager
def limited_work(meter: Meter) -> Iterator[None]:
    with _meter.set(meter):
        yield


@contextlib.contextmanager
def pausing(interval: float, call: Callable[[], None]) -> Iterator[None]:
    """Make the `call` after each `interval` of work. Its own work does not count, and it may raise to stop a solver."""
    with _pauses.set(_Pauses(interval, call)):
        yield


def spend(work: float) -> None:
    if (pauses := _pauses.get()) is not None:
        pauses.spent += work
        if pauses.spent >= pauses.interval:
            pauses.spent = 0.0
            with _meter.set(None), _pauses.set(None):
                pauses.call()
    if (meter := _meter.get()) is not None:
        meter.spent += work
        if meter.spent > meter.limit:
            raise WorkLimitError
