"""Approximate leave-one-out for scikit-learn's SVC, by Vapnik and Chapelle's span estimate.

If the other support vectors keep their roles, leaving out support vector p moves its decision value by its
dual coefficient times S^2, its squared distance from the affine span of those on the margin.
"""

from itertools import combinations
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints

MOST_SUPPORT_VECTORS = 20_000


def svc_left_out(svc: Any, inputs: Floats, classes: Floats) -> Ints:
    """Class indices, by the votes of the machines for each pair of classes."""
    votes = np.zeros((len(inputs), len(svc.classes_)))
    for (first, second), decision in _decisions(svc, inputs, classes).items():
        votes[np.arange(len(inputs)), np.where(decision > 0, first, second)] += 1
    winners: Ints = votes.argmax(axis=1)
    return winners


def _decisions(svc: Any, inputs: Floats, classes: Floats) -> dict[tuple[int, int], Floats]:
    """For each pair of classes, each row's left-out decision value, positive for the first."""
    support = svc.support_
    count = len(svc.classes_)
    checks.count("the number of support vectors", len(support), most=MOST_SUPPORT_VECTORS)
    owner = np.arange(count).repeat(svc.n_support_)
    kept = svc.support_vectors_  # none for a precomputed or callable kernel
    if (
        inputs.shape != svc.shape_fit_
        or (classes[support] != owner).any()
        or (kept.size and not np.allclose(inputs[support], kept, rtol=1e-6, atol=0))
    ):
        raise ValueError("X and y must be the rows that the SVC was fitted on")
    gram = _kernel(svc, inputs)
    sign = -1 if count == 2 else 1  # scikit-learn flips the signs for two classes
    duals = sign * svc.dual_coef_
    decisions = {}
    for (first, second), bias in zip(combinations(range(count), 2), sign * svc.intercept_, strict=True):
        weights = np.select([owner == first, owner == second], [duals[second - 1], duals[first]])
        decision = gram @ weights + bias
        used = np.flatnonzero(weights)
        on_margin = np.abs(weights[used]) < svc.C * svc.class_weight_[owner[used]] * (1 - 1e-9)
        decision[support[used]] -= weights[used] * _squared_spans(gram[np.ix_(support[used], used)], on_margin)
        decisions[first, second] = decision
    return decisions


def _kernel(svc: Any, inputs: Floats) -> Floats:
    """(rows, support vectors)."""
    if svc.kernel == "precomputed":
        return np.asarray(inputs[:, svc.support_])
    if callable(svc.kernel):
        return np.asarray(svc.kernel(inputs, inputs[svc.support_]), np.float64)
    options = {"gamma": svc._gamma, "degree": svc.degree, "coef0": svc.coef0}
    kernels = checks.optional_module("sklearn.metrics.pairwise", "sklearn").pairwise_kernels
    return np.asarray(kernels(inputs, inputs[svc.support_], metric=svc.kernel, filter_params=True, **options))


def _squared_spans(gram: Floats, on_margin: Flags) -> Floats:
    if on_margin.sum() < 2:  # the margin has no span without the vector itself, so the others stand in
        on_margin = np.ones_like(on_margin)
    free = np.flatnonzero(on_margin)
    scale = np.abs(gram.diagonal()).max() or 1.0
    bordered = np.pad(gram[:, free] / scale, ((0, 1), (0, 1)), constant_values=1.0)
    bordered[-1, -1] = 0.0
    # The jitter gives a span of 0 to vectors that depend on the others, such as duplicates.
    inverse = np.linalg.inv(bordered[[*free, -1]] + np.diag(np.r_[np.full(len(free), 1e-10), 0.0]))
    spans = gram.diagonal() / scale - ((bordered[:-1] @ inverse) * bordered[:-1]).sum(axis=1)
    spans[free] = 1 / inverse.diagonal()[:-1]
    return np.asarray(scale * np.maximum(spans, 0.0))
