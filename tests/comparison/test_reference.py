"""Agreement with R, NIST and SAS."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastmcp as fm

FIELDS = {"diff": "difference", "pvalue": "pvalue", "ci_low": "ci_low", "ci_high": "ci_high"}
METHODS = [
    "lsd",
    "bonferroni",
    "sidak",
    "holm",
    "scheffe",
    "tukey",
    "games-howell",
    "dunnett",
    "dunn",
    "snk",
    "duncan",
    "regwq",
]


def close(expected):
    return pytest.approx(expected, rel=1e-8, abs=0)


def check_pairs(result, pairs):
    assert len(result.to_frame()) == len(pairs)
    for pair in pairs:
        at = result.labels.index(pair["a"]), result.labels.index(pair["b"])
        assert result.reject[at] == pair["reject"]
        for field in FIELDS.keys() & pair.keys():
            assert getattr(result, FIELDS[field])[at] == close(pair[field]), (field, pair)


@pytest.mark.parametrize("name", [*METHODS, "snk-harmonic", "duncan-harmonic", "regwq-harmonic"])
def test_one_way_procedures(cases, name):
    method = "t" if name == "lsd" else name.removesuffix("-harmonic")
    options = {"standard_error": "harmonic"} if name.endswith("harmonic") else {}
    relevant = [case for case in cases("posthoc.json") if name in case["results"]]
    assert relevant
    for case in relevant:
        check_pairs(fm.compare(case["groups"], method, case["alpha"], **options), case["results"][name])


def test_lsd_is_the_t_test_behind_the_f_test(cases):
    for case in cases("posthoc.json"):
        gate = case["results"]["anova"]["pvalue"]
        pairs = [pair | {"pvalue": max(pair["pvalue"], gate)} for pair in case["results"]["lsd"]]
        check_pairs(fm.compare(case["groups"], "lsd", case["alpha"]), pairs)


def test_one_way_omnibus_tests(cases):
    for case in cases("posthoc.json"):
        for name, test in ("anova", fm.anova(case["groups"])), ("welch", fm.anova(case["groups"], equal_var=False)):
            expected = [case["results"][name][field] for field in ("F", "pvalue", "df_between", "df_within")]
            assert [test.statistic, test.pvalue, *test.df] == close(expected)
        test, expected = fm.kruskal(case["groups"]), case["results"]["kruskal"]
        assert [test.statistic, test.pvalue, *test.df] == close([expected["H"], expected["pvalue"], expected["df"]])


def test_blocks(cases):
    for case in cases("blocked.json"):
        groups, results = dict(zip(case["treatments"], np.transpose(case["table"]), strict=True)), case["results"]
        test, fields = (
            fm.anova(groups, blocked=True),
            ["F", "pvalue", "df_treatments", "df_error", "F_blocks", "pvalue_blocks"],
        )
        found = [test.statistic, test.pvalue, *test.df, test.blocks.statistic, test.blocks.pvalue]
        assert found == close([results["anova"][field] for field in fields])
        test = fm.friedman(groups)
        assert [test.statistic, test.pvalue] == close([results["friedman"]["chi2"], results["friedman"]["pvalue"]])
        check_pairs(fm.compare(groups, "tukey", case["alpha"], blocked=True), results["tukey"])
        nemenyi = fm.compare(groups, "nemenyi", case["alpha"], blocked=True)
        check_pairs(nemenyi, results["nemenyi"])
        assert nemenyi.means == close(results["friedman"]["mean_ranks"])
        assert nemenyi.critical_difference[0, 1] == close(results["nemenyi_cd"])


def test_nist_anova(cases):
    for case in cases("nist_anova.json"):
        assert fm.anova(case["groups"]).statistic == pytest.approx(case["F_float64"], rel=1e-12), case["name"]


def test_keppel_and_wickens():
    summary = [13.2, 12.3, 8.8, 8.7, 7.2], 10, 12.68889, 45
    assert fm.compare_summary(*summary).critical_difference[0, 1] == pytest.approx(4.5265, abs=1e-4)
    snk = fm.compare_summary(*summary, method="snk")
    assert_allclose(snk.critical_difference[0, 1:], [3.2086, 3.8609, 4.2498, 4.5265], atol=1e-4)
    assert list(snk.letters.values()) == ["a", "ab", "bc", "bc", "c"]


@pytest.mark.parametrize(("method", "critical"), [("bonferroni", 3.086), ("sidak", 3.071), ("scheffe", 3.857)])
def test_critical_t_of_the_papers_design(method, critical):
    result = fm.compare_summary(np.arange(10), 30, 15, 290, method, alpha=0.1)
    assert result.critical_difference[0, 1] == pytest.approx(critical, abs=5e-4)
