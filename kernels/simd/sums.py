"""Sums over replicates as a balanced tree, so that a block's bits are those of its halves added.

A replicate's values are taken as one flat row. The products of rows that lie `gap` apart are then those of that row
with itself shifted, which LLVM vectorises. Those that reach into the next measure are never read.
"""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats3, OutFloats2, OutFloats3

_LEAF = 8  # replicates that are summed in registers


@inline
def _sum_leaf(x: Array, out: Array) -> None:
    """Sum _LEAF replicates into `out`, which has a row of products for each gap, and then one of sums."""
    gaps, width = np.uint64(len(out) - 1), np.uint64(x.shape[1])
    for gap in range(gaps):
        for a in range(width - gap):
            b = a + gap
            low = (x[0, a] * x[0, b] + x[1, a] * x[1, b]) + (x[2, a] * x[2, b] + x[3, a] * x[3, b])
            high = (x[4, a] * x[4, b] + x[5, a] * x[5, b]) + (x[6, a] * x[6, b] + x[7, a] * x[7, b])
            out[gap, a] = low + high
    for a in range(width):
        out[gaps, a] = ((x[0, a] + x[1, a]) + (x[2, a] + x[3, a])) + ((x[4, a] + x[5, a]) + (x[6, a] + x[7, a]))


@inline
def _add(total: Array, later: Array) -> None:
    for term in range(len(total)):
        total[term] += later[term]


@kernel
def sums_and_products(values: Floats3, sums: OutFloats2, products: OutFloats3) -> None:
    """From (replicates, measures, rows): the sums (measures, rows), and those of every two rows' products."""
    count, measures, rows = values.shape
    flat = values.reshape(count, measures * rows)
    whole_leaves = count // _LEAF
    last_leaf = np.zeros((_LEAF, measures * rows))
    for replicate in range(count % _LEAF):
        _add(last_leaf[replicate], flat[whole_leaves * _LEAF + replicate])
    # A stack of the sums of whole subtrees. Two of one size are added as soon as both are complete.
    subtrees = np.zeros((int(np.log2(whole_leaves + 1)) + 2, rows + 1, measures * rows))
    flat_subtrees = subtrees.reshape(len(subtrees), -1)
    top = -1
    for leaf in range(whole_leaves):
        top += 1
        _sum_leaf(flat[leaf * _LEAF : (leaf + 1) * _LEAF], subtrees[top])
        done = leaf + 1
        while done % 2 == 0:
            _add(flat_subtrees[top - 1], flat_subtrees[top])
            top -= 1
            done //= 2
    _sum_leaf(last_leaf, subtrees[top + 1])
    for level in range(top, -1, -1):
        _add(flat_subtrees[level], flat_subtrees[level + 1])
    for measure in range(measures):
        for a in range(rows):
            sums[measure, a] = subtrees[0, rows, measure * rows + a]
            for b in range(a, rows):
                products[measure, a, b] = products[measure, b, a] = subtrees[0, b - a, measure * rows + a]
