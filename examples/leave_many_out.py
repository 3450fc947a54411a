"""Leave-one-out against leaving many out, after Shao (1993), "Linear model selection by cross-validation", JASA 88.

Leave-one-out keeps a needless column about one time in six, however large the sample. Testing on most of the rows
cures that. Shao used 40 rows of real data, which are not ours to copy. The design here is drawn instead: it has the
same size, and four skewed, strongly correlated columns. So the pattern is his, and the figures are not.

    python examples/leave_many_out.py

writes leave_many_out.png and leave_many_out.md to the current folder.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import fastmcp as fm

ROWS, TEST_ROWS = 40, 25
TRUTHS = {"x4": [0, 0, 4, 0], "x4 x5": [0, 0, 4, 8], "x2 x4 x5": [9, 0, 4, 8], "all four": [9, 6, 4, 8]}


def draw_design():
    """Four lognormal columns, x2 to x5, that share a factor. The models' intercept is Shao's x1."""
    rng = np.random.default_rng(1993)
    logarithms = np.sqrt(0.85) * rng.normal(size=(ROWS, 1)) + np.sqrt(0.15) * rng.normal(size=(ROWS, 4))
    return np.exp(0.8 * logarithms) * [0.3, 0.5, 0.8, 0.25]


def main(replicates=20_000, folder=Path()):
    base = fm.SelectionScenario(design=draw_design(), coefficients=TRUTHS["x4"], family=fm.Subsets(), loss="mse")
    designs = {
        "leave one out": (fm.LeaveOneOut(), "min"),
        f"leave {TEST_ROWS} out": (fm.Holdout(TEST_ROWS, repeats=2 * ROWS), "min"),
        "AIC": (None, "aic"),
        "BIC": (None, "bic"),
    }
    scenarios = [
        scenario
        for name, (cv, rule) in designs.items()
        for scenario in fm.grid(base, coefficients=TRUTHS, cv=[cv], rules=[{name: rule}])
    ]
    study = fm.simulate(scenarios, replicates, rng=0)  # the same coefficients give each of them the same data

    frame = study.to_frame()
    measures = ["correct", "under", "over", "excess_risk"]
    table = frame.set_index(["coefficients", "rule"]).loc[list(TRUTHS), measures].reset_index()
    table = table.rename(columns={"coefficients": "true columns"}).to_markdown(index=False, floatfmt=".3f")
    note = f"{replicates:,} replicates; no proportion has a Monte Carlo error above {0.5 / replicates**0.5:.4f}."
    (folder / "leave_many_out.md").write_text(f"{table}\n\n{note}\n", encoding="utf-8")

    figure, panels = plt.subplots(1, len(TRUTHS), sharey=True, figsize=(11, 3), layout="constrained")
    for panel, truth in zip(panels, TRUTHS, strict=True):
        own = frame[frame.coefficients == truth].set_index("rule")[measures[:3]]
        own.plot.barh(ax=panel, stacked=True, legend=False, title=f"true: {truth}", xlim=(0, 1), ylabel="")
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(folder / "leave_many_out.png", dpi=150)
    plt.close(figure)
    print(table, note, sep="\n\n")
    return study


if __name__ == "__main__":
    main()
