import numpy as np
import pytest
from sklearn import model_selection as skl
from sklearn.linear_model import LinearRegression

import fastmcp as fm
from fastmcp.data.dataset import Dataset

DESIGNS = [fm.KFold(3, 4), fm.Holdout(0.25, 6), fm.LeaveOneOut(), fm.Bootstrap(8)]


def dataset(rows=None, counts=None, groups=None):
    if counts is None:
        return Dataset(np.zeros((rows, 1)), np.zeros(rows)).grouped(groups)
    y = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    return Dataset(np.zeros((len(y), 1)), y.astype(float), np.arange(len(counts))).grouped(groups)


@pytest.mark.parametrize("design", DESIGNS, ids=repr)
@pytest.mark.parametrize("counts", [None, (24, 12, 5)])
@pytest.mark.parametrize("groups", [None, np.arange(41) % 9])
def test_each_unit_is_on_exactly_one_side(design, counts, groups):
    splits, units = design.splits(dataset(41, counts, groups), 5), np.arange(41) if groups is None else groups
    assert len(splits.train) % design.repeats == 0
    for split, (train, test) in enumerate(splits.pairs()):
        assert len(train)
        assert len(test)
        assert set(train) | set(test) == set(range(41))
        assert not set(units[train]) & set(units[test])
        assert set(splits.train[split]) == set(train)  # the padding too
        assert set(splits.test[split]) == set(test)


@pytest.mark.parametrize("design", [fm.KFold(3, 4), fm.Holdout(0.25, 6), fm.Bootstrap(8)], ids=repr)
def test_the_key_alone_decides_the_splits(design):
    first, again, other = (design.splits(dataset(30), key).train for key in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("design", [fm.KFold(2, 3), fm.KFold(3, 4)], ids=repr)
def test_stacked_splits_are_those_of_each_data_set(design):
    stacked = list(design.stacked_splits(10, np.array([7, 8], np.uint64)).pairs())
    alone = [
        (a + 10 * i, b + 10 * i) for i, key in enumerate([7, 8]) for a, b in design.splits(dataset(10), key).pairs()
    ]
    assert [(a.tolist(), b.tolist()) for a, b in stacked] == [(a.tolist(), b.tolist()) for a, b in alone]


def test_the_folds_of_a_repeat_partition_the_rows():
    tests = [test for _, test in fm.KFold(4, 3).splits(dataset(22), 0).pairs()]
    assert {len(test) for test in tests} == {5, 6}
    for repeat in range(3):
        assert sorted(np.concatenate(tests[4 * repeat : 4 * repeat + 4])) == list(range(22))


@pytest.mark.parametrize("design", [fm.KFold(4, 5), fm.Holdout(0.25, 20)], ids=repr)
def test_classes_are_stratified(design):
    data = dataset(counts=(50, 21, 9))
    for _, test in design.splits(data, 3).pairs():
        assert np.abs(np.bincount(data.y[test].astype(int)) - np.array([50, 21, 9]) / 4).max() < 1


def test_groups_are_stratified_by_their_commonest_class():
    y = np.repeat([0, 0, 0, 0, 0, 0, 1, 1, 1], 4).astype(float)
    data = Dataset(np.zeros((36, 1)), y, np.arange(2)).grouped(np.arange(36) // 4)
    assert {y[test].sum() for _, test in fm.KFold(3, 10).splits(data, 0).pairs()} == {4}


@pytest.mark.parametrize("design", [fm.KFold(2, 2000), fm.Holdout(5, 4000)], ids=repr)
def test_all_pairs_of_rows_meet_equally_often(design):
    held = np.eye(10)[design.splits(dataset(10), 0).test].sum(axis=1)
    together = (held.T @ held)[np.triu_indices(10, 1)] / 4000
    assert np.abs(together - 2 / 9).max() < 4 * np.sqrt(2 / 9 * 7 / 9 / 4000)


def test_the_bootstrap_keeps_class_sizes_and_counts_distinct_training_rows(cubic):
    data = dataset(counts=(30, 10))
    assert (data.y[fm.Bootstrap(20).splits(data, 0).train].sum(axis=1) == 10).all()
    scores = fm.evaluate(fm.Polynomial([1]), *cubic, cv=fm.Bootstrap(400), rng=0)
    assert scores.n_test == pytest.approx(160 * (1 - 1 / 160) ** 160, abs=0.8)  # four standard errors
    assert scores.n_train + scores.n_test == pytest.approx(160)


@pytest.mark.parametrize("design", DESIGNS, ids=repr)
@pytest.mark.parametrize(
    "family", [fm.Polynomial([1, 3]), fm.Linear([0, 1]), fm.RBF([1, 6]), fm.MLP([1, 3], restarts=3)], ids=type
)
def test_compiled_families_run_on_every_design(design, family, cubic):
    x = cubic[0][:45]
    y = x + np.sin(3 * x)
    for groups in None, np.arange(45) // 4:
        scores = fm.evaluate(family, x, y, cv=design, groups=groups, loss="mae", rng=0)
        assert scores.values.shape[:2] == (2, design.repeats)
        assert scores.means[1] < scores.means[0]


@pytest.mark.parametrize(
    ("splitter", "shape"),
    [
        (skl.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), (2, 3)),
        (skl.TimeSeriesSplit(4), (1, 4)),
        (skl.ShuffleSplit(5, random_state=0), (1, 5)),
        (skl.GroupKFold(3), (1, 3)),
    ],
)
def test_scikit_learn_splitters_give_its_scores(splitter, shape, cubic):
    x, y = cubic
    groups = np.arange(160) // 7 if isinstance(splitter, skl.GroupKFold) else None
    expected = -skl.cross_val_score(
        LinearRegression(), x[:, None], y, cv=splitter, groups=groups, scoring="neg_mean_squared_error"
    )
    for family in fm.Polynomial([1]), fm.Linear([1]):
        scores = fm.evaluate(family, x, y, cv=splitter, groups=groups, loss="mse")
        np.testing.assert_allclose(scores.values[0], expected.reshape(shape), rtol=1e-10)


def test_a_number_of_folds_and_masks_are_designs(cubic):
    family, early = fm.Polynomial([2]), np.arange(160) < 100
    by_number, by_design = (fm.evaluate(family, *cubic, cv=cv, rng=1).values for cv in (5, fm.KFold(5, 1)))
    assert np.array_equal(by_number, by_design)
    scores = fm.evaluate(family, *cubic, cv=iter([(early, ~early)]))
    assert (scores.n_train, scores.n_test) == (100, 60)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": [([0, 1, 2], [3]), ([0, 1, 2], [4, 2])]}, "split 1 of cv overlap: row 2 is in both"),
        ({"cv": [([0, 1, 2], [])]}, "test rows of split 0 of cv are empty"),
        ({"cv": [([0, 1, 160], [3])]}, "from 0 to 159"),
        ({"cv": [([0, 1, -1], [3])]}, "from 0 to 159"),
        ({"cv": [([0.5, 1], [3])]}, "row numbers"),
        ({"cv": [1, 2]}, "must be a pair"),
        ({"cv": []}, "0 splits"),
        ({"cv": "loo"}, "cv must be a design"),
        ({"cv": fm.KFold}, "cv must be a design"),
        ({"cv": 1}, "cv must be a whole number of at least 2"),
        ({"cv": 161}, "too few points for 161 folds"),
        ({"cv": fm.Holdout(160)}, "nothing of 160 to train on"),
        ({"cv": fm.KFold(2, 10**9)}, "past the limit"),
        ({"cv": fm.Bootstrap(10**9)}, "past the limit"),
        ({"cv": fm.Holdout(repeats=10**9)}, "past the limit"),
        ({"groups": [1, 2]}, "a label for each of the 160 rows"),
        ({"groups": np.zeros(160)}, "too few groups"),
        ({"cv": [([0, 1, 2], [3])], "groups": np.arange(160) // 2}, "group of row 3 on both sides"),
    ],
)
def test_bad_designs_are_refused(options, message, cubic):
    with pytest.raises(ValueError, match=message):
        fm.evaluate(fm.Polynomial([1]), *cubic, **options)


@pytest.mark.parametrize(
    "make", [lambda: fm.KFold(1), lambda: fm.Holdout(1.0), lambda: fm.Bootstrap(0), lambda: fm.LeaveOneOut("no")]
)
def test_bad_options_are_refused(make):
    with pytest.raises(ValueError, match=r"folds|test_size|repeats|virtual"):
        make()


@pytest.mark.parametrize("name", ["ShuffleSplit", "RepeatedKFold"])
def test_rng_seeds_an_unseeded_splitter(rng, name):
    splitter, (x, y) = getattr(pytest.importorskip("sklearn.model_selection"), name)(), rng.normal(size=(2, 30))
    first, again, other = (fm.evaluate(fm.Polynomial([1]), x, y, cv=splitter, rng=seed).values for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert splitter.random_state is None
