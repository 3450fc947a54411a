import numpy as np
import pandas as pd

import fastmcp as fm


def test_distracters_follow_the_probes_and_the_selected_pass_the_threshold(rng):
    X = rng.normal(size=(100, 400))
    result = fm.screen(X, X[:, 0] + X[:, 1], probes=10_000, rng=0)
    selected, others, probes, threshold = (line.get_ydata() for line in result.plot().lines)
    assert len(selected) == result.selected.sum() >= 2
    assert min(selected) == threshold[0] > max(others)
    np.testing.assert_allclose(others[50:], probes[len(selected) + 50 :], atol=0.025)


def test_few_features_are_named_from_the_best_down(rng, written):
    X = pd.DataFrame(rng.normal(size=(80, 3)), columns=["_noise", "$b$", "a"])
    for result in fm.screen(X, 2 * X["a"] + X["$b$"]), fm.forward_select(X, 2 * X["a"] + X["$b$"], rng=0):
        assert written(result.plot())[:2] == ["a", "$b$"]


def test_stability_shows_how_far_a_score_can_fall(rng):
    X, y = rng.normal(size=(30, 4)), rng.normal(size=30)
    X[0, 2] = y[0] = 30
    result = fm.stability(X, y)
    ax = result.plot()
    assert ax.get_xticklabels()[0].get_text() == "2"
    assert ax.lines[-1].get_ydata()[0] == result.lowest[2] < result.score[2] / 2


def test_a_forward_selection_among_many_names_its_features(rng, written):
    X = pd.DataFrame(rng.normal(size=(80, 100))).add_prefix("gene ")
    y = 3 * X["gene 7"] + X["gene 90"] + rng.normal(0, 0.1, 80)
    assert written(fm.forward_select(X, y).plot())[:2] == ["gene 7", "gene 90"]
