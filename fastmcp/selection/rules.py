"""Rules that choose a model from its scores."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.interrupts import check_stop
from fastmcp._core.marks import is_batched
from fastmcp._core.options import require_own_defaults, with_options
from fastmcp._core.registry import Registry, overrides
from fastmcp._core.threads import cached_property
from fastmcp._core.wording import counted
from fastmcp.comparison.procedure import Method, Procedure, read_procedure
from fastmcp.comparison.result import Comparison
from fastmcp.data.layout import Layout
from fastmcp.distributions.classical import t_quantile
from fastmcp.inference.summary import summarise
from fastmcp.selection.batched import ScoreTables, batched_choices
from fastmcp.selection.evidence import Evidence
from fastmcp.selection.scores import Scores, each_table


@dataclass(frozen=True, kw_only=True)
class Rule(ABC):
    """A way to choose a model from its scores. A subclass defines `choose`.

    A subclass's further fields, as a frozen dataclass, are its options.

    Parameters
    ----------
    method, alpha
        The procedure and the level of the comparison that the rule reads, and that its report shows.

    Attributes
    ----------
    name
        Its name as a `rule`, once it is registered.
    """

    name: ClassVar[str] = ""  # for a report, by default the class's

    method: Method = "bonferroni"
    alpha: float = 0.1

    def __post_init__(self) -> None:
        checks.level("alpha", self.alpha)
        if not self._procedure._tests_all_pairs:
            raise ValueError(f"a rule's method must test all pairs, which {self._procedure._name} does not")

    @cached_property
    def _procedure(self) -> Procedure:
        """The procedure of `method`. It is kept, so that a worker process need not have it registered."""
        return read_procedure(self.method)

    @property
    def _needs_sizes(self) -> bool:
        """Whether it cannot choose without the train and test sizes."""
        return False

    @property
    def _reads_order(self) -> bool:
        """Whether it takes the order of the models for their complexity, other than to break a tie."""
        return True

    def comparison(self, evidence: Evidence) -> Comparison:
        """The models of every table, compared by `method` at `alpha`."""
        return evidence.comparison(self._procedure, self.alpha)

    @abstractmethod
    def choose(self, evidence: Evidence) -> Ints:
        """The position of the chosen model in each table."""

    def explain(self, evidence: Evidence, choice: int) -> str:
        """Why, for a batch of one table: a clause that follows "because"."""
        return "its criterion prefers it"


RULES = Registry[Rule]("rule")
CRITERIA = Registry[Rule]("rule")  # those of criteria.py, which no table of scores can feed


def named_rules() -> dict[str, type[Rule]]:
    return RULES | {name: kind for name, kind in CRITERIA.items() if name not in RULES}


@RULES.add
class Minimum(Rule):
    name = "min"

    @property
    def _reads_order(self) -> bool:
        return overrides(self, "choose")

    def choose(self, evidence: Evidence) -> Ints:
        return evidence.best

    def explain(self, evidence: Evidence, choice: int) -> str:
        return "it has the best mean score"


@RULES.add
class Galindo(Rule):
    """The rule of Galindo, Pizarro-Junquera and Guerrero.

    If the omnibus test rejects and the models fall into disjoint groups, it chooses the simplest model in the group of
    the best. Otherwise it chooses the best.

    Parameters
    ----------
    method
        A procedure of `compare` that tests all pairs. It gives the selection's `comparison`.
    alpha
        The level of that comparison.

    References
    ----------
    Galindo, Pizarro-Junquera and Guerrero, Multiple comparison procedures for determining the optimal complexity of a
    model.
    """

    name = "galindo"

    @property
    def _needs_sizes(self) -> bool:
        return self._procedure._needs_splits

    def _groups(self, evidence: Evidence) -> tuple[Flags, Flags, Flags]:
        """Whether the omnibus test rejects, whether there are disjoint groups, and who is alike to the best."""
        comparison = self.comparison(evidence)
        alike = ~comparison.reject
        # Groups are disjoint if two models are alike just when the first model that each is alike to is the same.
        first_alike = alike.argmax(axis=2)
        disjoint = (alike == (first_alike[:, :, None] == first_alike[:, None])).all(axis=(1, 2))
        several_groups = first_alike.any(axis=1)
        return comparison.omnibus.pvalue <= self.alpha, disjoint & several_groups, evidence.of_best(alike)[:, 0]

    def _qualifies(self, evidence: Evidence) -> Any:
        """Which models of the best's group may be chosen."""
        return True

    def choose(self, evidence: Evidence) -> Ints:
        rejects, disjoint, with_best = self._groups(evidence)
        return np.where(rejects & disjoint, (with_best & self._qualifies(evidence)).argmax(axis=1), evidence.best)

    def explain(self, evidence: Evidence, choice: int) -> str:
        rejects, disjoint, with_best = (flags[0] for flags in self._groups(evidence))
        comparison = self.comparison(evidence)
        simplest = int(with_best.argmax())
        if not rejects:
            return "it has the best mean score, and the omnibus test finds no difference"
        if not disjoint:
            trouble = "the groups overlap" if comparison.reject.any() else "no pair of models differs"
            return f"it has the best mean score, and {trouble}"
        reason = f"it is the simplest model in the group of the best, {evidence.labels[evidence.best[0]]}"
        if choice == simplest:
            return reason
        return (
            f"{reason}, that passes the variance guard, which changed the choice from "
            f"{evidence.labels[simplest]}: that model looks alike only under the pooled variance"
        )


@RULES.add
class Occam(Galindo):
    """The rule of `Galindo`, with a guard against wild models.

    One wild model inflates the pooled variance, and would make all the others look alike. So a model must also be alike
    to the best by the variances of those two alone.

    Parameters
    ----------
    method
        A procedure of `compare` that tests all pairs. It gives the selection's `comparison`.
    alpha
        The level of that comparison.

    References
    ----------
    Galindo, Pizarro-Junquera and Guerrero, Multiple comparison procedures for determining the optimal complexity of a
    model.
    """

    name = "occam"

    def _qualifies(self, evidence: Evidence) -> Any:
        _, models, count = evidence.replicates.shape
        errors = summarise(Layout.of_cube(evidence.replicates)).own_errors()
        critical = t_quantile(self.alpha / (models * (models - 1)), count - 1, sides=1)
        gaps = evidence.errors - evidence.of_best(evidence.errors)
        return (gaps < critical * np.hypot(errors, evidence.of_best(errors))) | (gaps == 0)


@RULES.add
@dataclass(frozen=True, kw_only=True)
class OneStandardError(Rule):
    """The simplest model within one standard error of the best.

    Parameters
    ----------
    method
        A procedure of `compare` that tests all pairs. It gives the selection's `comparison`.
    alpha
        The level of that comparison.
    standard_error
        "naive", as the rule is published, or "corrected" for the overlap of the training sets.

    References
    ----------
    Breiman, Friedman, Olshen and Stone (1984), Classification and Regression Trees.

    Nadeau and Bengio (2003), Inference for the generalization error, Machine Learning 52, 239-281.
    """

    name = "one-se"

    standard_error: str = "naive"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.one_of("standard_error", self.standard_error, ("naive", "corrected"))

    @property
    def _needs_sizes(self) -> bool:
        return self.standard_error == "corrected"

    def _error_bar(self, evidence: Evidence) -> Floats:
        return evidence.standard_error(evidence.of_best(evidence.by_split), self.standard_error)

    def _within(self, evidence: Evidence) -> Flags:
        return evidence.within(self._error_bar(evidence))

    def _within_words(self, evidence: Evidence) -> str:
        bar = self._error_bar(evidence).item()
        best = evidence.labels[evidence.best[0]]
        return f"within one {self.standard_error} standard error ({bar:.3g}) of the best, {best}"

    def choose(self, evidence: Evidence) -> Ints:
        first: Ints = self._within(evidence).argmax(axis=1)
        return first

    def explain(self, evidence: Evidence, choice: int) -> str:
        return f"it is the simplest model {self._within_words(evidence)}"


@RULES.add
@dataclass(frozen=True, kw_only=True)
class APriori(OneStandardError):
    """Guyon's rule: among the models within one standard error of the best, the one ranked first beforehand.

    Parameters
    ----------
    method
        A procedure of `compare` that tests all pairs. It gives the selection's `comparison`.
    alpha
        The level of that comparison.
    standard_error
        "corrected" or "naive", as in `OneStandardError`.
    ranking
        All the labels, favourite first. By default it is the order of the scores.

    References
    ----------
    Guyon, Assessment Methods (lecture).
    """

    name = "a-priori"

    standard_error: str = "corrected"
    ranking: Sequence[Hashable] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ranking is not None:
            if not isinstance(self.ranking, Iterable):
                raise ValueError(f"ranking must list the labels of the models, favourite first, not {self.ranking!r}")
            vars(self)["ranking"] = ranking = tuple(self.ranking)
            try:
                distinct = set(ranking)
            except TypeError:
                raise ValueError(
                    f"ranking must hold labels, such as numbers, text or tuples, but is {ranking!r:.80}"
                ) from None
            if len(distinct) < len(ranking):
                raise ValueError(f"ranking must name each model once, but is {ranking}")

    @property
    def _reads_order(self) -> bool:
        return self.ranking is None

    def choose(self, evidence: Evidence) -> Ints:
        ranking = evidence.labels if self.ranking is None else self.ranking
        if missing := [label for label in evidence.labels if label not in ranking]:
            raise ValueError(f"ranking must name every model, but lacks {missing[0]!r}")
        order = np.argsort([ranking.index(label) for label in evidence.labels])
        first: Ints = order[self._within(evidence)[:, order].argmax(axis=1)]
        return first

    def explain(self, evidence: Evidence, choice: int) -> str:
        return f"it was ranked first among the models {self._within_words(evidence)}"


@RULES.add
@dataclass(frozen=True, kw_only=True)
class NonInferior(Rule):
    """The simplest model that a one-sided corrected t test shows to be within `margin` of the best.

    Parameters
    ----------
    method
        A procedure of `compare` that tests all pairs. It gives the selection's `comparison`.
    alpha
        The level of the one-sided test, and of that comparison.
    margin
        How much worse than the best a model may be.
    relative
        Whether the margin is a proportion of the best score, and not an amount in the score's units.

    References
    ----------
    Nadeau and Bengio (2003), Inference for the generalization error, Machine Learning 52, 239-281.
    """

    name = "noninferior"
    _needs_sizes = True

    margin: float = 0.05
    relative: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.non_negative("margin", self.margin)
        checks.flag("relative", self.relative, lenient=True)

    def choose(self, evidence: Evidence) -> Ints:
        losses = -evidence.by_split if evidence.higher_is_better else evidence.by_split
        best = evidence.of_best(losses)
        sign = np.sign(evidence.of_best(evidence.errors))[:, :, None]
        excess = losses - best - self.margin * (sign * best if self.relative else 1.0)
        error = evidence.standard_error(excess, "corrected")
        shown = excess.mean(axis=2) + t_quantile(self.alpha, losses.shape[2] - 1, sides=1) * error <= evidence.rounding
        shown[np.arange(len(shown)), evidence.best] = True
        first: Ints = shown.argmax(axis=1)
        return first

    def explain(self, evidence: Evidence, choice: int) -> str:
        margin = f"{100 * self.margin:g}%" if self.relative else f"{self.margin:g}"
        if choice == evidence.best[0]:
            return f"it has the best mean score, and no simpler model is shown to be within {margin} of it"
        return f"it is the simplest model shown to be within {margin} of the best, {evidence.labels[evidence.best[0]]}"


@dataclass(frozen=True, kw_only=True)
class UsersRule(Rule):
    """A function from one Scores to the label of its choice."""

    function: Callable[[Scores], Hashable]

    def choose(self, evidence: Evidence) -> Ints:
        if is_batched(self.function):
            return batched_choices(self.function, ScoreTables(evidence))
        positions = []
        for scores in each_table(evidence):
            check_stop()
            choice = self.function(scores)
            if choice not in evidence.labels:
                raise ValueError(f"the rule {name_of(self)} returned {choice!r}, which is not among {evidence.labels}")
            positions.append(evidence.labels.index(choice))
        return np.array(positions)

    def explain(self, evidence: Evidence, choice: int) -> str:
        return f"the function {name_of(self)} returned it"


RuleLike = str | Rule | Callable[[Scores], Hashable]


def name_of(rule: Rule) -> str:
    if isinstance(rule, UsersRule):
        return str(getattr(rule.function, "__name__", "function"))
    return rule.name or type(rule).__name__


def lent_to_rule(rule: Rule, evidence: Evidence) -> Evidence:
    """For a user's rule, the evidence with arrays of its own, which it may change without harm to other rules."""
    if not overrides(rule, "choose", "explain"):
        return evidence
    own = copy.copy(evidence)
    for name in "values", "status", "replicates", "means", "errors", "best", "_comparisons":
        vars(own)[name] = getattr(evidence, name).copy()
    return own


def choices_of(rule: Rule, evidence: Evidence, fault: type[ValueError] = ValueError) -> Ints:
    """What `choose` gives, once it is known to be a model's position for each table."""
    choices = np.asarray(rule.choose(lent_to_rule(rule, evidence)))
    tables, models = evidence.values.shape[:2]
    if choices.shape != (tables,) or choices.dtype.kind not in "iu" or not 0 <= choices.min() <= choices.max() < models:
        raise fault(
            f"the rule {name_of(rule)} must give a position from 0 to {models - 1} for each table, "
            f"but for {counted(tables, 'tables')} gave {choices!r:.80}"
        )
    return choices


def read_rule(rule: RuleLike, method: Method | None = None, alpha: float | None = None) -> Rule:
    """A rule from its name, an instance or a function, with `method` and `alpha` set where they are given."""
    if not isinstance(rule, Rule):
        if callable(rule) and not isinstance(rule, type):
            rule = UsersRule(function=rule)
        else:
            rule = checks.lookup("rule", rule, named_rules())()
    options: dict[str, Any] = {"method": method, "alpha": alpha}
    given = {name: value for name, value in options.items() if value is not None}
    require_own_defaults(rule)
    return with_options(rule, given)
