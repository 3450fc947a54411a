"""Ordinary studies, as a capable NumPy user writes them. Critical values are found outside the timed part."""

import itertools

import numpy as np
from scipy import special

BLOCK = 2000


def study(decide, mu, replicates, rng, block=BLOCK):
    """FWER and per-pair power. `decide(rng, count)` returns (count, pairs) rejections."""
    i, j = np.triu_indices(len(mu), 1)
    null, total = mu[i] == mu[j], np.zeros(2)
    for _ in range(replicates // block):
        reject = decide(rng, block)
        total += reject[:, null].any(axis=1).mean(), reject[:, ~null].mean()
    return total / (replicates // block)


def normal_moments(rng, count, mu, n, sd=1.0):
    shape = count, len(mu)
    return mu + sd * rng.standard_normal(shape) / np.sqrt(n), sd**2 * rng.chisquare(n - 1, shape) / (n - 1)


def games_howell(means, variances, n, df_grid, t_grid):
    """`t_grid` holds the critical |t| at each df of `df_grid`."""
    i, j = np.triu_indices(means.shape[1], 1)
    w = variances / n
    spread, squares = w[:, i] + w[:, j], w * w / (n - 1)
    df = spread**2 / (squares[:, i] + squares[:, j])
    return np.abs(means[:, i] - means[:, j]) > np.interp(df, df_grid, t_grid) * np.sqrt(spread)


def step_down(t, critical):
    ordered = -np.sort(-t, axis=1)
    passed = np.logical_and.accumulate(ordered > critical, axis=1)
    return t >= np.where(passed, ordered, np.inf).min(axis=1, keepdims=True)


def dunn(values, alpha):
    """`values` is (count, groups, n), without ties."""
    count, k, n = values.shape
    i, j = np.triu_indices(k, 1)
    ranks = np.empty((count, k * n))
    np.put_along_axis(ranks, values.reshape(count, -1).argsort(axis=1), np.arange(1.0, k * n + 1)[None], axis=1)
    means = ranks.reshape(count, k, n).mean(axis=2)
    z = np.abs(means[:, i] - means[:, j]) / np.sqrt(k * (k * n + 1) / 6)
    return step_down(z, -special.ndtri(alpha / 2 / np.arange(i.size, 0, -1)))


def mcb(means, variances, n, one_sided_dunnett):
    i, j = np.triu_indices(means.shape[1], 1)
    best, half_width = (
        means.argmax(axis=1)[:, None],
        one_sided_dunnett * np.sqrt(2 * variances.mean(1, keepdims=True) / n),
    )
    worse = means.max(axis=1, keepdims=True) - means > half_width
    return (worse[:, i] & (j == best)) | (worse[:, j] & (i == best))


def bootstrap_max_t(values, resamples, alpha, rng):
    """Single-step decisions for one (groups, n) table: Welch's t on each pair, each centred group resampled alone."""
    k, n = values.shape
    i, j = np.triu_indices(k, 1)

    def t(x):
        means, errors = x.mean(axis=-1), x.var(axis=-1, ddof=1) / n
        return np.abs(means[..., i] - means[..., j]) / np.sqrt(errors[..., i] + errors[..., j])

    centred = (values - values.mean(axis=1, keepdims=True)).ravel()
    largest = t(centred[rng.integers(n, size=(resamples, k, n)) + n * np.arange(k)[:, None]]).max(axis=1)
    return (1 + (largest[:, None] >= t(values)).sum(axis=0)) / (1 + resamples) <= alpha


def permutation_max_t(X, in_first_class, resamples, rng):
    """Single-step familywise p-values of the pooled t, which rises with |r|, through one BLAS product a block."""
    Z = ((X - X.mean(axis=0)) / X.std(axis=0)).astype("f4")
    labels = in_first_class.astype("f4")
    largest = []
    for start in range(0, resamples, 250):
        sums = rng.permuted(np.tile(labels, (min(250, resamples - start), 1)), axis=1) @ Z
        largest.append(np.maximum(sums.max(axis=1), -sums.min(axis=1)))
    largest = np.sort(np.concatenate(largest))
    return (1 + resamples - np.searchsorted(largest, np.abs(labels @ Z))) / (1 + resamples)


def polynomial_splits(x, y, max_degree, train, test):
    """Test RMSE of degrees 1..max_degree on (splits, rows) arrays of row numbers: holdouts, for instance."""
    columns = max_degree + 1
    basis = np.polynomial.legendre.legvander(np.interp(x, (x.min(), x.max()), (-1, 1)), max_degree)
    r = np.linalg.qr(np.concatenate([basis[train], y[train][..., None]], axis=2), mode="r")
    steps = np.linalg.inv(r[:, :columns, :columns]) * r[:, None, :columns, columns]
    return np.sqrt(((basis[test] @ np.cumsum(steps, axis=2)[:, :, 1:] - y[test][..., None]) ** 2).mean(axis=1)).T


def polynomial_leave_one_out(x, y, max_degree):
    """Leave-one-out MSE of degrees 1..max_degree, for (count, n) arrays."""
    q = np.linalg.qr(np.polynomial.legendre.legvander(2 * (x - x.min()) / np.ptp(x) - 1, max_degree)).Q
    fitted = np.cumsum(q * (y[:, None] @ q), axis=2)
    return (((y[..., None] - fitted) / (1 - np.cumsum(q * q, axis=2))) ** 2).mean(axis=1)[:, 1:]


def subsets_leave_one_out(X, Y):
    """Leave-one-out MSE of every subset of a fixed design's columns, for (count, n) responses."""
    scores = []
    for size in range(1, X.shape[1] + 1):
        for columns in itertools.combinations(range(X.shape[1]), size):
            q = np.linalg.qr(np.c_[np.ones(len(X)), X[:, columns]]).Q
            scores.append((((Y - Y @ q @ q.T) / (1 - (q * q).sum(axis=1))) ** 2).mean(axis=1))
    return np.array(scores).T
