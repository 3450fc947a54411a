"""A scenario that measures the error rates and the power of screening."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fastmcp._core import checks, memory, seeds
from fastmcp._core.checks import Flags
from fastmcp._core.threads import cached_property
from fastmcp.data.tasks import CLASSIFICATION
from fastmcp.features.indices import IndexSpec, read_problem
from fastmcp.features.screening import read_level, screen
from fastmcp.inference.pvalues import adjust
from fastmcp.simulation.engine.attempts import blaming
from fastmcp.simulation.engine.scenario import SCENARIOS, Scenario, by_name, label_of, warn_of_unused
from fastmcp.simulation.engine.tally import Tally

MOST_VALUES = 10**8  # rows x features
_SET_BY_THE_STUDY = "X", "y", "rng", "n_jobs"


class Replicate(NamedTuple):
    """`screen(X, y, rng=rng, ...)` repeats what the study did."""

    X: Any
    y: Any
    rng: int


@SCENARIOS.add
@dataclass(frozen=True, kw_only=True)
class ScreeningScenario(Scenario):
    """Each replicate draws `n` rows of `features` columns, the first `relevant` of which matter, and screens them.

    Parameters
    ----------
    effect, correlation
        The rows alternate between two classes. Within a class the features are standard normal, with this
        correlation between any two, and the relevant ones' means differ by `effect`.
    generator
        In place of those, a function of (rng, n) that returns X and y.
    methods
        A sequence, or a mapping from names. A method is an index, or a dict of arguments of `screen`.
    fdr
        The level of each method that sets none.

    The measures are `fdr`, `fwer` (any distracter is selected), and the proportions selected of the distracters,
    `fpr`, and of the relevant features, `power`.

    >>> import fastmcp as fm
    >>> scenario = fm.ScreeningScenario(n=40, features=100, relevant=10, effect=1.5, methods=["t"], fdr=0.1)
    >>> print(fm.simulate(scenario, replicates=500, rng=0).to_frame().fdr.round(1)[0])
    0.1
    """

    kind = "screening"
    row_heading, item_heading = "method", "feature"
    measures = "fdr", "fwer", "fpr", "power"
    _error_measures = measures[:3]

    n: int
    features: int
    relevant: int
    effect: float = 1.0
    correlation: float = 0.0
    generator: Callable[[np.random.Generator, int], tuple[Any, Any]] | None = None
    methods: Any = ("t",)
    fdr: float = 0.05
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
        )
        checks.count("n x features", self.n * features, most=MOST_VALUES)
        memory.require("one replicate", self._bytes_each())
        if self.correlation >= 1:
            raise ValueError(f"correlation must be under 1, not {self.correlation!r}")
        methods = by_name("methods", self.methods, _name_of)
        vars(self)["_methods"] = {name: self._arguments(method) for name, method in methods.items()}
        if self.generator:
            warn_of_unused(self, ["effect", "correlation"], "on the data of a generator")
        if all(isinstance(method, Mapping) and {"fdr", "fwer"} & method.keys() for method in methods.values()):
            warn_of_unused(self, ["fdr"], "where every method sets its own level")
        self._select(self.replay(0, 0))  # so that an impossible study is refused before any work

    def _arguments(self, method: Any) -> dict[str, Any]:
        given = dict(method) if isinstance(method, Mapping) else {"index": method}
        if reserved := [name for name in _SET_BY_THE_STUDY if name in given]:
            raise ValueError(f"a method cannot set {reserved[0]}, which the study does")
        return given if "fwer" in given else {"fdr": self.fdr, **given}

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
        return ({"generator": label_of(self.generator, "generator")} if self.generator else {}) | {"level": self.fdr}

    def _trace(self, key: int, replicate: int) -> dict[str, Any]:
        X, y, rng = self.replay(key, replicate)
        found = {name: screen(X, y, rng=rng, n_jobs=1, **method) for name, method in self._methods.items()}
        return {"data": [X, y]} | {f"outputs of {name}": [each.score, each.pvalue] for name, each in found.items()}

    def _given(self) -> dict[str, Any]:
        return super()._given() | {"methods": list(self._methods.items())}

    def seconds_each(self) -> float:
        columns = sum(self.features + (method.get("probes") or 0) for method in self._methods.values())
        return (3e-5 if self._stacks else 3e-4 * len(self._methods)) + 1e-8 * self.n * columns

    def _bytes_each(self) -> float:
        return 10.0 * self.n * self.features

    def _block_seconds(self) -> float:
        return 0.02 if self._stacks else super()._block_seconds()

    @cached_property
    def _stacks(self) -> bool:
        """Whether replicates can stand side by side: they share y, and each method tests a column on its own."""
        return not self.generator and all(
            method.keys() <= {"index", "fdr", "fwer"}
            and IndexSpec.of(method.get("index"), {}, CLASSIFICATION).kind.has_test
            for method in self._methods.values()
        )

    def replay(self, key: int, replicate: int) -> Replicate:
        rng, own_key = Scenario.rng(key, replicate), seeds.child(key, replicate)
        if self.generator:
            return Replicate(*self.generator(rng, self.n), own_key)
        X, y = rng.normal(0, np.sqrt(1 - self.correlation), (self.n, self.features)), np.arange(self.n) % 2
        X += rng.normal(0, np.sqrt(self.correlation), (self.n, 1))
        X[1::2, : self.relevant] += self.effect
        return Replicate(X, y, own_key)

    def _select(self, drawn: Replicate) -> Flags:
        """(methods, features)."""
        masks = [screen(drawn.X, drawn.y, rng=drawn.rng, n_jobs=1, **each).selected for each in self._methods.values()]
        if len(masks[0]) != self.features:
            raise ValueError(f"the generator gave {len(masks[0])} features, not {self.features}")
        return np.array(masks)

    def _select_stacked(self, drawn: list[Replicate]) -> Flags:
        """(replicates, methods, features)."""
        X, masks = np.hstack([each.X for each in drawn]), []
        for method in self._methods.values():
            control, level = read_level(method.get("fdr"), method.get("fwer"))
            spec, data = read_problem(X, drawn[0].y, method.get("index"), None, {})
            pvalues = spec.on(data, 1).test()[1].reshape(len(drawn), -1)
            masks.append(adjust(pvalues, "bh" if control == "fdr" else "bonferroni") <= level)
        return np.stack(masks, axis=1)

    def run(self, key: int, replicates: range) -> Tally:
        if self._stacks and len(replicates) > 1:
            selected = self._select_stacked([self.replay(key, replicate) for replicate in replicates])
        else:
            selected = np.empty((len(replicates), len(self._methods), self.features), bool)
            for at, replicate in enumerate(replicates):
                with blaming(replicate):
                    selected[at] = self._select(self.replay(key, replicate))
        true, false = selected[:, :, : self.relevant].sum(2), selected[:, :, self.relevant :].sum(2)
        with np.errstate(invalid="ignore"):  # a proportion of no features is undefined
            proportions = false / (self.features - self.relevant), true / self.relevant
        return Tally.of(
            np.stack([false / np.maximum(true + false, 1), false > 0, *proportions], axis=1), selected.sum(0)
        )


def _name_of(method: Any) -> str:
    if isinstance(method, Mapping):
        return " ".join(_name_of(value) if name == "index" else f"{name}={value}" for name, value in method.items())
    return str(getattr(method, "__name__", method))
