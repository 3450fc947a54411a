"""How good a rule's choices are: the risk of the polynomial it picks, beside that of the rule "min".

python -m benchmarks.baselines.selection_suite occam
"""

import itertools
import sys

import numpy as np
from numpy.polynomial import legendre

import fastmcp as fm

DEGREES = range(1, 11)
TRUTHS = {
    "line": lambda u: 1.5 * u,
    "cubic": lambda u: np.polyval([0.4, -0.5, -0.25, 0], 2 * u + 1),
    "quintic": lambda u: legendre.legval(u, [0, 1, 0.5, 0.8, 0.3, 0.8]),
    "sine": lambda u: 1.4 * np.sin(5 * u),
    "runge": lambda u: 3.5 / (1 + 25 * u * u),
    "exponential": lambda u: 0.6 * np.exp(2 * u),
    "step": lambda u: 2.0 * (u > 0.2),
}
INPUTS = {"uniform": lambda rng, n: rng.uniform(-1, 1, n), "skewed": lambda rng, n: 2 * rng.beta(2, 4, n) - 1}


def against_min(choose, truths=TRUTHS, inputs=INPUTS, sizes=(40, 160, 640), sds=(0.3, 1.0), replicates=150, seed=0):
    """For each setting, the geometric mean of the choices' ratio of excess risks. `choose(scores)` gives a degree."""
    rng, ratios = np.random.default_rng(seed), {}
    for truth, spread, n, sd in itertools.product(truths, inputs, sizes, sds):
        f, draw, logs = truths[truth], inputs[spread], []
        fresh = draw(rng, 1500)
        for _ in range(replicates):
            x = draw(rng, n)
            y = f(x) + sd * rng.normal(size=n)
            scores = fm.evaluate(fm.Polynomial(DEGREES), x, y, rng=rng, n_jobs=1)
            degrees = choose(scores), DEGREES[scores.means.argmin()]
            ours, plain = (np.mean((fm.polyfit(x, y, degree).predict(fresh) - f(fresh)) ** 2) for degree in degrees)
            logs.append(np.log(ours / plain))
        ratios[truth, spread, n, sd] = np.exp(np.mean(logs))
    return ratios


if __name__ == "__main__":
    ratios = against_min(lambda scores: fm.select(scores, sys.argv[1]).choice)
    worst = max(ratios, key=ratios.get)
    print(f"{np.exp(np.log([*ratios.values()]).mean()):.3f} of min's risk; worst {ratios[worst]:.2f}, at {worst}")
