"""Tell the columns that are relevant to one column from the distracters."""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

import fastmcp as fm
from fastmcp._core.results import Result
from fastmcp.cli import options as shared
from fastmcp.cli.files.numerals import typed_number
from fastmcp.cli.files.sheet import Sheet
from fastmcp.cli.inputs import heading, of_numbers, offered_inputs, read_columns
from fastmcp.cli.labels import label_in_file
from fastmcp.cli.output import note, panels, records, show
from fastmcp.cli.saving import save
from fastmcp.comparison.procedure import read_procedure
from fastmcp.features.indices import INDICES
from fastmcp.features.probes import KINDS
from fastmcp.features.rates import RATE_OF
from fastmcp.kernels import jit

EXAMPLE = "fastmcp screen markers.csv --y status --index t --probes 10000 --fdr 0.1"
_PASSED_ON = "index", "fdr", "fwer", "adjust", "resamples", "probes", "probe", "task", "nan_policy"
_ABOUT = "index", "control", "level", "probes", "threshold", "adjust", "resamples", "reference", "effect_measure"


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    shared.add_target(parser)
    add("--index", choices=INDICES, metavar="NAME", help="%(choices)s (default: anova for classes, else pearson)")
    level = parser.add_mutually_exclusive_group().add_argument
    level("--fdr", type=float, metavar="Q", help="the false discovery rate (default: 0.05)")
    level("--fwer", type=float, metavar="A", help="or the chance of selecting any distracter")
    add("--adjust", choices=RATE_OF, metavar="NAME", help="%(choices)s (default: bh, or bonferroni for --fwer)")
    add("--resamples", type=shared.whole_number, metavar="N", help="the permutations of max-t (default: 10000)")
    add("--probes", type=shared.whole_number, metavar="N", help="take p-values from N random probes, not from a test")
    add("--probe", choices=KINDS, help="the kind of probe (default: permuted)")
    add("--reference", metavar="CLASS", help="the class that differences start from (default: the first if sorted)")
    add("--nan-policy", choices=["raise", "omit"], help="omit: test each column on the rows where it has a value")
    add("--post-hoc", metavar="METHOD", help="compare the classes in each selected column, as by tukey or dunnett")
    shared.add_table(parser)
    shared.add_seed_and_threads(parser)
    shared.add_plot(parser, "the scores and the threshold")
    add("--volcano", type=shared.picture, metavar="FILE", help="draw the p-values against the differences, likewise")


def run(options: Namespace) -> None:
    if options.post_hoc:
        read_procedure(options.post_hoc)  # so that a long run does not end in a typing error
    X, as_read = _read(options)
    y = _as_typed(as_read)
    choices = shared.given(options, *_PASSED_ON)
    if options.reference is not None:
        choices["reference"] = label_in_file(options.reference, y.unique().tolist())
    result = fm.screen(X, y, rng=options.seed, n_jobs=options.threads, **choices)
    about = {name: getattr(result, name) for name in _ABOUT}
    effects = {"feature": result.features, **result._effects()}
    fields = {"y": y.name, "rows": len(y), **about, "features": records(result._table()), "effects": records(effects)}
    tables = {"features": {**result._table(), **effects}}
    results: list[Result] = [result]
    if options.post_hoc and result.classes and not result.selected.any():
        note("no column was selected, so there are no post-hoc tests")
        fields["post_hoc"] = None
    elif options.post_hoc:
        tests = result.post_hoc(X, y, options.post_hoc, n_jobs=options.threads)
        fields["post_hoc"] = {"method": tests.method, "alpha": tests.alpha, "pairs": records(tests._table())}
        tables["pairs"] = dict(tests._table())
        results.append(tests)
    show(options, heading(X, as_read) + "\n" + "\n\n".join(map(str, results)), fields)
    if options.out:
        save(options, tables, [heading(X, as_read), *(part for each in results for part in each._report())])
    if options.plot:
        with panels(options.plot, 1) as (ax,):
            result.plot(ax)
    if options.volcano:
        from fastmcp.plots import volcano

        with panels(options.volcano, 1) as (ax,):
            volcano(result, ax)


@jit.without_garbage_collection()  # as in `Sheet`
def _read(options: Namespace) -> tuple[Any, Any]:
    sheet = Sheet(options, options.y)
    inputs = offered_inputs(options, sheet)
    return read_columns(options, sheet, inputs if options.x else of_numbers(inputs), gaps=options.nan_policy == "omit")


def _as_typed(y: Any) -> Any:
    """Whole numbers print as such, and labels that spell numbers go by size: as text, 10 would come before 5."""
    import pandas as pd

    if y.dtype.kind == "f":
        return y.astype(np.int64) if ((y % 1 == 0) & (y.abs() < 2**53)).all() else y
    if np.isnan([typed_number(label) for label in y.unique()]).any():
        return y
    return y.astype(pd.CategoricalDtype(sorted(y.unique(), key=typed_number), ordered=True))
