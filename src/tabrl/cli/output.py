"""Printing and saving what a command found."""

import json
import math
from pathlib import Path
from typing import Any

from ..core.errors import TabrlError
from .policies import is_table

ARROWS = {(-1, 0): "↑", (0, 1): "→", (1, 0): "↓", (0, -1): "←", (-1, 1): "↗", (1, 1): "↘", (1, -1): "↙", (-1, -1): "↖"}


def print_json(fields: Any) -> None:
    print(json.dumps(_finite(fields)))


def _finite(item: Any) -> Any:
    """JSON has no infinity, so such a number is null."""
    if isinstance(item, dict):
        return {name: _finite(part) for name, part in item.items()}
    if isinstance(item, list | tuple):
        return [_finite(part) for part in item]
    return None if isinstance(item, float) and not math.isfinite(item) else item


def check_outputs(source: str, *paths: Path | None) -> None:
    """Before any work: each file can be written, and is not the source or another of them."""
    from ..core.files import check_writable

    taken = {Path(source).resolve(), Path(source.rpartition(":")[0]).resolve()}
    for path in filter(None, paths):
        check_writable(path)
        if path.resolve() in taken:
            raise TabrlError(f"Writing {path} would destroy the source or another output. Choose another name.")
        taken.add(path.resolve())


def check_out(path: Path | None, runs: Any = None) -> None:
    if path is not None and is_table(path):
        if path.suffix.lower() != ".csv":
            raise TabrlError(f"Cannot write {path}. --out writes a table as .csv, or the whole result as .npz.")
        if runs not in (None, 1):
            raise TabrlError("A CSV holds one policy. Save several runs as .npz, or leave out --runs.")


def save(values: Any, path: Path | None) -> None:
    if path is not None and is_table(path):
        from ..policy_table import write_policy

        write_policy(values[0] if values.v.ndim > 1 else values, path)
    elif path is not None:
        values.save(path)


def policy_map(values: Any) -> str:
    """A grid's policy as arrows, with a dot where there is no choice to make. Of several runs, the first."""
    rows, columns, moves = values.grid
    policy = values.policy.reshape(-1, rows * columns)[0]
    q = None if values.q is None else values.q.reshape(-1, rows * columns, len(moves))[0]
    cells = [
        "·" if q is not None and not q[state].any() else ARROWS[tuple(moves[action])]
        for state, action in enumerate(policy)
    ]
    return "\n".join(" ".join(cells[row * columns : (row + 1) * columns]) for row in range(rows))
