"""Swaps Numba's sums of floats, which add from left to right, for those of `summation`."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from ...numba_internals import Value, cgutils, ir
from ..containers import ListArray
from . import summation
from .base import Typed, plain_type
from .numpy_scalars import Number
from .promotion import PromotionChecks

_METHODS = {"sum": np.sum, "mean": np.mean, "var": np.var, "std": np.std, "dot": np.dot}
_REDUCTIONS = {np.sum: summation.total, np.mean: summation.mean, np.var: summation.variance}
_REDUCTIONS |= {np.std: summation.deviation}
_ALLOCATING = {np.nansum: summation.nan_total, np.nanmean: summation.nan_mean, np.linalg.norm: summation.norm}
_LEFT_TO_PYTHON = (np.nanvar, np.nanstd, np.cov, np.corrcoef, np.convolve, np.correlate)
_OTHER_ORDER = "NumPy adds these floats in another order"


class SumLowering(PromotionChecks):
    def lower_binop(self, kind: types.Type, expression: ir.Expr, operation: Callable[..., object]) -> Value:
        if operation is operator.matmul:
            self._check_product([self._typed(expression.lhs), self._typed(expression.rhs)])
        return super().lower_binop(kind, expression, operation)

    def lower_call(self, kind: types.Type, call: ir.Expr) -> Value:
        result = getattr(self.fndesc.calltypes[call], "return_type", None)
        if isinstance(getattr(result, "dtype", result), types.Float):
            value = self._lower_sum(call, result)
            if value is not None:
                return self.context.cast(self.builder, value, result, kind)
        return super().lower_call(kind, call)

    def _lower_sum(self, call: ir.Expr, result: types.Type) -> Value:
        """Emits a call that gives floats, if it is a sum. None leaves the call to Numba."""
        function = self._function_of(call)
        owner = getattr(self.typeof(call.func.name), "this", None)
        arguments = self._positional(call)
        if isinstance(owner, types.Array) and function in _METHODS:
            function = _METHODS[function]
            arguments.insert(0, (self.loadvar(call.func.name), owner))
        if getattr(function, "__qualname__", None) == "sum" and function.__module__.startswith("tabrl."):
            return self._lower_builtin_sum(call, result)
        if function in (np.dot, np.vdot):
            self._check_product(arguments)
        elif function in _LEFT_TO_PYTHON:
            self._fall_back_unless(cgutils.false_bit)
        elif function is np.trace:
            self._fall_back_unless(self._call(_has_short_diagonal, types.boolean, self._arguments(call, ["a"])["a"]))
        elif function in (*_REDUCTIONS, *_ALLOCATING, np.average):
            given = dict(zip(["a", "axis", "weights" if function is np.average else "dtype"], arguments, strict=False))
            given |= {"a" if name == "x" else name: self._typed(variable) for name, variable in call.kws}
            options = {name: argument for name, argument in given.items() if argument[1] != types.none}
            return self._lower_reduction(function, result, options.pop("a"), options)
        return None

    def _lower_builtin_sum(self, call: ir.Expr, result: types.Type) -> Value:
        """Python compensates for rounding only until it meets a number that is not its own."""
        given = self._arguments(call, ["items", "start"])
        is_pythons = isinstance(given["items"][1], types.BaseTuple | types.List | ListArray | types.Generator)
        holds_numpy = any(self._flow[part] & Number.NUMPY for part in call.list_vars())
        if result != types.float64 or not is_pythons or holds_numpy:
            return None
        start = given.get("start", (self.context.get_constant(types.float64, 0.0), types.float64))
        return self._call(summation.compensated_sum, result, given["items"], start)

    def _lower_reduction(self, function: Any, result: types.Type, items: Typed, options: dict[str, Typed]) -> Value:
        kind = plain_type(items[1])
        if function is np.average and options.keys() == {"weights"}:
            return self._call(summation.weighted_average, result, items, options["weights"])
        if function is np.average and not options and not isinstance(kind, types.Array):
            return self._call(summation.average, result, items)
        if not isinstance(kind, types.Array) or kind.ndim == 0:
            return None
        if "dtype" in options and getattr(options["dtype"][1], "dtype", None) == kind.dtype:
            del options["dtype"]
        if function is np.sum and options.keys() == {"axis"} and isinstance(options["axis"][1], types.Integer):
            self._require(self._call(_has_axis, types.boolean, items, options["axis"]), ValueError, "no such axis")
            if kind.ndim > 1:
                return self._call(summation.totals_along, result, items, options["axis"])
        elif options or isinstance(kind.dtype, types.Complex):
            self._fall_back_unless(cgutils.false_bit)
            return None
        if not self._has_fallback and (kind.ndim > 1 or function in _ALLOCATING):
            return None
        self._fall_back_unless(self._call(summation.has_known_order, types.boolean, items))
        return self._call((_REDUCTIONS | _ALLOCATING | {np.average: summation.mean})[function], result, items)

    def _check_product(self, factors: list[Typed]) -> None:
        """Falls back where NumPy calls another BLAS routine: for an array with gaps, or one row or column."""
        for factor in factors:
            if isinstance(factor[1], types.Array):
                self._fall_back_unless(self._call(_is_plain_factor, types.boolean, factor))

    def _fall_back_unless(self, condition: Value) -> None:
        """Has Python take the step unless `condition` holds. A user's rule goes on with Numba's order of addition."""
        if self._has_fallback:
            self._require(condition, ArithmeticError, _OTHER_ORDER)


def _has_axis(array: Any, axis: int) -> bool:
    return -array.ndim <= axis < array.ndim


def _has_short_diagonal(array: Any) -> bool:
    """Pairwise summation begins at eight items."""
    return min(array.shape[0], array.shape[1]) < 8


def _is_plain_factor(array: Any) -> bool:
    return (array.flags.c_contiguous or array.flags.f_contiguous) and (array.ndim == 1 or min(array.shape) > 1)
