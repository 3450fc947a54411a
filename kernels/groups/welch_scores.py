"""Welch's t as the normal score with the same tail, so that one set of critical values serves every df.

With y = df log(1 + t^2 / df), the score is nearly the root of y. A double Chebyshev `series` gives their ratio. Its
rows go with y, from 0 to `most`, and its columns with x = scale / df + offset; both run from the highest degree.
The other arrays are those of `welch.py`.
"""

from ..jit import inline, kernel
from ..signatures import Array, Floats1, Floats2, Floats3, Lanes, OutFloats3, Rows2
from ..simd.bits import HALF_WORD
from ..simd.elementary import log
from ..simd.lanes import full, split, sqrt, where


@inline
def _clenshaw(coefficients: Array, x: Lanes) -> Lanes:
    twice = x + x
    current = earlier = full(x, 0.0)
    for at in range(len(coefficients) - 1):
        if coefficients[at]:  # a row starts with the zeros of its negligible terms
            current, earlier = twice * current + (coefficients[at] - earlier), current
    return x * current + (coefficients[-1] - earlier)


@inline
def _ratio(series: Array, y: Lanes, x: Lanes) -> Lanes:
    current, earlier = full(y, 0.0), full(y, 0.0)
    for row in range(len(series) - 1):
        current, earlier = (y + y) * current + (_clenshaw(series[row], x) - earlier), current
    return y * current + (_clenshaw(series[-1], x) - earlier)


@kernel
def scores(
    means: Floats3,
    variances: Floats3,
    sizes: Floats1,
    tested: Rows2,
    two_sided: bool,
    series: Floats2,
    most: float,
    scale: float,
    offset: float,
    out: OutFloats3,
) -> None:
    """Each hypothesis's score, turned so that large ones speak against it.

    Two constant groups count as having equal variances.
    """
    by_halves = split(out, HALF_WORD)
    centres, spreads = split(means, HALF_WORD), split(variances, HALF_WORD)
    inverse_sizes, inverse_dfs = 1 / sizes, 1 / (sizes - 1)
    for word in range(len(means)):
        for h in range(len(tested)):
            i, j = tested[h, 0], tested[h, 1]
            for half in range(2):
                lead = centres[word, i, half] - centres[word, j, half]
                own = spreads[word, i, half] * inverse_sizes[i]
                joint = own + spreads[word, j, half] * inverse_sizes[j]
                precision = 1 / joint
                weight = where(joint > 0, own * precision, 0.5)
                inverse_df = weight * weight * inverse_dfs[i] + (1 - weight) * (1 - weight) * inverse_dfs[j]
                odds = min(full(lead, 1e15), lead * lead * precision * inverse_df)  # equal constants give the bound
                y = min((log(1 + odds) + (odds - ((1 + odds) - 1))) / inverse_df, most)  # what 1 + odds lost, restored
                score = sqrt(y) * _ratio(series, y * (2 / most) - 1, scale * inverse_df + offset)
                if two_sided:
                    by_halves[word, h, half] = where(abs(lead) > 0, score, 0.0)
                else:
                    by_halves[word, h, half] = where(lead > 0, score, -score)
