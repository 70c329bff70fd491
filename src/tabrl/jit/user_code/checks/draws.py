"""The checks around a call of a `Generator`'s method. Numba's samplers do not check their arguments."""

import inspect
from typing import Any

from llvmlite import ir as llvm
from numba import types

from ...numba_internals import Value, ir
from ..unsupported import Unsupported
from .base import BaseLower, plain_type
from .distributions import VALID_ARGUMENTS

# These have no parameter that could be out of range, or check it themselves.
_UNCHECKED = {"choice", "random", "standard_cauchy", "standard_exponential", "standard_normal"}
_EXPONENTIAL = ["size", "dtype", "method"]  # the parameters of `standard_exponential`


class DrawChecks(BaseLower):
    def lower_call(self, kind: types.Type, call: ir.Expr) -> Value:
        if isinstance(getattr(self.typeof(call.func.name), "this", None), types.NumPyRandomGeneratorType):
            self._check_draw(self._function_of(call), call)
        return super().lower_call(kind, call)

    def _check_draw(self, method: str, call: ir.Expr) -> None:
        result = self.fndesc.calltypes[call].return_type
        item = getattr(result, "dtype", result)
        if item == types.float32 and (method == "standard_gamma" or "method" in self._arguments(call, _EXPONENTIAL)):
            raise Unsupported(f"rng.{method} rounds a float32 differently when compiled; leave out dtype")
        if method in VALID_ARGUMENTS:
            self._check_parameters(method, call)
            self._convert_parameters(method, call)
        elif method == "integers":
            self._check_bounds(call)
        elif method in ("shuffle", "permutation"):
            items = self._arguments(call, ["x"])["x"]
            if getattr(items[1], "ndim", 1) > 1:  # NumPy draws nothing for rows that are empty
                self._require(self._call(_has_items, types.boolean, items), ValueError, "the array is empty")
        elif method not in _UNCHECKED:
            raise Unsupported(f"rng.{method} is not known to give NumPy's draws when compiled")

    def _check_parameters(self, method: str, call: ir.Expr) -> None:
        is_valid = VALID_ARGUMENTS[method]
        parameters = inspect.signature(is_valid).parameters
        given = self._arguments(call, parameters)
        values = [
            self.context.cast(self.builder, *given[name], types.float64)
            if name in given
            else llvm.DoubleType()(parameter.default)
            for name, parameter in parameters.items()
        ]
        valid = self._call(is_valid, types.boolean, *[(value, types.float64) for value in values])
        self._require(valid, ValueError, f"a parameter of {method} is out of range")

    def _convert_parameters(self, method: str, call: ir.Expr) -> None:
        """NumPy makes a double of each, and truncates a binomial's count. Numba computes in the types it is given."""
        wanted = dict.fromkeys(inspect.signature(VALID_ARGUMENTS[method]).parameters, types.float64)
        if method == "binomial":
            wanted["n"] = types.int64
        given = [kind for _, kind in self._positional(call)]
        positional = [*wanted.values()][: len(given)] + given[len(wanted) :]
        keywords = {name: wanted.get(name, self.typeof(variable.name)) for name, variable in call.kws}
        callee = self.typeof(call.func.name)
        del self.fndesc.calltypes[call]
        self.fndesc.calltypes[call] = self.context.typing_context.resolve_function_type(callee, positional, keywords)

    def _check_bounds(self, call: ir.Expr) -> None:
        given = self._arguments(call, ["low", "high"])
        bounds = [given[name] for name in ("low", "high") if name in given]
        for value, kind in bounds:
            if not isinstance(plain_type(kind), types.Integer | types.Float | types.Boolean):
                raise Unsupported("rng.integers is given bounds that are not single numbers")
            if plain_type(kind) == types.uint64 or isinstance(plain_type(kind), types.Float):
                self._require_magnitude(self.context.cast(self.builder, value, kind, types.float64), types.int64)


def _has_items(array: Any) -> bool:
    return array.size > 0
