"""Run the Monte Carlo study in a TOML file, and write its estimates as tidy CSV."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

import fastmcp as fm
from fastmcp.cli import options as shared
from fastmcp.cli.output import panels, records, show
from fastmcp.cli.saving import as_csv, is_markdown, save
from fastmcp.simulation.engine.attempts import ReplicateError
from fastmcp.simulation.engine.results.study import Study
from fastmcp.simulation.study_file import read_study

EXAMPLE = "fastmcp simulate study.toml --store chunks --out estimates.csv"


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="the study")
    add("--replicates", type=shared.whole_number, metavar="N", help="for each scenario (default: the file's)")
    add("--store", type=Path, metavar="FOLDER", help="keep finished chunks here, and resume from them")
    add("--shard", type=_shard, metavar="I/N", help="only put shard I of N, counted from 0, into the store")
    shared.add_seed_and_threads(parser, seed=None)
    shared.add_plot(parser, "the estimates")


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise ArgumentTypeError(f"{text!r} is not two whole numbers such as 0/8")
    return int(match[1]), int(match[2])


def run(options: Namespace) -> None:
    if options.shard and not options.store:
        raise ValueError("--shard needs --store, where the shards meet")
    if options.shard and (options.out or options.plot):
        raise ValueError("a shard is only part of the study; give --out and --plot to the last run, without --shard")
    scenarios, settings = read_study(options.file)
    settings |= shared.given(options, "replicates", "store", "shard")
    settings["rng"] = settings.get("rng", 0) if options.seed is None else options.seed
    try:
        study = fm.simulate(scenarios, n_jobs=options.threads, **settings)
    except ReplicateError as error:
        raise ValueError(str(error)) from None
    if options.shard:
        index, shards = options.shard
        done = f"Shard {index}/{shards} is stored. When all are, the same command without --shard joins them."
        show(options, done, {"seed": study.seed, "shard": options.shard})
        return
    table = study._table()
    if options.out:
        report = study._report()
        printed = next(part for part in report if not isinstance(part, str))
        save(options, {"estimates": printed if is_markdown(options.out) else table}, report)
    fields = {"seed": study.seed, "estimates": records(table)}
    show(options, study if options.out else as_csv(table).rstrip("\n"), fields)
    if options.plot:
        _draw(study, options.plot)


def _draw(study: Study, path: Path) -> None:
    from fastmcp import plots
    from fastmcp.plots.studies import main_measures

    measures = main_measures(study)
    with panels(path, len(measures), height=4.8) as axes:
        for measure, ax in zip(measures, axes, strict=True):
            plots.curves(study, ax, measure=measure)
