"""What the checks share: reading a typed variable, and raising unless a condition holds."""

import functools
import math
from typing import Any

from llvmlite import ir as llvm
from numba import types

from ...numba_internals import Callee, CalleeOptions, FunctionLowering, cgutils

WIDE = llvm.IntType(128)  # holds any sum or product of two whole numbers
_TOO_LARGE = "a whole number does not fit its type, which has at most 64 bits in compiled code"


_callee = functools.cache(Callee)


class BaseLower(FunctionLowering):
    @property
    def _has_fallback(self) -> bool:
        """Whether Python can take the step. It cannot in a user's update rule, which alone may not allocate."""
        return self.context.enable_nrt

    def _function_of(self, call: Any) -> Any:
        """The library function that is called, or the name of the method."""
        callee = self.typeof(call.func.name)
        if isinstance(callee, types.BoundFunction):
            key = callee.typing_key
            return key[1] if isinstance(key, tuple) else str(key).rpartition(".")[2]
        return callee.typing_key if isinstance(callee, types.Function) else None

    def _positional(self, call: Any) -> list[tuple[Any, Any]]:
        """The value and type of each positional argument, with `*rest` unpacked."""
        arguments = [self._typed(variable) for variable in call.args]
        if call.vararg:
            values, kinds = self._typed(call.vararg)
            arguments += zip(cgutils.unpack_tuple(self.builder, values), kinds, strict=True)
        return arguments

    def _arguments(self, call: Any, names: Any) -> dict[str, tuple[Any, Any]]:
        """The value and type of each argument other than None, by name. `names` are those of the first parameters."""
        given = dict(zip(names, self._positional(call), strict=False))
        given |= {name: self._typed(variable) for name, variable in call.kws}
        return {name: (value, kind) for name, (value, kind) in given.items() if kind != types.none}

    def _typed(self, variable: Any) -> tuple[Any, Any]:
        return self.loadvar(variable.name), self.typeof(variable.name)

    def _call(self, function: Any, result: Any, *arguments: tuple[Any, Any]) -> Any:
        """Compiles a plain function, and calls it on pairs of a value and its type."""
        kinds = [plain_type(kind) for _, kind in arguments]
        values = [self.context.cast(self.builder, value, kind, plain_type(kind)) for value, kind in arguments]
        options = CalleeOptions(
            inline=False, allocates=self.context.enable_nrt, boundscheck=False, error_model="python"
        )
        return _callee(function, tuple(kinds), options, result).emit_call(self.context, self.builder, values)

    def _check_fits(self, number: Any, kind: Any) -> None:
        if isinstance(self._kind(number), types.Float):
            self._require_magnitude(self._as(types.float64, number), kind)
        elif isinstance(self._kind(number), types.Integer) and self._kind(number) != kind:
            self._require_range(self._wide(number), kind)

    def _require(self, condition: Any, error: type[Exception], message: str) -> None:
        with cgutils.if_unlikely(self.builder, self.builder.not_(condition)):
            # The user's own `except` must not catch what Python might never have raised.
            self.raise_past_handlers(error, message)

    def _require_range(self, wide: Any, kind: Any) -> None:
        narrow = self.builder.trunc(wide, llvm.IntType(kind.bitwidth))
        again = self.builder.sext(narrow, WIDE) if kind.signed else self.builder.zext(narrow, WIDE)
        self._require(self.builder.icmp_signed("==", wide, again), OverflowError, _TOO_LARGE)

    def _require_magnitude(self, number: Any, kind: Any) -> None:
        fits = self.builder.fcmp_ordered("<", self._intrinsic("llvm.fabs", number), number.type(float(kind.maxval)))
        self._require(fits, OverflowError, _TOO_LARGE)

    def _is_infinite(self, number: Any) -> Any:
        return self.builder.fcmp_ordered("==", self._intrinsic("llvm.fabs", number), number.type(math.inf))

    def _intrinsic(self, name: str, *numbers: Any) -> Any:
        return self.builder.call(self.module.declare_intrinsic(name, [numbers[0].type]), numbers)

    def _ask(self, question: Any, variables: list[Any]) -> Any:
        return self._call(question, types.boolean, *map(self._typed, variables))

    def _kind(self, variable: Any) -> Any:
        """Its type, without what is known of its value. None for an index that has no variable."""
        return None if variable is None else plain_type(self.typeof(variable.name))

    def _as(self, kind: Any, variable: Any) -> Any:
        return self.context.cast(self.builder, self.loadvar(variable.name), self.typeof(variable.name), kind)

    def _wide(self, variable: Any) -> Any:
        kind = self._kind(variable)
        extend = self.builder.sext if getattr(kind, "signed", False) else self.builder.zext
        return extend(self._as(kind, variable), WIDE)


def plain_type(kind: Any) -> Any:
    """Without what is known of the value, and without the chance of None."""
    kind = types.unliteral(kind)
    return kind.type if isinstance(kind, types.Optional) else kind
