"""The saved format: a zip of NumPy arrays beside JSON metadata, with no pickle, written atomically."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import __version__
from ..core.errors import TabrlError
from ..core.files import PathLike, replacing
from . import migrations

FORMAT = 6
Arrays = dict[str, NDArray[Any]]


def write(path: PathLike, kind: str, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
    text = json.dumps({"format": FORMAT, "version": __version__, "kind": kind, **metadata})
    with replacing(path) as file:
        np.savez(file, metadata=np.frombuffer(text.encode(), np.uint8), **arrays)  # type: ignore[arg-type]


def read(path: PathLike) -> tuple[dict[str, Any], Arrays]:
    """The metadata, with its `kind`, and the arrays, in today's format."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            metadata = json.loads(arrays.pop("metadata").tobytes())
            newer = metadata["format"] > FORMAT
            for migrate in migrations.STEPS[max(1, metadata["format"]) - 1 :]:
                metadata, arrays = migrate(metadata, arrays)
        except MemoryError:
            raise
        except Exception as error:  # the readers of zip and NumPy headers raise many kinds
            raise TabrlError(f"{path} is not a file saved by tabrl, or it is cut off or damaged.") from error
    if newer:
        raise TabrlError(f"{path} has format {metadata['format']}, from a newer tabrl. Upgrade tabrl to open it.")
    return metadata, arrays


def load(path: PathLike, class_of: Callable[[str], Any], **supplied: Any) -> Any:
    """What the file holds, as restored by the class of its kind."""
    metadata, arrays = read(path)
    try:
        return class_of(metadata["kind"]).restore(metadata, arrays, **supplied)
    except TabrlError as error:
        raise TabrlError(f"Cannot open {path}. {error}") from error
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise TabrlError(f"{path} is not a whole tabrl file ({type(error).__name__}: {error}).") from error
