"""Checks on single settings, so that every call words the same mistake in the same way."""

import math
import numbers
import secrets
from typing import Any

from .errors import TabrlError

LARGEST_COUNT = 10**15  # counts stay exact in a double
DEFAULT_GAMMA = 0.99


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> float:
    """`value` as a finite float from `low` (excluded if `above`) to `high`."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    if real and (value > low if above else value >= low) and value <= high:
        return float(value)
    bounds = [f"{'above' if above else 'at least'} {low:g}"] * (low > -math.inf) + [f"at most {high:g}"] * (
        high < math.inf
    )
    wanted = f"a number {' and '.join(bounds)}" if bounds else "a finite number"
    raise TabrlError(f"{name} must be {wanted}, not {value!r}.")


def count(name: str, value: Any, low: int = 1, high: int = LARGEST_COUNT) -> int:
    """`value` as an int from `low` to `high`. People write 1e6, so a whole float will do."""
    if (
        isinstance(value, numbers.Real)
        and not isinstance(value, bool)
        and low <= float(value) <= high
        and value % 1 == 0
    ):
        return int(value)  # type: ignore[call-overload]
    raise TabrlError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def choice(name: str, value: Any, options: tuple[Any, ...]) -> Any:
    if not any(isinstance(value, type(option)) and value == option for option in options):
        raise TabrlError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def seed(value: Any) -> int:
    """The seed given, or a fresh one for the caller to record."""
    if value is None:
        return secrets.randbits(32)
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and 0 <= int(value) < 2**64:
        return int(value)
    raise TabrlError(f"seed must be a whole number from 0 to 2**64 - 1, not {value!r}.")


def gamma(value: Any, policy: Any = None) -> float | str:
    """The discount: as given, else the one that `policy` was learned with, else the default."""
    if value is None:
        value = getattr(policy, "gamma", DEFAULT_GAMMA)
    if isinstance(value, str) and value == "average":
        return value
    return number("gamma", value, 0, 1)


def fits_in_memory(what: str, n_bytes: float) -> None:
    """Refuse at once what would otherwise end in swapping or a kill."""
    if n_bytes < 2**27:
        return
    import psutil

    free = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            free = min(free, cap - process.memory_info().vms)
    if n_bytes > free:
        raise TabrlError(f"{what} would need {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free.")
