import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import fastmcp as fm


def test_pure_noise_is_at_chance_only_if_ranked_inside_the_folds(rng):
    inside, outside, y = [], [], np.arange(50) % 2
    for _ in range(20):
        X, options = rng.normal(size=(50, 1000)), {"cv": fm.KFold(5, 1), "rng": rng}
        inside.append(fm.evaluate(fm.TopFeatures([20], "t"), X, y, **options).means[0])
        best = np.argsort(-fm.relevance(X, y, "t"))[:20]
        outside.append(fm.evaluate(fm.TopFeatures([20], "t"), X[:, best], y, **options).means[0])
    assert np.mean(inside) == pytest.approx(0.5, abs=3 * stats.sem(inside))
    assert np.mean(outside) < 0.15


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_scores_are_those_of_a_pipeline(rng, convert):
    X, cv = rng.normal(size=(62, 30)), KFold(4)
    y = X[:, :3].sum(1) + rng.normal(size=62)
    for target, model, peer, index, scoring, offset in [
        (y, None, LinearRegression(), f_regression, "neg_root_mean_squared_error", 0),
        (np.where(y > 0, "a", "b"), LogisticRegression(), LogisticRegression(), f_classif, "accuracy", 1),
    ]:
        found = fm.evaluate(fm.TopFeatures([1, 5], model=model), convert(X), target, cv=cv)
        for size, values in zip((1, 5), found.values, strict=True):
            expected = cross_val_score(
                make_pipeline(SelectKBest(index, k=size), peer), X, target, cv=cv, scoring=scoring
            )
            np.testing.assert_allclose(values.ravel(), offset - expected, atol=1e-12)


def test_the_default_classifier_is_lda_on_one_feature(rng):
    y = np.arange(3000) % 7 // 3
    X, grid = (rng.normal(size=3000) + 2 * y)[:, None], np.linspace(-3, 8, 100)[:, None]
    model = fm.select_model(fm.TopFeatures([1], "anova"), X, y, cv=fm.KFold(2, 1), rng=0).model
    np.testing.assert_array_equal(model.predict(grid), LinearDiscriminantAnalysis().fit(X, y).predict(grid))


@pytest.mark.parametrize("index", ["pearson", "gram-schmidt", "cmi", "relief"])
def test_the_right_number_is_chosen_and_refitted_by_name(rng, index):
    X = pd.DataFrame(rng.normal(size=(400, 12)), columns=list("abcdefghijkl"))
    y = X.c + X.h + rng.normal(size=400) / 4
    pick = fm.select_model(fm.TopFeatures([1, 2, 6], index), X, y, cv=fm.KFold(2, 4), rng=0)
    model = pickle.loads(pickle.dumps(pick.model))
    assert (pick.choice, sorted(model.features)) == (2, ["c", "h"])
    np.testing.assert_allclose(model.predict(X.iloc[:, ::-1]), X.c + X.h, atol=0.15)


def test_features_and_hyperparameters_are_chosen_together(rng):
    X = rng.normal(size=(80, 10))
    ridges = fm.Estimators({"stiff": Ridge(1e4), "free": Ridge(1e-3)})
    pick = fm.select_model(fm.TopFeatures([1, 2], model=ridges), X, X[:, 0] + X[:, 1], cv=fm.KFold(2, 3), rng=0)
    assert pick.scores.labels == ((1, "stiff"), (1, "free"), (2, "stiff"), (2, "free"))
    assert pick.choice == (2, "free")
    curves = fm.TopFeatures([1], "mi", model=fm.Polynomial([1, 2]))
    assert fm.select_model(curves, X, X[:, 4] ** 2, cv=fm.KFold(5, 3), rng=0).choice == (1, 2)


def test_nested_cross_validation_sees_through_noise(rng):
    y, family = np.arange(60) % 2, fm.TopFeatures([1, 5, 20], "s2n")
    runs = [fm.nested_cv(family, rng.normal(size=(60, 200)), y, "min", outer=3, cv=3, rng=rng) for _ in range(20)]
    errors = [run.error for run in runs]
    assert np.mean(errors) == pytest.approx(0.5, abs=3 * stats.sem(errors))


def test_a_search_that_runs_out_is_flagged(rng):
    X = rng.normal(size=(30, 2)).repeat(2, axis=1)
    found = fm.evaluate(fm.TopFeatures([2, 3], "gram-schmidt"), X, rng.normal(size=30), cv=3, rng=0)
    assert found.status.max(axis=(1, 2)).tolist() == [fm.Status.OK, fm.Status.RANK_DEFICIENT]


def test_a_training_set_may_miss_a_class(rng):
    y = np.arange(30) // 10
    X = np.c_[rng.normal(size=30), y + rng.normal(size=30) / 50]
    found = fm.evaluate(fm.TopFeatures([1], "anova"), X, y, cv=[(np.r_[:5, 20:25], np.r_[5:15, 25:30])])
    assert found.values.item() == pytest.approx(1 / 3)


def test_bad_input_names_its_cause(rng):
    X = rng.normal(size=(20, 3))
    with pytest.raises(ValueError, match="only 3 features"):
        fm.evaluate(fm.TopFeatures([2, 4]), X, X[:, 0])
    with pytest.raises(ValueError, match="unknown index"):
        fm.TopFeatures([1], "gini")
    with pytest.raises(ValueError, match="does not do regression"):
        fm.evaluate(fm.TopFeatures([1], "t"), X, X[:, 0], loss="rmse")


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_it_joins_other_families_in_any_order(rng, convert):
    X, y = convert(rng.normal(size=(30, 4))), rng.normal(size=30)
    parts = {"top": fm.TopFeatures([1]), "linear": fm.Linear([2]), "ridge": fm.Estimators({"ridge": Ridge()})}
    alone = {name: fm.evaluate(part, X, y, cv=3, rng=0, n_jobs=1).means[0] for name, part in parts.items()}
    for names in list(parts), list(parts)[::-1]:
        joined = fm.evaluate(fm.Families({name: parts[name] for name in names}), X, y, cv=3, rng=0, n_jobs=1)
        assert joined.means == pytest.approx([alone[name] for name in names])


def test_a_joined_model_knows_its_columns_by_name(rng):
    X = pd.DataFrame(rng.normal(size=(30, 3)), columns=list("abc"))
    family = fm.Families({"linear": fm.Linear([1]), "top": fm.TopFeatures([1])})
    model = fm.select_model(family, X, X.c, cv=3, rng=0).model
    assert model.features == ("c",)
    np.testing.assert_allclose(model.predict(X[list("cba")]), X.c)
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        model.predict(X[list("cba")].rename(columns={"a": "A"}))


def test_a_users_splitter_can_read_the_inputs(rng):
    class BySign:
        def split(self, X, y, groups):
            yield np.asarray(X)[:, 0] > 0, np.asarray(X)[:, 0] <= 0

    X = rng.normal(size=(30, 3))
    assert fm.evaluate(fm.TopFeatures([1]), X, X[:, 1], cv=BySign()).n_train == (X[:, 0] > 0).sum()


def test_an_index_for_classes_needs_a_classifier():
    with pytest.raises(ValueError, match="'t' compares classes, which the model Polynomial cannot"):
        fm.TopFeatures([1], "t", model=fm.Polynomial([1]))


def test_one_ranking_can_follow_another(rng):
    X, cv = rng.normal(size=(60, 12)), KFold(3)
    y = X[:, 7] + X[:, 2] + rng.normal(size=60) / 4

    def spread(X, y):
        return X.std(axis=0)

    X[:, [2, 5, 7]] *= 3
    pick = fm.select_model(fm.TopFeatures([3, 6], spread, model=fm.TopFeatures([1, 2])), X, y, "min", cv=cv)
    for (first, second), values in zip(pick.scores.labels, pick.scores.values, strict=True):
        peer = make_pipeline(SelectKBest(spread, k=first), SelectKBest(f_regression, k=second), LinearRegression())
        expected = cross_val_score(peer, X, y, cv=cv, scoring="neg_root_mean_squared_error")
        np.testing.assert_allclose(values.ravel(), -expected)
    np.testing.assert_allclose(pick.model.predict(X), LinearRegression().fit(X[:, [2, 7]], y).predict(X[:, [2, 7]]))
    with pytest.raises(ValueError, match="takes up to 4 features, but sizes start at 3"):
        fm.TopFeatures([3, 6], model=fm.TopFeatures([4]))
