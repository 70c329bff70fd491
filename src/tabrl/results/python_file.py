"""Writes a standalone policy as a Python file. A user's text is only ever in an escaped string or comment."""

import base64
import dataclasses
import io
import json
import math
import zlib
from collections.abc import Iterable
from types import FunctionType
from typing import Any

import numpy as np

from .. import __version__
from ..core import files
from ..core.layout import Labels
from .copied_source import copied_source
from .labels import pack_labels, unpack_labels
from .standalone import Standalone

WIDTH = 96  # characters of a long string on each line
_DOCSTRING = '''"""A policy that needs only NumPy. Import this file, and call `action(state)`."""'''
_ACTION = '''def action(state, default=NO_DEFAULT, *, legal=None):
    """The action for `state`.

    Args:
        state: as the task shows it. With a horizon it is `(t, state)`.
        default: what to give if the state has no action, or was never visited.
        legal: the actions that are allowed now. The best of those is given.

    Raises:
        ValueError: if the action cannot be known.
    """
    return POLICY.action(state, default, None if legal is None else list(legal))
'''


def write_python(policy: Standalone, facts: Iterable[str], path: files.PathLike) -> None:
    """`facts` are lines for the comment at the top."""
    files.check_outputs((path, files.EXPORT))
    data = _Data()
    expression = data.expression(policy, "")
    lines = [f"Exported by tabrl {__version__}.", *facts, *(["", *rules] if (rules := policy.rules()) else [])]
    sections = [
        "\n".join([_DOCSTRING, "", *map(_comment, lines)]),
        copied_source(data.used),
        _ACTION,
        f"POLICY = {expression}",
    ]
    with files.replacing(path) as file:
        file.write(files.with_checksum(("\n\n\n".join(map(str.rstrip, sections)) + "\n").encode()))


def _comment(text: str) -> str:
    return ("# " + "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)).rstrip()


def read_array(text: str) -> Any:
    return np.load(io.BytesIO(zlib.decompress(base64.b64decode(text))), allow_pickle=False)


def read_labels(text: str) -> Labels:
    return unpack_labels(json.loads(text))


class _Data:
    """Spells values as expressions, and notes the functions and classes that those name."""

    def __init__(self) -> None:
        self.used: dict[Any, None] = {}

    def expression(self, value: Any, indent: str) -> str:
        inner = indent + "    "
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return ascii(value)
        if isinstance(value, FunctionType):
            return self._name(value)
        if isinstance(value, np.ndarray):
            np.save(buffer := io.BytesIO(), value, allow_pickle=False)
            text = base64.b64encode(zlib.compress(buffer.getvalue())).decode()
            return self._name(read_array) + _string_argument(text, indent)
        if isinstance(value, Labels):
            return self._name(read_labels) + _string_argument(json.dumps(pack_labels(value)), indent)
        if type(value) is tuple:
            return _in_brackets([f"{self.expression(item, inner)}," for item in value], indent)
        if (fields := _own_fields(value)) is not None:
            items = [f"{name}={self.expression(getattr(value, name), inner)}," for name in fields]
            return self._name(type(value)) + _in_brackets(items, indent)
        return self.expression(Labels([value]), indent) + "[0]"

    def _name(self, definition: Any) -> str:
        self.used[definition] = None
        return str(definition.__name__)


def _own_fields(value: Any) -> list[str] | None:
    """None unless it is one of tabrl's named tuples or dataclasses. A user's own is a label."""
    if not type(value).__module__.startswith("tabrl."):
        return None
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value)]
    return getattr(value, "_fields", None)


def _string_argument(text: str, indent: str) -> str:
    return _in_brackets([ascii(text[at : at + WIDTH]) for at in range(0, len(text), WIDTH)], indent)


def _in_brackets(lines: list[str], indent: str) -> str:
    if sum(map(len, lines)) <= WIDTH and not any("\n" in line for line in lines):
        return f"({' '.join(lines)})"
    return "(\n" + "".join(f"{indent}    {line}\n" for line in lines) + indent + ")"
