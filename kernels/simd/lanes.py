"""A SIMD vector type for Numba. LLVM lowers it to whatever registers the machine has.

A `Lanes` value holds one number for each of several independent problems. Arithmetic, comparisons and
bit operations work lane by lane, and a scalar operand is broadcast to the lanes. `a * b + c` may fuse.
`view` turns the last axis of an array into lanes, so that `array[i] += x` moves whole vectors.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import make_array, populate_array

from .lanes_type import LanesType, broadcast, call_llvm, common_type, extreme, instruction, primitive, shuffle

WIDTH = 8  # lanes in an ordinary vector


@primitive
def view(_: Any, array: Any, width: Any) -> Any:
    """A contiguous array whose last axis is taken as lanes. Its length `width` is a constant power of two."""
    return _as_lanes(array, width, array.ndim - 1)


@primitive
def split(_: Any, array: Any, width: Any) -> Any:
    """As `view`, but the last axis is a multiple of `width` long, and is cut into that many vectors."""
    return _as_lanes(array, width, array.ndim)


def _as_lanes(array: Any, width: Any, axes: int) -> Any:
    if array.layout != "C" or not isinstance(width, types.IntegerLiteral) or width.literal_value.bit_count() != 1:
        return None
    lanes = LanesType(array.dtype, width.literal_value)
    result = types.Array(lanes, axes, "C", readonly=not array.mutable, aligned=False)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        source = make_array(array)(context, builder, values[0])
        target = make_array(result)(context, builder)
        *shape, last = cgutils.unpack_tuple(builder, source.shape)
        *strides, step = cgutils.unpack_tuple(builder, source.strides)
        itemsize = builder.mul(step, step.type(lanes.width))
        populate_array(
            target,
            data=builder.bitcast(source.data, target.data.type),
            shape=[*shape, builder.udiv(last, last.type(lanes.width))][:axes],
            strides=[*strides, itemsize][:axes],
            itemsize=itemsize,
            meminfo=source.meminfo,
        )
        if context.enable_nrt:
            context.nrt.incref(builder, result, target._getvalue())
        return target._getvalue()

    return result(array, width), emit


@primitive
def full(_: Any, like: Any, value: Any) -> Any:
    """`value` in every lane of a vector like `like`, or like the elements of the view `like`."""
    lanes = like.dtype if isinstance(like, types.Array) else like
    return lanes(like, value), lambda context, builder, _, args: broadcast(context, builder, args[1], value, lanes)


@primitive
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to load an element of a flat array into the cache. An index past the end does no harm."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = builder.gep(make_array(array)(context, builder, values[0]).data, [values[1]])
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))])
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


@primitive
def keep_rolled(_: Any) -> Any:
    """Stop LLVM from unrolling the loop that calls this. Where the count is small and varies, unrolling costs time."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        return context.get_dummy_value()

    return types.none(), emit


@primitive
def lane_numbers(_: Any) -> Any:
    """0, 1, ..., WIDTH - 1, as uint64."""
    lanes = LanesType(types.uint64, WIDTH)
    return lanes(), lambda context, *_: ir.Constant(context.get_value_type(lanes), list(range(WIDTH)))


@primitive
def lane(_: Any, vector: Any, index: Any) -> Any:
    """The number in one lane."""
    return vector.dtype(vector, types.intp), lambda _, builder, __, args: builder.extract_element(*args)


@primitive
def with_lane(_: Any, vector: Any, index: Any, value: Any) -> Any:
    """The vector with one lane replaced."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.insert_element(values[0], values[2], values[1])

    return vector(vector, types.intp, vector.dtype), emit


@primitive
def join(_: Any, low: Any, high: Any) -> Any:
    """Two vectors as one of twice the width."""
    lanes = LanesType(low.dtype, 2 * low.width)
    return lanes(low, high), lambda _, builder, __, args: shuffle(builder, args[0], range(lanes.width), args[1])


@primitive
def halves(_: Any, vector: Any) -> Any:
    """The inverse of `join`."""
    half = vector.width // 2
    pair = types.UniTuple(LanesType(vector.dtype, half), 2)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return context.make_tuple(
            builder, pair, [shuffle(builder, values[0], range(at, at + half)) for at in (0, half)]
        )

    return pair(vector), emit


@primitive
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen` where `mask` holds, else `other`. Two scalars give float64 lanes."""
    lanes = common_type(chosen, other) or LanesType(types.float64, mask.width)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        branches = zip(values[1:], (chosen, other), strict=True)
        return builder.select(values[0], *(broadcast(context, builder, *branch, lanes) for branch in branches))

    return lanes(mask, chosen, other), emit


@primitive
def sqrt(_: Any, x: Any) -> Any:
    return x(x), lambda _, builder, __, args: call_llvm(builder, "sqrt", args[0].type, args[0])


@primitive
def any_lane(_: Any, mask: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return call_llvm(builder, "vector.reduce.or", cgutils.bool_t, values[0])

    return types.boolean(mask), emit


def _halving(combine: Callable[..., Any]) -> Any:
    """A reduction of a vector to one number, which combines its halves until one lane is left."""

    def typer(_: Any, x: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
            vector = values[0]
            while vector.type.count > 1:
                half = vector.type.count // 2
                low, high = (shuffle(builder, vector, range(at, at + half)) for at in (0, half))
                vector = combine(builder, x.dtype, low, high)
            return builder.extract_element(vector, cgutils.int32_t(0))

        return x.dtype(x), emit

    return primitive(typer)


lane_sum = _halving(instruction("fadd", "add"))
lane_max = _halving(extreme(">"))


@primitive
def fold(_: Any, total: Any, wide: Any, factor: Any) -> Any:
    """`total` plus the sum of all the `total`-sized parts of `wide * factor`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        result = values[0]
        operands = (values[1], broadcast(context, builder, values[2], factor, wide))
        for start in range(0, wide.width, total.width):
            left, right = (shuffle(builder, operand, range(start, start + total.width)) for operand in operands)
            if isinstance(total.dtype, types.Float):
                result = call_llvm(builder, "fmuladd", result.type, left, right, result)
            else:
                result = builder.add(result, builder.mul(left, right))
        return result

    return total(total, wide, factor), emit


@primitive
def reinterpret(_: Any, x: Any, dtype: Any) -> Any:
    """The same bits as another dtype of the same size."""
    lanes = LanesType(dtype.instance_type, x.width)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(lanes))

    return lanes(x, dtype), emit


@primitive
def convert(_: Any, x: Any, dtype: Any) -> Any:
    """Integers as floats or as wider integers, or floats in the other precision."""
    lanes = LanesType(dtype.instance_type, x.width)
    if isinstance(x.dtype, types.Float):
        conversion = "fpext" if lanes.dtype.bitwidth > x.dtype.bitwidth else "fptrunc"
    elif isinstance(lanes.dtype, types.Float):
        conversion = "sitofp" if x.dtype.signed else "uitofp"
    else:
        conversion = "sext" if x.dtype.signed else "zext"

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return getattr(builder, conversion)(values[0], context.get_value_type(lanes))

    return lanes(x, dtype), emit
