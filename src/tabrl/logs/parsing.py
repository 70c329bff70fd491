"""Parsing of labels written as text: in a log, in a policy table or on the command line."""

import ast
import math
import re
import unicodedata
from collections.abc import Callable, Hashable
from enum import Enum
from typing import Any

from ..core.layout import Labels

_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,99})(\.0)?")


def strip_cell(cell: Hashable) -> Hashable:
    """Strip and Unicode-normalise a text cell. Return None if it is blank."""
    return unicodedata.normalize("NFC", cell.strip()) or None if isinstance(cell, str) else cell


def normalise_label(cell: Hashable) -> Hashable:
    """Parse text as an integer, boolean or tuple if it is one. `3.0` is 3, as pandas writes it in columns with gaps."""
    if not isinstance(text := strip_cell(cell), str):
        return text
    if integer := _INTEGER.fullmatch(text):
        return int(integer[1])
    if text.startswith("(") and isinstance(parts := parse_literal(text), tuple):
        return parts
    return {"true": True, "false": False}.get(text.lower(), text)


def find_label(labels: Labels, label: object) -> int:
    """The position of a label that may have been typed as text, or -1."""
    candidates = (
        (label, normalise_label(label), str(normalise_label(label)), parse_literal(label))
        if isinstance(label, str)
        else (label, str(label))
    )
    at = next((at for at in map(labels.find, candidates) if at >= 0), -1)
    members = (at for at, known in enumerate(labels) if isinstance(known, Enum) and known.name == label)
    return at if at >= 0 else next(members, -1)


def parse_literal(text: str, member: Callable[[str, str], Hashable] | None = None) -> Hashable:
    """Parse a label's `repr` without executing anything. Return `text` itself if it is not one.

    `member` builds an enum member from the two names in text such as `Color['RED']`.
    """

    def read(node: ast.expr) -> Any:
        if isinstance(node, ast.Tuple | ast.Set):
            return tuple(map(read, node.elts))
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "frozenset":
            return frozenset(*map(read, node.args))
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name) and member is not None:
            return member(node.value.id, read(node.slice))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return -read(node.operand)
        return math.inf if getattr(node, "id", None) == "inf" else ast.literal_eval(node)

    try:
        label = read(ast.parse(text, mode="eval").body)
        hash(label)
    except MemoryError, RecursionError, SyntaxError, TypeError, ValueError:
        return text
    return label
