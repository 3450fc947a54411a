"""Find which groups differ, in a long or a wide table, or in a linear model."""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

import fastmcp as fm
from fastmcp.cli import findings, presenting
from fastmcp.cli import options as shared
from fastmcp.cli.files.numerals import typed_number
from fastmcp.cli.findings import Findings
from fastmcp.cli.formula import fit_model, marginal_means
from fastmcp.cli.groups import Groups, read_groups
from fastmcp.cli.labels import label_in_file, note_control, note_order
from fastmcp.comparison.contrasts import Contrasts
from fastmcp.comparison.procedure import PROCEDURES
from fastmcp.inference.doses import OrderedDoses
from fastmcp.inference.resampling.counting import STEPS_DOWN
from fastmcp.linear.fit import COVARIANCES

EXAMPLE = """fastmcp compare yields.csv --value yield --group variety --method tukey --out tukey.md
  fastmcp compare growth.csv --formula "gain ~ diet * sex + age" --group diet --by sex
  fastmcp compare accuracy.csv --block dataset --method wilcoxon --higher-is-better --diagram ranks.pdf"""

_ORDERED = "consecutive", "polynomial", "williams"
_FAMILIES = "pairs", "control", "mean", *_ORDERED
_OF_A_MODEL = "by", "anova_type", "cov", "row_weights", "weights", "at"
_OF_A_TABLE = "value", "block", "blocked"
_OF_A_PROCEDURE = "higher_is_better", "best", "standard_error", "exact", "trim", "k_ratio", "resamples"
_OF_CONTRASTS = "contrasts", "scores", "null"
_OF_TESTS = "method", "alpha", "adjust", "control", "alternative", *_OF_A_PROCEDURE, *_OF_CONTRASTS
_OF_GROUPS = "by", "at", "weights", "order", "diagram", *_OF_TESTS
_NEGATIONS = {"higher_is_better": "lower-is-better", "exact": "no-exact"}


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the groups").add_argument
    add("--value", nargs="+", action="extend", metavar="COLUMN", help="in a long table: the measurements, each apart")
    add("--group", action="append", metavar="COLUMN", help="in a long table: the groups (default: each column is one)")
    add("--block", metavar="COLUMN", help="the blocks, such as fields, subjects or data sets")
    add("--blocked", action="store_true", default=None, help="in a wide table: each row is a block")
    add("--order", nargs="+", metavar="GROUP", help="all the groups, such as doses from the lowest (default: as found)")

    add = parser.add_argument_group("a linear model, whose marginal means of --group are compared").add_argument
    add("--formula", metavar="TEXT", help="such as 'gain ~ diet * sex + age'; C(block) makes numbers a factor")
    add("--by", action="append", metavar="COLUMN", help="compare within each level of this")
    add("--at", action="append", metavar="COLUMN=VALUE", help="where to hold a covariate (default: its mean)")
    add("--weights", choices=["equal", "proportional"], help="of the levels that are averaged over (default: equal)")
    add("--anova-type", type=int, choices=[1, 2, 3], help="(default: 2)")
    add("--cov", choices=COVARIANCES, help="HC3 allows for unequal variances (default: classical)")
    add("--row-weights", metavar="COLUMN", help="for weighted least squares")

    add = parser.add_argument_group("the tests").add_argument
    methods = [name for name, kind in PROCEDURES.items() if not kind._needs_splits]
    add("--method", choices=methods, metavar="NAME", help="%(choices)s (default: tukey)")
    add("--adjust", metavar="NAME", help="for contrasts and plain tests such as welch: holm, bh, max-t, none and more")
    add("--alpha", type=float, metavar="A", help="the level of the tests (default: 0.05)")
    add("--control", metavar="GROUP", help="compare each group with this one (for dunnett: by default the first)")
    add("--alternative", choices=["two-sided", "greater", "less"], help="(default: two-sided)")
    add("--best", choices=["largest", "smallest"], help="for mcb (default: largest)")
    add("--standard-error", choices=["kramer", "harmonic"], help="for range tests such as snk (default: kramer)")
    add("--no-exact", dest="exact", action="store_false", default=None, help="for wilcoxon: the normal approximation")
    add("--trim", type=float, metavar="P", help="for yuen: the proportion cut from each end (default: 0.2)")
    add("--k-ratio", type=float, metavar="K", help="for waller-duncan (default: 100)")
    add("--resamples", type=shared.whole_number, metavar="N", help="for --adjust max-t (default: 9999)")

    add = parser.add_mutually_exclusive_group().add_argument
    add("--higher-is-better", action="store_true", default=None, help="the largest values are the best, with rank 1")
    add("--lower-is-better", dest="higher_is_better", action="store_false", default=None, help="the smallest are")

    add = parser.add_argument_group("contrasts, in place of a method's pairs").add_argument
    families = f"{', '.join(_FAMILIES)}; or your own, such as 'both=-1 0.5 0.5', repeated for each"
    add("--contrasts", action="append", type=_contrasts, metavar="WHICH", help=families)
    add("--scores", type=_numbers, metavar="NUMBERS", help="for polynomial: the groups' positions, such as '0 5 20'")
    add("--null", action="append", type=_number, metavar="X", help="their null value, or repeat it for each")

    shared.add_seed_and_threads(parser)
    shared.add_table(parser, file_required=False)  # --value may have taken it
    shared.add_plot(parser, "the groups and their differences")
    parser.add_argument("--diagram", type=shared.picture, metavar="FILE", help="draw the critical-difference diagram")


def _numbers(text: str) -> list[float]:
    """A comma without a space separates numbers only if nothing else does: in "-1 0,5 0,5" it is a decimal mark.

    >>> _numbers("-1, 1/2, .5"), _numbers("-1,0,1")
    ([-1.0, 0.5, 0.5], [-1.0, 0.0, 1.0])
    """
    items = re.split(r"[,;]?\s+|;", text.strip())
    numbers = [typed_number(item) for item in (items if len(items) > 1 else text.split(","))]
    if any(map(math.isnan, numbers)):
        raise ArgumentTypeError(f"{text!r} is not a list of numbers, such as '-1 0.5 1/2'")
    return numbers


def _number(text: str) -> float:
    if math.isnan(number := typed_number(text)):
        raise ArgumentTypeError(f"{text!r} is not one number, such as 2.5")
    return number


def _contrasts(text: str) -> str | tuple[str, list[float]]:
    """A family's name, or one contrast's name and weights."""
    name, _, weights = text.rpartition("=")
    if name or re.search(r"\d", weights):
        return name.strip() or weights.strip(), _numbers(weights)
    if text not in _FAMILIES:
        raise ArgumentTypeError(f"{text!r} is none of {', '.join(_FAMILIES)}, nor weights such as 'both=-1 0.5 0.5'")
    return text


def run(options: Namespace) -> None:
    if options.file is None:
        if len(options.value or ()) < 2:
            raise ValueError("the following arguments are required: FILE; see fastmcp compare --help")
        options.file = options.value.pop()  # as in `compare --value yield yields.csv`
    if options.plot and options.diagram and options.plot.resolve() == options.diagram.resolve():
        raise ValueError("--plot and --diagram name the same file")
    if options.formula is None:
        presenting.present(options, _of_a_table(options))
    else:
        presenting.present(options, {None: _of_a_model(options)})


def _of_a_table(options: Namespace) -> dict[str | None, Findings]:
    _refuse(options, _OF_A_MODEL, "needs --formula")
    found, by_value = {}, read_groups(options)
    for value, groups in by_value.items():
        try:
            found[value] = _tested(options, None, groups)
        except ValueError as error:
            raise ValueError(f"for {value!r}, {error}" if len(by_value) > 1 else str(error)) from None
    return found


def _of_a_model(options: Namespace) -> Findings:
    _refuse(options, _OF_A_TABLE, "does not go with --formula, which names the response and any blocks itself")
    if options.group is None:
        _refuse(options, _OF_GROUPS, "needs --group, the factor whose means are compared")
    elif options.order and len(options.group) > 1:
        raise ValueError("--order needs one --group")
    fitted = fit_model(options)
    model = findings.OfModel(options.formula, len(fitted.model.rows), fitted.model.anova(options.anova_type or 2))
    if options.group is None:
        return model
    means = marginal_means(options, fitted)
    return _tested(options, model, Groups(means, {}, list(means.labels)))


def _refuse(options: Namespace, names: Sequence[str], reason: str) -> None:
    for name in shared.given(options, *names):
        flag = _NEGATIONS[name] if getattr(options, name) is False else name
        raise ValueError(f"--{flag.replace('_', '-')} {reason}")


def _tested(options: Namespace, model: findings.OfModel | None, groups: Groups) -> Findings:
    choices = shared.given(options, "alpha", "alternative") | {"n_jobs": options.threads}
    if options.control is not None:
        choices["control"] = label_in_file(options.control, groups.labels)
    if not options.contrasts:
        return findings.OfComparison(model, _compared(options, groups.data, groups.layout | choices))
    described = _described(options, groups.data, groups.layout)
    contrasts = _contrasted(options, described or groups.data, groups.labels, choices)
    return findings.OfContrasts(model, contrasts, described, options.adjust or "single-step")


def _compared(options: Namespace, data: Any, choices: dict[str, Any]) -> fm.Comparison:
    _refuse(options, ["scores", "null"], "is for contrasts, as with --contrasts pairs")
    choices = choices | shared.given(options, "method", "adjust", *_OF_A_PROCEDURE)
    if options.adjust in STEPS_DOWN:
        choices["rng"] = options.seed
    result = fm.compare(data, **choices)
    if isinstance(result.hypotheses, OrderedDoses):
        note_order(options, result.labels)
    elif result.hypotheses.listed:
        note_control(options, result.labels)
    return result


def _described(options: Namespace, data: Any, layout: dict[str, Any]) -> fm.Comparison | None:
    """What gives the table of groups. None if no two means can be estimated, although their contrasts may be."""
    _refuse(options, [*_OF_A_PROCEDURE, "diagram"], "does not go with contrasts")
    if options.method not in (None, "t", "welch"):
        raise ValueError("contrasts take only --method t or welch; --adjust names their adjustment")
    if isinstance(data, fm.Estimates):
        if options.method == "welch":
            raise ValueError("--method welch does not go with --formula; --cov HC3 allows for unequal variances")
        if np.isfinite(data.values).sum(axis=-1).max() < 2:
            return None
    return fm.compare(data, options.method or "t", **layout, **shared.given(options, "alpha"))


def _contrasted(options: Namespace, means: Any, labels: Sequence[Hashable], choices: dict[str, Any]) -> Contrasts:
    weights, *more = options.contrasts
    if more and any(isinstance(each, str) for each in options.contrasts):
        raise ValueError("--contrasts takes one family, or else weights of your own each time")
    if not isinstance(weights, str):
        weights = dict(options.contrasts)
        if len(weights) < len(options.contrasts):
            raise ValueError("two of --contrasts have the same name")
    choices = choices | shared.given(options, "scores") | ({} if options.adjust is None else {"method": options.adjust})
    if options.null:
        choices["null"] = options.null if len(options.null) > 1 else options.null[0]
    contrasts = fm.contrasts(means, weights, **choices)
    if isinstance(weights, dict) or weights in _ORDERED:
        note_order(options, labels)
    elif weights == "control":
        note_control(options, labels)
    return contrasts
