import warnings
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import fastmcp as fm
from fastmcp import extend
from fastmcp.selection import racing

NOT_RUN = fm.Status.NOT_RUN
RULES = ["robust", "min", "galindo", "occam", "one-se", "a-priori", "noninferior"]
_rng = np.random.default_rng(0)
X = _rng.normal(size=(90, 6))
Y = 2 * X[:, 0] - X[:, 1] + np.sin(2 * X[:, 2]) + 0.3 * _rng.normal(size=90)
CV = fm.KFold(2, 8)


@dataclass(frozen=True)
class Table(extend.Family):
    """Gives the scores of a table, (models, 60), and records which were asked for."""

    table: np.ndarray
    asked: list = field(default_factory=list)

    @property
    def labels(self):
        return tuple(range(len(self.table)))

    def fit(self, model, data, key, n_jobs):
        return model

    def score(self, data, splits, loss, keys, n_jobs):
        return self.table.T.copy(), np.zeros(self.table.T.shape, np.uint8)

    def score_some(self, models, data, splits, loss, keys, n_jobs):
        at = [SPLIT_OF[test.tobytes()] for _, test in splits.pairs()]
        self.asked.extend((model, split) for model in models for split in at)
        values = self.table[np.ix_(models, at)].T
        return values, np.zeros(values.shape, np.uint8)


class SixtySplits:
    n_repeats = 30

    def split(self, X, y, groups):
        return [(np.arange(60, 75), np.r_[split, 75:89]) for split in range(60)]


SPLIT_OF = {test.astype(np.uint32).tobytes(): split for split, (_, test) in enumerate(SixtySplits().split(X, Y, None))}


def table_of(means, noise=0.01, seed=0):
    """Splits that are hard or easy for all the models, with the easy ones first."""
    rng = np.random.default_rng(seed)
    return np.array(means)[:, None] + np.linspace(-0.2, 0.2, 60) + noise * rng.normal(size=(len(means), 60))


def race(table, rule=None, **options):
    options = {"cv": SixtySplits(), "race": True} | options
    if rule is None:
        return fm.evaluate(Table(table), X, Y, **options)
    return fm.select_model(Table(table), X, Y, rule, **options)


@dataclass(frozen=True)
class FirstColumns(extend.Family):
    labels: tuple = (1, 2, 3, 4, 5)
    fits: list = field(default_factory=list)

    def fit(self, model, data, key, n_jobs):
        self.fits.append(model)
        noise = np.random.default_rng(key).normal(0, 0.01, len(data.y))
        return fm.Linear([self.labels[model]]).fit(0, replace(data, y=data.y + noise), key, 1)


class ShiftedPolynomial(fm.Polynomial):
    def fit(self, model, data, key, n_jobs):
        return super().fit(model, replace(data, y=data.y + 0.1), key, n_jobs)


class Joined(fm.Families):
    pass


def trees():
    return fm.Estimators({depth: DecisionTreeRegressor(max_depth=depth, max_features=3) for depth in (1, 4, 30)})


JOBS = {
    "mlp": (fm.MLP([1, 2, 3, 5], restarts=3, max_iter=30), X, Y, {}),
    "softmax": (fm.MLP([1, 2, 5], restarts=2, output="softmax", max_iter=20), X, Y > 0, {"loss": log_loss}),
    "decays": (fm.MLP([1, 3], decay="auto"), X, Y, {}),
    "linear": (fm.Linear(range(7)), X, Y, {}),
    "classes": (fm.Linear(range(7)), X, Y > 0, {}),
    "higher is better": (fm.Linear(range(5)), X, Y, {"loss": r2_score}),
    "rbf": (fm.RBF([1, 3, 6, 12, 20]), X[:, :2], Y, {}),
    "spline": (fm.Spline([1, 3, 6, 12]), X[:, 0], Y, {}),
    "polynomials in two inputs": (fm.Polynomial([1, 2, 4]), X[:, :2], Y, {}),
    "levels": (fm.RBF([1, 3, 9]), pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b")}), Y, {}),
    "top features": (fm.TopFeatures([1, 2, 3, 6]), X, Y, {}),
    "top features of a family": (fm.TopFeatures([1, 2, 4], model=fm.RBF([2, 9])), X, Y, {}),
    "estimators": (trees(), X, Y, {}),
    "joined": (fm.Families({"p": fm.Polynomial([1, 2]), "r": fm.Families({1: fm.RBF([1, 5, 9])})}), X[:, 0], Y, {}),
    "subclass of joined": (Joined({"p": fm.Polynomial([0, 1]), "r": fm.RBF([1, 5])}), X[:, 0], Y, {}),
    "a user's": (FirstColumns(), X, Y, {}),
    "a user's subclass": (ShiftedPolynomial([0, 1, 8]), X[:, 0], Y, {}),
    "groups": (fm.Linear(range(7)), X, Y, {"groups": np.arange(90) // 4}),
    "leave one out": (fm.Linear(range(7)), X, Y, {"cv": fm.LeaveOneOut(), "loss": "mse"}),
    "bootstrap": (fm.Linear(range(7)), X, Y, {"cv": fm.Bootstrap(30)}),
    "ten folds": (fm.Linear(range(7)), X, Y, {"cv": 10}),
    "a splitter": (fm.Linear(range(4)), X, Y, {"cv": TimeSeriesSplit(8)}),
}


@pytest.mark.parametrize("job", JOBS)
def test_the_scores_that_are_run_are_those_of_the_full_run(job):
    family, inputs, y, options = JOBS[job]
    options = {"cv": CV, "rng": 3, "n_jobs": 1} | options
    full, raced = (fm.evaluate(family, inputs, y, race=race, **options) for race in (False, True))
    ran = raced.status != NOT_RUN
    assert not ran.all()
    assert ran.all(axis=(1, 2)).any()
    if isinstance(family, fm.Linear | fm.Polynomial):  # nested models share a factorisation, whose size orders its sums
        assert raced.values[ran] == pytest.approx(full.values[ran], rel=1e-11)
    else:
        assert np.array_equal(raced.values[ran], full.values[ran])
    assert np.array_equal(raced.status[ran], full.status[ran])
    assert np.isnan(raced.values[~ran]).all()
    assert (raced.n_train, raced.n_test) == pytest.approx((full.n_train, full.n_test))
    if job != "estimators":  # whose workers are processes, and slow to start
        threaded = fm.evaluate(family, inputs, y, race=True, **options | {"n_jobs": 3})
        np.testing.assert_array_equal(threaded.values, raced.values)


def test_what_is_not_run_is_not_fitted_and_nothing_is_fitted_twice():
    family = FirstColumns()
    scores = fm.evaluate(family, X, Y, race=True, rng=0)
    assert np.bincount(family.fits).tolist() == scores.splits_run.tolist()
    assert scores.splits_run.sum() < scores.values.size / 2


def test_families_and_designs_with_nothing_to_save_are_scored_in_full():
    for family, cv in (fm.Polynomial(), None), (fm.Linear([0, 1]), 3), (fm.Linear([0, 1]), fm.LeaveOneOut(True)):
        full, raced = (fm.evaluate(family, X[:, 0], Y, cv=cv, race=race, rng=0) for race in (False, True))
        assert np.array_equal(full.values, raced.values)
    assert fm.evaluate(fm.Linear([0, 1]), X, Y, cv=fm.Holdout(), race=True).splits_run.tolist() == [1, 1]
    assert fm.evaluate(fm.Linear([1]), X, Y, race=True).splits_run.tolist() == [60]


def test_a_users_own_score_is_never_bypassed():
    class Doubled(fm.Linear):
        def score(self, *arguments):
            values, status = super().score(*arguments)
            return 2 * values, status

    with pytest.warns(UserWarning, match="Doubled is scored in full"):
        raced = fm.evaluate(Doubled([0, 2]), X, Y, race=True, rng=0)
    assert np.array_equal(raced.values, 2 * fm.evaluate(fm.Linear([0, 2]), X, Y, rng=0).values)


def naive_ruled_out(losses, counts, ratio):
    (models, splits), front = losses.shape, counts.max()
    current = [model for model in range(models) if counts[model] == front]
    best = min(current, key=lambda model: losses[model, :front].mean())
    error = losses[best, :front].std(ddof=1) * np.sqrt(1 / front + ratio)

    def bound(model, rival):
        n = counts[model]
        gaps, seen = losses[model, :n] - losses[rival, :n], losses[rival, :n]
        half_width = stats.t.isf(3 / max(models, 12), n - 1) * stats.sem(gaps) * np.sqrt(1 - n / splits)
        wild = sum(max(loss - seen.max() - 3 * np.ptp(seen), 0) for loss in losses[rival, n:front]) / front
        return gaps.mean() - half_width - wild

    def is_out(model):
        simpler = sorted((each for each in current if each < model), key=lambda each: losses[each, :front].mean())
        return bound(model, best) > error or bool(simpler and bound(model, simpler[0]) >= -0.03 * error)

    return [model != best and is_out(model) for model in range(models)]


def test_the_test_against_a_naive_twin():
    rng = np.random.default_rng(1)
    for models in rng.integers(2, 25, 30):
        losses = rng.normal(size=(models, 1)) + 0.5 * rng.standard_t(2, (models, 40))
        counts = rng.choice([4, 8, 20], models)
        assert racing.ruled_out(losses, counts, 2, 0.25).tolist() == naive_ruled_out(losses, counts, 0.25)


def test_a_simpler_model_near_the_best_finishes_and_a_needless_one_does_not():
    assert (race(table_of([2, 1.05, 1, 1.02, 3])).splits_run == 60).tolist() == [False, True, True, False, False]


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, -50)])
def test_units_and_origin_do_not_matter(scale, shift):
    table = table_of([2, 1.1, 1.02, 1, 1, 1.01], noise=0.05)
    assert np.array_equal(race(scale * table + shift).status, race(table).status)


def test_models_that_agree_run_on_until_every_row_has_been_tested():
    table = np.zeros((2, 60))
    table[0, 17] = 1
    one_repeat = SixtySplits().split(X, Y, None)
    assert all(race(table, "min", cv=one_repeat, rng=seed).choice == 1 for seed in range(5))


def test_of_identical_models_the_simplest_finishes():
    assert (race(np.zeros((3, 60))).splits_run == 60).tolist() == [True, False, False]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("means", [[3, 2, 1, 1.1, 1.2], [2, 1.1, 1.04, 1], [1, 2, 3], [3, 2, 1]])
def test_each_rule_keeps_its_choice(rule, means):
    table = table_of(means)
    with warnings.catch_warnings(action="error"):
        assert race(table, rule).choice == race(table, rule, race=False).choice


def within_half(scores):
    return scores.labels[np.argmax(scores.means < 1.5 * scores.means.min())]


@pytest.mark.parametrize(
    ("rule", "choice"), [(fm.NonInferior(margin=0.5), 1), (fm.APriori(ranking=[3, 2, 1, 0]), 3), (within_half, 1)]
)
def test_a_rule_with_other_tastes_gets_its_choice_or_a_warning(rule, choice):
    table = table_of([3, 1.3, 1, 1.05])
    with warnings.catch_warnings(action="error"):
        pick = race(table, rule)
    assert (pick.choice, pick.scores.splits_run[choice]) == (choice, 60)
    with pytest.warns(UserWarning, match=f"might have chosen {choice}, which the race stopped"):
        assert fm.select(race(table), rule).choice == 2


def test_stopped_models_come_back_when_the_leader_fails():
    table = table_of([1, 2, 3])
    table[0, 50] = np.nan
    with pytest.warns(UserWarning, match="Model 0 failed on 1 of"):
        pick = race(table, "min")
    assert (pick.choice, pick.scores.splits_run[1]) == (1, 60)
    table[:, 20] = np.inf
    with pytest.raises(ValueError, match="no model can be chosen"):
        race(table, "min")


def test_stopped_models_come_back_when_the_leader_goes_wild():
    table = table_of([1, 1.5, 3])
    table[0, 50] = 1e3
    family = Table(table)
    assert fm.select_model(family, X, Y, "min", cv=SixtySplits(), race=True).choice == 1
    assert len(family.asked) == len(set(family.asked))


def test_an_estimator_that_fails_is_reported_once():
    family = fm.Estimators({k: KNeighborsRegressor(k) for k in (500, 5)})
    with pytest.warns(UserWarning, match="Model 500 failed, with ValueError") as caught:
        scores = fm.evaluate(family, X, Y, cv=CV, race=True, rng=0, n_jobs=1)
    assert len(caught) == 1
    assert "stopped" not in repr(scores)


@pytest.fixture(scope="module")
def raced():
    return race(table_of([2, 1.05, 1, 1.02]))


def test_a_stopped_model_has_no_mean_and_its_estimate_allows_for_easy_splits(raced):
    assert np.nanmean(raced.values[3]) < raced.means[2]  # which would make it look the best
    for values in raced.means, raced.naive_se, raced.corrected_se:
        assert np.isnan(values).tolist() == [True, False, False, True]
    assert raced.estimated_means == pytest.approx([2, 1.05, 1, 1.02], abs=0.015)
    assert raced.contenders() == (2, 3)
    assert raced.to_frame().groupby("status").score.count().to_dict() == {"not_run": 0, "ok": raced.splits_run.sum()}


def test_reports_speak_of_the_race_and_of_no_failure(raced):
    with warnings.catch_warnings(action="error"):
        results = raced, fm.select(raced), fm.compare_rules(raced)
    for result in results:
        assert "The race stopped 2 of the 4 models" in repr(result)
        assert "fail" not in repr(result)
        assert "nan" not in repr(result)


@pytest.mark.parametrize("options", [{}, {"method": "corrected-t"}, {"nan_policy": "omit"}])
def test_compare_takes_the_finishers_and_says_so(raced, options):
    with pytest.warns(UserWarning, match="Only the 2 of the 4 models that finished"):
        comparison = fm.compare(raced, **options)
    assert comparison.labels == (1, 2)
    assert comparison.means == pytest.approx(raced.means[1:3])
    with pytest.raises(ValueError, match="the race left fewer"):
        fm.compare(race(table_of([1, 2])), **options)


def test_the_direction_of_a_race_cannot_be_changed(raced):
    with pytest.raises(ValueError, match="cannot be changed after a race"):
        fm.select(raced, higher_is_better=True)


def test_nested_cv_and_the_estimators_race():
    fits = []
    for race in False, True:
        nested, alone = FirstColumns(), FirstColumns()
        assert fm.nested_cv(nested, X, Y, "one-se", outer=2, cv=CV, race=race, rng=0).error < 1.1
        fm.SelectingRegressor(alone, cv=CV, race=race, random_state=0).fit(X, Y)
        fits.append([len(nested.fits), len(alone.fits)])
    assert (np.array(fits[1]) < 0.8 * np.array(fits[0])).all()


@pytest.mark.parametrize("call", [fm.evaluate, fm.select_model, fm.nested_cv])
def test_race_must_be_a_flag(call):
    with pytest.raises(ValueError, match="race must be True or False"):
        call(fm.Linear([1]), X, Y, race="no")
