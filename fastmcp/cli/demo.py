"""Run the four experiments of Galindo, Pizarro-Junquera and Guerrero on generated data."""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

import fastmcp as fm
from fastmcp._core.checks import Floats
from fastmcp.cli import options as shared
from fastmcp.cli.output import panels, progress, show, with_flags
from fastmcp.cli.saving import save, stacked
from fastmcp.cli.select import draw, models_table, selection_fields

EXAMPLE = "fastmcp demo --seed 1 --plot demo.png"


def _cubic(points: int, rng: np.random.Generator) -> tuple[Floats, Any]:
    x = rng.uniform(-1, 3, points)
    return x, 0.4 * x**3 - 0.5 * x**2 - 0.25 * x + rng.normal(0, 0.28, points)


def _blob_in_ring(points: int, rng: np.random.Generator) -> tuple[Floats, Any]:
    """The paper gives only the sizes of its two classes, which are as two to one."""
    in_ring = np.arange(points) < 2 * points // 3
    radius = rng.normal(np.where(in_ring, 1.6, 0.0), np.where(in_ring, 0.5, 0.7))
    position = radius * np.exp(2j * np.pi * rng.random(points))
    return np.column_stack([position.real, position.imag]), np.where(in_ring, "ring", "blob")


_EXPERIMENTS = [
    ("The degree of a noisy cubic", fm.Polynomial(), _cubic, 160),
    ("The degree of a noisy cubic", fm.Polynomial(), _cubic, 40),
    ("Hidden units for two classes", fm.MLP(), _blob_in_ring, 420),
    ("Hidden units for two classes", fm.MLP(), _blob_in_ring, 60),
]


def add_options(parser: ArgumentParser) -> None:
    shared.add_seed_and_threads(parser)
    shared.add_plot(parser, "the errors and the fits")


def run(options: Namespace) -> None:
    rng = np.random.default_rng(options.seed)
    runs = {}
    for question, family, generate, points in progress(_EXPERIMENTS, "experiments"):
        X, y = generate(points, rng)
        pick = fm.select_model(family, X, y, rng=rng, n_jobs=options.threads)
        runs[f"{question}, {points} points"] = pick, X, y
    report = "\n\n\n".join(f"{title}\n{'=' * len(title)}\n{pick}" for title, (pick, _, _) in runs.items())
    fields = [{"title": title, "rows": len(y), **selection_fields(pick)} for title, (pick, _, y) in runs.items()]
    show(options, with_flags(report), {"experiments": fields})
    if options.out:
        models = stacked({title: models_table(pick) for title, (pick, _, _) in runs.items()}, "experiment")
        save(options, {"models": models}, [f"{title}: {pick.reason}" for title, (pick, _, _) in runs.items()])
    if options.plot:
        with panels(options.plot, 2, len(runs), height=3.4) as axes:
            for (title, outcome), left, right in zip(runs.items(), axes[::2], axes[1::2], strict=True):
                draw(*outcome, left, right)
                left.set_title(title)
