"""Choose how complex a model of one column should be."""

import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, Any

import fastmcp as fm
from fastmcp._core.results import Table
from fastmcp.cli import options as shared
from fastmcp.cli.families import AUTO, USUAL_SIZES, every_family, named_family
from fastmcp.cli.files.column import Column
from fastmcp.cli.files.sheet import Sheet
from fastmcp.cli.inputs import heading, is_classes, of_numbers, offered_inputs, read_columns
from fastmcp.cli.output import omnibus_fields, panels, show, with_flags
from fastmcp.cli.predicting import beside, predict, read_new_rows
from fastmcp.cli.saving import as_csv, save
from fastmcp.comparison.procedure import PROCEDURES
from fastmcp.data.levels import MOST_LEVELS
from fastmcp.data.losses import LOSSES
from fastmcp.data.tasks import task_of
from fastmcp.models.family import FAMILIES, Family
from fastmcp.models.linear_fit import LinearFit
from fastmcp.models.polyfit import PolynomialFit
from fastmcp.models.subsets import SubsetFit
from fastmcp.selection.naming import in_brief
from fastmcp.selection.report import spread
from fastmcp.selection.rules import named_rules

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EXAMPLE = "fastmcp select curve.csv --y force --family polynomial --plot fit.png"


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    methods = [name for name, kind in PROCEDURES.items() if kind()._tests_all_pairs]
    shared.add_target(parser)
    add("--family", choices=[AUTO, *FAMILIES], help="(default: polynomial for one input, otherwise auto)")
    add("--sizes", type=shared.whole_numbers, metavar="LIST", help="degrees, df, units or inputs (default: 1-10)")
    add("--restarts", type=int, metavar="N", help="for mlp: trainings on each split (default: 10)")
    add("--decay", type=_decays, metavar="D", help="for mlp: weight decay, a list, or auto to tune it (default: 0)")
    add("--loss", choices=LOSSES, metavar="NAME", help="%(choices)s (default: rmse, or error for classes)")
    add("--folds", type=int, metavar="N", help="test sets in each shuffle (default: 2)")
    add("--repeats", type=int, metavar="N", help="shuffles (default: 30)")
    add("--race", action="store_true", help="stop scoring the models that are ruled out")
    add("--rule", choices=named_rules(), metavar="NAME", help="%(choices)s (default: robust)")
    add("--method", choices=methods, metavar="NAME", help="%(choices)s (default: bonferroni)")
    add("--alpha", type=float, metavar="A", help="the level of the tests (default: 0.1)")
    add("--predict", metavar="FILE", help="a table of new rows, to print as CSV with the chosen model's predictions")
    add("--predict-skip", type=shared.whole_numbers, default=[], metavar="LINES", help="--skip for that table")
    add("--predict-sheet", metavar="NAME", help="--sheet for that table")
    shared.add_table(parser)
    shared.add_seed_and_threads(parser)
    shared.add_plot(parser, "the errors and the fit")


def _decays(text: str) -> float | list[float] | str:
    try:
        return AUTO if text == AUTO else list(map(float, text.split(","))) if "," in text else float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number, a list such as 1,0.1, or the word auto") from None


def run(options: Namespace) -> None:
    if options.file == options.predict == "-":
        raise ValueError("only one of the two files can be standard input")
    if (options.predict_skip or options.predict_sheet) and not options.predict:
        raise ValueError("--predict-skip and --predict-sheet apply to the rows of --predict FILE")
    cv = fm.KFold(**shared.given(options, "folds", "repeats"))
    options.task = options.task or (options.loss and LOSSES[options.loss].task)
    sheet = Sheet(options, options.y)
    X, y, family = _data_and_family(options, sheet, cv.folds)
    new = read_new_rows(options, X, sheet.outline.separator) if options.predict else None  # before the long work
    choices = shared.given(options, "rule", "method", "alpha", "loss", "task", "race")
    pick = fm.select_model(family, X, y, cv=cv, rng=options.seed, n_jobs=options.threads, **choices)
    reason, _, evidence = str(pick).partition("\n")
    tried = X.iloc[:, : family.features[-1] or None] if type(family) is fm.Linear else X
    report = f"{reason}\n\n{heading(tried, y)}\n{with_flags(evidence)}"
    fields = {"y": y.name, "x": list(X), "rows": len(y), "family": options.family, **selection_fields(pick)}
    tables = {"models": models_table(pick)}
    if new:
        predictions = predict(pick.model, new)
        tables = {"predictions": beside(new, predictions, y.name)} | tables
        fields |= predictions._asdict()
    if new and not (options.out or options.json):  # the predictions are the result, and the report joins the notes
        print(report, file=sys.stderr)
        print(as_csv(tables["predictions"]), end="")
    else:
        show(options, report, fields)
    if options.out:
        sentences = [with_flags(part) for part in pick._report() if isinstance(part, str)]
        save(options, tables, [heading(tried, y), *sentences])
    if options.plot:
        with panels(options.plot, 2) as axes:
            draw(pick, X, y, *axes)


def _data_and_family(options: Namespace, sheet: Sheet, folds: int) -> tuple[Any, Any, Family]:
    """X, y and the family. It sets `options.family`: by default polynomials if they can do the job, or else auto."""
    inputs, is_default = offered_inputs(options, sheet), options.family is None
    if is_default:
        candidates = inputs if options.x else [column for column in inputs if not column.is_text]
        is_one_number = len(candidates) == 1 and not candidates[0].is_text
        is_curve = is_one_number and not is_classes(options, sheet.column(options.y))
        options.family = "polynomial" if is_curve else AUTO
    if not options.x:
        inputs = _of_numbers_or_levels(inputs) if options.family == AUTO else of_numbers(inputs)
    X, y = read_columns(options, sheet, inputs, levels=True)
    rows = len(y) - math.ceil(len(y) / folds)
    if is_default and not options.sizes and rows <= USUAL_SIZES[-1]:
        options.family = AUTO
    if (training := shared.given(options, "restarts", "decay")) and options.family not in ("mlp", AUTO):
        raise ValueError(f"--{next(iter(training))} applies to --family mlp, not to {options.family}")
    if options.family != AUTO:
        return X, y, named_family(options, X, y, rows)
    options.task = options.task or task_of(y, most_coded=2)
    return X, y, every_family(options, X, rows)


def _of_numbers_or_levels(columns: list[Column]) -> list[Column]:
    """Text is an input if it is mostly there and its labels recur, unlike names, dates and remarks."""

    def holds_levels(column: Column) -> bool:
        cells = column.cells
        labels = cells[cells != ""]
        return 2 * len(labels) > len(cells) and 1 < len(set(labels)) <= min(len(labels) / 2, MOST_LEVELS)

    levels = {column.name for column in columns if column.is_text and holds_levels(column)}
    numbers = {column.name for column in of_numbers([column for column in columns if column.name not in levels])}
    return [column for column in columns if column.name in levels or column.name in numbers]


def models_table(pick: fm.Selection) -> Table:
    """Every model, where the report may show only the best. The mean of one that a race stopped is an estimate."""
    scores = pick.scores
    by_split = scores.values.reshape(len(scores.labels), -1)
    return {
        "model": list(map(in_brief, scores.labels)),
        "loss": [scores.loss] * len(by_split),
        "mean": scores.estimated_means,
        **({"sd": spread(by_split)} if by_split.shape[1] > 1 else {}),
        "letters": [pick.letters.get(label) for label in scores.labels],
        "chosen": [label == pick.choice for label in scores.labels],
        **({"stopped": scores._stopped} if scores._stopped.any() else {}),
    }


def selection_fields(pick: fm.Selection) -> dict[str, Any]:
    models = zip(pick.scores.labels, pick.scores.means, strict=True)
    return {
        "choice": pick.choice,
        "reason": pick.reason,
        "loss": pick.scores.loss,
        "models": [
            {"model": m, "mean": mean, "not_different": pick.groups.get(m, ()), "letters": pick.letters.get(m)}
            for m, mean in models
        ],
        "warnings": list(map(with_flags, pick.warnings)),
        "omnibus": pick.comparison and omnibus_fields(pick.comparison.omnibus),
        "coefficients": pick.model.coefficients if type(pick.model) in (PolynomialFit, LinearFit, SubsetFit) else None,
    }


def draw(pick: fm.Selection, X: Any, y: Any, for_errors: "Axes", for_fit: "Axes") -> None:
    from fastmcp import plots

    plots.errors(pick, for_errors)
    plots.fit(pick.model, X, y, for_fit)
