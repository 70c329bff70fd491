"""Printing and saving what a command found."""

import json
import math
import sys
import warnings
from pathlib import Path
from typing import Any

from ..core import files
from ..core.errors import TabrlError
from ..core.text import printable
from .policies import is_table

ARROWS = {(-1, 0): "↑", (0, 1): "→", (1, 0): "↓", (0, -1): "←", (-1, 1): "↗", (1, 1): "↘", (1, -1): "↙", (-1, -1): "↖"}
PLAIN_ARROWS = str.maketrans(
    {"↑": "^", "→": ">", "↓": "v", "←": "<", "↗": "^>", "↘": "v>", "↙": "v<", "↖": "^<", "·": "."}
)


def say(*items: object) -> None:
    """Print each on a line of its own."""
    print(printable("\n".join(map(str, items))))


def print_json(fields: Any) -> None:
    print(json.dumps(_finite(fields)))


def _finite(item: Any) -> Any:
    """JSON has no infinity, so such a number is null."""
    if isinstance(item, dict):
        return {name: _finite(part) for name, part in item.items()}
    if isinstance(item, list | tuple):
        return [_finite(part) for part in item]
    return None if isinstance(item, float) and not math.isfinite(item) else item


def inputs(*flags: str | None) -> list[files.PathLike | None]:
    """The files that a source or a policy may name."""
    from ..engine.resolve import file_named

    return [file_named(text) or text for text in flags if text is not None]


def kind_of_out(path: Path | None, runs: Any = None) -> files.Kind:
    """What `--out` writes at `path`."""
    if path is None or not (is_table(path) or _is_python(path)):
        return files.RESULT
    if runs not in (None, 1):
        what = "A CSV" if is_table(path) else "A Python file"
        raise TabrlError(f"{what} holds one policy. Save several runs as .npz, or leave out --runs.")
    return files.POLICY if is_table(path) else files.EXPORT


def _is_python(path: Path) -> bool:
    return path.suffix.lower() in files.EXPORT.suffixes


def save(values: Any, path: Path | None) -> None:
    """Which method wins is known only once the work is done, so what `path` cannot hold is saved beside it."""
    from ..results.networks import NetworkValues

    if path is None:
        return
    if is_table(path) and isinstance(values.value_function, NetworkValues):
        _save_beside(values, path, "A network lists no states, so it makes no table.")
    elif is_table(path):
        from ..policy_table import write_policy

        write_policy(values, path)
    elif _is_python(path):
        try:
            values.export(path)
        except TabrlError as error:
            _save_beside(values, path, str(error))
    else:
        values.save(path)


def _save_beside(values: Any, path: Path, reason: str) -> None:
    spare = files.unused(path.with_suffix(".npz"))
    values.save(spare)
    warnings.warn(f"{reason} It was saved as {spare}.", stacklevel=3)


def policy_map(values: Any) -> str:
    """A grid's policy as arrows, with a dot where there is no choice to make. Of several runs, the first."""
    rows, columns, moves = values.grid
    policy = values.policy.reshape(-1, rows * columns)[0]
    q = None if values.q is None else values.q.reshape(-1, rows * columns, len(moves))[0]
    cells = [
        "·" if action < 0 or (q is not None and q[state].min() == q[state].max()) else _arrow(*moves[action])
        for state, action in enumerate(policy)
    ]
    if not _console_has("".join(cells)):
        cells = [cell.translate(PLAIN_ARROWS) for cell in cells]
    width = max(map(len, cells))
    cells = [cell.ljust(width) for cell in cells]
    return "\n".join(" ".join(cells[row * columns : (row + 1) * columns]) for row in range(rows))


def _arrow(down: int, right: int) -> str:
    """For a move of any length. One that stays put is an o."""
    return ARROWS.get((max(-1, min(down, 1)), max(-1, min(right, 1))), "o")


def _console_has(text: str) -> bool:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "replace").decode(encoding) == text


def plain(fields: dict[str, Any]) -> dict[str, Any]:
    """Labels, schedules and algorithms are written as in Python."""
    return {name: item if isinstance(item, str | int | float | None) else repr(item) for name, item in fields.items()}
