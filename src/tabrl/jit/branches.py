"""Hints on which conditions should be branches. A branch costs nothing when predicted, and twenty cycles when not."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from .numba_internals import cgutils, lowers


def rarely(condition: bool) -> bool:
    """The condition, compiled as a branch that is predicted not to be taken."""
    return bool(condition)


def either(condition: bool | np.bool, if_true: int, if_false: int) -> int:
    """One of two whole numbers, compiled as a conditional move with no branch."""
    return if_true if condition else if_false


@lowers(rarely)
def _rarely(condition: types.Type) -> Any:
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


@lowers(either)
def _either(condition: types.Type, if_true: types.Type, if_false: types.Type) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        condition, *numbers = arguments
        # Empty assembly hides where they came from. LLVM would otherwise choose an address, and only then load.
        hide = ir.FunctionType(numbers[0].type, [numbers[0].type])
        chosen = builder.select(condition, *(builder.asm(hide, "", "=r,0", [number], False) for number in numbers))
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), build
