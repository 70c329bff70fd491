"""Parsing of cells as numbers and flags. An ambiguous cell is rejected."""

import math
import numbers
import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from price_parser import Price

from .table import Column, InputTable, Mask, is_blank

_SPACES = " \u00a0\u202f'"
_NUMBER = {
    mark: re.compile(rf"[+-]?([1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+|\d+|(?=[{mark}]\d))([{mark}]\d*)?(e[+-]?\d+)?")
    for mark, other in (".,", ",.")
}
_FLAGS = dict.fromkeys(["true", "t", "yes", "y"], 1) | dict.fromkeys(["false", "f", "no", "n"], 0)
_BLANK = 2
_INVALID = 3


def _parse_by_decimal_mark(text: str) -> dict[str, float]:
    """Return the value of `text` under each decimal mark that can parse it. Accountants' (3) and 3- mean -3."""
    text = text.replace(currency(text), "", 1).strip().lower().replace("−", "-")
    scale = 1
    if text in _FLAGS:
        return dict.fromkeys(_NUMBER, float(_FLAGS[text]))
    text = re.sub(r"^\((.*)\)$|^(.+)-$", r"-\1\2", text)
    if text.endswith("%"):
        text = text[:-1]
        scale = 100
    text = re.sub(r"^([+-])\s+", r"\1", text.strip())
    return {
        mark: float(re.sub(rf"[^\de+{mark}-]", "", text).replace(mark, ".")) / scale
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(text)
    }


def currency(cell: object) -> str:
    return _currency(re.sub(r"\d+", "1", cell)) if isinstance(cell, str) else ""


@lru_cache(maxsize=1000)
def _currency(shape: str) -> str:
    return Price.fromstring(shape).currency or ""


def infer_decimal_mark(cells: Iterable[object]) -> str | None:
    """Return the decimal mark of the first unambiguous cell: 0,5 is unambiguous, and 1,234 is not."""
    parses = (_parse_by_decimal_mark(cell) for cell in cells if isinstance(cell, str))
    return next((next(iter(by_mark)) for by_mark in parses if len(by_mark) == 1), None)


def parse_number(cell: object, decimal: str | None) -> float:
    """Return the cell as a number, or NaN if it is not one or is ambiguous."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, numbers.Number) and not isinstance(cell, complex) else math.nan  # type: ignore[arg-type]
    by_mark = _parse_by_decimal_mark(cell)
    if decimal is not None:
        return by_mark.get(decimal, math.nan)
    return by_mark["."] if len(by_mark) == 2 and by_mark["."] == by_mark[","] else math.nan


def parse_numbers(table: InputTable, column: Column) -> NDArray[np.float64]:
    decimal = table.decimal or infer_decimal_mark(column.raw.values)
    return column.read(lambda cell: parse_number(cell, decimal), np.float64)


def read_numbers(table: InputTable, role: str, column: Column, needed: Mask) -> NDArray[np.float64]:
    """Parse a column of finite numbers, or raise an error. A row that is not `needed` may hold NaN."""
    values = parse_numbers(table, column)
    valid = np.isfinite(values) | ~needed
    if not valid.all() and isinstance(cell := column.cell(int(np.argmin(valid))), str) and _parse_by_decimal_mark(cell):
        table.require(valid, role, column, 'has an ambiguous decimal mark. Give decimal="." or decimal=",".')
    table.require(valid, role, column, f"is not a finite number. Fill it in, or remove {table.record_name}.")
    if len(currencies := sorted({currency(cell) for cell in column.raw.values} - {""})) > 1:
        foreign = column.where(lambda cell: currency(cell) == currencies[1]) & needed
        table.require(
            ~foreign, role, column, f"is not in {currencies[0]}, as others are. Convert them to one currency."
        )
    return values


def read_flags(table: InputTable, role: str, column: Column, needed: Mask) -> Mask | None:
    """Parse a boolean column, or return None if it is empty. A blank is false only if no cell says false."""
    flags = column.read(_parse_flag, np.int8)
    table.require(flags != _INVALID, role, column, "is not a flag. Write true or false, yes or no, 1 or 0.")
    if (flags == 0).any():
        table.require((flags != _BLANK) | ~needed, f"{role} flag", column)
    return None if (flags == _BLANK).all() else flags == 1


def _parse_flag(cell: object) -> int:
    if is_blank(cell):
        return _BLANK
    value = parse_number(str(cell).replace(",", "."), ".")
    return int(value) if value in (0, 1) else _INVALID
