"""`CheckedCompiler`: Numba's pipeline, made to raise wherever it would otherwise differ from Python in silence.

The checks may raise where Python would not, as when an integer outgrows 64 bits. A simulator then takes that step in
Python. This module rewrites the code before type inference, and `lowering` adds the checks that need types.
"""

import dis
import inspect
import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from ...compiling import inlined
from ...numba_internals import (
    CALLEE,
    Implementation,
    assignments_to,
    custom_compiler,
    definition_of,
    ir,
    reads_and_writes,
)
from .. import dict_literals
from .lowering import DEPTH, CheckedLower

_NUMBERS = types.Integer | types.Float | types.Boolean
_DEEPEST = 900  # a little below Python's own limit


def _rewrite(code: ir.FunctionIR) -> None:
    """The changes that must be made before type inference."""
    _rewrite_metrics(code)
    _rewrite_calls(code)
    _check_unbound(code)


CheckedCompiler = custom_compiler(
    _rewrite, CheckedLower, lambda function: DEPTH in inspect.signature(function).parameters
)
CHECKED_CALLEE = CALLEE | {"pipeline_class": CheckedCompiler}


class _BlockWriter:
    """Rebuilds a block, statement by statement."""

    def __init__(self, block: ir.Block) -> None:
        self.block = block
        self.statements = block.body
        block.body = []

    def assign(self, value: object) -> ir.Var:
        variable = self.block.scope.redefine("$checked", self.block.loc)
        self.block.append(ir.Assign(value, variable, self.block.loc))
        return variable

    def function(self, function: object) -> ir.Var:
        return self.assign(ir.Global("checked", function, self.block.loc))

    def call(self, function: object, *arguments: ir.Var) -> ir.Var:
        return self.assign(ir.Expr.call(self.function(function), list(arguments), (), self.block.loc))


def _rewrite_metrics(code: ir.FunctionIR) -> None:
    """Makes a `DictLiteral` of each dict that ends a step's outcome."""
    statements = (statement for block in code.blocks.values() for statement in block.body)
    found = {id(statement): dict_literals.items_if_metrics(code, statement) for statement in statements}
    for block in code.blocks.values():
        writer = _BlockWriter(block)
        for statement in writer.statements:
            if (items := found[id(statement)]) is not None:
                values = writer.assign(ir.Expr.build_tuple(list(items.values()), statement.loc))
                names = writer.assign(ir.Const(json.dumps(list(items)), statement.loc))
                statement.value = writer.call(dict_literals.dict_literal, names, values)
            block.append(statement)


def _rewrite_calls(code: ir.FunctionIR) -> None:
    """Swaps the functions in `_AS_IN_PYTHON`, and passes the depth on when a function calls itself."""
    for block in code.blocks.values():
        writer = _BlockWriter(block)
        for statement in writer.statements:
            call = statement.value if isinstance(statement, ir.Assign) else None
            if isinstance(call, ir.Expr) and call.op == "call":
                callee = _constant(code, call.func)
                for original, replacement in _AS_IN_PYTHON:
                    if callee is original:
                        call.func = writer.function(replacement)
                if DEPTH in code.arg_names and getattr(callee, "py_func", None) is code.func_id.func:
                    call.kws = [*call.kws, (DEPTH, writer.call(_deeper, block.scope.get_exact(DEPTH)))]
            block.append(statement)


def _constant(code: ir.FunctionIR, variable: ir.Var) -> Any:
    """The global, or the attribute of a module, that `variable` holds. None if it holds anything else."""
    definition = definition_of(code, variable)
    if isinstance(definition, ir.Global | ir.FreeVar):
        return definition.value
    if isinstance(definition, ir.Expr) and definition.op == "getattr":
        owner = _constant(code, definition.value)
        return getattr(owner, definition.attr, None) if inspect.ismodule(owner) else None
    return None


def _check_unbound(code: ir.FunctionIR) -> None:
    """Gives a flag to each variable that some path reads before setting it. Numba would read a 0."""
    first = code.blocks[min(code.blocks)]
    doubtful = sorted(name for name in _read_before_set(code.blocks) if not name.startswith("$"))
    flags = {name: first.scope.redefine("$bound", first.loc) for name in doubtful}
    saved = _saved_by_comprehensions(code)
    for block in code.blocks.values():
        writer = _BlockWriter(block)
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


def _saved_by_comprehensions(code: ir.FunctionIR) -> set[tuple[str, str]]:
    """Pairs of a variable and the temporary that holds it during a comprehension. That copy is not a read."""
    names = {step.argval for step in dis.get_instructions(code.func_id.code) if step.opname == "LOAD_FAST_AND_CLEAR"}
    sources = ((name, source) for name in names for source in assignments_to(code, name))
    return {(name, source.name) for name, source in sources if isinstance(source, ir.Var) and source.is_temp}


def _read_before_set(blocks: dict[int, ir.Block]) -> set[str]:
    """The variables that are live on entry. Numba's own analysis leaves out those that nothing has set yet."""
    live, assigned = reads_and_writes(blocks)
    total = -1
    while total < (total := sum(map(len, live.values()))):
        for label, block in blocks.items():
            for successor in block.terminator.get_targets():
                live[label] |= live[successor] - assigned[label]
    return live[min(blocks)]


@inlined
def _require_bound(bound: bool) -> None:
    if not bound:
        raise UnboundLocalError("a variable is read before it is set")


@inlined
def _deeper(depth: int) -> int:
    if depth >= _DEEPEST:
        raise RecursionError("maximum recursion depth exceeded")
    return depth + 1


def _checked_overload(implement: Callable[..., Implementation]) -> Callable[..., None]:
    """A function for compiled code only, whose `implement` picks its body by the types of the arguments."""

    def compiled_only(*arguments: object) -> None:
        raise NotImplementedError("for compiled code only")

    compiled_only.__name__ = compiled_only.__qualname__ = implement.__name__.lstrip("_")
    overload(compiled_only, jit_options=CHECKED_CALLEE | {"forceinline": True}, strict=False)(implement)
    return compiled_only


@_checked_overload
def _int(x: types.Type) -> Implementation:
    """Numba's `int` leaves a uint8 a uint8."""
    if isinstance(x, types.Optional):  # as from a dict's `get`
        return lambda x: np.int64(x * 1)
    return (lambda x: np.int64(x)) if isinstance(x, _NUMBERS) else None


@_checked_overload
def _float(x: types.Type) -> Implementation:
    """Numba's `float` refuses a flag, and leaves a float32 a float32."""
    if isinstance(x, _NUMBERS):
        return lambda x: np.float64(x)
    if isinstance(x, types.StringLiteral):
        number = float(x.literal_value)
        return lambda x: number
    return None


@_checked_overload
def _sum(items: types.Type, start: types.Type = 0) -> Implementation:
    """Without compensation. `SumLowering` adds that for Python's own floats."""

    def add_up(items: Any, start: Any = 0) -> Any:
        total = start
        for item in items:
            total += item
        return total

    return add_up


@_checked_overload
def _clip(a: types.Type, a_min: types.Type, a_max: types.Type) -> Implementation:
    """Numba's `clip` takes only arrays."""
    if isinstance(a, types.Number):
        return lambda a, a_min, a_max: min(max(a, a_min), a_max)
    return lambda a, a_min, a_max: a.clip(a_min, a_max)


_AS_IN_PYTHON = [(int, _int), (float, _float), (sum, _sum), (np.clip, _clip)]
