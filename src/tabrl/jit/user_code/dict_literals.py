"""The dict of metrics that a step returns, compiled as a record of numbers.

Numba's own dict allocates, and converts its values to one type. This one can only be read by a constant key, and passed
on. Any other use fails to compile, so it cannot differ from Python in silence.
"""

import json
import operator
from collections.abc import Iterator
from typing import Any

from numba import types
from numba.extending import intrinsic, lower_cast, make_attribute_wrapper, models, overload, register_model

from ..numba_internals import (
    CALLEE,
    Builder,
    Context,
    Definition,
    Implementation,
    Signature,
    Value,
    Values,
    definition_of,
    ir,
)

FEWEST_ITEMS = 4  # of a step's outcome that has metrics
NUMBER = types.Integer | types.Float | types.Boolean


class DictLiteral(types.Type):
    def __init__(self, fields: tuple[str, ...], kinds: list[types.Type]) -> None:
        self.fields = fields
        self.items = types.Tuple(kinds)
        super().__init__(f"dict_literal({fields!r}, {self.items})")

    def kind_of(self, name: str) -> types.Type:
        return self.items[self.fields.index(name)]

    def unify(self, context: Any, other: types.Type) -> DictLiteral | None:
        """One `return` may give 0 where another gives 0.5, or list the names in another order."""
        if not isinstance(other, DictLiteral) or set(other.fields) != set(self.fields):
            return None
        fields = min(self.fields, other.fields)
        return DictLiteral(fields, [context.unify_pairs(self.kind_of(name), other.kind_of(name)) for name in fields])


@register_model(DictLiteral)
class _Model(models.StructModel):
    def __init__(self, manager: object, kind: DictLiteral) -> None:
        super().__init__(manager, kind, [("tabrl_items", kind.items)])


make_attribute_wrapper(DictLiteral, "tabrl_items", "tabrl_items")


def _made_of(context: Context, builder: Builder, kind: DictLiteral, items: Value) -> Value:
    return builder.insert_value(context.get_constant_undef(kind), items, 0)


@lower_cast(DictLiteral, DictLiteral)
def _widen(context: Context, builder: Builder, given: DictLiteral, wanted: DictLiteral, value: Value) -> Value:
    items = []
    for name in wanted.fields:
        item = builder.extract_value(value, [0, given.fields.index(name)])
        items.append(context.cast(builder, item, given.kind_of(name), wanted.kind_of(name)))
    return _made_of(context, builder, wanted, context.make_tuple(builder, wanted.items, items))


@overload(operator.getitem, jit_options=CALLEE, strict=False, prefer_literal=True)
def _look_up(mapping: types.Type, name: types.Type) -> Implementation:
    if not isinstance(mapping, DictLiteral) or getattr(name, "literal_value", None) not in mapping.fields:
        return None
    position = mapping.fields.index(name.literal_value)
    return lambda mapping, name: mapping.tabrl_items[position]


@intrinsic(prefer_literal=True)
def dict_literal(typing_context: object, names: types.Type, items: types.Type) -> Definition | None:
    """`names` is a constant list of them in JSON, and `items` a tuple of numbers."""
    kinds = list(map(types.unliteral, items))
    if not (isinstance(names, types.StringLiteral) and all(isinstance(kind, NUMBER) for kind in kinds)):
        return None
    kind = DictLiteral(tuple(json.loads(names.literal_value)), kinds)

    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        return _made_of(context, builder, kind, arguments[1])

    return kind(names, kind.items), build


def items_if_metrics(code: ir.FunctionIR, statement: ir.Inst) -> dict[str, ir.Var] | None:
    """If the statement makes a dict that ends a step's outcome, and is otherwise only read by constant keys."""
    if not isinstance(statement, ir.Assign) or (items := _items_by_name(code, statement.value)) is None:
        return None
    uses = [use for use in _uses(code, statement.target.name, set()) if not _reads_constant_key(code, *use)]
    return items if uses and all(_ends_outcome(*use) for use in uses) else None


def _items_by_name(code: ir.FunctionIR, value: Any) -> dict[str, ir.Var] | None:
    operation = getattr(value, "op", None)
    if operation == "call" and getattr(definition_of(code, value.func), "value", None) is dict:
        return None if value.args or value.vararg or value.varkwarg else dict(value.kws)
    if operation != "build_map":
        return None
    items = {_constant_text(code, key): item for key, item in value.items}
    return None if None in items else items  # type: ignore[return-value]


def _constant_text(code: ir.FunctionIR, variable: ir.Var) -> str | None:
    definition = definition_of(code, variable)
    is_constant = isinstance(definition, ir.Const | ir.Global | ir.FreeVar)
    return definition.value if is_constant and type(definition.value) is str else None


def _uses(code: ir.FunctionIR, name: str, seen: set[str]) -> Iterator[tuple[str, Any]]:
    """Each expression or statement that reads a variable or a copy of it, with the name by which it does."""
    seen.add(name)
    for block in code.blocks.values():
        for statement in block.body:
            reader = statement.value if isinstance(statement, ir.Assign) else statement
            if isinstance(reader, ir.Var):
                if reader.name == name and statement.target.name not in seen:
                    yield from _uses(code, statement.target.name, seen)
            elif isinstance(reader, ir.Inst) and name in [variable.name for variable in reader.list_vars()]:
                yield name, reader


def _reads_constant_key(code: ir.FunctionIR, name: str, reader: Any) -> bool:
    return getattr(reader, "op", None) == "getitem" and _constant_text(code, reader.index) is not None


def _ends_outcome(name: str, reader: Any) -> bool:
    is_tuple = getattr(reader, "op", None) == "build_tuple"
    return is_tuple and len(reader.items) >= FEWEST_ITEMS and reader.items[-1].name == name
