"""Summaries as aligned text and as HTML. All that a user wrote is escaped."""

import html
from collections.abc import Iterable


def tabulated(facts: dict[str, str]) -> str:
    width = max(map(len, facts))
    return "\n".join(f"{name:<{width}}  {fact}" for name, fact in facts.items())


def html_facts(facts: dict[str, str]) -> str:
    return html_table(html_cells("th", [name]) + html_cells("td", [fact]) for name, fact in facts.items())


def html_cells(tag: str, cells: Iterable[str]) -> str:
    return "".join(f'<{tag} style="text-align: left">{html.escape(cell)}</{tag}>' for cell in cells)


def html_table(rows: Iterable[str]) -> str:
    return "<table>\n" + "".join(f"<tr>{row}</tr>\n" for row in rows) + "</table>"
