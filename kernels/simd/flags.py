"""Comparisons of wide lanes as bytes, so that one register holds a yes or no for 32 problems.

A flag is a uint8, all ones for yes, so subtracting flags counts them. Narrowing lanes in their own order takes three
times as long as in the order that suits the processor, which is that of `flag_lane`.
"""

from typing import Any

from llvmlite import ir
from numba import types

from ..jit import inline
from .lanes_type import LanesType, broadcast, common_type, primitive, shuffle

FLAGS = 32  # the width of all lanes here


@inline
def flag_lane(problem: int) -> int:
    return problem % 4 * 8 + problem // 4


@primitive
def flags_below(_: Any, left: Any, right: Any) -> Any:
    """left < right on float64 lanes."""
    wide = common_type(left, right)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        sides = [broadcast(context, builder, *side, wide) for side in zip(values, (left, right), strict=True)]
        parts = []
        for start in range(0, FLAGS, 4):
            mask = builder.fcmp_ordered("<", *(shuffle(builder, side, range(start, start + 4)) for side in sides))
            parts.append(builder.sext(mask, ir.VectorType(ir.IntType(64), 4)))
        for bits in (32, 16, 8):  # each flag stays within its 64 bits, so blends will do
            count = 256 // bits
            half = len(parts) // 2
            parts = [builder.bitcast(part, ir.VectorType(ir.IntType(bits), count)) for part in parts]
            interleaved = [i + i % 2 * count for i in range(count)]
            parts = [shuffle(builder, parts[i], interleaved, parts[half + i]) for i in range(half)]
        return parts[0]

    return LanesType(types.uint8, FLAGS)(left, right), emit


@primitive
def to_flags(_: Any, mask: Any) -> Any:
    """A comparison of lanes that are already in the order of flags."""
    lanes = LanesType(types.uint8, FLAGS)
    return lanes(mask), lambda context, builder, _, args: builder.sext(args[0], context.get_value_type(lanes))


@primitive
def to_bits(_: Any, flags: Any) -> Any:
    """Flags as the bits of one integer."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        mask = builder.icmp_signed("<", values[0], ir.Constant(values[0].type, None))
        return builder.zext(builder.bitcast(mask, ir.IntType(FLAGS)), ir.IntType(64))

    return types.int64(flags), emit


@primitive
def bit_count(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])
