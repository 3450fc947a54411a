"""The result of `screen`."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.results import Report, Result, Table, label_array
from fastmcp.comparison.compare import compare
from fastmcp.comparison.naming import Naming
from fastmcp.comparison.ordering import SortedText, warn_of_order
from fastmcp.comparison.procedure import Method
from fastmcp.comparison.result import Comparison
from fastmcp.data.dataset import in_fitted_order, input_names
from fastmcp.data.frames import as_column, is_ordered
from fastmcp.data.tasks import CLASSIFICATION
from fastmcp.features.effects import class_order
from fastmcp.features.indices import read_problem
from fastmcp.features.rates import DEFAULT_ADJUSTMENTS, NAMES

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_PRINTED = 10
_POST_HOC = {"welch": "games-howell"} | dict.fromkeys(["kruskal", "wilcoxon", "auc", "spearman"], "dunn")


@dataclass(frozen=True, eq=False, repr=False)
class Screening(Result):
    """The result of `screen`. Its arrays have an entry for each column of X, of which it keeps no part.

    Attributes
    ----------
    features
        The names of the columns, or their numbers.
    score, pvalue
        Each feature's score, and the probability that a distracter scores as high.
    qvalue
        Benjamini and Hochberg's adjusted p-value, whichever rate is controlled.
    adjusted_pvalue, selected
        The p-value under the adjustment `adjust`, and whether it is at most `level`.
    index, adjust, nan_policy
        The names of the index, the adjustment and the policy for missing values.
    control, level
        The error rate that is controlled, "fdr" or "fwer", and its level.
    probes, probe_quantiles
        The number of probes, or 0, and at most 2001 evenly spaced order statistics of their scores.
    resamples, enumerated
        The number of max-T's permutations, or 0, and whether those are all that y has.
    classes
        The classes of y, with the reference first. It is empty for a numeric y.
    direction
        1 if the feature is higher than in the reference class, or rises with y; -1 if it is lower, or falls; else 0.
    difference
        The difference of its mean from that in the reference class, or its change for one unit of y.
    effect_size, effect_measure
        Each feature's effect size, and the name of that measure, such as "Cohen's d".
    farthest
        Among more than two classes, the one that `direction` and `difference` refer to. Otherwise None.
    n
        The number of rows on which each feature has a value.
    """

    features: tuple[Hashable, ...]
    score: Floats
    pvalue: Floats
    qvalue: Floats
    selected: Flags
    index: str
    control: str
    level: float
    probes: int
    probe_quantiles: Floats
    adjust: str
    adjusted_pvalue: Floats
    resamples: int
    enumerated: bool
    classes: tuple[Hashable, ...]
    direction: Ints
    difference: Floats
    effect_size: Floats
    effect_measure: str
    farthest: NDArray[Any] | None
    n: Ints
    nan_policy: str

    @property
    def reference(self) -> Hashable:
        """The class that directions and differences start from, or None for a numeric y."""
        return self.classes[0] if self.classes else None

    @property
    def threshold(self) -> float:
        """The lowest selected score, or infinity."""
        return float(self.score[self.selected].min(initial=np.inf))

    @property
    def fpr(self) -> float:
        """The proportion of the distracters that is expected to pass the threshold."""
        return float(self.pvalue[self.selected].max(initial=0))

    def post_hoc(
        self,
        X: Any,
        y: Any,
        method: Method | None = None,
        alpha: float | None = None,
        *,
        selective: bool = True,
        **options: Any,
    ) -> Comparison:
        """Which classes differ in each selected feature? A batch of comparisons, whose `levels` name the features.

        Parameters
        ----------
        X, y
            The data that were screened.
        method, **options
            As for `compare`. By default "games-howell" after the index "welch", "dunn" after one of ranks, and else
            "tukey". The first group, and so the default control, is the reference class.
        alpha
            By default the level of the screening.
        selective
            Whether to test at alpha x selected / tested features (Benjamini and Bogomolov 2014). For independent
            features and a familywise method, the expected proportion of the selected features with any false
            rejection is then at most alpha. False tests at alpha itself, which suits only new data.

        Returns
        -------
        Comparison
            Its pairwise results are shaped (selected features, classes, classes).

        References
        ----------
        Benjamini and Bogomolov (2014), Selective inference on multiple families of hypotheses.

        Examples
        --------
        >>> import numpy as np
        >>> import fastmcp as fm
        >>> X, y = np.random.default_rng(0).normal(size=(60, 100)), np.repeat(["a", "b", "c"], 20)
        >>> X[y == "c", 7] += 3
        >>> fm.screen(X, y, fdr=0.01).post_hoc(X, y).to_frame()[["feature", "a", "b", "reject"]]
           feature  a  b  reject
        0        7  a  b   False
        1        7  a  c    True
        2        7  b  c    True
        """
        alpha = self.level if alpha is None else checks.level("alpha", alpha)
        columns, tested = np.flatnonzero(self.selected), int(np.count_nonzero(~np.isnan(self.pvalue)))
        if not self.classes:
            raise ValueError("post-hoc tests compare classes, but y was read as numbers")
        if not len(columns):
            raise ValueError("no feature was selected, so there is nothing to compare")
        if checks.flag("selective", selective):
            level = alpha * len(columns) / tested
            caveat = (
                f"Alpha is {alpha:g} x {len(columns):,} selected / {tested:,} tested features (Benjamini and "
                f"Bogomolov), so the method's error rate, averaged over the selected features, is held at {alpha:g}."
            )
        else:
            level, caveat = alpha, "Alpha does not allow for the selection of these features."
        method = _POST_HOC.get(self.index, "tukey") if method is None else method
        groups = self._groups(X, y, columns)
        result = compare(groups, method, level, **{"nan_policy": self.nan_policy, **options})
        sorted_text = _sorted_text(tuple(groups), y)
        if result.method == "williams":
            warn_of_order(sorted_text, result.method)
        levels = tuple(self.features[column] for column in columns)
        naming = Naming(by=("feature",), levels=levels, sorted_text=sorted_text)
        return replace(result, _naming=naming, _caveat=f"{result._caveat} {caveat}".lstrip())

    def _groups(self, X: Any, y: Any, columns: Ints) -> dict[Hashable, Floats]:
        """Each class's values of these features: (features, rows)."""
        numbers = tuple(range(len(self.features)))  # which are also the names of a frame that was given none
        named = self.features != numbers or set(input_names(X) or ()) == set(numbers)
        X = in_fitted_order(X, self.features if named else None)
        _, data = read_problem(X, y, "anova", CLASSIFICATION, {}, self.nan_policy)
        classes = [] if data.classes is None else data.classes.tolist()
        if data.X.features != len(self.features):
            raise ValueError(f"X has {data.X.features} features, but {len(self.features)} were screened")
        if set(classes) != set(self.classes):
            raise ValueError(f"y has the classes {classes}, but those screened were {list(self.classes)}")
        values = data.X.block(columns)
        places = [classes.index(label) for label in self.classes]
        if is_ordered(as_column(y)):
            places = class_order(tuple(classes), y, self.reference)
        groups = {classes[place]: values[:, data.y == place] for place in places}
        for label, group in groups.items():
            if (empty := np.isnan(group).all(1)).any():
                raise ValueError(
                    f"feature {self.features[columns[empty.argmax()]]!r} has no value in class {label!r}, "
                    "so its classes cannot all be compared; screen without it"
                )
        return groups

    def to_frame(self, *, effects: bool = False) -> "pd.DataFrame":
        """A row for each feature, with `feature`, `score`, `pvalue`, `qvalue` and `selected`.

        An adjustment other than the two defaults adds `adjusted_pvalue`, and nan_policy="omit" adds `n`.

        Parameters
        ----------
        effects
            Whether to add `direction`, `difference`, `effect_size` and, among more than two classes, `farthest`.

        Returns
        -------
        DataFrame
            The features, in the order of the columns of X.
        """
        frame = super().to_frame()
        return frame.assign(**self._effects()).infer_objects() if checks.flag("effects", effects) else frame

    def _table(self) -> Table:
        names = ["score", "pvalue", "qvalue", "selected"]
        if self.adjust not in DEFAULT_ADJUSTMENTS:
            names.append("adjusted_pvalue")
        if self.nan_policy == "omit":
            names.append("n")
        return {"feature": label_array(self.features), **{name: getattr(self, name) for name in names}}

    def _effects(self) -> Table:
        effects: Table = {"direction": self.direction, "difference": self.difference, "effect_size": self.effect_size}
        return effects if self.farthest is None else {**effects, "farthest": self.farthest}

    def _report(self) -> Report:
        explanation = f"The difference is {self._difference_of}. The effect size is {self.effect_measure}."
        report: Report = [self._headline(), self._best_features(), explanation]
        if self.selected.any():
            report.append(f"Threshold {self.threshold:.5g}, false positive rate {self.fpr:.3g}.")
        if untested := int(np.isnan(self.pvalue).sum()):
            report.append(f"Features with too few values to be tested: {untested:,}.")
        if self.adjust == "storey":
            report.append("Storey's q-values estimate the rate, for many independent features.")
        return report

    def _headline(self) -> str:
        if self.enumerated:
            source = f"all {self.resamples:,} permutations"
        elif self.resamples:
            source = f"{self.resamples:,} permutations"
        else:
            source = f"{self.probes:,} probes" if self.probes else "its test"
        adjustment = "" if self.adjust == "bh" else f" ({self.adjust})"
        return (
            f"{self.index}, by {source}: {self.selected.sum():,} of {len(self.features):,} features selected "
            f"at a {NAMES[self.control]} of {self.level:g}{adjustment}"
        )

    def _best_features(self) -> Table:
        """All that are selected and, if those are few, the next best."""
        order = np.lexsort((-self.score, self.pvalue, ~self.selected))
        best = order[: max(int(self.selected.sum()), _FEWEST_PRINTED)]
        adjusted = "qvalue" if self.adjust == "bh" else "adjusted_pvalue"
        names = ["score", "pvalue", adjusted, "selected", "difference", "effect_size"]
        if self.farthest is not None:
            names.append("farthest")
        if self.nan_policy == "omit":
            names.append("n")
        return {"feature": label_array(self.features)[best], **{name: getattr(self, name)[best] for name in names}}

    @property
    def _difference_of(self) -> str:
        if not self.classes:
            return "for one unit of y"
        other = repr(self.classes[1]) if self.farthest is None else "the farthest class"
        return f"the mean of {other} less that of {self.reference!r}"


def _sorted_text(classes: tuple[Hashable, ...], y: Any) -> tuple[SortedText, ...]:
    """The classes, if nothing but the alphabet orders those after the reference."""
    words = [label for label in classes[1:] if isinstance(label, str)]
    if not words or words != sorted(words) or is_ordered(as_column(y)):
        return ()
    return (SortedText("y", classes, classes[0], "numbers or ordered categories"),)
