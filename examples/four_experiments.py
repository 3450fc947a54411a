"""The four experiments of Galindo, Pizarro-Junquera and Guerrero, each repeated on many data sets.

The paper chooses the degree of a noisy cubic from 160 and from 40 points, and the hidden units of a classifier from
420 and from 60, once each. Its data are not given. The noise here, with sd 0.28, fits its first table, and the two
classes are a blob inside a ring, in its proportions. So its choices for the networks need not be the usual ones here.

    python examples/four_experiments.py

writes four_experiments.png and four_experiments.md to the current folder.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fastmcp as fm

RULES = ["galindo", "occam", "min"]
PAPERS_CHOICES = {"cubic, n = 160": 3, "cubic, n = 40": 3, "two classes, n = 420": 4, "two classes, n = 60": 5}


def blob_in_ring(rng, n):
    in_ring = np.arange(n) < 2 * n // 3
    radius = rng.normal(np.where(in_ring, 1.6, 0.0), np.where(in_ring, 0.5, 0.7))
    angle = rng.uniform(0, 2 * np.pi, n)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), in_ring


def main(curves=20_000, networks=12, folder=Path(), units=range(1, 11)):
    """A data set of two classes trains 6,000 networks, so there are far fewer of those."""
    cubic = fm.SelectionScenario(
        truth=[0, -0.25, -0.5, 0.4], x_range=(-1, 3), sd=0.28, n=160, family=fm.Polynomial(), rules=RULES
    )
    classes = fm.SelectionScenario(generator=blob_in_ring, n=420, family=fm.MLP(units), rules=RULES)
    studies = [
        fm.simulate(fm.grid(cubic, n=[160, 40]), curves, rng=0),
        fm.simulate(fm.grid(classes, n=[420, 60]), networks, rng=0),
    ]
    experiments = [(study, scenario) for study in studies for scenario in range(2)]

    figure, panels = plt.subplots(2, 2, figsize=(10, 6), layout="constrained")
    rows = []
    for (name, papers), (study, scenario), panel in zip(PAPERS_CHOICES.items(), experiments, panels.flat, strict=True):
        rates = study.breakdown().query(f"scenario == {scenario}").pivot(index="choice", columns="rule", values="rate")
        rates[RULES].plot.bar(ax=panel, rot=0, title=f"{name}: the paper chose {papers}", ylabel="proportion chosen")
        panel.set_xlabel(study.scenarios[scenario].family.complexity)
        for result in study.to_frame().query(f"scenario == {scenario}").itertuples():
            own = rates[result.rule]
            rows.append(
                (name, result.replicates, result.rule, own.idxmax(), own.get(papers, 0), result.excess_risk_q50)
            )
    figure.savefig(folder / "four_experiments.png", dpi=150)
    plt.close(figure)

    headings = ["experiment", "data sets", "rule", "commonest choice", "proportion as in the paper", "median risk"]
    table = pd.DataFrame(rows, columns=headings).to_markdown(index=False, floatfmt=".3g")
    note = "The risk is the mean squared distance from the cubic, or the error rate on fresh points."
    (folder / "four_experiments.md").write_text(f"{table}\n\n{note}\n", encoding="utf-8")
    print(table, note, sep="\n\n")
    return studies


if __name__ == "__main__":
    main()
