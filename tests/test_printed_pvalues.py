"""A printed table shows a p-value that underflowed as a bound, as the sentences do. Frames keep the number."""

import numpy as np
import pandas as pd
import pytest

import fastmcp as fm

GROUPS = np.random.default_rng(0).normal([[0], [1e4], [2e4]], size=(3, 100))
FRAME = pd.DataFrame({"y": GROUPS.ravel(), "dose": np.repeat(list("abc"), 100)})
RESULTS = {
    "pairs": lambda: fm.compare(GROUPS),
    "omnibus": lambda: fm.anova(GROUPS),
    "contrasts": lambda: fm.contrasts(GROUPS, [[1, -1, 0]]),
    "coefficients": lambda: fm.linear_model("y ~ dose", FRAME),
    "terms": lambda: fm.linear_model("y ~ dose", FRAME).anova(),
    "features": lambda: fm.screen(FRAME[["y"]], FRAME.dose),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_an_underflow_is_printed_as_a_bound(kind):
    result = RESULTS[kind]()
    assert "  < 1e-300" in repr(result)
    assert ">&lt; 1e-300<" in result._repr_html_()
    assert result.to_frame().pvalue.min() == 0


def test_the_decisions_of_waller_and_duncan_stay_0_and_1():
    result = fm.compare([[1, 2, 3], [1, 2, 4], [11, 12, 13]], "waller-duncan")
    assert [line.split()[-2:] for line in repr(result).splitlines()[-3:]] == [["1", "no"], ["0", "yes"], ["0", "yes"]]
