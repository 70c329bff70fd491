"""`write_policy`."""

import csv
import functools
import io
import itertools
from collections.abc import Hashable

import numpy as np

from ..core import files
from ..offline.provenance import TrainingRecord
from ..results.result import Result
from ..results.values import Values
from .cell_format import format_label


def write_policy(result: Values, path: files.PathLike) -> None:
    """Write a policy as CSV.

    A plan, or a policy trained on a task, has the rows of `policy_frame`. Any other has one row per state-action pair.
    """
    if isinstance(result, Result) and result.runs == 1:
        result = result[0]
    trained = isinstance(result, Result) and not (result.origin.is_prediction or result.origin.from_log)
    if not trained and getattr(result, "plan", None) is None:
        columns = _pair_columns(result)
    else:
        frame = result.policy_frame()
        frame = (frame if trained else frame.assign(visits=None)).convert_dtypes().astype(object)
        columns = {format_label(name): list(map(_cell, frame[name].where(frame[name].notna(), None))) for name in frame}
    texts = (cell for name, column in columns.items() for cell in (name, *column) if isinstance(cell, str))
    # Excel needs the byte-order mark to show anything but ASCII, and other programs are better off without it.
    with files.replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8" if all(map(str.isascii, texts)) else "utf-8-sig", newline="")
        csv.writer(text).writerows(itertools.chain([columns], zip(*columns.values(), strict=True)))
        text.detach()


@functools.lru_cache(maxsize=4096, typed=True)
def _cell(label: Hashable) -> str:
    return "" if label is None else format_label(label)


def _pair_columns(result: Values) -> dict[str, list[object]]:
    """Return each pair's labels and probability, with its value and visit count where they are known."""
    layout, probability = result.as_policy().pair_probabilities()
    states, actions = (np.array(list(map(format_label, labels)), object) for labels in (layout.states, layout.actions))
    table = result.value_function.table()
    visits = table.visits
    columns = {"state": states[layout.state], "action": actions[layout.action], "probability": probability}
    if table.q is None:
        columns["state_value"] = table.v.ravel()[layout.state]
        columns |= {} if visits is None else {"state_visits": visits.ravel()[layout.state]}
    else:
        columns["value"] = table.q.ravel()
        columns |= {} if visits is None else {"visits": visits.ravel()}
    if (training := TrainingRecord.of(result)) is not None:
        columns["learned_from"] = np.full(layout.n_pairs, "", object)
        columns["learned_from"][0] = training.to_text()
    return {name: column.tolist() for name, column in columns.items()}
