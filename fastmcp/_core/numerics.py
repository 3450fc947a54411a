"""Small numerical steps that keep their digits in any units."""

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import abandonable
from fastmcp.kernels.groups import ranks


def norm(values: Floats) -> Floats:
    """The Euclidean length along the last axis, kept as an axis, without overflow and the same in any batch."""
    rows = np.ascontiguousarray(values)
    with np.errstate(over="ignore", under="ignore"):
        # einsum is the faster, but where it cuts a row that is longer than its buffer depends on the other rows.
        squares = np.einsum("...i,...i->...", rows, rows) if rows.shape[-1] <= 8192 else np.square(rows).sum(-1)
    length: Floats = np.sqrt(squares[..., None])
    extreme = (squares < 1e-280) | (squares > 1e280)  # some of them may have vanished or overflowed
    if rows.size and extreme.any():
        length[extreme] = scaled_norm(rows[extreme])
    return length


def scaled_norm(values: Floats) -> Floats:
    """`norm`, worked out in units of the largest entry. It is slower, but has the same digits at every power of 2."""
    unit = np.maximum(np.abs(values).max(-1, keepdims=True), 1e-300)
    length: Floats = unit * np.sqrt(np.square(values / unit).sum(-1, keepdims=True))
    return length


def ratio(signal: Floats, noise: Floats) -> Floats:
    """signal / noise. With no noise, no signal gives 0 and any other an infinity."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(signal == 0, 0.0, signal / noise)


def midranks(values: Floats) -> Floats:
    """Ranks from 1 along the last axis. Ties share their mean rank."""
    rows = np.ascontiguousarray(values).reshape(-1, values.shape[-1])
    out = np.empty_like(rows)
    # Callers cut a batch into pieces, but one long row is a single sort.
    abandonable(4e-8 * rows.shape[1], lambda: ranks.midranks(rows, np.argsort(rows), out))
    return out.reshape(values.shape)
