"""Run the studies of docs/findings.md, and rewrite all its tables but that of the risks.

python scripts/findings.py
"""

from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

import fastmcp as fm

PAGE = Path(__file__).resolve().parents[1] / "docs" / "findings.md"
STEPWISE = ["snk", "tukey-b", "regwq", "regwf", "hayter", "shaffer", "holm"]
SINGLE_STEP = ["tukey", "gt2", "gabriel", "sidak", "bonferroni", "scheffe"]
POOLED = ["t", "lsd", "duncan", "waller-duncan", *STEPWISE, *SINGLE_STEP]
SEPARATE = ["games-howell", "dunnett-t3", "tamhane", "dunnett-c", "welch", "welch, max-t", "yuen", "yuen, max-t"]
RANKS = ["dunn", "nemenyi", "conover", "wilcoxon", "steel-dwass"]
WITH_ONE_GROUP = ["dunnett", "dunnett-stepdown", "williams", "steel", "mcb"]
WITH_OPTIONS = {
    "shaffer": {"method": "t", "adjust": "shaffer"},
    "welch, max-t": {"method": "welch", "adjust": "max-t-stepdown", "resamples": 999},
    "yuen, max-t": {"method": "yuen", "adjust": "max-t-stepdown", "resamples": 999},
}
METHODS = {name: WITH_OPTIONS.get(name, name) for name in POOLED + SEPARATE + RANKS + WITH_ONE_GROUP}
RULES = ["robust", "occam", "galindo", "min", "one-se", "a-priori", "noninferior"]
GROUPS = 3, 6, 10, 20
REPLICATES = 40_000


def percents(designs, measure):
    """A row for each method and a column for each design. All methods see the same draws."""
    columns = {}
    for name, design in designs.items():
        scenario = fm.PowerScenario(**{"n": 12} | design, methods=METHODS)
        study = fm.simulate(scenario, REPLICATES, rng=0, n_jobs=-1)
        columns[name] = 100 * study.to_frame().set_index("method")[measure]
    return pd.DataFrame(columns)


def halves(k, first, second):
    """A value for each of k groups. If k is odd, the first half is the larger."""
    return np.where(np.arange(k) < (k + 1) // 2, first, second)


def procedures():
    equal = {f"equal, k = {k}": {"means": np.zeros(k)} for k in GROUPS}
    pairs = {f"pairs, k = {k}": {"means": 10.0 * (np.arange(k) // 2)} for k in GROUPS}
    shifted = {f"k = {k}": {"means": halves(k, 0, 1.5)} for k in GROUPS}
    troubles = {
        "spread": lambda k: {"sd": halves(k, 1, 3)},
        "small and spread": lambda k: {"sd": halves(k, 1, 3), "n": halves(k, 18, 6)},
        "skewed": lambda k: {"errors": "lognormal"},
    }

    def troubled(shift):
        designs = [(name, k, extra(k)) for name, extra in troubles.items() for k in (3, 20)]
        return {f"{name}, k = {k}": {"means": halves(k, 0, shift)} | extra for name, k, extra in designs}

    return {
        "error rates": percents(equal | pairs, "fwer"),
        "power": percents(shifted, "per_pair"),
        "troubled error rates": percents(troubled(0), "fwer"),
        "troubled power": percents(troubled(1.5), "per_pair"),
    }


def rules():
    cubic = {"truth": [0, -0.25, -0.5, 0.4], "x_range": (-1, 3), "true_choice": 3, "family": fm.Polynomial()}
    scenarios = fm.grid(fm.SelectionScenario(**cubic, n=40, rules=RULES), n=[40, 160], sd=[0.1, 0.3, 1, 2])
    frame = fm.simulate(scenarios, REPLICATES, rng=0).to_frame()
    frame["n, sd"] = [f"{n}, {sd:g}" for n, sd in zip(frame.n, frame.sd, strict=True)]
    table = frame.pivot_table(["correct", "under"], "n, sd", "rule", sort=False)
    return {"correct": 100 * table["correct"], "under": 100 * table["under"]}


def replace_table(name, table):
    """Put a Markdown table between the page's comments for it."""
    start, end = f"<!-- {name} -->", "<!-- end -->"
    before, rest = PAGE.read_text("utf-8").split(start)
    PAGE.write_text(f"{before}{start}\n\n{table}\n\n{rest[rest.index(end) :]}", "utf-8")


if __name__ == "__main__":
    for name, table in (procedures() | rules()).items():
        replace_table(name, tabulate(table, "keys", "github", floatfmt=".1f"))
