"""A study as one HTML page. It has no script, loads nothing, and escapes all that a user wrote."""

import html
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import plots
from ..core.text import html_cells, html_facts, html_table, html_text
from ..plots.embedding import embedded
from ..plots.protocols import Comparison

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; margin: 1.5rem 0; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2rem 1.2rem 0.2rem 0; border-bottom: 1px solid #ddd; vertical-align: top; }
h1, td, p { overflow-wrap: anywhere; }
img { width: 100%; }
"""
CAUTION = (
    "Intervals are Student's, over runs, and each holds on its own: among many, one in twenty misses. The first "
    "setting was chosen by these same runs, which flatters it; its score on fresh seeds does not."
)


def page(*studies: Comparison) -> str:
    title = html.escape(f"A study of {', '.join(dict.fromkeys(study.design.source for study in studies))}")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{STYLE}</style>
</head>
<body>
<h1>{title}</h1>
{"<hr>".join(map(_section, studies))}</body>
</html>
"""


def _section(study: Comparison) -> str:
    return f"""{html_facts(study.facts())}
{"".join(itertools.starmap(_figure, _pictures(study)))}
<h2>Scores</h2>
<p>{CAUTION}</p>
{_scores(study)}
<h2>Settings in full</h2>
{html_table(html_cells("td", (label, repr(one))) for label, one in zip(study.labels, study.algorithms, strict=True))}
"""


def for_notebook(study: Comparison, most: int, most_notes: int) -> str:
    """The tables, and the one picture that says most."""
    pictures = [embedded(title, draw) for title, draw in itertools.islice(_pictures(study), 1)]
    return html_facts(study.facts()) + _scores(study, most, most_notes) + "".join(pictures)


def _scores(study: Comparison, most: int | None = None, most_notes: int | None = None) -> str:
    header, *rows = study.rows(most)
    notes = "".join(html_text(note) for note in study.notes()[:most_notes])
    return html_table([html_cells("th", header), *(html_cells("td", row) for row in rows)]) + notes


def _pictures(study: Comparison) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    """The title of each, and what draws it."""
    if len(study.checkpoints) > 1:
        yield "Learning curves", partial(plots.study_curves, study)
    if len(study.checkpoints) >= 20:
        yield "Learning curves, after the first fifth", partial(_late_curves, study)
    for option in study.varied:
        if any(len(line) > 1 for line in study.lines(option).values()):
            yield f"Sensitivity to {option}", partial(plots.sensitivity, study, option)


def _late_curves(study: Comparison, ax: Any) -> None:
    """Close enough to tell apart the levels at which the settings end."""
    lines = (line.get_xydata() for line in plots.study_curves(study, ax).lines)
    means = np.array([y for points in lines for x, y in np.asarray(points) if x > study.checkpoints[-1] / 5])
    if (means := means[np.isfinite(means)]).size and (margin := np.ptp(means) / 5):
        ax.set_ylim(means.min() - margin, means.max() + margin)
    ax.set_xlim(study.checkpoints[-1] / 5, study.checkpoints[-1])


def _figure(title: str, draw: Callable[[Any], Any]) -> str:
    return f"<h2>{html.escape(title)}</h2>\n" + embedded(f"{title}, with 95% bands", draw, (9, 4.5))
