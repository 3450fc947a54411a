"""A linear model of a file's columns, from a formula as people type it."""

import math
import re
from argparse import Namespace
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import fastmcp as fm
from fastmcp.cli import options as shared
from fastmcp.cli.factors import FactorColumn, is_factor
from fastmcp.cli.files.column import Column
from fastmcp.cli.files.gaps import complete_rows
from fastmcp.cli.files.lines import Places, folded
from fastmcp.cli.files.numerals import is_number, typed_number
from fastmcp.cli.files.sheet import Sheet
from fastmcp.cli.labels import label_in_file
from fastmcp.cli.output import listed, note
from fastmcp.linear.formula import Formula, columns_of, parse
from fastmcp.linear.model import LinearModel
from fastmcp.linear.vetting import vet_formula

_QUOTED = r"""`[^`]*`|"[^"]*"|'[^']*'"""
_OPERATORS = r"[-+*/:^~()]"


class Fitted(NamedTuple):
    model: LinearModel
    frame: dict[str, Any]
    names: dict[str, str]  # of the formula's columns: from the file's spelling to its own
    sheet: Sheet

    def name_of(self, typed: str, flag: str) -> str:
        name = self.sheet.column(typed).name
        if name not in self.names:
            raise ValueError(f"{flag} names {name!r}, which the formula lacks; it has {listed(list(self.names))}")
        return self.names[name]


def fit_model(options: Namespace) -> Fitted:
    sheet = Sheet(options, *(options.group or ()), *(options.by or ()), options.row_weights)
    weights = None if options.row_weights is None else sheet.column(options.row_weights)
    text = vet_formula(with_backquotes(options.formula, sheet.names))
    formula = parse(text, [column.name for column in sheet.others(weights)] if _has_dot(text) else ())
    if formula.response is None:
        raise ValueError(f"the formula needs a response before a ~, as in 'yield ~ {options.formula.lstrip('~ ')}'")
    columns = _columns(options, sheet, columns_of([formula.response, *formula.predictors]))
    factors = _factors(options, sheet, formula)
    on_the_right = columns_of(formula.predictors)
    read = []
    for name, column in columns.items():
        cures = [f"write C({name}) if it is a factor"] if name in on_the_right else []
        read.append((column, factors[name].values if name in factors else sheet.numbers(column, *cures)))
    if weights:
        read.append((weights, sheet.numbers(weights)))
    kept = complete_rows(options, sheet, read)
    frame = {name: values[kept] for name, (_, values) in zip(columns, read, strict=False)}
    for name, factor in factors.items():
        is_ordered = options.order and columns[name] == sheet.column(options.group[0])
        frame[name] = factor.categorical(frame[name], options.order if is_ordered else None)
    choices = shared.given(options, "cov")
    if weights:
        choices["weights"] = sheet.numbers(weights)[kept]
    try:
        model = fm.linear_model(text, frame, **choices)
    except ValueError as error:
        raise ValueError(_with_lines(str(error), sheet.lines[kept])) from None
    return Fitted(model, frame, {own.name: name for name, own in columns.items() if name in on_the_right}, sheet)


def _columns(options: Namespace, sheet: Sheet, names: Collection[str]) -> dict[str, Column]:
    """The file's column for each name in the formula."""
    columns = {name: sheet.column(name) for name in names}
    if len(set(columns.values())) < len(columns):
        raise ValueError("the formula spells one column in two ways; write it alike")
    if ignored := [column.name for name, column in columns.items() if folded(name) in map(folded, options.ignore)]:
        raise ValueError(f"the formula uses {listed(sorted(ignored))}, which --ignore leaves out")
    return columns


def _with_lines(message: str, lines: Places) -> str:
    """The library's message, with lines of the file in place of the rows that it counts from 0."""

    def line(row: str) -> str:
        return f"line {lines[int(row)]}"

    message = re.sub(r"(?<=in |ut )row (\d+)(?=$| has )", lambda match: line(match[1]), message)
    return re.sub(r"but weights\[(\d+)\]", lambda match: f"but that in {line(match[1])}", message)


def with_backquotes(formula: str, columns: Sequence[str]) -> str:
    """Puts backquotes around column names that are no plain words, unless they read as a formula of other columns.

    >>> with_backquotes("Dry mass (g) ~ a*b + C(plot no.)", ["dry mass (g)", "a", "b", "a*b", "plot no."])
    '`dry mass (g)` ~ a*b + C(`plot no.`)'
    """
    known = set(map(folded, columns))
    odd = [
        name
        for name in columns
        if name and "`" not in name and not (name.isidentifier() or is_number(name))
        and not {folded(part) for part in re.split(_OPERATORS, name) if part.strip()} <= known - {folded(name)}
    ]  # fmt: skip
    odd.sort(key=len, reverse=True)
    spellings = [r"(?<![\w.])(" + r"\s+".join(map(re.escape, name.split())) + r")(?![\w.])" for name in odd]

    def quoted(match: re.Match[str]) -> str:
        if not match.lastindex:
            return match[0]
        return f"`{match[0] if match[0] in columns else odd[match.lastindex - 1]}`"

    return re.sub("|".join([*spellings, _QUOTED]), quoted, formula, flags=re.IGNORECASE)


def _has_dot(formula: str) -> bool:
    return len(parse(formula, ["\0"]).terms) > len(parse(formula).terms)


def _factors(options: Namespace, sheet: Sheet, formula: Formula) -> dict[str, FactorColumn]:
    compared = {sheet.column(name).name for name in [*(options.group or ()), *(options.by or ())]}
    held = {sheet.column(name).name for name in _held(options)}
    factors = {}
    for name in columns_of(formula.predictors):
        column, uses = sheet.column(name), [each for each in formula.predictors if name in each.columns.values()]
        if is_factor(column, name, uses, compared, held):
            factors[name] = FactorColumn(sheet, column, uses)
    return factors


def _held(options: Namespace) -> dict[str, list[str]]:
    held: dict[str, list[str]] = {}
    for text in options.at or ():
        name, _, value = text.partition("=")
        if not (name.strip() and value.strip()):
            raise ValueError(f"--at takes a column and a value, as in --at age=40, not {text!r}")
        held.setdefault(name.strip(), []).append(value.strip())
    return held


def marginal_means(options: Namespace, fitted: Fitted) -> fm.Estimates:
    group = [fitted.name_of(name, "--group") for name in options.group]
    if options.order and not hasattr(fitted.frame[group[0]], "categories"):
        raise ValueError("--order needs a --group that is a factor")
    at: dict[str, list[Any]] = {}
    for typed, values in _held(options).items():
        name = fitted.name_of(typed, "--at")
        at.setdefault(name, []).extend(_value(name, fitted.frame[name], value) for value in values)
    by = [fitted.name_of(name, "--by") for name in options.by or ()]
    means = fm.marginal_means(fitted.model, group, by=by, at=at, **shared.given(options, "weights"))
    if options.order and means.labels != tuple(x for x in fitted.frame[group[0]].categories if x in means.labels):
        raise ValueError("--order contradicts the order of the levels in the formula or in --at")
    return means


def _value(name: str, values: Any, typed: str) -> Any:
    if hasattr(values, "categories"):
        return label_in_file(typed, values.categories.tolist())
    if math.isnan(number := typed_number(typed)):
        raise ValueError(f"--at needs one number for {name!r}, such as 2.5, not {typed!r}; repeat --at for several")
    if not values.min() <= number <= values.max():
        note(f"--at {name}={typed} lies outside the data, which run from {values.min():g} to {values.max():g}")
    return number
