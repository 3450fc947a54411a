"""Screening and forward selection as a scikit-learn transformer. Importing this module imports scikit-learn."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags
from fastmcp.data.dataset import input_names
from fastmcp.data.frames import as_column, as_labels, is_missing, is_ordered
from fastmcp.data.pairing import by_name, paired
from fastmcp.features.forward import forward_select
from fastmcp.features.indices import IndexLike
from fastmcp.features.screening import relevance, screen
from fastmcp.features.searches import SEARCHES

checks.optional_module("sklearn", "sklearn")

from sklearn.base import BaseEstimator  # noqa: E402
from sklearn.feature_selection import SelectorMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402


class FeatureSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn transformer that keeps what `screen` selects, or the k best features.

    It needs the `sklearn` extra.

    Parameters
    ----------
    index
        An index of `relevance`, or a method of `forward_select`, whose alpha is then `fwer`.
    k
        The number of features to keep, in place of a test.
    fdr, fwer, adjust, resamples, probes, probe
        How features are tested, as in `screen`. None of them can be given with `k`.
    task, sd, bins, neighbors, nan_policy, n_jobs
        As in `relevance`.
    random_state
        The `rng` of `screen` or `forward_select`.

    Attributes
    ----------
    scores_
        After `fit`, each feature's score. For a forward selection it is the score of the feature's step, or 0.
    result_
        The result of `screen` or `forward_select`. It is None for the k best by an index.

    Examples
    --------
    >>> import numpy as np
    >>> from fastmcp import FeatureSelector
    >>> X = np.random.default_rng(0).normal(size=(200, 20))
    >>> FeatureSelector("t", fwer=0.01).fit(X, X[:, 3] + X[:, 7] > 0).get_feature_names_out().tolist()
    ['x3', 'x7']
    """

    def __init__(
        self,
        index: IndexLike = None,
        *,
        k: int | None = None,
        fdr: float | None = None,
        fwer: float | None = None,
        adjust: str | None = None,
        resamples: int | None = None,
        probes: int | None = None,
        probe: str | None = None,
        task: str | None = None,
        sd: Any = None,
        bins: int | None = None,
        neighbors: int | None = None,
        nan_policy: str = "raise",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.index = index
        self.k = k
        self.fdr = fdr
        self.fwer = fwer
        self.adjust = adjust
        self.resamples = resamples
        self.probes = probes
        self.probe = probe
        self.task = task
        self.sd = sd
        self.bins = bins
        self.neighbors = neighbors
        self.nan_policy = nan_policy
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Select the features.

        Parameters
        ----------
        X, y
            The features, shaped (rows, features), and a number or a class for each row.

        Returns
        -------
        FeatureSelector
            This transformer.
        """
        common = self._given("task", "sd", "bins", "neighbors", "n_jobs")
        if "sd" in common:  # while X still has its names
            common["sd"] = by_name("sd", self.sd, input_names(X))
        X, y = self._validated(X, y)
        clashing = self._given("fdr", "fwer", "adjust", "resamples", "probes", "probe")
        if self.k is not None and clashing:
            raise ValueError(f"give k or {next(iter(clashing))}, not both")
        k = None if self.k is None else checks.count("k", self.k, most=X.shape[1])
        probe_options = {**self._given("probes", "probe"), "rng": self.random_state}
        self.result_: Any = None
        if isinstance(self.index, str) and self.index in SEARCHES:
            kept = self._search(X, y, self.index, k, common | probe_options)
        elif k:
            self.scores_ = relevance(X, y, self.index, nan_policy=self.nan_policy, **common)
            kept = np.argsort(-self.scores_, kind="stable")[:k]
            kept = kept[~np.isnan(self.scores_[kept])]
        else:
            screening = self._given("fdr", "fwer", "adjust", "resamples", "nan_policy")
            self.result_ = screen(X, y, self.index, **screening, **common, **probe_options)
            self.scores_ = self.result_.score
            kept = self.result_.selected
        if self.result_ is not None and hasattr(self, "feature_names_in_"):
            self.result_ = replace(self.result_, features=tuple(self.feature_names_in_))
        self.support_ = np.zeros(X.shape[1], bool)
        self.support_[kept] = True
        return self

    def _validated(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The data after scikit-learn's checks, which also note the number and the names of the features."""
        X, y = paired(X=checks.masks_as_nan(X), y=checks.masks_as_nan(y))
        omit = checks.one_of("nan_policy", self.nan_policy, ("raise", "omit")) == "omit"
        accepted = {"accept_sparse": "csc", "ensure_min_samples": 3, "ensure_all_finite": "allow-nan" if omit else True}
        if omit and y is not None and any(map(is_missing, as_labels(y).ravel().tolist())):
            return validate_data(self, X, **accepted), y  # scikit-learn refuses gaps in y, so the screening checks it
        X, values = validate_data(self, X, y, **accepted)
        return X, values if is_ordered(as_column(y)) is None else y  # categories say something of the task

    def _search(self, X: Any, y: Any, method: str, k: int | None, options: dict[str, Any]) -> Any:
        """The columns that a forward selection keeps."""
        if foreign := self._given("fdr", "adjust", "resamples", "sd", "neighbors"):
            raise ValueError(f"{method!r} takes no {next(iter(foreign))}")
        if self.nan_policy == "omit":
            raise ValueError(f"{method!r} takes all features on the same rows, and cannot omit missing values")
        level: dict[str, Any] = {} if self.fwer is None else {"alpha": self.fwer}
        self.result_ = found = forward_select(X, y, method, max_features=k, **level, **options)
        self.scores_ = np.zeros(X.shape[1])
        self.scores_[found.order] = found.score
        return found.order if k else found.selected

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = self.index != "relief"
        tags.input_tags.allow_nan = self.nan_policy == "omit"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
