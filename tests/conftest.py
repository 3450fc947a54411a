import json
from pathlib import Path

import numpy as np
import pytest

import fastmcp as fm

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"


@pytest.fixture(autouse=True)
def _forget_what_a_test_registers():
    before = [(registry, dict(registry)) for registry in fm.extend._REGISTRIES.values()]
    yield
    for registry, entries in before:
        registry.clear()
        registry.update(entries)


@pytest.fixture
def rng():
    return np.random.default_rng(2000)


@pytest.fixture(scope="session")
def reference():
    """The path of a third-party data set, which is kept outside the repository."""

    def path(name):
        if not (REFERENCE / name).exists():
            pytest.skip(f"the third-party data set {name} is not at hand")
        return REFERENCE / name

    return path


@pytest.fixture(scope="session")
def cases(reference):
    return lambda name: json.loads(reference(name).read_text())


@pytest.fixture
def cubic(rng):
    """160 noisy points of the paper's polynomial."""
    x = rng.uniform(-1, 3, 160)
    return x, 0.4 * x**3 - 0.5 * x**2 - 0.25 * x + rng.normal(0, 0.3, 160)


@pytest.fixture
def cubic_scores(cubic):
    return fm.evaluate(fm.Polynomial(range(1, 7)), *cubic, rng=0)


@pytest.fixture
def blobs(rng):
    """Three overlapping classes of 40, 30 and 20 rows."""
    codes = rng.permutation(np.repeat([0, 1, 2], [40, 30, 20]))
    return rng.normal(size=(90, 2)) + 2.5 * np.eye(3)[codes, :2], np.array(["ant", "bee", "cat"])[codes]
