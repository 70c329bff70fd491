"""`write_policy`."""

import csv
import functools
import io
import itertools
import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..core import files
from ..offline.provenance import TrainingRecord
from ..results.result import Result
from ..results.values import Values
from .cell_format import format_label


def write_policy(result: Values, path: files.PathLike) -> None:
    """Write a policy as CSV, in which a spreadsheet keeps each label as it is.

    A plan, or a policy trained on a task, has the rows of `policy_frame`. Any other has one row per state-action pair.

    Raises:
        TabrlError: if the name does not end in ".csv", or the file cannot be written.
    """
    if isinstance(result, Result) and result.runs == 1:
        result = result[0]
    trained = isinstance(result, Result) and not (result.origin.is_prediction or result.origin.from_log)
    if not trained and getattr(result, "plan", None) is None:
        columns = _pair_columns(result)
    else:
        parts = _policy_columns(result) if trained else _plan_columns(result)
        columns = {format_label(name): list(map(_cell, x)) for name, x in parts.items()}
    texts = (cell for name, column in columns.items() for cell in (name, *column) if isinstance(cell, str))
    # Excel needs the byte-order mark to show anything but ASCII, and other programs are better off without it.
    with files.replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8" if all(map(str.isascii, texts)) else "utf-8-sig", newline="")
        csv.writer(text).writerows(itertools.chain([columns], zip(*columns.values(), strict=True)))
        text.detach()


@functools.lru_cache(maxsize=4096, typed=True)
def _cell(label: Hashable) -> str:
    return "" if label != label else format_label(label)


def _policy_columns(values: Values) -> dict[str, list[Any]]:
    """Those of `policy_frame`, with NaN for a blank. A frame would take a label of None for a blank too."""
    columns = values.stored_policy.columns(values.state_columns())
    blanks = [math.nan] * len(columns["action"])
    lists = {name: x.tolist() if isinstance(x, np.ndarray) else x for name, x in columns.items()}
    return lists | {"visits": lists.get("visits") or blanks}


def _plan_columns(plan: Any) -> dict[str, list[Any]]:
    steps = [_policy_columns(plan.at_step(t)) for t in range(len(plan.plan))]
    columns = {"state_t" if name == "t" else name: [x for step in steps for x in step[name]] for name in steps[0]}
    n_later = len(columns["value"]) - len(steps[0]["value"])
    columns["value"] = steps[0]["value"] + [math.nan] * n_later  # the later values are not kept
    return {"t": [t for t, step in enumerate(steps) for _ in step["action"]]} | columns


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
