"""Conversion between labels and CSV cells, in a form that a spreadsheet does not alter."""

import re
import unicodedata
from collections.abc import Hashable

from ..logs.parsing import normalise_label, parse_literal
from ..results.labels import Member, as_saved

# Matches text that a spreadsheet keeps as it is. It would evaluate =1+1, strip 007 and make a date of MAR1.
_STAYS_TEXT = re.compile(
    r"(?!(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d|\.\d)([^\W\d]|[.\[])[^;]*", re.I
)


def format_label(label: Hashable) -> str:
    """Return a label as a cell: safe text as it is, and anything else as its `repr`, which quotes unsafe text."""
    if type(label) in (int, float):
        return repr(label)
    label = as_saved(label)
    if isinstance(label, str) and label.isprintable() and _STAYS_TEXT.fullmatch(label) and parse_label(label) == label:
        return label
    text = repr(label) if unicodedata.is_normalized("NFC", repr(label)) else ascii(label)  # reading normalises cells
    return text.replace(";", r"\x3b")  # some spreadsheets would start a new cell there


def parse_label(cell: str) -> Hashable:
    """Return the label in a cell. This is the inverse of `format_label`."""
    text = cell.strip()
    if text.isdecimal():
        return normalise_label(text)
    if re.fullmatch(
        r"(\(|b?['\"]).*|frozenset\(.*|\w+\['.*|True|False|None|-?(inf|\d+(\.\d+)?(e[+-]\d+)?)", text, re.S
    ):
        label = parse_literal(text, Member)
        if not isinstance(label, int | float) or repr(label) == text:  # 1.10 is not 1.1
            return label
    return normalise_label(text)
