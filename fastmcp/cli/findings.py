"""What `compare` found: as a report to print, as the fields of JSON, and as tables to save."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastmcp._core.checks import Floats
from fastmcp._core.results import FirstRows, Report, Table
from fastmcp.cli.output import note, omnibus_fields, records, with_flags
from fastmcp.comparison.contrasts import Contrasts
from fastmcp.comparison.letters import TooManyLetters
from fastmcp.comparison.result import Comparison
from fastmcp.inference.hypotheses import AgainstTheBest
from fastmcp.linear.anova import AnovaTable

_MAY_BE_BLANK = "n", "se", "ci_low", "ci_high", "letters"
_NO_GROUPS = {"omnibus": None, "mse": None, "mse_df": None, "quantity": "mean", "groups": ()}


class OfModel(NamedTuple):
    formula: str
    rows: int
    result: AnovaTable

    def report(self) -> Report:
        return [f"{self.formula}, on {self.rows:,} rows", *self.result._report()]

    def fields(self) -> dict[str, Any]:
        anova = records(self.result._table())
        return {"formula": self.formula, "rows": self.rows, "anova": anova, "notes": self.result._notes}

    def tables(self) -> dict[str, Table]:
        return {"terms": self.result._table()}


class OfComparison(NamedTuple):
    model: OfModel | None
    result: Comparison

    def report(self) -> Report:
        return _after_model(self.model, _report(self.result), [self.result._caveat, *self.result._naming.notes])

    def fields(self) -> dict[str, Any]:
        result, pairs = self.result, self.result._table()
        fields = _fields(self.model, result, result.method, [result._controls, result._caveat])
        fields |= _of_groups(result, _groups(result, with_letters=True))
        return fields | {"pairs": records({**pairs, "standardised_difference": _standardised(result, pairs)})}

    def tables(self) -> dict[str, Table]:
        groups, pairs = _to_save(self.result, with_letters=True), _widened(self.result, self.result._table())
        return {"groups": groups, "pairs": pairs} | (self.model.tables() if self.model else {})


class OfContrasts(NamedTuple):
    model: OfModel | None
    result: Contrasts
    described: Comparison | None  # it only gives the table of groups
    adjustment: str

    def report(self) -> Report:
        groups = _for_a_paper(self.described, with_letters=False) if self.described else []
        return _after_model(self.model, [*groups, *self.result._report()], self.result._naming.notes)

    def fields(self) -> dict[str, Any]:
        fields, described = _fields(self.model, self.result, self.adjustment, self.result._notes), self.described
        fields |= _of_groups(described, _groups(described, with_letters=False)) if described else _NO_GROUPS
        return fields | {"contrasts": records(self.result._table())}

    def tables(self) -> dict[str, Table]:
        groups = {"groups": _to_save(self.described, with_letters=False)} if self.described else {}
        return {"contrasts": self.result._table()} | groups | (self.model.tables() if self.model else {})


Findings: TypeAlias = OfModel | OfComparison | OfContrasts


def _after_model(model: OfModel | None, report: Report, advice: Sequence[str]) -> Report:
    """The report, after the model's if there is one. Only `advice` gets flags, since other lines hold labels."""
    report = [with_flags(part) if isinstance(part, str) and part in advice else part for part in report]
    gap = [""] if isinstance(report[0], str) else []  # a table brings its own
    return [*model.report(), *gap, *report] if model else report


def _to_save(result: Comparison, with_letters: bool) -> Table:
    return _as_shown(_groups(result, with_letters), result, result.quantity.replace(" ", "_"))


def _groups(result: Comparison, with_letters: bool) -> dict[str, Any]:
    """The columns of `Comparison.group_table`, with any quantity in the column `mean`."""
    letters = None
    if with_letters and result.hypotheses.tests_all_pairs:
        try:
            letters = np.stack(list(result.letters.values()), axis=-1)
        except TooManyLetters as reason:
            note(f"left out the letters: {reason}")
    groups = {"mean" if name == "mean_rank" else name: own for name, own in result._group_columns(letters).items()}
    if isinstance(result.hypotheses, AgainstTheBest):
        groups["to_best_low"], groups["to_best_high"] = map(np.ravel, result.distance_to_best)
    return groups


def _fields(model: OfModel | None, result: Comparison | Contrasts, method: str, notes: Sequence[str]) -> dict[str, Any]:
    notes = [*(model.result._notes if model else ()), *notes, *result._naming.notes]
    return (model.fields() if model else {}) | {
        "method": method,
        "alpha": result.alpha,
        "notes": [with_flags(each) for each in dict.fromkeys(notes) if each],
        **({"by": result.by, "levels": result.levels} if result.by else {}),
    }


def _of_groups(result: Comparison, groups: Table) -> dict[str, Any]:
    return {
        "omnibus": omnibus_fields(result.omnibus),
        "mse": _shared(result.mse),
        "mse_df": _shared(result.mse_df),
        "quantity": result.quantity,
        "groups": records(groups),
    }


def _shared(by_level: Any) -> float:
    """What is the same at every level of `by`."""
    return float(np.ravel(by_level)[0])


def _standardised(result: Comparison, pairs: Table) -> Floats:
    """The pairs' standardised differences, if possible without the matrix, which is large for thousands of groups."""
    mse, differences = _shared(result.mse), np.asarray(pairs["difference"])
    if 0 < mse < np.inf or result.by or result.on_ranks:
        with np.errstate(all="ignore"):
            return np.asarray(differences / np.sqrt(mse))
    places = {label: at for at, label in enumerate(result.labels)}
    first, second = ([places[label] for label in pairs[side]] for side in "ab")
    return result.standardised_difference[first, second]


def _report(result: Comparison) -> Report:
    """The result's own report, with the table for a paper in place of its tables of groups."""
    parts = result._report()
    of_groups = [at for at, part in enumerate(parts) if not isinstance(part, str) and "group" in part]
    paper = _for_a_paper(result, with_letters=any("letters" in parts[at] for at in of_groups))  # unless too long
    others = [part for at, part in enumerate(parts) if at not in of_groups]
    tests = [part if isinstance(part, str) else _widened(result, part) for part in others]
    place = parts.index("") if result.by else of_groups[0]
    return [*tests[:place], *paper, *tests[place:]]


def _for_a_paper(result: Comparison, with_letters: bool) -> Report:
    groups = _groups(result, with_letters)
    known = ~np.isnan(groups["mean"])
    table = {name: np.asarray(own)[known] for name, own in _as_shown(groups, result, result.quantity).items()}
    notes = []
    if "ci_low" in table:
        notes.append(f"Each {result.quantity} has its own {100 * (1 - result.alpha):g}% interval.")
    if not np.isnan(mse := _shared(result.mse)):
        notes.append(f"MSE {mse:.5g} on {_shared(result.mse_df):g} df.")
    return [table, *([" ".join(notes), ""] if notes else [])]


def _as_shown(groups: Table, result: Comparison, heading: str) -> Table:
    """The table of groups without the columns that the method leaves blank, and with `heading` for its quantity."""
    blank = [name for name in _MAY_BE_BLANK if all(x is None or x != x for x in groups[name])]
    if result.on_ranks:
        blank.append("se")
    return {heading if name == "mean" else name: own for name, own in groups.items() if name not in blank}


def _widened(result: Comparison, pairs: Table) -> Table:
    """The table of pairs with their standardised differences, if the method has any."""
    if np.isnan(standardised := _standardised(result, pairs)).all():
        return pairs
    table = {**pairs, "standardised": standardised}
    return FirstRows(table, pairs.rows) if isinstance(pairs, FirstRows) else table
