"""Compile every kernel ahead of use, as for a container image or a cluster node."""

import importlib
import multiprocessing
import os
import pkgutil
from argparse import ArgumentParser, Namespace
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from fastmcp import kernels
from fastmcp._core.threads import thread_count
from fastmcp.cli.output import progress, show
from fastmcp.cli.saving import save
from fastmcp.kernels import jit

EXAMPLE = "NUMBA_CACHE_DIR=/opt/kernels fastmcp warmup"

_MOST_PROCESSES = 8  # each takes about half a gigabyte


def add_options(parser: ArgumentParser) -> None:
    """It has none of its own."""


def _compile(module: str) -> None:
    for kernel in vars(importlib.import_module(module)).values():
        if getattr(kernel, "__module__", None) == module and hasattr(kernel, "load"):
            kernel.load()


def run(options: Namespace) -> None:
    modules = [module.name for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}.")]
    # Numba compiles one function at a time, so other processes fill the cache, and this one reads it back.
    with ProcessPoolExecutor(min(thread_count(None), _MOST_PROCESSES), multiprocessing.get_context("spawn")) as pool:
        for module, _ in zip(progress(modules, "modules"), pool.map(_compile, modules), strict=True):
            importlib.import_module(module)
    compiled: list[Any] = [load() for load in jit.LOADERS]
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
    if options.out:
        save(options, {"caches": {"cache": folders, "kernels": list(map(len, by_place.values()))}}, [])
