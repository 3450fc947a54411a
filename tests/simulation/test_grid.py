import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from scipy import stats

import fastmcp as fm
from fastmcp import extend
from fastmcp.simulation.study_file import read_study

BASE = fm.PowerScenario([0, 0, 1], 8)


@dataclass(frozen=True, slots=True)
class Shifted(extend.Scenario):
    measures = ("positive",)
    rows = ("mean",)

    n: int = 4
    shift: Any = 0.5
    options: Any = None

    def replay(self, key, replicate):
        return self.rng(key, replicate).normal(self.shift, (self.options or {}).get("sd", 1), self.n)

    def run(self, key, replicates):
        return extend.Tally.of([[[self.replay(key, replicate).mean() > 0]] for replicate in replicates])


def shown(scenarios, *names):
    return [tuple(each.get(name) for name in names) for each in fm.simulate(scenarios, 2, rng=0).conditions]


def test_labels_stand_in_the_frame_and_change_no_result():
    errors, sd = {"skewed": stats.gamma(2), "normal": "normal"}, {"unequal": [1, 2, 3], "equal": 1}
    labelled = fm.simulate(fm.grid(BASE, errors=errors, sd=sd), 200, rng=0).to_frame()
    plain = fm.simulate(fm.grid(BASE, errors=list(errors.values()), sd=list(sd.values())), 200, rng=0).to_frame()
    assert labelled[["errors", "sd"]].to_numpy().tolist() == [[a, b] for a in errors for b in sd]
    assert labelled.drop(columns=["errors", "sd"]).equals(plain.drop(columns=["errors", "sd"]))


def test_a_mapping_that_is_one_value_stays_one():
    methods = {"a": "tukey", "b": "t"}
    for start, rest in (BASE, {}), (fm.PowerScenario, {"means": [[0, 1]], "n": 5}):
        one, two = fm.grid(start, errors={"law": "t", "df": 3}, methods=methods, sd={"a": 1, "b": 2}, **rest)
        assert (one.rows, two.conditions()["errors"]) == (("a", "b"), "t(df=3)")
    assert fm.grid(Shifted, options={"sd": 2, "other": 3}) == [Shifted(options={"sd": 2, "other": 3})]
    sets = fm.grid(BASE, methods={"few": ["t"], "more": ["t", "snk"]}, blocked={"no": False})
    assert shown(sets, "methods", "blocked") == [("few", "no"), ("more", "no")]


def test_an_effect_scales_the_pattern():
    scaled = fm.grid(BASE, effect=[0, -0.5])
    assert scaled == fm.grid(BASE, means=[[0, 0, 0], [0, 0, -0.5]])
    assert shown(fm.grid(scaled[0], effect={"large": 2}), "effect", "means") == [("large", (0, 0, 2))]
    assert shown(fm.grid(scaled[1], means=[[0, 3]]), "effect") == [(None,)]
    patterns = {"one": [0, 0, 1], "spread": np.array([0, 0.5, 1])}
    assert shown(fm.grid(BASE, means=patterns, effect=0), "means", "pattern") == [("one", None), ("spread", None)]
    assert shown(fm.grid(BASE, means=list(patterns.values()), effect=0), "pattern") == [((0, 0, 1),), ((0, 0.5, 1),)]
    screening = fm.grid(fm.ScreeningScenario(n=10, features=3, relevant=1), effect={"weak": 0.2}, fdr={"lax": 0.2})
    assert screening[0].effect == 0.2
    assert shown(screening, "effect", "fdr_label") == [("weak", "lax")]


@pytest.mark.parametrize(
    ("scenario", "name", "measure"), [(BASE, "sd", "per_pair"), (Shifted(), "shift", "positive")], ids=["ours", "own"]
)
def test_labels_last_until_their_argument_changes(scenario, name, measure):
    (first,) = fm.grid(scenario, **{name: {"half": 0.5}}, n={"few": 4})
    (second,) = pickle.loads(pickle.dumps(fm.grid(first, n=6)))
    assert shown([first], name, "n") + shown([second], name, "n") == [("half", "few"), ("half", 6)]
    assert shown([scenario], name) != [("half",)]
    found = fm.sample_size(first, 0.9, measure=measure, replicates=100, rng=0)
    assert {each[name] for each in found.study.conditions} == {"half"}
    assert found.n in [each["n"] for each in found.study.conditions]


def test_one_label_for_two_values_hides_nothing():
    scenarios = [fm.grid(BASE, sd={"wide": sd})[0] for sd in (2, 3)]
    assert shown(scenarios, "sd", "sd in full") == [("wide", 2), ("wide", 3)]


def test_a_study_file_takes_labels_and_effects(tmp_path):
    path, head = tmp_path / "study.toml", 'scenario = "power"\n[fixed]\nmeans = [0, 1]\nn = 5\n[vary]\n'
    path.write_text(head + 'errors.skewed = { distribution = "g-and-h", g = 0.5 }\nmethods = { a = "t" }\neffect = [2]')
    assert shown(read_study(path)[0], "errors", "methods", "means") == [("skewed", "a", (0, 2))]
    path.write_text(head + 'errors = { distribution = "t" }')
    with pytest.raises(ValueError, match="must be a list of values or a table from labels"):
        read_study(path)


@pytest.mark.parametrize(
    ("scenario", "values", "message"),
    [
        (BASE, {"sd": {"fine": 1, "bad": -1}}, r"scenario 1 of the grid \(sd='bad'\): sd must be positive"),
        (BASE, {"errors": {"distribution": "t", "df": -1}}, "0.25 < df"),
        (BASE, {"sd": {(1, 2): 1}}, "text or numbers"),
        (BASE, {"effect": ["large"]}, "finite number"),
        (Shifted(), {"effect": [1]}, "scales the argument means"),
        (BASE, {"effect": [1], "generator": print}, "what a generator draws"),
    ],
)
def test_a_bad_grid_is_refused(scenario, values, message):
    with pytest.raises(ValueError, match=message):
        fm.grid(scenario, **values)


def test_an_axis_without_effect_gives_a_warning():
    with pytest.warns(UserWarning, match="all equal"):
        fm.grid(BASE, means=[[0, 0]], effect=[1, 2])
    with pytest.warns(UserWarning, match="one generator"):
        fm.grid(BASE, means=[[0, 0], [0, 1]], generator=print)


def test_an_array_without_axes_is_one_value():
    assert [each.n for each in fm.grid(BASE, n=np.array(5))] == [5]


@pytest.mark.parametrize("function", [fm.grid, fm.sample_size])
def test_a_grid_is_refused_where_one_scenario_is_wanted(function):
    with pytest.raises(ValueError, match="one scenario"):
        function(fm.grid(BASE, n=[5, 6]))
