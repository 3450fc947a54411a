import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fastmcp as fm
from fastmcp.simulation.engine.results.table import table_of

BASE = fm.PowerScenario([0, 0, 0, 1], 8, methods=["tukey", "t"])


@pytest.fixture(scope="module")
def study():
    return fm.simulate(fm.grid(BASE, sd={"z": 1, "a": [1, 1, 1, 3]}, n=[9, 5], effect=[0, 1]), 500, rng=0)


def marks(measure, values, means=(0, 0, 0), limits="liberal"):
    """Of a study that has these results and no code."""
    conditions = {"scenario": 0, "means": means, "alpha": 0.1}
    scenario = SimpleNamespace(rows=[str(value) for value in values], measures=[measure], row_heading="method")
    frame = pd.DataFrame({measure: values, f"{measure}_mcse": 0.001})
    stored = SimpleNamespace(conditions=[conditions], scenarios=[scenario], to_frame=lambda: frame)
    return table_of(stored, measure, None, None, 3, limits).marks[0].tolist()


def test_conditions_go_down_in_their_order_and_methods_across(study):
    table, frame = pickle.loads(pickle.dumps(study.table("per_pair"))), study.to_frame()
    wide = table.to_frame()
    assert wide.index.names == ["sd", "n", "effect"]
    assert wide.index.tolist() == [(sd, n, effect) for sd in "za" for n in (9, 5) for effect in (0, 1)]
    assert wide.columns.tolist() == ["tukey", "t"]
    np.testing.assert_array_equal(wide.to_numpy().ravel(), frame.per_pair)
    np.testing.assert_array_equal(table.mcse.ravel(), frame.per_pair_mcse)
    turned = study.table("per_pair", rows="method", columns=["n", "effect"]).to_frame()
    assert turned.loc[("t", "a"), (5, 1)] == wide.loc[("a", 5, 1), "t"]


def test_no_scenario_is_lost():
    scenarios = [
        BASE,
        BASE,
        *fm.grid(BASE, methods="snk", n=[[4, 5, 6, 7]], blocked=False),
        *fm.grid(BASE, blocked=True),
    ]
    table = fm.simulate(scenarios, 50, rng=0).table("fwer")
    assert table.to_frame().notna().sum().to_dict() == {"tukey": 3, "t": 3, "snk": 1}
    assert fm.simulate(BASE, 50, rng=0).table("fwer").to_frame().shape == (1, 2)


def test_marks_follow_bradleys_limits():
    rates = [0.049, 0.05, 0.12, 0.15, 0.151, np.nan]
    for measure in "fwer", "fdr", "per_comparison", "1-fwer":
        assert marks(measure, rates) == ["†", "", "", "", "*", ""]
        assert marks(measure, rates, means=(0, 0, 1)) == marks("2-fwer", rates) == ["", "", "", "", "*", ""]
    assert marks("coverage", 1 - np.array(rates), means=(0, 0, 1)) == ["†", "", "", "", "*", ""]
    assert marks("fwer", rates, limits="stringent") == ["†", "†", "*", "*", "*", ""]
    assert marks("fwer", rates, limits=None) == marks("per_pair", rates) == [""] * 6


def test_marks_see_through_labels():
    base = fm.PowerScenario([0] * 6, 8, methods=["tukey", "scheffe"])
    scenarios = fm.grid(base, alpha={"lax": 0.2, "usual": 0.05}, means={"null": [0] * 6, "one": [0] * 5 + [1]})
    table = fm.simulate(scenarios, 20_000, rng=0).table("fwer")
    assert table.marks.tolist() == [["", "†"], ["", ""]] * 2
    assert "1.5 alpha" in table.note


def test_labels_stay_text():
    label = r"[a]_|*<b>&%$#\{~^" + "\n"
    scenario = fm.PowerScenario([0, 0, 0, 0], 5, methods={label: "t", "sd": "tukey"})
    table = fm.simulate(fm.grid(scenario, sd={label: 1, "b": 2}), 2000, rng=0).table("fwer", digits=1)
    assert table.to_markdown().count(r"\[a\]\_\|\*\<b\>\&%\$#\\{\~\^\\n") == 2
    assert table.to_markdown().count(r"0.2\*") == repr(table).count("0.2*") == 2
    escaped = r"{[}a{]}\_\textbar{}{*}\textless{}b\textgreater{}\&\%\$\#\textbackslash{}\{\textasciitilde{}"
    assert table.to_latex().count(escaped) == table.to_latex().count(r"0.2\rlap{$^{*}$}") == 2
    assert "<b>" not in table._repr_html_()


def test_greek_letters_and_signs_are_set_as_mathematics():
    scenarios = fm.grid(BASE, sd={"χ² λ≤Δ₁": 1, "Müller": 2})
    latex = fm.simulate(scenarios, 10, rng=0).table("fwer").to_latex()
    assert r"\ensuremath{\chi}² \ensuremath{\lambda}\ensuremath{\leq}\ensuremath{\Delta}\ensuremath{{}_1} &" in latex
    assert "Müller &" in latex


@pytest.mark.parametrize(
    ("measure", "options", "message"),
    [
        ("size", {}, "unknown measure"),
        ("fwer", {"rows": "m"}, "unknown rows 'm'"),
        ("fwer", {"rows": "n", "columns": "n"}, "named twice"),
        ("fwer", {"limits": 0.5}, "unknown limits"),
    ],
)
def test_a_bad_table_is_refused(study, measure, options, message):
    with pytest.raises(ValueError, match=message):
        study.table(measure, **options)


def test_the_caption_cuts_a_long_list_short():
    design = np.random.default_rng(0).normal(size=(20, 7))
    scenario = fm.SelectionScenario(design=design, coefficients={0: 1}, family=fm.Subsets(), rules="bic")
    caption = fm.simulate(scenario, 10, rng=0).table("correct").to_markdown().splitlines()[-1]
    assert "coefficients=(1, 0, 0, 0, 0, 0, 0)" in caption
    assert "...)" in caption
    assert len(caption) < 400
