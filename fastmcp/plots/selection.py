"""Error against complexity."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, SymmetricalLogLocator

from fastmcp._core.checks import Floats
from fastmcp.assessment.confidence import ConfidenceSet
from fastmcp.assessment.error_bars import ErrorRate
from fastmcp.assessment.nested import NestedScores
from fastmcp.plots._canvas import BLUE, GREY, RED, axes, dots, draw, legend, literal, name_positions, require_kind
from fastmcp.selection.applying import RuleChoices
from fastmcp.selection.naming import in_brief, parts_of
from fastmcp.selection.result import Selection
from fastmcp.selection.scores import Scores

_WIDEST_LINEAR_RATIO = 20  # past it, one poor model would flatten all the others
_MOST_COUNTS = 40  # of splits run or of means, that can be written side by side


@draw.register(Scores)
@draw.register(Selection)
def errors(result: Scores | Selection, ax: Axes | None = None) -> Axes:
    """Each model's mean score over those of its repeats; of a selection, also the best's group and the choice.

    Parameters
    ----------
    result
        The result of `evaluate`, `select` or `select_model`.
    ax
        The axes to draw on. By default a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.
    """
    require_kind(result, Scores, Selection)
    scores = result.scores if isinstance(result, Selection) else result
    ax = axes(ax)
    means, repeats = scores.means, scores.by_repeat
    at = np.arange(len(means))
    spread = at[:, None] + (np.linspace(-0.18, 0.18, repeats.shape[1]) if repeats.shape[1] > 1 else 0)
    (cloud,) = ax.plot(spread.ravel(), repeats.ravel(), ".", color=GREY, alpha=0.35, markersize=4, linestyle="")
    (line,) = ax.plot(*_curves(scores), "o-", color="0.25", markerfacecolor="white", linewidth=1)
    entries = {"resamples": cloud, "mean": line} if repeats.shape[1] > 1 else {literal(scores.loss): line}
    if isinstance(result, Selection) and result.letters:
        of_best = set(next(iter(result.letters.values())))
        tied = [scores.labels.index(label) for label, letters in result.letters.items() if of_best & set(letters)]
        (entries["not different from the best"],) = ax.plot(tied, means[tied], "o", color=BLUE)
    chosen = None
    if isinstance(result, Selection):
        chosen = scores.labels.index(result.choice)
        (ring,) = ax.plot(chosen, means[chosen], "o", color=RED, markersize=15, fillstyle="none", markeredgewidth=2)
        entries[f"chosen by {result.rule}"] = ring
    entries |= _mark_stopped(scores, ax)
    for failed in at[np.isnan(scores.estimated_means)]:
        ax.text(failed, 0.02, "failed", rotation=90, ha="center", color=RED, transform=ax.get_xaxis_transform())
    if np.isfinite(means).any():
        edge = _set_limits(scores, chosen, ax)
        entries |= {} if edge is None else _mark_beyond(scores, edge, ax)
    name_positions(ax, "x", map(in_brief, scores.labels))
    direction = " (higher is better)" if scores.higher_is_better else ""
    ax.set(xlabel=literal(scores.complexity), ylabel=literal(scores.loss) + direction)
    legend(ax, entries)
    return ax


def _curves(scores: Scores) -> tuple[Floats, Floats]:
    """The positions and the means, with a gap where a grid's next row or the next family begins."""
    rows = [parts_of(label)[:-1] for label in scores.labels]
    starts = [] if scores.complexity == "subset" else [at for at in range(1, len(rows)) if rows[at] != rows[at - 1]]
    return np.insert(np.arange(float(len(rows))), starts, np.nan), np.insert(scores.means, starts, np.nan)


def _set_limits(scores: Scores, chosen: int | None, ax: Axes) -> float | None:
    """Fit the axis to each model's usual scores, and not to the wild ones, which would flatten all the curve.

    Returns the limit on the side of the worse scores, or None if all the scores are equal.
    """
    means = scores.estimated_means
    finished = ~np.isnan(scores.means)
    sign = -1.0 if scores.higher_is_better else 1.0
    losses = sign * scores.by_repeat[finished]
    usual = np.append(np.median(losses, axis=1), sign * means[~finished])
    if chosen is not None:
        usual = np.append(usual, sign * means[chosen])
    best, worst = float(min(losses.min(), np.nanmin(usual))), float(np.nanmax(usual))
    if best > 0:  # a model that is wild on most splits
        worst = min(worst, _WIDEST_LINEAR_RATIO * max(usual[0], usual[-1] if chosen is not None else 0))
    if 0 < _WIDEST_LINEAR_RATIO * best < worst:
        worst = min(max(losses.max(), worst), 2 * worst)
        limits = best / (worst / best) ** 0.05, worst * (worst / best) ** 0.1
        _logarithmic(ax, np.log10(worst / best), limits[0], negative=scores.higher_is_better)
    else:
        worst = min(max(losses.max(), worst), worst + (worst - best))
        if worst == best:
            return None
        limits = best - 0.05 * (worst - best), worst + 0.1 * (worst - best)
        ax.ticklabel_format(axis="y", useOffset=False)
    ax.set_ylim(*sorted(sign * limit for limit in limits))
    return sign * float(limits[1])


def _mark_beyond(scores: Scores, edge: float, ax: Axes) -> dict[str, Line2D]:
    """An arrow at the edge for each mean that is worse than that. Returns a legend's entry."""
    means = scores.estimated_means
    beyond = np.flatnonzero(means < edge if scores.higher_is_better else means > edge)
    if not len(beyond):
        return {}
    marker = "v" if scores.higher_is_better else "^"
    (arrows,) = ax.plot(beyond, np.full(len(beyond), edge), marker, color="0.25", clip_on=False)
    if len(means) <= _MOST_COUNTS:
        for model in beyond:
            _write_above(ax, f"{means[model]:.3g}", int(model), edge)
    return {"mean off the scale": arrows}


def _write_above(ax: Axes, text: str, x: float, y: float) -> None:
    ax.annotate(text, (x, y), xytext=(0, 6), textcoords="offset points", ha="center", fontsize="x-small")


def _logarithmic(ax: Axes, decades: float, smallest: float, negative: bool) -> None:
    """Set a logarithmic scale. Scores such as scikit-learn's negated errors get its mirror image."""
    subs = (1, 2, 5) if decades < 3.5 else (1,)
    if negative:
        threshold = 10 ** np.floor(np.log10(smallest))
        ax.set_yscale("symlog", linthresh=threshold)
        ax.yaxis.set_major_locator(SymmetricalLogLocator(subs=subs, linthresh=threshold, base=10))
    else:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=subs))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter(NullFormatter())


def _mark_stopped(scores: Scores, ax: Axes) -> dict[str, Line2D]:
    """A cross at the estimated mean of each model that a race stopped, under the number of splits that it ran."""
    estimates, run = scores.estimated_means, scores.splits_run
    stopped = np.flatnonzero(np.isnan(scores.means) & ~np.isnan(estimates))
    if not len(stopped):
        return {}
    (crosses,) = ax.plot(stopped, estimates[stopped], "x", color="0.25")
    if len(estimates) > _MOST_COUNTS:
        return {"stopped by the race: estimate": crosses}
    for model in stopped:
        _write_above(ax, str(run[model]), int(model), estimates[model])
    return {f"stopped by the race: estimate, and splits run of {scores.values[0].size}": crosses}


@draw.register
def _rules(result: RuleChoices, ax: Axes | None = None) -> Axes:
    ax = errors(result.scores, ax)
    for at, (label, mean) in enumerate(zip(result.scores.labels, result.scores.means, strict=True)):
        if rules := [literal(rule) for rule, choice in result.choices.items() if choice == label]:
            ax.annotate("\n".join(rules), (at, mean), xytext=(0, 14), textcoords="offset points", ha="center", c=RED)
    return ax


@draw.register
def _nested(result: NestedScores, ax: Axes | None = None) -> Axes:
    ax = dots(axes(ax), result.choices, result.scores.values, result.scores.loss)
    (inner,) = ax.plot(result.inner_errors, "o", color=GREY, markerfacecolor="white")
    mean = ax.axhline(result.error, color=BLUE, linewidth=0.8)
    ax.set_xlabel("the choice in each outer split")
    entries = {"outer test rows": ax.lines[-3], "their mean": mean}
    legend(ax, entries if np.isnan(result.inner_errors).all() else entries | {"inner estimate": inner})
    return ax


@draw.register
def _confidence_set(result: ConfidenceSet, ax: Axes | None = None) -> Axes:
    ax = axes(ax, len(result.labels))
    order = np.argsort(-result.pvalue, kind="stable")
    pvalues, at = result.pvalue[order], np.arange(len(order))
    inside = pvalues >= result.alpha
    ax.hlines(at, 0, pvalues, colors=GREY, linewidth=0.8)
    (included,) = ax.plot(pvalues[inside], at[inside], "o", color=BLUE, clip_on=False)
    (excluded,) = ax.plot(pvalues[~inside], at[~inside], "o", color=GREY, markerfacecolor="white", clip_on=False)
    level = ax.axvline(result.alpha, color=RED, linewidth=0.8)
    name_positions(ax, "y", [result.labels[model] for model in order])
    ax.set(xlabel="p-value", xlim=(-0.02, 1.02))
    entries = {f"in the {100 * (1 - result.alpha):g}% set": included, "excluded": excluded, "alpha": level}
    legend(ax, entries, loc="lower right")
    return ax


@draw.register
def _error_rate(result: ErrorRate, ax: Axes | None = None) -> Axes:
    at = range(np.size(result.rate))
    ax = dots(axes(ax), at, result.rate, f"error rate, with its {100 * (1 - result.alpha):g}% interval")
    ax.vlines(at, np.ravel(result.ci_low), np.ravel(result.ci_high), colors=BLUE)
    return ax
