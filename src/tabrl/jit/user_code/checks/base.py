"""What the checks share: reading a typed variable, and raising unless a condition holds."""

import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir as llvm
from numba import types

from ...numba_internals import Callee, CalleeOptions, FunctionLowering, Value, cgutils, ir

WIDE = llvm.IntType(128)  # holds any sum or product of two whole numbers
COMPARISONS = (operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt)
type Typed = tuple[Value, types.Type]
TOO_LARGE = "a whole number does not fit its type, which has at most 64 bits in compiled code"


_callee = functools.cache(Callee)


class BaseLower(FunctionLowering):
    @property
    def _has_fallback(self) -> bool:
        """Whether Python can take the step if this code raises. So it is in a simulator, but not in a user's rule.

        A rule is told by this: it alone is compiled without Numba's allocator.
        """
        return self.context.enable_nrt

    def _function_of(self, call: ir.Expr) -> Any:
        """The library function that is called, or the name of the method."""
        callee = self.typeof(call.func.name)
        if isinstance(callee, types.BoundFunction):
            key = callee.typing_key
            return key[1] if isinstance(key, tuple) else str(key).rpartition(".")[2]
        return callee.typing_key if isinstance(callee, types.Function) else None

    def _positional(self, call: ir.Expr) -> list[Typed]:
        """The value and type of each positional argument, with `*rest` unpacked."""
        arguments = [self._typed(variable) for variable in call.args]
        if call.vararg:
            values, kinds = self._typed(call.vararg)
            arguments += zip(cgutils.unpack_tuple(self.builder, values), kinds, strict=True)
        return arguments

    def _arguments(self, call: ir.Expr, names: Iterable[str]) -> dict[str, Typed]:
        """The value and type of each argument other than None, by name. `names` are those of the first parameters."""
        given = dict(zip(names, self._positional(call), strict=False))
        given |= {name: self._typed(variable) for name, variable in call.kws}
        return {name: (value, kind) for name, (value, kind) in given.items() if kind != types.none}

    def _typed(self, variable: ir.Var) -> Typed:
        return self.loadvar(variable.name), self.typeof(variable.name)

    def _call(self, function: Callable[..., object], result: types.Type, *arguments: Typed) -> Value:
        """Compiles a plain function, and calls it on pairs of a value and its type."""
        kinds = [plain_type(kind) for _, kind in arguments]
        values = [self.context.cast(self.builder, value, kind, plain_type(kind)) for value, kind in arguments]
        options = CalleeOptions(
            inline=False, allocates=self.context.enable_nrt, boundscheck=False, error_model="python"
        )
        return _callee(function, tuple(kinds), options, result).emit_call(self.context, self.builder, values)

    def _check_fits(self, number: ir.Var, kind: types.Type) -> None:
        """Emits a check that a number is within the range of the integer type `kind`."""
        if isinstance(self._plain_type_of(number), types.Float):
            self._require_magnitude(self._load_as(types.float64, number), kind)
        elif isinstance(self._plain_type_of(number), types.Integer) and self._plain_type_of(number) != kind:
            self._require_range(self._load_wide(number), kind)

    def _require(self, condition: Value, error: type[Exception], message: str) -> None:
        """Emits a `raise` for when `condition` is false."""
        with cgutils.if_unlikely(self.builder, self.builder.not_(condition)):
            # The user's own `except` must not catch what Python might never have raised.
            self.raise_past_handlers(error, message)

    def _require_range(self, wide: Value, kind: types.Type) -> None:
        """Emits a check that a 128-bit integer is within the range of `kind`."""
        narrow = self.builder.trunc(wide, llvm.IntType(kind.bitwidth))
        again = self.builder.sext(narrow, WIDE) if kind.signed else self.builder.zext(narrow, WIDE)
        self._require(self.builder.icmp_signed("==", wide, again), OverflowError, TOO_LARGE)

    def _require_magnitude(self, number: Value, kind: types.Type) -> None:
        """Emits a check that a float is within the range of the integer type `kind`."""
        fits = self.builder.fcmp_ordered("<", self._intrinsic("llvm.fabs", number), number.type(float(kind.maxval)))
        self._require(fits, OverflowError, TOO_LARGE)

    def _is_infinite(self, number: Value) -> Value:
        return self.builder.fcmp_ordered("==", self._intrinsic("llvm.fabs", number), number.type(math.inf))

    def _intrinsic(self, name: str, *numbers: Value) -> Value:
        return self.builder.call(self.module.declare_intrinsic(name, [numbers[0].type]), numbers)

    def _call_predicate(self, predicate: Callable[..., bool], variables: list[ir.Var]) -> Value:
        return self._call(predicate, types.boolean, *map(self._typed, variables))

    def _plain_type_of(self, variable: ir.Var) -> types.Type:
        """A variable's `plain_type`. None for an index that has no variable."""
        return None if variable is None else plain_type(self.typeof(variable.name))

    def _load_as(self, kind: types.Type, variable: ir.Var) -> Value:
        return self.context.cast(self.builder, self.loadvar(variable.name), self.typeof(variable.name), kind)

    def _load_wide(self, variable: ir.Var) -> Value:
        kind = self._plain_type_of(variable)
        extend = self.builder.sext if getattr(kind, "signed", False) else self.builder.zext
        return extend(self._load_as(kind, variable), WIDE)


def operation_of(expression: ir.Expr) -> Any:
    """The function in `operator` that an expression applies, with `add` for `+=`. None if it applies no operator."""
    if expression.op == "inplace_binop":
        return expression.immutable_fn
    return expression.fn if expression.op in ("binop", "unary") else None


def plain_type(kind: types.Type) -> types.Type:
    """The type without its literal value, if it has one, and without `Optional`."""
    kind = types.unliteral(kind)
    return kind.type if isinstance(kind, types.Optional) else kind
