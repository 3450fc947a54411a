"""The distribution of the range R of k standard normals, in logarithms.

With z the midrange and D(z) = Phi(z + r/2) - Phi(z - r/2), both integrands are even and positive:
    pdf(r) = k (k - 1) / (2 pi) exp(-r^2 / 4) * integral of exp(-z^2) D^(k - 2) dz
    cdf(r) = k / sqrt(2 pi) exp(-r^2 / 8) * integral of exp(-z^2 / 2) cosh(z r / 2) D^(k - 1) dz
"""

import math

import numpy as np

from ..jit import helper, kernel
from ..signatures import Array, Floats1, Floats2, OutFloats1
from .panels import evaluate

_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(10)
_ROOT_HALF = math.sqrt(0.5)


@helper
def log_normal_tail(z: float) -> float:
    """log(1 - Phi(z)) by its asymptotic series, for z of 30 or more."""
    x = 1 / (z * z)
    series = 1 - x * (1 - 3 * x * (1 - 5 * x * (1 - 7 * x * (1 - 9 * x))))
    return math.log(series / (z * math.sqrt(2 * math.pi))) - z * z / 2


@helper
def _log_window(z: float, r: float) -> float:
    """log D(z) for z >= 0, in whichever form cancels least."""
    near, far = (r / 2 - z) * _ROOT_HALF, (r / 2 + z) * _ROOT_HALF
    if near > 0.5:
        return math.log1p(-(math.erfc(near) + math.erfc(far)) / 2)
    if near > -0.5:
        return math.log((math.erf(near) + math.erf(far)) / 2)
    return math.log((math.erfc(-near) - math.erfc(far)) / 2)


@helper
def _step(k: int, r: float) -> float:
    """A trapezoid step that resolves the peak of D^k at z = 0, and its cliffs near z = r/2."""
    peak_curvature = 2 + k * r * math.exp(-r * r / 8) / math.sqrt(2 * math.pi) / math.erf(r * _ROOT_HALF / 2)
    cliff = 18 * math.log(k) * min(1.0, k * math.exp(-r * r / 16))
    return 1 / math.sqrt(2 * peak_curvature + cliff)


@kernel
def integrate_midrange(k: int, nodes: Floats1, split: float, log_pdf: OutFloats1, log_cdf: OutFloats1) -> None:
    """log pdf at every node, and log cdf at the nodes under `split`."""
    for index, r in enumerate(nodes):
        step = _step(k, r)
        peak = _log_window(0.0, r)
        density, below = 0.5, 0.5
        count = 0
        needs_cdf = r < split
        while True:
            count += 1
            z = count * step
            window = _log_window(z, r) - peak
            term = math.exp((k - 2) * window - z * z)
            density += term
            if needs_cdf:
                term = math.exp((k - 1) * window - z * z / 2) * math.cosh(z * r / 2)
                below += term
            if term < 1e-16:
                break
        log_pdf[index] = math.log(k * (k - 1) / math.pi * step * density) + (k - 2) * peak - r * r / 4
        log_cdf[index] = math.log(k * math.sqrt(2 / math.pi) * step * below) + (k - 1) * peak - r * r / 8


@helper
def _log_pdf(k: int, table: Array, r: float) -> float:
    return evaluate(table, r) + (k - 2) * math.log(r)


@kernel
def integrate_upper_tail(k: int, density: Floats2, nodes: Floats1, log_sf: OutFloats1) -> None:
    """log sf at ascending `nodes`, summed from the right. `density` tabulates log(pdf / r^(k - 2))."""
    right = nodes[-1]
    total = math.log(k * (k - 1)) + log_normal_tail(right * _ROOT_HALF)  # so far out, one pair makes the range
    for index in range(len(nodes) - 1, -1, -1):
        half_width = (right - nodes[index]) / 2
        area = 0.0
        for point in range(len(_GAUSS_NODES)):
            r = right - half_width * (1 + _GAUSS_NODES[point])
            area += _GAUSS_WEIGHTS[point] * math.exp(_log_pdf(k, density, r) - total)
        total += math.log1p(half_width * area)
        log_sf[index] = total
        right = nodes[index]
