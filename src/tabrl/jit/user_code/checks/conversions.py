"""The checks where Numba makes a float of a whole number and Python does not. Past 2**53 that rounds it."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

from numba import types

from ...numba_internals import Value, cgutils, definition_of, ir
from ..containers import DictConstant
from .base import COMPARISONS, BaseLower, operation_of, plain_type

_ROUNDINGS = (round, math.floor, math.ceil, math.trunc)
_EXACT_UP_TO = 2.0**53
_INEXACT = "a whole number past 2**53 has no exact float"


class ConversionChecks(BaseLower):
    def lower_assign(self, kind: types.Type, statement: ir.Inst) -> Value:
        if self._has_fallback and isinstance(statement.value, ir.Var):
            self._check_stored(statement.value, kind)
        return super().lower_assign(kind, statement)

    def lower_expr(self, kind: types.Type, expression: ir.Expr) -> Value:
        result = super().lower_expr(kind, expression)
        if not self._has_fallback:  # the nearest float serves an update rule better than an error
            return result
        if expression.op in ("binop", "inplace_binop"):
            self._check_operands(operation_of(expression), expression.lhs, expression.rhs)
        elif expression.op == "call":
            self._check_call(expression, result, kind)
        elif expression.op == "cast":
            self._check_stored(expression.value, kind)
        elif expression.op == "build_list":
            for item in expression.items:
                self._check_stored(item, kind.dtype)
        elif expression.op == "getitem" and isinstance(self._plain_type_of(expression.value), DictConstant):
            self._check_lookup(expression.index, self._plain_type_of(expression.value))
        return result

    def _check_operands(self, operation: Callable[..., object], left: ir.Var, right: ir.Var) -> None:
        kinds = self._plain_type_of(left), self._plain_type_of(right)
        if operation is operator.truediv and all(isinstance(kind, types.Integer) for kind in kinds):
            self._require(self._call_predicate(_divides_exactly, [left, right]), OverflowError, _INEXACT)
        elif operation is operator.contains:
            self._check_lookup(right, kinds[0])
        elif operation in COMPARISONS and isinstance(kinds[0], types.BaseTuple | types.List):
            self._check_lookup(left, kinds[1])
        elif operation in COMPARISONS and all(isinstance(kind, types.Number) for kind in kinds) and _mixes(*kinds):
            self._require(self._call_predicate(_compares_exactly, [left, right]), OverflowError, _INEXACT)

    def _check_call(self, call: ir.Expr, result: Value, kind: types.Type) -> None:
        function = self._function_of(call)
        owner = getattr(self.typeof(call.func.name), "this", None)
        if function in (min, max) and isinstance(kind, types.Float):
            if any(int in _number_types(given) for _, given in self._positional(call)):
                self._require_small(result, kind)
        elif function in _ROUNDINGS and call.args and isinstance(self._plain_type_of(call.args[0]), types.Integer):
            self._require_small(*self._typed(call.args[0]))
        elif function in ("get", "index", "count", "remove") and call.args:
            self._check_lookup(call.args[0], owner)
        elif function == "append" and isinstance(owner, types.List):
            self._check_stored(call.args[0], owner.dtype)

    def _check_lookup(self, item: ir.Var, among: types.Type) -> None:
        """Emits a check for a search in which integers meet floats. Only large numbers round, so one side is enough."""
        if _mixes(self._plain_type_of(item), among):
            self._require_small(*self._typed(item))

    def _check_stored(self, variable: ir.Var, kind: types.Type) -> None:
        """Emits a check for an integer that is stored as a float. A constant passes, as in `best = sys.maxsize`."""
        given = self.typeof(variable.name)
        if given == kind or self._is_constant(variable):
            return
        if isinstance(given, types.BaseTuple) and isinstance(kind, types.BaseTuple):
            parts = zip(cgutils.unpack_tuple(self.builder, self.loadvar(variable.name)), given, kind, strict=True)
        else:
            parts = zip([self.loadvar(variable.name)], [given], [kind], strict=True)
        for value, before, after in parts:
            if type(before) is types.Integer and isinstance(plain_type(after), types.Float):
                self._require_small(value, before)

    def _is_constant(self, variable: ir.Var) -> bool:
        definition = definition_of(self.func_ir, variable)
        if getattr(definition, "op", None) == "getattr":
            return isinstance(self.typeof(definition.value.name), types.Module)
        return isinstance(definition, ir.Const | ir.Global | ir.FreeVar)

    def _require_small(self, value: Value, kind: types.Type) -> None:
        """Emits a check that no number in `value` is between 2**53 and 2**64."""
        if isinstance(kind, types.BaseTuple):
            for part, part_kind in zip(cgutils.unpack_tuple(self.builder, value), kind, strict=True):
                self._require_small(part, part_kind)
        elif isinstance(kind, types.Integer | types.Float):
            self._require(self._call(_is_unambiguous, types.boolean, (value, kind)), OverflowError, _INEXACT)
        elif isinstance(kind, types.List) and isinstance(kind.dtype, types.Integer | types.Float):
            self._require(self._call(_are_small, types.boolean, (value, kind)), OverflowError, _INEXACT)


def _mixes(one: types.Type, other: types.Type) -> bool:
    """Whether a whole number in one of these types could meet a float in the other."""
    return any(first is not second for first in set(_number_types(one)) for second in set(_number_types(other)))


def _number_types(kind: Any) -> Iterator[type]:
    """`int` and `float`, for the numbers within one of Numba's types, or within a dict's key."""
    if isinstance(kind, types.Optional):
        yield from _number_types(kind.type)
    elif isinstance(kind, types.Integer | int):
        yield int
    elif isinstance(kind, types.Float | float):
        yield float
    elif isinstance(kind, types.BaseTuple | tuple | DictConstant):
        for part in kind.mapping.items if isinstance(kind, DictConstant) else kind:
            yield from _number_types(part)
    elif isinstance(kind, types.IterableType) and not isinstance(kind, types.UnicodeType):
        yield from _number_types(kind.dtype if isinstance(kind, types.Array) else kind.iterator_type.yield_type)


def _is_unambiguous(number: Any) -> bool:
    return not _EXACT_UP_TO <= abs(number * 1.0) <= 2.0**64


def _are_small(numbers: Any) -> bool:
    large = False
    for number in numbers:
        large |= _EXACT_UP_TO <= abs(number * 1.0) <= 2.0**64
    return not large


def _compares_exactly(left: Any, right: Any) -> bool:
    """Rounding keeps the order of two numbers, unless it makes them equal."""
    return abs(left * 1.0) < _EXACT_UP_TO or left * 1.0 != right * 1.0


def _divides_exactly(left: Any, right: Any) -> bool:
    """Python rounds only the quotient. That comes to the same if the divisor is a power of two."""
    return max(abs(left * 1.0), abs(right * 1.0)) < _EXACT_UP_TO or right & (right - 1) == 0
