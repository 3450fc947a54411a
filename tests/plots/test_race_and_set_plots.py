import numpy as np

import fastmcp as fm


def test_stopped_models_are_crosses_at_their_estimates_and_no_failures(written):
    X = np.random.default_rng(0).normal(size=(60, 4))
    pick = fm.select_model(fm.Linear(range(4)), X, X[:, 0] + 0.3 * X[:, 3], race=True, rng=0)
    stopped = np.flatnonzero(pick.scores.splits_run < 60)
    assert len(stopped)
    for result in pick, pick.scores, fm.compare_rules(pick.scores):
        ax = result.plot()
        (crosses,) = (line for line in ax.lines if line.get_marker() == "x")
        np.testing.assert_array_equal(crosses.get_xydata(), np.c_[stopped, pick.scores.estimated_means[stopped]])
        assert any("stopped by the race" in text for text in written(ax))
        assert "failed" not in written(ax)


def test_a_confidence_set_shows_its_pvalues_against_alpha(written):
    losses = np.random.default_rng(0).normal([1, 0, 0], 1, (200, 3))
    result = fm.confidence_set(losses, 0.01, labels=["$a$", "_b", "c"], rng=0)
    ax = result.plot()
    included, excluded, level = (sorted(line.get_xdata()) for line in ax.lines)
    assert (included, excluded, level) == (sorted(result.pvalue[1:]), [0], [0.01, 0.01])
    assert {"$a$", "_b", "in the 99% set"} <= set(written(ax))
