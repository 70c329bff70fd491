"""The named metrics that a step may give as its last item, read in Python and in compiled code alike."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from ..numba_internals import CALLEE, Builder, Context, Definition, Implementation, Signature, Value, Values
from ..user_code.c_functions import pointer_to
from ..user_code.containers import DictConstant
from ..user_code.dict_literals import NUMBER, DictLiteral
from ..user_code.unsupported import Unsupported
from .state_layout import inline_jit

_PYTHON_NUMBERS = float, int, np.bool_, numbers.Real  # the first two are far quicker to test for
_OTHER_DICTS = types.DictType | types.LiteralStrKeyDict | DictConstant


class MetricFault(Exception):
    """Its arguments are what was wrong with a step's metrics, the state, and the position of the action."""


def metrics_apart(rest: Any) -> tuple[Any, Any]:
    """Splits the items that `step` gave after its third into the others and the metrics, which may be empty."""
    if rest and not isinstance(last := rest[-1], float | int):
        if isinstance(last, dict | Mapping):
            return rest[:-1], last
        if hasattr(last, "_fields"):
            return rest[:-1], dict(zip(last._fields, last, strict=True))
    return rest, ()


@overload(metrics_apart, jit_options=CALLEE, strict=False)
def _compiled_metrics_apart(rest: types.Type) -> Implementation:
    if len(rest) and isinstance(rest[-1], DictLiteral | types.BaseNamedTuple | _OTHER_DICTS):
        return lambda rest: (rest[:-1], rest[-1])
    return lambda rest: (rest, ())


def checked_metrics(metrics: Any, names: tuple[str, ...], state: Any, action: int) -> list[float]:
    """Their values, in the order of the `names` that every step must give."""
    if len(metrics) != len(names):
        raise MetricFault(_other_names(metrics, names), state, action)
    values = []
    for name in names:
        if name not in metrics:
            raise MetricFault(_other_names(metrics, names), state, action)
        if type(name) is not str:
            raise MetricFault(f"a metric named {name!r}. A metric's name must be text.", state, action)
        if not (isinstance(value := metrics[name], _PYTHON_NUMBERS) and math.isfinite(value)):
            complaint = f"{value!r} for the metric {name!r}, which must be a finite number, True or False."
            raise MetricFault(complaint, state, action)
        values.append(float(value))
    return values


def _other_names(metrics: Any, names: tuple[str, ...]) -> str:
    given, known = (f"the metrics {', '.join(map(repr, one))}" if one else "no metrics" for one in (metrics, names))
    return f"{given}, but another step gave {known}. Give the same names on every step, with 0 if nothing happened."


def names_in_type(kind: types.Type) -> tuple[str, ...]:
    """Of the metrics that the compiled `metrics_apart` gives."""
    if isinstance(kind, _OTHER_DICTS):
        raise Unsupported("its metrics are a dict that is changed, or that is not written out where step returns it")
    if isinstance(kind, types.BaseNamedTuple):
        for name, item in zip(kind.fields, kind, strict=True):
            if not isinstance(item, NUMBER):
                raise Unsupported(f"its metric {name} is not a number")
    return tuple(getattr(kind, "fields", ()))


def metrics_writer(n_metrics: int) -> Callable[[int, Any], float]:
    """A compiled function, `write(address, metrics)`. It gives their penalty, by the multipliers that follow them."""
    if not n_metrics:
        return inline_jit(lambda address, metrics: 0.0)

    def write(address: int, metrics: Any) -> float:
        words = pointer_to(address, types.float64)
        values = _as_floats(metrics)
        penalty = 0.0
        for k in range(n_metrics):
            if not math.isfinite(values[k]):
                raise ValueError
            words[k] = values[k]
            penalty += words[n_metrics + k] * values[k]
        return penalty

    return inline_jit(write)


@intrinsic
def _as_floats(typing_context: object, metrics: types.Type) -> Definition:
    is_dict = isinstance(metrics, DictLiteral)
    kinds = metrics.items if is_dict else types.Tuple(list(metrics))
    floats = types.UniTuple(types.float64, len(kinds))

    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        return context.cast(builder, builder.extract_value(arguments[0], 0) if is_dict else arguments[0], kinds, floats)

    return floats(metrics), build
