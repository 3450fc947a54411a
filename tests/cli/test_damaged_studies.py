"""Study files are typed by hand. Whatever is wrong with one, the command gives a result or one clear line."""

import copy
import json
import math
import random
import re
from pathlib import Path

import pytest

STUDIES = [
    {
        "scenario": "power",
        "fixed": {"means": [0, 0, 1], "methods": ["tukey", {"method": "t", "adjust": "holm"}], "alpha": 0.05},
        "vary": {"n": [5], "sd": {"unequal": [1, 2, 1]}, "errors": [{"distribution": "t", "df": 5}], "effect": [1]},
    },
    {
        "scenario": "linear",
        "fixed": {
            "formula": "gain ~ diet + age",
            "factors": {"diet": ["sham", "high"]},
            "means": [0, 1],
            "slopes": {"age": 0.5},
            "methods": ["diet", {"method": "holm", "group": "diet"}],
        },
        "vary": {"n": [6]},
    },
    {
        "scenario": "selection",
        "fixed": {
            "truth": [0, 1],
            "x_range": [-1, 3],
            "true_choice": 1,
            "family": {"name": "polynomial", "degrees": [1, 2]},
            "cv": {"folds": 2, "repeats": 3},
            "rules": ["min", {"name": "occam", "alpha": 0.1}],
        },
        "vary": {"n": [20]},
    },
    {
        "scenario": "model-comparison",
        "fixed": {"truth": [0, 1], "family": {"name": "polynomial", "degrees": [1, 2]}, "cv": 3, "equal": True},
        "vary": {"n": [20], "methods": [["corrected-t"]]},
    },
    {
        "scenario": "screening",
        "fixed": {"features": 8, "relevant": 2, "methods": {"a": "t", "b": {"index": "anova", "fwer": 0.1}}},
        "vary": {"n": [12], "correlation": [0.2]},
    },
]
SETTINGS = {"version": 1, "seed": 1, "replicates": 4}
NUMBERS = [0, -1, 1, 2, 0.5, 10**15, 10**30, 10**400, 1e308, 1e-320, math.inf, math.nan]
VALUES = [*NUMBERS, True, "", "x", "3", "a\nb", [], [[]], [1], [[1, 2], 3], ["x"], [{}], {}, {"x": 1}, {"name": 1}]
KEYS = [
    *["x", "seed", "scenario", "self", "n", "sd", "errors", "generator", "correlation", "thresholds", "blocked"],
    *["measures", "design", "coefficients", "loss", "task", "test_size", "name", "method", "control", "target_mcse"],
]
PYTHONS_OWN_WORDS = re.compile(r"__\w+__|object (is|has|of|cannot)|operand|unhashable|not supported between")


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return str(value) if isinstance(value, float) else json.dumps(value)


def text_of(study):
    return "".join(f"{key} = {as_toml(value)}\n" for key, value in study.items())


def places_in(container):
    for key in container if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from places_in(container[key])


def damaged(study, rng):
    """One value is lost, replaced or put into a list, or gets a stray neighbour."""
    study = copy.deepcopy(SETTINGS | study)
    container, key = rng.choice(list(places_in(study)))
    match rng.choice(["lose", "wrap", "add", "add", "replace", "replace", "replace"]):
        case "lose":
            del container[key]
        case "wrap":
            container[key] = [container[key]]
        case "add" if isinstance(container, dict):
            container[rng.choice(KEYS)] = rng.choice(VALUES)
        case _:
            container[key] = rng.choice(VALUES)
    return study


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study["scenario"])
def test_a_damaged_study_gives_a_result_or_one_line(fastmcp, study):
    Path("study.toml").write_text(text_of(SETTINGS | study))
    assert fastmcp("simulate", "study.toml", "--json").json["estimates"]
    rng = random.Random(0)
    for _ in range(100):
        text = text_of(damaged(study, rng))
        Path("study.toml").write_text(text)
        outcome = fastmcp("simulate", "study.toml", "--json")
        if outcome.status:
            assert not PYTHONS_OWN_WORDS.search(outcome.error), text
        else:
            assert outcome.json["estimates"], text


POWER = 'scenario = "power"\nreplicates = 4\n[fixed]\nmeans = [0, 1]\n'
SELECTION = 'scenario = "selection"\nreplicates = 4\n[fixed]\ntruth = [0, 1]\nn = 20\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (POWER, "needs a value for n"),
        (POWER + "N = 5", "no argument 'N'; its arguments are means, n, sd"),
        (POWER + "n = 5\nseed = 1", "must be above [fixed] and [vary]"),
        (POWER + "[vary]\nn = [5]\nseed = 1", "must be above [fixed] and [vary]"),
        (POWER + "[vary]\nn = []", "no values of n"),
        (POWER + 'n = 5\nblocked = "false"', "true or false, without quotes"),
        (POWER + 'n = 5\ngenerator = "mine"', "takes a Python function"),
        (POWER + "n =\xa05\n", r"'n =\xa05'"),
        ('version = "1"\n' + POWER, "without quotes"),
        (SELECTION + "family = { degrees = [1, 2] }", "needs a name"),
        (SELECTION + 'family = { name = "polynomial", degree = 2 }', "its arguments are degrees"),
        (SELECTION + 'family = "linear"', "needs a value for features"),
    ],
)
def test_a_common_slip_is_named(fastmcp, text, cause):
    Path("study.toml").write_text(text, encoding="utf-8")
    assert cause in fastmcp("simulate", "study.toml").error
