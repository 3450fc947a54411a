import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmcp as fm

QUICK = "--repeats", 3, "--threads", 1


@pytest.fixture
def trial(fastmcp, rng):
    """Saved as trial.csv."""
    frame = pd.DataFrame({"name": [f"s{n}" for n in range(90)], "dose": rng.uniform(0, 4, 90).round(3)})
    frame["site"] = rng.choice(["north", "south", "east"], 90)
    frame["gain"] = (frame.dose + 5 * (frame.site == "north") + rng.normal(0, 0.1, 90)).round(3)
    frame["ill"] = np.where(frame.dose + rng.normal(0, 0.3, 90) > 2, "yes", "no")
    frame.to_csv("trial.csv", index=False)
    return frame


def families(result):
    return list(dict.fromkeys(model["model"][0] for model in result["models"]))


def test_splines_and_tuned_networks_are_the_librarys(fastmcp, trial):
    for flags, family in [("spline", fm.Spline([2, 3])), ("mlp --decay auto", fm.MLP([2, 3], decay="auto"))]:
        command = f"select trial.csv --y gain --x dose --sizes 2-3 --race --json --family {flags}"
        result = fastmcp(*command.split()).json
        pick = fm.select_model(family, trial.dose, trial.gain, race=True, rng=0)
        assert result["reason"] == pick.reason
        np.testing.assert_allclose(np.array([model["mean"] for model in result["models"]], float), pick.scores.means)


def test_one_column_of_numbers_still_gets_polynomials(fastmcp, trial):
    result = fastmcp("select", "trial.csv", "--y", "gain", "--json").json
    assert (result["family"], result["x"], len(result["models"])) == ("polynomial", ["dose"], 10)


@pytest.mark.parametrize(
    ("flags", "inputs", "tried"),
    [
        ("--y gain --x dose --family auto", ["dose"], ["polynomial", "spline", "mlp"]),
        ("--y gain --ignore ill --family auto", ["dose", "site"], ["linear", "polynomial", "rbf", "mlp"]),
        ("--y gain --x site", ["site"], ["linear", "mlp"]),
        ("--y ill", ["dose", "site", "gain"], ["linear", "rbf", "mlp"]),
        ("--y gain --skip 14-91", ["dose"], ["polynomial", "spline", "mlp"]),
    ],
)
def test_auto_compares_the_families_that_fit(fastmcp, trial, flags, inputs, tried):
    result = fastmcp("select", "trial.csv", *flags.split(), *QUICK, "--json").json
    assert (result["family"], result["x"], families(result)) == ("auto", inputs, tried)


def test_auto_takes_more_inputs_than_rows(fastmcp, rng):
    frame = pd.DataFrame(rng.normal(size=(40, 60))).add_prefix("g")
    frame["y"] = 3 * frame.g7 + rng.normal(0, 0.1, 40)
    outcome = fastmcp("select", "t.csv", "--y", "y", *QUICK, table=frame.to_csv(index=False))
    assert outcome.out.startswith("The robust rule chooses topfeatures (1 feature) because")


def test_linear_says_what_it_tries(fastmcp, rng):
    table = pd.DataFrame(rng.normal(size=(60, 14))).add_prefix("v").to_csv(index=False)
    outcome = fastmcp("select", "t.csv", "--y", "v13", "--family", "linear", table=table)
    assert "at most 10 of the 13 inputs" in outcome.err
    assert "'v9': 60 rows" in outcome.out
    assert "Warning: No model clearly beats a constant" in outcome.out


def test_predictions_stand_beside_the_new_rows(fastmcp, trial):
    new = "Site;id;dose;rest\nnorth;007;1,5;-2\neast;=1+1;;0\nwest;9;9;0\n"
    command = "select trial.csv --y gain --x dose site --family linear --omit-missing --predict t.csv"
    outcome = fastmcp(*command.split(), table=new)
    table = pd.read_csv(io.StringIO(outcome.out), dtype={"id": str})
    assert (list(table), list(table.id)) == (["Site", "id", "dose", "rest", "predicted gain"], ["007", "'=1+1", "9"])
    assert list(table.rest) == [-2, 0, 0]
    np.testing.assert_allclose(table["predicted gain"], [6.5, np.nan, 9 + 5 / 3], atol=0.1)
    for words in ("The robust rule chooses", "in t.csv, 1 of 2 rows lie outside", "level 'west'", "lack an input"):
        assert words in outcome.err
    saved = fastmcp(*command.split(), "--out", "p.csv")
    assert (Path("p.csv").read_text(), saved.out.startswith("The robust rule")) == (outcome.out, True)


def test_classes_come_with_their_probabilities(fastmcp, trial):
    command = "select trial.csv --y ill --x dose --family linear --predict t.csv"
    result = fastmcp(*command.split(), "--json", table="dose\n0.125\n3.900\n").json
    assert (result["predictions"], result["classes"]) == (["no", "yes"], ["no", "yes"])
    np.testing.assert_allclose(result["probabilities"], [[1, 0], [0, 1]], atol=0.05)
    assert fastmcp(*command.split()).out.startswith("dose,predicted ill,probability no,probability yes\n0.125,no,")


@pytest.mark.parametrize(
    ("flags", "table", "cause"),
    [
        ("--predict t.csv", "a,b\n1,2\n", "in t.csv, there is no column 'dose'"),
        ("--predict t.csv", "dose\n1\nlots\n2\n", "--predict-skip 3"),
        ("--predict t.csv", "dose\n1,5\n2,5\n", "in t.csv, line 2"),
        ("--predict t.csv", "dose,id\n1,a\n,b\n", "line 3 has no value for 'dose'"),
        ("--predict absent.csv", "", "absent.csv"),
        ("--predict t.csv --out t.csv", "dose\n1\n", "would overwrite t.csv"),
        ("--predict-skip 2", "", "--predict FILE"),
        ("--family spline --x dose site", "", "a spline takes one input"),
        ("--family mlp --decay some", "", "the word auto"),
    ],
)
def test_bad_input_gets_one_line(fastmcp, trial, flags, table, cause):
    assert cause in fastmcp("select", "trial.csv", "--y", "gain", *flags.split(), table=table).error
