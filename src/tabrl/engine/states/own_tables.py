"""The tables and variables of a user's rule, in the order of a result's states, pairs and weights."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...algorithms.representations import LinearFeatures
from ...jit.composition import users_members
from ...jit.parts import Field, Role
from ...results.own_tables import OwnTable
from ..memory import RunMemory

type Reorder = Callable[[NDArray[Any], float], NDArray[Any]]  # (by row or pair of the loop, first value)


def own_tables(memory: RunMemory, reorder: Mapping[str, Reorder]) -> dict[str, OwnTable]:
    """`reorder` has "state" and "pair" where states are listed. Elsewhere tables of those sizes are left out."""
    tables = {}
    for slot, part in memory.composition.parts.items():
        for name, field in users_members(part).items():
            is_saved = isinstance(field, Field) and field.role is Role.STATE
            if is_saved and (reorder or field.size not in ("state", "pair")):
                tables[name] = _own_table(memory, f"{slot}.{name}", reorder)
    return tables


def _own_table(memory: RunMemory, name: str, reorder: Mapping[str, Reorder]) -> OwnTable:
    job = memory.job
    field = job.composition.fields[name]
    size = field.size or ""
    array = memory.field(name)
    columns = [array] if field.width is None else list(np.moveaxis(array, -1, 0))
    if size == "weight" and isinstance(representation := job.algorithm.representation, LinearFeatures):
        columns = [representation.as_shown(column, job.entries, job.problem) for column in columns]
    elif size == "weight":
        size = "pair" if job.entries.q else "state"
    if size in reorder:
        first_value = np.ravel(job.setting(name, field.start))[0]
        columns = [reorder[size](column, first_value) for column in columns]
    return OwnTable(
        size, columns[0].copy() if field.width is None else np.stack(columns, axis=-1), field.width is not None
    )
