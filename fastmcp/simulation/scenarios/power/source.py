"""How a power scenario's tables are drawn: as observations, or as their sufficient statistics first."""

import numpy as np

from fastmcp.simulation.scenarios.draws.errors import NORMAL
from fastmcp.simulation.scenarios.power.tables import Tables

DRAWS = "observations", "moments"


class Source:
    """What all the blocks of a scenario share. Its `centres` and `sds` are in `unit`, the largest true sd."""

    def __init__(self, tables: Tables, draw: str) -> None:
        self.tables = tables
        self.draws_moments = draw == "moments"
        self.in_kernel, self.sufficient = tables.in_kernel, tables.sufficient
        if self.draws_moments and tables.blocked:
            raise ValueError(
                "draw='moments' is for independent groups; in blocks, the groups' variances are not enough"
            )
        if self.draws_moments and not (self.in_kernel and tables.distribution.code == NORMAL.code):
            raise ValueError(
                "draw='moments' needs independent normal errors, since the means and variances of others have no known "
                "distribution"
            )
        self.k = len(tables.sizes)
        self.observations = int(tables.sizes.sum())
        self.df = tables.df
        self.blocks = int(tables.sizes[0]) if tables.blocked else 0
        self.unit = float(tables.sds.max())
        self.centres = (tables.means - tables.means[0]) / self.unit
        self.sds = tables.sds / self.unit
        self.error_sds = np.full(self.k, self.unit) if self.draws_moments else tables.sds  # moments bring their own
        self.design = tables.design

    @property
    def moments_come_first(self) -> bool:
        """Whether the means and the pooled variance need no observations."""
        return self.draws_moments or self.sufficient

    @property
    def seconds_each(self) -> float:
        """Roughly, for a replicate's means and pooled variance, apart from any code of the user's."""
        if self.moments_come_first:
            return 1e-8 + (1.2e-8 if self.draws_moments else 2e-9) * self.k
        return 1e-8 + (1e-9 if self.in_kernel else 8e-9) * self.observations

    def seconds_for_separate_means(self, trim: float | None) -> float:
        """Roughly, beyond `seconds_each`."""
        if trim is not None:
            return 5e-9 + 3e-9 * self.observations
        draws_observations = self.sufficient and not self.draws_moments
        return 5e-9 + 1e-9 * self.observations if draws_observations else 5e-9
