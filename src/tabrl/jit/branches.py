"""Hints on which conditions should be branches. A branch costs nothing when foreseen, and twenty cycles when not."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


@intrinsic
def rarely(typing_context: Any, condition: Any) -> Any:
    """The condition, which is to be a branch that the processor runs past."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        holds = cgutils.alloca_once(builder, cgutils.bool_t)
        with builder.if_else(arguments[0], likely=False) as (then, otherwise):
            with then:
                builder.fence("release", "singlethread")
                builder.store(cgutils.true_bit, holds)
            with otherwise:
                builder.store(cgutils.false_bit, holds)
        return builder.load(holds)

    return types.boolean(types.boolean), build


@intrinsic
def either(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """One of two whole numbers, with no branch."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        condition, *numbers = arguments
        # Empty assembly hides where they came from. LLVM would otherwise choose an address, and only then load.
        hide = ir.FunctionType(numbers[0].type, [numbers[0].type])
        chosen = builder.select(condition, *(builder.asm(hide, "", "=r,0", [number], False) for number in numbers))
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), build
