"""The families of contrasts that have names."""

import math
from collections.abc import Hashable, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.comparison.ordering import amounts, listed
from fastmcp.data.frames import entries, is_labelled

Weights: TypeAlias = tuple[tuple[Hashable, ...], Floats]  # the contrasts' names, and (contrasts, groups)
Labels: TypeAlias = tuple[Hashable, ...]

_DEGREES = "linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6"


def differences(labels: Labels, pairs: Sequence[tuple[int, int]]) -> Weights:
    """Each pair's first group less its second."""
    first, second = np.array(pairs).T
    weights = np.zeros((len(pairs), len(labels)))
    weights[np.arange(len(pairs)), first] = 1
    weights[np.arange(len(pairs)), second] = -1
    return tuple(f"{labels[a]} - {labels[b]}" for a, b in pairs), weights


def against_the_mean(labels: Labels) -> Weights:
    """Each group less the unweighted mean of all."""
    return tuple(f"{label} - mean" for label in labels), np.eye(len(labels)) - 1 / len(labels)


def williams(labels: Labels, control: int, sizes: Floats) -> Weights:
    """The mean of the last group, of the last two and so on, weighted by their sizes, less the control."""
    doses = [group for group in range(len(labels)) if group != control]
    weights, names = np.zeros((len(doses), len(labels))), []
    for count, row in enumerate(weights, 1):
        top = doses[-count:]
        row[top], row[control] = sizes[top] / sizes[top].sum(), -1
        lowest, highest = labels[top[0]], labels[top[-1]]
        pooled = highest if count == 1 else f"mean({lowest}{', ' if count == 2 else ' to '}{highest})"
        names.append(f"{pooled} - {labels[control]}")
    return tuple(names), weights


def polynomial(labels: Labels, scores: Any) -> Weights:
    """Orthogonal polynomials up to degree 6: the smallest whole numbers on equal steps, and else of length 1."""
    k, names = len(labels), _DEGREES[: len(labels) - 1]
    if scores is None:
        _warn_of_spacing(labels)
    positions = np.arange(float(k)) if scores is None else _read_scores(scores, labels)
    return names, _in_whole_numbers(k, len(names)) if _rises_evenly(positions) else _orthonormal(positions, len(names))


def spacing_note(labels: Labels, scores: Any) -> str:
    """A report's sentence on the groups' positions, of which the polynomials' names say nothing."""
    if scores is None:
        return f"The groups are taken as equally spaced, in the order {listed(labels)}."
    placed = tuple(f"{label} at {score:g}" for label, score in zip(labels, _read_scores(scores, labels), strict=True))
    return f"The scores put {listed(placed)}."


def _read_scores(scores: Any, labels: Labels) -> Floats:
    if is_labelled(scores):
        by_label = entries(scores)
        if missing := [label for label in labels if label not in by_label]:
            raise ValueError(f"scores has no entry for the group {missing[0]!r}")
        scores = [by_label[label] for label in labels]
    positions = checks.finite_floats("scores", scores)
    if positions.shape != (len(labels),) or len(set(positions)) < len(labels):
        raise ValueError(f"scores must be {len(labels)} different numbers, one for each group")
    return positions


def _rises_evenly(positions: Floats) -> bool:
    steps = np.diff(positions)
    return bool(steps[0] > 0 and np.allclose(steps, steps[0], rtol=1e-9, atol=0))


def _warn_of_spacing(labels: tuple[Any, ...]) -> None:
    positions = amounts(labels)
    if positions and np.isfinite(positions).all() and not _rises_evenly(np.array(positions)):
        checks.warn(
            "the labels are numbers that do not rise in equal steps, but the polynomial contrasts take the groups "
            "as equally spaced, in their order; give scores= the labels' values to use those, or "
            f"scores=range({len(labels)}) if equal steps are meant"
        )


def _in_whole_numbers(k: int, degrees: int) -> Floats:
    """Orthogonal polynomials on k equal steps, by the recurrence of Gram's polynomials in exact arithmetic."""
    x = np.array([Fraction(2 * at - k + 1, 2) for at in range(k)])
    rows = [np.ones(k, object), x]
    for n in range(1, degrees):
        rows.append(x * rows[n] - Fraction(n * n * (k * k - n * n), 4 * (4 * n * n - 1)) * rows[n - 1])
    whole = [row * math.lcm(*(weight.denominator for weight in row)) for row in rows[1:]]
    return np.array([row / math.gcd(*map(int, row)) for row in whole], np.float64)


def _orthonormal(positions: Floats, degrees: int) -> Floats:
    """Orthonormal polynomials, by Arnoldi's process, which keeps the digits that powers of the scores would lose."""
    x = (positions - positions.mean()) / np.ptp(positions)
    basis = np.full((1, len(x)), len(x) ** -0.5)
    for _ in range(degrees):
        following = x * basis[-1]
        for _ in range(2):  # once leaves it short of orthogonal
            following -= basis @ following @ basis
        basis = np.vstack([basis, following / np.linalg.norm(following)])
    return np.where(np.abs(basis[1:]) < 1e-15, 0.0, basis[1:])
