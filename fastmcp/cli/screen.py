"""Tell the columns that are relevant to one column from the distracters."""

from argparse import ArgumentParser, Namespace

import fastmcp as fm
from fastmcp.cli import options as shared
from fastmcp.cli.output import panels, records, show
from fastmcp.cli.sheet import heading, read_inputs_and_target
from fastmcp.features.indices import INDICES
from fastmcp.features.probes import KINDS

EXAMPLE = "fastmcp screen markers.csv --y status --index t --probes 10000 --fdr 0.1"


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    shared.add_target(parser)
    add("--index", choices=INDICES, metavar="NAME", help="%(choices)s (default: anova for classes, else pearson)")
    level = parser.add_mutually_exclusive_group().add_argument
    level("--fdr", type=float, metavar="Q", help="the false discovery rate (default: 0.05)")
    level("--fwer", type=float, metavar="A", help="or the chance of selecting any distracter")
    add("--probes", type=shared.whole_number, metavar="N", help="take p-values from N random probes, not from a test")
    add("--probe", choices=KINDS, help="the kind of probe (default: permuted)")
    shared.add_table(parser)
    shared.add_seed_and_threads(parser)
    shared.add_plot(parser, "the scores and the threshold")


def run(options: Namespace) -> None:
    X, y = read_inputs_and_target(options)
    choices = shared.given(options, "index", "fdr", "fwer", "probes", "probe", "task")
    result = fm.screen(X, y, rng=options.seed, n_jobs=options.threads, **choices)
    about = {name: getattr(result, name) for name in ("index", "control", "level", "probes", "threshold")}
    fields = {"y": y.name, "rows": len(y), **about, "features": records(result._table())}
    show(options, f"{heading(X, y)}\n{result}", fields)
    if options.plot:
        with panels(options.plot, 1) as (ax,):
            result.plot(ax)
