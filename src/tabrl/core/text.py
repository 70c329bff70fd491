"""Summaries as aligned text and as HTML. All that a user wrote is escaped."""

import html
import re
from collections.abc import Iterable, Sequence

# What a terminal would obey: control codes other than the line feed, and the marks that reorder text.
_COMMAND = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with its control codes spelled out, so that a terminal shows them."""
    return _COMMAND.sub(lambda code: repr(code[0])[1:-1], text)


def aligned(rows: Iterable[Sequence[str]]) -> str:
    """A line for each row, in columns."""
    cells = [[printable(str(cell)).replace("\n", r"\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)


def tabulated(facts: dict[str, str]) -> str:
    return aligned(facts.items())


def html_facts(facts: dict[str, str]) -> str:
    return html_table(html_cells("th", [name]) + html_cells("td", [fact]) for name, fact in facts.items())


def html_cells(tag: str, cells: Iterable[str]) -> str:
    return "".join(f'<{tag} style="text-align: left">{html.escape(cell)}</{tag}>' for cell in cells)


def html_table(rows: Iterable[str]) -> str:
    return "<table>\n" + "".join(f"<tr>{row}</tr>\n" for row in rows) + "</table>"
