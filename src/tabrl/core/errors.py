"""The exceptions that tabrl raises on purpose."""

from typing import Any


class TabrlError(ValueError):
    """A mistake in what was asked for. The message says what was wrong, where, and what to do."""


class InfiniteValueError(TabrlError):
    """The value asked for is not a finite number."""


class DivergedError(TabrlError):
    """Learning produced values that no policy could have."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped the work. `result` holds what had been learned by then."""

    def __init__(self, result: Any) -> None:
        super().__init__("stopped early; this exception's .result holds what was learned")
        self.result = result


class ConvergenceWarning(UserWarning):
    """A call with no algorithm and no budget ended before it converged."""
