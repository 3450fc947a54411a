"""What a store sees of a long study, whose replicates it has no time to run again."""

import argparse
import enum
import gc
import os
import shutil
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression

import fastmcp as fm
from fastmcp._core import memory
from fastmcp.simulation.engine.references import References
from fastmcp.simulation.engine.storage import recheck, version_1
from tests.simulation import stored_scenarios

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SLIGHT = 1.00001


@pytest.fixture(autouse=True)
def no_time(monkeypatch):
    monkeypatch.setattr(recheck, "_SECONDS", 0)


def gaps(table, threshold=1.0):
    means = table.mean(axis=1)
    return np.abs(means[:, None] - means) > threshold


def run(method, store):
    scenario = fm.PowerScenario([0, 0, 1], 5, methods={"mine": method})
    return fm.simulate(scenario, 6, rng=1, store=store, n_jobs=1).to_frame()


def reading(box, read):
    return lambda table: gaps(table, read(box))


METHODS = {
    "long dict": lambda value: reading(dict.fromkeys(range(500), 1) | {300: value}, lambda box: box[300]),
    "long list": lambda value: reading([1.0] * 20_000 + [value], lambda box: box[-1]),
    "frame": lambda value: reading(pd.DataFrame({"a": [value], "b": ["x"]}), lambda box: box.a[0]),
    "series": lambda value: reading(pd.Series([value]), lambda box: box[0]),
    "distribution": lambda value: reading(stats.norm(value), lambda box: box.mean()),
    "polynomial": lambda value: reading(np.poly1d([value]), lambda box: box(0)),
    "fit": lambda value: reading(LinearRegression().fit([[0], [1]], [0, value]), lambda box: box.coef_[0]),
    "enum": lambda value: reading(enum.Enum("Level", {"LOW": value}).LOW, lambda box: box.value),
    "new option": lambda value: reading({} if value == 1 else {"k": value}, lambda box: box.get("k", 1)),
    "new keyword": lambda value: partial(gaps, **({} if value == 1 else {"threshold": value})),
    "library's function": lambda value: reading(np.floor if value == 1 else np.abs, lambda box: box(SLIGHT)),
    "constant without source": lambda value: eval(f"lambda table: gaps(table, {value})"),
    "operator without source": lambda value: eval(f"lambda t: gaps(t, 1 {'*' if value == 1 else '/'} SLIGHT)"),
}


@pytest.mark.parametrize("kind", METHODS)
def test_a_slight_change_is_refused(kind, tmp_path):
    for _ in range(2):
        run(METHODS[kind](1.0), tmp_path)
    with pytest.raises(ValueError, match=r"there and .* here"):
        run(METHODS[kind](SLIGHT), tmp_path)


@pytest.mark.parametrize(
    "method",
    [
        lambda table: gaps(table, float(os.environ["THRESHOLD"])),
        lambda table: gaps(table, np.loadtxt("threshold.txt")),
        reading(Path("threshold.txt"), np.loadtxt),
    ],
)
def test_a_slight_change_in_a_named_file_or_variable_is_refused(method, tmp_path, monkeypatch):
    def run_with(threshold):
        monkeypatch.setenv("THRESHOLD", str(threshold))
        Path("threshold.txt").write_text(str(threshold))
        run(method, "store")

    monkeypatch.chdir(tmp_path)
    run_with(1)
    run_with(1)
    with pytest.raises(ValueError, match=r"(?i)(threshold|box).* there and"):
        run_with(SLIGHT)


def test_the_rest_of_the_environment_is_neither_kept_nor_compared(tmp_path, monkeypatch):
    for value in "first-secret", "second-secret":
        monkeypatch.setattr(os.environ, "_data", {})
        monkeypatch.setenv("TOKEN", value)
        run(reading(os.environ, lambda environ: float(environ.get("THRESHOLD", 1))), tmp_path)
    assert "secret" not in next(tmp_path.glob("*/scenario.json")).read_text()


def test_a_parameter_that_leaves_or_regains_its_default_is_refused(tmp_path):
    def run_with(store, **options):
        family = fm.Estimators({"logistic": LogisticRegression(**options)})
        scenario = fm.SelectionScenario(generator=stored_scenarios.two_classes, n=12, family=family, cv=2, test_size=9)
        fm.simulate(scenario, 1, rng=1, store=tmp_path / store)

    for store, first, second in ("leaves", {}, {"C": 1.01}), ("regains", {"C": 1.01}, {}):
        run_with(store, **first)
        with pytest.raises(ValueError, match=r"logistic\.C is 1"):
            run_with(store, **second)


def test_what_only_serves_reports_and_guards_may_change(tmp_path):
    def method(number):
        log, limit, began = str(tmp_path / f"{number}.log"), 1e6 + number, {"at": time.time()}

        def reporting(table):
            spent = time.perf_counter() - number
            if spent < -limit:
                raise TimeoutError(number)
            with Path(log).open("a") as file:
                print(number, file=file)
            return gaps(table, len(began))

        return reporting

    assert run(method(1), tmp_path / "store").equals(run(method(2), tmp_path / "store"))


def test_only_the_options_that_a_function_looks_at_count(tmp_path):
    def method(shard, threshold=1):
        options, paths = argparse.Namespace(shard=shard, threshold=threshold), {"output": f"{shard}.csv", "scale": 1}
        return lambda table: gaps(table, options.threshold * paths["scale"])

    assert run(method(0), tmp_path).equals(run(method(1), tmp_path))
    with pytest.raises(ValueError, match=r"like it: methods\.mine\.options\.threshold is 1 there"):
        run(method(1, SLIGHT), tmp_path)


def test_odd_objects_are_passed_over():
    class Touchy:
        def __getattribute__(self, name):
            raise RuntimeError(name)

    ring = []
    ring.append(ring)
    cube = [[[0] * 999] * 999] * 999
    odd = [Touchy(), mock.MagicMock(), ring, cube, 10**9999, np.broadcast_to(0.0, (10**5, 10**5)), "a\0b", "a" * 9999]
    assert References({"odd": odd, "plain": {"level": 2}}).values["plain.level"] == 2


def test_version_1_is_compared_by_its_mappings_too():
    description = {"methods": [["mine", [{"function": "gaps"}, [], [["threshold", 1]]]]]}
    for threshold, found in (1, {}), (SLIGHT, {"mine.threshold": 1}):
        today = References({"mine": partial(gaps, threshold=threshold)}).values
        assert version_1.stored_values(description, today) == found


def test_version_1_is_checked_on_more_than_its_last_few_replicates(tmp_path, monkeypatch):
    store = shutil.copytree(Path(__file__).parents[1] / "data" / "store-v1-functions", tmp_path / "store")
    (folder,) = (file.parent for file in store.glob("*/scenario.json") if "wide_gaps" in file.read_text())
    for other in set(store.glob("*/")) - {folder}:
        shutil.rmtree(other)
    calls = []

    def wide_gaps(table):
        calls.append(table)
        return gaps(table)

    fm.simulate(fm.PowerScenario([0, 0, 1], 6, methods=[wide_gaps]), 70, rng=1, store=store, chunk_size=64)
    assert len(calls) >= 64


def test_a_generators_rows_are_paired_by_their_labels():
    def study(order):
        def labelled(rng, n):
            x = pd.Series(rng.normal(size=n), [f"row {row}" for row in range(n)])
            return x.to_frame(), (x + rng.normal(0, 0.1, n))[::order]

        scenario = fm.SelectionScenario(generator=labelled, n=12, family=fm.Polynomial([1, 2]), cv=3, test_size=20)
        return fm.simulate(scenario, 3, rng=0).to_frame()

    assert study(-1).equals(study(1))


def test_a_polynomial_with_its_own_fit_gets_small_blocks():
    class Own(fm.Polynomial):
        def fit(self, *arguments):
            return super().fit(*arguments)

    own, built_in = (fm.SelectionScenario(truth=[0, 1], n=40, family=kind()) for kind in (Own, fm.Polynomial))
    assert own._block_size() <= 2 < built_in._block_size()


def test_a_replicate_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "capacity", lambda: 5e8)
    with pytest.raises(ValueError, match=r"one replicate needs about 1\.0 GB"):
        fm.ScreeningScenario(n=10**4, features=10**4, relevant=1)
    with pytest.raises(ValueError, match=r"one replicate needs about 0\.8 GB"):
        fm.simulate(fm.PowerScenario([0, 1], 5 * 10**6, errors="t"), 1)


def test_a_slow_garbage_collection_does_not_cut_the_reading_short(monkeypatch):
    scenario, clock = fm.PowerScenario([0, 1], 5, methods=[stored_scenarios.gaps_over(1)]), [0]
    monkeypatch.setattr(time, "thread_time", lambda: clock[-1])
    thresholds = gc.get_threshold()
    gc.callbacks.append(lambda *_: clock.append(len(clock)))  # each collection takes seconds
    gc.set_threshold(1)
    try:
        details = scenario._details()
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.pop()
    assert details["methods.0.1.threshold"] == 1
    assert gc.isenabled()
