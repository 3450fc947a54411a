"""A new procedure against built-in ones, under skewed and unequal errors.

Games and Howell's test allows for unequal variances, but errs too often when a small, variable group is also skewed.
The candidate corrects each pair's statistic for skewness by the transformation of Hall (1992), "On the removal of
skewness by transformation", JRSS B 54. The study rules it out: samples this small give so poor an
estimate of the skewness that the corrected test errs more often still.

    python examples/new_procedure.py

writes new_procedure.png and new_procedure.md to the current folder.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import fastmcp as fm


@fm.batched
def hall(tables):
    """A p-value for each replicate and pair."""
    n, k = tables.sizes, len(tables.sizes)
    first, second = np.triu_indices(k, 1)
    deviations = [group - group.mean(axis=1, keepdims=True) for group in tables.groups]
    third = np.column_stack([(each * each * each).sum(axis=1) for each in deviations]) / (n * (n - 1) * (n - 2))
    squared_errors = tables.variances / n
    variance = squared_errors[:, first] + squared_errors[:, second]
    t = (tables.means[:, first] - tables.means[:, second]) / np.sqrt(variance)
    skewness = (third[:, first] - third[:, second]) / variance**1.5
    corrected = t + skewness * (t * t / 3 + 1 / 6) + skewness**2 * t**3 / 27
    terms = squared_errors**2 / (n - 1)
    df = variance**2 / (terms[:, first] + terms[:, second])
    return fm.studentized_range.sf(np.sqrt(2) * np.abs(corrected), k, df, n_jobs=1)


def main(replicates=10_000, folder=Path()):
    base = fm.PowerScenario(
        means=[0, 0, 0, 1],
        n=[10, 15, 20, 25],
        methods=["tukey", "games-howell", "dunn", hall],
        measures=["fwer", "per_pair"],
    )
    scenarios = fm.grid(
        base,
        errors={"normal": "normal", "gamma": stats.gamma(2), "g-and-h": {"distribution": "g-and-h", "g": 1}},
        sd={"equal": 1, "large in small groups": [2.5, 1.5, 1, 1], "large in large groups": [1, 1, 1.5, 2.5]},
        effect=[0, 0.5, 1, 1.5, 2],
    )
    study = fm.simulate(scenarios, replicates, rng=0)

    # A scenario's draws depend on its conditions alone, so these are the first study's.
    nulls = [scenario for scenario in scenarios if not any(scenario.means)]
    table = fm.simulate(nulls, replicates, rng=0).table("fwer")
    (folder / "new_procedure.md").write_text(table.to_markdown(), encoding="utf-8")

    figure = study.plot(measure="per_pair", x="effect", row="errors", col="sd")
    figure.savefig(folder / "new_procedure.png", dpi=150)
    plt.close(figure)
    print(table)
    return study


if __name__ == "__main__":
    main()
