"""Kernels decide a study's built-in methods. They must decide as the p-values of `compare` do on the same tables."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastmcp as fm
from fastmcp.comparison.named.rank_tests import Dunn
from fastmcp.comparison.named.unequal_variances import GamesHowell
from fastmcp.comparison.procedure import PROCEDURES, Procedure, apply, read_procedure
from fastmcp.inference.adjustments import read_adjustment
from fastmcp.inference.hypotheses import Pairs, all_pairs
from fastmcp.inference.welch_limits import WelchLimits
from fastmcp.inference.words import pack, unpack
from fastmcp.simulation.engine.tally import Tally
from fastmcp.simulation.scenarios.power.block import Block
from fastmcp.simulation.scenarios.power.compiled import compile_procedure
from fastmcp.simulation.scenarios.power.measures import Decisions, RejectionCounts, Truth, true_signs
from fastmcp.simulation.scenarios.power.pooled import PooledStudy

MEANS, UNEQUAL = [0, 0, 0.6, 1.5, 1.5], [3, 6, 4, 12, 2]
REPLICATES = range(5, 205)  # neither end is that of a word

ON_PAIRS = "welch", "yuen", "paired-t", "wilcoxon", "steel", "steel-dwass"  # in test_compiled_pair_tests.py
SEPARATE = "games-howell", "tamhane", "dunnett-t3", "dunnett-c"
BUILT_IN = [
    *(kind() for name, kind in PROCEDURES.items() if name not in (*ON_PAIRS, "corrected-t")),
    read_procedure("dunnett", control=2, alternative="less"),
    read_procedure("dunnett", control=1, alternative="greater"),
    read_procedure("mcb", best="smallest"),
    read_procedure("regwq", standard_error="harmonic"),
]


def generated(function):
    """Whole tables from `function(rng, shape)`, for five groups of 4."""
    return {"n": 4, "generator": fm.batched(lambda rng, count: function(rng, (count, 5, 4)))}


def shifted(rng, shape):
    return rng.normal(np.c_[MEANS], 1, shape)


def constants(rng, shape):
    """Most groups are constant, and some at values that differ only by rounding."""
    return rng.choice([7, 0.3, 0.1 + 0.2], (*shape[:2], 1)) + (rng.random(shape) < 0.05)


DESIGNS = {
    "normal": {"n": 6},
    "two in a group": {"n": 2},
    "unequal sizes": {"n": UNEQUAL, "sd": 1.3},
    "unequal sds": {"n": UNEQUAL, "sd": [1, 0.1, 2, 1, 0.5]},
    "moments": {"n": UNEQUAL, "sd": [1, 0.1, 2, 1, 0.5], "draw": "moments"},
    "moments of one sd": {"n": 7, "sd": 2, "draw": "moments"},
    "skewed": {"n": 9, "errors": "lognormal"},
    "blocks": {"n": 5, "blocked": True, "block_sd": 3},
    "skewed blocks": {"n": 5, "blocked": True, "sd": [1, 2, 1, 1, 1], "errors": "exponential"},
    "ordinal": {"n": 4, "thresholds": [0, 1]},
    "ordinal, unequal": {"n": UNEQUAL, "thresholds": [-0.5, 0.5, 1.5]},
    "ordinal blocks": {"n": 3, "thresholds": [0.7], "blocked": True},
    "rare events": {"n": 3, "thresholds": [2.5]},
    "tenths": generated(lambda rng, shape: shifted(rng, shape).round(1)),
    "tenths with rounding errors": generated(lambda rng, shape: 0.1 * rng.integers(-2, 3, shape) + 0.1 * np.c_[:5]),
    "zeros of both signs": generated(lambda rng, shape: shifted(rng, shape).round() * 1.0),
    "constants": generated(constants),
    "far from 0": generated(lambda rng, shape: 1e14 + shifted(rng, shape)),
    "one far group": generated(lambda rng, shape: shifted(rng, shape) * np.c_[[1, 1e-17, 1e-17, 1e-17, 1e-17]]),
    "tiny": generated(lambda rng, shape: 1e-305 * shifted(rng, shape)),
    "huge": generated(lambda rng, shape: 1e200 * shifted(rng, shape)),
}


def block_of(means=MEANS, replicates=REPLICATES, **design):
    return Block(fm.PowerScenario(means, **design)._source, 7, replicates)


def compiled(procedure, block, alpha):
    tables = block.source.tables
    signs = true_signs(tables.true_means, tables.sds)
    truth = Truth.of(*procedure.hypotheses(tables.design).truth(signs), signs > 0)
    return compile_procedure(procedure, block.source, alpha, truth)


def assert_decides_as_compare(procedure, block, alpha):
    """The kernels get a block that has drawn nothing yet."""
    decisions = compiled(procedure, block, alpha).decide(Block(block.source, block.key, block.replicates))
    comparison, (first, second) = apply(procedure, block.layout, alpha, 1), all_pairs(block.source.k)
    expected = comparison.pvalue[:, first, second] <= alpha
    assert_array_equal(unpack(decisions.rejected, len(block)), expected, err_msg=repr(procedure))
    rises = comparison._estimates.differences(first, second) > 0
    assert_array_equal(unpack(decisions.rises, len(block))[expected], rises[expected], err_msg=repr(procedure))
    return expected.mean()


@pytest.mark.parametrize("design", DESIGNS)
def test_every_procedure_decides_as_compare(design):
    block = block_of(**DESIGNS[design])
    procedures = [each for each in BUILT_IN if not (block.source.blocks and each.name in SEPARATE)]
    assert 0.005 < np.mean([assert_decides_as_compare(each, block, alpha=0.3) for each in procedures]) < 0.9


@pytest.mark.parametrize("design", ["unequal sizes", "ordinal, unequal"])
@pytest.mark.parametrize("pairs", [Pairs(5), Pairs(5, [(3, 0), (1, 2), (4, 1)], "greater"), Pairs(5, None, "less")])
@pytest.mark.parametrize(
    ("estimates", "adjustments"),
    [
        (Procedure, ["holm", "hochberg", "bh", "by", "sidak"]),
        (Dunn, ["none", "holm", "bh"]),
        (GamesHowell, ["none", "bonferroni", "sidak", "scheffe"]),
    ],
)
def test_any_estimates_go_with_any_pairs_and_adjustment(design, pairs, estimates, adjustments):
    @dataclass(frozen=True)
    class Mixed(estimates):
        adjust: str = ""

        def hypotheses(self, layout):
            return pairs

        def adjustment(self):
            return self.adjust

    block = block_of(**DESIGNS[design])
    assert all(assert_decides_as_compare(Mixed(adjust), block, alpha=0.2) > 0 for adjust in adjustments)


@pytest.mark.parametrize(("k", "n"), [(2, 2), (3, 3), (9, 15), (17, 61), (256, 2), (2, 33_000)])
@pytest.mark.parametrize("design", [{}, {"thresholds": [-1, 0, 1]}, {"blocked": True, "thresholds": [0]}])
def test_mean_ranks_of_any_size(k, n, design):
    block = block_of(np.arange(k) % 2, range(11), n=n, **design)
    estimates = block.standardised_ranks(correct_for_ties=True).means[0, :, :11].T
    cube = block.layout.cube
    ranks = stats.rankdata(cube, axis=1) if block.source.blocks else stats.rankdata(cube.reshape(11, -1), axis=1)
    ranks = (ranks - ranks.mean()).reshape(11, k, n)
    sd = np.sqrt(np.square(ranks).sum(axis=(1, 2)) / (k * n - (block.source.blocks or 1)))
    expected = ranks.mean(axis=2) / np.maximum(sd, 1e-300)[:, None]
    assert_allclose(estimates - estimates[:, :1], expected - expected[:, :1], atol=1e-12)


@pytest.mark.parametrize("design", sorted(DESIGNS.keys() - {"tiny", "huge", "far from 0"}))
def test_a_blocks_moments_are_those_of_its_replayed_tables(design):
    scenario = fm.PowerScenario(np.add(MEANS, 3 * ("thresholds" not in DESIGNS[design])), **DESIGNS[design])
    block = Block(scenario._source, 7, range(60, 71))
    tables = [scenario.replay(7, replicate) for replicate in block.replicates]
    assert_allclose(block.means, [[group.mean() for group in table] for table in tables], rtol=1e-12, atol=1e-14)
    assert_allclose(
        block.variances, [[group.var(ddof=1) for group in table] for table in tables], rtol=1e-9, atol=1e-30
    )
    if block.source.blocks:
        tables = [table - table.mean(axis=0) for table in tables]
    squares = [sum(np.square(group - group.mean()).sum() for group in table) for table in tables]
    assert_allclose(block.mse * block.source.df, squares, rtol=1e-9, atol=1e-28)


def test_drawn_moments_and_their_tables_are_those_of_normal_errors():
    sizes, sds = np.array([1, 2, 3, 9]), np.array([1, 2, 0.5, 3])
    block = block_of([0, 1, 2, 3], range(40_000), n=sizes, sd=sds, draw="moments")
    standard = (block.layout.values - np.repeat([0, 1, 2, 3], sizes)) / np.repeat(sds, sizes)
    assert stats.kstest(standard.ravel(), "norm").pvalue > 1e-3
    assert_allclose(np.cov(standard.T), np.eye(15), atol=4.5 * (2 / 40_000) ** 0.5)
    assert np.isnan(block.variances[:, 0]).all()
    levels = stats.chi2.cdf(block.variances[:, 1:] * (sizes[1:] - 1) / sds[1:] ** 2, sizes[1:] - 1)
    assert stats.kstest(levels.ravel(), "uniform").pvalue > 1e-3
    assert_allclose(np.corrcoef(np.c_[block.means, levels].T), np.eye(7), atol=4.5 / 40_000**0.5)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"errors": "t"}, "normal errors"),
        ({"thresholds": [0]}, "normal errors"),
        ({"blocked": True}, "independent groups"),
        ({"draw": "means"}, "moments"),
    ],
)
def test_moments_are_refused_where_they_are_not_enough(design, message):
    with pytest.raises(ValueError, match=message):
        fm.PowerScenario(MEANS, 5, **{"draw": "moments"} | design)


@pytest.mark.parametrize("draw", ["observations", "moments"])
def test_a_methods_results_do_not_depend_on_the_others(draw):
    def rates(methods):
        study = fm.simulate(fm.PowerScenario(MEANS, 6, methods=methods, draw=draw), 3000, rng=0)
        return study.breakdown()["rate"].tolist()

    methods = ["tukey", "games-howell", "dunn", "mcb"]
    assert rates(methods) == [rate for method in methods for rate in rates([method])]


@pytest.mark.parametrize("sizes", [[2, 2], [2, 3, 500], [8, 8, 8], [10**5, 10**6]])
@pytest.mark.parametrize(
    ("adjust", "alpha"), [("tukey", 0.05), ("tukey", 1e-4), ("bonferroni", 1e-8), ("scheffe", 0.5)]
)
def test_the_fitted_critical_values(sizes, adjust, alpha):
    adjustment, pairs = read_adjustment(adjust), Pairs(len(sizes))
    df = np.geomspace(sizes[0] - 1, sum(sizes[-2:]) - 2, 101)
    fitted = WelchLimits.fit(adjustment, pairs, np.array(sizes, float), alpha)
    assert_allclose(fitted.critical(df), adjustment.quantile(alpha, df, pairs), rtol=1e-9)


@pytest.mark.parametrize("design", ["moments", "unequal sizes", "ordinal", "tiny", "one far group"])
def test_half_widths_are_those_of_compare(design):
    block, (first, second) = block_of(**DESIGNS[design]), all_pairs(5)
    comparison = apply(GamesHowell(), block.layout, 0.05, 1)
    expected = comparison.critical_difference[:, first, second]
    assert_allclose(compiled(GamesHowell(), block, 0.05).half_widths(block), expected, rtol=1e-9)


@pytest.mark.parametrize("design", [{"n": 6}, {"n": UNEQUAL, "errors": "t"}, {"n": 6, "draw": "moments"}])
def test_one_call_gives_what_the_stages_give(design):
    block = block_of(MEANS, range(3, 20_000), **design)
    methods = [compiled(each, block, 0.3) for each in BUILT_IN if each._pooled]
    methods = [method for method in methods if method.limits.has_entry]
    for some in methods, methods[:3]:
        staged = RejectionCounts([method.decide(block) for method in some], len(block), 10).tally()
        for found, expected in zip(PooledStudy.of(some).tally(block)[:4], staged[:4], strict=True):
            assert_allclose(found, expected, rtol=1e-13)


def test_scores_of_methods_with_other_hypotheses():
    rng, count = np.random.default_rng(0), 150
    decisions, expected, picks = [], [], np.zeros((count, 4, 700), bool)
    for method, (hypotheses, varies) in enumerate([(600, False), (600, True), (1, False), (3, True)]):
        rejected, estimates = (
            rng.random((count, hypotheses)) < rng.random((count, 1)),
            rng.integers(-1, 2, (count, hypotheses)),
        )
        null, rising = np.arange(hypotheses) % 3 == 1, rng.random(hypotheses) < 0.5
        truth, findable, signed = Truth.of(null, ~null, rising), ~null, hypotheses > 1
        if varies:
            tested = (rng.random(rejected.shape) < 0.7) | (np.arange(hypotheses) == 0)
            findable, rejected = findable & tested, rejected & tested
            truth = Truth.of(null, findable, rising)
        decisions.append(Decisions.of(rejected, estimates if signed else None, truth))
        false, found = (rejected & null).sum(axis=1), (rejected & findable).sum(axis=1)
        wrong = signed & (rejected & findable & (estimates * (2 * rising - 1) < 0)).any(axis=1)
        proportion = found / findable.sum(axis=-1)
        expected.append(
            [false > 0, false / np.maximum(false + found, 1), found > 0, proportion, proportion == 1, wrong]
        )
        picks[:, method, :hypotheses] = rejected
    scores = RejectionCounts(decisions, count, 700)
    assert_array_equal(scores.values(), np.transpose(expected))
    assert_array_equal(scores.picks(), picks)
    for found, summed in zip(scores.tally()[:4], Tally.of(np.transpose(expected), picks)[:4], strict=True):
        assert_allclose(found, summed, rtol=1e-13)


@pytest.mark.parametrize("columns", [1, 7, 64, 130])
@pytest.mark.parametrize("tables", [1, 63, 64, 65, 300])
def test_bits_are_numpys(tables, columns):
    flags = np.random.default_rng(0).random((tables, columns)) < 0.5
    as_bytes = pack(flags).T.copy().view(np.uint8)
    assert_array_equal(np.unpackbits(as_bytes, axis=1, count=tables, bitorder="little").T, flags)
    assert_array_equal(unpack(pack(flags), tables), flags)
