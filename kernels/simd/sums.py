"""Sums over replicates as a balanced tree, so that a block's bits are those of its halves added."""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats3, OutFloats2, OutFloats3

_LEAF = 8  # replicates that are summed in registers


@inline
def _tree_of_leaf(x: Array, y: Array) -> float:
    low = (x[0] * y[0] + x[1] * y[1]) + (x[2] * y[2] + x[3] * y[3])
    return low + ((x[4] * y[4] + x[5] * y[5]) + (x[6] * y[6] + x[7] * y[7]))  # type: ignore[no-any-return]


@inline
def _sum_leaf(values: Array, leaf: Array, out: Array) -> None:
    """The lower triangles of the products, end to end. The last row of `leaf` holds ones, and gives the sums."""
    count, measures, rows = values.shape
    term = 0
    for measure in range(measures):
        for row in range(rows):
            for replicate in range(_LEAF):
                leaf[row, replicate] = values[replicate, measure, row] if replicate < count else 0.0
        for a in range(rows + 1):
            for b in range(min(a + 1, rows)):
                out[term] = _tree_of_leaf(leaf[a], leaf[b])
                term += 1


@inline
def _add(total: Array, later: Array) -> None:
    for term in range(len(total)):
        total[term] += later[term]


@kernel
def sums_and_products(values: Floats3, sums: OutFloats2, products: OutFloats3) -> None:
    """From (replicates, measures, rows): the sums (measures, rows), and those of every two rows' products."""
    count, measures, rows = values.shape
    leaves = max(-(-count // _LEAF), 1)
    leaf, subtrees = np.ones((rows + 1, _LEAF)), np.empty((int(np.log2(leaves)) + 2, measures * rows * (rows + 3) // 2))
    top = -1
    for number in range(leaves):
        top += 1
        _sum_leaf(values[number * _LEAF : (number + 1) * _LEAF], leaf, subtrees[top])
        done = number + 1
        while top > 0 and (done % 2 == 0 or number == leaves - 1):
            _add(subtrees[top - 1], subtrees[top])
            top -= 1
            done //= 2
    term = 0
    for measure in range(measures):
        for a in range(rows + 1):
            for b in range(min(a + 1, rows)):
                if a < rows:
                    products[measure, a, b] = products[measure, b, a] = subtrees[0, term]
                else:
                    sums[measure, b] = subtrees[0, term]
                term += 1
