"""What a new process imports, and how it copes with the kernel cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
# It needs a kernel, and one of the quickest to compile.
RANKS = """
import numpy as np
from fastmcp._core.numerics import midranks
from fastmcp.kernels import jit
print(midranks(np.array([5.0, 1.0, 5.0])).tolist())
(stats,) = [load().stats for load in jit.LOADERS if load.cache_info().currsize]
print(stats.cache_path is not None, len(stats.cache_hits))
"""


def start(code, folder=ROOT, **variables):
    environment = os.environ | {"PYTHONPATH": str(folder)} | {name: str(value) for name, value in variables.items()}
    return subprocess.Popen(
        [sys.executable, "-c", code], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    )


def lines(process):
    out, _ = process.communicate()
    assert process.returncode == 0
    return out.splitlines()


def test_import_leaves_the_heavy_and_the_optional_alone():
    loaded = set(lines(start("import fastmcp, sys; print(*sys.modules, sep='\\n')")))
    assert "fastmcp" in loaded
    assert not loaded & {"pandas", "matplotlib", "sklearn", "distributed", "fastmcp.cli", "fastmcp.plots"}


@pytest.mark.skipif(os.name != "posix", reason="the user's cache folder is moved by POSIX variables")
def test_it_works_with_no_writable_cache(tmp_path):
    for package in "fastmcp", "kernels":
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    blocked = tmp_path / "kernels" / "groups" / "__pycache__"
    blocked.touch()  # a file in the folder's place stops even root, whom permissions do not
    process = start(RANKS, tmp_path, NUMBA_CACHE_DIR=blocked, HOME=blocked, XDG_CACHE_HOME=blocked)
    assert lines(process) == ["[2.5, 1.0, 2.5]", "False 0"]


def test_several_processes_fill_a_cold_cache_at_once(tmp_path):
    racing = [start(RANKS, NUMBA_CACHE_DIR=tmp_path) for _ in range(3)]
    assert [lines(process)[0] for process in racing] == ["[2.5, 1.0, 2.5]"] * 3
    assert lines(start(RANKS, NUMBA_CACHE_DIR=tmp_path)) == ["[2.5, 1.0, 2.5]", "True 1"]
