import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import fastmcp as fm
from fastmcp.kernels import jit


@pytest.mark.parametrize("edited", ["a/top", "a/middle", "b/middle", "b/leaf", "root", "a/leaf"])
def test_fingerprint_follows_imports_and_nothing_else(tmp_path, edited):
    sources = {
        "a/top": "from . import (\n    middle,\n)",
        "a/middle": "from ..b.middle import f",
        "b/middle": "from .leaf import f\nfrom ..root import g",
        "b/leaf": "",
        "root": "",
        "a/leaf": "",  # nothing imports it
    }
    for name, source in sources.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.py").write_text(source)
    before = jit.fingerprint(tmp_path / "a/top.py")
    (tmp_path / f"{edited}.py").write_text(sources[edited] + "\nx = 1")
    assert (jit.fingerprint(tmp_path / "a/top.py") == before) == (edited == "a/leaf")


def successor(n: int) -> int:
    return n + 1


@pytest.mark.parametrize(
    ("files", "damage"),
    [
        ("*.nbi", lambda data: b""),
        ("*.nbi", lambda data: data[:-9]),
        ("*.nbc", lambda data: b""),
        ("*.nbc", lambda data: data[: len(data) // 2]),
        ("*.nbc", lambda data: data[:300] + bytes(1000) + data[1300:]),
    ],
)
def test_a_broken_cache_costs_one_compilation(tmp_path, monkeypatch, files, damage):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    jit._compile(successor)
    (file,) = tmp_path.rglob(files)
    file.write_bytes(damage(file.read_bytes()))
    for hits in 0, 1:
        compiled = jit._compile(successor)
        assert (compiled(1), len(compiled.stats.cache_hits)) == (2, hits)


def scores(n_jobs=2):
    x = np.linspace(-1, 1, 60)
    return fm.evaluate(fm.MLP([1, 3], restarts=3, max_iter=20), x, np.sin(3 * x), rng=1, n_jobs=n_jobs).values


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
def test_same_bits_after_a_fork_from_two_threads_and_on_one():
    expected = scores()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        forked = pool.apply_async(scores).get(timeout=120)
    with ThreadPoolExecutor(2) as threads:
        at_once = list(threads.map(scores, [2, 2]))
    for values in forked, *at_once, scores(1):
        np.testing.assert_array_equal(values, expected)
