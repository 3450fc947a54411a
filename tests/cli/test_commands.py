import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmcp as fm
from fastmcp import cli

PNG = b"\x89PNG"


@pytest.mark.parametrize("command", cli._COMMANDS)
def test_help_has_an_example_that_parses(fastmcp, command):
    for line in fastmcp(command, "--help").out.partition("example:")[2].strip().split("\n"):
        example = shlex.split(line)
        arguments = example[example.index("fastmcp") + 1 :]
        assert cli._parser(arguments).parse_args(arguments).run.__module__ == f"fastmcp.cli.{command}"


def test_demo_runs_the_four_experiments(fastmcp):
    experiments = fastmcp("demo", "--json", "--plot", "demo.png").json["experiments"]
    assert [each["rows"] for each in experiments] == [160, 40, 420, 60]
    assert [each["choice"] for each in experiments[:2]] == [3, 3]
    assert 3 <= experiments[2]["choice"] <= 5
    assert Path("demo.png").read_bytes().startswith(PNG)


def test_select_is_the_librarys_select_model(fastmcp, examples):
    flags = "--y FORCE --sizes 1-4,6 --folds 3 --repeats 5 --loss mae --rule min --seed 7 --threads 1 --json"
    result, data = fastmcp("select", examples / "curve.csv", *flags.split()).json, pd.read_csv(examples / "curve.csv")
    family = fm.Polynomial([1, 2, 3, 4, 6])
    pick = fm.select_model(family, data["stretch"], data["force"], "min", cv=fm.KFold(3, 5), loss="mae", rng=7)
    assert (result["y"], result["x"], result["rows"], result["reason"]) == ("force", ["stretch"], 120, pick.reason)
    np.testing.assert_allclose([model["mean"] for model in result["models"]], pick.scores.means)
    np.testing.assert_allclose(result["coefficients"], pick.model.coefficients)


@pytest.mark.parametrize(
    ("name", "family", "rule"), [("rbf", fm.RBF(range(1, 11)), "one-se"), ("linear", fm.Linear([1, 2]), "noninferior")]
)
def test_select_offers_the_other_families_and_rules(fastmcp, examples, name, family, rule):
    flags = f"--y status --x m02 m06 --family {name} --rule {rule} --json --plot fit.svg"
    result, data = (
        fastmcp("select", examples / "markers.csv", *flags.split()).json,
        pd.read_csv(examples / "markers.csv"),
    )
    pick = fm.select_model(family, data[["m02", "m06"]], data["status"], rule, rng=0)
    assert result["reason"] == pick.reason
    np.testing.assert_allclose([model["mean"] for model in result["models"]], pick.scores.means)


def test_select_on_published_data(fastmcp, reference):
    pick = fm.select_model(fm.Polynomial(), *np.loadtxt(reference("mcycle.csv"), delimiter=",", skiprows=1).T, rng=0)
    result = fastmcp("select", reference("mcycle.csv"), "--y", "accel", "--json").json
    assert (result["choice"], [model["mean"] for model in result["models"]]) == (pick.choice, list(pick.scores.means))
    flags = "--y yc --family mlp --sizes 1-4 --repeats 5 --json --plot fit.png"
    result = fastmcp("select", reference("synth_tr.csv"), *flags.split()).json
    assert result["loss"] == "error"
    assert result["models"][result["choice"] - 1]["mean"] < 0.17
    assert Path("fit.png").read_bytes().startswith(PNG)


def test_select_says_what_it_leaves_out(fastmcp):
    table = "id,name,x,y\n" + "".join(f"{n},s{n},{n / 2},{'' if n == 3 else n * n}\n" for n in range(1, 13))
    assert "'id' seems to number the rows" in fastmcp("select", "t.csv", "--y", "y", table=table).err
    outcome = fastmcp(*["select", "t.csv", "--y", "y", "--ignore", "id", "--sizes", "1-2", "--omit-missing", "--json"])
    assert (outcome.json["x"], outcome.json["rows"], outcome.json["choice"]) == (["x"], 11, 2)
    assert "no numbers: 'name'" in outcome.err
    assert "1 of 12 rows" in outcome.err


@pytest.mark.parametrize("method", ["tukey", "nemenyi", "dunnett", "mcb", "snk"])
def test_long_and_wide_tables_agree_with_the_library(fastmcp, examples, method):
    long = pd.read_csv(examples / "yields.csv")
    expected = fm.compare(long, method, value="yield", group="variety", block="field").to_frame()
    wide = long.pivot(index="field", columns="variety", values="yield").to_csv()
    flags = "--json", "--block", "field", "--method", method
    for outcome in (
        fastmcp("compare", examples / "yields.csv", *flags, "--value", "yield", "--group", "variety"),
        fastmcp("compare", examples / "yields.csv", *flags),
        fastmcp("compare", "t.csv", *flags, "--plot", "c.svg", table=wide),
    ):
        pairs = pd.DataFrame(outcome.json["pairs"]).drop(columns="standardised_difference")
        pd.testing.assert_frame_equal(pairs, expected)
    assert "Arran" in Path("c.svg").read_text("utf-8")


def test_short_columns_are_smaller_groups_but_incomplete_blocks(fastmcp):
    table = "a,b\n1,5\n2,7\n3,\n"
    assert [group["n"] for group in fastmcp("compare", "t.csv", "--json", table=table).json["groups"]] == [3, 2]
    assert "line 4 has no value for 'b'" in fastmcp("compare", "t.csv", "--blocked").error


def test_a_missing_value_takes_its_block_along(fastmcp, examples):
    table = (examples / "yields.csv").read_text().rstrip().rpartition(",")[0] + ",NA"
    outcome = fastmcp("compare", "t.csv", "--block", "field", "--omit-missing", "--json", table=table)
    assert {group["n"] for group in outcome.json["groups"]} == {4}
    assert "incomplete blocks 'hill'" in outcome.err


def test_an_open_interval_is_null_in_json(fastmcp):
    flags = "--method dunnett --control B --alternative greater --json"
    (pair,) = fastmcp("compare", "t.csv", *flags.split(), table="a,b\n1,5\n2,7\n").json["pairs"]
    assert (pair["a"], pair["b"], pair["difference"], pair["ci_high"]) == ("a", "b", -4.5, None)


def test_a_label_cannot_steer_the_terminal(fastmcp):
    table = "\x1b[31mred,b\n1,5\n2,7\n"
    for text in fastmcp("compare", "t.csv", table=table).out, fastmcp("compare", "t.csv", "--block", "c").error:
        assert "\x1b" not in text
        assert r"\x1b[31mred" in text


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "required: COMMAND"),
        ("compare absent.csv", "absent.csv: No such file"),
        ("compare t.csv --value a", "both --value and --group"),
        ("compare t.csv --method tuky", "invalid choice"),
        ("compare t.csv --ignore c --alpha 5", "alpha must be between 0 and 1"),
        ("compare t.csv --plot c.doc", "must end in one of .png"),
        ("compare t.csv --plot absent/c.png", "existing folder"),
        ("compare t.csv --encoding klingon", "--encoding: 'klingon' is unknown"),
        ("select t.csv --y z", "no column 'z'; the columns are 'a', 'b', 'c'"),
        ("screen t.csv --y x", "no column 'x'"),
        ("select t.csv --y a --family polynomial", "too few points for degree 10"),
        ("select t.csv --y a", "too few rows to fit any family"),
        ("select t.csv --y a --x a", "both --x and --y"),
        ("select t.csv --y c --family polynomial", "give --family auto"),
        ("select t.csv --y a --family rbf --decay 1", "applies to --family mlp"),
        ("select t.csv --y a --sizes 5-1", "such as 1-5,8"),
        ("select t.csv --y a --sizes 1-999", "past the limit"),
        ("demo --seed -1", "not a whole number"),
    ],
)
def test_bad_input_gets_one_line(fastmcp, command, cause):
    assert cause in fastmcp(*command.split(), table="a,b,c\n1,5,x\n2,7,y\n4,8,x\n").error


def test_a_missing_extra_is_named_before_any_work(fastmcp, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "its 'plot' extra" in fastmcp("demo", "--plot", "demo.png").error


def test_a_reader_that_stops_early_causes_no_traceback(examples):
    command = [sys.executable, "-m", "fastmcp", "compare", examples / "yields.csv", "--block", "field"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=examples.parent) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_warmup_loads_every_kernel(fastmcp, examples):
    source = "".join(file.read_text("utf-8") for file in examples.parent.glob("kernels/*/*.py"))
    marked = source.count("\n@kernel\n")
    result = fastmcp("warmup", "--json").json
    assert result["kernels"] == marked
    assert len(list(Path(result["cache"]).rglob("*.nbi"))) >= marked


def test_compare_goes_on_without_letters_that_are_too_many(fastmcp, monkeypatch):
    monkeypatch.setattr("fastmcp.comparison.letters.MOST_LETTERS", 2)
    table = "a,b,c\n1,11,21\n2,12,22\n"
    assert "Letters are not shown" in fastmcp("compare", "t.csv", table=table).out
    outcome = fastmcp("compare", "t.csv", "--json")
    assert [group["letters"] for group in outcome.json["groups"]] == [None] * 3
    assert "left out the letters" in outcome.err


def test_a_doubt_is_told_once_and_names_a_flag(fastmcp):
    table = "subject,a,b\n" + "".join(f"{row + 1},{row**2 % 7}.5,{10 * (row % 3)}\n" for row in range(12))
    assert "give --task classification if" in fastmcp("screen", "t.csv", "--y", "b", table=table).err
    (doubt,) = fastmcp("compare", "t.csv", "--ignore", "b", table=table).err.splitlines()
    assert "'subject'" in doubt
    assert "--ignore" in doubt
