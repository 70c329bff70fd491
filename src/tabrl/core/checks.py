"""Checks on single settings, so that every call words the same mistake in the same way."""

import math
import numbers
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .errors import TabrlError

LARGEST_COUNT = 10**15  # counts stay exact in a double
DEFAULT_GAMMA = 0.99
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# By the controller that a line of _OWN_GROUPS names, which in version 2 is none: the limit, the use, and its cache.
_GROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> float:
    """`value` as a finite float from `low` (excluded if `above`) to `high`."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    if real and (value > low if above else value >= low) and value <= high:
        return float(value)
    bounds = []
    if low > -math.inf:
        bounds.append(f"{'above' if above else 'at least'} {low:g}")
    if high < math.inf:
        bounds.append(f"at most {high:g}")
    wanted = f"a number {' and '.join(bounds)}" if bounds else "a finite number"
    raise TabrlError(f"{name} must be {wanted}, not {value!r}.")


def count(name: str, value: object, low: int = 1, high: int = LARGEST_COUNT) -> int:
    """`value` as an int from `low` to `high`. People write 1e6, so a whole float will do."""
    if (
        isinstance(value, numbers.Real)
        and not isinstance(value, bool)
        and low <= float(value) <= high
        and value % 1 == 0
    ):
        return int(value)  # type: ignore[call-overload]
    raise TabrlError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def choice(name: str, value: object, options: tuple[Any, ...]) -> Any:
    if not any(isinstance(value, type(option)) and value == option for option in options):
        raise TabrlError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def seed(value: object) -> int:
    """The seed given, or a fresh one for the caller to record."""
    if value is None:
        return secrets.randbits(32)
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and 0 <= int(value) < 2**64:
        return int(value)
    raise TabrlError(f"seed must be a whole number from 0 to 2**64 - 1, not {value!r}.")


def gamma(value: object, policy: object = None) -> float | str:
    """The discount: as given, else the one that `policy` was learned with, else the default."""
    if value is None:
        value = getattr(policy, "gamma", DEFAULT_GAMMA)
    if isinstance(value, str) and value == "average":
        return value
    return number("gamma", value, 0, 1)


def fits_in_memory(what: str, n_bytes: float) -> None:
    """Refuse at once what would otherwise end in swapping or a kill."""
    if n_bytes >= 2**27 and n_bytes > (free := free_memory()):
        raise TabrlError(f"{what} would need {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free.")


def free_memory() -> int:
    """The bytes that this process can still take: of the machine's, under `ulimit -v`, and within its container."""
    import psutil

    free = [psutil.virtual_memory().available, *_free_in_control_groups()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            free.append(cap - process.memory_info().vms)
    return max(0, min(free))


def _free_in_control_groups() -> Iterator[int]:
    """Docker, Kubernetes and Slurm limit memory through Linux's control groups. Each group above ours binds too."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, own = line.split(":", 2)
        if controller not in _GROUP_FILES:
            continue
        limit, used, prefix = _GROUP_FILES[controller]
        group = Path(own.lstrip("/"))
        for folder in (_GROUPS / controller / level for level in (group, *group.parents)):
            with suppress(OSError, ValueError):  # a group may be out of sight, and one with no limit says "max"
                free = int((folder / limit).read_text()) - int((folder / used).read_text())
                yield free + _cached_bytes(folder, prefix)


def _cached_bytes(group: Path, prefix: str) -> int:
    """Cached files count as used, but are given up on demand."""
    with suppress(OSError):
        statistics = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        return sum(int(statistics.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return 0


def is_true(answer: object) -> bool:
    """Of what a callback returns. One that only prints or plots may return anything."""
    return isinstance(answer, bool | np.bool_) and bool(answer)
