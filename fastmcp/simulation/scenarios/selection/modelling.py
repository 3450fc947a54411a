"""What the scenarios that fit a family of models share: their data, and the scoring of a block of replicates."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.checks import Floats
from fastmcp._core.pieces import slices
from fastmcp._core.registry import overrides
from fastmcp._core.threads import cached_property
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.frames import is_frame
from fastmcp.data.resampling import KFold
from fastmcp.data.tasks import REGRESSION
from fastmcp.models.column_tree import ColumnTree
from fastmcp.models.family import Family, LeastSquares, for_inputs, least_squares_of, lent_to
from fastmcp.models.polynomial import Polynomial
from fastmcp.models.subsets import Subsets
from fastmcp.selection.evaluation import Experiment, LossLike
from fastmcp.selection.scores import Scores
from fastmcp.selection.stacks import Tables, can_stack, score_stack, squares_left_out
from fastmcp.simulation.engine import batches
from fastmcp.simulation.engine.attempts import blaming
from fastmcp.simulation.engine.description import is_plain
from fastmcp.simulation.engine.scenario import Scenario, label_of
from fastmcp.simulation.engine.tally import PairwiseSum, Tally
from fastmcp.simulation.scenarios.draws.errors import ErrorDistribution, ErrorsLike
from fastmcp.simulation.scenarios.selection.derived import Derived, derived
from fastmcp.simulation.scenarios.selection.regression import FixedDesign, Regression, UniformInputs
from fastmcp.simulation.scenarios.selection.samples import Drawn, Generated, Replicate, first_drawn, keys_of, parts_of

MOST_POINTS = 10**7
VALUES_A_ROW = 2  # of a generator's data, whose inputs cannot be counted before they are drawn


@dataclass(frozen=True, eq=False)
class Sample:
    """Consecutive replicates that are scored in one call: a stack of data sets, or one of any kind."""

    drawn: Drawn
    key: int  # the scenario's
    experiment: Experiment
    is_stack: bool

    @cached_property
    def keys(self) -> seeds.Keys:
        return keys_of(self.key, self.drawn.replicates)

    @cached_property
    def data(self) -> Dataset:
        """A stack's data sets lie end to end."""
        X, y = self.drawn.X, self.drawn.y
        whole = (X.reshape(-1, *X.shape[2:]), y.reshape(-1)) if self.is_stack else (X[0], y[0])
        return self.experiment.family.read(*whole, self.experiment.task)

    def tables(self, means_only: bool = False) -> Tables:
        if self.is_stack:
            return score_stack(self.experiment, self.data, self.keys, means_only)
        return self._alone

    @cached_property
    def _alone(self) -> Tables:
        with blaming(self.drawn.replicates.start):
            return Tables(self.experiment.score(self.data, int(self.keys[0]), 1)._evidence())


@dataclass(frozen=True, kw_only=True)
class ModellingScenario(Scenario):
    """Each replicate draws a data set for a family of models. `SelectionScenario` describes the arguments."""

    n: int | None = None
    family: Family
    truth: Any = None
    x_range: Any = (-1.0, 1.0)
    design: Any = None
    coefficients: Any = None
    sd: float = 1.0
    errors: ErrorsLike = "normal"
    generator: Callable[..., tuple[Any, Any]] | None = None
    cv: Any = None
    loss: LossLike = None
    task: str | None = None
    _source: Regression | Generated = field(init=False, repr=False, compare=False)
    _experiment: Experiment = field(init=False, repr=False, compare=False)
    _least_squares: LeastSquares | None = field(init=False, repr=False, compare=False)
    _stacks: bool = field(init=False, repr=False, compare=False)  # whether data sets can be scored end to end
    _columns: int = field(init=False, repr=False, compare=False)
    _split_count: int = field(init=False, repr=False, compare=False)
    _fitted_rows: int = field(init=False, repr=False, compare=False)  # in all the training sets of a replicate

    @abstractmethod
    def _measure(self, key: int, replicates: range, samples: list[Sample]) -> Tally:
        """The samples hold the replicates, in order."""

    @property
    @abstractmethod
    def _batched(self) -> list[Any]:
        """The batched functions that read the scores."""

    def _refuse_unused(self, names: tuple[str, ...], source: str) -> None:
        for name in names:
            given, default = getattr(self, name), getattr(type(self), name)
            if given is not default and (default is None or not np.array_equal(given, default)):
                raise ValueError(f"{name} does not apply to a scenario with {source}")

    def _read_source(self) -> None:
        if sum(each is not None for each in (self.truth, self.coefficients, self.generator)) != 1:
            raise ValueError("give either truth or generator, or else a design with its coefficients")
        source: Regression | Generated
        if self.generator is not None:
            self._refuse_unused(("x_range", "design", "sd", "errors"), "a generator")
            source = Generated(self.generator, checks.count("n", self.n, 2, MOST_POINTS), VALUES_A_ROW)
        else:
            source = self._read_regression()
            source.distribution.warn_unless_standard(source.n)
        follows = self.design is not None and (self.n is None or isinstance(self.n, Derived))
        vars(self).update(n=derived(source.n) if follows else source.n, _source=source)

    def _read_regression(self) -> Regression:
        if self.task not in (None, REGRESSION):
            raise ValueError(f"a truth is a regression function; for task={self.task!r} give a generator")
        noise = checks.non_negative("sd", self.sd), ErrorDistribution.read(self.errors)
        checks.scenario_floats("sd", self.sd)
        if self.design is None:
            if self.truth is None:
                raise ValueError("coefficients weigh the columns of a design, so give that too")
            return UniformInputs.read(checks.count("n", self.n, 2, MOST_POINTS), self.truth, self.x_range, *noise)
        self._refuse_unused(("x_range",), "a design")
        design = FixedDesign.read(self.design, self.coefficients, self.truth, *noise)
        checks.count("the number of rows in the design", design.n, 2, MOST_POINTS)
        if self.n not in (None, design.n) and not isinstance(self.n, Derived):
            raise ValueError(f"n is {self.n}, but the design has {design.n} rows; leave n out")
        return design

    def _rehearse(self, resamples: bool = True) -> tuple[Dataset, Scores | None]:
        """Set up the experiment on one data set, so that an impossible one is refused before any work.

        Returns that data set and, unless nothing is resampled, random scores in the form of its own.
        """
        X, y = first_drawn(self._source.replay)
        task = self.task if isinstance(self._source, Generated) else REGRESSION
        experiment = Experiment.plan(for_inputs(self.family, X), y, self.cv, self.loss, task)
        if isinstance(self.family, Subsets):
            vars(self)["family"] = experiment.family  # which has its labels
        experiment = replace(experiment, family=experiment.family._for_studies())
        data = experiment.family.read(X, y, experiment.task)
        least_squares = least_squares_of(experiment.family, data)
        # A family may pick a frame's columns by name, unless it is known to read them as numbers.
        in_arrays = not is_frame(X) or least_squares is not None
        vars(self).update(
            _experiment=experiment,
            _least_squares=least_squares,
            _stacks=in_arrays and can_stack(experiment),
            _columns=int(np.prod(getattr(X, "shape", ())[1:])),
            _split_count=1,
            _fitted_rows=len(data.y),
        )
        if not resamples:
            return data, None
        splits: Splits = experiment.cv.splits(data, seeds.child(0, 0))
        experiment.family.check(lent_to(experiment.family, data), int(splits.train_sizes.min()))
        vars(self).update(_split_count=len(splits.test), _fitted_rows=int(splits.train_sizes.sum()))
        shape = len(self._labels), experiment.cv.repeats, len(splits.test) // experiment.cv.repeats
        return data, experiment.scores(np.random.default_rng(0).random(shape), np.zeros(shape, np.uint8), splits)

    @property
    def _labels(self) -> tuple[Any, ...]:
        return self._experiment.family.labels

    def conditions(self) -> dict[str, Any]:
        return self._source.conditions()

    def _given(self) -> dict[str, Any]:
        source = self._source
        given = super()._given() | {"n": source.n, "cv": self._experiment.cv}
        given["errors"] = source.distribution.given if isinstance(source, Regression) else None
        if isinstance(source, FixedDesign):
            return given | {"x_range": None, "design": source.X, "coefficients": source.coefficients}
        return {name: value for name, value in given.items() if name not in ("design", "coefficients")}

    def _settings(self) -> dict[str, Any]:
        design = {"cv": repr(self._experiment.cv)[:60], "loss": self._experiment.loss.name}
        fit_in_a_cell = len(self._labels) <= 1000 and len(str(self._labels)) < 10**4
        models = self._labels if fit_in_a_cell else len(self._labels)
        return self._functions() | {"family": type(self.family).__name__, "models": models} | design

    def _functions(self) -> dict[str, str]:
        """The names of the functions that make the data, with a partial's arguments, which the conditions lack."""
        if isinstance(self._source, Generated):
            return {"generator": label_of(self.generator, "generator")}
        truth = {"truth": label_of(self.truth, "function")} if isinstance(self.truth, partial) else {}
        return truth | {"errors": self._source.distribution.heading}

    @property
    def _may_be_slow(self) -> bool:
        return not is_plain(self._code() | {"truth": None})  # the truth is called once for a block

    @property
    def _leaves_one_out_at_once(self) -> bool:
        return self._stacks and self._least_squares is not None and squares_left_out(self._experiment) is not None

    def seconds_each(self) -> float:
        n, models, family = self._source.n, len(self._labels), self._experiment.family
        fixed = 5e-6 + 1e-8 * n * (3 + self._columns) if self._stacks else 1e-3
        if self._leaves_one_out_at_once:
            return fixed + 1e-8 * n * models
        if isinstance(self._least_squares, ColumnTree):
            return fixed + self._split_count * (self._least_squares.seconds_a_split(n) + 2e-8 * models)
        in_one_kernel = isinstance(family, Polynomial) and self._columns == 1 and not overrides(family, "fit", "score")
        per_row = 5e-6
        if in_one_kernel:
            per_row = 6e-10 if isinstance(self._experiment.cv, KFold) else 1e-9
        return fixed + per_row * models * self._fitted_rows

    def _bytes_each(self) -> float:
        listed = 0 if self._leaves_one_out_at_once else self._fitted_rows
        return (84.0 + 16 * self._columns) * self._source.n + 12.0 * listed

    def _block_seconds(self) -> float:
        return 0.04 if self._stacks else super()._block_seconds()

    def _batch_for(self, function: Any) -> int:
        """The largest batch of a function that reads the scores."""
        return batches.largest_batch(function, len(self._labels) * self._split_count + self._source.n * self._columns)

    @cached_property
    def _at_once(self) -> int:
        """The replicates that are measured together."""
        return max([self._block_size(), *map(self._batch_for, self._batched)])

    def _largest_batch(self) -> int | None:
        drawn = self._source.largest_batch()
        return max(drawn or 1, self._at_once) if drawn or self._batched else None

    def replay(self, key: int, replicate: int) -> Replicate:
        X, y = self._source.replay(key, replicate)
        flat = isinstance(self._source, UniformInputs) and isinstance(self.family, Polynomial) and X.shape[1] == 1
        return Replicate(X[:, 0] if flat else X, y, seeds.child(key, replicate))

    def run(self, key: int, replicates: range) -> Tally:
        drawn = self._source.draw(key, replicates)
        # Data sets of several forms are measured one by one, since their tables need not even have one shape.
        at_once = self._at_once if self._batched or (self._stacks and len(drawn) == 1) else 1
        pieces = (replicates[piece] for piece in slices(len(replicates), at_once))
        return PairwiseSum(self._measure(key, some, list(self._samples(key, drawn, some))) for some in pieces).total()

    def _samples(self, key: int, drawn: list[Drawn], replicates: range) -> Iterator[Sample]:
        source = self._source
        for part in parts_of(drawn, replicates):
            if self._stacks and part.in_arrays:
                yield Sample(part, key, self._experiment, is_stack=True)
                continue
            for one in part.singly():
                if isinstance(source, FixedDesign):  # with its names, and as a copy that a fit may change
                    one = one._replace(X=[source.inputs()])
                yield Sample(one, key, self._experiment, is_stack=False)

    def _traced(self, key: int, replicate: int) -> tuple[Sample, dict[str, Any]]:
        """One replicate for `_trace`, with its data."""
        one = range(replicate, replicate + 1)
        (sample,) = self._samples(key, self._source.draw(key, one), one)
        return sample, {"data": list(self.replay(key, replicate)[:2])}


def traced_scores(tables: Tables) -> list[Floats]:
    """The mean scores of the first table, as an array for each model."""
    return list(tables.evidence.means[0, :, None])
