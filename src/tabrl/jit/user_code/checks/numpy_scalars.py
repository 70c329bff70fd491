"""Finds the variables that would hold NumPy's numbers in Python. Numba has one type for `float` and `np.float64`.

It is a data-flow analysis of one function. A parameter is taken to hold Python's numbers, as a state does.
"""

from collections.abc import Mapping

import numpy as np
from numba import types

from ...numba_internals import Signature, ir
from ..containers import DictConstant, ListArray

RETURNS_NUMPY = "tabrl_returns_numpy"  # in a compiled function's metadata, for its callers
_ADD_TO_LIST = {"append", "extend", "insert"}
_GIVE_PYTHONS = {"float", "int", "bool", "len", "range", "round", "item", "tolist"}


def numpy_variables(
    blocks: dict[int, ir.Block], typemap: Mapping[str, types.Type], calltypes: Mapping[ir.Expr, Signature]
) -> set[str]:
    """The variables that may hold a NumPy number, an array, or a list or tuple with one in it."""
    statements = [statement for block in blocks.values() for statement in block.body]
    values = {statement.target.name: statement.value for statement in statements if isinstance(statement, ir.Assign)}
    found = {name for name, kind in typemap.items() if _is_numpy_type(kind)}
    flows = []  # from one variable to another
    for statement in statements:
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            flows.append((statement.value.name, statement.target.name))
        if not isinstance(statement, ir.Assign):
            continue
        target = statement.target.name
        value = statement.value
        if _makes_numpy(value, typemap, calltypes):
            found.add(target)
        sources = _sources(value, typemap)
        flows += [(source.name, target) for source in sources]
        if isinstance(value, ir.Var) and isinstance(typemap[target], types.List):  # two names for one list
            flows.append((target, value.name))
        if getattr(value, "op", None) == "call" and _name_of(typemap[value.func.name]) in _ADD_TO_LIST:
            method = values.get(value.func.name)
            if method is not None and getattr(method, "op", None) == "getattr":
                flows.append((value.args[-1].name, method.value.name))
    while reached := {target for source, target in flows if source in found} - found:
        found |= reached
    return found


def _is_numpy_type(kind: types.Type) -> bool:
    if isinstance(kind, DictConstant):
        return any(map(_holds_numpy, kind.mapping.items.values()))
    return kind == types.float32 or (isinstance(kind, types.Array) and not isinstance(kind, ListArray))


def _holds_numpy(constant: object) -> bool:
    return any(map(_holds_numpy, constant)) if isinstance(constant, tuple) else isinstance(constant, np.generic)


def _makes_numpy(value: ir.Expr, typemap: Mapping[str, types.Type], calltypes: Mapping[ir.Expr, Signature]) -> bool:
    if isinstance(value, ir.Global | ir.FreeVar | ir.Const):
        return _holds_numpy(value.value)
    if getattr(value, "op", None) == "getattr" and isinstance(owner := typemap[value.value.name], types.Module):
        return _holds_numpy(getattr(owner.pymod, value.attr, None))
    if getattr(value, "op", None) != "call":
        return False
    callee = typemap[value.func.name]
    if isinstance(callee, types.Dispatcher):
        helper = callee.dispatcher.overloads.get(calltypes[value].args)
        return bool(helper and helper.metadata and helper.metadata.get(RETURNS_NUMPY))
    if isinstance(getattr(callee, "this", None), types.NumPyRandomGeneratorType):
        from_items = value.args and not isinstance(typemap[value.args[0].name], types.Integer)
        return _name_of(callee) == "integers" or (_name_of(callee) == "choice" and bool(from_items))
    module = str(getattr(getattr(callee, "typing_key", None), "__module__", None))
    return isinstance(callee, types.NumberClass) or module.startswith("numpy") or _name_of(callee) == "clip"


def _sources(value: ir.Expr, typemap: Mapping[str, types.Type]) -> list[ir.Var]:
    """The variables whose kind of number passes to `value`."""
    if not isinstance(value, ir.Expr):
        return [value] if isinstance(value, ir.Var) else []
    if value.op in ("getitem", "static_getitem"):
        return [value.value]
    if value.op == "getattr" and value.attr in ("size", "shape", "ndim"):
        return []
    if value.op == "call":
        callee = typemap[value.func.name]
        is_draw = isinstance(getattr(callee, "this", None), types.NumPyRandomGeneratorType)
        is_math = getattr(getattr(callee, "typing_key", None), "__module__", None) == "math"
        keeps_type = _name_of(callee) == "round" and len(value.args) > 1
        if is_draw or is_math or (_name_of(callee) in _GIVE_PYTHONS and not keeps_type):
            return []
    return value.list_vars()


def _name_of(callee: types.Type) -> str:
    key = getattr(callee, "typing_key", None)
    return key[1] if isinstance(key, tuple) else str(getattr(key, "__name__", key)).rpartition(".")[2]
