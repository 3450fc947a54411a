"""Tests whose hypotheses and adjustment are the caller's to choose."""

from collections.abc import Hashable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from fastmcp._core import checks
from fastmcp._core.registry import is_built_in
from fastmcp._core.seeds import Seed
from fastmcp.comparison.named.wording import Wording, wording_of
from fastmcp.comparison.procedure import Procedure
from fastmcp.data.layout import Layout
from fastmcp.inference.adjustments import read_adjustment
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.hypotheses import ALTERNATIVES, Pairs
from fastmcp.inference.resampling.counting import STEPS_DOWN, Resampling, read_resamples
from fastmcp.inference.resampling.scheme import Scheme
from fastmcp.inference.tests import Tests


def against_control(layout: Layout, control: Hashable, alternative: str) -> Pairs:
    """Each other group against the one with this label, or against the first if it is None."""
    k, position = len(layout.labels), control_position(layout.labels, control)
    return Pairs(k, [(group, position) for group in range(k) if group != position], alternative)


def control_position(labels: tuple[Hashable, ...], control: Hashable) -> int:
    """The place of the control among the labels, which is 0 if it is None."""
    _require_one_label(control)
    if control is not None and control not in labels:
        raise ValueError(f"unknown control {control!r}; the groups are {', '.join(map(repr, labels))}")
    return 0 if control is None else labels.index(control)


def _require_one_label(control: Any) -> None:
    if not isinstance(control, Hashable):
        raise ValueError(f"control must be the label of one group, not a {type(control).__name__}")


def _with_sides(controls: str, alternative: str, others: str) -> str:
    """A report's sentence on the error rate, followed by the alternative if that is one-sided."""
    if alternative == "two-sided":
        return controls
    return f"{controls} The alternative is that a group is {alternative} than {others}.".lstrip()


@dataclass(frozen=True)
class AgainstAControl(Procedure):
    """A procedure that tests each group against a `control`, which is a label, or None for the first group."""

    control: Hashable = None
    alternative: str = "two-sided"

    def hypotheses(self, layout: Layout) -> Pairs:
        return against_control(layout, self.control, self.alternative)

    def _controls(self, layout: Layout) -> str:
        return _with_sides(self.controls, self.alternative, "the control")


@dataclass(frozen=True)
class AdjustableTest(Procedure):
    """A test of all pairs, or of each group against a `control`, under the adjustment that `adjust` names.

    Its `title` names the test without the adjustment.

    A one-sided `alternative` is that a group is "greater" or "less" than the control, or else than each later group.
    """

    _proviso: ClassVar[str] = ""  # on the level of one test, such as "in large samples"
    _has_common_error: ClassVar[bool] = True  # whether one estimate of the variance serves all pairs

    adjust: str | Adjustment = "holm"
    control: Hashable = None
    alternative: str = "two-sided"
    resamples: int | None = field(default=None, kw_only=True)
    rng: Seed = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        read_adjustment(self.adjustment())
        read_resamples(self.adjust, self.resamples, self.rng)
        checks.one_of("alternative", self.alternative, ALTERNATIVES)
        _require_one_label(self.control)
        if self.adjust in ("tukey", "scheffe") and self.alternative != "two-sided":
            raise ValueError(f"adjust={self.adjust!r} is two-sided; for alternative={self.alternative!r} use 'holm'")
        if self.adjust == "tukey" and self.control is not None:
            raise ValueError("adjust='tukey' is for all pairs; against a control use 'single-step' or 'holm'")

    def hypotheses(self, layout: Layout) -> Pairs:
        if self.control is None:
            return Pairs(len(layout.labels), None, self.alternative)
        return against_control(layout, self.control, self.alternative)

    def adjustment(self) -> str | Adjustment:
        return self.adjust

    def _scheme(self, layout: Layout) -> Scheme | None:
        """The resamples that are valid for its statistic, under max-t."""
        return None

    def _resampling(self, layout: Layout) -> Resampling | None:
        resamples = read_resamples(self.adjust, self.resamples, self.rng)
        if resamples and is_built_in(type(self).estimate) and (scheme := self._scheme(layout)):
            return Resampling(scheme, STEPS_DOWN[str(self.adjust)], resamples, self.rng)
        return None

    def _require_fit(self, tests: Tests, adjustment: Adjustment) -> None:
        if lacking := adjustment._lacks(tests):
            raise ValueError(f"{self._name} cannot take {self._wording.name}, which needs {lacking}")

    @property
    def _wording(self) -> Wording:
        return wording_of(self.adjust)

    @property
    def _title(self) -> str:
        return f"{self.title} with {self._wording.name}"

    def _proviso_for(self, layout: Layout) -> str:
        return self._proviso

    def _controls(self, layout: Layout) -> str:
        one_sided = self.alternative != "two-sided"
        sentence = self._wording.sentence(self._proviso_for(layout), self._has_common_error, one_sided)
        if resampling := self._resampling(layout):
            sentence = resampling.describe(layout)
        return _with_sides(sentence, self.alternative, "each later group" if self.control is None else "the control")

    def _stated_options(self) -> dict[str, Any]:
        defaults = {field.name: field.default for field in fields(self)}
        return {name: value for name, value in super()._stated_options().items() if value != defaults[name]}
