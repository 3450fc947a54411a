"""A store serves whatever it holds of a call, and opens without the call."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastmcp as fm
from fastmcp.simulation.engine.storage.folder import Folder
from fastmcp.simulation.study_file import read_study
from tests.simulation import stored_scenarios

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
DATA = Path(__file__).parents[1] / "data"
POWER = fm.PowerScenario([0, 0, 1], 6, methods=["tukey", "dunn"])


@pytest.fixture
def saved(monkeypatch):
    """The rows and measures of what is computed, and so added to a store."""
    cells, save = set(), Folder.save
    monkeypatch.setattr(Folder, "save", lambda folder, *chunk: cells.add(folder.cells) or save(folder, *chunk))
    return cells


def run(scenarios, store=None, replicates=300, **options):
    return fm.simulate(scenarios, replicates, rng=1, store=store, n_jobs=1, **options)


def assert_same(one, other):
    for read in fm.Study.to_frame, fm.Study.breakdown:
        pd.testing.assert_frame_equal(read(one), read(other), rtol=1e-9)


@fm.batched
def wide(tables):
    first, second = np.triu_indices(3, 1)
    return np.abs(tables.means[:, first] - tables.means[:, second]) > 1 + tables.rng.random((len(tables), 1))


def test_further_methods_and_measures_are_all_that_is_computed(tmp_path, saved):
    run(POWER, tmp_path)
    methods = [wide, "dunn", {"method": "t", "contrasts": np.eye(3)[[0] * 9] - 1 / 3}, "tukey"]
    more = replace(POWER, methods=methods, measures=["coverage", "fwer", "type3"])
    saved.clear()
    study = run(more, tmp_path)
    assert saved == {(("wide", "t(contrasts)"), more.measures), (("dunn", "tukey"), ("coverage",))}
    assert_same(study, run(more))
    pd.testing.assert_frame_equal(study.difference("wide", "tukey"), run(more).difference("wide", "tukey"))
    saved.clear()
    assert_same(run(more, tmp_path), study)
    assert not saved
    loaded = fm.Study.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.to_frame()[study.to_frame().columns], study.to_frame())
    with pytest.warns(UserWarning, match="separate calls"):
        assert loaded.difference("wide", "tukey").fwer_mcse.isna().all()


def test_fewer_methods_are_read_and_extended_alone(tmp_path, saved):
    both, one = replace(POWER, methods=[wide, "tukey"]), replace(POWER, methods="tukey", measures=["per_pair"])
    run(both, tmp_path, 64)
    saved.clear()
    assert_same(run(one, tmp_path, 64), run(one, replicates=64))
    assert not saved
    assert_same(run(one, tmp_path), run(one))
    assert saved == {(("tukey",), ("per_pair",))}
    loaded = fm.Study.load(tmp_path).to_frame()
    assert loaded.replicates.tolist() == [64, 300]
    assert loaded.per_pair[1] == pytest.approx(run(one).to_frame().per_pair[0])
    assert_same(run(both, tmp_path), run(both))


def test_some_of_the_scenarios(tmp_path, saved):
    scenarios = fm.grid(POWER, n=[4, 5, 6], errors={"skewed": stats.gamma(2), "normal": "normal"}, effect=[1])
    run(scenarios[:4], tmp_path)
    saved.clear()
    assert_same(run(scenarios[2:0:-1], tmp_path), run(scenarios[2:0:-1]))
    assert not saved
    run(scenarios[3:], tmp_path)
    loaded, whole = fm.Study.load(tmp_path), run(scenarios)
    assert_same(loaded, whole)
    assert loaded.table("fwer").to_markdown() == whole.table("fwer").to_markdown()
    with pytest.raises(ValueError, match="not their code"):
        loaded.replay(0)
    with pytest.raises(ValueError, match="not their code"):
        fm.simulate(loaded.scenarios, 5)


@pytest.mark.parametrize(
    ("scenario", "argument", "first", "then"),
    [
        (fm.SelectionScenario(truth=[0, 1], n=20, family=fm.Polynomial([1, 2]), cv=3), "rules", "min", "one-se"),
        (fm.ScreeningScenario(n=8, features=4, relevant=1), "methods", "t", "pearson"),
    ],
)
def test_other_scenarios_take_further_rows(scenario, argument, first, then, tmp_path, saved):
    run(replace(scenario, **{argument: first}), tmp_path, 30, keep=True)
    saved.clear()
    both = replace(scenario, **{argument: [then, first]})
    study, fresh = run(both, tmp_path, 30, keep=True), run(both, None, 30, keep=True)
    assert {cells.rows for cells in saved} == {(then,)}
    for found in study, pickle.loads(pickle.dumps(fm.Study.load(tmp_path))):
        assert_same(found, fresh)
        pd.testing.assert_frame_equal(found.results(), fresh.results())
        pd.testing.assert_frame_equal(found.difference(first, then), fresh.difference(first, then))


def test_a_target_is_met_as_without_the_store(tmp_path):
    run(replace(POWER, methods="tukey"), tmp_path)
    assert_same(run(POWER, tmp_path, None, target_mcse=0.01), run(POWER, None, None, target_mcse=0.01))


def test_values_that_were_not_kept_are_computed(tmp_path):
    run(POWER, tmp_path)
    with pytest.raises(ValueError, match="keep=True"):
        fm.Study.load(tmp_path).results()
    expected = run(POWER, keep=True).results()
    assert run(POWER, tmp_path, keep=True).results().equals(expected)
    assert fm.Study.load(tmp_path).results().equals(expected)


def test_a_changed_function_is_refused_until_it_has_another_name(tmp_path):
    def scenario(name, threshold):
        return replace(POWER, methods={"tukey": "tukey", name: stored_scenarios.gaps_over(threshold)})

    run(scenario("gaps", 1), tmp_path, 20)
    with pytest.raises(ValueError, match=r"threshold is 1 there and 2 here.*another name"):
        run(scenario("gaps", 2), tmp_path, 20)
    assert_same(run(scenario("wider", 2), tmp_path, 20), run(scenario("wider", 2), None, 20))
    assert set(fm.Study.load(tmp_path).scenarios[0].rows) == {"tukey", "gaps", "wider"}


def test_an_unfinished_store_loads_what_it_has(tmp_path):
    scenario = replace(POWER, methods=[wide])
    part = run(scenario, tmp_path, shard=(0, 2))
    with pytest.warns(UserWarning, match="lacks some replicates"):
        assert_same(fm.Study.load(tmp_path), part)
    run(scenario, tmp_path, 70, chunk_size=64)
    run(scenario, tmp_path, 290)
    run(scenario, tmp_path)
    assert fm.Study.load(tmp_path).to_frame().equals(run(scenario).to_frame())


def test_what_is_no_store_is_refused_and_left_alone(tmp_path):
    with pytest.raises(ValueError, match="is no store"):
        fm.Study.load(tmp_path / "typo")
    assert not list(tmp_path.iterdir())


def sorted_frame(study):
    frame = study.to_frame().drop(columns="scenario")
    return frame.iloc[np.lexsort(frame.select_dtypes(float).fillna(0).round(7).to_numpy().T)].reset_index(drop=True)


def test_version_1_loads_as_it_was_run():
    scenarios = [each for name in ("power", "selection") for each in read_study(DATA / f"{name}-v1.toml")[0]]
    with pytest.warns(UserWarning, match="one-sided"):
        loaded = fm.Study.load(DATA / "store-v1")
    pd.testing.assert_frame_equal(sorted_frame(loaded), sorted_frame(run(scenarios)), rtol=1e-8, check_like=True)
    assert loaded.breakdown().choice.dropna().tolist() == [1, 2, 3]


@pytest.mark.parametrize("name", ["store-v1-functions", "store-v2"])
def test_earlier_versions_load_without_their_functions(name):
    loaded, fresh = fm.Study.load(DATA / name), run(stored_scenarios.scenarios(), replicates=70)
    measures = [column for column in fresh.to_frame() if column.endswith("_mcse")]
    found, expected = (np.sort(each.to_frame()[measures], axis=0) for each in (loaded, fresh))
    np.testing.assert_allclose(found, expected, rtol=1e-8)
    assert len({repr(list(each.values())[1:]) for each in loaded.conditions}) == 5


def test_version_1_takes_further_methods_and_arguments_that_it_never_knew(tmp_path, saved):
    store = shutil.copytree(DATA / "store-v1", tmp_path / "store")
    stored = next(each for each in read_study(DATA / "power-v1.toml")[0] if each.errors == "normal")
    more = replace(stored, methods=["holm", "tukey"])
    assert_same(run(more, store), run(more))
    assert {cells.rows for cells in saved} == {("holm",)}
    moments = replace(stored, draw="moments")
    assert_same(run(moments, store), run(moments))
    with pytest.warns(UserWarning, match="one-sided"):
        assert len(fm.Study.load(store).scenarios) == 4


def test_a_function_of_version_1_is_loaded_with_its_further_measures(tmp_path):
    store = shutil.copytree(DATA / "store-v1-functions", tmp_path / "store")
    more = replace(stored_scenarios.scenarios()[2], measures=["fwer", "per_comparison"])
    run(more, store, 70, chunk_size=64)
    loaded = fm.Study.load(store).to_frame().query("method == 'wide_gaps'")
    assert loaded.fwer.item() == loaded.per_comparison.item() > 0


def test_version_3_opens_whole(tmp_path, saved):
    scenario, options = stored_scenarios.in_parts()[-1], {"keep": True, "on_error": "count", "chunk_size": 16}
    fresh = run(scenario, None, 24, **options)
    for study in (
        fm.Study.load(DATA / "store-v3"),
        run(scenario, shutil.copytree(DATA / "store-v3", tmp_path / "s"), 24, **options),
    ):
        assert_same(study, fresh)
        assert study.failures().equals(fresh.failures())
        pd.testing.assert_frame_equal(study.results(), fresh.results())
    assert not saved
