"""Comparisons of wide lanes as bytes, so that one register holds a yes or no for 32 problems.

A flag is a uint8, all ones for yes, so subtracting flags counts them. Narrowing lanes in their own order takes three
times as long as in the order that suits the processor, which is that of `flag_lane`.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .elementary import ROUNDER
from .jit import inline
from .lanes_type import LanesType, common_type, extreme, primitive, shuffle, spread

FLAGS = 32  # the width of all lanes here


def _lane_of(problem: int) -> int:
    return problem % 4 * 8 + problem // 4


flag_lane = inline(_lane_of)


def _packed(low: list[int], high: list[int]) -> list[int]:
    """The order in which AVX2 narrows two registers into one: the first half of each, then the second."""
    half = len(low) // 2
    return low[:half] + high[:half] + low[half:] + high[half:]


def _narrow(context: Any, builder: Any, low: Any, high: Any) -> Any:
    """Two registers of integers as one, clipped to half the bits."""
    count, bits = low.type.count, low.type.element.width // 2
    result = ir.VectorType(ir.IntType(bits), 2 * count)
    if "+avx2" in context.codegen().magic_tuple()[-1].split(","):  # LLVM makes six instructions of the code below
        name = {16: "llvm.x86.avx2.packssdw", 8: "llvm.x86.avx2.packsswb"}[bits]
        pack = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [low.type] * 2), name)
        return builder.call(pack, [low, high])
    both = shuffle(builder, low, _packed(list(range(count)), list(range(count, 2 * count))), high)
    for symbol, bound in (">", -(2 ** (bits - 1))), ("<", 2 ** (bits - 1) - 1):
        both = extreme(symbol)(builder, types.int32, both, ir.Constant(both.type, [bound] * 2 * count))
    return builder.trunc(both, result)


@primitive
def flags_below(_: Any, left: Any, right: Any) -> Any:
    """left < right on float64 lanes."""
    wide = common_type(left, right)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        sides, parts = [spread(context, builder, *side, wide) for side in zip(values, (left, right), strict=True)], []
        for start in range(0, FLAGS, 4):
            mask = builder.fcmp_ordered("<", *(shuffle(builder, side, range(start, start + 4)) for side in sides))
            parts.append(builder.sext(mask, ir.VectorType(ir.IntType(64), 4)))
        for bits in (32, 16, 8):  # each flag stays within its 64 bits, so blends will do
            count, half = 256 // bits, len(parts) // 2
            parts = [builder.bitcast(part, ir.VectorType(ir.IntType(bits), count)) for part in parts]
            in_turn = [i + i % 2 * count for i in range(count)]
            parts = [shuffle(builder, parts[i], in_turn, parts[half + i]) for i in range(half)]
        return parts[0]

    return LanesType(types.uint8, FLAGS)(left, right), emit


@primitive
def to_whole(_: Any, x: Any) -> Any:
    """float64 lanes under 2^31 as the nearest int32, placed so that `to_bytes` gives the order of flags."""
    a, b, c, d = (list(range(at, at + 8)) for at in range(0, FLAGS, 8))
    sources = _packed(_packed(a, b), _packed(c, d))
    problem_at = {sources[_lane_of(problem)]: problem for problem in range(FLAGS)}

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        shifted = builder.fadd(values[0], ir.Constant(values[0].type, [ROUNDER] * FLAGS), flags=("contract",))
        whole = builder.trunc(
            builder.bitcast(shifted, ir.VectorType(ir.IntType(64), FLAGS)), ir.VectorType(cgutils.int32_t, FLAGS)
        )
        return shuffle(builder, whole, [problem_at[at] for at in range(FLAGS)])

    return LanesType(types.int32, FLAGS)(x), emit


@primitive
def to_bytes(_: Any, whole: Any) -> Any:
    """int32 lanes clipped to int8, which keeps each sign and every small number."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        a, b, c, d = (shuffle(builder, values[0], range(at, at + 8)) for at in range(0, FLAGS, 8))
        return _narrow(context, builder, _narrow(context, builder, a, b), _narrow(context, builder, c, d))

    return LanesType(types.int8, FLAGS)(whole), emit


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
