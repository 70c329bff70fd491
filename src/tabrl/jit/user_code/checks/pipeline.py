"""Numba's compiler, made to raise wherever it would otherwise part from Python in silence.

The checks may raise where Python would not, as when a whole number outgrows 64 bits. A simulator then takes that step
in Python.
"""

import dis
import inspect
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from ...compiling import CALLEE, inlined
from ...numba_internals import assignments_to, custom_compiler, definition_of, ir, reads_and_writes
from .lowering import DEPTH, CheckedLower

_NUMBERS = types.Integer | types.Float | types.Boolean
_DEEPEST = 900  # a little below Python's own limit


def _rewrite(code: ir.FunctionIR) -> None:
    """The changes that must be made before type inference."""
    _rewrite_calls(code)
    _check_unbound(code)


CheckedCompiler = custom_compiler(
    _rewrite, CheckedLower, lambda function: DEPTH in inspect.signature(function).parameters
)
CHECKED_CALLEE = CALLEE | {"pipeline_class": CheckedCompiler}


class _Writer:
    """Rebuilds a block, statement by statement."""

    def __init__(self, block: Any) -> None:
        self.block, self.statements, block.body = block, block.body, []

    def assign(self, value: Any) -> Any:
        variable = self.block.scope.redefine("$checked", self.block.loc)
        self.block.append(ir.Assign(value, variable, self.block.loc))
        return variable

    def function(self, function: Any) -> Any:
        return self.assign(ir.Global("checked", function, self.block.loc))

    def call(self, function: Any, *arguments: Any) -> Any:
        return self.assign(ir.Expr.call(self.function(function), list(arguments), (), self.block.loc))


def _rewrite_calls(code: Any) -> None:
    """Swaps the functions in `_AS_IN_PYTHON`, and passes the depth on when a function calls itself."""
    for block in code.blocks.values():
        writer = _Writer(block)
        for statement in writer.statements:
            call = statement.value if isinstance(statement, ir.Assign) else None
            if isinstance(call, ir.Expr) and call.op == "call":
                callee = _constant(code, call.func)
                for original, twin in _AS_IN_PYTHON:
                    if callee is original:
                        call.func = writer.function(twin)
                if DEPTH in code.arg_names and getattr(callee, "py_func", None) is code.func_id.func:
                    call.kws = [*call.kws, (DEPTH, writer.call(_deeper, block.scope.get_exact(DEPTH)))]
            block.append(statement)


def _constant(code: Any, variable: Any) -> Any:
    """The global, or the attribute of a module, that `variable` holds. None if it holds anything else."""
    definition = definition_of(code, variable)
    if isinstance(definition, ir.Global | ir.FreeVar):
        return definition.value
    if isinstance(definition, ir.Expr) and definition.op == "getattr":
        owner = _constant(code, definition.value)
        return getattr(owner, definition.attr, None) if inspect.ismodule(owner) else None
    return None


def _check_unbound(code: Any) -> None:
    """Gives a flag to each variable that some path reads before setting it. Numba would read a 0."""
    first = code.blocks[min(code.blocks)]
    doubtful = sorted(name for name in _read_before_set(code.blocks) if not name.startswith("$"))
    flags = {name: first.scope.redefine("$bound", first.loc) for name in doubtful}
    saved = _saved_by_comprehensions(code)
    for block in code.blocks.values():
        writer = _Writer(block)
        for statement in writer.statements:
            target = statement.target if isinstance(statement, ir.Assign) else None
            variables = [variable.name for variable in statement.list_vars()]
            if target is not None:
                variables.remove(target.name)
                if isinstance(statement.value, ir.Var) and (statement.value.name, target.name) in saved:
                    variables.clear()
            for name in sorted(flags.keys() & variables):
                writer.call(_require_bound, flags[name])
            block.append(statement)
            if target is not None and target.name in flags:
                block.append(ir.Assign(ir.Const(True, block.loc), flags[target.name], block.loc))
    for flag in flags.values():
        first.prepend(ir.Assign(ir.Const(False, first.loc), flag, first.loc))


def _saved_by_comprehensions(code: Any) -> set[tuple[str, str]]:
    """A comprehension puts its variable aside, whether set or not. Each pair is such a variable and where it waits."""
    names = {step.argval for step in dis.get_instructions(code.func_id.code) if step.opname == "LOAD_FAST_AND_CLEAR"}
    sources = ((name, source) for name in names for source in assignments_to(code, name))
    return {(name, source.name) for name, source in sources if isinstance(source, ir.Var) and source.is_temp}


def _read_before_set(blocks: dict[int, Any]) -> set[str]:
    """The variables that are live on entry. Numba's own analysis leaves out those that nothing has set yet."""
    live, assigned = reads_and_writes(blocks)
    total = -1
    while total < (total := sum(map(len, live.values()))):
        for label, block in blocks.items():
            for successor in block.terminator.get_targets():
                live[label] |= live[successor] - assigned[label]
    return live[min(blocks)]


@inlined
def _require_bound(bound: Any) -> None:
    if not bound:
        raise UnboundLocalError("a variable is read before it is set")


@inlined
def _deeper(depth: Any) -> Any:
    if depth >= _DEEPEST:
        raise RecursionError("maximum recursion depth exceeded")
    return depth + 1


def _checked(implement: Any) -> Any:
    """A function for compiled code only, whose `implement` picks its body by the types of the arguments."""

    def stub(*arguments: Any) -> None:
        raise NotImplementedError("for compiled code only")

    stub.__name__ = stub.__qualname__ = implement.__name__.lstrip("_")
    overload(stub, jit_options=CHECKED_CALLEE | {"forceinline": True}, strict=False)(implement)
    return stub


@_checked
def _int(x: Any) -> Any:
    """Numba's `int` leaves a uint8 a uint8."""
    if isinstance(x, types.Optional):  # as from a dict's `get`
        return lambda x: np.int64(x * 1)
    return (lambda x: np.int64(x)) if isinstance(x, _NUMBERS) else None


@_checked
def _float(x: Any) -> Any:
    """Numba's `float` refuses a flag, and leaves a float32 a float32."""
    if isinstance(x, _NUMBERS):
        return lambda x: np.float64(x)
    if isinstance(x, types.StringLiteral):
        number = float(x.literal_value)
        return lambda x: number
    return None


@_checked
def _sum(items: Any, start: Any = 0) -> Any:
    """Without compensation. `SumLowering` adds that for Python's own floats."""

    def add_up(items: Any, start: Any = 0) -> Any:
        total = start
        for item in items:
            total += item
        return total

    return add_up


@_checked
def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    """Numba's `clip` takes only arrays."""
    if isinstance(a, types.Number):
        return lambda a, a_min, a_max: min(max(a, a_min), a_max)
    return lambda a, a_min, a_max: a.clip(a_min, a_max)


_AS_IN_PYTHON = [(int, _int), (float, _float), (sum, _sum), (np.clip, _clip)]
