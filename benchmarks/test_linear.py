import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fastmcp as fm

LOOPED = 20  # responses that the peer fits in a round


@pytest.mark.parametrize(
    ("responses", "levels", "rows", "cov", "target"),
    [
        (20_000, (2, 3), 60, "classical", 1000),
        (20_000, (2, 3), 60, "HC3", None),
        (2000, (4, 6), 600, "classical", None),
        (1, (2, 3), 60, "classical", None),
    ],
)
def test_tukey_for_each_response(race, responses, levels, rows, cov, target):
    cells = itertools.cycle(itertools.product(*(list("uvwxyz"[:count]) for count in levels)))
    frame = pd.DataFrame(itertools.islice(cells, rows), columns=["a", "b"])
    y = np.random.default_rng(0).normal(size=(max(responses, LOOPED), rows))

    def ours():
        model = fm.linear_model("y ~ a * b", frame, y=y[:responses], cov=cov)
        return fm.compare(fm.marginal_means(model, "b"), "tukey", n_jobs=1).pvalue

    def loop():
        for own in y[:LOOPED]:
            fit = smf.ols("y ~ a * b", frame.assign(y=own)).fit(cov_type="HC3" if cov == "HC3" else "nonrobust")
            fit.t_test_pairwise("b")

    each = f"each of {responses:,} responses" if responses > 1 else "one response"
    job = f"Tukey's p-values for {each} on a {levels[0]} x {levels[1]} design of {rows} rows"
    if cov == "HC3":
        job += ", HC3"
    record = race(job, ours, "statsmodels ols, t_test_pairwise", loop, target=target, units=(responses, LOOPED))
    record["note"] = "per response; the peer has only the Holm-Šidák adjustment and its like"
