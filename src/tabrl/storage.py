"""The saved format: a zip of NumPy arrays beside JSON metadata, with no pickle, written atomically."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .errors import TabrlError
from .layout import Labels, Layout, plain

FORMAT = 1
PathLike = str | os.PathLike[str]
Arrays = dict[str, NDArray[Any]]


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


def write(path: PathLike, kind: str, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
    text = json.dumps({"format": FORMAT, "kind": kind, **metadata})
    with replacing(path) as file:
        np.savez(file, metadata=np.frombuffer(text.encode(), np.uint8), **arrays)  # type: ignore[arg-type]


def read(path: PathLike) -> tuple[dict[str, Any], Arrays]:
    """The metadata, with its `kind`, and the arrays."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            metadata = json.loads(arrays.pop("metadata").tobytes())
            newer = metadata["format"] > FORMAT
        except (zipfile.BadZipFile, zlib.error, AttributeError, EOFError, KeyError, TypeError, ValueError) as error:
            raise TabrlError(f"{path} is not a file saved by tabrl, or it is cut off or damaged.") from error
    if newer:
        raise TabrlError(f"{path} has format {metadata['format']}, from a newer tabrl. Upgrade tabrl to open it.")
    return metadata, arrays


def pack_layout(layout: Layout) -> tuple[dict[str, Any], Arrays]:
    labels = {"states": pack_labels(layout.states), "actions": pack_labels(layout.actions)}
    return labels, {"first": layout.first, "action": layout.action}


def unpack_layout(metadata: Mapping[str, Any], arrays: Arrays) -> Layout:
    states, actions = unpack_labels(metadata["states"]), unpack_labels(metadata["actions"])
    first, action = arrays["first"].astype(np.int64), arrays["action"].astype(np.int32)
    rows_fit = first.shape == (len(states) + 1,) and first[0] == 0 and first[-1] == len(action)
    if not (rows_fit and (np.diff(first) >= 0).all() and ((action >= 0) & (action < len(actions))).all()):
        raise ValueError("the rows do not match the labels")
    return Layout(states, actions, first, action)


def pack_labels(labels: Labels) -> Any:
    if isinstance(labels.names, range):
        return {"from": labels.names.start, "count": len(labels)}
    return [_pack_label(label) for label in labels]


def unpack_labels(packed: Any) -> Labels:
    if isinstance(packed, dict):
        return Labels(range(packed["from"], packed["from"] + packed["count"]))
    return Labels([_unpack_label(label) for label in packed])


def _pack_label(label: Any) -> Any:
    label = plain(label)
    if label is None or isinstance(label, str | int | float):
        return label
    if isinstance(label, tuple):
        return [_pack_label(part) for part in label]
    if isinstance(label, frozenset):
        return {"set": [_pack_label(part) for part in label]}
    if isinstance(label, bytes):
        return {"bytes": label.hex()}
    raise TabrlError(
        f"Cannot save the label {label!r}: a file holds no pickles, so labels must be numbers, text, bytes, None, "
        "or tuples and frozensets of those."
    )


def _unpack_label(packed: Any) -> Any:
    if isinstance(packed, list):
        return tuple(map(_unpack_label, packed))
    if isinstance(packed, dict):
        return frozenset(map(_unpack_label, packed["set"])) if "set" in packed else bytes.fromhex(packed["bytes"])
    return packed
