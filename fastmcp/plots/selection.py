"""Error against complexity."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from fastmcp.plots._canvas import BLUE, GREY, RED, axes, draw, legend, literal, name_positions
from fastmcp.selection.result import Selection
from fastmcp.selection.rules import name_of
from fastmcp.selection.scores import Scores

_WIDEST_LINEAR_RATIO = 20  # past it, one wild model would flatten all the others


@draw.register(Scores)
@draw.register(Selection)
def errors(result: Scores | Selection, ax: Axes | None = None) -> Axes:
    """Each model's mean score over those of its repeats; of a selection, also the best's group and the choice."""
    scores = result.scores if isinstance(result, Selection) else result
    ax, means, repeats = axes(ax), scores.means, scores._evidence().replicates[0]
    at = np.arange(len(means))
    spread = at[:, None] + np.linspace(-0.18, 0.18, repeats.shape[1])
    (cloud,) = ax.plot(spread.ravel(), repeats.ravel(), ".", color=GREY, alpha=0.35, markersize=4, linestyle="")
    (line,) = ax.plot(at, means, "o-", color="0.25", markerfacecolor="white", linewidth=1)
    entries = {"resamples": cloud, "mean": line}
    if isinstance(result, Selection):
        tied = [scores.labels.index(label) for label in next(iter(result.groups.values()))]
        (entries["not different from the best"],) = ax.plot(tied, means[tied], "o", color=BLUE)
        chosen = [scores.labels.index(result.choice)]
        (ring,) = ax.plot(chosen, means[chosen], "o", color=RED, markersize=15, fillstyle="none", markeredgewidth=2)
        entries[f"chosen by {name_of(result._rule)}"] = ring
    for failed in at[np.isnan(means)]:
        ax.text(failed, 0.02, "failed", rotation=90, ha="center", color=RED, transform=ax.get_xaxis_transform())
    finite = repeats[np.isfinite(repeats)]
    if finite.size and 0 < _WIDEST_LINEAR_RATIO * finite.min() < finite.max():
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(0, 0)))
    name_positions(ax, "x", scores.labels)
    direction = " (higher is better)" if scores.higher_is_better else ""
    ax.set(xlabel=literal(scores._complexity), ylabel=literal(scores.loss) + direction)
    legend(ax, entries)
    return ax
