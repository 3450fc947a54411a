"""Writes confidence_sets.json: some losses, and the p-values that the arch package gives them."""

import json
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

RESAMPLES = 200_000

if __name__ == "__main__":  # pytest imports every module here, and arch may be absent
    import arch
    from arch.bootstrap import MCS

    rng = np.random.default_rng(0)
    errors = lfilter([1], [1, -0.6], rng.normal(size=(120, 6)) + rng.normal(size=(120, 1)), axis=0)
    losses = np.abs(errors * [1.0, 1.05, 1.1, 1.15, 1.2, 1.3]).round(3)
    cases = []
    for statistic, method in ("range", "R"), ("max", "max"):
        for bootstrap, block_size in ("circular", 1), ("circular", 7), ("stationary", 7):
            result = MCS(losses, 0.1, RESAMPLES, block_size, method, bootstrap, seed=0)
            result.compute()
            options = {"statistic": statistic, "bootstrap": bootstrap, "block_size": block_size}
            cases.append({"options": options, "pvalues": result.pvalues["Pvalue"].sort_index().tolist()})
    record = {"arch": arch.__version__, "resamples": RESAMPLES, "losses": losses.tolist(), "cases": cases}
    Path(__file__).with_suffix(".json").write_text(json.dumps(record) + "\n")
