"""Approximate leave-one-out for scikit-learn's SVC, by Vapnik and Chapelle's span estimate.

If the other support vectors keep their roles, leaving out support vector p moves its decision value by its
dual coefficient times S^2, its squared distance from the affine span of those on the margin.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from fastmcp._core import checks, memory
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.interrupts import abandonable, check_stop
from fastmcp._core.pieces import slices

MOST_SUPPORT_VECTORS = 20_000
_ROWS_AT_ONCE = 500  # of the kernel matrix
_JOB = "virtual leave-one-out for this SVC"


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
    kernel = partial(_kernel, svc, inputs)
    sign = -1 if count == 2 else 1  # scikit-learn flips the signs for two classes
    duals = sign * svc.dual_coef_
    memory.require(_JOB, 12 * len(inputs) * count * (count - 1))
    by_class = np.empty((count, count - 1, len(inputs)))  # what a class's vectors add to each of its machines
    for rows in slices(len(inputs), _ROWS_AT_ONCE):
        gram = kernel(np.arange(rows.start, rows.stop), support)
        for each in range(count):
            by_class[each, :, rows] = duals[:, owner == each] @ gram[:, owner == each].T
    decisions = {}
    for (first, second), bias in zip(combinations(range(count), 2), sign * svc.intercept_, strict=True):
        weights = np.select([owner == first, owner == second], [duals[second - 1], duals[first]])
        decision = by_class[first, second - 1] + by_class[second, first] + bias
        used = np.flatnonzero(weights)
        on_margin = np.abs(weights[used]) < svc.C * svc.class_weight_[owner[used]] * (1 - 1e-9)
        decision[support[used]] -= weights[used] * _squared_spans(kernel, support[used], on_margin)
        decisions[first, second] = decision
    return decisions


def _kernel(svc: Any, inputs: Floats, rows: Ints, others: Ints) -> Floats:
    """The SVC's kernel between the rows with these numbers: (rows, others)."""
    check_stop()
    if svc.kernel == "precomputed":
        return np.asarray(inputs[np.ix_(rows, others)])
    if callable(svc.kernel):
        return np.asarray(svc.kernel(inputs[rows], inputs[others]), np.float64)
    options = {"gamma": svc._gamma, "degree": svc.degree, "coef0": svc.coef0}
    kernels = checks.optional_module("sklearn.metrics.pairwise", "sklearn").pairwise_kernels
    return np.asarray(kernels(inputs[rows], inputs[others], metric=svc.kernel, filter_params=True, **options))


def _squared_spans(kernel: Callable[[Ints, Ints], Floats], vectors: Ints, on_margin: Flags) -> Floats:
    """The squared span S^2 of each support vector, given by its row number."""
    if on_margin.sum() < 2:  # the margin has no span without the vector itself, so the others stand in
        on_margin = np.ones_like(on_margin)
    free, bound = np.flatnonzero(on_margin), np.flatnonzero(~on_margin)
    memory.require(_JOB, 32 * len(free) ** 2)
    batches = (vectors[batch] for batch in slices(len(vectors), _ROWS_AT_ONCE))
    squares = np.concatenate([kernel(rows, rows).diagonal().copy() for rows in batches])
    scale = np.abs(squares).max() or 1.0

    def bordered(positions: Ints) -> Floats:
        return np.pad(kernel(vectors[positions], vectors[free]) / scale, ((0, 0), (0, 1)), constant_values=1.0)

    system = np.ones((len(free) + 1, len(free) + 1))
    for batch in slices(len(free), _ROWS_AT_ONCE):
        system[batch] = bordered(free[batch])
    # The jitter gives a span of 0 to vectors that depend on the others, such as duplicates.
    np.fill_diagonal(system, np.r_[system.diagonal()[:-1] + 1e-10, 0.0])
    inverse = abandonable(1e-10 * len(free) ** 3, np.linalg.inv, system)
    spans = squares / scale
    for batch in slices(len(bound), _ROWS_AT_ONCE):
        products = bordered(bound[batch])
        projected = abandonable(1e-10 * products.size * len(free), np.matmul, products, inverse)
        spans[bound[batch]] -= (projected * products).sum(axis=1)
    spans[free] = 1 / inverse.diagonal()[:-1]
    return np.asarray(scale * np.maximum(spans, 0.0))
