"""Choose how complex a model of one column should be."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import fastmcp as fm
from fastmcp._core.registry import is_built_in
from fastmcp.cli import options as shared
from fastmcp.cli.output import omnibus_fields, panels, show
from fastmcp.cli.sheet import heading, listed, read_inputs_and_target
from fastmcp.comparison.procedure import PROCEDURES
from fastmcp.data.losses import LOSSES
from fastmcp.models.family import FAMILIES, Family
from fastmcp.models.linear import LinearFit
from fastmcp.models.polynomial import PolynomialFit
from fastmcp.models.subsets import SubsetFit
from fastmcp.selection.rules import named_rules

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EXAMPLE = "fastmcp select curve.csv --y force --family polynomial --plot fit.png"


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    methods = [name for name, kind in PROCEDURES.items() if kind()._tests_all_pairs]
    shared.add_target(parser)
    add("--family", choices=FAMILIES, default="polynomial", help="(default: polynomial)")
    add("--sizes", type=shared.whole_numbers, metavar="LIST", help="degrees, units, centres or inputs (default: 1-10)")
    add("--restarts", type=int, metavar="N", help="for mlp: trainings on each split (default: 10)")
    add("--decay", type=float, metavar="D", help="for mlp: weight decay (default: 0)")
    add("--loss", choices=LOSSES, metavar="NAME", help="%(choices)s (default: rmse, or error for classes)")
    add("--folds", type=int, metavar="N", help="test sets in each shuffle (default: 2)")
    add("--repeats", type=int, metavar="N", help="shuffles (default: 30)")
    add("--rule", choices=named_rules(), metavar="NAME", help="%(choices)s (default: occam)")
    add("--method", choices=methods, metavar="NAME", help="%(choices)s (default: bonferroni)")
    add("--alpha", type=float, metavar="A", help="the level of the tests (default: 0.1)")
    shared.add_table(parser)
    shared.add_seed_and_threads(parser)
    shared.add_plot(parser, "the errors and the fit")


def _family(options: Namespace, inputs: int) -> Family:
    training = shared.given(options, "restarts", "decay")
    if training and options.family != "mlp":
        raise ValueError(f"--{next(iter(training))} applies to --family mlp, not to {options.family}")
    kind: Any = FAMILIES[options.family]
    if not is_built_in(kind):
        return _users_family(kind, options.sizes)
    if kind is fm.Subsets:
        sizes = options.sizes or range(inputs + 1)
        if list(sizes) != list(range(min(sizes), max(sizes) + 1)):
            raise ValueError("--family subsets takes --sizes as one range, such as 1-4")
        return fm.Subsets(min_size=min(sizes), max_size=max(sizes))
    sizes = options.sizes or range(1, 1 + (min(10, inputs) if kind.complexity == "features" else 10))
    family: Family = kind(sizes, **training)
    return family


def _users_family(kind: Any, sizes: Any) -> Family:
    """It keeps its own defaults, and its first argument need not be its sizes."""
    try:
        family: Family = kind(labels=tuple(sizes)) if sizes else kind()
    except TypeError as error:
        raise ValueError(f"--family {kind.name} can set only the labels, from --sizes: {error}") from None
    return family


def run(options: Namespace) -> None:
    cv = fm.KFold(**shared.given(options, "folds", "repeats"))
    options.task = options.task or (options.loss and LOSSES[options.loss].task)
    X, y = read_inputs_and_target(options)
    if options.family == "polynomial" and y.dtype.kind != "f":
        raise ValueError(f"column {y.name!r} holds classes, which a polynomial cannot predict; give --family mlp")
    if options.family == "polynomial" and X.shape[1] > 1:
        raise ValueError(f"a polynomial takes one input; pick one of {listed(list(X))} with --x, or give --family mlp")
    family, choices = _family(options, X.shape[1]), shared.given(options, "rule", "method", "alpha", "loss", "task")
    pick = fm.select_model(family, X, y, cv=cv, rng=options.seed, n_jobs=options.threads, **choices)
    show(options, f"{heading(X, y)}\n{pick}", {"y": y.name, "x": list(X), "rows": len(y), **selection_fields(pick)})
    if options.plot:
        with panels(options.plot, 2) as axes:
            draw(pick, X, y, *axes)


def selection_fields(pick: fm.Selection) -> dict[str, Any]:
    models = zip(pick.scores.labels, pick.scores.means, strict=True)
    return {
        "choice": pick.choice,
        "reason": pick.reason,
        "loss": pick.scores.loss,
        "models": [{"model": m, "mean": mean, "not_different": pick.groups.get(m, ())} for m, mean in models],
        "omnibus": pick.comparison and omnibus_fields(pick.comparison.omnibus),
        "coefficients": pick.model.coefficients if type(pick.model) in (PolynomialFit, LinearFit, SubsetFit) else None,
    }


def draw(pick: fm.Selection, X: Any, y: Any, for_errors: "Axes", for_fit: "Axes") -> None:
    from fastmcp import plots

    plots.errors(pick, for_errors)
    plots.fit(pick.model, X, y, for_fit)
