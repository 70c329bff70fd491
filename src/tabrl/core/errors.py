"""The exceptions that tabrl raises on purpose."""

import traceback
from types import FrameType
from typing import Any


class TabrlError(ValueError):
    """A mistake in what was asked for. The message says what was wrong, where, and what to do.

    Example:
        try:
            tabrl.train("Taxi-v4", gamma=2)
        except tabrl.TabrlError as error:
            print(error)
    """


class InfiniteValueError(TabrlError):
    """The value asked for is not a finite number.

    Example:
        try:
            tabrl.solve("access_control", gamma=1)
        except tabrl.InfiniteValueError as error:
            print(error)
    """


class StatesNeverRepeat(TabrlError):
    """A table was asked for, and each step brings a new state."""


class StatesNotNumeric(TabrlError):
    """A network was asked for, and a state cannot be made its input."""


class RateError(TabrlError):
    """A step size, or another rate, is out of range in a way that only the task or the run shows."""


class DivergedError(TabrlError):
    """Learning produced values that no policy could have.

    Example:
        try:
            tabrl.predict("random_walk", "uniform", tabrl.TD(alpha=1, lam=1, trace="accumulating"))
        except tabrl.DivergedError as error:
            print(error)
    """


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped the work. `result` holds what had been learned by then.

    Args:
        result: a `Result`, or a `Study`.

    Example:
        try:
            result = tabrl.train("Taxi-v4", tabrl.QLearning(), steps=10**12)
        except tabrl.Interrupted as stopped:
            result = stopped.result
    """

    def __init__(self, result: object) -> None:
        super().__init__("stopped early; this exception's .result holds what was learned")
        self.result = result


class LocationNote(str):
    """A note on an exception that says which call of the user's own code raised it."""


def partial_result(error: BaseException) -> Any:
    """What had been learned when `error` stopped the work, or None."""
    return getattr(error, "result", None)


def innermost_frame(error: BaseException) -> FrameType:
    """The frame that raised `error`. Under Python 3.15, `extract_tb` warns about a user's file that `runpy` ran."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame


class ConvergenceWarning(UserWarning):
    """A call with no algorithm and no budget ended before it converged.

    Example:
        warnings.simplefilter("error", tabrl.ConvergenceWarning)
    """
