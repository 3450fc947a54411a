import numpy as np
import pandas as pd
import pytest

import fastmcp as fm
from fastmcp import plots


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


@pytest.mark.parametrize("x", ["difference", "effect_size"])
def test_a_volcano_places_colours_and_names_the_features(rng, written, x):
    X, y = pd.DataFrame(rng.normal(size=(40, 200))).add_prefix("$g$"), np.repeat(["sham", "drug"], 20)
    X.iloc[20:, :3] += [4, -3, 2.5]
    result = fm.screen(X, y, "t", fwer=0.01, reference="sham")
    ax = plots.volcano(result, x=x, names=2)
    rest, lower, higher, threshold = ax.lines
    points = np.c_[getattr(result, x), -np.log10(result.pvalue)]
    for line, features in (rest, slice(3, None)), (lower, [1]), (higher, [0, 2]):
        np.testing.assert_array_equal(line.get_xydata(), points[features])
    assert points[3:, 1].max() < threshold.get_ydata()[0] <= points[:3, 1].min()
    assert [text for text in written(ax) if "$g$" in text] == [f"$g${at}" for at in result.pvalue.argsort()[:2]]
    assert ax.get_xlabel() == {"difference": "mean of drug less that of sham", "effect_size": "Cohen's d"}[x]


def test_a_volcano_keeps_perfect_features_in_view_and_leaves_out_the_untested(rng):
    y = np.arange(20) % 2
    X = np.c_[y, np.full(20, np.nan), np.ones(20), rng.normal(size=(20, 5))]
    ax = plots.volcano(fm.screen(X, y, "t", fwer=0.01, nan_policy="omit"), x="effect_size")
    points = np.concatenate([line.get_xydata() for line in ax.lines[:-1]])
    assert len(points) == 7
    assert ax.viewLim.padded(1e-9).count_contains(points) == 7
    with pytest.raises(ValueError, match="takes a Screening"):
        plots.volcano(fm.stability(X[:, 3:], y, resamples=5))


@pytest.mark.parametrize("seed", range(4))
def test_the_threshold_of_a_volcano_crosses_no_name(seed):
    X, y = np.random.default_rng(seed).normal(size=(40, 200)), np.repeat([0, 1], 20)
    X[20:, :4] += [4, -3, 2, -2]
    ax = plots.volcano(fm.screen(X, y, "t", fwer=0.01))
    ax.figure.draw_without_rendering()
    line = ax.lines[-1].get_window_extent().y0
    assert len(ax.texts) == 4
    assert all(text.get_window_extent().y0 > line for text in ax.texts)


def test_a_name_on_the_threshold_goes_below_it_when_the_room_above_is_taken():
    noise = np.tile([-1.0, 1.0], 10)
    y = np.repeat([0, 1], 10)
    ax = plots.volcano(fm.screen(np.c_[noise + 3.15 * y, 1.05 * (noise + 3 * y)], y, "t", fwer=0.01))
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts] == ["0", "1"]
    assert ax.texts[1].get_window_extent().y1 < ax.lines[-1].get_window_extent().y0
