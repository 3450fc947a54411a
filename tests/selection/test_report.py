import numpy as np
import pytest
from sklearn.metrics import r2_score
from sklearn.model_selection import ShuffleSplit

import fastmcp as fm


def warned(pick, words):
    assert all(f"Warning: {warning}" in str(pick) for warning in pick.warnings)
    return any(words in warning for warning in pick.warnings)


def test_the_answer_comes_first_and_an_ordinary_one_has_no_warning(cubic):
    pick = fm.select_model(fm.Polynomial(), *cubic, rng=0)
    lines = str(pick).splitlines()
    assert (lines[0], lines[2].split()[:3], pick.warnings) == (pick.reason, ["degree", "rmse", "sd"], ())
    label, mean, sd, *_, mark = lines[6].split()
    assert (label, mark) == ("3", "chosen")
    values = pick.scores.values[2]
    assert (float(mean), float(sd)) == pytest.approx((values.mean(), values.std(ddof=1)), abs=5e-5)


@pytest.mark.parametrize("higher_is_better", [False, True])
def test_models_share_a_letter_when_they_are_in_one_group(cubic_scores, higher_is_better):
    values = -cubic_scores.values if higher_is_better else cubic_scores.values
    pick = fm.select(fm.Scores.from_table(values, higher_is_better=higher_is_better))
    assert "a" in pick.letters[2]
    for model, letters in pick.letters.items():
        assert {other for other, own in pick.letters.items() if set(own) & set(letters)} == set(pick.groups[model])


def test_a_wild_model_does_not_blur_the_letters(rng):
    table = np.array([[3.0], [1], [1.2]]) + rng.normal(0, 0.1, (3, 30))
    table[2, :2] = 1e4
    pick = fm.select(fm.Scores.from_table(table))
    assert 0 in pick.groups[1]
    assert (pick.letters[1], "a" in pick.letters[0]) == ("a", False)
    assert "median" in str(pick)
    assert "on the damped scores" in str(pick)


def test_the_largest_model_is_warned_of_unless_none_could_be_larger(cubic, rng):
    assert warned(fm.select_model(fm.Polynomial([1, 2]), *cubic, rng=0), "largest model tried")
    X = rng.normal(size=(80, 3))
    y = X.sum(axis=1) + rng.normal(0, 0.1, 80)
    assert warned(fm.select_model(fm.Linear([1, 2]), X, y, rng=0), "largest model tried")
    assert not fm.select_model(fm.Linear([1, 2, 3]), X, y, rng=0).warnings
    assert warned(fm.select_model(fm.Subsets(max_size=2), X, y, rng=0), "largest model tried")
    assert not fm.select_model(fm.Subsets(), X, y - X[:, 0], rng=0).warnings
    assert not fm.select_model(fm.Polynomial([3]), *cubic, rng=0).warnings
    assert not fm.select({"a": [1, 2, 3], "b": [0, 0, 0]}).warnings


@pytest.mark.parametrize(("best", "at_edge"), [((2, 2), False), ((3, 1), True), ((1, 3), True)])
def test_the_edge_of_a_grid(best, at_edge):
    errors = {(a, b): [1, 1.1] if (a, b) == best else [3, 3.2] for a in (1, 2, 3) for b in (1, 2, 3)}
    assert warned(fm.select(errors), "largest model tried") == at_edge


@pytest.mark.parametrize("loss", ["rmse", "mae", r2_score, "error", "balanced-error", "log-loss", "auc"])
def test_noise_beats_no_constant_and_a_signal_does(rng, loss):
    def warns(signal):
        X = rng.normal(size=(120, 3))
        y = signal * X[:, 0] + rng.normal(size=120)
        y = y if loss in ("rmse", "mae", r2_score) else y > 0
        return warned(fm.select_model(fm.Linear([1, 2, 3]), X, y, loss=loss, cv=5, rng=rng), "beats a constant")

    assert sum(warns(0) for _ in range(10)) >= 7
    assert not any(warns(2) for _ in range(5))


def test_the_constant_is_scored_on_the_models_own_splits(rng):
    """This splitter gives other splits each time that it is asked."""
    x, y = rng.normal(size=(2, 60))

    def splitter():
        return ShuffleSplit(4, test_size=5, random_state=np.random.RandomState(0))

    pick = fm.select_model(fm.Polynomial([4, 5]), x, y, cv=splitter(), loss="mse")
    expected = np.mean([np.mean((y[test] - y.mean()) ** 2) for _, test in splitter().split(x)])
    assert warned(pick, f"whose mse is {expected:.4g} ")


def test_a_loss_that_cannot_score_a_constant_does_not_stop_the_selection(cubic):
    def sparing(model, X, y):
        return -np.mean((model.predict(X) - y) ** 2) - 0.01 * len(model.coefficients)

    assert fm.select_model(fm.Polynomial([1, 3, 5]), *cubic, loss=sparing, cv=3, rng=0).choice == 3


def test_assumptions_are_doubted_only_where_the_rule_rests_on_them(rng):
    errors = {"a": rng.normal(1, 0.01, 30), "b": rng.normal(9, 1, 30)}
    pick = fm.select(errors, "occam")
    assert (warned(pick, "games-howell"), warned(pick, "dunn"), warned(pick, "p < 0.001")) == (True, False, True)
    assert not fm.select(errors).warnings + fm.select(errors, "occam", method="games-howell").warnings
    skewed = rng.exponential(size=200)
    assert warned(fm.select({"a": skewed, "b": 3 + skewed}, "occam"), "method='dunn'")
    assert not fm.select({"a": skewed}, "occam").warnings  # as when a race leaves one model, there is no test


def test_a_failed_model_and_a_single_split():
    with pytest.warns(UserWarning, match="left out"):
        pick = fm.select(
            fm.Scores.from_table({"params": [{"a": 1}, {"a": 2}, {"a": 3}], "split0_test_score": [1, np.nan, 0]})
        )
    assert (warned(pick, "left out of the choice"), warned(pick, "single split")) == (True, True)
    assert "failed" in str(pick).splitlines()[5]


def test_plain_english(rng):
    x = rng.normal(size=133)
    report = str(fm.select_model(fm.MLP([1, 9], restarts=1), x, x + rng.normal(size=133), "occam", rng=0))
    assert "1 hidden unit because it is the simplest model in the group of the best, and is itself the best." in report
    assert "training on about 66 and testing on about 66 rows" in report


def test_no_report_names_the_choice_as_another_model(cubic):
    report = str(fm.compare_rules(fm.evaluate(fm.Polynomial([1, 3]), *cubic, rng=0)))
    assert "the best, 3" not in report
    assert report.count("the best, and is itself the best.") == 4


@pytest.mark.parametrize(
    ("n_train", "n_test", "words"),
    [
        (0.999, 0.001, "training on 99.9% and testing on 0.1% of the rows"),
        (1, 0.25, "training on 80% and testing on 20% of the rows"),
        (8.8, 1.2, "training on about 9 and testing on about 1 row\n"),
    ],
)
def test_the_sizes_of_a_split_in_words(n_train, n_test, words):
    assert words in str(fm.Scores.from_table(np.eye(3), n_train=n_train, n_test=n_test))


def test_one_of_a_thing_and_none(rng):
    x, y = rng.normal(size=(2, 60))
    assert str(fm.train_mlp(x, y, 1, rng=0).best()).startswith("Network with 1 tanh unit and")
    assert "on 1 of 1 column\n" in str(fm.select_model(fm.Subsets(), x, x + y, "bic").model)
    assert "chooses the empty subset because" in fm.select_model(fm.Subsets(), x, np.ones(60), "bic").reason
    assert "The worst of the 41 models is not shown" in str(fm.select(fm.Scores.from_table(rng.random((41, 3)))))
    assert "< 0.0002  no" in str(fm.confidence_set({"a": x, "b": y + 9}, rng=0))
    with pytest.raises(ValueError, match="for 1 feature: the model needs 2"):
        fm.evaluate(fm.Linear([1]), x[:2], y[:2])


def test_of_many_models_the_choice_is_always_shown(rng):
    table = np.abs(np.arange(300) - 280)[:, None] + rng.normal(1, 0.1, (300, 5))
    report = str(fm.select(fm.Scores.from_table(table)))
    assert [line.split()[0] for line in report.splitlines() if line.endswith("chosen")] == ["280"]
    assert "260 worst of the 300 models are not shown" in report


@pytest.mark.parametrize("method", ["tukey", "welch", "corrected-t"])
def test_the_reason_for_no_difference_is_plain_english_under_any_method(method):
    scores = fm.Scores.from_table({"a": [1, 2, 3, 4], "b": [2, 1, 4, 3.5]}, n_train=30, n_test=10)
    assert fm.select(scores, "galindo", method=method).reason.endswith("and the omnibus test finds no difference.")
