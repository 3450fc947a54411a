"""Every boolean argument refuses "no", which would count as true, and takes 1 and NumPy's booleans."""

import numpy as np
import pytest

import fastmcp as fm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GROUPS = np.random.default_rng(0).normal([[0], [1], [3]], size=(3, 12))
TABLE = dict(zip("abc", GROUPS, strict=True))
X, Y = GROUPS[:2].T, GROUPS[2]
LABELS = np.arange(12) % 2
LINE = fm.Polynomial([1, 2])


def simulate(**option):
    return fm.simulate(fm.PowerScenario([0, 1], 5), 10, rng=0, **option)


def screening():
    return fm.screen(X + 9 * LABELS[:, None], LABELS)


CALLS = [
    ("blocked", lambda **option: fm.compare(GROUPS, **option)),
    ("blocked", lambda **option: fm.anova(GROUPS, **option)),
    ("blocked", lambda **option: fm.simulate(fm.PowerScenario([0, 1], 5, **option), 10, rng=0)),
    ("equal_var", lambda **option: fm.anova(GROUPS, **option)),
    ("exact", lambda **option: fm.compare(GROUPS, "wilcoxon", **option)),
    ("exact", lambda **option: fm.mcnemar(LABELS, LABELS, 1 - LABELS, **option)),
    ("exact", lambda **option: fm.pairwise_mcnemar(LABELS, {"a": LABELS, "b": 1 - LABELS}, **option)),
    ("separate", lambda **option: fm.Estimates.independent([0, 1], [1, 2], [4, 9], **option)),
    ("higher_is_better", lambda **option: fm.compare(GROUPS, "mcb", **option)),
    ("higher_is_better", lambda **option: fm.select(TABLE, "min", **option)),
    ("higher_is_better", lambda **option: fm.Scores.from_table(TABLE, **option)),
    ("higher_is_better", lambda **option: fm.Scores((0, 1, 2), GROUPS[:, None], np.zeros((3, 1, 12), "u1"), **option)),
    ("higher_is_better", lambda **option: fm.confidence_set(TABLE, rng=0, **option)),
    ("intercept", lambda **option: fm.evaluate(fm.Subsets(**option), X, Y, rng=0)),
    ("virtual", lambda **option: fm.evaluate(LINE, X[:, 0], Y, cv=fm.LeaveOneOut(**option))),
    ("relative", lambda **option: fm.select_model(LINE, X[:, 0], Y, fm.NonInferior(**option), rng=0)),
    ("race", lambda **option: fm.evaluate(LINE, X[:, 0], Y, rng=0, **option)),
    ("race", lambda **option: fm.select_model(LINE, X[:, 0], Y, rng=0, **option)),
    ("race", lambda **option: fm.nested_cv(LINE, X[:, 0], Y, rng=0, **option)),
    ("effects", lambda **option: screening().to_frame(**option)),
    ("selective", lambda **option: screening().post_hoc(X + 9 * LABELS[:, None], LABELS, **option)),
    ("keep", simulate),
    ("progress", simulate),
    ("equal", lambda **option: fm.ModelComparisonScenario(truth=[0, 1], n=20, family=LINE, **option)._nulls),
]


@pytest.mark.parametrize(("name", "call"), CALLS)
def test_text_is_refused_and_numbers_serve(name, call):
    for text in "no", b"no", np.str_("False"), np.array("no"):
        with pytest.raises(ValueError, match=f"{name} must be True"):
            call(**{name: text})
    assert repr(call(**{name: 1})) == repr(call(**{name: np.True_})) == repr(call(**{name: True}))


def test_arguments_that_take_any_value_by_its_truth():
    assert len(simulate(keep=2, progress=0).results()) == 10
    assert fm.anova(GROUPS, equal_var=None).pvalue == fm.anova(GROUPS, equal_var=False).pvalue


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("blocked", lambda **option: fm.compare(GROUPS, **option)),
        ("blocked", lambda **option: fm.simulate(fm.PowerScenario([0, 1], 5, **option), 10, rng=0)),
        ("equal_var", lambda **option: fm.anova(GROUPS, **option)),
        ("exact", lambda **option: fm.mcnemar(LABELS, LABELS, 1 - LABELS, **option)),
        ("higher_is_better", lambda **option: fm.select(TABLE, "min", **option)),
        ("higher_is_better", lambda **option: fm.Scores.from_table(TABLE, **option)),
        ("virtual", lambda **option: fm.evaluate(LINE, X[:, 0], Y, cv=fm.LeaveOneOut(**option))),
        ("relative", lambda **option: fm.select_model(LINE, X[:, 0], Y, fm.NonInferior(**option), rng=0)),
        ("keep", simulate),
    ],
)
def test_yes_is_true_and_other_true_values_give_a_warning(name, call):
    expected = repr(call(**{name: True}))
    assert repr(call(**{name: "yes"})) == repr(call(**{name: "True"})) == expected
    for value in 5, "all":
        with pytest.warns(UserWarning, match=f"{name} must be True or False.*taken as True"):
            assert repr(call(**{name: value})) == expected
