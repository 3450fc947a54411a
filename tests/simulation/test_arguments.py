"""A study's frame tells its conditions apart, and an argument that does nothing is not passed over in silence."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import fastmcp as fm
from fastmcp.simulation.study_file import read_study
from tests.simulation.stored_scenarios import gaps_over, scaled_t, two_classes

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
POWER = fm.PowerScenario([0, 1], 5)
LINE = fm.SelectionScenario(truth=[0, 1], n=12, family=fm.Polynomial([1, 2]), cv=2)


@pytest.mark.parametrize(
    ("values", "column", "expected"),
    [
        ({"sd": [1, [1, 2]]}, "sd", [(1, 1), (1, 2)]),
        ({"n": [[4, 6], 5]}, "n", [(4, 6), (5, 5)]),
        ({"errors": [partial(scaled_t, df=df) for df in (5, 9)]}, "errors", ["scaled_t(df=5)", "scaled_t(df=9)"]),
        ({"methods": [gaps_over(1), gaps_over(2)]}, "threshold", [1, 2]),
        ({"family": [fm.MLP([1], restarts=1, max_iter=2, decay=decay) for decay in (0, 0.1)]}, "decay", [0, 0.1]),
        ({"family": [fm.RBF([2], width=width) for width in (1, 2)]}, "width", [1, 2]),
        ({"truth": [[0, 1], np.sin]}, "truth", ["(0.0, 1.0)", "sin"]),
        ({"truth": [lambda x: x, lambda x: -x]}, "truth in full", ["lambda x: x", "lambda x: -x"]),
        ({"rules": [fm.Occam(alpha=alpha) for alpha in (0.1, 0.2)]}, "alpha", [0.1, 0.2]),
        ({"true_choice": [1, 2]}, "true_choice", [1, 2]),
    ],
)
def test_columns_tell_conditions_apart_and_can_be_sorted(values, column, expected):
    base = POWER if values.keys() & {"sd", "n", "errors", "methods"} else LINE
    study = fm.simulate(fm.grid(base, **values), 2, rng=0)
    frame, conditions = study.to_frame(), list(study.conditions[0])[1:]
    assert frame[column].tolist() == expected
    assert frame.sort_values(conditions).groupby(conditions).ngroups == 2


def test_a_difference_needs_both_methods_in_one_scenario():
    with pytest.raises(ValueError, match="no scenario holds both"):
        fm.simulate(fm.grid(POWER, methods=["tukey", "holm"]), 10).difference("tukey", "holm")


@pytest.mark.parametrize("n", [5, 500])
@pytest.mark.parametrize(
    "sampler",
    [
        lambda rng, size: rng.chisquare(3, size),
        lambda rng, size: rng.exponential(size=size),
        lambda rng, size: rng.uniform(-1, 1, size),
        lambda rng, size: rng.standard_t(3, size),
        lambda rng, size: rng.standard_cauchy(size),
        lambda rng, size: rng.normal(0, 2, size),
    ],
)
def test_errors_that_are_not_standardised_give_a_warning(sampler, n):
    for make in partial(fm.PowerScenario, [0, 1]), partial(fm.SelectionScenario, truth=[1], family=fm.Polynomial([0])):
        with pytest.warns(UserWarning, match="mean 0 and variance 1"):
            make(n=2 * n, errors=sampler)


@pytest.mark.parametrize("n", [2, 20, 5000])
@pytest.mark.parametrize(
    "sampler",
    [
        partial(scaled_t, df=2.2),
        lambda rng, size: (rng.lognormal(0, 2, size) - np.exp(2)) / np.sqrt(np.exp(8) - np.exp(4)),
        lambda rng, size: rng.choice([-1, 1], size),
        lambda rng, size: (rng.normal(size=size) + 3 * rng.normal()) / np.sqrt(10),
        lambda rng, size: rng.exponential(size=size) - 1,
    ],
)
def test_standardised_errors_give_none(sampler, n, recwarn):
    fm.PowerScenario([0, 1], n, errors=sampler)
    assert not recwarn


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("effect", lambda: fm.ScreeningScenario(n=8, features=2, relevant=1, generator=two_classes, effect=5)),
        (
            "correlation",
            lambda: fm.ScreeningScenario(n=8, features=2, relevant=1, generator=two_classes, correlation=0.5),
        ),
        ("fdr", lambda: fm.ScreeningScenario(n=8, features=2, relevant=1, methods=[{"fwer": 0.1}], fdr=0.2)),
        ("block_sd", lambda: fm.PowerScenario([0, 1], 5, block_sd=3)),
        ("alpha", lambda: fm.PowerScenario([0, 1], 5, methods=[gaps_over(1)], alpha=0.01)),
    ],
)
def test_an_argument_without_effect_gives_a_warning(name, make):
    with pytest.warns(UserWarning, match=f"{name} has no effect"):
        make()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.sample_size(POWER, measure="fwer"), "fwer measures errors"),
        (lambda: fm.sample_size(LINE, measure="excess_risk"), "take one of correct"),
        (lambda: fm.grid(POWER, n=range(2, 10**10)), "past the limit"),
        (lambda: fm.grid(POWER, n=range(10**30)), "past the limit"),
        (lambda: fm.simulate(iter(lambda: POWER, None), 1), "past the limit"),
        (lambda: fm.PowerScenario(range(10**10), 5), "past the limit"),
        (lambda: fm.PowerScenario([1e17, 0, 0], 5), "rounding would swamp"),
        (lambda: fm.PowerScenario([-1e308, 1e308], 5), "rounding would swamp"),
        (lambda: fm.PowerScenario([1e17, 1e17], 5, methods=["dunn"]), "centre them"),
        (lambda: fm.compare(fm.Scores.from_table([[1, 2], [3, 4]]), nan_policy="bogus"), "unknown nan_policy"),
    ],
)
def test_what_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "lines",
    [
        'family = { name = "rbf", centres = [2, 3] }',
        'family = { name = "linear", features = [0, 1] }',
        'family = { name = "topfeatures", sizes = [1] }',
        'family = "polynomial"\ncv = 5',
    ],
)
def test_a_study_file_takes_every_family_and_a_number_of_folds(tmp_path, lines):
    (tmp_path / "study.toml").write_text(f'scenario = "selection"\n[fixed]\nn = 30\ntruth = [0, 1]\n{lines}')
    assert fm.simulate(read_study(tmp_path / "study.toml")[0], 2, rng=0).to_frame().failed_fits[0] == 0


@pytest.mark.parametrize(
    "make",
    [
        partial(fm.SelectionScenario, family=fm.Subsets(), rules="bic"),
        partial(fm.ScreeningScenario, features=2, relevant=1),
    ],
)
def test_a_generator_must_be_a_function_that_gives_x_and_y_without_masks(make):
    @fm.batched
    def masked(rng, count, n):
        X = rng.normal(size=(count, n, 2))
        return np.ma.masked_greater(X, 1), np.arange(n) % 2

    for generator, message in (0, "must be a function"), (lambda rng, n: None, "return X and y"), (masked, "NaN"):
        with pytest.raises(ValueError, match=message):
            make(generator=generator, n=30)


def test_a_correlation_with_other_labels_gives_a_warning():
    matrix = pd.DataFrame(np.eye(3), list("cba"), list("cba"))
    for means, sd in (pd.Series(0, list("abx")), 1), ([0, 0, 0], pd.Series([1, 2, 3], list("abc"))):
        with pytest.warns(UserWarning, match="and correlation have different labels"):
            fm.PowerScenario(means, 5, sd=sd, blocked=True, correlation=matrix)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (fm.PowerScenario, {"means": [0, 1], "n": 1e308}, "n must be between"),
        (fm.PowerScenario, {"means": [0, 1], "n": 5, "correlation": 1e308}, "correlation must be between"),
        (fm.SelectionScenario, {"truth": [0, 0, 1], "n": 30, "x_range": (0, 1e200)}, "result must be finite"),
        (
            fm.LinearScenario,
            {"formula": "y ~ a", "factors": {"a": 2}, "means": [0, 1], "n": 1e308},
            "n must be between",
        ),
        (fm.ScreeningScenario, {"n": 20, "features": 9, "relevant": 2, "generator": 5}, "generator must be a function"),
    ],
)
def test_absurd_values_are_refused_by_name_without_numpys_warnings(kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(**options, **({"family": fm.Polynomial([1, 2])} if kind is fm.SelectionScenario else {}))


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"means": [0, 0, 1e305], "sd": 1e305}, "means|sd"),
        ({"means": [0, 0, 1], "blocked": True, "block_sd": 1e301}, "block_sd"),
        ({"means": [0, 0, 1], "methods": [{"method": "t", "contrasts": {"a": [1e305, 0, -1e305]}}]}, "contrasts"),
        ({"means": [0, 0, 1], "thresholds": [-1e305, 0, 1]}, "thresholds"),
    ],
)
def test_huge_values_give_a_warning(options, name):
    with pytest.warns(UserWarning, match=f"({name}) is over 1e300"):
        fm.PowerScenario(n=8, **options)


def test_power_is_the_same_in_huge_units():
    with pytest.warns(UserWarning, match="over 1e300"):
        huge = fm.PowerScenario([0, 0, 1e305], 8, sd=1e305)
    found, expected = (fm.simulate(each, 20_000, rng=0).to_frame() for each in (huge, fm.PowerScenario([0, 0, 1], 8)))
    assert abs(found.per_pair[0] - expected.per_pair[0]) < 4 * np.hypot(found.per_pair_mcse, expected.per_pair_mcse)[0]
