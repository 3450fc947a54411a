"""Procedures, rules, families and scenarios from outside. docs/extending.md has one of each, which also run."""

import dataclasses
import itertools
import json
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastmcp as fm
from fastmcp import extend
from fastmcp.cli import main
from fastmcp.comparison.procedure import PROCEDURES
from fastmcp.simulation.study_file import read_study


@dataclass(frozen=True)
class Welch(extend.Procedure):
    name = "my-welch"

    adjust: object = "none"
    listed: tuple | None = None
    alternative: str = "two-sided"

    def estimate(self, layout, n_jobs):
        means = np.column_stack([values.mean(axis=1) for values in layout.groups()])
        se = np.column_stack([stats.sem(values, axis=1) for values in layout.groups()])
        return extend.Estimates.independent(means, se, layout.sizes[0] - 1, separate=True)

    def hypotheses(self, layout):
        return extend.Pairs(len(layout.labels), self.listed, self.alternative)

    def adjustment(self):
        return self.adjust


@dataclass(frozen=True)
class Pooled(Welch):
    estimate = extend.Procedure.estimate


class PairedT(extend.Procedure):
    def estimate(self, layout, n_jobs):
        cube = np.stack(layout.groups(), axis=1)
        n = cube.shape[2]
        return extend.Estimates(cube.mean(axis=2), [np.cov(table) / n for table in cube], n - 1)

    def adjustment(self):
        return "none"


class RankSums(extend.Procedure):
    def estimate(self, layout, n_jobs):
        groups, pairs = layout.groups(), self.hypotheses(layout)
        tests = [stats.ranksums(groups[i], groups[j], axis=1) for i, j in zip(pairs.first, pairs.second, strict=True)]
        medians = np.column_stack([np.median(values, axis=1) for values in groups])
        return extend.Estimates.tested(medians, *np.stack(tests, axis=2))


class Doubled(extend.Adjustment):
    def pvalues(self, tests):
        return np.minimum(2 * tests.pvalue, 1)


@pytest.fixture
def table(rng):
    return rng.normal([[0], [0.5], [2]], [[1], [2], [1]], (3, 9))


def test_a_class_changes_nothing_until_it_is_registered(table):
    with pytest.raises(ValueError, match="unknown method 'my-welch'"):
        fm.compare(table, "my-welch")
    assert extend.register(Welch) is Welch
    assert_array_equal(fm.compare(table, "my-welch", adjust="bh").pvalue, fm.compare(table, Welch("bh")).pvalue)
    with pytest.raises(ValueError, match=r"adjust= applies to .*my-welch, not to tukey"):
        fm.compare(table, adjust="bh")
    with pytest.raises(ValueError, match="prune= is not an option of my-welch"):
        fm.compare(table, "my-welch", prune=0.1)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (type("Mine", (extend.Procedure,), {"name": "tukey"}), "'tukey' is taken"),
        (type("Mine", (Welch,), {}), "needs a class attribute 'name' of its own"),
        (type("Mine", (extend.Rule,), {"name": "mine"}), "must define choose"),
        (dataclass(frozen=True)(type("Mine", (extend.Procedure,), {"__annotations__": {"x": int}})), "needs a default"),
        (Welch(), "takes a subclass"),
    ],
)
def test_what_cannot_be_registered(kind, message):
    with pytest.raises(ValueError, match=message):
        extend.register(kind)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_separate_errors_give_welchs_test(table, alternative):
    result = fm.compare(table, Welch(listed=((2, 1),), alternative=alternative))
    expected = stats.ttest_ind(table[2], table[1], equal_var=False, alternative=alternative)
    assert_allclose([result.statistic[2, 1], result.pvalue[1, 2]], [expected.statistic, expected.pvalue])
    assert_allclose([result.ci_low[2, 1], result.ci_high[2, 1]], expected.confidence_interval())
    assert np.isnan(result.pvalue[0, 1:]).all()
    assert result.to_frame()[["a", "b"]].to_numpy().tolist() == [[2, 1]]


def test_three_choices_make_a_named_procedure(rng):
    batch = rng.normal([[0], [0.5], [2]], 1, (40, 3, 9))
    for mine, name in (Welch("tukey"), "games-howell"), (Pooled("scheffe"), "scheffe"), (extend.Procedure(), "holm"):
        for field in "statistic", "pvalue", "reject", "ci_low", "critical_difference", "se":
            assert_allclose(getattr(fm.compare(batch, mine), field), getattr(fm.compare(batch, name), field))


def test_a_covariance_gives_the_paired_test_and_contrasts(table):
    result = fm.compare(table, PairedT(), blocked=True)
    assert result.method == "PairedT"
    assert result.pvalue[0, 2] == pytest.approx(stats.ttest_rel(table[0], table[2]).pvalue)
    assert result.contrasts([1, 1, -2]).pvalue[0] == pytest.approx(stats.ttest_1samp([1, 1, -2] @ table, 0).pvalue)
    assert result.omnibus.pvalue == result.pvalue.min()


def test_a_contrast_of_two_separate_means_is_their_pair(table):
    result = fm.compare(table, Welch())
    assert result.contrasts([0, 1, -1]).pvalue[0] == pytest.approx(result.pvalue[1, 2])


def test_a_test_with_its_own_pvalues(rng):
    batch = rng.normal([[0], [0.5], [2]], 1, (40, 3, 9))
    raw = np.column_stack([stats.ranksums(batch[:, i], batch[:, j], axis=1)[1] for i, j in [(0, 1), (0, 2), (1, 2)]])
    result = pickle.loads(pickle.dumps(fm.compare(batch, RankSums())))
    assert_allclose(result.pvalue[:, *np.triu_indices(3, 1)], fm.adjust(raw, "holm"))
    assert_array_equal(result.reject, result.pvalue <= 0.05)
    assert "Largest statistic" in str(result)


@pytest.mark.parametrize("kind", [Welch, Pooled])
@pytest.mark.parametrize("adjust", ["none", "sidak", "holm", "hochberg", "tukey", "scheffe", Doubled()])
@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@pytest.mark.parametrize("listed", [None, ((3, 0), (1, 2))])
def test_a_batch_is_decided_as_its_pvalues_say(rng, kind, adjust, alternative, listed):
    result = fm.compare(rng.normal([[0], [1.5], [0], [1.5]], 1, (100, 4, 6)), kind(adjust, listed, alternative), 0.1)
    assert_array_equal(result.reject, result.pvalue <= 0.1)


def test_omitted_values_never_reach_outside_code(table):
    gappy = table.copy()
    gappy[1, 4] = np.nan
    expected = fm.compare([table[0], np.delete(table[1], 4), table[2]], Welch()).pvalue
    assert_array_equal(fm.compare(gappy, Welch(), nan_policy="omit").pvalue, expected)
    with pytest.raises(ValueError, match="is NaN"):
        fm.compare(gappy, Welch())
    with pytest.raises(ValueError, match="cannot leave NaN out of a batch"):
        fm.compare([gappy, table], Welch(), nan_policy="omit")


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"estimate": lambda *_: np.zeros((1, 3))}, "must return Estimates"),
        ({"estimate": lambda *_: extend.Estimates.independent([[1, 2]], 1)}, r"shaped \(1, 3\)"),
        ({"estimate": lambda _, layout, __: layout.groups()[0].sort()}, "read-only"),
        ({"hypotheses": lambda *_: extend.Pairs(3, [(0, 1), (1, 0)])}, "no pair twice"),
        ({"hypotheses": lambda *_: extend.Pairs(3, [0, 1])}, "pairs of positions"),
        ({"estimate": lambda *_: extend.Estimates([[1, 2, 3]], [[1, 1, 1]])}, "cov must be shaped"),
        ({"estimate": lambda *_: extend.Estimates([[1, 2, 3]], 1 - np.eye(3) / 2)}, "correlations between"),
        ({"estimate": lambda *_: extend.Estimates([[1, 2, 3]], np.tri(3))}, "symmetric"),
        ({"adjustment": lambda _: type("Bad", (Doubled,), {"has_intervals": True})()}, "must define critical"),
        ({"alpha": 0.1}, "its own alpha of 0.1"),
        ({"hypotheses": lambda *_: extend.Pairs(4)}, "Pairs of 3 groups"),
        ({"estimate": RankSums.estimate, "adjustment": lambda _: "tukey"}, "needs standard errors"),
        ({"adjustment": lambda _: type("Bad", (Doubled,), {"pvalues": lambda _, t: t.pvalue - 1})()}, "between 0"),
    ],
)
def test_choices_that_do_not_fit_are_refused(table, members, message):
    with pytest.raises(ValueError, match=message):
        fm.compare(table, type("Mine", (extend.Procedure,), members)()).to_frame()


@pytest.mark.parametrize("name", ["lsd", "snk", "dunnett", "mcb"])
def test_a_named_adjustment_refuses_what_it_is_not_for(table, name):
    other_pairs = type("Mine", (PROCEDURES[name],), {"hypotheses": lambda *_: extend.Pairs(3, [(1, 0), (2, 1)])})()
    for procedure in other_pairs, type("Mine", (PROCEDURES[name],), {"estimate": Welch.estimate})():
        with pytest.raises(ValueError, match=r"needs .*pooled means"):
            fm.compare(table, procedure)
    with pytest.raises((ValueError, RuntimeError), match=r"needs .*pooled means"):
        fm.simulate(fm.PowerScenario([0, 0, 1], 5, methods=[other_pairs]), 10, rng=0)


def test_all_pairs_may_be_listed(table):
    listed = Pooled("tukey", tuple(itertools.combinations([2, 1, 0], 2)))
    assert repr(fm.compare(table, listed)).count("letters") == 1
    batch = np.random.default_rng(1).normal([[0], [1], [2]], 1, (64, 3, 5))
    assert_array_equal(fm.compare(batch, listed).reject, fm.compare(batch).reject)


def test_some_pairs_without_intervals_are_plotted(table):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    result = fm.compare(table, Welch("holm", ((1, 0), (2, 0))))
    assert_array_equal(result.plot(figure.subplots()).lines[0].get_ydata(), result.pvalue[1:, 0])


def test_none_reaches_an_option_of_ones_own(table):
    assert fm.compare(table, Welch(listed=((0, 1),)), listed=None, alternative=None).hypotheses == extend.Pairs(3)


def test_a_default_that_has_no_effect_is_refused(table, cubic_scores, blobs):
    def changed(base, **defaults):
        return type("Changed", (base,), defaults)()

    for call in (
        lambda: fm.compare(table, changed(Welch, adjust="holm")),
        lambda: fm.select(cubic_scores, changed(fm.Occam, alpha=0.3)),
        lambda: fm.evaluate(changed(ByFit, labels=(1,)), *blobs),
    ):
        with pytest.raises(ValueError, match="has no effect"):
            call()

    @dataclass(frozen=True)
    class Declared(Welch):
        adjust: object = "holm"
        listed: list = dataclasses.field(default_factory=lambda: [(0, 1), (0, 2)])

    assert_array_equal(fm.compare(table, Declared()).pvalue, fm.compare(table, Welch("holm", ((0, 1), (0, 2)))).pvalue)


def test_what_a_hand_written_init_sets_is_never_lost(cubic_scores):
    class Fixed(extend.Rule):
        def __init__(self, position=0, **options):
            super().__init__(**options)
            self.position = position

        def choose(self, evidence):
            return np.full(len(evidence.best), self.position)

    assert fm.select(cubic_scores, Fixed(2)).choice == cubic_scores.labels[2]
    with pytest.raises(ValueError, match="its position is no dataclass field"):
        fm.select(cubic_scores, Fixed(2), alpha=0.2)


def test_rules_with_different_procedures_share_no_comparison(cubic_scores):
    class Adjusted(extend.Procedure):
        def __init__(self, how):
            self.how = how

        def adjustment(self):
            return self.how

    evidence = cubic_scores._evidence()
    for how, name in ("none", "t"), ("bonferroni", "bonferroni"):
        assert_allclose(
            fm.Occam(method=Adjusted(how)).comparison(evidence).pvalue[0], fm.compare(cubic_scores, name).pvalue
        )


def test_a_fit_that_changes_its_data_harms_no_other(blobs):
    class InPlace(ByFit):
        def fit(self, model, data, key, n_jobs):
            fitted = super().fit(model, data, key, n_jobs)
            data.X[:] = 0
            return fitted

    assert_array_equal(*(fm.evaluate(family, *blobs, cv=3, rng=0).values for family in (InPlace(), ByFit())))


def test_a_procedure_that_needs_its_labels_serves_the_command(tmp_path, capsys, monkeypatch):
    class AgainstSham(extend.Procedure):
        def hypotheses(self, layout):
            return extend.Pairs(len(layout.labels), [(0, layout.labels.index("sham"))])

    monkeypatch.setitem(PROCEDURES, "sham", AgainstSham)
    (tmp_path / "doses.csv").write_text("low,sham\n1,4\n2,6\n3,7\n")
    assert main(["compare", str(tmp_path / "doses.csv"), "--method", "sham"]) == 0
    assert f"{stats.ttest_ind([1, 2, 3], [4, 6, 7]).pvalue:.5g}" in capsys.readouterr().out


@pytest.mark.parametrize(("flags", "models"), [([], [1, 2]), (["--sizes", "1-3"], [1, 2, 3])])
def test_the_command_keeps_a_familys_own_labels(tmp_path, capsys, rng, flags, models):
    extend.register(ByFit)
    np.savetxt(tmp_path / "rows.csv", rng.normal(size=(30, 4)), delimiter=",", header="a,b,c,y", comments="")
    assert main(["select", str(tmp_path / "rows.csv"), "--y", "y", "--family", "by-fit", "--json", *flags]) == 0
    assert [each["model"] for each in json.loads(capsys.readouterr().out)["models"]] == models


@pytest.mark.parametrize("labels", [np.arange(1, 3), (1, 1), ()])
def test_labels_must_tell_the_models_apart(blobs, labels):
    with pytest.raises(ValueError, match="tuple of distinct values"):
        fm.select_model(ByFit(labels), *blobs, rng=0)


def test_a_procedure_serves_rules_and_studies(cubic_scores):
    assert (
        fm.select(cubic_scores, method=Welch("tukey")).groups == fm.select(cubic_scores, method="games-howell").groups
    )
    with pytest.raises(ValueError, match="must test all pairs"):
        fm.Occam(method=Welch(listed=((0, 1),)))
    extend.register(Welch)
    methods = {"built in": "games-howell", "named": {"method": "my-welch", "adjust": "tukey"}, "given": Welch("tukey")}
    frame = fm.simulate(fm.PowerScenario([0, 0, 1], 8, methods=methods), 500, rng=0).to_frame()
    assert frame[["fwer", "per_pair"]].nunique().tolist() == [1, 1]


def test_an_overridden_estimate_is_not_fused_away():
    class Blind(extend.Procedure):
        def estimate(self, layout, n_jobs):
            return extend.Estimates.independent(np.zeros((len(layout.groups()[0]), 2)), 1)

    assert fm.simulate(fm.PowerScenario([0, 9], 8, methods=[Blind()]), 100, rng=0).to_frame().per_pair[0] == 0


@pytest.mark.parametrize("choice", [[-1], [6], [1.0], 1])
def test_a_rule_must_give_positions(cubic_scores, choice):
    with pytest.raises(ValueError, match="must give a position from 0 to 5"):
        fm.select(cubic_scores, type("Mine", (extend.Rule,), {"choose": lambda *_: choice})())


@dataclass(frozen=True)
class ByFit(extend.Family):
    name = "by-fit"

    labels: tuple = (1, 2)

    def fit(self, model, data, key, n_jobs):
        return fm.Linear(self.labels).fit(model, data, key, n_jobs)


@pytest.mark.parametrize("cv", [fm.KFold(4, 2), fm.Bootstrap(4), fm.LeaveOneOut(virtual=True)])
@pytest.mark.parametrize("classify", [False, True])
def test_a_family_needs_only_labels_and_fit(blobs, cv, classify):
    X, y = blobs if classify else (blobs[0], np.sin(blobs[0].sum(axis=1)))
    mine, built_in = (fm.evaluate(family, X, y, cv=cv, rng=0).values for family in (ByFit(), fm.Linear([1, 2])))
    assert_allclose(mine, built_in)


@dataclass(frozen=True)
class Coin(extend.Scenario):
    kind = "coin"
    measures = ("heads",)
    rows = ("any", "all")

    n: int

    def replay(self, key, replicate):
        return self.rng(key, replicate).random(self.n) < 0.5

    def run(self, key, replicates):
        tosses = np.array([self.replay(key, replicate) for replicate in replicates])
        return extend.Tally.of(np.column_stack([tosses.any(axis=1), tosses.all(axis=1)])[:, None])


def test_a_scenario_runs_resumes_and_finds_a_size(tmp_path):
    frame = fm.simulate(Coin(3), 2000, rng=0, n_jobs=1).to_frame()
    assert (np.abs(frame.heads - [7 / 8, 1 / 8]) < 4 * frame.heads_mcse).all()
    for replicates in 700, 2000:
        stored = fm.simulate(Coin(3), replicates, rng=0, n_jobs=2, store=tmp_path)
    assert stored.to_frame().equals(frame)
    assert fm.sample_size(Coin(1), 0.8, measure="heads", method="any", replicates=2000, rng=0).n == 3


def test_a_tally_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="values shaped"):
        fm.simulate(type("Three", (Coin,), {"rows": ("a", "b", "c")})(3), 10)


@pytest.mark.parametrize(
    ("members", "name"),
    [
        ({"measures": ("n",)}, "n"),
        ({"measures": ("replicates",)}, "replicates"),
        ({"row_heading": "n"}, "n"),
        ({"items": (0, 1), "item_heading": "n"}, "n"),
    ],
)
def test_a_column_that_would_hide_another_is_refused(members, name):
    with pytest.raises(ValueError, match=f"two columns named '{name}'"):
        fm.simulate(type("Clash", (Coin,), members)(3), 10)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (fm.PowerScenario, {"means": [0, 1, 1], "n": 5}),
        (fm.SelectionScenario, {"truth": [0, 1], "n": 60, "family": fm.Polynomial()}),
        (fm.ScreeningScenario, {"n": 20, "features": 6, "relevant": 2}),
    ],
)
def test_a_bare_subclass_of_a_scenario_has_the_same_columns(kind, arguments):
    own, built_in = (fm.simulate(each(**arguments), 2, rng=0) for each in (type("Own", (kind,), {}), kind))
    assert list(own.to_frame()) == list(built_in.to_frame())


def test_registered_names_work_in_study_files(tmp_path):
    for kind in Coin, ByFit:
        extend.register(kind)
    texts = {
        'scenario = "coin"\n[vary]\nn = [1, 2]': lambda scenarios: scenarios == [Coin(1), Coin(2)],
        'scenario = "selection"\n[fixed]\nn = 20\ntruth = [0, 1]\ncv = 5\nfamily = { name = "by-fit", labels = [1] }': (
            lambda scenarios: isinstance(scenarios[0].family, ByFit)
        ),
    }
    for text, holds in texts.items():
        (tmp_path / "study.toml").write_text(text)
        assert holds(read_study(tmp_path / "study.toml")[0])
