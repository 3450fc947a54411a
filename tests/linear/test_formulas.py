"""Formulas as people type them, on frames as they hold them."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastmcp as fm
from fastmcp.linear.vetting import vet_formula


def pvalues(formula, frame, **options):
    return fm.linear_model(formula, frame, **options).anova().pvalue


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a * b - a:b + x", "a b x"),
        ("(a + b + c)^2", "a b c a:b a:c b:c"),
        ("a:b + b:a + x", "x a:b"),
        ("a / b / c", "a a:b a:b:c"),
        ("b %in% a", "a a:b"),
        (". - z - dose", "a b c x"),
        ("as.factor(dose) + np.log(x)", "factor(dose) np.log(x)"),
    ],
)
def test_operators_expand_into_terms(frame, right, terms):
    assert fm.linear_model(f"y ~ {right}", frame).anova().terms == tuple(terms.split())


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.set_index(["a", "b"]),
        lambda frame: frame.astype({"a": "category", "b": object, "dose": "category"}),
        lambda frame: pl.from_pandas(frame).cast({"a": pl.Categorical, "b": pl.Enum(list("wzvu"))}),
    ],
)
def test_any_frame_with_missing_values_gives_the_fit_of_its_complete_rows(frame, convert):
    for row, name in enumerate(["b", "dose", "x", "y", "z", "c"]):
        frame[name] = frame[name].where(frame.index != row)
    formula = "y ~ a * b + C(dose) + x"
    model = fm.linear_model(formula, convert(frame), weights="z", nan_policy="omit")
    assert model.rows.tolist() == list(range(5, 72))
    assert_allclose(model.anova().pvalue, pvalues(formula, frame[5:], weights="z"))
    assert fm.marginal_means(model, "dose").labels == (0, 10, 50, 100)
    assert "5 of the rows" in repr(model.anova())
    with pytest.raises(ValueError, match="column 'b' is NaN or missing in row 0; pass nan_policy='omit'"):
        fm.linear_model(formula, convert(frame))


@pytest.mark.parametrize(
    "name", ["dry mass (g)", "a*b", "C", "log", "2024", 7, "Größe", "it's", "x.1", "lambda", "_c0_"]
)
def test_a_column_may_have_any_name(frame, name):
    renamed = frame.rename(columns={"x": name})
    assert_allclose(pvalues(f"y ~ C(dose) * log(`{name}`)", renamed), pvalues("y ~ C(dose) * log(x)", frame))
    assert fm.marginal_means(fm.linear_model(f"y ~ `{name}`", frame.rename(columns={"b": name})), name).labels[0] == "u"


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (lambda b: b, "uvw"),
        (lambda b: pd.Categorical(b, list("wzuv")), "wuv"),
        (lambda b: pd.Categorical(b, list("wzuv"), ordered=True), "wuv"),
        (lambda b: b.map({"u": "10", "v": "9", "w": "100"}).astype("category"), ["9", "10", "100"]),
    ],
)
def test_levels_are_sorted_unless_their_order_is_given(frame, column, labels):
    model = fm.linear_model("y ~ b", frame.assign(b=column(frame.b)))
    assert fm.marginal_means(model, "b").labels == tuple(labels)


def test_numbers_that_look_like_codes_are_pointed_out(frame):
    frame = frame.assign(block=np.arange(72) % 4 + 1)
    with pytest.warns(UserWarning, match=r"write C\(block\)"):
        fm.linear_model("y ~ block + b", frame)
    assert "C(dose) would be a factor" in repr(fm.linear_model("y ~ dose + b", frame).anova())


def test_a_column_may_be_both_a_covariate_and_a_factor(frame):
    model = fm.linear_model("y ~ dose + C(dose)", frame)
    lack_of_fit = model.anova(1)
    assert lack_of_fit.df.tolist() == [1, 2]
    assert lack_of_fit.sum_sq[0] == pytest.approx(fm.linear_model("y ~ dose", frame).anova().sum_sq[0])
    assert_allclose(fm.marginal_means(model, "dose").values, frame.groupby("dose").y.mean())


@pytest.mark.parametrize(
    "formula",
    [
        *(f"y ~ {right}" for right in ("I(b * 1000)", "I(b % x)", "log(b)", "I(b > 1)", "I((a == 'A') * sqrt(b))")),
        *(f"y ~ {right}" for right in ("center(b)", "scale(b)", "poly(b, 2)", "bs(b, df=4)", "cr(b, df=3)")),
        "log(b) ~ x",
    ],
)
def test_arithmetic_on_text_names_the_column(frame, formula):
    with pytest.raises(ValueError, match="needs numbers, but column 'b' holds text, such as 'n/a'"):
        fm.linear_model(formula, frame.assign(b=frame.b.map({"u": "1", "v": "2", "w": "n/a"})))


def test_text_is_not_blamed_for_another_fault(frame):
    with pytest.raises(ValueError, match="unexpected keyword argument 'order'"):
        fm.linear_model("y ~ C(b, order=1)", frame)


@pytest.mark.parametrize("formula", ["y ~ I(p + q)", "y ~ I((x > 50) + (z > 2))", "y ~ I(p * q + ~p)", "I(p + q) ~ x"])
def test_a_sum_of_booleans_is_not_silently_their_union(frame, formula):
    with pytest.warns(UserWarning, match="adds booleans"):
        fm.linear_model(formula, frame.assign(p=frame.x > 50, q=frame.z > 2))


def test_booleans_times_one_are_counted(frame):
    frame = frame.assign(p=frame.x > 50, q=frame.z > 2)
    with warnings.catch_warnings(action="error"):
        slope = fm.linear_model(vet_formula("y ~ I(1 * p + 1 * q)"), frame).coefficients.values[1]
    assert slope == pytest.approx(np.polyfit(frame[["p", "q"]].sum(axis=1), frame.y, 1)[0])
    for right in "I(p - q)", "I(-p)":
        with pytest.raises(ValueError, match="multiply"):
            fm.linear_model(f"y ~ {right}", frame)


def test_levels_order_a_computed_factor_too(frame):
    coefficients = fm.linear_model("y ~ C(x > 50, levels=[True, False])", frame).coefficients
    assert coefficients.values[0] == pytest.approx(frame.y[frame.x > 50].mean())
    for right, message in ("C(x > 50, levels=[True])", "does not list"), ("C(b, levels=3)", "must be a list"):
        with pytest.raises(ValueError, match=message):
            fm.linear_model(f"y ~ {right}", frame)


@pytest.mark.parametrize("origin", [1e8, 1e10])
def test_a_square_that_rounding_spoils_is_pointed_out(frame, origin):
    far = frame.assign(x=frame.x + origin)
    with pytest.warns(UserWarning, match=r"I\(x \*\* 2\) is so far from 0"):
        fm.linear_model("y ~ b + x + I(x^2)", far)
    with warnings.catch_warnings(action="error"):
        expected = fm.linear_model("y ~ b + x + I(x^2)", frame.assign(x=frame.x + 2000)).mse
        for right in "x + I(center(x)^2)", "poly(x, 2)":
            assert fm.linear_model(f"y ~ b + {right}", far).mse == pytest.approx(expected)


def test_measurements_held_as_text_are_not_taken_for_levels(frame):
    with pytest.raises(ValueError, match="holds numbers as text, and also 'n/a'"):
        fm.linear_model("y ~ x", frame.assign(x=frame.x.astype(str).where(frame.index > 0, "n/a")))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~", "has no right side"),
        ("y ~ a +", "cannot be read"),
        ("y + x ~ a", "must be one response"),
        ("y ~ (x - 1)", "both drops the intercept and keeps it"),
        ("y ~ z + (0 + x)", "both drops the intercept and keeps it"),
        ("y ~ a + y", "on both sides"),
        ("y ~ a + (1 | b)", "no random effects"),
        ("y ~ a + x^2", r"write I\(x\^2\)"),
        ("y ~ a + Error(b)", "compute anything else in the frame"),
        ("y ~ (" + " + ".join(f"v{at}" for at in range(40)) + ")^40", "past the limit of 2,000 terms"),
    ],
)
def test_a_faulty_formula_is_explained(frame, formula, message):
    with pytest.raises(ValueError, match=message):
        fm.linear_model(formula, frame)


@pytest.mark.parametrize(
    "formula",
    [
        "sqrt(abs(y)) ~ a * b + I(x / 10 - z^2)",
        "y ~ C(b, Treatment(reference='v')) + C(dose, levels=[100, 50, 10, 0])",
        "y ~ poly(x, 2) + bs(z, knots=[2], degree=2) + I(b == 'u')",
        "y ~ cr(x, df=3, constraints='center') + center(z) + np.log1p(dose)",
    ],
)
def test_what_a_file_may_hold_can_be_fitted(frame, formula):
    assert fm.linear_model(vet_formula(formula), frame).rank > 3


@pytest.mark.parametrize(
    "right",
    [
        "print(x)",
        "np.cumsum(x)",
        "I(x.mean())",
        "I(x[0])",
        "I([x, z])",
        "{x if z else 1}",
        "log(x, out=z)",
        "I(x * 'text')",
        "C(b, print(x))",
        "C(b, Treatment(len(x)))",
        "I(x + 9^9^9)",
        "poly(x, 1000)",
        "cr(x, df=3, constraints=print(x))",
        "poly(poly(x, 9), 9)",
    ],
)
def test_a_file_may_hold_nothing_else(right):
    for formula in f"y ~ a + {right}", f"{right} ~ a":
        with pytest.raises(ValueError, match="is not allowed in a formula from a file"):
            vet_formula(formula)
