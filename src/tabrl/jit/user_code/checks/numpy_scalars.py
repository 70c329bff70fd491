"""Finds the kinds of number that each variable would hold in Python. Numba has one type for `float` and `np.float64`.

It is a data-flow analysis of one function. It is run again for each call of a helper, on what that call passes.
"""

import enum
import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numba import types

from ...numba_internals import Signature, ir
from ..containers import DictConstant, ListArray
from .base import COMPARISONS, operation_of, plain_type

ANALYSIS = "tabrl_number_analysis"  # in a compiled function's metadata, for its callers
_ADD_TO_LIST = {"append", "extend", "insert"}
_GIVE_PYTHONS = {"float", "int", "bool", "len", "range", "round", "item", "tolist", "any", "all", "index", "count"}
_KEEP_FLAGS = (operator.add, operator.mul, operator.and_, operator.or_, operator.xor)  # NumPy's flags, that is
_TESTS = (operator.is_, operator.is_not, operator.contains, operator.not_)


class Number(enum.Flag):
    """A set of kinds of number. Arithmetic on two kinds gives the later one, but for flags."""

    PYTHON_FLAG = enum.auto()
    PYTHON_OTHER = enum.auto()
    NUMPY_FLAG = enum.auto()
    FLOAT32 = enum.auto()
    NUMPY_OTHER = enum.auto()

    NONE = 0
    FLAG = PYTHON_FLAG | NUMPY_FLAG
    NUMPY = NUMPY_FLAG | FLOAT32 | NUMPY_OTHER


type Held = Number | tuple[Held, ...]  # a tuple's items are kept apart, and those of anything else are pooled


class Analysis:
    """The analysis of one typed function."""

    def __init__(
        self, function: ir.FunctionIR, typemap: Mapping[str, types.Type], calltypes: Mapping[ir.Expr, Signature]
    ) -> None:
        self.code = function.func_id.code
        self.statements = [statement for block in function.blocks.values() for statement in block.body]
        self.typemap = typemap
        self.calltypes = calltypes
        self.values = {one.target.name: one.value for one in self.statements if isinstance(one, ir.Assign)}
        self._flows: dict[tuple[tuple[int | str, Held], ...], Flow] = {}

    def flow(self, arguments: tuple[tuple[int | str, Held], ...] = ()) -> Flow:
        """Arguments go by position or name. One that is not given holds Python's numbers, where its type allows."""
        if arguments not in self._flows:
            self._flows[arguments] = Flow(self, dict(arguments))
        return self._flows[arguments]


class Flow:
    """What each variable of a function may hold, for some arguments."""

    def __init__(self, analysis: Analysis, arguments: dict[int | str, Held]) -> None:
        self.analysis = analysis
        self._arguments = arguments
        self._held = {name: _fitted(Number.NONE, kind) for name, kind in analysis.typemap.items()}
        self.returns: list[Held] = []
        before = None
        while self._held != before:
            before = dict(self._held)
            for statement in analysis.statements:
                self._follow(statement)

    def __getitem__(self, variable: ir.Var) -> Number:
        return _pooled(self._held[variable.name])

    def type_of(self, variable: ir.Var) -> types.Type:
        return plain_type(self.analysis.typemap[variable.name])

    def returned(self, kind: types.Type) -> Held:
        """What the function returns, as a value of the type `kind`."""
        return functools.reduce(_joined, (_fitted(held, kind) for held in {Number.NONE, *self.returns}))

    def of_helper(self, call: ir.Expr) -> Flow | None:
        """The flow within the user's function that is called. None for any other function."""
        callee = self.type_of(call.func)
        if not isinstance(callee, types.Dispatcher):
            return None
        helper = callee.dispatcher.overloads.get(self.analysis.calltypes[call].args)
        if not (helper and helper.metadata and ANALYSIS in helper.metadata):
            return None
        keywords = [(name, self._held[variable.name]) for name, variable in call.kws]
        return helper.metadata[ANALYSIS].flow((*enumerate(self._positional(call)), *keywords))

    def _follow(self, statement: ir.Inst) -> None:
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            self._add(statement.target, self[statement.value])
        elif isinstance(statement, ir.Return):
            self.returns.append(self._held[statement.value.name])
        elif isinstance(statement, ir.Assign):
            value = statement.value
            self._add(statement.target, self._of_value(value, self.type_of(statement.target)))
            if isinstance(value, ir.Var) and isinstance(self.type_of(value), types.List):  # two names for one list
                self._add(value, self[statement.target])
            if getattr(value, "op", None) == "call" and _name_of(self.type_of(value.func)) in _ADD_TO_LIST:
                method: Any = self.analysis.values.get(value.func.name)
                if getattr(method, "op", None) == "getattr":
                    self._add(method.value, self[value.args[-1]])

    def _add(self, variable: ir.Var, held: Held) -> None:
        self._held[variable.name] = _joined(self._held[variable.name], _fitted(held, self.type_of(variable)))

    def _of_value(self, value: Any, kind: types.Type) -> Held:
        if isinstance(value, ir.Var):
            return self._held[value.name]
        if isinstance(value, ir.Arg):
            return self._of_parameter(value, kind)
        if isinstance(value, ir.Global | ir.FreeVar | ir.Const):
            return _of_constant(value.value, kind)
        if not isinstance(value, ir.Expr):
            return Number.NONE
        if value.op == "call":
            return self._of_call(value, kind)
        if value.op == "getattr":
            return self._of_attribute(value, kind)
        if value.op == "build_tuple":
            return tuple(self._held[item.name] for item in value.items)
        if value.op in ("getitem", "static_getitem", "cast", "exhaust_iter"):
            whole = self._held[value.value.name]
            if value.op == "static_getitem" and isinstance(whole, tuple) and isinstance(value.index, int | slice):
                return whole[value.index]
            return _pooled(whole) if value.op.endswith("getitem") else whole
        if operation_of(value) in _TESTS:
            return Number.PYTHON_FLAG
        if operation_of(value) is operator.add and isinstance(kind, types.BaseTuple):  # also from `f(first, *rest)`
            return self._items(value.lhs) + self._items(value.rhs)
        if value.op in ("binop", "inplace_binop") and is_number(kind):
            return promoted(self[value.lhs], self[value.rhs], operation_of(value))
        return _pooled(tuple(self[variable] for variable in value.list_vars()))

    def _of_parameter(self, parameter: ir.Arg, kind: types.Type) -> Held:
        if parameter.index == self.analysis.code.co_argcount and self._arguments:  # as in `*rest`
            return tuple(held for at, held in self._arguments.items() if isinstance(at, int) and at >= parameter.index)
        return self._arguments.get(parameter.index, self._arguments.get(parameter.name, _of_type(kind)))

    def _of_attribute(self, value: ir.Expr, kind: types.Type) -> Held:
        owner = self.type_of(value.value)
        whole = self._held[value.value.name]
        if isinstance(owner, types.Module):
            return _of_constant(getattr(owner.pymod, value.attr, None), kind)
        if isinstance(whole, tuple) and value.attr in getattr(owner, "fields", ()):
            return whole[owner.fields.index(value.attr)]
        return _of_type(kind) if value.attr in ("size", "shape", "ndim") else _pooled(whole)

    def _of_call(self, call: ir.Expr, kind: types.Type) -> Held:
        if helper := self.of_helper(call):
            return helper.returned(kind)
        callee = self.type_of(call.func)
        name = _name_of(callee)
        owner = getattr(callee, "this", None)
        function = getattr(callee, "typing_key", None)
        module = str(getattr(function, "__module__", None))
        given = [self[variable] for variable in call.list_vars() if self[variable]]
        if isinstance(owner, types.NumPyRandomGeneratorType):
            from_items = name == "choice" and call.args and not isinstance(self.type_of(call.args[0]), types.Integer)
            return _of_type(kind, numpys=name == "integers" or bool(from_items))
        if isinstance(callee, types.NumberClass) or (_is_array(owner) and name not in ("item", "tolist")):
            return _of_type(kind, numpys=True)
        if kind == types.float64 and (isinstance(function, np.ufunc) or name == "clip"):
            result = functools.reduce(promoted, given, Number.NUMPY_FLAG)
            if Number.FLOAT32 in result:  # which Numba has widened
                return result
        if module.startswith("numpy") or name == "clip":
            return _of_type(kind, numpys=True)
        if module == "math" or (name in _GIVE_PYTHONS and not (name == "round" and len(call.args) > 1)):
            return _of_type(kind)
        if name == "tuple" and call.args:
            return self._held[call.args[0].name]
        if name == "sum":
            return functools.reduce(promoted, given, Number.PYTHON_OTHER) if given else Number.NONE
        if isinstance(callee, types.NamedTupleClass):
            keywords = dict(call.kws)
            named = [self._held[keywords[field].name] for field in kind.fields if field in keywords]
            return (*self._positional(call), *named)
        return _pooled((*given, Number.PYTHON_OTHER if name == "enumerate" else Number.NONE))

    def _positional(self, call: ir.Expr) -> list[Held]:
        rest = self._items(call.vararg) if call.vararg else ()
        return [*(self._held[variable.name] for variable in call.args), *rest]

    def _items(self, variable: ir.Var) -> tuple[Held, ...]:
        held = self._held[variable.name]
        return held if isinstance(held, tuple) else (held,)


def reachable(reset: Analysis, step: Analysis, kind: types.Type) -> Held:
    """What a state of the type `kind` may hold. `step` takes it first, and returns it first."""
    state = reset.flow().returned(kind)
    while True:
        outcomes: list[Any] = step.flow(((0, state),)).returns
        wider = functools.reduce(_joined, (_fitted(outcome[0], kind) for outcome in outcomes), state)
        if wider == state:
            return state
        state = wider


def is_number(kind: types.Type) -> bool:
    return isinstance(kind, types.Integer | types.Float | types.Boolean)


def pairs(left: Number, right: Number) -> Iterator[Number]:
    """Each way in which one kind from `left` can meet one from `right`."""
    return itertools.starmap(operator.or_, itertools.product(left, right))


def promoted(left: Number, right: Number, operation: object = None) -> Number:
    """What an operator gives, by NumPy's rules of promotion (NEP 50). With no `operation`, what arithmetic gives."""
    return _pooled(tuple(_result(pair, operation) for pair in pairs(left, right)))


def _result(pair: Number, operation: object) -> Number:
    if operation in COMPARISONS:
        return Number.NUMPY_FLAG if pair & Number.NUMPY else Number.PYTHON_FLAG
    if not pair & Number.NUMPY:
        is_logic = pair == Number.PYTHON_FLAG and operation in (operator.and_, operator.or_, operator.xor)
        return Number.PYTHON_FLAG if is_logic else Number.PYTHON_OTHER
    if pair in Number.FLAG and operation in (*_KEEP_FLAGS, None):
        return Number.NUMPY_FLAG
    return Number.FLOAT32 if Number.FLOAT32 in pair and Number.NUMPY_OTHER not in pair else Number.NUMPY_OTHER


def _of_constant(constant: object, kind: types.Type) -> Held:
    if isinstance(constant, tuple):
        return tuple(_of_constant(item, None) for item in constant)
    if isinstance(constant, np.generic | bool | int | float):
        is_flag = isinstance(constant, bool | np.bool_)
        return Number.FLOAT32 if isinstance(constant, np.float32) else _kind(is_flag, isinstance(constant, np.generic))
    return Number.NONE if kind is None else _of_type(kind)


def _of_type(kind: types.Type, numpys: bool = False) -> Held:
    """What a value of this type holds, if its numbers are Python's where they can be, or else with `numpys` NumPy's."""
    kind = plain_type(kind)
    if isinstance(kind, types.BaseTuple):
        return tuple(_of_type(part, numpys) for part in kind)
    if isinstance(kind, DictConstant):
        return _pooled(tuple(_of_constant(item, None) for item in kind.mapping.items.values()))
    if isinstance(kind, types.IterableType) and not isinstance(kind, types.UnicodeType):
        item = kind.dtype if isinstance(kind, types.Array) else kind.iterator_type.yield_type
        return _pooled(_of_type(item, numpys or _is_array(kind)))
    if kind == types.float32:
        return Number.FLOAT32
    return _kind(isinstance(kind, types.Boolean), numpys) if is_number(kind) else Number.NONE


def _kind(is_flag: bool, is_numpys: bool) -> Number:
    if is_numpys:
        return Number.NUMPY_FLAG if is_flag else Number.NUMPY_OTHER
    return Number.PYTHON_FLAG if is_flag else Number.PYTHON_OTHER


def _fitted(held: Held, kind: types.Type) -> Held:
    """`held` in the shape of a type, and without what that type rules out."""
    kind = plain_type(kind)
    if isinstance(kind, types.BaseTuple):
        parts: Iterable[Held] = held if isinstance(held, tuple) and len(held) == len(kind) else [held] * len(kind)
        return tuple(map(_fitted, parts, kind, strict=True))
    if _is_array(kind) or kind == types.float32:
        return _of_type(kind)
    numbers = _pooled(held)
    if numbers and isinstance(kind, types.Boolean | types.Integer):
        possible = Number.FLAG if isinstance(kind, types.Boolean) else ~Number.FLOAT32
        return numbers & possible or _of_type(kind, numpys=bool(numbers & Number.NUMPY))
    return numbers


def _joined(one: Any, other: Any) -> Held:
    """The union of two that have the same shape."""
    return tuple(map(_joined, one, other, strict=True)) if isinstance(one, tuple) else one | other


def _pooled(held: Held) -> Number:
    return functools.reduce(operator.or_, map(_pooled, held), Number.NONE) if isinstance(held, tuple) else held


def _is_array(kind: types.Type) -> bool:
    return isinstance(kind, types.Array) and not isinstance(kind, ListArray)


def _name_of(callee: types.Type) -> str:
    key = getattr(callee, "typing_key", None)
    return key[1] if isinstance(key, tuple) else str(getattr(key, "__name__", key)).rpartition(".")[2]
