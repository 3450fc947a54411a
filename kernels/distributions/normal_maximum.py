"""The largest of normals Z_i = l_i Z + sqrt(1 - l_i^2) E_i with one common factor Z, as in Dunnett's test."""

import math

from ..jit import helper, kernel
from ..signatures import Array, Floats1, OutFloats1

_ROOT_HALF = math.sqrt(0.5)
_HALF_WIDTH = 8.5  # standard deviations past which a normal density is under 1e-15 of its peak
_CERTAIN = -40.0  # the log of a probability whose complement rounds to 1


@helper
def _exceedance(limit: float, z: float, loadings: Array, counts: Array, two_sided: bool) -> float:
    """The probability that some Z_i passes `limit`, given the factor."""
    log_none = 0.0
    for index in range(len(loadings) - 1, -1, -1):  # the largest settle it soonest
        loading = loadings[index]
        scale = _ROOT_HALF / math.sqrt(1 - loading * loading)
        probability = math.erfc((limit - loading * z) * scale) / 2
        if two_sided:
            probability += math.erfc((limit + loading * z) * scale) / 2
        log_none += counts[index] * math.log1p(-min(probability, 1.0))
        if log_none < _CERTAIN:
            return 1.0
    return -math.expm1(log_none)


@kernel
def integrate_factor(limits: Floats1, loadings: Floats1, counts: Floats1, two_sided: bool, log_sf: OutFloats1) -> None:
    """log P(max Z_i > limit), or of max |Z_i|. The `loadings` ascend, and each occurs `counts` times.

    The last is the largest in size. Past a limit of 30 the terms would underflow.
    """
    sharpest = math.sqrt(1 - loadings[-1] ** 2)
    widest = math.sqrt(1 - max(loadings[0], 0.0) ** 2)
    # A trapezoid step that resolves the sharpest term, and the cliff that the product of many terms makes.
    step = sharpest / math.sqrt(4 + 18 * math.log(counts.sum()) * loadings[-1] ** 2)
    for index, limit in enumerate(limits):
        # The factor is l_i Z_i + sqrt(1 - l_i^2) E, and a Z_i that passes a high limit stays near it.
        lowest = loadings[0] * limit - _HALF_WIDTH * widest if limit > 0 else -_HALF_WIDTH
        overshoot = math.hypot(max(limit, 0.0), _HALF_WIDTH) - max(limit, 0.0)
        highest = loadings[-1] * max(limit, 0.0) + min(overshoot + _HALF_WIDTH * widest, _HALF_WIDTH)
        first = 0 if two_sided else math.floor(lowest / step)  # two sides make an even integrand
        last = math.ceil(highest / step)
        total = 0.0
        for node in range(first, last + 1):
            z = node * step
            multiplicity = 2 if two_sided and node else 1
            total += multiplicity * math.exp(-z * z / 2) * _exceedance(limit, z, loadings, counts, two_sided)
        log_sf[index] = math.log(total * step / math.sqrt(2 * math.pi))
