"""Studies as a LaTeX table: a row for each setting, and a column for each study."""

import math
import re
from collections.abc import Mapping
from typing import Any

from ..core.text import split_math

_SPELLED = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "×": r"$\times$",
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # after a line break they would be its arguments
    **{
        letter: f"$\\{name}$"
        for letter, name in zip("αβγδελ", ["alpha", "beta", "gamma", "delta", "varepsilon", "lambda"], strict=True)
    },
}
_GREEK = {"alpha": "α", "beta": "β", "gamma": "γ", "epsilon": "ε", "lam": "λ"}


def table(studies: Mapping[str, Any], confidence: float) -> str:
    first = next(iter(studies.values()))
    columns = [list(map(_label, first.labels)), *(_cells(study, confidence) for study in studies.values())]
    rows = [" & ".join(row) + r" \\" for row in [["Setting", *map(text, studies)], *zip(*columns, strict=True)]]
    lines = [
        f"% Written by tabrl. Means over {first.runs:,} runs, {100 * confidence:g} percent intervals. Needs booktabs.",
        f"\\begin{{tabular}}{{l{'r' * len(studies)}}}",
        r"\toprule",
        rows[0],
        r"\midrule",
        *rows[1:],
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _label(label: str) -> str:
    """A setting's label. The formulas that it asks for go to LaTeX as they are."""
    return "".join(f"${piece}$" if is_math else text(piece) for piece, is_math in split_math(" ".join(label.split())))


def text(label: str) -> str:
    """It is set as written, whatever marks it holds."""
    label = re.sub(rf"\b({'|'.join(_GREEK)})=", lambda name: f"{_GREEK[name[1]]}=", re.sub(r"\s+", " ", label))
    return "".join(_SPELLED.get(mark, mark) for mark in label if mark.isprintable())


def _cells(study: Any, confidence: float) -> list[str]:
    """All with the same decimals: those that the narrowest interval can tell apart."""
    frame = study.to_frame(confidence)
    best = study.ranking()[:1]
    halves = [half for half in frame["high"] - frame["mean"] if 1e-12 < half < math.inf]
    decimals = min(9, max(0, 1 - math.floor(math.log10(min(halves))))) if halves else 3

    def cell(row: Any) -> str:
        if not math.isfinite(row.mean):
            return "diverged" if row.diverged else "--" if math.isnan(row.mean) else rf"${'-' * (row.mean < 0)}\infty$"
        mean = f"{row.mean:.{decimals}f}"
        half = row.high - row.mean
        mean = rf"\mathbf{{{mean}}}" if row.Index in best else mean
        return rf"${mean} \pm {half:.{decimals}f}$" if math.isfinite(half) else f"${mean}$"

    return list(map(cell, frame.itertuples()))
