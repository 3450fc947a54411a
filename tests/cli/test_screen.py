from pathlib import Path

import pandas as pd
import pytest

import fastmcp as fm


@pytest.mark.parametrize("options", [{}, {"index": "s2n", "probes": 2000, "probe": "gaussian", "fwer": 0.1}])
def test_screen_is_the_librarys(fastmcp, examples, options):
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    result = fastmcp("screen", examples / "markers.csv", "--y", "status", "--seed", 3, "--json", *flags).json
    data = pd.read_csv(examples / "markers.csv")
    expected = fm.screen(data.drop(columns="status"), data["status"], rng=3, **options)
    pd.testing.assert_frame_equal(pd.DataFrame(result["features"]), expected.to_frame())
    assert (result["threshold"], result["probes"]) == (pytest.approx(expected.threshold), options.get("probes", 0))


def test_too_few_probes_give_a_one_line_warning(fastmcp, examples):
    outcome = fastmcp("screen", examples / "markers.csv", "--y", "status", "--probes", 20, "--plot", "s.pdf")
    assert outcome.err.startswith("fastmcp: warning: 20 probes are too few")
    assert outcome.err.count("\n") == 1
    assert Path("s.pdf").read_bytes().startswith(b"%PDF")


def test_columns_may_be_named_by_numbers(fastmcp):
    table = "kind,400,402\n0,1,5\n0,2,4\n0,1,6\n1,8,5\n1,9,6\n1,9,4\n"
    features = fastmcp("screen", "t.csv", "--y", "kind", "--json", table=table).json["features"]
    assert {each["feature"]: each["selected"] for each in features} == {"400": True, "402": False}
