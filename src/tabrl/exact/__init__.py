"""Exact values from a known table."""

from .comparing import compare, rms_errors
from .solution import Solution
from .solving import known_table, solve, start_values

__all__ = ["Solution", "compare", "known_table", "rms_errors", "solve", "start_values"]
