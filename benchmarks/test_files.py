"""Whole commands on files of 100 MB, against a process that only reads them with pandas."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

BYTES = 10**8
LONG = "compare", "--value", "v", "--group", "g"
SCREEN = "screen", "--y", "g"


def long_table(rng, rows=400_000):
    return pd.DataFrame(
        {"g": rng.choice(["control", "low", "mid", "high"], rows), "v": rng.normal(10, 2, rows).round(4)}
    )


def coded(rng):
    return pd.DataFrame({"g": rng.integers(1, 5, 400_000), "v": rng.normal(10, 2, 400_000).round(1)})


def amounts(rng):
    table = long_table(rng, 2_000_000)
    return table.assign(v=[f"${amount:,.2f}" for amount in 5000 * table.v])


def features(rng, columns, draw):
    table = pd.DataFrame(draw(size=(10**6 // columns, columns)).round(4)).add_prefix("x")
    return pd.concat([pd.Series(rng.choice(["a", "b"], len(table)), name="g"), table], axis=1)


# name: (a table to repeat, the command, how it is written)
FILES = {
    "labels and values": (long_table, LONG, {}),
    "the same, with semicolons and decimal commas": (long_table, LONG, {"sep": ";", "decimal": ","}),
    "one-digit codes and short values": (coded, LONG, {}),
    "amounts such as $51,234.50": (amounts, LONG, {}),
    "50 features": (lambda rng: features(rng, 50, rng.normal), SCREEN, {}),
    "20,000 features": (lambda rng: features(rng, 20_000, rng.normal), SCREEN, {}),
    "2,000 features of one digit": (lambda rng: features(rng, 2000, partial(rng.integers, 3)), SCREEN, {}),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the peak resident size is read from /proc")
@pytest.mark.parametrize("name", FILES)
def test_a_command(race, tmp_path, tmp_path_factory, name):
    build, (command, *flags), dialect = FILES[name]
    header, _, rows = build(np.random.default_rng(0)).to_csv(index=False, **dialect).partition("\n")
    text = f"{header}\n{rows * (BYTES // len(rows) + 1)}"
    file, peaks = tmp_path / "table.csv", []
    file.write_text(text[: text.rindex("\n", 0, BYTES) + 1])
    bytecode = {"PYTHONPYCACHEPREFIX": str(tmp_path_factory.getbasetemp() / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}

    def python(code):
        done = subprocess.run([sys.executable, "-c", code], env=os.environ | bytecode, capture_output=True, check=True)
        return done.stdout.decode()

    def ours():
        run = f"from fastmcp.cli import main; assert not main({[command, str(file), *flags]})"
        status = python(f"{run}; print(open('/proc/self/status').read())")
        peaks.append(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 10**6)

    def peer():
        python(f"import pandas; pandas.read_csv({str(file)!r}, **{dialect})")

    race(name, ours, "pandas", peer, target=3, rounds=5).update(table="files", memory=peaks[-1])
    file.unlink()
