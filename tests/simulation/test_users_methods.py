"""Users' functions as methods: what they get, what they may return, and that they agree with built-in ones."""

import contextlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from numba import njit
from scipy import stats

import fastmcp as fm
from fastmcp.simulation.engine import chunks

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
MEANS, SIZES = [0, 0, 0.6, 1.2], np.array([6, 8, 8, 11])
FIRST, SECOND = np.triu_indices(4, 1)
MEASURES = ["fwer", "fdr", "any_pair", "per_pair", "all_pairs", "type3", "per_comparison", "2-fwer"]


def t_statistics(tables):
    se = np.sqrt(tables.mse[:, None] * (1 / tables.sizes[FIRST] + 1 / tables.sizes[SECOND]))
    return tables.means[:, FIRST] - tables.means[:, SECOND], se


@fm.batched
def pvalues(tables):
    difference, se = t_statistics(tables)
    return 2 * stats.t.sf(np.abs(difference) / se, tables.df)


@fm.batched
def intervals(tables):
    difference, se = t_statistics(tables)
    half_width = stats.t.isf(tables.alpha / 2, tables.df) * se
    return difference - half_width, difference + half_width


@fm.batched
def noisy(tables):
    return tables.rng.random((len(tables), 6))


def rows_of(methods, replicates=300, measures=MEASURES, **options):
    scenario = fm.PowerScenario(MEANS, SIZES, methods=methods, measures=measures, **options)
    frame = fm.simulate(scenario, replicates, rng=3).to_frame().set_index("method")
    return frame.loc[:, measures[0] :]


def assert_alike(frame):
    for _, row in frame.iloc[1:].iterrows():
        np.testing.assert_allclose(row, frame.iloc[0], rtol=1e-9, atol=1e-12, err_msg=row.name)


def plain_comparison(table):
    return fm.compare(table, "t", 0.1)


@pytest.mark.parametrize("options", [{}, {"draw": "moments", "sd": [1, 2, 1, 3]}, {"errors": stats.gamma(2)}])
def test_every_form_of_result_gives_the_built_in_methods_measures(options):
    forms = {
        "t": "t",
        "p-values": pvalues,
        "decisions": fm.batched(lambda tables: pvalues(tables) <= tables.alpha),
        "intervals": intervals,
        "stacked intervals": fm.batched(lambda tables: np.stack(intervals(tables), axis=2)),
        "comparisons": fm.batched(lambda tables: fm.compare(dict(enumerate(tables.groups)), "t", tables.alpha)),
        "plain comparison": plain_comparison,
        "plain matrix": lambda table: plain_comparison(table).pvalue,
        "plain frame": lambda table: pd.DataFrame(plain_comparison(table).pvalue).iloc[::-1, ::-1],
        "plain list": lambda table: plain_comparison(table).pvalue[FIRST, SECOND].tolist(),
        "plain intervals": lambda table: ((result := plain_comparison(table)).ci_low, result.ci_high),
    }
    assert_alike(rows_of(forms, 100, alpha=0.1, **options))
    with_intervals = {name: forms[name] for name in forms if "interval" in name or "comparison" in name or name == "t"}
    assert_alike(rows_of(with_intervals, 100, ["coverage", "width"], alpha=0.1, **options))


def test_untested_pairs_do_not_count():
    def against_the_first(tables):
        return fm.compare(dict(enumerate(tables.groups)), "dunnett").pvalue[:, FIRST, SECOND]

    masked = fm.batched(lambda tables: np.ma.masked_where(np.isnan(p := against_the_first(tables)), p <= 0.05))
    assert_alike(rows_of({"dunnett": "dunnett", "nan": fm.batched(against_the_first), "masked": masked}))


def test_one_sided_functions_have_nulls_on_the_other_side():
    def upper_ends(tables):
        difference, se = t_statistics(tables)
        return np.full(se.shape, -np.inf), difference + stats.t.isf(tables.alpha, tables.df) * se

    def less(tables):
        return stats.t.cdf(np.divide(*t_statistics(tables)), tables.df)

    methods = {"ends": fm.batched(upper_ends), "p": {"method": fm.batched(less), "alternative": "less"}}
    scenario = fm.PowerScenario([0.01, 0, 0, 0], SIZES, methods=methods, measures=["per_comparison", "per_pair"])
    frame = fm.simulate(scenario, 20_000, rng=0).to_frame()
    assert frame.per_pair.isna().all()
    assert frame.per_comparison[0] == frame.per_comparison[1] == pytest.approx(0.05, abs=0.004)


@pytest.mark.parametrize(
    "options", [{}, {"draw": "moments"}, {"errors": "lognormal", "sd": [1, 2, 3, 4]}, {"blocked": True}]
)
def test_a_batched_method_sees_the_replayed_tables(options):
    seen = []

    @fm.batched
    def looking(tables):
        seen.append((tables.means, tables.variances, tables.mse, np.stack(tables.groups, axis=1)))
        tables.groups[0].sort()  # they are its own
        return np.ones((len(tables), 6))

    with pytest.warns(UserWarning, match="dunn does not test means") if "sd" in options else contextlib.nullcontext():
        scenario = fm.PowerScenario(MEANS, 5, methods=[looking, "dunn"], **options)
    study = fm.simulate(scenario, 70, rng=0, n_jobs=1)
    means, variances, mse, data = map(np.concatenate, zip(*seen, strict=True))
    np.testing.assert_array_equal(data, [study.replay(replicate) for replicate in range(70)])
    residuals = data - data.mean(axis=2, keepdims=True)
    residuals -= residuals.mean(axis=1, keepdims=True) * scenario.blocked
    np.testing.assert_allclose(means, data.mean(axis=2), atol=1e-12)
    np.testing.assert_allclose(variances, data.var(axis=2, ddof=1))
    np.testing.assert_allclose(mse, (residuals**2).sum(axis=(1, 2)) / (12 if scenario.blocked else 16))


def test_a_method_and_a_measure_compiled_by_numba():
    @fm.batched
    @njit
    def apart(tables):
        reject = np.empty((len(tables.means), 1), np.bool_)
        for row in range(len(reject)):
            gap = tables.groups[0][row].mean() - tables.means[row, 1]
            reject[row, 0] = abs(gap) > 2.1009220402410382 * np.sqrt(tables.mse[row] / 5) + 0 * tables.rng.random()
        return reject

    @fm.batched
    @njit
    def rejections(verdicts):
        return verdicts.reject.sum(axis=1)

    scenario = fm.PowerScenario([0, 1], 10, methods=["t", apart], measures=["per_pair", rejections])
    frame = fm.simulate(scenario, 500, rng=0).to_frame()
    assert frame.per_pair[0] == frame.per_pair[1] == frame.rejections[1]


def test_a_batched_methods_chance_is_seeded_however_the_work_is_shared(tmp_path):
    scenario = fm.PowerScenario(MEANS, SIZES, methods=["tukey", noisy], errors=stats.gamma(2), measures=MEASURES)
    run = partial(fm.simulate, scenario, 9001, rng=1)
    expected = run(n_jobs=1).to_frame()
    assert expected.per_comparison[1] == pytest.approx(0.05, abs=0.01)
    for shard in range(3):
        run(store=tmp_path, shard=(shard, 3))
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        ways = {"n_jobs": 2}, {"chunk_size": 1}, {"chunk_size": 10**6}, {"store": tmp_path}, {"executor": pool}
        for options in ways:
            assert run(**options).to_frame().equals(expected)
    alone = fm.simulate(fm.grid(scenario, methods=noisy), 9001, rng=1).to_frame()
    assert alone.per_pair[0] == pytest.approx(expected.per_pair[1], rel=1e-12)


@pytest.mark.parametrize(("size", "draws", "largest"), [(None, True, 256), (100, False, 64), (1, False, 1)])
def test_batches_start_small_and_keep_to_their_size(size, draws, largest):
    counts = []

    @fm.batched(size=size)
    def counting(tables):
        counts.append(len(tables))
        return tables.rng.random((len(tables), 1)) if draws else np.ones((len(tables), 1))

    fm.simulate(fm.PowerScenario([0, 1], 5, methods=[counting]), replicates := 19 * largest + 3, rng=0, n_jobs=1)
    assert (counts[0], max(counts), sum(counts)) == (min(8, largest), largest, replicates)


def test_blocks_follow_a_functions_pace_and_change_no_bit(monkeypatch):
    counts = []

    @fm.batched
    def rarely_drawing(tables):
        counts.append(len(tables))
        p = pvalues(tables)
        for row in np.flatnonzero(tables.means[:, 0] > 1.55):
            p[row] = tables.rng.random(6)
        return p

    found = []
    for seconds in 0, 1000:
        counts.clear()
        monkeypatch.setattr(chunks, "_BLOCK_SECONDS", seconds)
        scenario = fm.PowerScenario(
            MEANS, SIZES, methods=["holm", rarely_drawing, intervals], measures=["fdr", "width"]
        )
        found.append((fm.simulate(scenario, 30_001, rng=2, n_jobs=1).to_frame(), max(counts)))
    assert found[0][0].equals(found[1][0])
    assert found[0][1] == 256 < found[1][1]


@pytest.mark.parametrize("on_error", ["raise", "count"])
@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda count: np.ones((count, 5)), r"its 6 hypotheses.*not float64 shaped \(5,\)"),
        (lambda count: np.ones(6), r"shaped \(6,\) for 8 tables"),
        (lambda count: np.ones((count, 6), int), "not int"),
        (lambda count: None, "not object"),
        (lambda count: np.full((count, 6), 2.5), "between 0 and 1"),
        (lambda count: np.triu(np.ones((count, 4, 4))), "symmetric"),
        (lambda count: (np.ones((count, 6)), np.zeros((count, 6))), "low end"),
        (lambda count: (np.ones((count, 6), bool), np.ones((count, 6))), "two arrays"),
    ],
)
def test_a_result_of_the_wrong_kind_is_refused(result, message, on_error):
    scenario = fm.PowerScenario(MEANS, 5, methods=[fm.batched(lambda tables: result(len(tables)))])
    with pytest.raises(RuntimeError, match=f"replicate 0 .*{message}"):
        fm.simulate(scenario, 8, on_error=on_error)


@pytest.mark.parametrize("tested", [FIRST == 0, True])
def test_decisions_as_numbers_give_a_warning(tested):
    method = fm.batched(lambda tables: np.where(tested, pvalues(tables) < 0.05, np.nan))
    with pytest.warns(UserWarning, match="read as p-values"):
        rows_of([method])


def test_pvalues_that_are_always_0_or_always_1_give_no_warning():
    method = fm.batched(lambda tables: np.tile([1, 0, 0, np.nan, np.nan, np.nan], (len(tables), 1)))
    assert rows_of([method]).per_pair.item() == 1


def test_a_comparison_left_at_the_default_level_gives_a_warning():
    with pytest.warns(UserWarning, match="alpha has no effect"):
        rows_of([fm.batched(lambda tables: fm.compare(dict(enumerate(tables.groups))))], 8, alpha=0.2)
    with pytest.warns(UserWarning, match="alpha has no effect"):
        rows_of(["tukey", fm.compare], 8, alpha=0.2)
    assert_alike(rows_of(["tukey", partial(fm.compare, alpha=0.2)], 8, alpha=0.2))


def test_a_comparison_of_shuffled_groups_is_refused():
    with pytest.raises(RuntimeError, match="in the table's order"):
        rows_of([lambda table: fm.compare({group: table[group] for group in (3, 0, 1, 2)})])


def test_a_function_may_be_an_omnibus_test():
    batch = fm.batched(lambda tables: fm.anova(dict(enumerate(tables.groups))))
    methods = {"anova": "anova", "scipy": lambda table: stats.f_oneway(*table), "batch": batch}
    assert_alike(rows_of(methods, 60))
    study = fm.simulate(fm.PowerScenario(MEANS, 5, methods={"batch": batch}), 9, rng=0, keep=True)
    assert study.breakdown().rate.isna().all()
    assert pd.isna(study.results().rejected).all()


def test_an_object_may_have_a_batched_call():
    class Test:
        @fm.batched
        def __call__(self, tables):
            return pvalues(tables)

    assert_alike(rows_of(["t", Test()], 20))


def test_a_function_named_method_survives_a_grid():
    def method(table):
        return fm.compare(table)

    assert fm.grid(fm.PowerScenario([0, 1], 5, methods=[method]), n=6)[0].rows == ("method",)
