"""Gives NumPy's flags and float32 the arithmetic that they have in Python.

Two of NumPy's flags add to a flag, and a float32 that meets one of Python's numbers stays a float32. Numba widens both.
"""

import enum
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from ...numba_internals import Value, cgutils, ir
from ..unsupported import Unsupported
from .base import COMPARISONS, BaseLower, operation_of
from .numpy_scalars import ANALYSIS, Analysis, Flow, Number, is_number, pairs, promoted, reachable

_ON_FLOATS = (operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod, operator.pow)
_DIFFERS = "NumPy's flags or float32 give another answer here"


class _Treatment(enum.Enum):
    """What compiled code must do about an operation."""

    NOTHING = enum.auto()
    CHECK_FLAGS = enum.auto()
    IN_FLOAT32 = enum.auto()
    COMPARE_PRECISIONS = enum.auto()  # the path taken decides which is right, so both must agree
    CHECK_SCALARS = enum.auto()  # of an operation on an array
    LEAVE_TO_PYTHON = enum.auto()


class PromotionChecks(BaseLower):
    def pre_lower(self) -> None:
        super().pre_lower()
        analysis = self.metadata[ANALYSIS] = Analysis(self.func_ir, self.fndesc.typemap, self.fndesc.calltypes)
        self._flow = analysis.flow()

    def lower_expr(self, kind: types.Type, expression: ir.Expr) -> Value:
        treatment = _treatment(expression, self._flow) if self._has_fallback else _Treatment.NOTHING
        if treatment is _Treatment.IN_FLOAT32:
            return self._lower_in_float32(kind, expression)
        if treatment is _Treatment.CHECK_FLAGS:
            self._check_flags(expression)
        elif treatment is _Treatment.CHECK_SCALARS:
            self._check_scalars(kind, expression)
        elif treatment is _Treatment.LEAVE_TO_PYTHON:
            self._require(cgutils.false_bit, ArithmeticError, _DIFFERS)
        result = super().lower_expr(kind, expression)
        if treatment is _Treatment.COMPARE_PRECISIONS:
            self._compare_precisions(result, kind, expression)
        return result

    def _compare_precisions(self, result: Value, kind: types.Type, expression: ir.Expr) -> None:
        """The result must be that of float32 too, unless the operands' values show that neither is one."""
        may_be_single = cgutils.false_bit
        for operand in _operands(expression):
            if Number.FLOAT32 in self._flow[operand]:
                may_be_single = self.builder.or_(may_be_single, self._call_predicate(_fits_float32, [operand]))
        with self.builder.if_then(may_be_single):
            both = (result, kind), (self._lower_in_float32(kind, expression), kind)
            self._require(self._call(_are_equal, types.boolean, *both), ArithmeticError, _DIFFERS)

    def _lower_in_float32(self, kind: types.Type, expression: ir.Expr) -> Value:
        operation = operation_of(expression)
        signature = self.context.typing_context.resolve_function_type(operation, [types.float32] * 2, {})
        operands = [self._load_as(types.float32, operand) for operand in _operands(expression)]
        result = self.context.get_function(operation, signature)(self.builder, operands)
        return self.context.cast(self.builder, result, signature.return_type, kind)

    def _check_flags(self, expression: ir.Expr) -> None:
        """Only two true flags add differently. A minus sign on any flags is an error, and `~` is `not`."""
        predicate: Callable[..., bool] = _is_true if operation_of(expression) is operator.add else _is_flag
        are_flags = cgutils.true_bit
        for operand in _operands(expression):
            are_flags = self.builder.and_(are_flags, self._call_predicate(predicate, [operand]))
        self._require(self.builder.not_(are_flags), ArithmeticError, _DIFFERS)

    def _check_scalars(self, kind: types.Type, expression: ir.Expr) -> None:
        """Doubles give the same answer if each operand is a float32's value, unless the result stays a double."""
        if getattr(kind, "dtype", None) == types.float64:
            self._require(cgutils.false_bit, ArithmeticError, _DIFFERS)
        for operand in _operands(expression):
            if isinstance(operand, ir.Const):
                self._require(cgutils.bool_t(int(_fits_float32(operand.value))), ArithmeticError, _DIFFERS)
            elif is_number(self._plain_type_of(operand)):
                self._require(self._call_predicate(_fits_float32, [operand]), ArithmeticError, _DIFFERS)


def check_state(kind: types.Type, reset: Any, step: Any, locate: Any) -> None:
    """Refuses compiled functions whose operators depend on NumPy's numbers in the state, which memory does not keep."""
    first, *readers = (function.metadata[ANALYSIS] for function in (reset, step, locate))
    state = reachable(first, readers[0], kind)
    if not all(_is_as_compiled(reader.flow(((0, state),))) for reader in readers):
        raise Unsupported("its state holds NumPy's numbers, whose arithmetic differs here; use int() or float()")


def _treatment(expression: ir.Expr, flow: Flow) -> _Treatment:
    if expression.op == "call":
        helper = flow.of_helper(expression)
        return _Treatment.NOTHING if helper is None or _is_as_compiled(helper) else _Treatment.LEAVE_TO_PYTHON
    if expression.op == "arrayexpr":  # operations on arrays, which Numba has fused
        arithmetic = functools.reduce(promoted, (flow[variable] for variable in expression.list_vars()))
        return _Treatment.CHECK_SCALARS if Number.FLOAT32 in arithmetic else _Treatment.NOTHING
    if (operation := operation_of(expression)) is None:
        return _Treatment.NOTHING
    operands = _operands(expression)
    left, right = flow[operands[0]], flow[operands[-1]]
    kinds = [flow.type_of(operand) for operand in operands]
    are_numbers = all(map(is_number, kinds))
    meets_flags = any(pair in Number.FLAG and Number.NUMPY_FLAG in pair for pair in pairs(left, right))
    if are_numbers and meets_flags and operation in (operator.add, operator.sub, operator.neg, operator.invert):
        return _Treatment.CHECK_FLAGS
    result = promoted(left, right)
    if Number.FLOAT32 not in result or operation not in (*_ON_FLOATS, *COMPARISONS, operator.contains):
        return _Treatment.NOTHING
    if are_numbers:
        return _Treatment.IN_FLOAT32 if result == Number.FLOAT32 else _Treatment.COMPARE_PRECISIONS
    if operation is not operator.contains and any(isinstance(kind, types.Array) for kind in kinds):
        return _Treatment.CHECK_SCALARS
    is_search = operation not in _ON_FLOATS and Number.PYTHON_OTHER in left | right
    return _Treatment.LEAVE_TO_PYTHON if is_search else _Treatment.NOTHING


def _is_as_compiled(flow: Flow) -> bool:
    """Whether a helper's code serves these arguments. It was compiled once, for Python's numbers."""
    compiled = flow.analysis.flow()
    values = (getattr(statement, "value", None) for statement in flow.analysis.statements)
    return all(_treatment(value, flow) is _treatment(value, compiled) for value in values if isinstance(value, ir.Expr))


def _operands(expression: ir.Expr) -> list[ir.Var | ir.Const]:
    if expression.op == "arrayexpr":
        return _leaves(expression.expr)
    return [expression.value] if expression.op == "unary" else [expression.lhs, expression.rhs]


def _leaves(tree: Any) -> list[ir.Var | ir.Const]:
    """A tree of fused operations is a leaf, or an operation and a list of trees."""
    return [leaf for branch in tree[1] for leaf in _leaves(branch)] if isinstance(tree, tuple) else [tree]


def _fits_float32(number: Any) -> bool:
    return np.float64(np.float32(number)) == number


def _is_true(number: Any) -> bool:
    return number == 1


def _is_flag(number: Any) -> bool:
    return number == 0 or number == 1


def _are_equal(one: Any, other: Any) -> bool:
    return one == other
