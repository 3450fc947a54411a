"""Whatever short cut a block takes, the study agrees with `select_model` on its replayed data."""

import dataclasses
import pickle
import warnings

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastmcp as fm
from fastmcp.data.dataset import Dataset
from fastmcp.simulation.engine.attempts import ReplicateError
from fastmcp.simulation.engine.chunks import stream_key
from fastmcp.simulation.study_file import read_study

DESIGN = np.random.default_rng(1).normal(size=(22, 3)) + 5
FRAME = pd.DataFrame(DESIGN, columns=list("abc"))
LONE_POINT = np.c_[DESIGN[:, :2], np.arange(22) == 4]  # without row 4 its last column is constant
FIXED = {"design": DESIGN, "coefficients": [0.8, 0, 0.4], "family": fm.Subsets()}
CURVE = {"truth": np.sin, "x_range": (-1, 3), "n": 24, "sd": 0.3, "family": fm.Polynomial(range(1, 11))}


def plane(rng, n):
    X = rng.normal(size=(n, 3))
    return X, X[:, 0] + rng.normal(size=n)


def ragged(rng, n):
    return plane(rng, n + rng.integers(2))


@fm.batched(size=4)
def planes(rng, count, n):
    X = rng.normal(size=(count, n, 3))
    return X, X[:, :, 0] + rng.normal(size=(count, n))


@fm.batched
def laplace(rng, shape):
    return rng.laplace(0, 0.5**0.5, shape)


SOURCES = {
    "curve": CURVE,
    "exact curve": CURVE | {"truth": [1, 2, 3], "sd": 0, "family": fm.Polynomial(range(5))},
    "fixed": FIXED,
    "frame": FIXED | {"design": FRAME, "family": fm.Subsets(intercept=False), "errors": laplace},
    "lone point": FIXED | {"design": LONE_POINT},
    "nested": FIXED | {"family": fm.Linear(range(4))},
    "ridge": FIXED | {"design": FRAME, "family": fm.Linear([1, 3], ridge=2)},
    "grid": {"design": np.linspace(0, 3, 20), "truth": np.sin, "sd": 0.2, "family": fm.Polynomial(range(4))},
    "uniform": {"truth": lambda X: X[:, 0] ** 2, "x_range": [(0, 2)] * 2, "n": 20, "family": fm.Subsets()},
    "generator": {"generator": plane, "n": 20, "test_size": 30, "family": fm.Subsets()},
    "ragged": {"generator": ragged, "n": 20, "test_size": 30, "family": fm.Linear(range(3))},
    "batched": {"generator": planes, "n": 20, "test_size": 30, "family": fm.Subsets(keep=[1])},
}
DESIGNS = [fm.LeaveOneOut(), fm.LeaveOneOut(True), fm.Holdout(repeats=4), fm.Bootstrap(4), fm.KFold(3, 2)]


def kept(scenario, replicates, seed=0):
    """Each replicate's choices by position and its measures, with the key that replays it."""
    key = stream_key(seed, scenario)
    tally = scenario.run(key, range(replicates))
    picks = np.unpackbits(tally.kept.picks, axis=2)
    return np.where(picks.any(axis=2), picks.argmax(axis=2), -1), tally.kept.values, key


def naive_risk(scenario, model, X, key):
    if scenario.generator is planes:
        return np.nan
    if scenario.generator:
        X, y = scenario.generator(scenario.rng(key, 0), scenario.test_size)
        return np.mean((model.predict(X) - y) ** 2)
    if scenario.design is None:
        risk = scenario._source.risk  # on all its nodes
        return risk.distance(model.predict(risk.nodes))
    truth = scenario.truth(np.ravel(X)) if scenario.truth else np.asarray(X) @ scenario.coefficients
    return np.mean((model.predict(X) - truth) ** 2)


@pytest.mark.filterwarnings("ignore:.*left out of the choice")
@pytest.mark.parametrize("cv", DESIGNS, ids=repr)
@pytest.mark.parametrize("source", SOURCES)
def test_each_replicate_is_what_select_model_gives(source, cv):
    seen = []

    def last(scores):
        seen.append(scores)
        return scores.labels[-1]

    loss = "mse" if cv == fm.LeaveOneOut() else None
    rules = ["min", "noninferior", "bic", last]
    scenario = fm.SelectionScenario(**SOURCES[source], cv=cv, loss=loss, rules=rules)
    choices, values, key = kept(scenario, 5)
    in_study = list(seen)
    for replicate in range(5):
        X, y, rng = scenario.replay(key, replicate)
        picks = [fm.select_model(scenario.family, X, y, rule, cv=cv, loss=loss, rng=rng, n_jobs=1) for rule in rules]
        assert [scenario.items[choice] for choice in choices[replicate]] == [pick.choice for pick in picks]
        assert_allclose(in_study[replicate].values, seen[-1].values, rtol=1e-7, atol=1e-11)
        assert in_study[replicate].n_train == pytest.approx(seen[-1].n_train)
        assert_allclose(values[replicate, 3], [np.mean(pick.scores.status != 0) for pick in picks])
        risks = np.array([naive_risk(scenario, pick.model, X, rng) for pick in picks])
        assert_allclose(values[replicate, 4][~np.isnan(risks)], risks[~np.isnan(risks)], rtol=1e-8, atol=1e-20)
    for row in 0, 2:  # alone, these rules take further short cuts
        alone = kept(dataclasses.replace(scenario, rules=rules[row]), 5)
        assert np.array_equal(alone[0][:, 0], choices[:, row])
        assert np.array_equal(alone[1][:, :, 0], values[:, :, row], equal_nan=True)


@pytest.mark.parametrize("cv", [fm.Holdout(0.3, 5), fm.Bootstrap(5)])
@pytest.mark.parametrize("key", [0, 7, 2**64 - 3])
def test_holdout_and_bootstrap_draw_what_numpy_does(cv, key):
    rng, splits = np.random.default_rng(key), cv.splits(Dataset(None, np.zeros(70)), key)
    if isinstance(cv, fm.Bootstrap):
        expected = [rng.integers(np.zeros(70, int), 70) for _ in range(5)]
    else:
        expected = np.delete(rng.permuted(np.tile(np.arange(70), (5, 1)), axis=1), np.arange(1, 42, 2) * 70 // 42, 1)
    assert np.array_equal(splits.train, expected)
    assert all(set(test) == set(range(70)) - set(train) for train, test in splits.pairs())


def test_a_replicates_scores_have_the_same_bits_in_any_block():
    seen = []
    scenario = fm.SelectionScenario(
        generator=plane, n=60, family=fm.Subsets(), cv=fm.Bootstrap(2), rules=lambda scores: seen.append(scores) or ()
    )
    for block in range(16), *(range(at, at + 1) for at in range(16)):
        scenario.run(0, block)
    assert np.array_equal([each.values for each in seen[:16]], [each.values for each in seen[16:]])


def test_leave_one_out_keeps_a_needless_column_as_often_as_theory_says():
    """In large samples it acts as AIC does: when chi-squared on 1 df exceeds 2."""
    design = np.random.default_rng(0).normal(size=(500, 2))
    scenario = fm.SelectionScenario(
        design=design, coefficients=[1, 0], family=fm.Subsets(), cv=fm.LeaveOneOut(), loss="mse", rules=["min", "aic"]
    )
    frame = fm.simulate(scenario, 20_000, rng=0).to_frame()
    assert_allclose(frame.over, 0.1573, atol=0.01)
    assert_allclose(frame.excess_risk, (2 + 0.5724) / 500, rtol=0.04)  # P(chi-squared on 3 df > 2)


def test_under_misses_a_true_column_and_over_is_a_strict_superset():
    rules = {str(label): lambda scores, label=label: label for label in [("a", "c"), ("a", "b"), tuple("abc"), ()]}
    scenario = fm.SelectionScenario(design=FRAME, coefficients={"c": 1, "a": 2}, family=fm.Subsets(), rules=rules)
    assert (scenario.n, scenario.true_choice) == (22, ("a", "c"))
    verdicts = fm.simulate(scenario, 3, rng=0).to_frame()[["correct", "under", "over"]]
    assert verdicts.to_numpy().tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 0]]


def test_what_followed_from_the_design_follows_again_in_a_grid():
    base = pickle.loads(pickle.dumps(fm.SelectionScenario(**FIXED)))
    scenarios = fm.grid(base, design=[DESIGN[:16]], coefficients=[[0, 1, 0]], family=[fm.Subsets(), fm.Linear([1, 3])])
    assert [(each.n, each.true_choice) for each in scenarios] == [(16, (1,)), (16, 3)]
    assert dataclasses.replace(scenarios[1], family=fm.RBF([2, 3])).true_choice is None


def test_criteria_need_no_splits():
    scenario = fm.SelectionScenario(**FIXED, cv=fm.KFold(1000), rules=["aic", "aicc", "bic"])
    assert_allclose(fm.simulate(scenario, 10, rng=0).to_frame()[["correct", "under", "over"]].sum(axis=1), 1)


@fm.batched
def lowest(tables):
    return tables.labels[tables.means.argmin(axis=1)]


@fm.batched(size=16)
def by_chance(tables):
    return tables.rng.choice(tables.labels, len(tables))


@pytest.mark.parametrize("source", ["curve", "frame", "lone point", "batched", "ridge"])
def test_batched_rules_give_the_same_bits_however_the_work_is_divided(source):
    options = SOURCES[source] | {"cv": fm.LeaveOneOut(True)}
    scenario = fm.SelectionScenario(**options, rules=["min", lowest, by_chance])
    whole = fm.simulate(scenario, 70, rng=1, n_jobs=1).to_frame()
    assert whole.equals(fm.simulate(scenario, 70, rng=1, n_jobs=2, chunk_size=8).to_frame())
    assert whole.excess_risk[0] == whole.excess_risk[1] != whole.excess_risk[2]
    alone = fm.simulate(dataclasses.replace(scenario, rules=[by_chance]), 70, rng=1).to_frame()
    assert alone.excess_risk[0] == whole.excess_risk[2]


def test_select_takes_a_batched_rule_unless_it_draws():
    scores = {2: [3, 4], 5: [1, 2], 7: [2, 2]}
    assert fm.select(scores, lowest).choice == 5
    with pytest.raises(ValueError, match="only in a study"):
        fm.select(scores, by_chance)


def test_a_generator_that_fails_now_and_then_is_counted():
    def unsteady(rng, n):
        if rng.random() < 0.7:
            raise OverflowError
        return plane(rng, n)

    scenario = fm.SelectionScenario(generator=unsteady, n=20, test_size=0, family=fm.Subsets(), rules="bic")
    failed = fm.simulate(scenario, 24, rng=0, on_error="count").failures().replicate.tolist()
    assert failed == [each for each in range(24) if scenario.rng(stream_key(0, scenario), each).random() < 0.7]


def test_a_batched_generator_has_fresh_test_sets_or_none():
    scenario = fm.SelectionScenario(generator=planes, n=40, family=fm.Linear([1]), test_size=200, lowest_risk=1)
    row = fm.simulate(scenario, 2000, rng=0).to_frame().iloc[0]
    assert abs(row.excess_risk - (1 / 40 + 41 / 40 / 37)) < 4 * row.excess_risk_mcse
    with warnings.catch_warnings(action="error"):
        assert fm.simulate(fm.grid(scenario, test_size=0), 9, rng=0).to_frame().excess_risk.isna().all()


@pytest.mark.parametrize("in_batches", [False, True])
def test_a_failure_is_noted_for_its_rule_and_replicate(in_batches):
    def fussy(scores):
        if (scores.means[..., 0] > 1.5).any():
            raise ArithmeticError("too poor")
        return [()] * len(scores) if in_batches else ()

    scenario = fm.SelectionScenario(**FIXED, rules=["min", fm.batched(fussy) if in_batches else fussy])
    key = stream_key(0, scenario)
    replays = [scenario.replay(key, replicate) for replicate in range(16)]
    poor = [fm.evaluate(fm.Subsets(), X, y, rng=rng).means[0] > 1.5 for X, y, rng in replays]
    assert 0 < sum(poor) < 16
    assert scenario.run(key, range(16)).kept.failed.T.tolist() == [[False] * 16, poor]
    with pytest.raises(ReplicateError, match=f"replicate {poor.index(True)} raised ArithmeticError"):
        fm.simulate(scenario, 16, rng=0, n_jobs=1)


def test_a_store_resumes_a_fixed_design_and_tells_it_from_another(tmp_path):
    scenario = fm.SelectionScenario(**FIXED, rules=["bic", lowest])
    fm.simulate(scenario, 16, rng=0, store=tmp_path)
    resumed = fm.simulate(scenario, 40, rng=0, store=tmp_path)
    assert resumed.to_frame().equals(fm.simulate(scenario, 40, rng=0).to_frame())
    assert stream_key(0, scenario) != stream_key(0, dataclasses.replace(scenario, design=DESIGN[::-1]))


def test_a_study_file(tmp_path):
    (tmp_path / "study.toml").write_text(
        f"""scenario = "selection"
        [fixed]
        design = {DESIGN.tolist()}
        coefficients = [1, 0, 1]
        true_choice = [2, 0]
        family = {{ name = "subsets", keep = [0] }}
        rules = ["min", "bic"]
        [vary]
        cv = ["leave-one-out", {{ name = "holdout", test_size = 12, repeats = 9 }}, {{ folds = 3 }}]"""
    )
    scenarios, _ = read_study(tmp_path / "study.toml")
    assert [each.cv for each in scenarios] == [fm.LeaveOneOut(), fm.Holdout(12, 9), fm.KFold(3)]
    assert fm.simulate(scenarios, 5).to_frame().correct.notna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (FIXED | {"n": 30}, "design has 22 rows"),
        (FIXED | {"true_choice": (0,)}, r"coefficients make it \(0, 2\)"),
        (FIXED | {"coefficients": [1, 1, 0, 1]}, "none for an intercept"),
        (FIXED | {"coefficients": {"z": 1}}, "no column of the design"),
        (FIXED | {"design": None}, "columns of a design"),
        (FIXED | {"design": np.c_[np.ones(22), DESIGN[:, 1:]]}, "intercept=False"),
        (FIXED | {"x_range": (0, 1)}, "does not apply"),
        (FIXED | {"family": fm.TopFeatures([1]), "rules": "aic"}, "needs a likelihood"),
        (CURVE | {"n": None}, "n must be"),
        (CURVE | {"rules": fm.batched(lambda tables: tables.means.argmin(axis=1))}, r"labels\[positions\]"),
        (SOURCES["batched"] | {"generator": fm.batched(lambda rng, count, n: plane(rng, n))}, "must return X shaped"),
    ],
)
def test_impossible_scenarios_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fm.SelectionScenario(**options)


def first_near_the_best(tables):
    positions = np.empty(len(tables.means), np.int64)
    for table, means in enumerate(tables.means):
        positions[table] = np.argmax(means <= 1.05 * means.min())
    return tables.labels[positions]


@pytest.mark.parametrize("data", [FIXED, CURVE], ids=["subsets", "degrees"])
def test_a_rule_compiled_by_numba_chooses_as_it_does_in_python(data):
    rules = {"python": fm.batched(first_near_the_best), "numba": fm.batched(numba.njit(first_near_the_best))}
    study = fm.simulate(fm.SelectionScenario(**data, rules=rules), 40, rng=0, keep=True)
    choices = study.results().pivot(index="replicate", columns="rule", values="choice")
    assert choices.numba.tolist() == choices.python.tolist()
    assert choices.numba.nunique() > 1
    X, y, key = study.replay(9)
    assert fm.select_model(data["family"], X, y, rules["numba"], rng=key).choice == choices.python[9]


def test_a_method_compiled_by_numba_draws_as_it_does_in_python():
    def guess(tables):
        return tables.rng.random(len(tables.means)) * 2 * tables.alpha

    methods = {"python": fm.batched(guess), "numba": fm.batched(numba.njit(guess))}
    scenario = fm.ModelComparisonScenario(**FIXED | {"family": fm.Subsets([[0], [1]])}, methods=methods)
    in_python, compiled = fm.simulate(scenario, 40, rng=0).to_frame().reject
    assert 0 < in_python == compiled < 1
