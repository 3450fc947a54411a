"""The scan for NaN and infinity that precedes every other kernel."""

import math

from ..jit import kernel
from ..signatures import Floats1


@kernel
def all_finite(values: Floats1) -> bool:
    bad = 0
    for i in range(len(values)):
        bad += not abs(values[i]) < math.inf
    return bad == 0
