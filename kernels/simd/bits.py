"""Comparisons of lanes as the bits of a word, so that one integer holds a yes or no for 64 problems."""

from typing import Any

from llvmlite import ir
from numba import types

from .lanes import WIDTH
from .lanes_type import LanesType, primitive

WORD = 64
PARTS = WORD // WIDTH  # the vectors of WIDTH lanes that make a word
HALF_WORD = WORD // 2  # enough lanes to hide the latency of a long formula, and few enough for the registers


@primitive
def to_bits(_: Any, mask: Any) -> Any:
    """A mask as an integer. Lane 0 gives the lowest bit."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.width)), ir.IntType(WORD))

    return types.uint64(mask), emit


@primitive
def to_mask(_: Any, word: Any) -> Any:
    """The inverse of `to_bits`, in WORD lanes."""
    mask = LanesType(types.boolean, WORD)
    return mask(types.uint64), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(mask))


@primitive
def bit_count(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])
