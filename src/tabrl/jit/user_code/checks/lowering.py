"""The checks that `CheckedCompiler` puts around arithmetic and indexing, once their types are known."""

import math
import operator
from collections.abc import Callable
from typing import Any

from numba import types

from ...numba_internals import Value, cgutils, exception_checks_after_calls, ir
from ..containers import ListArray
from ..linked_arrays import symbol_for
from ..unsupported import Unsupported
from .base import COMPARISONS, TOO_LARGE, WIDE, operation_of
from .conversions import ConversionChecks
from .draws import DrawChecks
from .lists import ListLowering, is_allocated
from .sums import SumLowering

DEPTH = "tabrl_depth"  # the parameter that counts a function's calls to itself
_EXACT = {operator.add: "add", operator.sub: "sub", operator.mul: "mul", operator.lshift: "shl"}
_NOT_WHOLE = (*COMPARISONS, operator.truediv)
_TO_WHOLE = (round, math.floor, math.ceil, math.trunc)


class CheckedLower(ConversionChecks, DrawChecks, SumLowering, ListLowering):
    """Emits each operation with checks that raise where its result could differ from Python's."""

    def init(self) -> None:
        super().init()
        self.replace_addresses(symbol_for)
        self._exception_checks = set(map(id, exception_checks_after_calls(self.func_ir)))

    def lower_inst(self, statement: ir.Inst) -> None:
        if isinstance(statement, ir.SetItem | ir.DelItem):
            self._check_index(statement.target, statement.index)
        elif isinstance(statement, ir.StaticSetItem):
            self._check_index(statement.target, statement.index_var)
        if isinstance(statement, ir.DelItem) or self._assigns_to_slice(statement):
            self._check_shift(self._plain_type_of(statement.target))
        super().lower_inst(statement)

    def lower_expr(self, kind: types.Type, expression: ir.Expr) -> Value:
        if expression.op == "call":
            return self._lower_checked_call(kind, expression)
        if expression.op == "getitem":
            self._check_index(expression.value, expression.index)
        elif expression.op == "static_getitem":
            self._check_index(expression.value, expression.index_var)
        elif expression.op == "unary":
            self._check_unary(expression.fn, expression.value)
        elif expression.op in ("binop", "inplace_binop"):
            operation = operation_of(expression)
            self._check_binary(operation, expression.lhs, expression.rhs)
            if operation is operator.pow:
                return self._check_domain(super().lower_expr(kind, expression), kind, [expression.lhs, expression.rhs])
        return super().lower_expr(kind, expression)

    def _lower_checked_call(self, kind: types.Type, call: ir.Expr) -> Value:
        callee = self.typeof(call.func.name)
        keywords = dict(call.kws)
        function = callee.typing_key if isinstance(callee, types.Function) else None
        arguments = [] if call.vararg else call.args
        if isinstance(callee, types.RecursiveCall) and DEPTH not in keywords:
            raise Unsupported(f"{self.func_ir.func_id.code.co_name} calls itself through another function")
        if isinstance(callee, types.NumberClass) and isinstance(callee.instance_type, types.Integer) and arguments:
            self._check_fits(arguments[0], callee.instance_type)
        elif function in (bool, abs) and arguments:
            self._check_unary(function, *arguments)
        elif function is pow and len(arguments) == 2:
            self._check_binary(operator.pow, *arguments)
        elif function is round and len(arguments) == 2:
            self._require(
                self._call_predicate(_is_no_tie, arguments), ArithmeticError, "round cannot tell which way a tie goes"
            )
        elif function in _TO_WHOLE and arguments:
            self._check_fits(arguments[0], types.int64)
        elif isinstance(callee, types.BoundFunction) and call.args and self._function_of(call) in ("pop", "remove"):
            self._check_shift(callee.this)
        result = super().lower_expr(kind, call)
        if function is pow or getattr(function, "__module__", None) == "math":
            self._check_domain(result, kind, arguments)
        elif id(call) in self._exception_checks and self._has_fallback:
            # It may have been one of the helper's checks that raised, which the user's `except` must not catch.
            self._require(self.builder.not_(result), RuntimeError, "a call raised within a try")
        return result

    def _check_unary(self, operation: Callable[..., object], operand: ir.Var) -> None:
        kind = self._plain_type_of(operand)
        if isinstance(kind, ListArray):
            self._refuse_list()
        if operation is operator.invert and isinstance(kind, types.Boolean):
            self._require(cgutils.false_bit, TypeError, "~ makes a number of a Python flag; write not")
        if (
            operation in (operator.neg, abs)
            and isinstance(kind, types.Integer)
            and (kind.signed or operation is not abs)
        ):
            self._require_range(self.builder.neg(self._load_wide(operand)), kind)

    def _check_binary(self, operation: Callable[..., object], left: ir.Var, right: ir.Var) -> None:
        kinds = self._plain_type_of(left), self._plain_type_of(right)
        if operation is operator.contains:
            if isinstance(kinds[0], ListArray) and kinds[0].ndim > 1:
                self._refuse_list()
        elif any(isinstance(kind, ListArray) for kind in kinds):
            if types.Array not in map(type, kinds) and operation not in (operator.is_, operator.is_not):
                self._refuse_list()
        elif all(isinstance(kind, types.Integer | types.Boolean) for kind in kinds):
            if types.uint64 in kinds:  # so is a constant from 2**63 up, which Numba mixes badly with signed numbers
                self._check_fits(left, types.int64)
                self._check_fits(right, types.int64)
            if operation not in _NOT_WHOLE:
                self._check_whole(operation, left, right, _kept_by_numpy(kinds))

    def _check_whole(self, operation: Callable[..., object], left: ir.Var, right: ir.Var, kind: types.Type) -> None:
        """Emits overflow checks. NumPy keeps a small integer's type where Numba widens it, so all must fit `kind`."""
        self._check_fits(left, kind)
        self._check_fits(right, kind)
        if operation is operator.pow:
            exponent = getattr(self.typeof(right.name), "literal_value", -1)
            if exponent < 0:
                raise Unsupported("a whole number's power could be negative; write 2.0 ** n for 2 ** n")
            operands = [self._load_as(types.float64, left), self._load_as(types.float64, right)]
            self._require_magnitude(self._intrinsic("llvm.pow", *operands), kind)
        if operation in (operator.lshift, operator.rshift):
            within = self.builder.icmp_unsigned("<", self._load_wide(right), WIDE(64))
            self._require(within, ValueError, "a shift count is negative, or past 63")
        if operation is operator.floordiv:
            self._require_range(self.builder.neg(self._load_wide(left)), types.int64)
        if operation in _EXACT and operation is not operator.lshift and kind == types.int64:
            with_overflow = getattr(self.builder, f"s{_EXACT[operation]}_with_overflow")  # one flag of the processor's
            outcome = with_overflow(self._load_as(kind, left), self._load_as(kind, right))
            self._require(self.builder.not_(self.builder.extract_value(outcome, 1)), OverflowError, TOO_LARGE)
        elif operation in _EXACT:
            self._require_range(
                getattr(self.builder, _EXACT[operation])(self._load_wide(left), self._load_wide(right)), kind
            )

    def _check_domain(self, result: Value, kind: types.Type, arguments: list[ir.Var]) -> Value:
        """Emits checks that raise where the C library gives NaN or an infinity, since Python raises there."""
        if isinstance(kind, types.Float):
            self._require(self.builder.fcmp_ordered("ord", result, result), ValueError, "math domain error")
            excused = self.builder.not_(self._is_infinite(result))
            for argument in arguments:
                if isinstance(self._plain_type_of(argument), types.Float):
                    excused = self.builder.or_(excused, self._is_infinite(self.loadvar(argument.name)))
            self._require(excused, ValueError, "math domain or range error")
        return result

    def _check_index(self, items: ir.Var, index: ir.Var | None) -> None:
        """Numba checks the bounds of arrays and tuples, but not of lists."""
        if self.is_plain_lookup(items, index):
            return
        if isinstance(self._plain_type_of(items), types.List) and isinstance(self._plain_type_of(index), types.Integer):
            self._require(self._call_predicate(_is_within, [items, index]), IndexError, "list index out of range")

    def _assigns_to_slice(self, statement: ir.Inst) -> bool:
        if isinstance(statement, ir.StaticSetItem):
            return isinstance(statement.index, slice)
        return isinstance(statement, ir.SetItem) and isinstance(self._plain_type_of(statement.index), types.SliceType)

    def _check_shift(self, kind: types.Type) -> None:
        """Numba miscounts the references to the items that it moves along a list, and frees some that are in use."""
        if isinstance(kind, types.List) and is_allocated(kind.dtype):
            name = self.func_ir.func_id.code.co_name
            raise Unsupported(f"{name} shifts the items of a list of lists or arrays (line {self.loc.line})")

    def _refuse_list(self) -> None:
        raise Unsupported(
            f"{self.func_ir.func_id.code.co_name} applies an operator to a long list (line {self.loc.line})"
        )


def _kept_by_numpy(kinds: tuple[types.Type, types.Type]) -> types.Type:
    """The type that NumPy might give a result. An int64 may be Python's own, and a uint64 a sum that Numba widened."""
    small = [kind for kind in kinds if isinstance(kind, types.Integer) and kind.bitwidth < 64]
    return max(small, key=lambda kind: kind.maxval, default=types.uint64 if types.uint64 in kinds else types.int64)


def _is_within(items: Any, index: Any) -> bool:
    return -len(items) <= index < len(items)


def _is_no_tie(number: Any, digits: Any) -> bool:
    """Python rounds by a number's exact decimal expansion, and Numba by this product."""
    return abs(number * 10.0**digits) % 1 != 0.5
