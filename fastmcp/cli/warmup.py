"""Compile every kernel ahead of use, as for a container image or a cluster node."""

import importlib
import os
import pkgutil
from argparse import ArgumentParser, Namespace
from typing import Any

from fastmcp import kernels
from fastmcp.cli.output import progress, show
from fastmcp.kernels import jit

EXAMPLE = "NUMBA_CACHE_DIR=/opt/kernels fastmcp warmup"


def add_options(parser: ArgumentParser) -> None:
    """It has none of its own."""


def run(options: Namespace) -> None:
    for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."):
        importlib.import_module(module.name)
    compiled: list[Any] = [load() for load in progress(jit.LOADERS, "kernels")]
    by_place: dict[str, list[str]] = {}
    for cache in (each._cache for each in compiled):
        if cache.cache_path is None:
            raise ValueError(
                "the kernels could not all be kept: no cache folder is writable, or its disk is full; "
                "set NUMBA_CACHE_DIR to another folder"
            )
        by_place.setdefault(cache.place, []).append(cache.cache_path)
    folders = [os.path.commonpath(paths) for paths in by_place.values()]
    fields = {"kernels": len(compiled), "cache": os.pathsep.join(folders)}
    show(options, f"{len(compiled)} kernels are ready in {' and '.join(folders)}", fields)
