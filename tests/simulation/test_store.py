import errno
import functools
import json
import logging
import operator
import os
import shutil
import signal
import subprocess
import sys
import time
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numba import njit
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import fastmcp as fm
from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.storage.folder import Folder
from fastmcp.simulation.study_file import read_study

ROOT = Path(__file__).parents[2]
SOURCE = "fm.PowerScenario([0, 0, 1], 100, errors='t', methods=['t', 'snk'])"
POWER = eval(SOURCE)


@pytest.fixture
def computed(monkeypatch):
    """The chunks that are added to a store, and not read from it."""
    chunks, save = [], Folder.save
    monkeypatch.setattr(Folder, "save", lambda folder, chunk, tally: chunks.append(chunk) or save(folder, chunk, tally))
    return chunks


def frame(replicates=50_000, scenario=POWER, rng=1, **options):
    return fm.simulate(scenario, replicates, rng=rng, **options).to_frame()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_resuming_after_a_signal(tmp_path, computed, stop):
    expected = frame(10**6)
    every_chunk = len(list(Job.of(0, POWER, 1).chunks(10**6, None)))
    script = f"import fastmcp as fm; fm.simulate({SOURCE}, 10**10, rng=1, store={str(tmp_path)!r})"
    default_sigint = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    with subprocess.Popen(
        [sys.executable, "-c", default_sigint + script], cwd=ROOT, stderr=subprocess.DEVNULL
    ) as child:
        while len(list(tmp_path.glob("*/*.npz"))) < 5 and child.poll() is None:
            time.sleep(0.005)
        child.send_signal(stop)
    computed.clear()
    assert frame(10**6, store=tmp_path).equals(expected)
    assert len(computed) <= every_chunk - 5


def test_resuming_after_a_full_disk(tmp_path, monkeypatch):
    def fill_up(_):
        if len(list(tmp_path.glob("*/*.npz"))) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        with pytest.raises(OSError, match="No space"):
            frame(store=tmp_path)
    assert sorted(file.suffix for file in tmp_path.glob("*/*")) == [".json", ".npz", ".npz"]
    assert frame(store=tmp_path).equals(frame())


def test_more_replicates_and_scenarios_extend_a_store(tmp_path, computed):
    both = [replace(POWER, n=5), POWER]
    expected, _ = frame(90_000, both), frame(store=tmp_path)
    computed.clear()
    frame(90_000, store=tmp_path, rng=None)
    assert 40_000 <= sum(map(len, computed)) <= 40_000 + POWER._block_size()
    assert frame(90_000, both, store=tmp_path).equals(expected)


def test_another_seed_is_refused(tmp_path):
    frame(10, store=tmp_path)
    with pytest.raises(ValueError, match="another seed: 1 there and 2 here"):
        frame(10, store=tmp_path, rng=2)


@pytest.mark.parametrize(
    "change", [{"n": 7}, {"alpha": 0.1}, {"methods": {"t": "lsd", "snk": "t"}}, {"thresholds": [0]}, {"blocked": True}]
)
def test_other_arguments_get_results_of_their_own(tmp_path, change):
    for scenario in POWER, replace(POWER, **change), POWER:
        assert frame(500, scenario, store=tmp_path).equals(frame(500, scenario))
    assert len(fm.Study.load(tmp_path).scenarios) == 2


def test_a_changed_function_is_refused(tmp_path):
    def scenario(truth):
        return fm.SelectionScenario(truth=truth, n=30, family=fm.Polynomial([1, 2]))

    def power_of(exponent):
        return lambda x: x**exponent

    assert frame(5, scenario(power_of(2)), store=tmp_path).equals(frame(5, scenario(power_of(2)), store=tmp_path))
    with pytest.raises(ValueError, match=r"truth\.exponent is 2 there and 3 here"):
        frame(5, scenario(power_of(3)), store=tmp_path)
    with pytest.raises(ValueError, match="truth has other code"):
        frame(5, scenario(lambda x: x * 2), store=tmp_path)


def with_truth(truth):
    return fm.SelectionScenario(truth=truth, n=30, sd=0.1, family=fm.Polynomial([1, 2, 3]), true_choice=2)


def calling(inner):
    return lambda x: inner(x)


class Power:
    def __init__(self, exponent):
        self.exponent = exponent

    def __call__(self, x):
        return x**self.exponent


class Root(Power):
    def __call__(self, x):
        return abs(x) ** (1 / self.exponent)


Root.__name__ = "Power"


@pytest.mark.parametrize(
    "truths",
    [
        (np.sin, np.square),
        (np.poly1d([1, 0]), np.poly1d([1, 0, 0])),
        (stats.norm(0, 1).pdf, stats.norm(1, 1).pdf),
        (Power(2), Power(3)),
        (Power(2), Root(2)),
        (njit(lambda x: x), njit(lambda x: x * x)),
        (calling(calling(calling(calling(Power(1))))), calling(calling(calling(calling(Power(2)))))),
    ],
)
def test_what_a_function_refers_to_is_told_apart(tmp_path, truths):
    scenarios = [with_truth(calling(truth)) for truth in truths]
    for _ in range(2):
        assert frame(20, scenarios, store=tmp_path / "both").equals(frame(20, scenarios))
    frame(20, scenarios[0], store=tmp_path / "one")
    with pytest.raises(ValueError, match="different scenario"):
        frame(20, scenarios[1], store=tmp_path / "one")


def using(value, use):
    return lambda x: use(value, x)


def alike(use, *values):
    return [using(value, use) for value in values]


@pytest.mark.parametrize(
    "truths",
    [
        (lambda x: np.clip(x, min=0), lambda x: np.clip(x, max=0)),
        (lambda x, a=1, b=2: a * x + b * x * x, lambda x, b=1, a=2: a * x + b * x * x),
        alike(lambda value, x: (value * x).real, 1j, 2 + 1j),
        alike(lambda value, x: x ** max(value), frozenset([1]), frozenset([2])),
        alike(lambda value, x: x ** sum([1, 2][value]), slice(1), slice(2)),
        alike(lambda value, x: x ** value([1, 2]), operator.itemgetter(0), operator.itemgetter(1)),
        alike(lambda value, x: x ** (value % 4), 2**62, 2**62 + 1),
        alike(lambda value, x: x ** value.a[0], *(pd.DataFrame([[1, 2]], columns=list(c)) for c in ("ab", "ba"))),
    ],
)
def test_small_differences_are_refused(tmp_path, truths):
    frame(5, with_truth(truths[0]), store=tmp_path)
    with pytest.raises(ValueError, match="different scenario"):
        frame(5, with_truth(truths[1]), store=tmp_path)


@pytest.mark.parametrize(("kind", "make"), [(fm.Estimators, Ridge), (fm.Families, lambda n: fm.Polynomial([n]))])
def test_the_order_of_models_counts(tmp_path, kind, make):
    one, other = (
        replace(with_truth([0, 1]), family=kind({n: make(n) for n in order}), true_choice=None, cv=2)
        for order in ([1, 2], [2, 1])
    )
    frame(2, one, store=tmp_path)
    frame(2, other, store=tmp_path)
    assert [each.items for each in fm.Study.load(tmp_path).scenarios] == [one.items, other.items]


def settings(exponent):
    return type("Settings", (), {"exponent": exponent, "__module__": __name__})


def tree(slope):
    x = np.linspace(-1, 1, 9)
    return DecisionTreeRegressor(random_state=0).fit(x[:, None], slope * x)


@pytest.mark.parametrize(
    ("make", "use"),
    [
        (settings, lambda value, x: x**value.exponent),
        (lambda n: settings(n)(), lambda value, x: x**value.exponent),
        (lambda n: {n}, lambda value, x: x ** max(value)),
        (lambda n: [n] if n > 1 else n, lambda value, x: x ** np.sum(value)),
        (tree, lambda value, x: value.predict(x[:, None])),
        (lambda n: functools.update_wrapper(Power(n), calling), lambda value, x: value(x)),
    ],
)
def test_a_setting_of_any_type_is_told_apart(tmp_path, make, use, recwarn):
    for _ in range(2):
        frame(5, with_truth(using(make(1), use)), store=tmp_path)
    assert not recwarn
    with pytest.raises(ValueError, match="different scenario"):
        frame(5, with_truth(using(make(2), use)), store=tmp_path)


def test_a_logger_does_not_stop_a_resume(tmp_path, computed):
    log = logging.getLogger("study")
    for name in "first", "second":
        computed.clear()
        logging.getLogger(f"study.{name}")
        frame(5, with_truth(lambda x: log.debug("called") or x), store=tmp_path)
    assert not computed


def test_scenarios_that_look_alike_keep_their_own_chunks(tmp_path):
    scenarios = [with_truth(calling(truth.__call__)) for truth in (np.sin, np.square)]
    assert Job.of(0, scenarios[0], 0).description == Job.of(0, scenarios[1], 0).description
    for _ in range(2):
        assert frame(20, scenarios, store=tmp_path).equals(frame(20, scenarios))


def test_a_counter_does_not_stop_a_resume(tmp_path, computed, recwarn):
    calls = []
    scenario = with_truth(lambda x: calls.append(1) or x * x)
    expected = frame(20, scenario, store=tmp_path)
    computed.clear()
    assert frame(20, scenario, store=tmp_path).equals(expected)
    assert not computed
    assert not recwarn


def test_what_changes_no_result_resumes(tmp_path):
    def scenario(source, **names):
        exec(source, names)
        return with_truth(names["f"])

    frame(5, scenario("def f(x): 'Old.'; return x.clip(0)", clip=1), store=tmp_path / "a")
    resumed = frame(5, scenario("\ndef f(x): 'New.'; return x.clip(0)", clip=2), store=tmp_path / "a")
    frame(5, store=tmp_path / "b")
    frame(5, replace(POWER, errors={"law": "t", "df": 5}), store=tmp_path / "b")
    assert resumed.replicates[0] == 5
    assert len(list(tmp_path.glob("*/*/scenario.json"))) == 2


@pytest.mark.parametrize("damage", ["empty", "cut", "bit", "swapped"])
def test_a_damaged_chunk_is_recomputed(tmp_path, computed, damage):
    expected = frame(store=tmp_path)
    file, other, *_ = sorted(tmp_path.glob("*/*.npz"))
    content = file.read_bytes()
    at = content.index(np.load(file)["products"].tobytes()[:16])
    flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
    file.write_bytes({"empty": b"", "cut": content[:500], "bit": flipped, "swapped": other.read_bytes()}[damage])
    computed.clear()
    with pytest.warns(UserWarning, match="damaged, and is recomputed"):
        assert frame(store=tmp_path).equals(expected)
    assert len(computed) == 1


def test_foreign_folders_and_later_versions_are_refused(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(ValueError, match="holds other files"):
        frame(store=tmp_path)
    (tmp_path / "study.json").write_text(json.dumps({"format": "fastmcp-study", "version": 99, "seed": 1}))
    with pytest.raises(ValueError, match="version 99"):
        frame(store=tmp_path)


def test_version_1_still_opens_and_has_todays_draws(tmp_path, computed):
    scenarios = [each for name in ("power", "selection") for each in read_study(ROOT / f"tests/data/{name}-v1.toml")[0]]
    stored = frame(300, scenarios, store=shutil.copytree(ROOT / "tests/data/store-v1", tmp_path / "store"))
    assert not computed
    np.testing.assert_allclose(stored.select_dtypes(float), frame(300, scenarios).select_dtypes(float), rtol=1e-8)


@pytest.mark.parametrize(("name", "count"), [("power", 8), ("selection", 4)])
def test_the_examples_run(name, count):
    scenarios, options = read_study(ROOT / f"examples/{name}.toml")
    assert fm.simulate(scenarios, **options | {"replicates": 20}).replicates == (20,) * count


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('scenario = "power"\nreplicate = 5', "unknown key 'replicate'"),
        ('scenario = "power"\n[fixed]\nmeans = [0, 1]\n[vary]\nn = [5, 0]', r"scenario 1 of the grid \(n=0\)"),
        ('scenario = "power"\n[vary]\nn = 5', "must be a list"),
        ("version = 2", "version 2"),
        ("scenario = power", "line 1"),
    ],
)
def test_bad_study_files(tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_study(tmp_path / "study.toml")


@dataclass
class Report:
    text: str = field(init=False)


UNWRITTEN = Report()


class Noting:
    def __init__(self):
        self.seen = set()

    def __call__(self, table):
        return fm.compare(table)

    def report(self):
        return UNWRITTEN


def test_a_growing_set_and_an_unused_method_do_not_stop_a_resume(tmp_path, computed):
    scenario = fm.PowerScenario([0, 1], 4, methods={"mine": (method := Noting())})
    first = frame(3, scenario, store=tmp_path)
    method.seen.add(1)
    computed.clear()
    with warnings.catch_warnings(action="error"):
        assert frame(3, scenario, store=tmp_path).equals(first)
    assert not computed


def test_a_new_volume_counts_as_empty(tmp_path):
    (tmp_path / "lost+found").mkdir()
    assert frame(10, store=tmp_path).equals(frame(10))


def test_of_two_first_runs_with_other_seeds_one_is_refused(tmp_path, monkeypatch):
    sync = os.fsync

    def let_the_other_in(descriptor):
        monkeypatch.setattr(os, "fsync", sync)
        frame(10, store=tmp_path, rng=2)

    monkeypatch.setattr(os, "fsync", let_the_other_in)
    with pytest.raises(ValueError, match="another seed: 2 there and 1 here"):
        frame(10, store=tmp_path, rng=1)


def test_a_store_works_on_a_file_system_without_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError("Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    assert frame(10, store=tmp_path).equals(frame(10))
