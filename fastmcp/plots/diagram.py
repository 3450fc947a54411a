"""Demšar's critical-difference diagram.

Along x it is in the units of the means. Down y it is in points from the axis, on a figure of its own size.
"""

import math
import textwrap
from itertools import count
from typing import NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import Formatter, MaxNLocator
from scipy.optimize import isotonic_regression

from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.results import printable
from fastmcp.comparison.result import Comparison
from fastmcp.inference.hypotheses import AgainstTheBest
from fastmcp.plots._canvas import POINTS_AN_INCH, RED, literal, require_kind, require_one
from fastmcp.plots._captions import quantity_of, title_lines, title_of
from fastmcp.plots._cliques import Clique, cliques, rows_for

_INK = "0.2"
_TITLE = 1.1  # of the size of the names
_LINE_OF_NAME = 32  # characters
_MOST_LINES = 4  # of a name
# In points:
_FAN = 9  # below the axis, where lines that would hide each other move apart
_LEAST_GAP = 4.5  # between two such lines, where the end of a bar lies between them
_BAR_ROW = 7.5
_BORDER = 5  # of the figure
_TALLEST = 30 * POINTS_AN_INCH


def critical_difference(result: Comparison, ax: Axes | None = None) -> Axes:
    """Demšar's diagram: the groups along one axis, the best on the left, with bars across those that do not differ.

    A solid bar never reaches across two groups that differ. Where a group between two that are alike differs from
    one of them, a dotted bar joins the groups that it marks. The critical difference is drawn if one decides every
    pair. Against a control or the best, that group is in bold, and those that differ from it have a star.

    Parameters
    ----------
    result
        Of `compare`, for one table and any procedure.
    ax
        By default a new figure, whose size suits the groups and their names.

    Returns
    -------
    Axes
        The axes that were drawn on.

    References
    ----------
    Demšar (2006), Statistical comparisons of classifiers over multiple data sets, Journal of Machine Learning Research
    7, 1-30.

    Examples
    --------
    >>> import fastmcp as fm
    >>> scores = {"forest": [0.9, 0.8, 0.7, 0.9], "tree": [0.8, 0.7, 0.6, 0.7], "stump": [0.6, 0.5, 0.7, 0.4]}
    >>> critical_difference(fm.compare(scores, "nemenyi", blocked=True, higher_is_better=True)).get_xlabel()
    'mean rank (1 is the best)'
    """
    diagram = _Diagram(result)
    if ax is None:
        from matplotlib import pyplot

        return diagram.fill(pyplot.figure())
    width, height = np.array(ax.bbox.size) * POINTS_AN_INCH / ax.figure.dpi
    diagram.draw(ax, width, height)
    return ax


def figure_of(result: Comparison) -> Figure:
    """The diagram on a figure of its own size, which pyplot does not know of."""
    figure = Figure()
    _Diagram(result).fill(figure)
    return figure


class _Name(NamedTuple):
    text: str
    value: str
    weight: str


class _Diagram:
    """What the diagram of a comparison holds, with the groups in their order along the axis, and its sizes."""

    def __init__(self, result: Comparison) -> None:
        require_kind(result, Comparison)
        if result.by:
            raise ValueError("a critical-difference diagram shows one family of groups, and not several levels of by")
        require_one(result.means.shape[:-1], "table")
        self.result = result
        self.font = 0.9 * rcParams["font.size"]
        self.sign = -1 if _largest_is_best(result) and not result.on_ranks else 1  # of a step to the right
        order = np.argsort(self.sign * result.means, kind="stable")[: np.count_nonzero(~np.isnan(result.means))]
        self.means, pairs = result.means[order], np.ix_(order, order)
        rejected, tested = result.reject[pairs], ~np.isnan(result.pvalue[pairs])
        self.control = _control(result, order, tested)
        self.critical = _one_critical_difference(result)
        if self.control is None:
            self.cliques, starred = cliques(tested & ~rejected), np.zeros(len(order), bool)
        else:
            starred = rejected[self.control]
            self.cliques = [] if self.critical else _with_control(~starred, self.control)
        self.rows = rows_for(self.cliques)
        self.ticks = _ticks(result, self._around_control())
        values = _written(self.means, 1.0 if result.on_ranks else np.ptp(self.ticks))
        self.names = [
            _Name(
                _wrapped(result.labels[group]) + (" *" if star else ""),
                value,
                "bold" if at == self.control else "normal",
            )
            for at, (group, value, star) in enumerate(zip(order, values, starred, strict=True))
        ]
        self.notes = self._notes()
        self._measure()

    def _around_control(self) -> Floats:
        """The ends of the interval beyond which a group differs from the control, if there is one."""
        if self.control is None or not self.critical:
            return np.empty(0)
        return np.array(self.means[self.control] + self.critical * np.array([-1, 1]))

    def _notes(self) -> list[str]:
        notes = []
        if self.control is not None:
            role = "best" if isinstance(self.result.hypotheses, AgainstTheBest) else "control"
            notes.append(f"* differs from the {role} (in bold)")
        if self.result.hypotheses.direction:
            notes.append(f"one-sided tests ({self.result.hypotheses.alternative})")
        if not all(clique.is_run for clique in self.cliques):
            notes.append("a dotted bar joins only the groups that it marks")
        return notes

    def _measure(self) -> None:
        """Work out the sizes of its parts, in points."""
        k, font = len(self.means), self.font
        self.left = (k + 1) // 2  # groups that are named on the left
        self.lead = max(_width(name.value, 0.85 * font) for name in self.names) + font  # the line under a value
        widths = [_width(name.text, font, name.weight) + self.lead + font for name in self.names]
        self.margins = max(widths[: self.left]), max(widths[self.left :])
        self.width = sum(self.margins) + min(max(200, 170 + 6 * k), 600)
        lines = np.array([name.text.count("\n") + 1 for name in self.names])
        heights = font * (0.4 + 1.2 * np.maximum(lines, lines[::-1])[: self.left])  # a row has a name from each end
        self.depths = _FAN + _BAR_ROW * (max(self.rows, default=-1) + 1) + 0.6 * font + heights.cumsum() - heights / 2
        self.top = -font * (4.6 if self.critical else 2.2)
        self.bottom = self.depths[-1] + heights[-1] / 2 + (1.8 * font if self.notes else 0)
        self.height = self.bottom - self.top

    def fill(self, figure: Figure) -> Axes:
        """Give an empty figure the diagram's size, and draw on it."""
        height = min(self.height, _TALLEST)
        heading = self.font * (2.2 + 1.4 * len(self._title_lines(self.width, self.font)))
        size = np.array([self.width, height + heading]) + 2 * _BORDER
        figure.set_size_inches(*size / POINTS_AN_INCH)
        figure.set_layout_engine("none")
        ax = figure.add_axes((*_BORDER / size, *[self.width, height] / size))
        self.draw(ax, self.width, height)
        return ax

    def draw(self, ax: Axes, width: float, height: float) -> None:
        """Draw in this many points. Text shrinks if the names would not fit, or take over 2/3 of the width."""
        shrink = min(1, height / self.height, 2 / 3 * width / sum(self.margins))
        font = shrink * self.font
        start, end = self.ticks[:: self.sign][[0, -1]]
        stop = start + self.sign * max(abs(end - start), self.critical)
        point = (stop - start) / (width - shrink * sum(self.margins))  # in the units of x
        ax.set_xlim(start - point * shrink * self.margins[0], stop + point * shrink * self.margins[1])
        ax.set_ylim(max(self.bottom, self.top + min(height, 1.5 * self.height) / shrink), self.top)
        self._draw_axis(ax, font, abs(point))
        ax.set_title("\n".join(self._title_lines(width, font)), size=_TITLE * font, pad=2.2 * font, y=1.0)
        gap = min(_LEAST_GAP * shrink, 0.8 * (end - start) / point / len(self.means))
        x = self._columns(point * gap, start, end)
        for at, name in enumerate(self.names):
            side, row = (-1, at) if at < self.left else (1, len(x) - 1 - at)
            edge, depth = (start if side < 0 else end) + side * point * shrink * self.lead, self.depths[row]
            ax.plot([self.means[at], x[at], x[at], edge], [0, _FAN, depth, depth], color=_INK, linewidth=0.7 * shrink)
            outward, inward = ("right", "left") if side < 0 else ("left", "right")
            beside = edge + side * point * font / 2
            ax.text(beside, depth, name.text, ha=outward, va="center", size=font, weight=name.weight)
            ax.text(edge, depth - 1, name.value, ha=inward, va="bottom", size=0.85 * font, color=_INK)
        self._draw_bars(ax, x, shrink)
        if self.critical:
            self._draw_critical_difference(ax, start, font)
        if self.notes:
            ax.text((start + end) / 2, self.bottom, "; ".join(self.notes), ha="center", va="bottom", size=0.85 * font)

    def _draw_bars(self, ax: Axes, x: Floats, shrink: float) -> None:
        for (members, is_run), row in zip(self.cliques, self.rows, strict=True):
            depths = np.full(len(members), _FAN + _BAR_ROW * (row + 0.5))
            (bar,) = ax.plot(x[members], depths, "o-", color=RED, markersize=4.2 * shrink, zorder=3)
            if is_run:
                bar.set(linewidth=2.6 * shrink, markevery=[0, -1])
            else:
                bar.set(linewidth=1.2 * shrink, linestyle=":", markerfacecolor="white")

    def _columns(self, gap: float, start: float, end: float) -> Floats:
        """Where the groups' lines run down: at their means, but half a `gap` apart.

        It is a whole gap where the bars tell two lines apart, and between the two that turn to opposite sides.
        """
        is_told_apart = np.arange(len(self.means) + 1) == self.left  # from the one before
        for members, is_run in self.cliques:
            is_told_apart[[members[0], members[-1] + 1] if is_run else np.r_[members, members + 1]] = True
        steps = np.r_[0, np.where(is_told_apart[1:-1], 1, 0.5).cumsum()]
        wanted = (self.means - start) / gap - steps
        nearest = np.clip(isotonic_regression(wanted).x, 0, (end - start) / gap - steps[-1])
        return np.where(nearest == wanted, self.means, start + gap * (nearest + steps))

    def _draw_axis(self, ax: Axes, font: float, point: float) -> None:
        ax.spines[["left", "right", "bottom"]].set_visible(False)
        ax.spines["top"].set(visible=True, position=("data", 0), bounds=(self.ticks[0], self.ticks[-1]))
        ax.xaxis.tick_top()
        ax.xaxis.set_label_position("top")
        step = np.diff(self.ticks).min()
        labels = _written(self.ticks, 1.01 * step, digits=1)
        every = math.ceil((max(_width(label, font) for label in labels) + font / 2) * point / step)
        ax.set_xticks(self.ticks, [label if at % every == 0 else "" for at, label in enumerate(labels)], size=font)
        ax.tick_params(axis="x", length=0.4 * font, pad=0.3 * font)
        ax.set_yticks([])
        ax.grid(False)
        direction = {True: " (higher is better)", False: " (lower is better)", None: ""}[self.result.higher_is_better]
        ax.set_xlabel(quantity_of(self.result) + ("" if self.result.on_ranks else direction), size=font)
        low, high = ax.get_xlim()
        ax.xaxis.set_label_coords((self.ticks[[0, -1]].mean() - low) / (high - low), 1.0)

    def _title_lines(self, width: float, font: float) -> list[str]:
        """The title in as few lines as fit, of about one length."""
        title = title_of(self.result)
        needed = math.ceil(1.1 * _width(title, _TITLE * font) / width)
        wrappings = (title_lines(self.result, most, break_long_words=True) for most in count(len(title) // needed))
        return next(lines for lines in wrappings if len(lines) <= needed)

    def _draw_critical_difference(self, ax: Axes, start: float, font: float) -> None:
        """Draw it above the axis. Against a control it lies on the axis too, on each side that is tested."""
        ends, height = np.array([start, start + self.sign * self.critical]), -2.6 * self.font
        ax.plot(ends, [height, height], "|-", color="black", linewidth=1, markersize=5)
        ax.text(start, height - 4, f"critical difference {self.critical:.3g}", va="bottom", size=0.85 * font)
        if len(ends := self._around_control()):
            from_the_top = self.result.on_ranks and self.result.higher_is_better
            if side := self.result.hypotheses.direction * (-1 if from_the_top else 1):
                ends = np.array([ends[1], self.ticks[0]] if side > 0 else [ends[0], self.ticks[-1]])
            ends = np.clip(ends, self.ticks[0], self.ticks[-1])
            ax.plot(ends, [0, 0], color=RED, linewidth=3.5, solid_capstyle="butt", zorder=3)


def _largest_is_best(result: Comparison) -> bool:
    family = result.hypotheses
    return family.sign > 0 if isinstance(family, AgainstTheBest) else bool(result.higher_is_better)


def _control(result: Comparison, order: Ints, tested: Flags) -> int | None:
    """The place of the group that every other is tested against, if nothing else is tested."""
    family = result.hypotheses
    if isinstance(family, AgainstTheBest):
        return int(tested.sum(axis=1).argmax())
    if family.listed is None or len(family) < len(order) - 1 or np.ptp(family.second):
        return None
    return int((order == family.second[0]).argmax())


def _with_control(alike: Flags, control: int) -> list[Clique]:
    members = np.flatnonzero(alike)
    return [Clique(members, is_run=bool(np.ptp(members) < len(members)))] if len(members) > 1 else []


def _one_critical_difference(result: Comparison) -> float:
    """The critical difference, or 0 unless the same one decides every pair that is tested."""
    first, second = result.hypotheses.first, result.hypotheses.second
    critical = result.critical_difference[first, second]
    if not (0 < critical[0] < np.inf and np.allclose(critical, critical[0], rtol=1e-9, atol=0)):
        return 0.0
    beyond = np.abs(result.difference[first, second]) >= critical
    is_gated = not result.hypotheses.direction and (beyond != result.reject[first, second]).any()  # as by an F test
    return 0.0 if is_gated else float(critical[0])


def _ticks(result: Comparison, further: Floats) -> Floats:
    """Ticks that cover the means and `further` values. Ranks within blocks run from 1 to the number of groups."""
    means, k = result.means[~np.isnan(result.means)], len(result.labels)
    if result.on_ranks and math.isclose(means.mean(), (k + 1) / 2):
        step = 1 if k <= 15 else 5 * math.ceil(k / 50)
        return np.unique(np.r_[1.0, np.arange(step, k - step / 2, step), k])
    low, high = np.r_[means, further].min(), np.r_[means, further].max()
    if high - low <= 1e-12 * abs(high):
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
    unit = 10.0 ** math.floor(math.log10(high - low))  # matplotlib takes any range under 1e-14 for a point
    ticks: Floats = unit * np.array(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low / unit, high / unit))
    return ticks


def _written(values: Floats, span: float, digits: int = 3) -> list[str]:
    """The values as text, rounded to the place of the last of the span's first `digits` digits."""
    last = math.floor(math.log10(span)) + 1 - digits
    if -7 <= last <= 4:
        return [Formatter.fix_minus(f"{value:z.{max(-last, 0)}f}") for value in values]
    return [f"{value:.{max(math.floor(math.log10(abs(value))) - last, 0)}e}" if value else "0" for value in values]


def _wrapped(label: object) -> str:
    text = printable(label)
    longest_word = max(map(len, text.split()), default=0)
    width = longest_word if _LINE_OF_NAME < longest_word < 1.5 * _LINE_OF_NAME else _LINE_OF_NAME
    lines = textwrap.wrap(text, width, max_lines=_MOST_LINES, placeholder="…")
    return "\n".join(map(literal, lines))


def _width(text: str, size: float, weight: str = "normal") -> float:
    """The width of a text's widest line, in points."""
    font = FontProperties(size=size, weight=weight)
    return max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in text.split("\n"))
