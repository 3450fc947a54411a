import pickle

import numpy as np
import pandas as pd
import pytest

import fastmcp as fm
from fastmcp.comparison.procedure import PROCEDURES


@pytest.mark.parametrize("method", [name for name, kind in PROCEDURES.items() if kind()._tests_all_pairs])
def test_any_procedure_can_form_the_groups(method, rng):
    noise = rng.normal(0, 0.01, 100)
    errors = [3 + noise, 1.0001 + np.roll(noise, 1), 1 + np.roll(noise, 2)]
    scores = fm.Scores.from_table(errors, n_train=1, n_test=1)
    pick = fm.select(scores, method=method)
    assert (pick.choice, pick.comparison.method, pick.groups[2]) == (1, method, (2, 1))
    alone = fm.compare(scores, method=method, blocked=method == "paired-t")
    np.testing.assert_array_equal(pick.comparison.pvalue, alone.pvalue)


def test_the_papers_test_reads_the_means_over_folds(cubic_scores):
    expected = fm.compare(cubic_scores.values.mean(axis=2), method="bonferroni", alpha=0.1)
    np.testing.assert_allclose(fm.select(cubic_scores).comparison.pvalue, expected.pvalue, rtol=1e-9)


def test_select_model_refits_the_choice_on_all_the_data(cubic, cubic_scores):
    pick = fm.select_model(fm.Polynomial(range(1, 7)), *cubic, rng=0)
    assert pick.choice == 3
    assert np.array_equal(pick.scores.values, cubic_scores.values)
    np.testing.assert_allclose(pick.model.coefficients, np.polyfit(*cubic, 3)[::-1], rtol=1e-9)


def test_the_report_holds_the_reason_and_the_table(cubic):
    pick = pickle.loads(pickle.dumps(fm.select_model(fm.Polynomial(range(1, 7)), *cubic, rng=0)))
    for part in ("The robust rule chooses degree 3 because", "letters", "Bonferroni", "corrected-t"):
        assert part in repr(pick)
        assert part in pick._repr_html_()
    frame = pick.to_frame()
    assert frame["mean"].is_monotonic_increasing
    assert frame.model[frame.chosen].tolist() == [3]
    assert pick.model.predict(2.0) == pytest.approx(0.7, abs=0.15)


def test_the_caller_states_the_direction_and_the_report_shows_it():
    accuracies = {"weak": [0.6, 0.62, 0.61], "strong": [0.9, 0.91, 0.92]}
    pick = fm.select(accuracies, higher_is_better=True)
    assert (pick.choice, fm.select(accuracies).choice) == ("strong", "weak")
    assert "higher is better" in repr(pick)


def test_a_function_is_a_rule(cubic_scores):
    def worst(scores):
        return scores.labels[scores.means.argmax()]

    assert fm.select(cubic_scores, worst).reason.startswith("The worst rule chooses degree 1")


def test_a_lone_model_or_split_prints(cubic):
    assert "chooses degree 2" in repr(fm.select_model(fm.Polynomial([2]), *cubic, rng=0))
    assert "chooses degree 3" in repr(fm.select_model(fm.Polynomial([1, 3]), *cubic, "min", cv=fm.Holdout(), rng=0))


def test_mcycle(reference):
    frame = pd.read_csv(reference("mcycle.csv"))
    pick = fm.select_model(fm.Polynomial(range(1, 11)), frame.times, frame.accel, rng=0)
    peer = np.polynomial.Polynomial.fit(frame.times, frame.accel, pick.choice)
    np.testing.assert_allclose(pick.model.predict(frame.times), peer(frame.times), atol=1e-8)
    # A few wild splits of the high degrees must not hide how far off the low ones are.
    choices = [fm.select_model(fm.Polynomial(), frame.times, frame.accel, rng=seed).choice for seed in range(300)]
    assert np.mean(np.array(choices) >= 5) >= 0.99


def test_ripleys_synthetic_problem(reference):
    train, test = (pd.read_csv(reference(f"synth_{part}.csv")) for part in ("tr", "te"))
    pick = fm.select_model(fm.MLP(range(1, 11)), train[["xs", "ys"]], train.yc, rng=0)
    assert np.mean(pick.model.predict(test[["ys", "xs"]]) != test.yc) <= 0.125


def test_one_rule_object_needs_no_list():
    assert dict(fm.compare_rules({"a": [5, 6, 7], "b": [1, 2, 3]}, fm.Occam()).choices) == {"occam": "b"}


def test_two_scores_a_model_are_too_few_for_the_assumption_checks():
    pick = fm.select({"a": [5, 6], "b": [1, 1.5]})
    assert (pick.choice, pick.normality, pick.equal_variances) == ("b", None, None)
    assert "chooses model b" in str(pick)


def test_scores_whose_mean_overflows_are_refused():
    with pytest.raises(ValueError, match="too large for floating-point"):
        fm.select({"worse": [1.7e308, 1.6e308], "better": [1.1e308, 1.2e308]}, "min")
