"""Writing files so that nothing is lost."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from .errors import TabrlError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole, so a kill or a full disk loses nothing."""
    target = Path(path).resolve()
    check_writable(path)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(draft, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: PathLike) -> None:
    """Fail now, not after the work is done."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise TabrlError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise TabrlError(f"Cannot write {path}: it is not a regular file.")
    if not os.access(target.parent, os.W_OK):
        raise TabrlError(f"Cannot write {path}: the folder {target.parent} is read-only.")
