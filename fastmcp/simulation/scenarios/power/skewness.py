"""A study judges every method by the groups' means, but trimmed means and ranks can differ where those are equal."""

import numpy as np

from fastmcp._core import checks
from fastmcp.inference.hypotheses import all_pairs
from fastmcp.simulation.scenarios.draws.errors import ErrorDistribution
from fastmcp.simulation.scenarios.power.outcome import Setting

_NORMAL_SCORES = np.array([0.3, 0.8, 1.3, 1.9])


def warn_unless_equal_means_are_null(name: str, setting: Setting) -> None:
    """Equal means make such a test's hypothesis true if two groups have one distribution, or are both symmetric."""
    tables = setting.source.tables
    if tables.generator:  # its `means` state the truth
        return
    distributions = tables.distribution_of_each_group
    kinds = list(zip(distributions, tables.sds.tolist(), strict=True))
    first, second = (side[setting.signs == 0].tolist() for side in all_pairs(setting.source.k))
    unlike = {group for pair in zip(first, second, strict=True) if kinds[pair[0]] != kinds[pair[1]] for group in pair}
    if not all(map(_is_symmetric, {distributions[group] for group in unlike})):
        checks.warn(
            f"{name} does not test means, but the study judges it by them: skewed groups with one mean and different "
            "spreads or shapes differ in their trimmed means and ranks, and finding that counts as an error. To judge "
            "it by its own hypotheses, draw the tables with generator=, and state the truth in means"
        )


def _is_symmetric(errors: ErrorDistribution) -> bool:
    """False for a user's function, of which nothing is known."""
    if errors.sampler:
        return False
    return bool(np.allclose(errors.from_normal(_NORMAL_SCORES), -errors.from_normal(-_NORMAL_SCORES), atol=1e-6))
