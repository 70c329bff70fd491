"""Writing files so that nothing is lost. An output replaces only an earlier output of its own kind."""

import hashlib
import itertools
import mmap
import os
import re
import stat
import sys
import time
import unicodedata
import uuid
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .errors import TabrlError

if sys.platform != "win32":
    import fcntl

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Kind:
    """A kind of file that tabrl writes."""

    name: str
    suffixes: tuple[str, ...]
    opening: bytes  # a pattern for the first bytes of every such file
    free_name: bool = False  # whether it may also have a name that promises no format, such as "run-0.5"
    mark: str = ""  # text that every such file holds somewhere
    has_checksum: bool = False  # whether its first line has one, so that a copy that was edited counts as the user's


DRAWN = "Drawn by tabrl"  # in the metadata of a picture
_IMAGE = rb"\x89PNG|<\?xml|%PDF-|\xff\xd8\xff|RIFF....WEBP"
_ARCHIVE = rb'PK\x03\x04.{26}metadata\.npy.*?"kind": '
_POLICY_HEADER = (
    rb"((\xef\xbb\xbf)?state,action,probability,(state_)?value(,(state_)?visits)?(,learned_from)?"
    rb"|[^\n]+,action,value,visits)\r?\n"
)

STUDY = Kind("a study", (".npz",), _ARCHIVE + rb'"study"', free_name=True)
RESULT = Kind("a result", (".npz",), _ARCHIVE, free_name=True)  # or a solution or an agent
POLICY = Kind("a policy table", (".csv",), _POLICY_HEADER)
SCORES = Kind(
    "a table of scores", (".csv",), rb"(source,gamma,measure,)?setting,algorithm,[^\n]*,runs,diverged,note\r?\n"
)
REPORT = Kind("a report", (".html", ".htm"), rb"<!doctype html>.*<title>A study of ", free_name=True)
PICTURE = Kind("a picture", (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp"), _IMAGE, mark=DRAWN)
ANIMATION = Kind("an animation", (".gif",), rb"GIF89a", mark=DRAWN)
LATEX = Kind("a LaTeX table", (".tex",), rb"% Written by tabrl\.")
_EXPORTED = b"# Written by tabrl, which will not replace this file once it is edited. Checksum: "
EXPORT = Kind("an exported policy", (".py",), re.escape(_EXPORTED), has_checksum=True)

_KINDS = (STUDY, RESULT, POLICY, SCORES, REPORT, PICTURE, ANIMATION, LATEX, EXPORT)
_NAMES_A_FORMAT = re.compile(
    r"\.(csv|tsv|txt|md|tex|(nd)?json|jsonl|ya?ml|toml|xml|html?|xlsx?|ods|docx|parquet|feather|arrow|h5|hdf5|db|sqlite"
    r"|np[yz]|mat|pkl|pickle|joblib|pth?|py|ipynb|gz|png|svg|pdf|jpe?g|webp|gif|eps|tiff?)"
)
_DRAFT = ".tabrl-{}.part"
_STALE_SECONDS = 600


def check_outputs(*outputs: tuple[PathLike | None, Kind], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse now, and not after the work is done, an output that cannot be written or would destroy something.

    Each output is a path, or None if it is not wanted, with its kind. `inputs` are the files that the work reads.
    """
    taken = [(path, "an input") for path in inputs if path is not None and os.path.exists(path)]
    for path, kind in outputs:
        if path is None:
            continue
        _check_place(path)
        for other, role in taken:
            if _same_file(path, other):
                raise TabrlError(f"Writing {path} would destroy {other}, which is {role}. Choose another name.")
        _check_kind(path, kind)
        try:
            with _draft(Path(path).resolve().parent):
                taken.append((path, "another output"))
        except OSError as error:
            raise TabrlError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from None


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole, so a kill or a full disk loses nothing."""
    _check_place(path)
    target = Path(path).resolve()
    try:
        with _draft(target.parent) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if (kind := kind_of(file.name)) is not None:
                _check_kind(path, kind)
            if target.exists():
                os.chmod(file.name, target.stat().st_mode)
            if sys.platform == "win32":  # it cannot rename an open file; elsewhere the lock must last until then
                file.close()
            os.replace(file.name, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


def unused(path: Path) -> Path:
    """`path`, or the first of its numbered variants at which there is nothing to replace."""
    numbered = (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2))
    return next(itertools.filterfalse(has_content, itertools.chain([path], numbered)))


def for_unfinished(path: Path | None) -> Path | None:
    """Where to write work that was stopped early: at `path`, unless it would replace an earlier output there."""
    if path is None or not has_content(path):
        return path
    spare = unused(path.with_stem(f"{path.stem}-stopped"))
    warnings.warn(f"The work stopped early, so {path} is left as it was. See {spare}.", stacklevel=2)
    return spare


def kind_of(path: PathLike) -> Kind | None:
    """What the file holds, or None if tabrl did not write it."""
    with open(path, "rb") as file:
        opening = file.read(2048)
        kind = next((kind for kind in _KINDS if re.match(kind.opening, opening, re.DOTALL)), None)
        if kind is not None and kind.has_checksum:
            text = (opening + file.read()).replace(b"\r\n", b"\n")  # as version control may have changed them
            return kind if text == with_checksum(text.partition(b"\n")[2]) else None
        if kind is None or not kind.mark:
            return kind
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:  # PDF and WebP keep metadata at the end
            return kind if content.find(kind.mark.encode()) >= 0 else None


def with_checksum(code: bytes) -> bytes:
    """The whole of an exported file."""
    return _EXPORTED + hashlib.sha256(code).hexdigest()[:16].encode() + b"\n" + code


def has_content(path: PathLike) -> bool:
    return os.path.exists(path) and os.path.getsize(path) > 0


def _check_place(path: PathLike) -> None:
    if not isinstance(path, str | os.PathLike):
        raise TabrlError(f"The name of a file is text or a Path, not {path!r}.")
    if not (folder := Path(os.path.realpath(path)).parent).is_dir():
        raise TabrlError(f"Cannot write {path}: the folder {folder} does not exist.")
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        return
    except OSError as error:
        raise TabrlError(f"Cannot write {path}: {error.strerror}.") from None
    if not stat.S_ISREG(mode):
        raise TabrlError(f"Cannot write {path}: it is not a regular file.")
    if not (mode & 0o222 and os.access(path, os.W_OK)):  # a rename would take no notice
        raise TabrlError(f"Cannot write {path}: it is read-only. Choose another name.")


def _check_kind(path: PathLike, kind: Kind) -> None:
    if has_content(path) and (found := kind_of(path)) is not kind:
        held = "not a file saved by tabrl as" if found is None else f"{found.name}, something other than"
        edited = ", or it was edited since" if found is None and kind.has_checksum else ""
        raise TabrlError(
            f"Writing {path} would destroy it: it is {held} {kind.name}{edited}. "
            "Choose another name, or remove that file."
        )
    check_suffix(path, kind)


def check_suffix(path: PathLike, kind: Kind) -> None:
    """A file's name must not promise another format than it has."""
    suffix = Path(path).suffix.lower()
    if suffix not in kind.suffixes and (not kind.free_name or _NAMES_A_FORMAT.fullmatch(suffix)):
        raise TabrlError(f"Cannot save {kind.name} as {path}. End its name with {' or '.join(kind.suffixes)}.")


def _same_file(path: PathLike, other: PathLike) -> bool:
    """Also if it would be so on Windows or macOS, which ignore letter case and how accents are coded."""
    first, second = (unicodedata.normalize("NFC", os.path.realpath(name)).casefold() for name in (path, other))
    return first == second or (os.path.exists(path) and os.path.exists(other) and os.path.samefile(path, other))


@contextmanager
def _draft(folder: Path) -> Iterator[IO[bytes]]:
    """A new hidden file, locked while it is open. A kill leaves it behind, unlocked, for the next draft to remove."""
    for old in folder.glob(_DRAFT.format("*")):
        with suppress(OSError):
            _remove_if_abandoned(old)
    while True:
        draft = folder / _DRAFT.format(uuid.uuid4().hex)
        try:
            with open(draft, "xb") as file:
                if sys.platform != "win32":
                    with suppress(OSError):  # where the file system has no locks, no draft is taken for abandoned
                        fcntl.flock(file, fcntl.LOCK_EX)
                if draft.exists():  # or another writer removed it in the moment before it was locked
                    yield file
                    return
        finally:
            with suppress(OSError):
                draft.unlink()


def _remove_if_abandoned(draft: Path) -> None:
    if sys.platform != "win32":
        with open(draft, "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()
    elif time.time() - draft.stat().st_mtime > _STALE_SECONDS:
        draft.unlink()
