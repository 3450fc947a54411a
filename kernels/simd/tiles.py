"""Between a row for each problem and a lane for each, by square tiles that are transposed in registers."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import make_array

from ..jit import helper, inline
from ..signatures import Array
from .lanes import WIDTH, lane, view, with_lane
from .lanes_type import LanesType, primitive, shuffle

_FLOATS = LanesType(types.float64, WIDTH)
_TILE = types.UniTuple(_FLOATS, WIDTH)


@helper
def new_lanes(rows: int) -> Array:
    """An array of `rows` vectors of WIDTH lanes, which are not yet set."""
    return view(np.empty((rows, WIDTH)), WIDTH)  # type: ignore[no-any-return]


@helper
def new_table(rows: int, columns: int) -> Array:
    """As `new_lanes`, shaped (rows, columns)."""
    return view(np.empty((rows, columns, WIDTH)), WIDTH)  # type: ignore[no-any-return]


def _addresses(context: Any, builder: Any, array: Any, values: Any) -> list[Any]:
    """The addresses of WIDTH vectors from `start`: consecutive ones of an array of lanes, or one in each row."""
    held = make_array(array)(context, builder, values[0])
    stride = cgutils.unpack_tuple(builder, held.strides)[0]
    first = builder.ptrtoint(builder.gep(held.data, [values[1]]), stride.type)
    pointer = context.get_value_type(_FLOATS).as_pointer()
    return [builder.inttoptr(builder.add(first, builder.mul(stride, stride.type(at))), pointer) for at in range(WIDTH)]


@primitive
def load_tile(_: Any, array: Any, start: Any) -> Any:
    """A tuple of WIDTH vectors."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vectors = [builder.load(address, align=1) for address in _addresses(context, builder, array, values)]
        return context.make_tuple(builder, _TILE, vectors)

    return _TILE(array, types.intp), emit


@primitive
def store_tile(_: Any, array: Any, start: Any, tile: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        for at, address in enumerate(_addresses(context, builder, array, values)):
            builder.store(builder.extract_value(values[2], at), address, align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, _TILE), emit


@primitive
def load(_: Any, array: Any, start: Any, width: Any) -> Any:
    """A constant `width` of lanes from any place in a flat array."""
    lanes = LanesType(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = builder.gep(make_array(array)(context, builder, values[0]).data, [values[1]])
        return builder.load(builder.bitcast(address, context.get_value_type(lanes).as_pointer()), align=1)

    return lanes(array, types.intp, width), emit


@primitive
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = builder.gep(make_array(array)(context, builder, values[0]).data, [values[1]])
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), emit


@primitive
def _transpose(_: Any, tile: Any) -> Any:
    """Transpose a tuple of WIDTH vectors. Each round swaps the off-diagonal quarters of ever larger squares."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0])
        for side in (1 << power for power in range(WIDTH.bit_length() - 1)):
            upper = [WIDTH + at - side if at & side else at for at in range(WIDTH)]
            lower = [at + side for at in upper]
            rows = [
                shuffle(builder, rows[row & ~side], lower if row & side else upper, rows[row | side])
                for row in range(WIDTH)
            ]
        return context.make_tuple(builder, tile, rows)

    return tile(tile), emit


@inline
def read_rows(rows: Array, lanes: Array) -> None:
    """Put each of up to WIDTH rows in a lane. The last fills the spare lanes."""
    count, columns = rows.shape
    if count == WIDTH and columns >= WIDTH:
        for step in range(0, columns, WIDTH):
            start = min(step, columns - WIDTH)
            store_tile(lanes, start, _transpose(load_tile(rows, start)))
    else:
        for column in range(columns):
            for slot in range(WIDTH):
                lanes[column] = with_lane(lanes[column], slot, rows[min(slot, count - 1), column])


@inline
def write_rows(lanes: Array, rows: Array) -> None:
    """The inverse of `read_rows`."""
    count, columns = rows.shape
    if count == WIDTH and columns >= WIDTH:
        for step in range(0, columns, WIDTH):
            start = min(step, columns - WIDTH)
            store_tile(rows, start, _transpose(load_tile(lanes, start)))
    else:
        for slot in range(count):
            for column in range(columns):
                rows[slot, column] = lane(lanes[column], slot)
