"""`on_error="count"` and `keep=True`, against sums that pandas takes of the replayed replicates."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from scipy import stats

import fastmcp as fm
from fastmcp import extend
from fastmcp.simulation.engine import quantiles, tally

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def fragile(table):
    if table[0, 0] > 1:
        raise ArithmeticError("too large")
    return fm.compare(table, "t").reject


@fm.batched
def fragile_batch(tables):
    if (tables.groups[1][:, 0] > 1.5).any():
        raise np.linalg.LinAlgError("singular")
    return fm.compare(np.stack(tables.groups, axis=1), "holm").reject


def power(**options):
    return fm.PowerScenario([0, 0, 1], 6, **{"methods": ["tukey", fragile, fragile_batch]} | options)


def test_failures_are_left_out_of_their_own_method_alone():
    study = fm.simulate(power(), 200, rng=0, on_error="count", keep=True)
    data = np.array([study.replay(replicate) for replicate in range(200)])
    fails = {"tukey": np.zeros(200, bool), "fragile": data[:, 0, 0] > 1, "fragile_batch": data[:, 1, 0] > 1.5}
    frame, listed, found = study.to_frame().set_index("method"), study.failures(), {}
    for (name, failed), method in zip(fails.items(), ["tukey", "t", "holm"], strict=True):
        reject = fm.compare(data, method).reject
        found[name] = np.where(failed, np.nan, reject[:, :2, 2].mean(axis=1))
        assert frame.failures[name] == failed.sum()
        assert frame.per_pair[name] == pytest.approx(np.nanmean(found[name]))
        assert frame.per_pair_mcse[name] == pytest.approx(stats.sem(found[name][~failed]))
        assert listed.replicate[listed.method == name].tolist() == np.flatnonzero(failed).tolist()
        assert study.breakdown().query("method == @name").rate.iloc[0] == pytest.approx(reject[~failed, 0, 1].mean())
        np.testing.assert_array_equal(study.results().query("method == @name").per_pair, found[name])
    assert set(listed.error) == {"ArithmeticError: too large", "LinAlgError: singular"}
    paired = (found["fragile"] - found["fragile_batch"])[~(fails["fragile"] | fails["fragile_batch"])]
    difference = study.difference("fragile", "fragile_batch")
    assert difference.loc[0, ["per_pair", "per_pair_mcse"]].tolist() == pytest.approx(
        [paired.mean(), stats.sem(paired)]
    )
    assert "failures() lists them" in str(study)


@pytest.mark.parametrize("methods", [[fragile, "dunn"], [fragile_batch, "tukey"]])
def test_the_same_bits_however_the_work_is_shared_or_kept(methods, tmp_path):
    run = partial(fm.simulate, power(methods=methods), 150, rng=0, on_error="count")
    expected = run(n_jobs=1)
    for options in {"chunk_size": 1}, {"chunk_size": 1000, "keep": True}, {"store": tmp_path}, {"store": tmp_path}:
        study = run(**options)
        assert study.to_frame().equals(expected.to_frame())
        assert study.failures().equals(expected.failures())
    assert fm.Study.load(tmp_path).failures().equals(expected.failures())
    with pytest.raises(RuntimeError, match=f"replicate {expected.failures().replicate[0]} raised"):
        run(store=tmp_path, on_error="raise", n_jobs=1)


def test_data_that_cannot_be_drawn_fail_for_every_method():
    def sampler(rng, size):
        errors = rng.normal(size=size)
        return errors if errors[0] < 2 else errors[99]

    study = fm.simulate(power(errors=sampler, methods=["tukey", "t"]), 400, rng=0, on_error="count")
    failed = study.failures().query("method == 't'").replicate
    assert study.to_frame().failures.tolist() == [len(failed)] * 2
    assert 0 < len(failed) < 25
    with pytest.raises(RuntimeError, match="IndexError"):
        study.replay(failed.iloc[0])


@dataclass(frozen=True)
class Roots(extend.Scenario):
    measures, rows = ("root",), ("only",)

    def replay(self, key, replicate):
        return self.rng(key, replicate).normal(2)

    def run(self, key, replicates):
        with np.errstate(invalid="raise"):
            return extend.Tally.of(np.sqrt([[[self.replay(key, replicate)]] for replicate in replicates]))


def test_a_scenario_of_ones_own_counts_and_keeps():
    study = fm.simulate(Roots(), 300, rng=0, on_error="count", keep=True)
    drawn = np.array([study.replay(replicate) for replicate in range(300)])
    np.testing.assert_array_equal(study.results().failed, drawn < 0)
    assert study.to_frame().root[0] == pytest.approx(np.sqrt(drawn[drawn >= 0]).mean())


def test_a_rule_that_fails_is_left_out_of_the_quantiles():
    def picky(scores):
        return [1, 2][2 * int(scores.means[0] > scores.means[1])]

    scenario = fm.SelectionScenario(truth=[0, 1], n=20, family=fm.Polynomial([1, 2]), cv=3, rules=["min", picky])
    study = fm.simulate(scenario, 80, rng=0, on_error="count", keep=True)
    results = study.results()
    assert (results.query("rule == 'min'").choice == 2).tolist() == results.query("rule == 'picky'").failed.tolist()
    risks = results.query("rule == 'picky'").excess_risk.dropna()
    assert study.to_frame().excess_risk_q90[1] == np.quantile(risks, 0.9, method="inverted_cdf")


def test_a_method_that_always_fails_gives_a_warning_and_a_short_list(monkeypatch):
    monkeypatch.setattr(tally, "MOST_LISTED_FAILURES", 20)
    with pytest.warns(UserWarning, match="failed on every replicate of scenario 0, first with ZeroDivisionError"):
        study = fm.simulate(power(methods=[lambda table: 1 / 0, "t"]), 90, rng=0, on_error="count")
    assert study.to_frame().fwer.isna().tolist() == [True, False]
    assert study.failures().replicate.tolist() == list(range(20))


def test_a_batch_that_fails_by_chance_alone_counts_whole():
    method = fm.batched(lambda tables: np.ones((len(tables), 3)) / {8: 1}[len(tables) if len(tables) > 8 else 8])
    study = fm.simulate(power(methods=[method]), 48, rng=0, on_error="count")
    assert study.failures().replicate.tolist() == list(range(32, 48))


def test_results_need_keep_and_room():
    scenario = power(methods="tukey")
    with pytest.raises(ValueError, match="keep=True"):
        fm.simulate(scenario, 10).results()
    with pytest.raises(ValueError, match=r"keep=True needs about [\d,.]+ GB"):
        fm.simulate(scenario, 10**11, keep=True)
    assert fm.simulate(scenario, 10, on_error="count").failures().empty


def test_keeping_changes_no_bit_and_a_shard_keeps_its_own():
    scenarios = fm.grid(power(methods=["tukey", "snk"]), n=[4, 5])
    whole = fm.simulate(scenarios, 3000, rng=0, keep=True)
    assert whole.to_frame().equals(fm.simulate(scenarios, 3000, rng=0).to_frame())
    assert whole.results().groupby(["n", "method"]).size().tolist() == [3000] * 4
    slow = power(methods=[lambda table: fm.compare(table)])
    part = fm.simulate(slow, 40, rng=0, keep=True, shard=(1, 2)).results()
    assert 0 < len(part) < 40
    assert part.equals(fm.simulate(slow, 40, rng=0, keep=True).results().iloc[part.replicate].reset_index(drop=True))


@pytest.mark.parametrize("count", [1, 2, 10, 1001, 400_000])
@pytest.mark.parametrize("digits", [1, 12])
def test_quantiles_are_exact_in_little_memory(count, digits):
    values = np.random.default_rng(count).standard_cauchy(count).round(digits)
    stream = quantiles.Quantiles()
    for chunk in np.array_split(values, 50):
        stream.add(chunk)
    levels = np.array([0.5, 0.9, 0.99])
    margins = 2 * np.sqrt(levels * (1 - levels) / count)
    low, middle, high = np.quantile(
        values, np.clip([levels - margins, levels, levels + margins], 0, 1), method="inverted_cdf"
    )
    np.testing.assert_array_equal(stream.estimates(), np.c_[middle, (high - low) / 4])
    assert len(stream._values) < 25 * np.sqrt(count) + 200


@pytest.mark.parametrize("count", [0, 1, 7, 8, 9, 64, 100])
def test_a_blocks_sums_have_the_bits_of_its_replicates_added(count):
    values = np.random.default_rng(count).normal(size=(count, 2, 3))
    whole = extend.Tally.of(values)
    np.testing.assert_allclose(whole.products, np.einsum("rma,rmb->mab", values, values), atol=1e-12)
    if count:
        added = tally.PairwiseSum(extend.Tally.of(each[None]) for each in values).total()
        assert np.array_equal(added.sums, whole.sums)
        assert np.array_equal(added.products, whole.products)
