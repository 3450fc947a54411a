import numpy as np
import pytest
from scipy import stats

import fastmcp as fm
from fastmcp.selection.rules import RULES, read_rule
from fastmcp.selection.scores import each_table

# Tables 1 to 4 of Galindo, Pizarro-Junquera and Guerrero: the means of models 1 to 10, and the critical difference.
MEANS = [
    [0.50280, 0.18750, 0.04261, 0.04340, 0.04406, 0.04519, 0.04543, 0.04655, 0.04777, 0.04903],
    [0.78130, 0.28682, 0.06426, 0.07468, 0.10979, 0.11570, 0.15173, 0.45635, 0.97943, 3.32416],
    [0.35938, 0.31433, 0.18848, 0.14900, 0.13995, 0.14033, 0.13790, 0.13995, 0.14319, 0.14214],
    [0.08244, 0.06622, 0.04222, 0.04222, 0.04044, 0.04622, 0.04778, 0.05111, 0.04822, 0.05044],
]
CRITICAL = [0.02256, 2.75873, 0.02212, 0.08818]
ALL = set(range(1, 11))
GROUPS = [
    {1: {1}, 2: {2}} | dict.fromkeys(range(3, 11), ALL - {1, 2}),
    dict.fromkeys(range(2, 9), ALL - {10}) | {1: ALL, 9: ALL, 10: {1, 9, 10}},
    {1: {1}, 2: {2}, 3: {3}} | dict.fromkeys(range(4, 11), ALL - {1, 2, 3}),
    dict.fromkeys(ALL, ALL),
]


def errors_with(means, sds, count=30):
    """Scores with exactly these means and standard deviations."""
    shape = stats.zscore(stats.norm.ppf((np.arange(count) + 0.5) / count), ddof=1)
    return {i + 1: mean + sd * shape for i, (mean, sd) in enumerate(np.broadcast(means, sds))}


@pytest.mark.parametrize("rule", ["occam", "galindo"])
@pytest.mark.parametrize(("table", "choice"), [(0, 3), (1, 3), (2, 4), (3, 5)])
def test_the_papers_tables(rule, table, choice):
    sd = CRITICAL[table] / stats.t.isf(0.1 / 90, 290) / np.sqrt(2 / 30)
    pick = fm.select(errors_with(MEANS[table], sd), rule)
    assert pick.choice == choice
    assert {model: set(alike) for model, alike in pick.groups.items()} == GROUPS[table]
    assert pick.comparison.critical_difference[0, 1] == pytest.approx(CRITICAL[table])


def test_the_guard_sees_through_a_wild_model():
    errors = errors_with([1.0, 0.5, 0.3, 0.301, 40], [0.02, 0.02, 0.02, 0.02, 30])
    guarded = fm.select(errors, "occam")
    assert (fm.select(errors, "galindo").choice, guarded.choice) == (1, 3)
    assert "changed the choice from 1" in guarded.reason


@pytest.mark.parametrize(("factor", "choice"), [(0.999, 1), (1.001, 2)])
def test_the_guards_threshold(factor, choice):
    gap = factor * stats.t.isf(0.1 / 6, 29) * np.sqrt((0.1**2 + 0.2**2) / 30)
    assert fm.select(errors_with([1 + gap, 1, 50], [0.1, 0.2, 9]), "occam").choice == choice


def naive_choices(table, ratio):
    """From (models, splits), by the definitions."""
    means, count = table.mean(axis=1), table.shape[1]
    best = means.argmin()

    def corrected(d):
        return np.sqrt((1 / count + ratio) * d.var(ddof=1))

    def first(holds, order=range(5)):
        return next((j for j in order if holds(j)), best)

    def noninferior(d):
        return d.mean() + stats.t.isf(0.1, count - 1) * corrected(d) <= 0

    return {
        "min": best,
        "one-se": first(lambda j: means[j] <= means[best] + stats.sem(table[best])),
        "a-priori": first(lambda j: means[j] <= means[best] + corrected(table[best])),
        fm.OneStandardError(standard_error="corrected"): first(
            lambda j: means[j] <= means[best] + corrected(table[best])
        ),
        fm.APriori(ranking=[3, 0, 4, 1, 2]): first(
            lambda j: means[j] <= means[best] + corrected(table[best]), [3, 0, 4, 1, 2]
        ),
        "noninferior": first(lambda j: noninferior(table[j] - 1.05 * table[best]), range(best)),
        fm.NonInferior(margin=0.2, relative=False): first(
            lambda j: noninferior(table[j] - table[best] - 0.2), range(best)
        ),
    }


@pytest.fixture
def tables(rng):
    return (
        2
        + rng.normal(0, 0.05, (100, 5, 1, 1))
        + rng.normal(0, 0.06, (100, 5, 4, 3))
        + rng.normal(0, 0.1, (100, 1, 4, 3))
    )


def evidence_of(tables, **options):
    design = fm.Scores.from_table(tables[0], n_train=20, n_test=10, **options)
    return design._stacked(tables, np.zeros(tables.shape, np.uint8))


def test_rules_follow_their_definitions_in_either_direction(tables):
    expected = [naive_choices(table.reshape(5, 12), 0.5) for table in tables]
    for rule in expected[0]:
        wanted = [each[rule] for each in expected]
        assert rule == "min" or wanted != [each["min"] for each in expected]
        assert read_rule(rule).choose(evidence_of(tables)).tolist() == wanted
        assert read_rule(rule).choose(evidence_of(-tables, higher_is_better=True)).tolist() == wanted


@pytest.mark.parametrize("rule", RULES)
def test_a_batch_chooses_as_select_does_in_any_units(rule, tables):
    choices = read_rule(rule).choose(evidence_of(tables[:20])).tolist()
    for unit in 1, 1e-150, 1e150:
        assert [fm.select(scores, rule).choice for scores in each_table(evidence_of(unit * tables[:20]))] == choices


@pytest.mark.parametrize("rule", RULES)
def test_duplicates_are_both_kept_and_the_simpler_is_chosen(rule):
    good = [1.0, 1.2, 0.9, 1.1]
    scores = fm.Scores.from_table({"bad": np.add(good, 3), "simple": good, "twin": good}, n_train=3, n_test=1)
    pick = fm.select(scores, rule)
    assert (pick.choice, pick.groups["simple"], scores.contenders()) == ("simple", *[("simple", "twin")] * 2)


@pytest.mark.parametrize("rule", RULES)
def test_equal_constant_scores_give_the_simplest(rule):
    assert fm.select(fm.Scores.from_table(np.ones((3, 6)), n_train=1, n_test=1), rule).choice == 0


def test_all_rules_side_by_side(cubic_scores):
    result = fm.compare_rules(cubic_scores)
    assert result.choices == {rule: fm.select(cubic_scores, rule).choice for rule in RULES}
    assert result.to_frame().rule.tolist() == list(RULES)
    assert all(reason.removesuffix(", 3.") in repr(result) for reason in result.reasons.values())
    assert fm.compare_rules(cubic_scores, {"lax": fm.NonInferior(margin=100)}).choices == {"lax": 1}


def test_a_rule_that_lacks_its_design_gives_the_remedy():
    errors = errors_with([2, 1], 0.1)
    result = fm.compare_rules(errors)
    assert [rule for rule, choice in result.choices.items() if choice is None] == ["a-priori", "noninferior"]
    assert "Scores.from_table(scores, n_train=..., n_test=...)" in result.reasons["noninferior"]
    with pytest.raises(ValueError, match="from_table"):
        fm.select(errors, "noninferior")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda scores: fm.select(scores, "best"), "valid names are min, galindo, occam, one-se"),
        (lambda scores: fm.select(scores, method="dunnett"), "must test all pairs, which dunnett does not"),
        (lambda scores: fm.select(scores, alpha=1), "alpha must be between"),
        (lambda scores: fm.select(scores, lambda _: 99), "returned 99"),
        (lambda scores: fm.select(scores, fm.APriori(ranking=[1, 2])), "lacks 3"),
        (lambda scores: fm.compare_rules(scores, ["occam", fm.Occam(alpha=0.2)]), "share a name"),
        (lambda scores: fm.select(scores.values), "from_table"),
        (lambda _: fm.APriori(ranking=[1, 1]), "each model once"),
        (lambda _: fm.NonInferior(margin=-1), "margin must be"),
        (lambda _: fm.OneStandardError(standard_error="pooled"), "naive, corrected"),
        (lambda _: fm.select({"a": [1], "b": [2]}, "occam"), "rule='min'"),
        (lambda _: fm.select({"a": [1], "b": [2]}, "one-se"), "rule='min'"),
        (lambda _: fm.select({"a": [1, np.nan], "b": [2, 3]}), r"scores\['a'\]\[1\] is NaN"),
    ],
)
def test_bad_input_is_named(call, message, cubic_scores):
    with pytest.raises(ValueError, match=message):
        call(cubic_scores)


def test_a_ranking_must_be_a_list():
    with pytest.raises(ValueError, match="ranking must list the labels"):
        fm.APriori(ranking=3)


@pytest.mark.parametrize("ranking", [[1, []], [1, (2, [])]])
def test_a_ranking_holds_labels(ranking):
    with pytest.raises(ValueError, match="ranking must hold labels"):
        fm.APriori(ranking=ranking)
