"""The disk cache of machine code. An entry's name is a hash of all that it depends on, and it has a checksum."""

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
    """The name of the code that these facts decide, on this processor and with these versions of Numba and Python."""
    platform = numba.__version__, sys.version, target_machine()
    return hashlib.sha256(repr((facts, platform, numba.config.BOUNDSCHECK, numba.config.OPT)).encode()).hexdigest()[:32]


def load(name: str) -> Any:
    """What was stored under `name`, or None if it is missing or damaged."""
    try:
        stored = _path(name).read_bytes()
    except OSError:
        return None
    checksum = stored[:_CHECKSUM]
    payload = stored[_CHECKSUM:]
    return pickle.loads(payload) if hashlib.sha256(payload).digest() == checksum else None


def store(name: str, value: object) -> None:
    """Writes an entry and evicts the oldest. It does nothing if the folder cannot be written to.

    There is no lock: a reader that meets half a file finds its checksum wrong, and compiles the code itself.
    """
    payload = pickled(value)
    path = _path(name)
    with contextlib.suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(payload).digest() + payload)
        if len(os.listdir(path.parent)) > MOST_ENTRIES:
            _evict(path.parent)


def _evict(folder: Path) -> None:
    """Reading every entry's age is slow, so this makes room for many more."""
    kept = MOST_ENTRIES - MOST_ENTRIES // 10
    for old in sorted(folder.glob("*.nbc"), key=os.path.getmtime)[:-kept]:
        old.unlink()


def _path(name: str) -> Path:
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir(), "tabrl", f"{name}.nbc")
