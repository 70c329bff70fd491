"""Arithmetic for rules that rely on an infinity or NaN. Compiled code gives those, where plain Python would raise."""

import math
import operator
from collections.abc import Callable

import numpy as np

from .numba_internals import compile_as


def divide(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else float(np.divide(dividend, divisor))


def exp(x: float) -> float:
    return _or_infinity(math.exp, x)


def ldexp(mantissa: float, exponent: int) -> float:
    return math.copysign(_or_infinity(math.ldexp, mantissa, exponent), mantissa)


def _or_infinity(function: Callable[..., float], *arguments: float) -> float:
    try:
        return function(*arguments)
    except OverflowError:
        return math.inf


compile_as(divide, operator.truediv)
compile_as(exp, math.exp)
compile_as(ldexp, math.ldexp)
