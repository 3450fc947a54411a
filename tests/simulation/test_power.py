import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastmcp as fm
from fastmcp.simulation.scenarios.power.block import Block

POOLED = ["t", "lsd", "tukey", "bonferroni", "sidak", "scheffe", "holm", "snk", "duncan", "regwq", "dunnett"]
MEASURES = list(fm.PowerScenario.measures)


def row_of(replicates=400_000, **arguments):
    return fm.simulate(fm.PowerScenario(**arguments), replicates, rng=0).to_frame().iloc[0]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            {"means": [-0.7, -0.7, 0.7, 0.7], "n": 16},
            {"all_pairs": 0.73465, "any_pair": 0.99447, "per_pair": 0.90169, "fwer": 0.02080},
        ),
        *[({"means": [0] * 6, "n": 8, "methods": m}, {"fwer": 0.05}) for m in ("tukey", "snk", "lsd", "dunnett")],
        ({"means": [0] * 6, "n": 8, "methods": "duncan"}, {"fwer": 1 - 0.95**5}),
        ({"means": [0] * 5, "n": 3, "blocked": True, "block_sd": 9}, {"fwer": 0.05}),
        *[
            ({"means": [0] * (k - 1) + [9], "n": 10**5, "methods": "lsd"}, {"fwer": fwer})
            for k, fwer in [(4, 0.1223), (5, 0.2033), (10, 0.5716)]
        ],
        ({"means": [0, 0, 5, 5, 10, 10], "n": 10**5, "methods": "snk"}, {"fwer": 1 - 0.95**3}),
        ({"means": [0, 0.2], "n": 10}, {"type3": 0.008557}),
    ],
)
def test_check_values(arguments, expected):
    row = row_of(**arguments)
    for measure, value in expected.items():
        assert abs(row[measure] - value) < 4 * row[f"{measure}_mcse"]


def test_power_is_undefined_when_all_means_are_equal():
    assert row_of(100, means=[1, 1, 1], n=4)[["any_pair", "per_pair", "all_pairs", "type3"]].isna().all()


def naive_measures(result, means):
    first, second = np.triu_indices(len(means), 1)
    truth, rejected = np.subtract.outer(means, means)[first, second], result.reject[first, second]
    tested = ~np.isnan(result.pvalue[first, second]) | (result.method == "mcb")
    false, found = rejected[truth == 0], rejected[(truth != 0) & tested]
    wrong = rejected & (truth * result.difference[first, second] < 0)
    return [false.any(), false.sum() / max(rejected.sum(), 1), found.any(), found.mean(), found.all(), wrong.any()]


@pytest.mark.parametrize(
    ("design", "methods"),
    [
        ({"n": 6}, POOLED),
        ({"n": 6}, ["t", "lsd", "tukey", "scheffe", "snk", "duncan", "regwq"]),  # these take the rounded means
        ({"n": [3, 9, 4, 7]}, POOLED),
        ({"n": 5, "blocked": True}, POOLED),
        ({"n": 5, "blocked": True, "sd": [1, 2, 1, 1], "errors": "t"}, POOLED),
        ({"n": [3, 9, 4, 7], "sd": [1, 2, 1, 3], "errors": "exponential"}, POOLED),
        ({"n": [3, 9, 4, 7]}, ["tukey", "games-howell", "dunn", "nemenyi", "mcb"]),
        ({"n": 6, "errors": lambda rng, size: rng.choice([-1.0, 1.0], size)}, ["snk", "dunn"]),
    ],
)
def test_replayed_data_give_what_the_study_counted(design, methods):
    means, count = [0, 0, 0.1, 1.5], 77
    study = fm.simulate(fm.PowerScenario(means, methods=methods, alpha=0.4, **design), count, rng=3)
    tables, frame, blocked = list(map(study.replay, range(count))), study.to_frame(), design.get("blocked", False)
    results = [[fm.compare(table, method, 0.4, blocked=blocked) for method in methods] for table in tables]
    values = np.array([[naive_measures(result, means) for result in row] for row in results], float)
    errors = [f"{measure}_mcse" for measure in MEASURES]
    assert_allclose(frame[MEASURES], values.mean(axis=0), atol=1e-14)
    assert_allclose(frame[errors], stats.sem(values), atol=1e-8)
    difference = study.difference(methods[0], methods[-1])
    assert_allclose(difference[MEASURES].iloc[0], (values[:, 0] - values[:, -1]).mean(axis=0), atol=1e-14)
    assert_allclose(difference[errors].iloc[0], stats.sem(values[:, 0] - values[:, -1]), atol=1e-8)
    rates = np.mean([[result.reject[np.triu_indices(4, 1)] for result in row] for row in results], axis=0)
    assert_allclose(study.breakdown()["rate"], rates.ravel(), atol=1e-14)


@pytest.mark.parametrize("methods", [["t", "snk"], ["holm", "duncan"]])
@pytest.mark.parametrize("k", [2, 24, 256])
def test_counts_and_ranks_outgrow_no_byte(k, methods):
    means, count = np.arange(k) // 2 * 0.5 + np.arange(k) % 2 * (k == 2), 3
    study = fm.simulate(fm.PowerScenario(means, 4, methods=methods, alpha=0.3), count, rng=0)
    tables = np.array([study.replay(replicate) for replicate in range(count)])
    values = [[naive_measures(fm.compare(table, method, 0.3), means) for method in methods] for table in tables]
    assert_allclose(study.to_frame()[MEASURES], np.mean(values, axis=0), atol=1e-14)


@pytest.mark.parametrize("blocked", [False, True])
def test_data_drawn_from_sufficient_statistics_are_normal(blocked):
    scenario = fm.PowerScenario([0, 5, 5], 3, sd=2, blocked=blocked, block_sd=0 if blocked else 1)
    values = Block(scenario._source, 1, range(30_000)).layout.values
    standard = (values - np.repeat([0, 5, 5], 3)) / 2
    assert stats.kstest(standard.ravel(), "norm").pvalue > 1e-3
    assert_allclose(np.cov(standard.T), np.eye(9), atol=4.5 * (2 / 30_000) ** 0.5)


def test_a_users_function_and_options_see_the_same_draws():
    one_sided = {"method": "dunnett", "control": 2, "alternative": "less"}
    methods = {"built in": one_sided, "mine": lambda table: fm.compare(table, **one_sided)}
    both = fm.simulate(fm.PowerScenario([0, 1, 1], 8, methods=methods), 300, rng=1).breakdown()["rate"].to_numpy()
    alone = fm.simulate(fm.PowerScenario([0, 1, 1], 8, methods=[one_sided]), 300, rng=1).breakdown()["rate"]
    assert both.tolist() == alone.tolist() * 2
    assert both[1] > 0.3


def test_methods_may_differ_between_scenarios():
    methods = [iter(["t", "tukey"]), {"method": "dunnett", "alternative": "greater"}]
    study = fm.simulate(fm.grid(fm.PowerScenario([0, 1, 1], 8), methods=methods), 10, rng=0)
    assert study.to_frame().method.tolist() == ["t", "tukey", "dunnett(alternative=greater)"]
    assert study.difference("t", "tukey").scenario.tolist() == [0]


def test_sample_size_is_that_of_the_noncentral_t():
    found = fm.sample_size(fm.PowerScenario([0, 0.8], 100, methods="t"), power=0.9, replicates=10**6, rng=0)
    n = np.arange(2, 100)
    exact = stats.nct.sf(stats.t.isf(0.025, 2 * n - 2), 2 * n - 2, 0.8 * np.sqrt(n / 2))
    assert found.n == n[exact >= 0.9][0]
    assert abs(found.power - exact[found.n - 2]) < 4 * found.mcse
    with pytest.raises(ValueError, match="at max_n = 50"):
        fm.sample_size(fm.PowerScenario([0, 0.01], 5), max_n=50, replicates=1000, rng=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": [5, 1]}, r"scenario 1 of the grid \(n=1\): .*no error degrees of freedom"),
        ({"sd": [1, 2, -1]}, "scenario 2 .*sd must be positive"),
        ({"n": [[5, 5]]}, "one for each of the 3 groups"),
        ({"errors": "gauss"}, "valid names are normal"),
        ({"errors": {"law": "t", "df": 0}}, "0.25 < df"),
        ({"methods": "games-howell", "blocked": [False, True]}, "scenario 1 .*not for blocks"),
        ({"methods": "corrected-t"}, "fold scores"),
        ({"methods": [["tukey", "tukey"]]}, "no name twice"),
        ({"means": [range(300)]}, "past the limit of 256"),
        ({"size": 3}, "size"),
    ],
)
def test_impossible_scenarios_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        fm.grid(fm.PowerScenario([0, 0, 1], 5), **changes)


MEASURES = ["fwer", "fdr", "any_pair", "per_pair", "all_pairs", "type3"]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "dunnett"},
        {"method": "dunnett", "alternative": "less", "control": 2},
        {"method": "mcb"},
        {"method": "dunn"},
        {"method": "snk"},
    ],
)
def test_the_same_decisions_have_the_same_measures(options):
    def measured(method):
        scenario = fm.PowerScenario([0, 0.1, 0.75, 0.75], 6, methods=[method], alpha=0.05 if callable(method) else 0.3)
        return fm.simulate(scenario, 300, rng=0).to_frame()[MEASURES].to_numpy()

    np.testing.assert_allclose(measured(lambda table: fm.compare(table, alpha=0.3, **options)), measured(options))


def test_a_function_may_choose_its_hypotheses_from_the_data():
    def against_the_lowest(table):
        return fm.compare(table, "dunnett", control=int(table.mean(axis=1).argmin()))

    means = np.array([0, 0, 0.2, 1])
    study = fm.simulate(fm.PowerScenario(means, 8, methods=[against_the_lowest]), 200, rng=0)
    proportions = []
    for table in map(study.replay, range(200)):
        control = table.mean(axis=1).argmin()
        proportions.append(against_the_lowest(table).reject[control, means != means[control]].mean())
    assert study.to_frame().per_pair[0] == pytest.approx(np.mean(proportions))


@pytest.mark.parametrize(("alternative", "sign"), [("greater", -1), ("less", 1)])
@pytest.mark.parametrize("beside", [[], ["dunn"]])
def test_a_difference_on_the_other_side_is_a_true_null(alternative, sign, beside):
    methods = [{"method": "dunnett", "alternative": alternative}, *beside]
    scenario = fm.PowerScenario(sign * np.array([0, 0.01, 0.01, 0.01]), 100, methods=methods)
    row = fm.simulate(scenario, 20_000, rng=0).to_frame().iloc[0]
    correlation = (np.eye(3) + 1) / 2
    critical = fm.compare_summary([0, 0, 0, 0], 100, 50, 396, "dunnett", alternative="greater").critical_difference[
        0, 1
    ]
    exact = 1 - stats.multivariate_t(shape=correlation, df=396, seed=0).cdf(np.full(3, critical + 0.01 * 50**0.5))
    assert abs(row.fwer - exact) < 4 * row.fwer_mcse
    assert np.isnan(row.per_pair)
    with pytest.raises(ValueError, match="nothing to find"):
        fm.sample_size(scenario, method=scenario.rows[0], replicates=100)


@pytest.mark.parametrize(
    ("means", "equal"),
    [
        ([0.3, 0.1 + 0.2], True),
        ([0, 0.1 + 0.2 - 0.3], True),
        ([1e6 + 0.3, 1e6 + 0.1 + 0.2], True),
        ([0, 1e-9], False),
        ([1e15, 1e15 + 1], False),
    ],
)
def test_means_are_equal_up_to_rounding(means, equal):
    row = fm.simulate(fm.PowerScenario(means, 20, methods=["t"]), 10_000, rng=0).to_frame().iloc[0]
    assert np.isnan(row.per_pair) == equal
    assert row.fwer == (pytest.approx(0.05, abs=4 * row.fwer_mcse) if equal else 0)
