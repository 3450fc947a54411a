"""`fastmcp compare` gives what the library does, for every method and option, with and without a formula."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmcp as fm
from fastmcp.comparison.procedure import PROCEDURES, options_of

FORMULA, DIETS = "gain ~ diet * sex + age", ["sham", "low", "high"]
LONG = "--value gain --group diet"


@pytest.fixture
def growth(examples):
    return pd.read_csv(examples / "growth.csv", dtype={"diet": pd.CategoricalDtype(DIETS, ordered=True)})


@pytest.fixture
def compare(fastmcp, growth):
    def run(flags, formula=None, table=growth):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        return fastmcp(
            "compare", "t.csv", *shlex.split(flags), *(["--formula", formula] if formula else []), table=text
        )

    return run


def assert_holds(records, frame):
    """JSON has null for what is not finite."""
    found, frame = pd.DataFrame(records), frame.replace([np.inf, -np.inf], np.nan)
    for name, column in frame.items():
        if column.dtype.kind == "f":
            np.testing.assert_allclose(found[name].astype(float), column, rtol=1e-9, err_msg=name)
        else:
            assert found[name].tolist() == [list(x) if isinstance(x, tuple) else x for x in column], name


def assert_is(fields, result):
    assert_holds(fields["pairs"], result.to_frame())
    assert_holds(fields["groups"], result.group_table().rename(columns={result.quantity.replace(" ", "_"): "mean"}))
    np.testing.assert_allclose(fields["omnibus"]["pvalue"], result.omnibus.pvalue)


@pytest.mark.parametrize("method", [name for name, kind in PROCEDURES.items() if not kind._needs_splits])
def test_every_method_prints_and_gives_the_librarys_result(compare, examples, method):
    yields, blocks = pd.read_csv(examples / "yields.csv"), {"block": "field"} if method == "paired-t" else {}
    flags = f"--value yield --group variety --method {method}" + " --block field" * bool(blocks)
    result = fm.compare(yields, method, value="yield", group="variety", **blocks)
    fields = compare(f"{flags} --json", table=yields).json
    assert_is(fields, result)
    cells = [[result.labels.index(pair[side]) for pair in fields["pairs"]] for side in "ab"]
    assert_holds(fields["pairs"], pd.DataFrame({"standardised_difference": result.standardised_difference[*cells]}))
    printed = compare(flags, table=yields).out
    assert printed.count("\ngroup ") == 1
    assert f"{result.to_frame().pvalue[0]:.5g}" in printed


OPTIONS = {
    "welch --adjust hommel --alpha 0.2": {"adjust": "hommel", "alpha": 0.2},
    "dunn --control LOW --alternative less --adjust bh": {"control": "low", "alternative": "less", "adjust": "bh"},
    "yuen --trim 0.1 --adjust max-t --resamples 99 --seed 4": {
        "trim": 0.1,
        "adjust": "max-t",
        "resamples": 99,
        "rng": 4,
    },
    "t --adjust max-t-stepdown --resamples 1e3": {"adjust": "max-t-stepdown", "resamples": 1000, "rng": 0},
    "wilcoxon --no-exact --higher-is-better": {"exact": False, "higher_is_better": True},
    "mcb --lower-is-better": {"higher_is_better": False},
    "mcb --best smallest": {"best": "smallest"},
    "snk --standard-error harmonic": {"standard_error": "harmonic"},
    "waller-duncan --k-ratio 500": {"k_ratio": 500},
}


@pytest.mark.parametrize("flags", OPTIONS)
def test_each_option_reaches_the_library(compare, growth, flags):
    expected = fm.compare(growth, flags.split()[0], value="gain", group="diet", **OPTIONS[flags])
    assert_is(compare(f"{LONG} --json --method {flags}").json, expected)


def test_those_are_all_the_options_of_the_methods():
    needed = {option for kind in PROCEDURES.values() if not kind._needs_splits for option in options_of(kind)}
    assert needed <= {option for options in OPTIONS.values() for option in options}


@pytest.mark.parametrize(
    ("flags", "fit", "anova_type", "means"),
    [
        ("--group diet --by SEX", {}, 2, {"factors": "diet", "by": "sex"}),
        ("--group diet --group sex --anova-type 1", {}, 1, {"factors": ["diet", "sex"]}),
        ("--group diet --cov HC3 --anova-type 3", {"cov": "HC3"}, 3, {"factors": "diet"}),
        (
            "--group sex --row-weights age --weights proportional",
            {"weights": "age"},
            2,
            {"factors": "sex", "weights": "proportional"},
        ),
        (
            "--group diet --by age --at age=30 --at Age=40.5 --at sex=M",
            {},
            2,
            {"factors": "diet", "by": "age", "at": {"age": [30, 40.5], "sex": "m"}},
        ),
    ],
)
def test_a_formula_gives_the_librarys_model(compare, growth, flags, fit, anova_type, means):
    model, fields = fm.linear_model(FORMULA, growth, **fit), compare(f"{flags} --json", FORMULA).json
    assert_holds(fields["anova"], model.anova(anova_type).to_frame())
    assert_is(fields, fm.compare(fm.marginal_means(model, **means)))
    assert (fields["rows"], fields["mse"], fields["mse_df"]) == (28, pytest.approx(model.mse), 21)
    assert compare(flags, FORMULA).out.count(" letters\n") == 1


def test_one_factor_gives_the_same_with_and_without_a_formula(compare):
    for flags in "--method dunnett", "--method williams --order HIGH sham low":
        plain, fitted = (
            compare(f"{LONG} {flags} --json").json,
            compare(f"--group diet {flags} --json", "gain ~ diet").json,
        )
        assert_holds(fitted["pairs"], pd.DataFrame(plain["pairs"]).astype({"pvalue": float}).dropna(axis=1))
    assert [group["group"] for group in plain["groups"]] == ["high", "sham", "low"]
    wide = compare("--order c a b --json", table="a,b,c\n1,2,7\n2,4,9\n").json["groups"]
    assert [(group["group"], group["mean"]) for group in wide] == [("c", 8), ("a", 1.5), ("b", 3)]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--contrasts polynomial --scores '0 5 20'", {"weights": "polynomial", "scores": [0, 5, 20]}),
        ("--contrasts control --control LOW --adjust holm", {"weights": "control", "control": "low", "method": "holm"}),
        (
            "--contrasts 'both=-1 1/2 0.5' --contrasts top=0,-1,1 --null -1 --null 2 --alternative greater --alpha 0.1",
            {
                "weights": {"both": [-1, 0.5, 0.5], "top": [0, -1, 1]},
                "null": [-1, 2],
                "alternative": "greater",
                "alpha": 0.1,
            },
        ),
    ],
)
def test_contrasts(compare, growth, flags, options):
    fitted = fm.marginal_means(fm.linear_model(FORMULA, growth), "diet", by="sex")
    for means, outcome in [
        (fitted, compare(f"--group diet --by sex {flags} --json", FORMULA)),
        (fm.compare(growth, "welch", value="gain", group="diet"), compare(f"{LONG} --method welch {flags} --json")),
    ]:
        assert_holds(outcome.json["contrasts"], fm.contrasts(means, **options).to_frame())
        assert ("in the order 'sham', 'low', 'high'" in outcome.err) == ("control" not in flags)


def test_names_and_codes_are_read_as_people_type_them(compare, growth):
    expected = compare("--group diet --json", FORMULA).json
    doses = growth.assign(diet=growth.diet.map({"sham": 0, "low": 5, "high": 20}))[::-1]
    table = doses.rename(columns={"gain": "Gain (g)", "diet": "dose, mg", "age": "age-days"})
    outcome = compare("--group 'Dose, mg' --json", "gain (g) ~ dose, mg * Sex + `age-days`", table)
    assert "is read as a factor" in outcome.err
    assert [group["group"] for group in outcome.json["groups"]] == ["0", "5", "20"]
    assert_holds(outcome.json["pairs"], pd.DataFrame(expected["pairs"]).drop(columns=["a", "b"]))
    terms = compare("--ignore animal --json", "gain ~ .", doses).json["anova"]
    assert [(term["term"], term["df"]) for term in terms] == [("diet", 1), ("sex", 1), ("age", 1), ("Residual", 24)]
    versions = growth.assign(diet=growth.diet.map({"sham": "1.1", "low": "1.10", "high": "1.2"}))
    assert compare("--json", "gain ~ C(diet)", versions).json["anova"][0]["df"] == 2


def with_diets(growth, labels):
    return growth.assign(diet=growth.diet.map(dict(zip(DIETS, labels, strict=True))).astype(str))


@pytest.mark.parametrize("labels", ["007 010 020", "5% 10% 20%", "2E1 1E2 3E5", "0,50 1,00 2,00", "1.0 2.0 10.0"])
def test_levels_keep_their_spelling_and_rise(compare, growth, labels):
    labels, expected = labels.split(), compare("--group diet --json", FORMULA).json["groups"]
    outcome = compare("--group diet --json --out groups.csv", FORMULA, with_diets(growth, labels)[::-1])
    assert_holds(outcome.json["groups"], pd.DataFrame(expected).assign(group=labels))
    assert pd.read_csv("groups.csv", dtype=str).group.tolist() == labels


def test_levels_are_numbers_where_the_formula_reads_them_so(compare, growth):
    doses = with_diets(growth, ["0.0", "5.0", "20.0"])
    fields = compare("--group diet --json", "gain ~ C(diet, levels=[20, 0, 5])", doses).json
    assert [group["group"] for group in fields["groups"]] == [20, 0, 5]
    assert compare("--json", "gain ~ C(diet) + I(diet * age)", doses).json["anova"][1]["df"] == 1
    flags = "--group sex --group diet --method dunnett --control 'M, 5' --json --out groups.csv"
    assert compare(flags, FORMULA, doses).json["pairs"][0]["b"] == ["m", "5.0"]
    assert pd.read_csv("groups.csv").group[0] == "f, 0.0"
    doses.loc[0, "diet"] = "NA"
    assert compare("--json --omit-missing", "gain ~ C(diet)", doses).json["rows"] == 27


def test_a_doubtful_reading_of_a_column_is_noted(compare, growth):
    assert "read as two levels" in compare("", "gain ~ C(diet)", with_diets(growth, ["0.5", "0.50", "1"])).err
    assert "lies outside the data" in compare("--group diet --at age=400", FORMULA).err
    assert "must have no unit" in compare("", "gain ~ age", growth.assign(age=growth.age.astype(str) + " d")).err
    flags, doses = "--group sex --by diet --at diet=5", with_diets(growth, ["0", "5", "20"])
    assert "is read as a covariate" in compare(flags, FORMULA, doses).err


@pytest.mark.parametrize("formula", [None, FORMULA])
def test_an_order_or_a_control_that_nobody_gave_is_named_with_its_flag(compare, growth, formula):
    def notes(flags, labels):
        outcome = compare(f"{'--group diet' if formula else LONG} {flags}", formula, with_diets(growth, labels))
        assert outcome.status == 0
        return outcome.err

    for flags in "--method williams", "--contrasts consecutive", "--contrasts up=-1,0,1":
        assert "alphabet; give their order with --order" in notes(flags, ["high", "low", "mid"])
        assert "do not rise; give their order with --order" in notes(flags, ["10 mg", "20 mg", "5 mg"])
        assert not notes(f"{flags} --order low mid high", ["high", "low", "mid"])
        assert "warning" not in notes(flags, DIETS)
    assert "--scores 0,1,2 if equal steps" in notes("--contrasts polynomial", ["0,5 g", "1 g", "2 g"])
    for flags in "--method dunnett", "--contrasts control":
        assert "the control is 'sham' only because" in notes(flags, DIETS)
        assert not notes(f"{flags} --control sham", DIETS)
    assert not notes("--method mcb", DIETS)


def test_contrasts_are_tested_where_no_mean_can_be_estimated(compare, growth):
    formula = "gain ~ pen + diet * sex"
    table = growth.assign(pen=["x", "y"] * 14)[(growth.diet != "sham") | (growth.sex != "f")]
    assert "--contrasts pairs tests those" in compare("--group pen", formula, table).error
    expected = fm.contrasts(fm.marginal_means(fm.linear_model(formula, table), "pen", at={"pen": ["y", "x"]}))
    flags = "--group pen --order y x --contrasts pairs --out contrasts.csv"
    assert_holds(compare(f"{flags} --json", formula, table).json["contrasts"], expected.to_frame())
    assert_holds(pd.read_csv("contrasts.csv"), expected.to_frame())
    assert f"{expected.pvalue[0]:.5g}" in compare(f"{flags} --plot contrasts.svg", formula, table).out


@pytest.mark.parametrize(("method", "quantity"), [("yuen", "trimmed mean"), ("dunn", "mean rank")])
def test_the_column_of_means_is_headed_by_what_it_holds(compare, method, quantity):
    assert f" {quantity} " in compare(f"{LONG} --method {method} --out groups.csv").out.partition("\ngroup ")[2]
    assert pd.read_csv("groups.csv").columns[2] == quantity.replace(" ", "_")


def test_missing_values_and_empty_cells_are_named(compare, growth):
    gaps = growth.assign(gain=growth.gain.mask((growth.diet == "sham") & (growth.sex == "f")))
    assert "line 2 has no value for 'gain'" in compare("", FORMULA, gaps).error
    outcome = compare("--group diet --by sex --omit-missing", FORMULA, gaps)
    assert "left out 5 of 28 rows" in outcome.err
    assert "Not estimable: sham." in outcome.out
    assert "nan" not in outcome.out
    assert compare("--group diet --omit-missing --json", FORMULA, gaps).json["groups"][0]["mean"] is None
    assert "use --anova-type 2" in compare("--anova-type 3 --omit-missing", FORMULA, gaps).error
    gaps.loc[9, ["gain", "age"]] = -1
    assert "in line 11" in compare("--omit-missing", "log(gain) ~ diet", gaps).error
    assert "in line 11" in compare("--omit-missing --row-weights age", "gain ~ diet", gaps).error


def test_tables_and_pictures_are_saved(compare, growth):
    flags = "--group diet --by sex --out groups.csv --plot means.svg"
    assert compare(flags, FORMULA, growth.assign(sex=growth.sex.map({"f": "=f", "m": "m"}))).status == 0
    expected = fm.compare(fm.marginal_means(fm.linear_model(FORMULA, growth), "diet", by="sex")).group_table()
    assert_holds(pd.read_csv("groups.csv"), expected.replace({"sex": {"f": "'=f"}}))
    assert "gain" in Path("means.svg").read_text("utf-8")
    assert compare("--out anova.csv --plot anova.svg", FORMULA).status == 0
    assert_holds(pd.read_csv("anova.csv"), fm.linear_model(FORMULA, growth).anova().to_frame())
    assert compare(f"{LONG} --method wilcoxon --higher-is-better --diagram ranks.pdf").status == 0
    assert Path("ranks.pdf").read_bytes().startswith(b"%PDF")


def test_wilcoxon_holm_on_published_accuracies(fastmcp, reference):
    flags = "--block dataset --method wilcoxon --higher-is-better --json"
    fields = fastmcp("compare", reference("ucr128_accuracy.csv"), *flags.split()).json
    assert sum(pair["reject"] for pair in fields["pairs"]) == 21
    assert min(fields["groups"], key=lambda group: group["mean"])["group"] == "resnet"


def test_a_repeated_group_without_a_formula_is_the_last_one_as_it_was_released(compare):
    outcome = compare(f"--group sex {LONG} --json")
    assert [group["group"] for group in outcome.json["groups"]] == DIETS
    assert "only the last --group counts" in outcome.err


@pytest.mark.parametrize(
    ("formula", "flags", "cause"),
    [
        (None, f"{LONG} --by sex", "--by needs --formula"),
        (None, f"{LONG} --order sham low low", "--order must list each group once"),
        (None, f"{LONG} --out t.csv", "would overwrite t.csv"),
        (None, f"{LONG} --no-exact", "--no-exact applies to wilcoxon"),
        (None, f"{LONG} --out groups.xlsx", "must end in .csv or .md"),
        (None, f"{LONG} --plot a.svg --diagram ./a.svg", "the same file"),
        (None, f"{LONG} --contrasts pairs --null 1,2", "not one number"),
        (None, f"{LONG} --contrasts polynomial --scores '0 1,000 2,000'", "not a list of numbers"),
        (None, f"{LONG} --contrasts trend", "is none of pairs"),
        (None, f"{LONG} --contrasts pairs --contrasts a=1,-1,0", "takes one family"),
        (None, f"{LONG} --contrasts pairs --adjust ''", "unknown"),
        (None, f"{LONG} --contrasts pairs --adjust max-t", "use --adjust single-step"),
        (FORMULA, "--alpha 0.1", "--alpha needs --group"),
        (FORMULA, "--ignore AGE", "which --ignore leaves out"),
        (FORMULA, "--group diet --at age=30,40", "repeat --at"),
        (FORMULA, "--group diet --contrasts pairs --method welch", "--cov HC3"),
        (None, f"{LONG} --null 1", "--null is for contrasts"),
        (None, f"{LONG} --contrasts pairs --lower-is-better", "--lower-is-better does not go with contrasts"),
        (None, f"{LONG} --contrasts pairs --method snk", "only --method t or welch"),
        (None, f"{LONG} --contrasts 'a=1 -1'", "one weight for each of the 3 groups"),
        (None, f"{LONG} --contrasts a=1,x,0", "not a list of numbers"),
        (None, f"{LONG} --contrasts a=1,-1,0 --contrasts a=1,0,-1", "the same name"),
        (FORMULA, "--block sex", "--block does not go with --formula"),
        (FORMULA, "--method snk", "--method needs --group"),
        (FORMULA, "--group animal", "which the formula lacks"),
        (FORMULA, "--group diet --method dunn", "does not go with --formula"),
        (FORMULA, "--group diet --at age", "as in --at age=40"),
        (FORMULA, "--group diet --at age=old", "one number for 'age'"),
        (FORMULA, "--group diet --at sex=x", "no level 'x'"),
        (FORMULA, "--group diet --group sex --order sham low high", "--order needs one --group"),
        ("gain ~ C(sex, levels=['f', 'm'])", "--group sex --order m f", "--order contradicts"),
        ("gain ~ log(age)", "--group age", "--at age=VALUE"),
        ("gain ~ weight", "", "no column 'weight'"),
        ("diet ~ age", "", "'diet' holds text such as 'sham' in line 2"),
        ("diet + sex", "", "needs a response"),
        ("gain ~ diet + (1 | sex)", "", "no random effects"),
        ("gain ~ animal", "", "no error degrees of freedom"),
        ("gain ~ I(age.mean())", "", "is not allowed in a formula"),
    ],
)
def test_bad_input_gets_one_line(compare, formula, flags, cause):
    assert cause in compare(flags, formula).error
