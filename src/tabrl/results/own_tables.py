"""The tables and variables that a user's rule declared, as a result holds them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.layout import Layout
from .storage import Arrays

_PREFIX = "table"


class OwnTable(NamedTuple):
    size: str  # "pair" or "state" if it has an item for each of those in a layout
    array: NDArray[Any]  # those items are on its last axis, or on the one before that if it is wide
    is_wide: bool

    @property
    def _axis(self) -> int:
        return -2 if self.is_wide else -1

    def shown(self, layout: Layout) -> Any:
        """Pairs are spread to `(states, actions)`, with 0 where an action is not legal."""
        if self.size != "pair":
            return self.array if self.array.ndim else self.array.item()
        if not self.is_wide:
            return layout.dense(self.array, 0)
        return np.moveaxis(layout.dense(np.moveaxis(self.array, -1, 0), 0), 0, -1)

    def of_states(self, layout: Layout, kept: NDArray[np.bool_]) -> OwnTable:
        kept_items = {"state": kept, "pair": kept[layout.state]}.get(self.size)
        return self if kept_items is None else self._replace(array=self.array.compress(kept_items, self._axis))


def pack_tables(tables: dict[str, OwnTable], has_runs: bool) -> Arrays:
    return {
        f"{_PREFIX}.{name}.{table.size}.{int(table.is_wide)}": table.array if has_runs else table.array[None]
        for name, table in tables.items()
    }


def unpack_tables(arrays: Arrays, layout: Layout, runs: int) -> dict[str, OwnTable]:
    tables = {}
    for key in (key for key in arrays if key.startswith(f"{_PREFIX}.")):
        _, name, size, is_wide = key.split(".")
        tables[name] = table = OwnTable(size, arrays[key], is_wide == "1")
        n_items = {"state": len(layout.states), "pair": layout.n_pairs}.get(size)
        if len(table.array) != runs or (n_items is not None and table.array.shape[table._axis] != n_items):
            raise ValueError(f"its table {name} does not match the others")
    return tables
