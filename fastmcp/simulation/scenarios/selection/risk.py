"""A model's mean squared distance from the truth, as a weighted sum over some points."""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import stoppable
from fastmcp.kernels.models import polynomial_risks


class Risk(NamedTuple):
    """A quadrature rule for the mean squared distance from the truth.

    For models of a known form, a few nodes give the same sum. The nearest such model then stands for the truth, and
    `floor` is added.
    """

    nodes: Floats  # (points, inputs)
    weights: Floats  # they sum to 1
    truth: Floats  # at the nodes
    floor: float = 0.0  # the distance of the real truth from this one

    def distance(self, at_nodes: Floats) -> Any:
        """The risk of predictions at the nodes, which lie along the last axis."""
        with np.errstate(over="ignore", invalid="ignore"):
            return (np.square(at_nodes - self.truth) * self.weights).sum(axis=-1) + self.floor

    def of_polynomials(self, x: Floats, y: Floats, degrees: tuple[int, ...]) -> Floats:
        """(data sets, degrees), for the fits to x and y, both (data sets, rows). NaN where a fit needs more care."""
        risks = np.empty((len(y), len(degrees)))
        rule = map(np.ascontiguousarray, (self.nodes[:, 0], self.weights, self.truth))
        seconds = 1e-9 * len(y) * (y.shape[1] + len(self.nodes)) * (degrees[-1] + 4)
        stoppable(seconds, polynomial_risks.distances, np.ascontiguousarray(x), y, np.array(degrees), *rule, risks)
        return risks + self.floor

    def for_polynomials(self, degree: int, low: float, high: float) -> "Risk":
        """The same risk for polynomials up to this degree, by Gauss-Legendre's rule with a node a coefficient."""
        if degree + 1 >= len(self.nodes):
            return self
        basis = legendre.legvander(2 * (self.nodes[:, 0] - low) / (high - low) - 1, degree)
        nearest = (2 * np.arange(degree + 1) + 1) * ((self.weights * self.truth) @ basis)
        nodes, weights = legendre.leggauss(degree + 1)
        spread = low + (nodes[:, None] + 1) / 2 * (high - low)
        truth = np.asarray(legendre.legval(nodes, nearest), float)
        return Risk(spread, weights / 2, truth, self.distance(basis @ nearest))

    def for_planes(self) -> "Risk":
        """The same risk for linear models, from two points on each principal axis: they keep the nodes' covariance."""
        inputs = self.nodes.shape[1]
        if 2 * inputs >= len(self.nodes):
            return self
        centre, level = self.weights @ self.nodes, self.weights @ self.truth
        roots = np.sqrt(self.weights)
        spreads = np.ptp(self.nodes, axis=0)
        standard = (self.nodes - centre) / np.where(spreads, spreads, np.inf)
        directions, lengths, axes = np.linalg.svd(roots[:, None] * standard, full_matrices=False)
        is_spanned = lengths > 1e-11 * lengths[0]  # beyond rounding
        rises = np.where(is_spanned, (roots * (self.truth - level)) @ directions, 0.0)
        steps = np.sqrt(inputs) * lengths[:, None] * axes * spreads
        truth = level + np.sqrt(inputs) * np.r_[rises, -rises]
        floor = self.distance(level + directions @ rises / roots)
        return Risk(centre + np.r_[steps, -steps], np.full(2 * inputs, 0.5 / inputs), truth, floor)
