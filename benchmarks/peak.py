"""The arithmetic rate that one core can reach."""

import time

import numpy as np
from fastmcp.kernels.lanes import view
from numba import njit

_CHAINS, _STEPS = 12, 200_000


def peak_rate(dtype):
    """Floating-point operations a second, from independent chains of fused multiply-adds on 256-bit vectors."""
    width = 32 // np.dtype(dtype).itemsize

    @njit
    def spin(numbers):
        v = view(numbers, width)
        a, b, c, d, e, f, g, h, i, j, k, m, x = v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9], v[10], v[11], v[12]  # fmt: skip  # noqa: E501
        for _ in range(_STEPS):
            a, b, c, d, e, f = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x, f * x + x
            g, h, i, j, k, m = g * x + x, h * x + x, i * x + x, j * x + x, k * x + x, m * x + x
        v[0] = a + b + c + d + e + f + g + h + i + j + k + m

    def seconds():
        numbers, start = np.full((_CHAINS + 1, width), 0.5, dtype), time.perf_counter()
        spin(numbers)
        return time.perf_counter() - start

    return 2 * width * _CHAINS * _STEPS / min(seconds() for _ in range(300))
