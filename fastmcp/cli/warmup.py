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
    folders = [each.stats.cache_path for each in compiled]
    if None in folders:
        raise ValueError("no cache folder is writable, so nothing was kept; set NUMBA_CACHE_DIR to one that is")
    folder = os.path.commonpath(folders)
    show(options, f"{len(compiled)} kernels are ready in {folder}", {"kernels": len(compiled), "cache": folder})
