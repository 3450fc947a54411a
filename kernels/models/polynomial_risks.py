"""How far the least-squares polynomial of every degree lies from a known function, one data set in each lane."""

import numpy as np

from ..jit import kernel
from ..signatures import Flags1, Floats1, Floats2, Ints1, OutFloats2
from ..simd.lanes import WIDTH, full, lane, lane_numbers, sqrt, view, where
from ..stopping import stopped
from .left_out import load_points
from .polynomial_splits import COEFFICIENT, OFFSET, SLOPE, TERM_FIELDS, find_recurrence

_TOLERANCE = 1e-10  # for the estimated relative error of a distance


@kernel
def distances(
    x: Floats2,
    y: Floats2,
    degrees: Ints1,
    nodes: Floats1,
    weights: Floats1,
    truth: Floats1,
    out: OutFloats2,
    stop: Flags1,
) -> None:
    """Weighted sums of squares over the nodes, (data sets, degrees). NaN where the recurrence is in doubt."""
    points = view(np.empty((x.shape[1], 4, WIDTH)), WIDTH)
    terms = view(np.empty((degrees[-1] + 1, TERM_FIELDS, WIDTH)), WIDTH)
    totals = view(np.empty((len(terms), WIDTH)), WIDTH)
    zero = full(points, 0.0)
    for first in range(0, len(x), WIDTH):
        sets = min(lane_numbers() + first, len(x) - 1)
        x_origin, y_origin = load_points(x, y, sets, points)
        uncertainty, _ = find_recurrence(points, zero + len(points), terms, stop)
        if stopped(stop):
            return
        for degree in range(len(terms)):
            totals[degree] = zero
        for i in range(len(nodes)):
            node, miss, now, before = nodes[i] - x_origin, truth[i] - y_origin, zero + 1, zero
            for degree in range(len(terms)):
                miss -= terms[degree, COEFFICIENT] * now
                totals[degree] += weights[i] * miss * miss
                now, before = (terms[degree, SLOPE] * node + terms[degree, OFFSET]) * now - before, now
        for model in range(len(degrees)):
            total = totals[degrees[model]]
            total = where((uncertainty < _TOLERANCE * sqrt(total)) & (total < np.inf), total, np.nan)
            for slot in range(WIDTH):
                out[lane(sets, slot), model] = lane(total, slot)
