"""How often a test of equal means really rejects normal classes of known sizes and variances, roughly.

Screening uses a test far out in its tail, where an approximation that is good at 0.05 can be many times off.
"""

import numpy as np
from scipy import special

from fastmcp._core.checks import Floats, Ints
from fastmcp.kernels.features import welch
from fastmcp.kernels.groups import moments as groupwise

_DRAWS = 4000
_MOST_DRAWN = 100_000  # draws x classes
_AMPLE_CLASS = 30  # rows, with which Welch's approximation serves any screening


def size_of_pooled_f(sizes: Ints, variances: Floats, nominal: float) -> float:
    """By Box's (1954) approximation, in which F is a multiple of another F with fewer degrees of freedom."""
    proportions, df = sizes / sizes.sum(), sizes - 1
    between, within = variances @ (1 - proportions), variances @ df
    between_df = between**2 / (variances**2 @ (1 - 2 * proportions) + (variances @ proportions) ** 2)
    within_df = within**2 / (variances**2 @ df)
    inflation = between / (len(sizes) - 1) / (within / df.sum())
    critical = special.fdtri(len(sizes) - 1, df.sum(), 1 - nominal)
    return float(special.fdtrc(between_df, within_df, critical / inflation))


def size_of_welch(sizes: Ints, variances: Floats, nominal: float) -> float:
    """By importance sampling with a fixed seed, over the sample variances and the direction of the means.

    Given those, the probability of rejection is a tail of chi-square.
    """
    if sizes.min() >= _AMPLE_CLASS:
        return nominal
    k = len(sizes)
    draws = max(min(_DRAWS, _MOST_DRAWN // k), 20)
    rng = np.random.default_rng(0)
    chi_squares, weights = _tilted_chi_squares(sizes - 1, draws, rng)
    precisions = sizes / variances
    means = rng.standard_normal((draws, k)) / np.sqrt(precisions)
    means -= np.average(means, 1, precisions, keepdims=True)

    moments = np.zeros((draws, 3, k))
    moments[:, groupwise.ANCHOR] = means / np.sqrt(np.square(means) @ precisions)[:, None]  # a chi-square of 1
    moments[:, groupwise.ROOT_SS] = np.sqrt(chi_squares * variances)
    roots_and_df = np.empty((2, draws))
    welch.roots_and_df(moments, sizes[None], roots_and_df)
    roots, df = roots_and_df
    return float(np.average(special.chdtrc(k - 1, special.fdtri(k - 1, df, 1 - nominal) / roots**2), weights=weights))


def _tilted_chi_squares(df: Ints, draws: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Chi-squares (draws, classes) that favour low values, and the weights that undo the favour.

    Welch's test errs where a small class's variance comes out far too low. So in two draws of three, one class has a
    third of its degrees of freedom, and small classes are chosen most often.
    """
    k, shapes = len(df), df / 2
    chances = np.append(2 / shapes**2, (1 / shapes**2).sum())  # of lowering each class, and of lowering none
    chances /= chances.sum()
    lowered = rng.choice(k + 1, (draws, 1), p=chances) == np.arange(k)
    gammas = rng.standard_gamma(np.where(lowered, shapes / 3, shapes))
    log_ratios = special.gammaln(shapes) - special.gammaln(shapes / 3) - 2 / 3 * shapes * np.log(gammas)
    return 2 * gammas, 1 / (np.exp(np.minimum(log_ratios, 100)) @ chances[:k] + chances[k])
