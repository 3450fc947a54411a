"""`min`, `max`, `np.empty` and `np.zeros`, written where they are called.

Numba would compile each as a function, anew for each set of types, which takes as long as a small kernel. New arrays
start a line of the cache, since a vector that straddles two lines costs two loads.
"""

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils, compiler_machinery, ir, ir_utils
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.extending import intrinsic
from numba.np.arrayobj import make_array, populate_array

_LINE = 64  # bytes in a line of the cache


def _extreme(builtin: Callable[..., Any], beats: Callable[..., Any]) -> Any:
    """`min` or `max` of two values. As in Python, the first wins unless the second `beats` it."""

    def typer(typing_context: Any, a: Any, b: Any) -> Any:
        if not (isinstance(a, types.Number) and isinstance(b, types.Number)):  # such as lanes
            signature = typing_context.resolve_function_type(builtin, (a, b), {})
            return signature, lambda context, builder, _, args: context.get_function(builtin, signature)(builder, args)
        number = typing_context.unify_types(a, b)

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            second_wins = context.get_function(beats, types.boolean(number, number))(builder, values[::-1])
            return builder.select(second_wins, values[1], values[0])

        return number(number, number), emit

    return intrinsic(typer)


def _allocator(zeroed: bool) -> Any:
    def typer(_: Any, shape: Any, dtype: Any = types.none) -> Any:
        result = types.Array(types.float64 if dtype == types.none else parse_dtype(dtype), parse_shape(shape), "C")
        is_tuple = isinstance(shape, types.BaseTuple)

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            lengths = cgutils.unpack_tuple(builder, values[0]) if is_tuple else [values[0]]
            array = make_array(result)(context, builder)
            itemsize = cgutils.intp_t(context.get_abi_sizeof(array.data.type.pointee))
            size, strides = _size_and_strides(context, builder, lengths, itemsize)
            meminfo = context.nrt.meminfo_alloc_aligned(builder, size, _LINE)
            data = context.nrt.meminfo_data(builder, meminfo)
            if zeroed:
                cgutils.memset(builder, data, size, 0)
            populate_array(array, builder.bitcast(data, array.data.type), lengths, strides, itemsize, meminfo)
            return array._getvalue()

        return result(types.UniTuple(types.intp, result.ndim) if is_tuple else types.intp, dtype), emit

    return intrinsic(typer)


def _size_and_strides(context: Any, builder: Any, lengths: list[Any], itemsize: Any) -> tuple[Any, list[Any]]:
    size, impossible = itemsize, cgutils.false_bit
    strides: list[Any] = []
    for length in reversed(lengths):
        strides.insert(0, size)
        size, overflows = cgutils.unpack_tuple(builder, builder.smul_with_overflow(size, length), 2)
        impossible = builder.or_(impossible, builder.or_(overflows, cgutils.is_neg_int(builder, length)))
    with builder.if_then(impossible, likely=False):
        context.call_conv.return_user_exc(builder, ValueError, ("an array's size is negative, or too large",))
    return size, strides


_empty, _zeros = _allocator(zeroed=False), _allocator(zeroed=True)

# By the function's name and module, and the number of its arguments.
_PRIMITIVES = {
    (("min", "builtins"), 2): _extreme(min, operator.lt),
    (("max", "builtins"), 2): _extreme(max, operator.gt),
    (("empty", "numpy"), 1): _empty,
    (("empty", "numpy"), 2): _empty,
    (("zeros", "numpy"), 1): _zeros,
    (("zeros", "numpy"), 2): _zeros,
}


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class WriteInPlace(compiler_machinery.FunctionPass):  # type: ignore[misc]
    _name = "fastmcp_write_in_place"

    def __init__(self) -> None:  # Numba's is abstract
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        for block in code.blocks.values():
            for call in list(block.find_exprs("call")):
                name = ir_utils.guard(ir_utils.find_callname, code, call)
                primitive = _PRIMITIVES.get((name, len(call.args)))
                if primitive and not call.kws and not call.vararg:
                    call.func = block.scope.redefine("$in_place", call.loc)
                    block.prepend(ir.Assign(ir.Global(name[0], primitive, call.loc), call.func, call.loc))
        code._definitions = ir_utils.build_definitions(code.blocks)
        return True
