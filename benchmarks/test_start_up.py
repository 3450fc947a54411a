import os
import subprocess
import sys
import tempfile

import pytest

SELECT = """
import numpy as np, fastmcp as fm
x = np.linspace(-1, 3, 160)
assert fm.select_model(fm.Polynomial(), x, x**3 + np.random.default_rng(0).normal(size=160), rng=0).choice
"""


def python(code, **environment):
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | environment)


def select_cold():
    with tempfile.TemporaryDirectory() as empty:
        python(SELECT, NUMBA_CACHE_DIR=empty)


@pytest.mark.parametrize(
    ("cache", "ours", "target"), [("warm", lambda: python(SELECT), 1), ("cold", select_cold, 1 / 8)]
)
def test_a_new_process(race, cache, ours, target):
    job, peer = f"a new process selects a degree, {cache} cache", "import sklearn.neural_network"
    race(job, ours, f"`{peer}`", lambda: python(peer), target=target, rounds=5)
