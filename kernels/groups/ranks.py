"""Ranks with ties."""

import math

from ..jit import kernel
from ..signatures import Floats2, Ints2, OutFloats2


@kernel
def midranks(values: Floats2, order: Ints2, out: OutFloats2) -> None:
    """Rank each row from 1, given its argsort. Ties share their mean rank, and NaN stays NaN."""
    for row in range(len(values)):
        start = 0
        while start < values.shape[1]:
            value = values[row, order[row, start]]
            end = start + 1
            while end < values.shape[1] and values[row, order[row, end]] == value:
                end += 1
            for position in range(start, end):
                out[row, order[row, position]] = math.nan if math.isnan(value) else (start + end + 1) / 2
            start = end
