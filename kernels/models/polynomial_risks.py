"""How far the least-squares polynomial of every degree lies from a known function, one data set in each lane."""

import numpy as np

from ..jit import kernel
from ..signatures import Flags1, Floats1, Floats2, Ints1, OutFloats2
from ..simd.lanes import WIDTH, full, sqrt, where
from ..simd.tiles import new_table
from ..stopping import stopped
from .problems import problems_from, put
from .recurrence import COEFFICIENT, POINT_FIELDS, TERM_FIELDS, TOTAL, find_recurrence, following, load_points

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
    points = new_table(x.shape[1], POINT_FIELDS)
    terms = new_table(degrees[-1] + 1, TERM_FIELDS)
    zero = full(points, 0.0)
    for first in range(0, len(x), WIDTH):
        sets = problems_from(first, len(x))
        x_origin, y_origin = load_points(x, y, sets, points)
        uncertainty, _ = find_recurrence(points, zero + len(points), terms, stop)
        if stopped(stop):
            return
        for degree in range(len(terms)):
            terms[degree, TOTAL] = zero
        for i in range(len(nodes)):
            node, miss = nodes[i] - x_origin, truth[i] - y_origin
            now, before = zero + 1, zero
            for degree in range(len(terms)):
                miss -= terms[degree, COEFFICIENT] * now
                terms[degree, TOTAL] += weights[i] * miss * miss
                now, before = following(terms, degree, node, now, before), now
        for model in range(len(degrees)):
            total = terms[degrees[model], TOTAL]
            total = where((uncertainty < _TOLERANCE * sqrt(total)) & (total < np.inf), total, np.nan)
            put(total, sets, model, out)
