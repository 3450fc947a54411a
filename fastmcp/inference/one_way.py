"""Estimates that can be compared as if they were the means of a one-way design."""

import numpy as np

from fastmcp._core.numerics import ratio
from fastmcp.inference.correlated import Correlated
from fastmcp.inference.covariances import SAME, own_variances
from fastmcp.inference.estimates import Estimates, Independent
from fastmcp.inference.summary import Summary, given_summary

_MOST_VARIANCE_RATIO = 1e8  # within the limit of Dunnett's integral


def as_one_way(estimates: Estimates) -> Summary | None:
    """Independent means whose differences are distributed as these estimates' are, if there are any.

    There are if each difference has a variance a_i + a_j, with all a positive, as in balanced designs. The sizes
    are inverse to a, and need not be whole numbers.
    """
    if isinstance(estimates, Correlated):
        sd, variances = estimates.sd, own_variances(estimates.unscaled)
    elif type(estimates) is Independent and estimates.df.shape[1] == 1:
        sd = estimates.se.max(axis=1, keepdims=True)
        variances = np.square(ratio(estimates.se, sd))
    else:
        return None
    largest = variances.max(axis=1, keepdims=True)
    if not (variances > largest / _MOST_VARIANCE_RATIO).all():
        return None
    sizes = largest / variances
    sizes = np.where(np.abs(sizes - np.rint(sizes)) < SAME * sizes, np.rint(sizes), sizes)
    sizes = sizes[:1] if (sizes == sizes[0]).all() else sizes
    return given_summary(estimates.values, sizes, sd * np.sqrt(largest) * np.ones((estimates.tables, 1)), estimates.df)
