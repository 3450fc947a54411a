"""Information criteria: rules that read each model's fit to all the rows, and no resampled scores."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.checks import Floats, Ints
from fastmcp._core.interrupts import check_stop
from fastmcp._core.numerics import norm
from fastmcp._core.registry import is_built_in
from fastmcp._core.seeds import Keys, Purpose
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.losses import LOSSES
from fastmcp.models.coded import coded
from fastmcp.models.family import Family, Status, Statuses, least_squares_of, lent_to, status_of
from fastmcp.models.joined import Families, as_read_by
from fastmcp.selection.evaluation import Experiment
from fastmcp.selection.evidence import Evidence, TooLittleEvidence
from fastmcp.selection.rules import CRITERIA, Rule
from fastmcp.selection.scores import Scores, each_table

_ROUNDING = 128 * 2.0**-52  # of the largest |y|. Smaller residuals count as that, so exact models differ by size alone.


class WholeFits(NamedTuple):
    """Every model on all the rows of some data sets. The arrays are (data sets, models)."""

    rows: int
    rms: Floats  # of the residuals
    coefficients: Floats  # how many the rows determine or, with a ridge, the trace of the hat matrix
    status: Statuses

    @classmethod
    def of(cls, y: Floats, rms: Floats, coefficients: Any, status: Statuses) -> "WholeFits":
        """With residuals at the level of rounding raised to that level. `y` is (data sets, rows)."""
        if not rms.min() > _ROUNDING * max(y.max(), -y.min()):
            rms = np.maximum(rms, np.maximum(_ROUNDING * np.abs(y).max(axis=1, keepdims=True), 5e-324))
        return cls(y.shape[1], rms, coefficients, status)


def fit_whole(family: Family, data: Dataset, keys: Keys, n_jobs: int | None) -> WholeFits:
    """Fit every model to all the rows of each data set. The data sets lie end to end, one for each key."""
    if data.classes is not None:
        raise ValueError("an information criterion needs the likelihood of a regression, but y holds classes")
    if type(family) is Families:  # each member by its fastest algorithm
        members = [fit_whole(each, as_read_by(each, data), keys, n_jobs) for each in family._parts]
        counts, *tables = zip(*members, strict=True)
        return WholeFits(counts[0], *map(np.hstack, tables))
    rows = np.arange(len(data.y)).reshape(len(keys), -1)
    count = rows.shape[1]
    family.check(lent_to(family, data), count - 1)  # a model that interpolates has no variance to estimate
    shape = len(keys), len(family.labels)
    rms, coefficients, status = np.empty(shape), np.empty(shape), np.zeros(shape, np.uint8)
    to_fit = np.ones(shape, bool)
    if known := least_squares_of(*coded(family, data)):
        rms, status = family.score(data, Splits.of(rows, rows), LOSSES["rmse"], keys, n_jobs)
        coefficients[:], to_fit = known.coefficient_counts, status != Status.OK
    for data_set in np.flatnonzero(to_fit.any(axis=1)):
        own = data.take(rows[data_set]) if len(keys) > 1 else data
        for model in np.flatnonzero(to_fit[data_set]).tolist():
            check_stop()
            fit: Any = family.fit(model, lent_to(family, own), seeds.child(int(keys[data_set]), Purpose.REFIT), n_jobs)
            if not (is_built_in(type(fit)) and hasattr(fit, "_fitted_df")):
                raise ValueError(
                    f"an information criterion needs a likelihood with a known number of parameters, which the model "
                    f"{family.labels[model]!r} of {type(family).__name__} lacks. It takes least squares, as in "
                    "Polynomial, Linear or Subsets; for other families, choose by a rule on resampled scores"
                )
            rms[data_set, model] = norm(own.y - fit.predict(own.X))[0] / np.sqrt(count)
            coefficients[data_set, model], status[data_set, model] = fit._fitted_df, status_of(fit)
    return WholeFits.of(data.y.reshape(rows.shape), rms, coefficients, status)


class Criterion(Rule):
    """-2 log L under normal errors, plus a penalty. As in R, the errors' variance counts as a parameter."""

    @abstractmethod
    def _penalty(self, parameters: Floats, rows: int) -> Floats:
        """What is added to -2 log L, or NaN where that is undefined."""

    def __post_init__(self) -> None:
        if (self.method, self.alpha) != (Rule.method, Rule.alpha):
            raise ValueError(f"the {self.name} rule makes no test, so it takes neither method nor alpha")

    def evidence(self, family: Family, fits: WholeFits) -> Evidence:
        """The criterion of each model, as its one score."""
        deviances = fits.rows * (2 * np.log(fits.rms) + np.log(2 * np.pi) + 1)
        values = deviances + self._penalty(fits.coefficients + 1, fits.rows)
        status = fits.status
        if not checks.all_finite(values):
            failed = ~np.isfinite(values)
            values, status = np.where(failed, np.nan, values), np.where(failed, np.uint8(Status.FAILED), status)
        tables = values[:, :, None, None], status[:, :, None, None]
        return Evidence(family.labels, *tables, self.name, False, None, None, family.complexity)

    def require_own(self, scores: Scores | Evidence) -> None:
        """Raise unless the scores are values of this criterion."""
        if scores.loss != self.name or scores.values.shape[-2:] != (1, 1):
            raise self.refusal()

    def refusal(self) -> TooLittleEvidence:
        return TooLittleEvidence(
            f"{self.name} needs each model's likelihood on all the rows, which a table of scores does not "
            f"hold; use select_model(family, X, y, {self.name!r})"
        )

    def choose(self, evidence: Evidence) -> Ints:
        self.require_own(evidence)
        return evidence.best

    def explain(self, evidence: Evidence, choice: int) -> str:
        return f"it has the lowest {self.name}"


@CRITERIA.add
class Akaike(Criterion):
    name = "aic"

    def _penalty(self, parameters: Floats, rows: int) -> Floats:
        return 2 * parameters


@CRITERIA.add
class CorrectedAkaike(Criterion):
    """Hurvich and Tsai's (1989) correction for small samples."""

    name = "aicc"

    def _penalty(self, parameters: Floats, rows: int) -> Floats:
        spare = rows - parameters - 1
        return 2 * parameters * rows / np.where(spare > 0, spare, np.nan)


@CRITERIA.add
class Schwarz(Criterion):
    name = "bic"

    def _penalty(self, parameters: Floats, rows: int) -> Floats:
        penalty: Floats = np.log(rows) * parameters
        return penalty


def criterion_scores(rule: Criterion, experiment: Experiment, data: Dataset, key: int, n_jobs: int | None) -> Scores:
    """What a criterion reads in place of `experiment.score`."""
    if data.groups is not None:
        raise ValueError(f"the {rule.name} rule takes the rows for independent, so it cannot allow for groups")
    fits = fit_whole(experiment.family, data, np.array([key], np.uint64), n_jobs)
    return each_table(rule.evidence(experiment.family, fits))[0]
