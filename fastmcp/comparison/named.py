"""The procedures that `compare` knows by name."""

from collections.abc import Hashable
from dataclasses import dataclass

from fastmcp._core import checks
from fastmcp.comparison.omnibus import require_own_variances
from fastmcp.comparison.procedure import PROCEDURES, Procedure
from fastmcp.data.layout import Layout
from fastmcp.inference.adjustments import many_to_one, ranges, single_step
from fastmcp.inference.adjustments.base import Adjustment
from fastmcp.inference.estimates import Estimates
from fastmcp.inference.hypotheses import AgainstTheBest, Pairs
from fastmcp.inference.means import MeanRanks, PooledMeans, ResampledMeans, SeparateMeans
from fastmcp.inference.summary import Summary, summarise, summarise_ranks

_FAMILYWISE = "Controls the familywise error rate."
_IN_LARGE_SAMPLES = "Controls the familywise error rate, in large samples."
_PER_COMPARISON = "Controls the error rate of each comparison; does not control the familywise error rate."
_IF_ALL_EQUAL = "Holds its level if all means are equal; does not control the familywise error rate otherwise."


@PROCEDURES.add
class Unadjusted(Procedure):
    name = "t"
    title = "Unadjusted t tests"
    controls = _PER_COMPARISON

    def adjustment(self) -> str:
        return "none"


@PROCEDURES.add
class LeastSignificantDifference(Procedure):
    name = "lsd"
    title = "Fisher's protected LSD"
    controls = _IF_ALL_EQUAL

    def adjustment(self) -> Adjustment:
        return single_step.Protected()


@PROCEDURES.add
class Tukey(Procedure):
    name = "tukey"
    title = "Tukey-Kramer HSD"
    controls = _FAMILYWISE

    def adjustment(self) -> str:
        return "tukey"


@PROCEDURES.add
class Bonferroni(Procedure):
    name = "bonferroni"
    title = "Bonferroni t tests"
    controls = _FAMILYWISE

    def adjustment(self) -> str:
        return "bonferroni"


@PROCEDURES.add
class Sidak(Procedure):
    name = "sidak"
    title = "Sidak t tests"
    controls = _FAMILYWISE

    def adjustment(self) -> str:
        return "sidak"


@PROCEDURES.add
class Scheffe(Procedure):
    name = "scheffe"
    title = "Scheffe's method"
    controls = "Controls the familywise error rate over all contrasts."

    def adjustment(self) -> str:
        return "scheffe"


@PROCEDURES.add
class Holm(Procedure):
    name = "holm"
    title = "Holm's step-down t tests"
    controls = _FAMILYWISE


@dataclass(frozen=True)
class _OnRanges(Procedure):
    standard_error: str = "kramer"

    def __post_init__(self) -> None:
        checks.one_of("standard_error", self.standard_error, ("kramer", "harmonic"))

    def _pool(self, summary: Summary, blocked: bool) -> PooledMeans:
        means = PooledMeans(summary, blocked)
        return means.with_harmonic_sizes() if self.standard_error == "harmonic" else means

    def _controls(self, layout: Layout) -> str:
        if self.standard_error == "harmonic" and (layout.sizes != layout.sizes[:, :1]).any():
            return (
                "Does not control the familywise error rate: the harmonic mean of unequal sizes understates the "
                "errors of small groups. standard_error='kramer' does not."
            )
        return self.controls


@PROCEDURES.add
class NewmanKeuls(_OnRanges):
    name = "snk"
    title = "Student-Newman-Keuls"
    controls = _IF_ALL_EQUAL

    def adjustment(self) -> Adjustment:
        return ranges.NewmanKeuls()


@PROCEDURES.add
class Duncan(_OnRanges):
    name = "duncan"
    title = "Duncan's multiple range test"
    controls = _PER_COMPARISON

    def adjustment(self) -> Adjustment:
        return ranges.Duncan()


@PROCEDURES.add
class RyanEinotGabrielWelsch(_OnRanges):
    name = "regwq"
    title = "Ryan-Einot-Gabriel-Welsch range test"
    controls = _FAMILYWISE

    def adjustment(self) -> Adjustment:
        return ranges.RyanEinotGabrielWelsch()


@PROCEDURES.add
@dataclass(frozen=True)
class Dunnett(Procedure):
    name = "dunnett"
    title = "Dunnett's comparisons with a control"
    controls = "Controls the familywise error rate over the comparisons with the control."

    control: Hashable = None
    alternative: str = "two-sided"

    def hypotheses(self, layout: Layout) -> Pairs:
        labels = layout.labels
        if self.control is not None and self.control not in labels:
            raise ValueError(f"unknown control {self.control!r}; the groups are {', '.join(map(repr, labels))}")
        control = 0 if self.control is None else labels.index(self.control)
        others = [group for group in range(len(labels)) if group != control]
        return Pairs(len(labels), [(group, control) for group in others], self.alternative)

    def adjustment(self) -> Adjustment:
        return many_to_one.Dunnett()


@PROCEDURES.add
@dataclass(frozen=True)
class ComparisonsWithTheBest(Procedure):
    name = "mcb"
    title = "Hsu's comparisons with the best"
    controls = "Controls the chance of ruling out the true best group; the intervals hold simultaneously."

    best: str | None = None

    def hypotheses(self, layout: Layout) -> Pairs:
        usual = "smallest" if layout.resamples and not layout.resamples.higher_is_better else "largest"
        return AgainstTheBest(len(layout.labels), best=usual if self.best is None else self.best)

    def adjustment(self) -> Adjustment:
        return many_to_one.Hsu()


@PROCEDURES.add
class GamesHowell(Tukey):
    name = "games-howell"
    title = "Games-Howell"
    controls = "Controls the familywise error rate, approximately, under unequal variances."

    def check(self, layout: Layout) -> None:
        require_own_variances(layout, self.name)

    def estimate(self, layout: Layout, n_jobs: int | None) -> Estimates:
        return SeparateMeans(summarise(layout, n_jobs))


@PROCEDURES.add
class Dunn(Holm):
    name = "dunn"
    title = "Dunn's rank tests with Holm's adjustment"
    controls = _IN_LARGE_SAMPLES

    def estimate(self, layout: Layout, n_jobs: int | None) -> Estimates:
        return MeanRanks(summarise_ranks(layout, n_jobs), layout.blocked, correct_for_ties=True)


@PROCEDURES.add
class Nemenyi(Tukey):
    name = "nemenyi"
    title = "Nemenyi's rank test"
    controls = _IN_LARGE_SAMPLES

    def estimate(self, layout: Layout, n_jobs: int | None) -> Estimates:
        """Without a correction for ties, as the test is published."""
        return MeanRanks(summarise_ranks(layout, n_jobs), layout.blocked, correct_for_ties=False)


@PROCEDURES.add
class CorrectedT(Holm):
    name = "corrected-t"
    title = "Corrected resampled t tests with Holm's adjustment"
    controls = "Controls the familywise error rate, approximately, allowing for the overlap of training sets."
    _needs_splits = True

    def check(self, layout: Layout) -> None:
        if layout.resamples is None or layout.resamples.test_to_train is None:
            raise ValueError(
                "corrected-t needs the fold scores with their train and test sizes: pass the result of "
                "fastmcp.evaluate, or fastmcp.Scores.from_table(scores, n_train=..., n_test=...)"
            )
        if layout.resamples.failures:
            raise ValueError(f"corrected-t needs every model's score on every split. {layout.resamples.failures}")

    def estimate(self, layout: Layout, n_jobs: int | None) -> Estimates:
        assert layout.resamples
        assert layout.resamples.test_to_train
        by_split = layout.resamples.by_split
        summary = summarise(Layout.of_cube(by_split, layout.labels, blocked=True), n_jobs)
        return ResampledMeans(summary, by_split, layout.resamples.test_to_train)
