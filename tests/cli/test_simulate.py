import io
from pathlib import Path

import pandas as pd
import pytest

import fastmcp as fm
from fastmcp.cli.saving import as_csv

STUDY = """
scenario = "power"
replicates = 500
seed = 4
[fixed]
means = [0, 0, 1]
methods = ["tukey", "snk"]
[vary]
n = [5, 10]
"""


@pytest.fixture
def simulate(fastmcp):
    Path("study.toml").write_text(STUDY)
    return lambda flags="": fastmcp("simulate", "study.toml", *flags.split())


def test_the_csv_holds_the_librarys_estimates(simulate):
    scenarios = fm.grid(fm.PowerScenario(means=[0, 0, 1], n=5, methods=["tukey", "snk"]), n=[5, 10])
    for flags, replicates, seed in ("", 500, 4), ("--replicates 1e3 --seed 0", 1000, 0):
        expected = fm.simulate(scenarios, replicates, rng=seed).to_frame().drop(columns="means")
        written = pd.read_csv(io.StringIO(simulate(flags).out))
        pd.testing.assert_frame_equal(written.drop(columns="means"), expected, rtol=1e-12, atol=0)
        assert [row["fwer"] for row in simulate(f"{flags} --json").json["estimates"]] == list(expected["fwer"])


def test_out_takes_the_csv_and_a_table_is_printed(simulate):
    assert "standard errors" in simulate("--out e.csv --plot e.png").out
    assert Path("e.csv").read_text() == simulate().out
    assert Path("e.png").stat().st_size


def test_shards_join_to_the_whole(simulate):
    for shard in 0, 1:
        assert simulate(f"--store s --shard {shard}/2 --json").json == {"seed": 4, "shard": [shard, 2]}
    stored = sorted(Path("s").rglob("*"))
    assert simulate("--store s").out == simulate("--threads 1").out
    assert sorted(Path("s").rglob("*")) == stored
    assert "seed" in simulate("--store s --seed 5").error


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--shard 0/2", "needs --store"),
        ("--store s --shard 2/2", "no shard 2"),
        ("--store s --shard 1", "such as 0/8"),
        ("--store s --shard 0/2 --out e.csv", "only part"),
        ("--out study.toml", "overwrite"),
        ("--replicates 0", "at least 1"),
    ],
)
def test_bad_options_get_one_line(simulate, flags, cause):
    assert cause in simulate(flags).error


def test_a_spreadsheet_will_not_run_a_label():
    table = {"=name": ["=1+1", "-a", "@b", 'c,"d"'], "value": [-1.5, float("nan"), 2, 3]}
    assert as_csv(table) == '\'=name,value\n\'=1+1,-1.5\n\'-a,\n\'@b,2\n"c,""d""",3\n'
