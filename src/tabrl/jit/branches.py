"""Branch hints. A branch costs nothing when it is predicted, and some twenty cycles when it is not."""

import numpy as np
from llvmlite import ir
from numba import types

from .numba_internals import Builder, Context, Definition, Signature, Value, Values, cgutils, lowers


def rarely(condition: bool) -> bool:
    """The condition, marked as unlikely, as by C's `__builtin_expect(condition, 0)`."""
    return bool(condition)


def either(condition: bool | np.bool, if_true: int, if_false: int) -> int:
    """A branchless select between two integers, for a condition that cannot be predicted."""
    return if_true if condition else if_false


@lowers(rarely)
def _rarely(condition: types.Type) -> Definition:
    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        holds = cgutils.alloca_once(builder, cgutils.bool_t)
        with builder.if_else(arguments[0], likely=False) as (then, otherwise):
            with then:
                builder.fence("release", "singlethread")  # keeps LLVM from turning the branch into a select
                builder.store(cgutils.true_bit, holds)
            with otherwise:
                builder.store(cgutils.false_bit, holds)
        return builder.load(holds)

    return types.boolean(types.boolean), build


@lowers(either)
def _either(condition: types.Type, if_true: types.Type, if_false: types.Type) -> Definition:
    def build(context: Context, builder: Builder, signature: Signature, arguments: Values) -> Value:
        condition, *numbers = arguments
        # Empty assembly hides where they came from. LLVM would otherwise choose an address, and only then load.
        hide = ir.FunctionType(numbers[0].type, [numbers[0].type])
        chosen = builder.select(condition, *(builder.asm(hide, "", "=r,0", [number], False) for number in numbers))
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), build
