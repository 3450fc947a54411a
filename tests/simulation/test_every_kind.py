"""Each kind of scenario gives the same bits however it is run, and what a call gives on its replayed data."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import fastmcp as fm

REPLICATES = 150
DESIGN = np.random.default_rng(0).normal(size=(20, 3))


def kinds():
    """For each kind, variants that a store must tell apart. The functions are local, so that they travel as code."""

    def laplace(rng, shape, sign):
        return sign * rng.laplace(0, 0.5**0.5, shape)

    def counts(rng, count, rate):
        return rng.poisson([[2], [2], [rate]], (count, 3, 8))

    def line(rng, count, n, slope):
        X = rng.normal(size=(count, n, 2))
        return X, slope * X[:, :, 0] + rng.normal(size=(count, n))

    def near_the_best(tables):
        return tables.labels[(tables.means <= 1.05 * tables.means.min(axis=1, keepdims=True)).argmax(axis=1)]

    power = partial(fm.grid, fm.PowerScenario([0, 0, 1], 8, methods=["tukey", "games-howell", "dunn", "mcb"]))
    blocked = fm.PowerScenario([0, 0, 1], 8, methods=["tukey", "holm"], blocked=True)
    fixed = {"design": DESIGN, "coefficients": [0, 1, 0.4], "family": fm.Subsets(), "loss": "mse"}
    rules = ["occam", "robust", "aic", "aicc", "bic", fm.batched(near_the_best)]
    subsets = fm.SelectionScenario(**fixed, cv=fm.LeaveOneOut(), rules=rules)
    cubic = fm.SelectionScenario(truth=[0, 1, 0, 1], n=20, sd=0.3, family=fm.Polynomial(range(1, 5)), rules=rules)
    lines = [fm.batched(partial(line, slope=slope)) for slope in (0.4, 0.5)]
    powers = [
        *power(errors=[stats.gamma(2), stats.gamma(3), [1, 2, 4, 9], [1, 2, 4, 8]]),
        *power(errors=[{"distribution": "g-and-h", "g": 0.5}, {"distribution": "fleishman", "kurtosis": 2}, "cauchy"]),
        *power(errors=[["normal", stats.poisson(2), "t"], ["normal", stats.poisson(3), "t"]]),
        *power(errors=[fm.batched(partial(laplace, sign=sign)) for sign in (1, -1)]),
        *power(thresholds=[[-1, 0, 1], [-1, 0, 1.5]]),
        *power(generator=[fm.batched(partial(counts, rate=rate)) for rate in (4, 5)]),
        *power(sd=[[1, 2, 1]], draw=["moments", fm.PowerScenario.draw]),
        *fm.grid(blocked, errors="exponential", correlation=[0.3, [[1, 0.3, 0], [0.3, 1, 0.3], [0, 0.3, 1]]]),
    ]
    selections = [
        *fm.grid(subsets, design=[DESIGN, DESIGN[::-1]]),
        *fm.grid(subsets, cv=[fm.Holdout(8, repeats=6), fm.Bootstrap(6)]),
        *fm.grid(cubic, cv=[fm.LeaveOneOut(), fm.Holdout(repeats=6)], errors=stats.gamma(2)),
        *(fm.SelectionScenario(generator=each, n=20, test_size=9, family=fm.Subsets(), rules=rules) for each in lines),
    ]
    tests = fm.ModelComparisonScenario(**fixed, methods=["corrected-t", "bonferroni"], cv=fm.KFold(2, 5))
    return {"power": powers, "selection": selections, "comparison": fm.grid(tests, equal=[True, False])}


@pytest.fixture(scope="module")
def studies():
    return {kind: fm.simulate(scenarios, REPLICATES, rng=3, n_jobs=1, keep=True) for kind, scenarios in kinds().items()}


def assert_repeats(study, **options):
    again = fm.simulate(study.scenarios, REPLICATES, rng=3, **options)
    assert_frame_equal(again.to_frame(), study.to_frame(), check_exact=True)
    assert_frame_equal(again.breakdown(), study.breakdown(), check_exact=True)


def test_threads_and_processes(studies):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        for study in studies.values():
            assert_repeats(study, n_jobs=3, chunk_size=1)
            assert_repeats(study, executor=processes, chunk_size=50)


def test_dask(studies):
    distributed = pytest.importorskip("distributed")
    with distributed.Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as client:
        for study in studies.values():
            assert_repeats(study, executor=client, chunk_size=50)


@pytest.mark.parametrize("kind", ["power", "selection", "comparison"])
def test_shards_resume_from_a_store_that_tells_the_variants_apart(studies, kind, tmp_path):
    study = studies[kind]
    fm.simulate(kinds()[kind], REPLICATES, rng=3, store=tmp_path, shard=(1, 2), chunk_size=50)
    assert_repeats(study, store=tmp_path, chunk_size=50)
    assert len(list(tmp_path.glob("*/scenario.json"))) == len(study.scenarios)


def replayed(study):
    for row in study.results().query("replicate in (0, 9, 149)").itertuples():
        yield row, study.scenarios[row.scenario], study.replay(row.replicate, row.scenario)


def pairs_of(comparison):
    labels = comparison.labels
    return {(labels[first], labels[second]) for first, second in np.argwhere(np.triu(comparison.reject))}


def test_power_studies_agree_with_compare(studies):
    for row, scenario, table in replayed(studies["power"]):
        assert set(row.rejected) == pairs_of(fm.compare(table, row.method, blocked=scenario.blocked)), row


def test_selection_studies_agree_with_select_model(studies):
    for row, scenario, (X, y, key) in replayed(studies["selection"]):
        design = {} if row.rule.endswith(("ic", "icc")) else {"cv": scenario.cv, "loss": scenario.loss}
        assert row.choice == fm.select_model(scenario.family, X, y, scenario.rules[row.rule], **design, rng=key).choice


def test_model_comparisons_agree_with_compare(studies):
    for row, scenario, (X, y, key) in replayed(studies["comparison"]):
        scores = fm.evaluate(scenario.family, X, y, cv=scenario.cv, loss=scenario.loss, rng=key)
        assert set(row.rejected) == pairs_of(fm.compare(scores, row.method)), row
