import json
from pathlib import Path

import numpy as np
import pytest

import fastmcp as fm

VERSION_1 = Path(__file__).with_name("scores_v1.json")
VERSION_2 = Path(__file__).with_name("scores_v2.json")


def test_version_1_reads_and_writes(tmp_path):
    scores = fm.Scores.load(VERSION_1)
    assert (scores.labels, scores.loss, scores.higher_is_better) == (("line", ("rbf", 4)), "rmse", False)
    assert (scores.n_train, scores.n_test, scores.status.ravel().tolist()) == (7.5, 7.5, [0, 1, 2, 3])
    np.testing.assert_array_equal(scores.values, [[[0.1, 0.25]], [[0.5, np.nan]]])
    scores.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == VERSION_1.read_text()


def test_version_2_reads_and_writes(tmp_path):
    scores = fm.Scores.load(VERSION_2)
    assert scores.splits_run.tolist() == [2, 4, 1]
    np.testing.assert_array_equal(scores.means, [np.nan, 0.5, np.nan])
    np.testing.assert_array_equal(scores.estimated_means, [1.25, 0.5, np.nan])
    scores.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == VERSION_2.read_text()


def test_every_bit_comes_back(cubic_scores, tmp_path):
    cubic_scores.save(tmp_path / "scores.json")
    back = fm.Scores.load(tmp_path / "scores.json")
    assert np.array_equal(back.values, cubic_scores.values)
    assert repr(fm.select(back)) == repr(fm.select(cubic_scores))


def test_labels_keep_their_values_or_are_refused(tmp_path):
    labels, path = (np.int64(3), "3", 0.1, None, ("é", (1, True))), tmp_path / "scores.json"
    fm.Scores.from_table(np.ones((5, 1)), labels=labels, higher_is_better=True).save(path)
    with pytest.raises(ValueError, match="cannot be saved"):
        fm.Scores.from_table({len: [1]}).save(path)
    back = fm.Scores.load(path)
    assert (back.labels, back.higher_is_better, back.n_train) == (labels, True, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "its format is not"),
        ({"version": 3}, "version 3, and this release reads versions 1 and 2"),
        ({"status": [[[0, 1]], [[2, 4]]]}, "must be a Status"),
        ({"version": 2, "status": [[[0, 4]], [[0, 3]]]}, "null where a fit failed or was not run"),
        ({"version": 2, "status": [[[0, 1]], [[0, 4]]]}, "each on at least two"),
        ({"labels": ["a", "a"]}, "2 different names"),
        ({"labels": ["a", {}]}, "unhashable"),
        ({"higher_is_better": "no"}, "must be a bool"),
        ({"values": [1, 2]}, "shaped"),
        ({"values": [[[None, 1]], [[1, None]]]}, r"values\[0, 0, 0\] is NaN"),
        ({"status": [[[0, 9]], [[0, 3]]]}, "must be a Status"),
        ({"n_test": None}, "both n_train and n_test"),
        ('{"format": "fastmcp-scores", "version": 1}', "it lacks 'labels'"),
        ('{"format": "fastmcp-sc', "Unterminated"),
    ],
)
def test_a_damaged_file_is_refused(change, message, tmp_path):
    text = change if isinstance(change, str) else json.dumps(json.loads(VERSION_1.read_text()) | change)
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(ValueError, match=f"bad.json cannot be read as scores: .*{message}"):
        fm.Scores.load(tmp_path / "bad.json")
