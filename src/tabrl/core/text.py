"""Summaries as aligned text and as HTML. All that a user wrote is escaped."""

import html
import re
import warnings
from collections.abc import Iterable, Sequence

NOT_MATH = "tex2jax_ignore mathjax_ignore"  # or a notebook would typeset what lies between two dollar signs
# What a terminal would obey: control codes other than the line feed, and the marks that reorder text.
_COMMAND = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MATH = re.compile(r"\\\((.+?)\\\)")  # LaTeX's own \( and \). Dollar signs are more often money.
_MEANT_AS_MATH = re.compile(r"\$[^$]*\\[a-zA-Z][^$]*\$")


def split_math(label: str) -> list[tuple[str, bool]]:
    """The pieces of a label, each with whether it is a formula."""
    if _MEANT_AS_MATH.search(label):
        warnings.warn(
            f"The label {printable(label)} is shown as written. For mathematics, write \\( and \\) for the dollars.",
            stacklevel=2,
        )
    return [(piece, at % 2 == 1) for at, piece in enumerate(_MATH.split(label)) if piece]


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
    return f'<table class="{NOT_MATH}">\n' + "".join(f"<tr>{row}</tr>\n" for row in rows) + "</table>"


def html_text(text: str, tag: str = "p") -> str:
    return f'<{tag} class="{NOT_MATH}">{html.escape(text)}</{tag}>\n'


def significant(number: float, digits: int = 4) -> str:
    """To so many digits, but with a whole part of up to nine digits in full: 12346 reads better than 1.235e+04."""
    text = f"{number:.{digits}g}"
    return f"{number:.0f}" if "e+" in text and abs(number) < 1e9 else text
