"""The size and the power of the tests that compare models by their resampled scores."""

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmcp._core import checks
from fastmcp._core.checks import Flags
from fastmcp._core.marks import is_batched
from fastmcp._core.registry import is_built_in
from fastmcp.assessment.five_by_two import five_by_two_tests
from fastmcp.comparison.procedure import PROCEDURES, Procedure, read_procedure
from fastmcp.comparison.result import Comparison
from fastmcp.data.layout import Layout
from fastmcp.inference.hypotheses import all_pairs
from fastmcp.inference.pvalues import adjust
from fastmcp.models.subsets import Subsets
from fastmcp.selection.scores import Scores
from fastmcp.selection.stacks import Tables
from fastmcp.simulation.engine.attempts import Attempts, MalformedResult
from fastmcp.simulation.engine.scenario import SCENARIOS, by_name
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.scenarios.power.answers import in_order, is_pandas_frame, warn_if_decisions
from fastmcp.simulation.scenarios.power.methods import is_function, name_of
from fastmcp.simulation.scenarios.selection.modelling import ModellingScenario, Sample, traced_scores
from fastmcp.simulation.scenarios.selection.score_readers import Reading, for_batched

MOST_MODELS = 256
_FIVE_BY_TWO = {"5x2cv-t": "t", "5x2cv-f": "f"}


@SCENARIOS.add
@dataclass(frozen=True, kw_only=True)
class ModelComparisonScenario(ModellingScenario):
    """Each replicate draws a data set, scores the family, and lets every method test its models against each other.

    The measure `reject` counts a replicate if any pair is declared different. With `equal`, `fwer` counts it if an
    equal pair is, and `power` is the proportion of the other pairs that are.

    Parameters
    ----------
    n, truth, x_range, design, coefficients, sd, errors, generator
        The data, as in `SelectionScenario`.
    family, cv, loss, task
        The models and how they are scored, as in `evaluate`.
    methods
        A sequence, or a mapping from names. A method is one of `compare` that tests all pairs, such as "corrected-t"
        or the paper's "bonferroni"; "5x2cv-t" or "5x2cv-f", which read the first five repeats of two folds; a function
        from the Scores to a Comparison or a boolean matrix; or a batched one from many tables to the p-values or the
        decisions of all pairs.
    alpha
        The level. A plain function sets its own.
    equal
        Which models are equally good in truth: True for all, False for none, or a list of groups of labels.

    Examples
    --------
    >>> import fastmcp as fm
    >>> two_lines = fm.ModelComparisonScenario(
    ...     truth=lambda X: X[:, 0] + X[:, 1], x_range=[(-2, 2)] * 2, n=160, family=fm.Subsets([[0], [1]]),
    ...     methods=["bonferroni", "corrected-t"], alpha=0.1, equal=True,
    ... )
    >>> fm.simulate(two_lines, replicates=4000, rng=0).to_frame().fwer.round(1).tolist()
    [0.9, 0.1]
    """

    kind = "model-comparison"
    row_heading, item_heading = "method", "pair"
    measures = "reject", "fwer", "power"
    _picks_heading = "rejected"
    _error_measures = ("fwer",)

    methods: Any = ("corrected-t",)
    alpha: float = 0.05
    equal: Any = None
    _methods: dict[str, Any] = field(init=False, repr=False, compare=False)
    _nulls: Flags | None = field(init=False, repr=False, compare=False)  # for each pair

    def __post_init__(self) -> None:
        methods = by_name("methods", self.methods, name_of)
        vars(self).update(
            alpha=checks.level("alpha", self.alpha),
            methods=methods,
            _methods={name: _read_method(method) for name, method in methods.items()},
        )
        self._read_source()
        _, stand_in = self._rehearse()
        assert stand_in
        checks.count("the number of models to compare", len(self._labels), 2, MOST_MODELS)
        for method in self._methods.values():
            if isinstance(method, str) or is_built_in(type(method)):
                self._of_tables(method, Tables(stand_in._evidence()))  # raises if the design cannot feed it
        vars(self)["_nulls"] = self._read_equal()

    def _read_equal(self) -> Flags | None:
        """Whether each pair is equal in truth. Groups that share a model are merged."""
        first, second = all_pairs(len(self._labels))
        if self.equal is None:
            return None
        if np.isscalar(self.equal):
            hint = "it can also be a list of groups such as [[3, 4]]"
            return np.full(len(first), checks.flag("equal", self.equal, hint=hint))
        family, groups = self._experiment.family, np.arange(len(self._labels))
        try:
            listed = [list(group) for group in self.equal]
        except TypeError:
            raise ValueError(
                f"equal must be True, False or a list of groups such as [[3, 4]], not {self.equal!r}"
            ) from None
        if isinstance(family, Subsets):
            listed = [[family._label_of("each label in equal", each) for each in labels] for labels in listed]
        for labels in listed:
            if unknown := [label for label in labels if label not in self._labels]:
                raise ValueError(f"equal names {unknown[0]!r}, which is not among the family's {self._labels}")
            own = groups[[self._labels.index(label) for label in labels]]
            groups[np.isin(groups, own)] = own.min(initial=len(groups))
        nulls: Flags = groups[first] == groups[second]
        return nulls

    @property
    def _batched(self) -> list[Any]:
        return list(filter(is_batched, self._methods.values()))

    @property
    def rows(self) -> tuple[str, ...]:
        return tuple(self._methods)

    @property
    def items(self) -> tuple[tuple[Hashable, Hashable], ...]:
        return tuple(itertools.combinations(self._labels, 2))

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"alpha": self.alpha}

    def _given(self) -> dict[str, Any]:
        return super()._given() | {"methods": list(self._methods.items())}

    def _trace(self, key: int, replicate: int) -> dict[str, Any]:
        sample, trace = self._traced(key, replicate)
        tables = sample.tables()
        rejected = self._decide(key, tables, Attempts(sample.drawn.replicates, len(self._methods)))[0]
        outputs = {f"outputs of {name}": [own] for name, own in zip(self._methods, rejected, strict=True)}
        return trace | {"scores": traced_scores(tables)} | outputs

    def seconds_each(self) -> float:
        return super().seconds_each() + 1e-8 * len(self._labels) ** 2 * self._split_count

    def _measure(self, key: int, replicates: range, samples: list[Sample]) -> Tally:
        attempts = Attempts(replicates, len(self._methods))
        rejected = self._decide(key, Tables.joined([each.tables() for each in samples]), attempts)
        values = np.full((len(replicates), len(self.measures), len(self._methods)), np.nan)
        values[:, 0] = rejected.any(axis=2)
        if self._nulls is not None:
            values[:, 1] = rejected[:, :, self._nulls].any(axis=2)
            if not self._nulls.all():
                values[:, 2] = rejected[:, :, ~self._nulls].mean(axis=2)
        return Tally.of(values, rejected, attempts=attempts)

    def _decide(self, key: int, tables: Tables, attempts: Attempts) -> Flags:
        """The rejections, (replicates, methods, pairs)."""
        rejected = np.zeros((len(tables), len(self._methods), math.comb(len(self._labels), 2)), bool)
        for row, method in enumerate(self._methods.values()):
            for at, decisions in self._apply(method, key, Reading(tables, attempts.replicates, row, attempts)):
                rejected[at, row] = decisions
        return rejected

    def _apply(self, method: Any, key: int, reading: Reading) -> Iterable[tuple[Any, Flags]]:
        def of_batch(tables: Tables, batch: range) -> Flags:
            given = for_batched(_complete(tables), key, batch, self.alpha)._for(method)
            return _read_decisions(method(given), tables, self.alpha)

        if isinstance(method, str | Procedure):
            return reading.together(lambda tables, _: self._of_tables(method, _complete(tables)))
        if is_batched(method):
            return reading.together(of_batch, self._batch_for(method))
        return reading.singly(lambda scores: _read_matrix(method(scores), scores))

    def _of_tables(self, method: str | Procedure, tables: Tables) -> Flags:
        first, second = all_pairs(len(self._labels))
        if isinstance(method, str):
            evidence = tables.evidence
            _, _, repeats, folds = evidence.values.shape
            if folds != 2 or repeats < 5 or not math.isclose(evidence.n_train or 0, evidence.n_test or 0):
                raise ValueError(f"{method} needs at least 5 repeats of 2 folds, as in cv=KFold(2, 5)")
            pvalues = five_by_two_tests(evidence.values[:, :, :5], _FIVE_BY_TWO[method])[1]
            return adjust(pvalues, "holm", axis=1) <= self.alpha
        rejected = np.empty((len(tables), len(first)), bool)
        for members, evidence in tables.alike(method._needs_splits or not is_built_in(type(method))):
            rejected[members] = evidence.comparison(method, self.alpha).reject[:, first, second]
        return rejected


def _read_method(method: Any) -> Any:
    """A name of a 5x2cv test, a Procedure, or a function."""
    if (isinstance(method, str) and method in _FIVE_BY_TWO) or is_function(method):
        return method
    options: dict[str, Any] = dict(method) if isinstance(method, Mapping) else {"method": method}
    if isinstance(name := options.pop("method", ""), str):
        checks.one_of("method", name, [*PROCEDURES, *_FIVE_BY_TWO])
    procedure = read_procedure(name, **options)
    if not procedure._tests_all_pairs:
        raise ValueError(f"a method must test all pairs of models, which {procedure._name} does not")
    if procedure._resampling(Layout.of_design((0, 1), np.full((1, 2), 2.0))):
        raise ValueError("max-t can be studied only in a PowerScenario, which gives each replicate its own resamples")
    return procedure


def _complete(tables: Tables) -> Tables:
    if np.isnan(tables.evidence.means).any():
        raise ValueError("these scores cannot be compared, because a model failed on some split")
    return tables


def _read_matrix(result: Any, scores: Scores) -> Flags:
    """The decision on each pair, from a plain function's result."""
    k = len(scores.labels)
    matrix = _unmasked(getattr(result, "reject", result))
    if matrix.shape != (k, k) or matrix.dtype != bool:
        raise MalformedResult(
            f"a method must return a Comparison or a boolean matrix shaped {(k, k)}, "
            f"not {matrix.dtype} shaped {matrix.shape}"
        )
    if isinstance(result, Comparison):
        matrix = in_order(matrix, result.labels, result.labels, scores.labels)
    elif is_pandas_frame(result):
        matrix = in_order(matrix, result.index, result.columns, scores.labels)
    either: Flags = (matrix | matrix.T)[all_pairs(k)]
    return either


def _read_decisions(result: Any, tables: Tables, alpha: float) -> Flags:
    """The decision on each pair in each table, from a batched function's p-values or booleans."""
    shape = len(tables), math.comb(len(tables.evidence.labels), 2)
    answers = _unmasked(result)
    answers = answers[:, None] if answers.ndim == 1 and shape[1] == 1 else answers
    if answers.shape != shape or answers.dtype.kind not in "bf" or (answers < 0).any() or (answers > 1).any():
        raise MalformedResult(
            f"a batched method must return p-values or booleans shaped {shape}, for the tables and the pairs, "
            f"not {answers!r:.80}"
        )
    if answers.dtype == bool:
        return answers
    warn_if_decisions(answers)
    return answers <= alpha


def _unmasked(result: Any) -> NDArray[Any]:
    """A pair that is masked is not tested, and so is not rejected."""
    if isinstance(result, np.ma.MaskedArray) and result.dtype.kind in "bf":
        return result.filled(False if result.dtype == bool else np.nan)
    return np.asarray(result)
