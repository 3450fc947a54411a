"""A fitted model over its data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from fastmcp._core.checks import Floats
from fastmcp.data.dataset import copy_of, input_names, read_inputs, read_targets
from fastmcp.data.frames import frame_like, is_frame
from fastmcp.data.levels import read_mixed
from fastmcp.data.pairing import paired
from fastmcp.data.tasks import CLASSIFICATION, REGRESSION, holds_labels
from fastmcp.features.family import SubsetModel
from fastmcp.models.family import Model
from fastmcp.models.linear_fit import LinearFit
from fastmcp.models.networks import Networks
from fastmcp.models.polyfit import PolynomialFit
from fastmcp.models.spline import SplineFit
from fastmcp.plots._canvas import BLUE, RED, axes, draw, legend, literal, name_positions, require_one, styles

_GRID = 300  # points along an axis, at which a model is drawn


def fit(model: Model, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The curve of one input, or the decision boundary of two; otherwise what is predicted against what is seen.

    Parameters
    ----------
    model
        Anything with `predict`, such as the `.model` of `select_model`.
    X, y
        The data to draw with it.
    ax
        The axes to draw on. By default a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    if not hasattr(model, "predict"):
        raise ValueError(f"model must have predict, as a selection's .model has, but is a {type(model).__name__}")
    if isinstance(model, PolynomialFit):
        require_one(np.shape(model.rank), "fit")
    model = model.best() if isinstance(model, Networks) else model
    X, y = paired(X=X, y=y)
    mixed = read_mixed(X)  # levels have no axis
    inputs = mixed.values if mixed else read_inputs(X)
    target = literal(getattr(y, "name", None) or "y")
    unnamed = [getattr(X, "name", None) or "x"] if inputs.shape[1] == 1 else ["input 0", "input 1"]
    names = input_names(X) or unnamed
    of_classes = _is_classifier(model) or holds_labels(y)
    values, classes = read_targets(y, len(inputs), CLASSIFICATION if of_classes else REGRESSION)

    def predict(points: Floats) -> NDArray[Any]:
        """Values, or indices into `classes`. A model that was fitted on a frame gets a frame."""
        given = frame_like(X, dict(zip(names, points.T, strict=True))) if is_frame(X) else points
        predicted = np.ravel(model.predict(copy_of(X if mixed else given)))
        return predicted if classes is None else _indices(predicted, classes)

    ax = axes(ax)
    if classes is None and inputs.shape[1] == 1 and not mixed:
        x = np.linspace(inputs.min(), inputs.max(), _GRID)
        ax.plot(inputs[:, 0], values, "o", color=BLUE, markersize=4, alpha=0.6, markeredgewidth=0)
        ax.plot(x, predict(x[:, None]), color=RED, linewidth=2)
        ax.set(xlabel=literal(names[0]), ylabel=target)
    elif classes is None:
        ax.plot(values, predict(inputs), "o", color=BLUE, markersize=4, alpha=0.6, markeredgewidth=0)
        ax.axline((values.mean(), values.mean()), slope=1, color=RED)
        ax.set(xlabel=f"observed {target}", ylabel=f"predicted {target}")
    elif inputs.shape[1] == 2 and not mixed:
        clouds = _boundary(ax, predict, inputs, values)
        legend(ax, dict(zip(_plain(classes), clouds, strict=True)), title=target)
        ax.set(xlabel=literal(names[0]), ylabel=literal(names[-1]))
    else:
        _confusion(ax, values.astype(np.intp), predict(inputs), _plain(classes))
        ax.set(xlabel=f"predicted {target}", ylabel=f"observed {target}")
    return ax


def _is_classifier(model: Any) -> bool:
    while isinstance(model, SubsetModel):
        model = model.model
    return getattr(model, "classes", getattr(model, "classes_", None)) is not None


def _plain(classes: NDArray[Any]) -> list[Any]:
    """Classes that were read as 0.0 and 1.0 are 0 and 1."""
    return [int(label) if isinstance(label, float) and label.is_integer() else label for label in classes.tolist()]


def _indices(predicted: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    """Each prediction's place among the classes, or -1 for a class that the data do not hold."""
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    return np.array([numbers.get(label, -1) for label in predicted.tolist()])


def _boundary(ax: Axes, predict: Callable[[Floats], NDArray[Any]], inputs: Floats, classes: Floats) -> list[Any]:
    """Draw each class's predicted region and its observed points. Returns the points, for a legend."""
    margins = 0.05 * np.where(np.ptp(inputs, axis=0) > 0, np.ptp(inputs, axis=0), 1)
    grid = np.meshgrid(*np.linspace(inputs.min(axis=0) - margins, inputs.max(axis=0) + margins, _GRID).T)
    regions = predict(np.column_stack([side.ravel() for side in grid])).reshape(_GRID, _GRID)
    clouds = []
    for label, style in zip(np.unique(classes), styles(), strict=False):
        region = (regions == label).astype(float)
        if region.any():
            ax.contourf(*grid, region, levels=[0.5, 1.5], colors=[style["color"]], alpha=0.12)
        if np.ptp(region):
            ax.contour(*grid, region, levels=[0.5], colors="0.25", linewidths=1)
        clouds += ax.plot(*inputs[classes == label].T, linestyle="", markersize=3.5, markeredgewidth=0, **style)
    return clouds


def _confusion(ax: Axes, observed: NDArray[Any], predicted: NDArray[Any], classes: list[Any]) -> None:
    labels = [*classes, "other"] if predicted.min() < 0 else classes
    counts = np.zeros((len(classes), len(labels)), int)
    np.add.at(counts, (observed, predicted), 1)
    ax.imshow(counts, cmap="Blues", vmin=0, aspect="auto")
    for row, column in np.argwhere(counts):
        ink = "white" if counts[row, column] > counts.max() / 2 else "black"
        ax.text(column, row, str(counts[row, column]), ha="center", va="center", color=ink)
    name_positions(ax, "x", labels)
    name_positions(ax, "y", classes)


@draw.register
def _polynomial(result: PolynomialFit, ax: Axes | None = None) -> Axes:
    return fit(result, result.x, result.y, ax)


@draw.register
def _spline(result: SplineFit, ax: Axes | None = None) -> Axes:
    """The curve, with its knots."""
    ax, x = axes(ax), np.linspace(result.knots[0], result.knots[-1], _GRID)
    ax.plot(x, result.predict(x), color=RED, linewidth=2)
    ax.plot(result.knots, result.predict(result.knots), "o", color=RED, markersize=4)
    ax.set(xlabel="x", ylabel="y")
    return ax


@draw.register
def _linear(result: LinearFit, ax: Axes | None = None) -> Axes:
    """The coefficients, with a series for each class."""
    ax = axes(ax)
    series = result.to_frame()
    terms = series.pop("term")
    entries = {}
    for (name, values), style in zip(series.items(), styles(), strict=False):
        (entries[name],) = ax.plot(values, linestyle="", **style)
    name_positions(ax, "x", terms)
    ax.set(xlabel="term", ylabel="coefficient")
    if result.classes is not None:
        legend(ax, entries)
    return ax
