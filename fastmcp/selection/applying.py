"""Rules side by side, and inside scikit-learn's searches."""

import itertools
import numbers
import traceback
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.results import Labelled, Report, Result, Table, label_array
from fastmcp.selection.criteria import Criterion
from fastmcp.selection.evidence import TooLittleEvidence
from fastmcp.selection.report import printed_reason
from fastmcp.selection.rules import RULES, Rule, RuleLike, name_of, read_rule
from fastmcp.selection.scores import Scores
from fastmcp.selection.selecting import read_scores, select
from fastmcp.selection.tables import read_sizes

_SEARCH_MODULE = "sklearn.model_selection._search"


@dataclass(frozen=True, eq=False, repr=False)
class RuleChoices(Result):
    """The result of `compare_rules`.

    Attributes
    ----------
    choices
        By rule, the label of the chosen model, or None if the scores are not enough for that rule.
    reasons
        By rule, a sentence on why it chose that model, or on what it lacks.
    scores
        The `Scores` that the rules read.
    """

    choices: Mapping[Hashable, Any]
    reasons: Mapping[Hashable, str]
    scores: Scores

    def _table(self) -> Table:
        means, choices = dict(zip(self.scores.labels, self.scores.means, strict=True)), list(self.choices.values())
        return {
            "rule": list(self.choices),
            "choice": label_array(choices),
            "mean": [means.get(choice, np.nan) for choice in choices],
            "reason": list(self.reasons.values()),
        }

    def _report(self) -> Report:
        shown = {name: values for name, values in self._table().items() if name != "reason"}
        reasons = [printed_reason(reason, self.choices[rule]) for rule, reason in self.reasons.items()]
        return [self.scores._heading(), shown, *self.scores._race_notes(), *reasons]


def compare_rules(
    scores: Scores | Mapping[Hashable, Any],
    rules: Iterable[RuleLike] | Mapping[Hashable, RuleLike] | None = None,
    *,
    higher_is_better: bool | None = None,
) -> RuleChoices:
    """What each rule chooses from the same scores.

    Parameters
    ----------
    scores
        The result of `evaluate`, or a mapping from labels to errors, with the simplest model first.
    rules
        A list of rules as `select` takes them, or a mapping from names to rules. By default, all the named ones.
    higher_is_better
        State it for scores such as accuracies.

    Returns
    -------
    RuleChoices
        The `choices` and the `reasons`, by rule.

    Examples
    --------
    >>> import fastmcp as fm
    >>> errors = {"line": [5.1, 5.3, 5.2], "cubic": [1.1, 1.3, 1.2], "quintic": [1.0, 1.3, 1.2]}
    >>> fm.compare_rules(errors, ["occam", "min"]).choices
    {'occam': 'cubic', 'min': 'quintic'}
    """
    table = read_scores(scores, higher_is_better)
    if not isinstance(rules, Mapping):
        given: Any = RULES if rules is None else rules
        several = isinstance(given, Iterable) and not isinstance(given, str)
        listed = [read_rule(rule) for rule in (given if several else [given])]
        rules = {name_of(rule): rule for rule in listed}
        if len(rules) < len(listed):
            raise ValueError("two of the rules share a name; give them as a mapping from names of your own")
    if not rules:
        raise ValueError("rules must hold at least one rule")
    choices, reasons = {}, {}
    for name, rule in rules.items():
        try:
            pick = select(table, rule)
            choices[name], reasons[name] = pick.choice, pick.reason
        except TooLittleEvidence as lack:
            choices[name], reasons[name] = None, f"The {name} rule cannot choose, because {lack}"
    return RuleChoices(Labelled(choices), Labelled(reasons), table)


@dataclass(frozen=True)
class _Refit:
    """What `refit_rule` returns. It is a class, so that a search that holds it can be pickled."""

    rule: Rule
    complexity: Callable[[dict[str, Any]], Any] | None
    options: dict[str, Any]

    def __call__(self, results: Mapping[str, Any]) -> int:
        scores = Scores.from_table(results, **self.options)
        order = list(range(len(results["params"])))
        if self.complexity:
            ranks = [self.complexity(params) for params in results["params"]]
            order.sort(key=ranks.__getitem__)
        elif self.rule._reads_order and len(order) > 1 and _in_random_order(results["params"]):
            checks.warn(
                f"the {name_of(self.rule)} rule takes the candidates as simplest first, but they seem to come in "
                "random order; give refit_rule a complexity= that maps their parameters to something to sort by"
            )
        return scores.labels.index(select(scores._of_models(order), self.rule).choice)


def _in_random_order(candidates: Iterable[Mapping[str, Any]]) -> bool:
    """Whether a search's candidates were drawn at random.

    A search hands over only its results, and a few draws can look sorted. So the search is looked for in the call
    stack, and the order of the parameters is judged only if none is there.
    """
    for frame, _ in traceback.walk_stack(None):
        search = frame.f_locals.get("self") if frame.f_globals.get("__name__") == _SEARCH_MODULE else None
        if search is not None:
            return not hasattr(search, "param_grid")
    for names, run in itertools.groupby(candidates, key=frozenset):  # a grid of several parts changes its names
        part = list(run)
        for name in names:
            values = list(dict.fromkeys(each[name] for each in part if isinstance(each[name], numbers.Real)))
            if sorted(values) not in (values, values[::-1]):
                return True
    return False


def refit_rule(
    rule: RuleLike = "robust",
    *,
    complexity: Callable[[dict[str, Any]], Any] | None = None,
    value: str | None = None,
    repeats: int | None = None,
    n_train: float | None = None,
    n_test: float | None = None,
) -> Callable[[Mapping[str, Any]], int]:
    """Make a `refit=` for scikit-learn's GridSearchCV or RandomizedSearchCV that chooses the candidate by a rule.

    Parameters
    ----------
    rule
        As in `select`.
    complexity
        A function from a candidate's parameters to something to sort by. Without it the candidates count as ordered
        from simple to complex, and a random search gives a warning.
    value, repeats, n_train, n_test
        As in `Scores.from_table`.

    Returns
    -------
    callable
        A function from the search's `cv_results_` to the position of the chosen candidate.

    Examples
    --------
    >>> import fastmcp as fm
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> search = GridSearchCV(DecisionTreeRegressor(), {"max_depth": [1, 2, 4]}, refit=fm.refit_rule("one-se"))
    >>> search.fit([[0], [1], [2], [3]] * 10, [0, 1, 2, 3] * 10).best_params_
    {'max_depth': 2}
    """
    chooser = read_rule(rule)
    # All is checked now, and not after the whole search.
    if isinstance(chooser, Criterion):
        raise chooser.refusal()
    if None in read_sizes(n_train, n_test) and chooser._needs_sizes:
        raise TooLittleEvidence(
            f"the {name_of(chooser)} rule corrects for the overlap of the training sets, so it needs n_train and "
            "n_test. Only their ratio counts: for 5 folds, give n_train=4, n_test=1"
        )
    if repeats is not None:
        checks.count("repeats", repeats)
    if complexity is not None and not callable(complexity):
        raise ValueError(f"complexity must be a function of a candidate's parameters, not {complexity!r}")
    return _Refit(chooser, complexity, {"value": value, "repeats": repeats, "n_train": n_train, "n_test": n_test})
