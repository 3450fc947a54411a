"""Between a row for each problem and a lane for each, by square tiles that are transposed in registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import make_array

from ..jit import helper, inline
from ..signatures import Array, Lanes
from .lanes import WIDTH, lane, view, with_lane
from .lanes_type import LanesType, primitive, shuffle

_LINE = 8  # floats in a line of the cache


@helper
def aligned(count: int) -> Array:
    """Room for floats that starts a line of the cache. A vector that straddles two lines costs two loads."""
    room = np.empty(count + _LINE)
    start = -np.int64(room.ctypes.data) // room.itemsize % _LINE
    return room[start : start + count]


@helper
def new_lanes(rows: int) -> Array:
    """(rows,) of WIDTH lanes."""
    return view(aligned(rows * WIDTH).reshape(rows, WIDTH), WIDTH)


def _address(context: Any, builder: Any, row: Any, values: Any) -> Any:
    first = builder.gep(make_array(row)(context, builder, values[0]).data, [values[1]])
    return builder.bitcast(first, ir.VectorType(context.get_value_type(row.dtype), WIDTH).as_pointer())


@primitive
def _load(_: Any, row: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, row, values), align=1)

    return LanesType(row.dtype, WIDTH)(row, types.intp), emit


@primitive
def _store(_: Any, row: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, row, values), align=1)
        return context.get_dummy_value()

    return types.none(row, types.intp, vector), emit


@primitive
def _transpose(_: Any, tile: Any) -> Any:
    """Of a tuple of WIDTH vectors. Each round swaps the off-diagonal quarters of ever larger squares."""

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
def eight(lanes: Array, start: int) -> tuple[Lanes, ...]:
    x = lanes[np.uint64(start) :]
    return x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]


@inline
def put_eight(lanes: Array, start: int, tile: tuple[Lanes, ...]) -> None:
    x = lanes[np.uint64(start) :]
    x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7] = tile


@inline
def _four(rows: Array, row: int, column: int) -> tuple[Lanes, ...]:
    return (
        _load(rows[row], column),
        _load(rows[row + 1], column),
        _load(rows[row + 2], column),
        _load(rows[row + 3], column),
    )


@helper
def read_rows(rows: Array, lanes: Array) -> None:
    """Put each of up to WIDTH rows in a lane. The last fills the spare lanes."""
    count, columns = rows.shape
    if count == WIDTH and columns >= WIDTH:
        for step in range(0, columns, WIDTH):
            start = min(step, columns - WIDTH)
            put_eight(lanes, start, _transpose(_four(rows, 0, start) + _four(rows, 4, start)))
    else:
        for column in range(columns):
            for slot in range(WIDTH):
                lanes[column] = with_lane(lanes[column], slot, rows[min(slot, count - 1), column])


@helper
def write_rows(lanes: Array, rows: Array) -> None:
    """The inverse of `read_rows`."""
    count, columns = rows.shape
    if count == WIDTH and columns >= WIDTH:
        for step in range(0, columns, WIDTH):
            start = min(step, columns - WIDTH)
            tile = _transpose(eight(lanes, start))
            for slot in range(WIDTH):
                _store(rows[slot], start, tile[slot])
    else:
        for slot in range(count):
            for column in range(columns):
                rows[slot, column] = lane(lanes[column], slot)
