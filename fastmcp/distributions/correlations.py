"""From a correlation matrix to the distribution of its largest statistic, by an exact form wherever it has one."""

import functools
import math

import numpy as np

from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp.distributions.dunnett import log_factor_tail
from fastmcp.distributions.largest import Bounded, Largest, Range, Single, Tabulated
from fastmcp.distributions.sampled_maximum import SampledMaximum

MOST_STATISTICS = 1000
ROUNDING = 1e-6  # of a correlation that was inverted, or kept in single precision

_SAME = 1 - 1e-8  # from this correlation on, two statistics count as one
_FEW = 64  # statistics; for more than these, the caches keep few distributions, since their keys are large
_FITS = 1e-9  # how far a correlation may lie from an exact form
_MOST_SQUARED_LOADING = 1 - 1e-5  # past it, the steps of the factor's integral are too many


def require_few(count: int) -> None:
    if count > MOST_STATISTICS:
        raise ValueError(
            f"{count:,} correlated statistics are past the limit of {MOST_STATISTICS:,} for the multivariate t"
        )


def rounded(correlation: Floats, bits: int) -> Floats:
    """A correlation rounded to so many binary places, so that matrices which differ by rounding share a cache entry."""
    multiples: Floats = np.rint(correlation * 2.0**bits) * 2.0**-bits
    return multiples + 0.0  # which turns -0 into 0, whose bytes differ


def largest_of(correlation: Floats, sides: int) -> Largest:
    """The distribution of the largest statistic, from a symmetric matrix of correlations.

    A statistic without error has a row of zeros, and does not count. Recent results are cached, since p-values and
    intervals need the same ones.
    """
    cached = _of_few if len(correlation) <= _FEW else _of_many
    return cached(correlation.tobytes(), sides)


def _from_bytes(entries: bytes, sides: int) -> Largest:
    correlation = _matrix(entries)
    if not (varies := correlation.diagonal() > 0).any():
        return Single(sides)
    correlation = correlation if varies.all() else correlation[varies][:, varies]
    _require_semidefinite(correlation)
    correlation, sides, spread = _distinct(correlation, sides)
    exact = _exact(correlation, sides) or _exact_in_blocks(correlation, sides)
    return Bounded(exact or sampled(correlation, sides), len(correlation), sides, spread)


_of_few = functools.lru_cache(1024)(_from_bytes)
_of_many = functools.lru_cache(4)(_from_bytes)


def _require_semidefinite(correlation: Floats) -> None:
    try:
        np.linalg.cholesky(correlation + ROUNDING * math.sqrt(len(correlation)) * np.eye(len(correlation)))
    except np.linalg.LinAlgError:
        least = np.linalg.eigvalsh(correlation)[0]
        raise ValueError(
            f"the correlation must be positive semidefinite, but it has the eigenvalue {least:.3g}"
        ) from None


def _distinct(correlation: Floats, sides: int) -> tuple[Floats, int, float]:
    """Drop the statistics that repeat an earlier one. Returns the correlation, the sides and `Bounded.spread`.

    If each statistic has its opposite, a maximum on one side is the same as one on two.
    """
    if sides == 1 and (correlation.min(axis=1) <= -_SAME).all():
        sides = 2
    likeness = np.abs(correlation) if sides == 2 else correlation
    same = likeness >= _SAME
    first = same.argmax(axis=1) == np.arange(len(same))
    if first.all():
        return correlation, sides, 0.0
    sd_of_difference = math.sqrt(2 * (1 - likeness[same].min()))
    return correlation[first][:, first], sides, sd_of_difference * math.sqrt(math.log(same.sum(axis=1).max()))


def _exact(correlation: Floats, sides: int) -> Largest | None:
    """The distribution if it is a studentized range or has one factor, and otherwise None."""
    if sides == 2 and (groups := _groups_of_range(correlation)):
        return Range(groups)
    loadings = factor_loadings(correlation)
    return None if loadings is None else one_factor(loadings, sides)


def _exact_in_blocks(correlation: Floats, sides: int) -> Largest | None:
    """The distribution if the statistics fall into independent sets that each have an exact form, or else None.

    The pairs within each level of a factor are an example.
    """
    first = _first_of_component(np.abs(correlation) > _FITS)
    if not first.any():
        return None
    blocks = []
    for members in first == np.unique(first)[:, None]:
        if (block := _exact(correlation[members][:, members], sides)) is None:
            return None
        blocks.append(block)

    def log_tail(sign: int) -> Floats:
        logs = blocks[0].log_tail(sign)
        for block in blocks[1:]:
            with np.errstate(divide="ignore"):
                logs = np.logaddexp(logs, np.log(-np.expm1(np.minimum(logs, 0))) + block.log_tail(sign))
        return logs

    return Tabulated(log_tail, len(correlation), sides)


def _first_of_component(linked: Flags) -> Ints:
    """For each node of a graph, the first node that is connected with it. Each node must be linked to itself."""
    first = np.arange(len(linked))
    while True:
        reached = np.where(linked, first, len(first)).min(axis=1)
        if np.array_equal(reached, first):
            return first
        first = reached[reached]


def _groups_of_range(correlation: Floats) -> int:
    """k if these distinct statistics are all pairs of k independent estimates with one variance, and otherwise 0."""
    k = (1 + math.isqrt(1 + 8 * len(correlation))) // 2
    products = np.rint(2 * correlation)
    if k < 3 or math.comb(k, 2) != len(correlation) or np.abs(products - 2 * correlation).max() > _FITS:
        return 0
    # Turned to agree with the first pair, those that share one group with it and a second all have that group.
    signs = np.where(products[0] < 0, -1.0, 1.0)
    products *= signs * signs[:, None]
    star = (products[0] > 0) & (products[np.argmax(products[0] == 1)] > 0)
    if star.sum() != k - 1:
        return 0
    others = products[star] - products[star].sum(axis=0) / k
    weights = np.rint(np.vstack([others, -others.sum(axis=0)]))  # of the groups in each statistic
    return k if not weights.sum(axis=0).any() and np.array_equal(weights.T @ weights, products) else 0


def factor_loadings(correlation: Floats) -> Floats | None:
    """The l for which each correlation is l_i l_j, as in comparisons with one control, or None if there are none."""
    between = correlation - np.eye(len(correlation))
    a, b = divmod(int(np.abs(between).argmax()), len(between))
    if abs(between[a, b]) <= _FITS:
        return np.zeros(len(between))
    c = np.abs(between[a] * between[b]).argmax()
    only_two = min(abs(between[a, c]), abs(between[b, c])) <= _FITS
    square = abs(between[a, b]) if only_two else between[a, b] * between[a, c] / between[b, c]
    if square <= 0:
        return None
    loadings: Floats = between[a] / math.sqrt(square)
    loadings[a] = math.sqrt(square)
    misfit = np.outer(loadings, loadings) - between
    np.fill_diagonal(misfit, 0)
    return loadings if np.abs(misfit).max() <= _FITS and np.square(loadings).max() <= _MOST_SQUARED_LOADING else None


def one_factor(loadings: Floats, sides: int) -> Largest:
    """The distribution for these loadings on one factor.

    They are put in a standard form for the cache: the factor's sign is free, and on two sides so is each statistic's.
    """
    if len(loadings) == 1:
        return Single(sides)
    turned = np.abs(loadings) if sides == 2 else loadings * np.sign(loadings[np.abs(loadings).argmax()])
    return _one_factor(np.sort(rounded(turned, 40)).tobytes(), sides)


@functools.lru_cache(maxsize=4096)
def _one_factor(ascending: bytes, sides: int) -> Largest:
    loadings, counts = np.unique(np.frombuffer(ascending), return_counts=True)

    def log_tail(sign: int) -> Floats:
        return log_factor_tail(np.arctanh(loadings), counts.astype(float), sides == 2, sign)

    return Tabulated(log_tail, int(counts.sum()), sides)


def sampled(correlation: Floats, sides: int) -> Largest:
    """The distribution for any correlation, by sampling.

    The statistics are first given an order and signs of their own, so the result does not depend on the caller's.
    """
    correlation = _in_standard_order(rounded(correlation, 32), sides)
    return SampledMaximum(correlation, sides) if len(correlation) > _FEW else _sampled_few(correlation.tobytes(), sides)


def _in_standard_order(correlation: Floats, sides: int) -> Floats:
    """Each next statistic is the most correlated with a mixture of those before it. Only symmetries leave ties."""
    order, signs = np.empty(len(correlation), np.int64), np.ones(len(correlation))
    priority = 1e-3 * np.abs(correlation).sum(axis=1)  # it picks the first, and breaks ties
    leaning = np.zeros(len(correlation))  # each statistic's covariance with the mixture
    for place in range(len(correlation)):
        order[place] = row = (priority + (np.abs(leaning) if sides == 2 else leaning)).argmax()
        signs[place] = -1 if sides == 2 and leaning[row] < 0 else 1
        leaning += signs[place] / math.log(place + 2.5) * correlation[row]
        priority[row] = -np.inf
    ordered: Floats = correlation[order][:, order] * signs * signs[:, None]
    return ordered + 0.0  # which turns -0 into 0, whose bytes differ


@functools.lru_cache(maxsize=256)
def _sampled_few(entries: bytes, sides: int) -> Largest:
    return SampledMaximum(_matrix(entries), sides)


def _matrix(entries: bytes) -> Floats:
    flat = np.frombuffer(entries)
    return flat.reshape(math.isqrt(len(flat)), -1)
