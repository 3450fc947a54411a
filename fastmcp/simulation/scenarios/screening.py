"""A scenario that measures the error rates and the power of screening."""

import contextlib
import copy
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from fastmcp._core import checks, memory, seeds
from fastmcp._core.checks import Flags
from fastmcp._core.interrupts import check_stop
from fastmcp._core.threads import cached_property
from fastmcp.features.decision import Decision, decide
from fastmcp.features.rates import RATE_OF
from fastmcp.features.side_by_side import fits_side_by_side, rate_of, screen_side_by_side
from fastmcp.simulation.engine.attempts import Attempts, MalformedResult
from fastmcp.simulation.engine.generators import replicate_normals
from fastmcp.simulation.engine.scenario import SCENARIOS, Scenario, by_name, label_of, warn_of_unused
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.scenarios.selection.samples import Drawn, Generated, Replicate, first_drawn, parts_of

MOST_VALUES = 10**8  # rows x features
_SET_BY_THE_STUDY = "X", "y", "rng", "n_jobs"


@SCENARIOS.add
@dataclass(frozen=True, kw_only=True)
class ScreeningScenario(Scenario):
    """Each replicate draws `n` rows of `features` columns, the first `relevant` of which matter, and screens them.

    The measures are `fdr`, `fwer` (any distracter is selected), and the proportions selected of the distracters,
    `fpr`, and of the relevant features, `power`.

    Parameters
    ----------
    n, features
        The numbers of rows and of columns.
    relevant
        How many of the columns matter. They come first.
    effect, correlation
        The rows alternate between two classes. Within a class the features are standard normal, with this
        correlation between any two, and the relevant ones' means differ by `effect`.
    generator
        In place of those, a function of (rng, n) that returns X and y, or a batched one of (rng, count, n).
    methods
        A sequence, or a mapping from names. A method is an index, or a dict of arguments of `screen`.
    fdr, fwer
        The level of each method that sets none: `fwer` if that is given, and otherwise `fdr`. A method whose `adjust`
        is for the other rate holds that one, at the same level.

    Examples
    --------
    >>> import fastmcp as fm
    >>> scenario = fm.ScreeningScenario(n=40, features=100, relevant=10, effect=1.5, methods=["t"], fdr=0.1)
    >>> print(fm.simulate(scenario, replicates=500, rng=0).to_frame().fdr.round(1)[0])
    0.1
    """

    kind = "screening"
    row_heading, item_heading = "method", "feature"
    measures = "fdr", "fwer", "fpr", "power"
    _picks_heading = "selected"
    _error_measures = measures[:3]

    n: int
    features: int
    relevant: int
    effect: float = 1.0
    correlation: float = 0.0
    generator: Callable[..., tuple[Any, Any]] | None = None
    methods: Any = ("t",)
    fdr: float = 0.05
    fwer: float | None = None
    _methods: dict[str, dict[str, Any]] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        features = checks.count("features", self.features)
        vars(self).update(
            n=checks.count("n", self.n, 4),
            features=features,
            relevant=checks.count("relevant", self.relevant, 0, features),
            effect=checks.non_negative("effect", self.effect),
            correlation=checks.non_negative("correlation", self.correlation),
            fdr=checks.level("fdr", self.fdr),
            fwer=None if self.fwer is None else checks.level("fwer", self.fwer),
        )
        if self.fwer is not None and self.fdr != ScreeningScenario.fdr:
            raise ValueError("give fdr or fwer, not both; a method can set a level of its own")
        checks.count("n x features", self.n * features, most=MOST_VALUES)
        memory.require("one replicate", self._bytes_each())
        if self.correlation >= 1:
            raise ValueError(f"correlation must be under 1, not {self.correlation!r}")
        methods = by_name("methods", self.methods, _name_of)
        vars(self)["_methods"] = {name: self._arguments(method) for name, method in methods.items()}
        if self.generator:
            warn_of_unused(self, ["effect", "correlation"], "on the data of a generator")
        if all(isinstance(method, Mapping) and {"fdr", "fwer"} & method.keys() for method in methods.values()):
            warn_of_unused(self, ["fdr", "fwer"], "where every method sets its own level")
        self._rehearse()

    def _arguments(self, method: Any) -> dict[str, Any]:
        """The arguments of `screen` for a method, with the scenario's level unless it has its own."""
        given = dict(method) if isinstance(method, Mapping) else {"index": method}
        if reserved := [name for name in _SET_BY_THE_STUDY if name in given]:
            raise ValueError(f"a method cannot set {reserved[0]}, which the study does")
        if "fwer" in given or "fdr" in given:
            return given
        default_rate = "fdr" if self.fwer is None else "fwer"
        rate = RATE_OF.get(str(given.get("adjust")), default_rate)
        return {rate: self._level, **given}

    @property
    def _level(self) -> float:
        return self.fdr if self.fwer is None else self.fwer

    @property
    def rows(self) -> tuple[str, ...]:
        return tuple(self._methods)

    @property
    def items(self) -> tuple[int, ...]:
        return tuple(range(self.features))

    def conditions(self) -> dict[str, Any]:
        shape = {"n": self.n, "features": self.features, "relevant": self.relevant}
        if self.generator:
            return {"generator": getattr(self.generator, "__name__", "generator"), **shape}
        return {**shape, "effect": self.effect, "correlation": self.correlation}

    def _settings(self) -> dict[str, Any]:
        generator = {"generator": label_of(self.generator, "generator")} if self.generator else {}
        return generator | {"level": self._level} | ({} if self.fwer is None else {"control": "fwer"})

    def _trace(self, key: int, replicate: int) -> dict[str, Any]:
        X, y, rng = self.replay(key, replicate)
        trace = {"data": [X, y]}
        for name, method in self._methods.items():
            trace[f"outputs of {name}"] = []
            with contextlib.suppress(Exception):  # the study raises it or counts it
                found = _screen(X, y, rng, method)
                adjusted = [found.adjusted_pvalue] if "adjust" in method else []
                trace[f"outputs of {name}"] = [found.score, found.pvalue, *adjusted]
        return trace

    def _given(self) -> dict[str, Any]:
        return super()._given() | {"methods": list(self._methods.items())}

    def seconds_each(self) -> float:
        columns = sum(self.features + (method.get("probes") or 0) for method in self._methods.values())
        permutations = sum(rate_of(method).resamples for method in self._methods.values())
        permuting = 2e-11 * self.n * (self.features + 200) * permutations
        if self._stacks and not self.generator:
            return 5e-6 + 5e-9 * self.n * columns + permuting
        return (3e-5 if self._stacks else 3e-4 * len(self._methods)) + 1e-8 * self.n * columns + permuting

    def _bytes_each(self) -> float:
        return 10.0 * self.n * self.features

    def _block_seconds(self) -> float:
        return 0.02 if self._stacks else super()._block_seconds()

    @cached_property
    def _stacks(self) -> bool:
        """Whether every method can screen a block's data sets in one call."""
        return all(map(fits_side_by_side, self._methods.values()))

    @cached_property
    def _generated(self) -> Generated | None:
        if self.generator is None:
            return None
        return Generated(self.generator, self.n, self.features, side_by_side=True)

    def _largest_batch(self) -> int | None:
        drawn = self._generated and self._generated.largest_batch()
        return max(drawn, self._block_size()) if drawn else None

    def _draw(self, key: int, replicates: range) -> list[Drawn]:
        if self._generated:
            return self._generated.draw(key, replicates)
        X = replicate_normals(key, replicates, self.n, self.features, self.correlation)
        X[:, 1::2, : self.relevant] += self.effect
        return [Drawn(replicates, X, np.tile(np.arange(self.n) % 2, (len(X), 1)))]

    def replay(self, key: int, replicate: int) -> Replicate:
        (drawn,) = self._draw(key, range(replicate, replicate + 1))
        return Replicate(drawn.X[0], drawn.y[0].copy() if drawn.in_arrays else drawn.y[0], seeds.child(key, replicate))

    def _rehearse(self) -> None:
        """Screens one data set, to refuse an impossible study early. An error inside a user's index is passed over."""
        drawn = first_drawn(self.replay)
        for method in self._methods.values():
            try:
                self._of_all_features(_screen(drawn.X, drawn.y, drawn.rng, method).selected)
            except Exception as error:
                if not (callable(method.get("index")) and _passed_through_users_code(error)):
                    raise

    def _of_all_features(self, selected: Flags) -> Flags:
        if selected.shape[-1] != self.features:
            raise MalformedResult(f"the generator gave {selected.shape[-1]} features, not {self.features}")
        return selected

    def _select(self, method: dict[str, Any], key: int, drawn: list[Drawn], replicates: range) -> Flags:
        """Whether a method selects each feature, (replicates, features)."""
        masks = []
        for part in parts_of(drawn, replicates):
            if fits_side_by_side(method) and part.in_arrays and part.X.ndim == 3 and part.X.dtype.kind in "biuf":
                keys = [seeds.child(key, at) for at in part.replicates] if rate_of(method).resamples else []
                masks.append(self._of_all_features(screen_side_by_side(part.X, part.y, method, keys)))
                continue
            for replicate, X, y in zip(*part, strict=True):
                check_stop()
                own = copy.deepcopy((X, y)) if callable(method.get("index")) else (X, y)  # it may change them
                found = _screen(*own, seeds.child(key, replicate), method)
                masks.append(self._of_all_features(found.selected[None]))
        return np.concatenate(masks)

    def run(self, key: int, replicates: range) -> Tally:
        drawn, attempts = self._draw(key, replicates), Attempts(replicates, len(self._methods))
        selected = np.zeros((len(replicates), len(self._methods), self.features), bool)
        for row, method in enumerate(self._methods.values()):
            parts = [replicates] if fits_side_by_side(method) else [range(at, at + 1) for at in replicates]
            for at, masks in attempts.batches(row, partial(self._select, method, key, drawn), parts):
                selected[at, row] = masks
        true, false = selected[:, :, : self.relevant].sum(2), selected[:, :, self.relevant :].sum(2)
        with np.errstate(invalid="ignore"):  # a proportion of no features is undefined
            proportions = false / (self.features - self.relevant), true / self.relevant
        values = np.stack([false / np.maximum(true + false, 1), false > 0, *proportions], axis=1)
        return Tally.of(values, selected, attempts=attempts)


def _screen(X: Any, y: Any, rng: int, method: Mapping[str, Any]) -> Decision:
    return decide(X, y, rng=rng, n_jobs=1, **method)


def _passed_through_users_code(error: Exception) -> bool:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    return not all(module.startswith("fastmcp.") for module in modules)


def _name_of(method: Any) -> str:
    if isinstance(method, Mapping):
        return " ".join(_name_of(value) if name == "index" else f"{name}={value}" for name, value in method.items())
    return str(getattr(method, "__name__", method))
