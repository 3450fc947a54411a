"""--out holds what --json does, and `compare` takes several columns of values."""

from pathlib import Path

import pandas as pd
import pytest


def assert_holds(name, records, *columns):
    pd.testing.assert_frame_equal(pd.read_csv(name)[list(columns)], pd.DataFrame(records)[list(columns)], rtol=1e-12)


def test_compare_saves_each_table(fastmcp, examples):
    model = "--formula", "gain ~ diet + age", "--group", "diet"
    outcome = fastmcp("compare", examples / "growth.csv", *model, "--json", "--out", "r.csv")
    assert_holds("r.csv", outcome.json["groups"], "group", "mean", "letters")
    assert_holds("r-pairs.csv", outcome.json["pairs"], "a", "b", "difference", "pvalue", "reject")
    assert_holds("r-terms.csv", outcome.json["anova"], "term", "sum_sq")
    assert "the pairs in r-pairs.csv" in outcome.err


def test_screen_select_and_demo_save_theirs(fastmcp, examples):
    screen = "screen", examples / "markers.csv", "--y", "status", "--post-hoc", "tukey"
    found = fastmcp(*screen, "--json", "--out", "s.csv").json
    assert_holds("s.csv", found["features"], "feature", "pvalue", "selected")
    assert_holds("s.csv", found["effects"], "feature", "effect_size")
    assert_holds("s-pairs.csv", found["post_hoc"]["pairs"], "feature", "pvalue")
    pick = fastmcp("select", examples / "curve.csv", "--y", "force", "--json", "--out", "m.csv").json
    assert_holds("m.csv", pick["models"], "model", "mean", "letters")
    assert pd.read_csv("m.csv").query("chosen").model.tolist() == [pick["choice"]]
    experiments = fastmcp("demo", "--json", "--out", "d.csv").json["experiments"]
    chosen = pd.read_csv("d.csv").query("chosen")
    assert chosen[["experiment", "model"]].values.tolist() == [[each["title"], each["choice"]] for each in experiments]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("screen markers.csv --y status --index t", ["## Features", "| m02 ", "3.673e-06", "3 of 12 features"]),
        ("select curve.csv --y force --predict curve.csv", ["## Predictions", "## Models", "chooses degree 3"]),
        ("compare growth.csv --formula gain~diet", ["## Terms", "| diet ", r"gain\~diet, on 28 rows"]),
        ("simulate power.toml --replicates 100", ["## Estimates", "standard errors are in brackets"]),
    ],
)
def test_markdown_has_the_tables_and_the_sentences(fastmcp, examples, command, expected):
    words = [examples / word if word.endswith((".csv", ".toml")) else word for word in command.split()]
    assert fastmcp(*words, "--out", "r.md").status == 0
    assert [text for text in expected if text not in Path("r.md").read_text("utf-8")] == []


def test_labels_stay_text(fastmcp):
    labels = ["007", "1e3", "a|b", "*x*", "=1+1", "<b>", "é"]
    table = "g,v\n" + "".join(f"{label},{n}\n" for n, label in enumerate(labels * 2))
    assert fastmcp("compare", "t.csv", "--group", "g", "--out", "r.md", table=table).status == 0
    rows = Path("r.md").read_text("utf-8").splitlines()[4:11]
    assert [row.split()[1] for row in rows] == ["007", "1e3", r"a\|b", r"\*x\*", "=1+1", r"\<b\>", "é"]
    assert fastmcp("compare", "t.csv", "--group", "g", "--out", "r.csv").status == 0
    assert pd.read_csv("r.csv", dtype=str).group.tolist() == [label.replace("=", "'=") for label in labels]


def test_no_row_is_cut(fastmcp):
    table = "g,v\n" + "".join(f"g{n % 30},{n}\n" for n in range(90))
    assert "more rows" in fastmcp("compare", "t.csv", "--out", "r.md", table=table).out
    assert Path("r.md").read_text("utf-8").count("\n| g") == 1 + 30 + 30 * 29 // 2


def test_a_file_that_is_read_is_never_written(fastmcp):
    table = "a,b\n1,5\n3,7\n"
    Path("r-pairs.csv").write_text(table)
    outcome = fastmcp("compare", "r-pairs.csv", "--out", "r.csv")
    assert (outcome.status, Path("r-pairs.csv").read_text(), Path("r.csv").exists()) == (2, table, False)
    assert "would overwrite r-pairs.csv" in outcome.err


@pytest.mark.parametrize("flags", [[], ["--method", "dunn"], ["--contrasts", "control"]], ids=str)
def test_each_column_of_values_is_compared_apart(fastmcp, flags):
    table = "g,mass,length\na,1,5\na,3,6\na,2,\nb,6,8\nb,8,11\nb,,12\n"
    command = "compare", "t.csv", "--group", "g", "--omit-missing", "--json", *flags
    alone = [{"value": name} | fastmcp(*command, "--value", name, table=table).json for name in ("mass", "length")]
    assert fastmcp(*command, "--value", "mass", "length", "--out", "r.csv", "--plot", "r.svg").json["values"] == alone
    assert fastmcp(*command, "--value", "mass", "--value", "length").json["values"] == alone
    assert pd.read_csv("r.csv").value.unique().tolist() == ["mass", "length"]
    assert all(name in Path("r.svg").read_text("utf-8") for name in ("mass", "length"))


def test_the_file_may_follow_the_values(fastmcp):
    table = "g,v,w\na,1,5\na,3,6\nb,6,8\nb,8,9\n"
    assert fastmcp("compare", "--group", "g", "--value", "v", "t.csv", "--json", table=table).json["mse_df"] == 2
    assert len(fastmcp("compare", "--value", "v", "w", "t.csv", "--group", "g", "--json").json["values"]) == 2
    assert "required: FILE" in fastmcp("compare", "--group", "g", "--value", "v").error


def test_predictions_are_saved_under_any_ending(fastmcp, examples):
    command = "select", examples / "curve.csv", "--y", "force", "--json"
    found = fastmcp(*command, "--predict", "t.csv", "--out", "p.txt", table="stretch\n0.5\n1\n").json
    assert pd.read_csv("p.txt")["predicted force"].tolist() == pytest.approx(found["predictions"])
    assert sorted(path.name for path in Path().iterdir()) == ["p.txt", "t.csv"]
    assert "replace the file's own 'predicted force'" in fastmcp(*command, "--predict", "p.txt").err
