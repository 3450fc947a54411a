"""Linear studies on threads, in stores and study files, and with users' functions."""

import pickle
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import fastmcp as fm
from fastmcp.simulation.study_file import read_study

DATA = Path(__file__).resolve().parents[1] / "data"
FORMULA, PAIRS = "y ~ a * b", {"contrasts": "pairs", "group": "b", "by": "a"}
factorial = partial(fm.LinearScenario, means=[[0, 0, 1], [0, 1, -1]], n=[[3, 5, 4], [6, 3, 4]])


@fm.batched
def table_of_a_batch(data):
    return fm.linear_model(FORMULA, data.frame, y=data.y).anova(3)


def pairs_of_a_batch(data, method):
    return fm.contrasts(fm.marginal_means(fm.linear_model(FORMULA, data.frame, y=data.y), "b", by="a"), "pairs", method)


def assert_same(study, again):
    assert_frame_equal(again.to_frame(), study.to_frame(), check_exact=True)
    assert_frame_equal(again.breakdown(), study.breakdown(), check_exact=True)


def test_threads_chunks_and_shards_give_the_same_bits(tmp_path):
    methods, measures = ["anova", {"method": "tukey", "group": "b"}], ["per_pair", "width"]
    ancova = factorial("y ~ a * b + x", slopes={"x": 1}, methods=methods, measures=measures)
    own = factorial(FORMULA, methods={"method": fm.batched(partial(pairs_of_a_batch, method="sidak")), **PAIRS})
    scenarios = [*fm.grid(ancova, errors=["normal", "t"]), *fm.grid(own, measures=[measures])]
    run = partial(fm.simulate, replicates=700, rng=3)
    study = run(scenarios, n_jobs=1)
    assert_same(study, run(pickle.loads(pickle.dumps(scenarios[:2])) + scenarios[2:], n_jobs=3, chunk_size=50))
    run(scenarios, store=tmp_path, shard=(1, 2), chunk_size=200)
    assert_same(study, run(scenarios, store=tmp_path, chunk_size=200))
    assert_same(study, fm.Study.load(tmp_path))


def test_a_store_tells_apart_what_has_the_same_conditions(tmp_path):
    scenario = factorial("y ~ a * b + u + v", slopes={"u": 1, "v": 0}, methods={"method": "t", "group": "b"})
    variants = [
        scenario,
        *fm.grid(scenario, factors={"a": ["f", "m"], "b": ["x", "y", "z"]}),
        *fm.grid(scenario, slopes={"v": 0, "u": 1}),
        *fm.grid(scenario, alpha=0.2),
    ]
    for each in variants:
        assert_same(fm.simulate(each, 100, rng=0), fm.simulate(each, 100, rng=0, store=tmp_path))
    assert len(fm.Study.load(tmp_path).scenarios) == len(variants)


def test_a_stored_study_opens_resumes_and_is_what_its_file_gives(tmp_path):
    store = shutil.copytree(DATA / "store-v3-linear", tmp_path / "store")
    scenarios, options = read_study(DATA / "linear-v1.toml")
    stored = fm.Study.load(store).to_frame()
    assert_frame_equal(fm.simulate(scenarios, **options).to_frame(), stored)
    assert fm.simulate(scenarios, 200, store=store).replicates == (200, 200)
    assert len(list(store.glob("*/scenario.json"))) == 2


def test_a_study_file_takes_only_vetted_formulas(tmp_path):
    path = tmp_path / "study.toml"
    start = 'scenario = "linear"\n[fixed]\nmeans = [0, 1]\nn = 9\nslopes = {x = 1}\n'
    path.write_text(start + '[vary]\nformula = ["y ~ g", "y ~ g + x"]')
    assert [each.rows for each in read_study(path)[0]] == [("g",), ("g", "x")]
    for place in 'formula = "%s"', '[vary]\nformula = ["y ~ g", "%s"]', '[vary]\nformula = {own = "%s"}':
        path.write_text(start + place % "y ~ g + I(x.mean())")
        with pytest.raises(ValueError, match="is not allowed in a formula"):
            read_study(path)


@pytest.mark.parametrize("errors", ["normal", "exponential"])
def test_functions_that_repeat_a_method_get_its_results(errors):
    stepwise, one_step = (fm.batched(partial(pairs_of_a_batch, method=name)) for name in ("holm", "bonferroni"))
    methods = [
        *({"method": "a", "type": 3}, {"method": table_of_a_batch, "terms": "a", "type": 3}),
        *({"method": "anova", "type": 3}, table_of_a_batch),
        *({"method": method, **PAIRS} for method in ("holm", stepwise, "bonferroni", one_step)),
    ]
    measures = ["fwer", "per_pair", "type3", "coverage", "width"]
    scenario = factorial(FORMULA, errors=errors, sd=3, methods=dict(enumerate(methods)), measures=measures)
    table = fm.simulate(scenario, 1000, rng=0).to_frame()[measures].to_numpy()
    np.testing.assert_allclose(table[1::2], table[::2], rtol=1e-9)
    assert table[-1].min() > 0


def test_functions_see_the_replayed_data_and_their_failures_are_counted():
    seen = []

    def plain(frame):
        if frame.y[0] > 1:
            raise ArithmeticError("too large")
        return fm.linear_model("y ~ a + v + u", frame).anova()

    @fm.batched
    def spy(data):
        seen.extend(zip(data.y, data.covariates, strict=True))
        return data.rng.random((len(data), 1))

    methods = ["u", {"method": plain, "terms": "u"}, {"method": spy, "terms": "a"}]
    scenario = fm.LinearScenario("y ~ a + v + u", [0, 1], 6, slopes={"u": 0.8, "v": 0}, methods=methods)
    study = fm.simulate(scenario, 8, rng=0, n_jobs=1, keep=True, on_error="count")
    frames = [study.replay(replicate) for replicate in range(8)]
    for frame, (y, covariates) in zip(frames, seen, strict=True):
        np.testing.assert_array_equal(frame[["y", "u", "v"]], np.column_stack([y, covariates]))
    failed = np.array([frame.y[0] > 1 for frame in frames])
    assert failed.any()
    assert list(study.failures().replicate) == list(np.flatnonzero(failed))
    found = study.results().per_pair.to_numpy().reshape(8, 3)[~failed]
    np.testing.assert_array_equal(found[:, 0], found[:, 1])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda frame: [0.5], "for its 3 hypotheses"),
        (lambda frame: [0.5, 2.0, 0.5], "between 0 and 1"),
        (lambda frame: fm.linear_model("y ~ a + b", frame).anova(), "has no term 'a:b'"),
        (lambda frame: fm.compare(frame, value="y", group="b"), "not a Comparison"),
    ],
)
def test_a_wrong_answer_ends_the_study(function, message):
    with pytest.raises(RuntimeError, match=message):
        fm.simulate(factorial(FORMULA, methods=function), 2, rng=0, on_error="count")


def test_an_interval_for_a_term_tests_it_but_has_no_coverage():
    x = np.linspace(-1, 1, 21)
    half_width = 1.96 / np.linalg.norm(x)

    @fm.batched
    def both_ends(data):
        slope = data.y @ x / (x @ x)
        return slope - half_width, slope + half_width

    @fm.batched
    def upper_end(data):
        return np.full(len(data), -np.inf), both_ends(data)[1]

    options = {"methods": [both_ends, upper_end], "measures": ["fwer", "per_pair", "coverage", "width"]}
    scenario = fm.LinearScenario("y ~ x", design={"x": x}, slopes={"x": -half_width}, **options)
    frame = fm.simulate(scenario, 2000, rng=0).to_frame()
    np.testing.assert_allclose(frame.per_pair, 0.5, atol=0.04)
    np.testing.assert_allclose(frame.width, [2 * half_width, np.inf])
    assert not frame.fwer.any()
    assert frame.coverage.isna().all()


def test_the_columns_of_a_design_keep_their_labels_and_masks():
    arm, x = pd.Series(list("aabb"), list("pqrs")), pd.Series([0, 1, 2, 9], list("pqrs"))
    scenario = partial(fm.LinearScenario, "y ~ arm + x", slopes={"x": 1})
    assert scenario(design={"arm": arm, "x": x[::-1]}).design["x"] == (0, 1, 2, 9)
    with pytest.raises(ValueError, match="'x' must be finite"):
        scenario(design={"arm": arm, "x": np.ma.masked_equal(x.to_numpy(), 9)})
