"""Williams' decisions, with the arrays of `decisions.py`."""

import numpy as np

from ..jit import inline, kernel
from ..signatures import Array, Floats1, Floats3, OutWords2, Rows2
from ..simd.bits import WORD, to_bits
from ..simd.lanes import full, view, where


@inline
def _fit_isotonic(effects: Array, sizes: Array, runs: Array, fitted: Array) -> None:
    """The fit at dose i is the largest, over u <= i, of the least mean of the doses u to v, over v >= i."""
    doses = len(effects)
    for dose in range(doses):
        fitted[dose] = full(fitted, -np.inf)
    for start in range(doses):
        total = full(fitted, 0.0)
        size = 0.0
        for end in range(start, doses):
            total += sizes[end] * effects[end]
            size += sizes[end]
            runs[end] = total * (1 / size)
        least = runs[doses - 1]
        for dose in range(doses - 1, start - 1, -1):
            least = min(least, runs[dose])
            fitted[dose] = max(fitted[dose], least)


@inline
def _turn_upwards(effects: Array, sizes: Array) -> None:
    """Negate the effects of the tables whose highest dose has a larger effect in a falling fit than in a rising one."""
    total = full(effects, 0.0)
    size = 0.0
    highest = lowest = effects[len(effects) - 1]
    for dose in range(len(effects) - 1, -1, -1):
        total += sizes[dose] * effects[dose]
        size += sizes[dose]
        highest, lowest = max(highest, total * (1 / size)), min(lowest, total * (1 / size))
    for dose in range(len(effects)):
        effects[dose] = where(highest >= -lowest, effects[dose], -effects[dose])


@kernel
def step_down(
    means: Floats3, tested: Rows2, two_sided: bool, sizes: Floats1, least: Floats1, rejected: OutWords2
) -> None:
    """A dose differs if its fitted effect reaches its entry in `least`, and so does that of each higher dose.

    On two sides, a table takes the side on which the highest dose has the larger effect.
    """
    doses = len(tested)
    effects, runs, fitted = view(np.empty((3, doses, WORD)), WORD)
    for word in range(len(means)):
        own = view(means[word], WORD)
        for dose in range(doses):
            effects[dose] = own[tested[dose, 0]] - own[tested[dose, 1]]
        if two_sided:
            _turn_upwards(effects, sizes)
        _fit_isotonic(effects, sizes, runs, fitted)
        going = ~np.uint64(0)
        for dose in range(doses - 1, -1, -1):
            going &= to_bits(fitted[dose] >= least[dose])
            rejected[word, tested[dose, 2]] = going
