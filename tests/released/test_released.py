"""What a release returned, this one returns: to rounding, and perhaps with further fields."""

import math

import pytest

from tests.released.calls import CALLS, recorded, result_of

RECORDED = recorded()
# The one default that was changed on purpose. The recorded calls name the rule "occam", which keeps its results.
for name in ("select", "select_model", "nested_cv", "refit_rule", "SelectingRegressor", "SelectingClassifier"):
    assert RECORDED["signatures"][name]["rule"][1] == "'occam'"
    RECORDED["signatures"][name]["rule"][1] = "'robust'"


def mismatches(released, found, tolerance, path="result"):
    if isinstance(released, dict) and isinstance(found, dict):
        for name, item in released.items():
            yield from mismatches(item, found.get(name, "nothing"), tolerance, f"{path}[{name!r}]")
    elif isinstance(released, list) and isinstance(found, list) and len(released) == len(found):
        for position, pair in enumerate(zip(released, found, strict=True)):
            yield from mismatches(*pair, tolerance, f"{path}[{position}]")
    elif isinstance(released, float) and isinstance(found, float):
        least = 0 if "pvalue" in path else 1e-12  # a small p-value keeps its digits; other small numbers cancel
        both_nan = math.isnan(released) and math.isnan(found)
        if not (both_nan or math.isclose(released, found, rel_tol=tolerance, abs_tol=least)):
            yield f"{path} was {released}, and is {found}"
    elif type(released) is not type(found) or released != found:
        yield f"{path} was {released!r:.200}, and is {found!r:.200}"


@pytest.mark.parametrize("name", CALLS)
def test_a_released_call_keeps_its_result(name):
    tolerance = 1e-4 if name.startswith("networks") else 1e-8  # networks train in single precision
    assert not list(mismatches(RECORDED[name], result_of(name), tolerance))[:5]


def test_every_recorded_call_is_still_made():
    assert RECORDED.keys() == CALLS.keys()
