"""Machine code on disk. An entry is named by all that it depends on, and is used only if it is whole."""

import contextlib
import hashlib
import os
import pickle
import sys
from pathlib import Path
from typing import Any

import numba
import platformdirs

from .numba_internals import pickled, target_machine

MOST_ENTRIES = 2000  # of about 50 kB each
_CHECKSUM = hashlib.sha256().digest_size


def name_of(*facts: object) -> str:
    """For the code that these facts decide, on this processor and with this Numba."""
    platform = numba.__version__, sys.version, target_machine()
    return hashlib.sha256(repr((facts, platform, numba.config.BOUNDSCHECK, numba.config.OPT)).encode()).hexdigest()[:32]


def load(name: str) -> Any:
    """What was stored under `name`, or None."""
    try:
        stored = _path(name).read_bytes()
    except OSError:
        return None
    checksum, payload = stored[:_CHECKSUM], stored[_CHECKSUM:]
    return pickle.loads(payload) if hashlib.sha256(payload).digest() == checksum else None


def store(name: str, value: Any) -> None:
    """A reader that meets half a file finds its checksum wrong. With nowhere to write, nothing is kept."""
    payload, path = pickled(value), _path(name)
    with contextlib.suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(payload).digest() + payload)
        for old in sorted(path.parent.glob("*.nbc"), key=os.path.getmtime)[:-MOST_ENTRIES]:
            old.unlink()


def _path(name: str) -> Path:
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir(), "tabrl", f"{name}.nbc")
