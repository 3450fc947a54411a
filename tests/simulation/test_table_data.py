"""Repeated measures, ordinal responses and generators of whole tables."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import fastmcp as fm
from fastmcp.simulation.engine.attempts import ReplicateError

MATRIX = np.array([[1, 0.7, -0.2], [0.7, 1, 0.1], [-0.2, 0.1, 1]])
CUTS = np.array([-1.0, 0.25, 0.5, 2.0])
GAMMA = stats.gamma(2, -(2**0.5), 0.5**0.5)  # standardised


@fm.batched
def cubes(rng, count):
    return rng.normal([[0], [0], [1]], 1, (count, 3, 6))


@fm.batched
def ragged(rng, count):
    return [rng.normal(mean, 1, (count, n)) for mean, n in [(0, 4), (0, 6), (1, 9)]]


def one_table(rng):
    return rng.normal([[0], [0], [1]], 1, (3, 6))


def columns(scenario, replicates=2000):
    """(groups, all their values)."""
    return scenario._tables.draw(3, range(replicates)).cube.swapaxes(0, 1).reshape(len(scenario.means), -1)


@pytest.mark.parametrize(
    "errors",
    [
        "normal",
        "uniform",
        "contaminated",
        {"distribution": "fleishman", "skewness": 1.75, "kurtosis": 3.75},
        stats.poisson(1),
        ["exponential", {"distribution": "t", "df": 9}, [0, 1, 1, 2, 5]],
    ],
)
def test_repeated_measures_have_their_moments_and_correlations(errors):
    scenario = fm.PowerScenario([0, 1, 5], 100, sd=[1, 2, 3], errors=errors, blocked=True, correlation=MATRIX)
    values = columns(scenario)
    assert_allclose(np.corrcoef(values), MATRIX, atol=0.01)
    assert_allclose(values.mean(axis=1), [0, 1, 5], atol=0.03)
    assert_allclose(values.std(axis=1), [1, 2, 3], rtol=0.015)


@pytest.mark.parametrize(
    ("errors", "of_normals"),
    [
        ("lognormal", lambda r: np.log1p(r * np.expm1(1))),
        ("uniform", lambda r: 2 * np.sin(np.pi * r / 6)),
        (stats.bernoulli(0.5), lambda r: np.sin(np.pi * r / 2)),
        ("cauchy", lambda r: r),
    ],
)
@pytest.mark.parametrize("r", [-0.3, 0.5, 0.9])
def test_the_normals_have_the_correlation_of_the_closed_form(errors, of_normals, r):
    cholesky = fm.PowerScenario([0, 0], 5, errors=errors, blocked=True, correlation=r)._tables.correlation.cholesky
    assert cholesky[1, 0] == pytest.approx(of_normals(r), abs=1e-6 if isinstance(errors, str) else 1e-3)


def test_repeated_measures_keep_their_distribution():
    values = columns(fm.PowerScenario([0, 0, 0], 20, errors=stats.gamma(2), blocked=True, correlation=0.6))
    assert stats.kstest(values[2], GAMMA.cdf).pvalue > 1e-4


def test_a_labelled_matrix_follows_the_labels_of_the_means():
    means, frame = pd.Series([0, 1, 2], list("abc")), pd.DataFrame(MATRIX, list("abc"), list("abc"))
    assert_array_equal(fm.PowerScenario(means, 5, blocked=True, correlation=frame.iloc[::-1, ::-1]).correlation, MATRIX)


def test_compound_symmetry_gives_the_power_of_the_paired_t():
    scenario = fm.PowerScenario([0, 0.5], 10, blocked=True, correlation=0.75, methods=["t"])
    frame = fm.simulate(scenario, 20_000, rng=0).to_frame()
    critical, shift = stats.t.isf(0.025, 9), 0.5 / (0.5 / 10) ** 0.5
    power = stats.nct.sf(critical, 9, shift) + stats.nct.cdf(-critical, 9, shift)
    assert abs(frame.per_pair[0] - power) < 4 * frame.per_pair_mcse[0]


@pytest.mark.parametrize(
    ("errors", "twin"),
    [
        ("normal", stats.norm()),
        ("cauchy", stats.cauchy()),
        ("exponential", stats.expon(-1)),
        (stats.gamma(2), GAMMA),
        (stats.poisson(4), stats.rv_discrete(values=(np.arange(60) / 2 - 2, stats.poisson(4).pmf(range(60))))),
        ([0, 1], stats.rv_discrete(values=([-1, 1], [0.5, 0.5]))),
    ],
)
def test_categories_have_their_probabilities(errors, twin):
    means, sds = np.array([0, 0.5, 1]), np.array([1, 2, 0.5])
    scenario = fm.PowerScenario(means, 50, sd=sds, errors=errors, thresholds=CUTS)
    above = 1 - twin.cdf((CUTS - means[:, None]) / sds[:, None])
    assert_allclose(scenario.true_means, 1 + above.sum(axis=1), atol=1e-10)
    assert_allclose((columns(scenario)[:, :, None] > np.arange(1, 5)).mean(axis=1), above, atol=0.007)


def test_expected_scores_allow_for_blocks_and_for_a_cubic_that_turns():
    blocked = fm.PowerScenario([0, 1], 100, sd=2, errors=stats.gamma(2), thresholds=[0.5], blocked=True, block_sd=3)
    above = integrate.quad(lambda e: GAMMA.pdf(e) * stats.norm.sf(0.5, 2 * e, 3), -(2**0.5), np.inf)[0]
    assert blocked.true_means[0] == pytest.approx(1 + above, abs=1e-7)
    turning = {"distribution": "fleishman", "skewness": 1.75, "kurtosis": 3.75}
    for scenario in (
        blocked,
        fm.PowerScenario([0, 1], 100, errors=turning, thresholds=[-0.8, 0.1]),
        fm.PowerScenario([0, 1], 100, thresholds=[0.5], blocked=True, correlation=0.5),
    ):
        assert_allclose(columns(scenario).mean(axis=1), scenario.true_means, atol=0.007)


def test_the_truth_is_the_expected_scores():
    symmetric = fm.PowerScenario([0, 0, 0], 9, sd=[1, 2, 3], errors=["t", "uniform", "normal"], thresholds=[-1, 1])
    assert len(set(symmetric.true_means)) == 1
    with pytest.warns(UserWarning, match="counts as false"):
        lopsided = fm.PowerScenario([0, 0], 30, sd=[1, 3], thresholds=[1, 2])
    frame = fm.simulate([symmetric, lopsided], 500, rng=0).to_frame()
    assert (frame.fwer > 0).tolist() == frame.per_pair.isna().tolist() == [True, False]


@pytest.mark.parametrize(
    "arguments",
    [
        {"errors": stats.gamma(2)},
        {"errors": "cauchy"},
        {"errors": {"distribution": "g-and-h", "g": 0.5, "h": 0.2}},
        {"errors": ["t", stats.poisson(2), [1, 2, 7, 8]], "n": [4, 6, 9]},
        {"thresholds": [-1, 0, 1]},
        {"thresholds": [0, 1], "blocked": True, "correlation": MATRIX},
        {"generator": cubes},
        {"generator": ragged, "n": [4, 6, 9]},
        {"generator": one_table, "blocked": True},
    ],
)
def test_a_study_agrees_with_compare_and_with_itself(arguments):
    methods = ["tukey", "nemenyi" if arguments.get("blocked") else "dunn"]
    scenario = fm.PowerScenario(**{"means": [0, 0, 1], "n": 6, "methods": methods} | arguments)
    assert not scenario._tables.sufficient
    study = fm.simulate(scenario, 70, rng=0, n_jobs=1)
    tables = [study.replay(replicate) for replicate in range(70)]
    for method, rates in zip(methods, study.breakdown().rate.to_numpy().reshape(2, 3), strict=True):
        rejected = [fm.compare(table, method, blocked=scenario.blocked).reject for table in tables]
        assert_allclose(rates, np.mean(rejected, axis=0)[np.triu_indices(3, 1)])
    again = fm.simulate(pickle.loads(pickle.dumps(scenario)), 70, rng=0, n_jobs=2, chunk_size=4)
    assert again.to_frame().equals(study.to_frame())


def test_a_frame_holds_a_group_in_each_column():
    table = np.arange(4.0).reshape(2, 2)
    assert_array_equal(fm.PowerScenario([0, 1], 2, generator=lambda rng: pd.DataFrame(table)).replay(0, 0), table.T)


def test_a_sampler_keeps_its_own_array():
    kept = np.random.default_rng(0).standard_normal((4096, 10))
    before = kept.copy()
    errors = fm.batched(lambda rng, shape: kept[rng.integers(2048) :][: shape[0]])
    fm.simulate(fm.PowerScenario([0, 1], 5, sd=2, errors=errors, blocked=True), 50, rng=0)
    assert_array_equal(kept, before)


@pytest.mark.parametrize("generator", [cubes, ragged, one_table, lambda rng: None])
def test_a_table_of_the_wrong_shape_is_named(generator):
    with pytest.raises(ReplicateError, match="the generator must return an array of the shape"):
        fm.simulate(fm.PowerScenario([0, 0, 1], 5, generator=generator), 10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"correlation": -0.6}, "positive definite"),
        ({"correlation": 1}, "between -1 and 1"),
        ({"correlation": 2 * MATRIX}, "1 on its diagonal"),
        ({"correlation": np.triu(MATRIX)}, "symmetric"),
        ({"correlation": np.eye(2)}, "3 by 3"),
        ({"correlation": 0.5, "n": [5, 6, 7]}, "one n for all"),
        ({"correlation": -0.45, "errors": "lognormal"}, "from -0.368 to 1.000"),
        ({"correlation": -0.35, "errors": "lognormal"}, "their normal scores"),
        ({"correlation": 0.5, "errors": lambda rng, size: rng.normal(size=size)}, "must be known"),
        ({"thresholds": [0], "errors": lambda rng, size: rng.normal(size=size)}, "must be known"),
        ({"thresholds": [1, 1]}, "increasing"),
        ({"thresholds": []}, "increasing"),
        ({"thresholds": [50, 60]}, "one category"),
        ({"generator": 3}, "must be a function"),
        ({"generator": cubes, "sd": 2}, "sd does not apply"),
        ({"generator": cubes, "errors": "t"}, "errors does not apply"),
        ({"generator": cubes, "thresholds": [0]}, "thresholds does not apply"),
    ],
)
def test_what_has_no_meaning_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        fm.PowerScenario(**{"means": [0, 0, 1], "n": 6} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"), [({}, "as independent"), ({"blocked": True, "block_sd": 2}, "block_sd has no effect")]
)
def test_a_doubtful_correlation_gives_a_warning(arguments, message):
    with pytest.warns(UserWarning, match=message):
        fm.PowerScenario([0, 1], 5, correlation=0.5, **arguments)
