import json
from pathlib import Path

import numpy as np
import pytest

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"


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
