"""Whether parts and simulators are compiled, or run as plain Python."""

import contextlib
from collections.abc import Iterator

import numba

_forced = False


def is_jit_disabled() -> bool:
    """Whether NUMBA_DISABLE_JIT is set, so that nothing at all may be compiled."""
    return bool(numba.config.DISABLE_JIT)


def is_interpreted() -> bool:
    return _forced or is_jit_disabled()


@contextlib.contextmanager
def interpreted() -> Iterator[None]:
    """Runs and simulators that are made in this block, on any thread, are plain Python. Kernels are still compiled."""
    global _forced
    before = _forced
    _forced = True
    try:
        yield
    finally:
        _forced = before
