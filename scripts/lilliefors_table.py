"""Simulate the null distribution of Lilliefors' statistic. Takes about two minutes.

python scripts/lilliefors_table.py > fastmcp/comparison/lilliefors.csv
"""

import numpy as np
from scipy import special

SIZES = 4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 30, 50, 100, 300, 1000
PROBITS = np.linspace(-3.75, 3.75, 151)  # fine enough for the kinks at n = 4 and 5
SAMPLES, AT_ONCE = 2_000_000, 2000

rng = np.random.default_rng(1967)
print(f"# Quantiles of sqrt(n) D from {SAMPLES} normal samples. Rows: n. Columns: the probit of the level.")
print(",".join(["nan", *(f"{probit:g}" for probit in PROBITS)]))
for n in SIZES:
    distances = []
    for _ in range(SAMPLES // AT_ONCE):
        x = np.sort(rng.standard_normal((AT_ONCE, n)))
        fitted = special.ndtr((x - x.mean(1, keepdims=True)) / x.std(1, ddof=1, keepdims=True))
        distances.append(np.abs(fitted - (np.arange(n) + 0.5) / n).max(1) + 0.5 / n)
    quantiles = np.sqrt(n) * np.quantile(np.concatenate(distances), special.ndtr(PROBITS))
    print(",".join([str(n), *(f"{quantile:.5f}" for quantile in quantiles)]))
