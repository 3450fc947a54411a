"""Kernels decide the tests whose pairs have their own errors or ranks as the p-values of `compare` do."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import fastmcp as fm
from fastmcp.comparison.procedure import apply, read_procedure
from fastmcp.inference.hypotheses import all_pairs
from fastmcp.inference.words import to_rows, unpack
from fastmcp.simulation.scenarios.power.block import Block
from tests.simulation.test_compiled import DESIGNS, block_of, compiled

ADJUSTMENTS = [
    "none",
    "bonferroni",
    "sidak",
    "holm",
    "holm-sidak",
    "shaffer",
    "hochberg",
    "hommel",
    "bh",
    "by",
    "two-stage-bh",
    "storey",
]
FAMILIES = [{}, {"alternative": "less"}, {"control": 2}, {"control": 3, "alternative": "less"}]


def in_blocks(design):
    return design | {"blocked": True} if "generator" in design else design


def assert_decides_as_compare(procedure, block, alpha):
    decisions = compiled(procedure, block, alpha).decide(Block(block.source, block.key, block.replicates))
    comparison, (first, second) = apply(procedure, block.layout, alpha, 1), all_pairs(block.source.k)
    expected = comparison.pvalue[:, first, second] <= alpha
    assert_array_equal(unpack(decisions.rejected, len(block)), expected, err_msg=repr(procedure))
    statistics = comparison.statistic[:, first, second]
    signed = expected & (np.abs(statistics) > 1e-9)
    assert_array_equal(unpack(decisions.rises, len(block))[signed], statistics[signed] > 0, err_msg=repr(procedure))
    return expected.mean()


def procedures_for(block, turn):
    """Each test meets every adjustment and family over the designs."""
    names = ["paired-t"] if block.source.blocks else ["welch", "yuen"]
    for at, name in enumerate([*names, "wilcoxon", "conover"]):
        for step in range(3):
            yield read_procedure(
                name, adjust=ADJUSTMENTS[(turn + 4 * step) % 12], **FAMILIES[(at + turn // 4 + step) % 4]
            )
    yield read_procedure(names[-1], adjust="tukey")
    if not block.source.blocks:
        yield from (read_procedure("steel-dwass"), read_procedure("steel", **FAMILIES[turn % 4]))


@pytest.mark.parametrize(("turn", "design"), list(enumerate(DESIGNS)))
def test_the_tests_decide_as_compare(turn, design):
    blocks = [block_of(**DESIGNS[design])]
    if "generator" in DESIGNS[design]:
        blocks.append(block_of(**in_blocks(DESIGNS[design])))
    rates = [assert_decides_as_compare(each, block, 0.3) for block in blocks for each in procedures_for(block, turn)]
    assert 0.002 < np.mean(rates) < 0.9


@pytest.mark.parametrize("n", [[8, 11, 9, 30, 55], 60])
@pytest.mark.parametrize("design", [{}, {"thresholds": [-1, 0, 1, 2]}])
def test_larger_groups(n, design):
    block = block_of(np.array([0, 0, 0.3, 0.6, 0.6]), n=n, blocked=n == 60, **design)
    assert all(assert_decides_as_compare(each, block, 0.1) > 0 for each in procedures_for(block, 3))


@pytest.mark.parametrize("adjust", ["none", "holm", "hommel", "bh"])
def test_exact_pvalues_that_lie_on_a_level(adjust):
    """Three values above three others have p = 1/20."""
    block = block_of([0, 3, 6], n=3)
    procedure = read_procedure("wilcoxon", adjust=adjust, alternative="less")
    assert max(assert_decides_as_compare(procedure, block, alpha) for alpha in (0.05, 0.1, 0.15, 0.2)) > 0.3


@pytest.mark.parametrize("n", [2, [2, 3, 500], 8, [10**5, 10**6, 10**5]])
def test_welchs_normal_scores(n):
    block = block_of(np.array([0, 1, 2]) / np.sqrt(np.min(n)), n=n, sd=[1, 3, 1], draw="moments")
    scores = compiled(read_procedure("welch", alternative="greater"), block, 0.01).scores.of(block).means
    (first, second), sizes = all_pairs(3), block.source.tables.sizes
    means, sds = block.means, np.sqrt(block.variances)
    groups = (each for at in (first, second) for each in (means[:, at], sds[:, at], sizes[at]))
    expected = -special.ndtri(stats.ttest_ind_from_stats(*groups, equal_var=False, alternative="greater").pvalue)
    largest = -special.ndtri(0.01 / 3)
    found = to_rows(scores, len(block))[:, :3]
    assert_allclose(found.clip(-largest, largest), expected.clip(-largest, largest), atol=1e-9)


def test_the_intervals_of_trimmed_means_cover_a_shift():
    methods = [{"method": "yuen", "adjust": "bonferroni"}]
    scenario = fm.PowerScenario([0, 1, 3], 30, errors="exponential", methods=methods, measures=["coverage", "width"])
    found = fm.simulate(scenario, 300, rng=0).to_frame()
    assert 0.92 < found.coverage[0] < 0.995


@pytest.mark.parametrize("method", ["yuen", "wilcoxon", "conover", "steel", "steel-dwass", "dunn", "nemenyi"])
def test_a_study_warns_where_equal_means_are_not_the_tests_hypothesis(method):
    with pytest.warns(UserWarning, match=f"{method} does not test means"):
        fm.PowerScenario([0, 0, 1], 9, sd=[1, 2, 1], errors="lognormal", methods=[method])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fm.PowerScenario([0, 0, 1], 9, sd=[1, 1, 2], errors="lognormal", methods=[method])
        fm.PowerScenario([0, 0, 1], 9, sd=[1, 2, 1], errors=["t", "contaminated", "lognormal"], methods=[method])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("method", "blocked"), [("kruskal", False), ("friedman", True)])
def test_an_omnibus_test_of_ranks_warns_only_where_a_rejection_is_counted_as_an_error(method, blocked):
    options = {"n": 9, "errors": "lognormal", "methods": [method], "blocked": blocked}
    with pytest.warns(UserWarning, match=f"{method} does not test means"):
        fm.PowerScenario([0, 0, 0], sd=[1, 2, 1], **options)
    fm.PowerScenario([0, 0, 0], **options)
    fm.PowerScenario([0, 0, 1], sd=[1, 2, 1], **options)


def test_a_rejection_has_the_sign_of_its_pairs_own_ranks():
    """The first group wins by much in 40% of the blocks, and loses by little in the rest."""

    @fm.batched
    def tables(rng, count):
        gaps = np.where(rng.random((count, 200)) < 0.4, 10, -1) + rng.normal(0, 0.1, (count, 200))
        return np.stack([gaps, 0 * gaps], axis=1)

    def own(table):
        return fm.compare(table, "wilcoxon", blocked=True, higher_is_better=True)

    methods = ["wilcoxon", {"method": "wilcoxon", "adjust": "max-t", "resamples": 99}, own]
    scenario = fm.PowerScenario([3.4, 0], 200, generator=tables, blocked=True, methods=methods)
    found = fm.simulate(scenario, 100, rng=0).to_frame()
    assert found.per_pair.min() > 0.8
    assert not found.type3.any()


def familywise_rates(means, n, methods, **design):
    scenario = fm.PowerScenario(means, n, methods=methods, **design)
    return fm.simulate(scenario, 40_000, rng=0, n_jobs=1).to_frame().fwer.to_numpy()


HIGHEST = 0.05 + 4 * np.sqrt(0.05 * 0.95 / 40_000)


@pytest.mark.parametrize("means", [[0, 0, 0, 0], [0, 0, 0, 9], [0, 0, 9, 9], [0, 0, 0.7, 0.7]])
@pytest.mark.parametrize("family", [{}, {"control": 1, "alternative": "greater"}], ids=str)
def test_the_levels_hold(means, family):
    def tests(*names):
        return [{"method": name, "adjust": adjust, **family} for name in names for adjust in ("shaffer", "hommel")]

    steel = [{"method": "steel", **family}, "steel-dwass"]
    assert familywise_rates(means, [10, 10, 20, 20], tests("welch"), sd=[3, 2, 1, 1]).max() < HIGHEST
    assert familywise_rates(means, [20, 25, 30, 40], tests("yuen"), sd=[2, 1, 1, 1], errors="t").max() < HIGHEST
    assert (
        familywise_rates(means, [8, 6, 20, 14], [*tests("wilcoxon", "dunn"), *steel], errors="lognormal").max()
        < HIGHEST
    )
    assert familywise_rates(means, 9, [*tests("wilcoxon"), *steel], thresholds=[-0.5, 0.5, 9]).max() < HIGHEST
    assert familywise_rates(means, 12, tests("paired-t", "wilcoxon"), blocked=True, sd=[1, 1, 4, 2]).max() < HIGHEST


@pytest.mark.parametrize("blocked", [False, True])
def test_conovers_level_holds_only_if_no_groups_differ(blocked):
    assert familywise_rates([0, 0, 0, 0], 12, ["conover"], blocked=blocked) < HIGHEST
    assert familywise_rates([0, 0, 0, 9], 12, ["conover"], blocked=blocked) > HIGHEST
