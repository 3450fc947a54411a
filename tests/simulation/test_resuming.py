"""A store gives the numbers of today's functions, or refuses."""

import importlib
import json
import os
import shutil
import sys
import time
from collections import deque
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import fastmcp as fm
from fastmcp import extend
from fastmcp.simulation.engine.storage import recheck
from fastmcp.simulation.engine.storage.folder import Folder
from tests.simulation import stored_scenarios

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
DATA = Path(__file__).parents[1] / "data"


def frame(scenario, store=None, replicates=40, **options):
    return fm.simulate(scenario, replicates, rng=1, store=store, n_jobs=1, **options).to_frame()


@pytest.fixture
def no_time(monkeypatch):
    """As for a long study of a slow function: no chunk can be run again."""
    monkeypatch.setattr(recheck, "_SECONDS", 0)


@pytest.fixture
def nothing_added(monkeypatch):
    return lambda: monkeypatch.setattr(Folder, "save", lambda *_: pytest.fail("a stored chunk was computed again"))


def gaps(table, threshold):
    means = table.mean(axis=1)
    return np.abs(means[:, None] - means) > threshold


def power(method):
    return fm.PowerScenario([0, 0, 1], 5, methods={"mine": method})


def sampling(read):
    return fm.PowerScenario([0, 1], 5, errors=lambda rng, size: rng.standard_t(30 * read(), size) * 0.97)


def generating(read):
    return fm.ScreeningScenario(
        n=8, features=2, relevant=1, generator=lambda rng, n: (rng.random((n, 2)) ** read(), np.arange(n) % 2)
    )


def selecting(read, **options):
    return fm.SelectionScenario(truth=lambda x: read() * x, n=12, family=fm.Polynomial([1, 2]), cv=3, **options)


ROLES = {
    "decisions": lambda read: power(lambda table: gaps(table, read())),
    "p-values": lambda read: power(lambda table: fm.compare(table, "t", read() / 20)),
    "sampler": sampling,
    "generator": generating,
    "truth": selecting,
    "loss": lambda read: selecting(lambda: 1, loss=lambda y, fitted: np.mean(np.abs(y - fitted) ** read())),
    "rule": lambda read: selecting(lambda: 1, rules=[lambda scores: 1 + int(scores.means[0] > read())]),
}


class Holder:
    def __init__(self, value):
        self._value = value


def held(kind, value):
    """A function that reads the value from a container."""
    readers = {
        "list": ([value], lambda box: box[0]),
        "dict": ({"value": value}, lambda box: box["value"]),
        "deque": (deque([value]), lambda box: box[0]),
        "array": (np.full(500, value), lambda box: box[7]),
        "attribute": (Holder(value), lambda box: box._value),
        "namespace": (SimpleNamespace(value=value), lambda box: box.value),
    }
    box, read = readers[kind]
    return lambda: read(box)


@pytest.mark.parametrize("role", ROLES)
def test_what_no_reading_of_the_code_sees_is_refused(role, tmp_path, monkeypatch):
    monkeypatch.setattr(recheck, "_SECONDS", 60)
    monkeypatch.setenv("SETTING", "1.0")
    scenario = ROLES[role](lambda: float(os.environ["SETTING"]))
    assert frame(scenario, tmp_path).equals(frame(scenario, tmp_path))
    monkeypatch.setenv("SETTING", "1.3")
    with pytest.raises(ValueError, match=r"ha(s|ve) other .* delete"):
        frame(scenario, tmp_path)


def test_an_installed_module_that_changes_is_refused(tmp_path, monkeypatch):
    library = tmp_path / "site-packages"
    library.mkdir()
    monkeypatch.syspath_prepend(library)

    def installed(source):
        (library / "laboratory.py").write_text(source)
        sys.modules.pop("laboratory", None)
        importlib.invalidate_caches()
        return selecting(importlib.import_module("laboratory").slope)

    frame(installed("def slope(): return 1"), tmp_path / "store")
    frame(installed("def slope(): return 0.5 + 0.5"), tmp_path / "store")
    with pytest.raises(ValueError, match="replicate 0 has other data"):
        frame(installed("def slope(): return 1.001"), tmp_path / "store")


@pytest.mark.parametrize("kind", ["list", "dict", "deque", "array", "attribute", "namespace"])
def test_a_change_too_slight_to_show_is_refused(kind, tmp_path, no_time):
    for _ in range(2):
        frame(ROLES["decisions"](held(kind, 1.0)), tmp_path)
    with pytest.raises(ValueError, match=r"methods\.mine\.read\.box.* there and .* here"):
        frame(ROLES["decisions"](held(kind, 1.00001)), tmp_path)


def test_an_option_of_a_registered_procedure_is_compared(tmp_path, no_time):
    def registered(level):
        @extend.register
        @dataclass(frozen=True)
        class Mine(extend.Procedure):
            name = "mine"
            unused: float = level

        return fm.PowerScenario([0, 1], 5, methods=["mine", "dunn"])

    frame(registered(1), tmp_path)
    with pytest.raises(ValueError, match="unused is 1 there and 2 here"):
        frame(registered(2), tmp_path)


def test_state_does_not_stop_a_resume(tmp_path, no_time, nothing_added):
    state, cached = {"calls": 0, "rare": 0, "threshold": 1}, lru_cache(lambda: 1)

    def counting(table):
        state["calls"] += 1
        state["rare"] += state["calls"] == 30
        return gaps(table, state["threshold"] * cached())

    expected = frame(power(counting), tmp_path)
    nothing_added()
    assert frame(power(counting), tmp_path).equals(expected)
    assert state["rare"] == 1


def test_a_value_without_effect_is_cleared_by_the_replicates_or_by_hand(tmp_path, monkeypatch):
    def scenario(started):
        return power(lambda table: gaps(table, 1 + 0 * started))

    monkeypatch.setattr(recheck, "_SECONDS", 60)
    expected = frame(scenario(1.5), tmp_path)
    assert frame(scenario(2.5), tmp_path).equals(expected)
    monkeypatch.setattr(recheck, "_SECONDS", 0)
    with pytest.raises(ValueError, match=r"started is 2\.5 there and 3\.5 here.* remove its entry"):
        frame(scenario(3.5), tmp_path)
    (file,) = tmp_path.glob("*/scenario.json")
    record = json.loads(file.read_text())
    del record["values"]["methods.mine.started"]
    file.write_text(json.dumps(record))
    assert frame(scenario(time.time()), tmp_path).equals(expected)


def test_the_source_counts_but_not_its_comments_or_neighbours(tmp_path, no_time):
    def scenario(source):
        file = tmp_path / f"script{len(list(tmp_path.iterdir()))}.py"
        file.write_text(source)
        names = {"gaps": gaps}
        exec(compile(source, file, "exec"), names)
        return fm.PowerScenario([0, 0, 1], 5, methods={"named": names["f"], "unnamed": names["g"]})

    first = "def f(t):\n    return gaps(t, 1) & (t.size > 0)\nh, g, size = lambda t: 1, lambda t: gaps(t, 2), 5"
    store = tmp_path / "store"
    frame(scenario(first), store)
    frame(scenario("# A title\n" + first.replace(":\n", ":\n    'Documented.'\n").replace("t: 1", "t: 7") + "0"), store)
    for name, old, new in ("named", "t, 1", "t, 1.0001"), ("unnamed", "t, 2", "t, 2.0001"):
        with pytest.raises(ValueError, match=f"methods.{name} has other code"):
            frame(scenario(first.replace(old, new)), store)


def test_a_function_that_failed_at_once_can_be_mended(tmp_path):
    with pytest.raises(RuntimeError, match="replicate 0 raised"):
        frame(power(lambda table: gaps(table)), tmp_path)
    mended = power(lambda table: gaps(table, 1))
    for _ in range(2):
        assert frame(mended, tmp_path).equals(frame(mended))


def test_a_function_with_chance_of_its_own_resumes_with_a_warning(tmp_path):
    own = np.random.default_rng(0)
    scenario = power(lambda table: fm.compare(table + own.normal(size=table.shape)))
    expected = frame(scenario, tmp_path)
    with pytest.warns(UserWarning, match="other results each time"):
        assert frame(scenario, tmp_path).equals(expected)


def test_scenarios_that_look_alike_find_their_folders_in_any_order(tmp_path, no_time, nothing_added):
    scenarios = [power(partial(gaps, threshold=1 + step / 1000)) for step in range(12)]
    frame(scenarios, tmp_path, 300)
    expected = frame(scenarios[::-1], replicates=300)
    nothing_added()
    assert frame(scenarios[::-1], tmp_path, 300).equals(expected)


def test_an_estimators_defaults_may_change_but_not_its_settings(tmp_path, monkeypatch, no_time):
    def scenario(**options):
        return fm.SelectionScenario(truth=[0, 1], n=12, family=fm.Estimators({"ridge": Ridge(**options)}), cv=2)

    expected = frame(scenario(alpha=2), tmp_path, 3)
    monkeypatch.setitem(Ridge.__init__.__kwdefaults__, "tol", 1e-3)
    assert frame(scenario(alpha=2), tmp_path, 3).equals(expected)
    with pytest.raises(ValueError, match="other scores"):
        frame(scenario(), tmp_path, 3)
    assert frame(scenario(alpha=3), tmp_path, 3).equals(frame(scenario(alpha=3), replicates=3))


@pytest.mark.parametrize("name", ["store-v1-functions", "store-v2"])
def test_a_released_store_opens_extends_and_is_checked(name, tmp_path, monkeypatch):
    store = shutil.copytree(DATA / name, tmp_path / "store")
    for threshold, seconds in (1.5, 60), (1.00001, 0):
        with monkeypatch.context() as patch:
            patch.setattr(recheck, "_SECONDS", seconds)
            with pytest.raises(ValueError, match=f"threshold is 1 there and {threshold} here"):
                frame(stored_scenarios.scenarios(threshold), store, 70)
    scenarios = stored_scenarios.scenarios()[::-1]
    with monkeypatch.context() as patch:
        patch.setattr(Folder, "save", lambda *_: pytest.fail("a stored chunk was computed again"))
        stored = frame(scenarios, store, 70, chunk_size=64)
    extended = frame(scenarios, store, 72)
    for found, replicates in (stored, 70), (extended, 72):
        expected = frame(scenarios, replicates=replicates)
        np.testing.assert_allclose(found.select_dtypes(float), expected.select_dtypes(float), rtol=1e-8)


def test_the_defaults_that_version_1_wrote_down_may_be_an_older_librarys(tmp_path):
    store = shutil.copytree(DATA / "store-v1-functions", tmp_path / "store")
    (file,) = (file for file in store.glob("*/scenario.json") if "LogisticRegression" in file.read_text())
    text = file.read_text()
    older = text.replace('"penalty": "deprecated"', '"penalty": "l2"').replace('"l1_ratio": 0', '"l1_ratio": null')
    assert older != text
    file.write_text(older)
    assert len(frame(stored_scenarios.scenarios(), store, 70, chunk_size=64)) == 5


def test_what_version_1_miscounted_is_run_again_and_kept(tmp_path):
    store = shutil.copytree(DATA / "store-v1-miscounted", tmp_path / "store")
    (old,) = store.glob("*/*.npz")
    scenario = stored_scenarios.miscounted()
    with pytest.warns(UserWarning, match="corrects the results"):
        corrected = frame(scenario, store, 500)
    assert corrected.fwer[0] > 0
    assert corrected.equals(frame(scenario, replicates=500))
    assert frame(scenario, store, 500).equals(corrected)
    assert old.exists()


def test_a_scripts_variables_are_no_settings_for_having_the_names_of_attributes(tmp_path, no_time, monkeypatch):
    calls = 0

    def method(mean):
        nonlocal calls
        calls += 1
        return np.subtract.outer(*[mean.mean(axis=1)] * 2) > 1

    for value in 1, 2:
        monkeypatch.setitem(globals(), "mean", value)
        monkeypatch.setitem(globals(), "outer", value)
        assert len(frame(power(method), tmp_path)) == 1
