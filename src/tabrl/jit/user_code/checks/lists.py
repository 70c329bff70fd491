"""Indexing a list of numbers, with one check where Numba would make three.

Its loads and stores also say that an item is never a list's length or address (LLVM's type-based alias analysis). So a
loop that writes to a list need not read those again on each pass.
"""

from typing import Any

from llvmlite import ir as llvm
from numba import types

from ...numba_internals import Signature, Value, cgutils, ir, list_payload, list_payload_address
from .base import BaseLower


def is_allocated(kind: types.Type) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(is_allocated, kind))
    return isinstance(kind, types.List | types.Array | types.Set)


class ListLowering(BaseLower):
    def is_plain_lookup(self, items: ir.Var, index: ir.Var | None) -> bool:
        kind = self.typeof(items.name)
        is_list = isinstance(kind, types.List) and isinstance(kind.dtype, types.Integer | types.Float | types.Boolean)
        return is_list and index is not None and types.unliteral(self.typeof(index.name)) == types.int64

    def lower_getitem(
        self, kind: types.Type, expression: ir.Expr, items: ir.Var, index: ir.Var, call: Signature
    ) -> Any:
        if not self.is_plain_lookup(items, index):
            return super().lower_getitem(kind, expression, items, index, call)
        item_type = self.typeof(items.name).dtype
        stored = self._tagged(self.builder.load(self._item_pointer(items, index)), "item")
        item = self.context.data_model_manager[item_type].from_data(self.builder, stored)
        return self.context.cast(self.builder, item, item_type, kind)

    def lower_setitem(self, items: ir.Var, index: ir.Var, value: ir.Var, call: Signature) -> Any:
        if not self.is_plain_lookup(items, index):
            return super().lower_setitem(items, index, value, call)
        item_type = self.typeof(items.name).dtype
        stored = self.context.data_model_manager[item_type].as_data(self.builder, self._load_as(item_type, value))
        return self._tagged(self.builder.store(stored, self._item_pointer(items, index)), "item")

    def _item_pointer(self, items: ir.Var, index: ir.Var) -> Value:
        builder = self.builder
        value, kind = self._typed(items)
        address = self._tagged(builder.load(list_payload_address(self.context, builder, kind, value)), "header")
        payload = list_payload(self.context, builder, kind, address)
        length = self._tagged(payload.size, "header")
        given = self._load_as(types.int64, index)
        position = cgutils.alloca_once_value(builder, given)
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", given, length)):
            from_end = builder.add(given, length)
            self._require(builder.icmp_unsigned("<", from_end, length), IndexError, "list index out of range")
            builder.store(from_end, position)
        return builder.gep(payload.data, [builder.load(position)], inbounds=True)

    def _tagged(self, access: Any, name: str) -> Value:
        offset = llvm.IntType(64)(0)
        kind = self.module.add_metadata([f"list {name}", self.module.add_metadata(["tabrl"]), offset])
        access.set_metadata("tbaa", self.module.add_metadata([kind, kind, offset]))
        return access
