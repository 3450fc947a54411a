"""The critical t of Waller and Duncan's (1969) Bayes rule, as a function of the F statistic on q and f df.

With w in (0, 1) the share of error in the variance of the observed means, the posterior has the weight
    sqrt(1 - w) w^(q/2 - 1) (1 + q F w / f)^(-(f + q - 1) / 2),
and given w, a pair's t counts as b t, where b^2 = (f + q) (1 - w) / (f + q F w). Let L(z) be the mean excess over z of
Student's t on f + q df. Declaring a difference has the smaller risk from the t where (k_ratio - 1) E[L(b t)] = E[b] t.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from fastmcp._core.checks import Floats
from fastmcp._core.interrupts import check_stop
from fastmcp.kernels.distributions import panels

_MOST_DF = 1e15
_NEGLIGIBLE = 32.0  # the log of a ratio of weights


@dataclass(frozen=True)
class WallerDuncanRule:
    k_ratio: float
    df_between: int
    df_within: float

    def critical(self, f: Floats) -> Floats:
        """The critical t for a flat array of F. It is interpolated in panels, each solved when it is first needed."""
        places = np.minimum(np.arcsinh(self._stretch * (np.minimum(f, 1e300) - 1)) + self._origin, panels.END)
        places = np.maximum(places, 0.0)
        table = np.zeros((panels.COUNT, panels.TERMS))
        for panel in range(panels.index_of(places.min()), panels.index_of(places.max()) + 1):
            table[panel] = _polynomial(self, panel)
        return np.exp(panels.evaluate_array(table, places))

    @property
    def _stretch(self) -> float:
        """The factor on F - 1 in the panels' scale. The critical t bends within about one sd of F around F = 1."""
        return math.sqrt(self.df_between / 2)

    @property
    def _origin(self) -> float:
        return math.asinh(self._stretch)

    def _posterior(self, f: Floats) -> tuple[Floats, Floats]:
        """The weights and the values of b for a trapezoid sum over the logit of w, with a row for each F."""
        q, df = self.df_between, min(self.df_within, _MOST_DF)
        lowest = -math.log1p(f.max()) - 3 - 2 * _NEGLIGIBLE / q
        logits = np.arange(lowest, math.log(q) + _NEGLIGIBLE, 1 / math.sqrt(8 + q))
        log_share, log_rest = special.log_expit(logits), special.log_expit(-logits)
        log_spread = np.log1p(q / df * f[:, None] * np.exp(log_share))
        logs = q / 2 * log_share + 1.5 * log_rest - (df + q - 1) / 2 * log_spread
        logs -= logs.max(axis=1, keepdims=True)
        kept = logs.max(axis=0) > -_NEGLIGIBLE - math.log(self.k_ratio)
        return np.exp(logs[:, kept]), np.exp((math.log1p(q / df) + log_rest - log_spread)[:, kept] / 2)

    def _solved(self, f: Floats) -> Floats:
        """The critical t at each F, by Newton's method.

        It works on the log of the ratio of the equation's two sides against log t, which is concave and falls.
        """
        weights, b = self._posterior(f)
        df = min(self.df_within, _MOST_DF) + self.df_between
        peak = math.exp(-special.betaln(df / 2, 0.5)) * math.sqrt(df) / (df - 1)
        mean_b = (weights * b).sum(axis=1)
        t = weights.sum(axis=1) / mean_b * min(2.0, self.k_ratio - 1)
        for _ in range(100):
            z = b * t[:, None]
            beyond = (weights * z * special.stdtr(df, -z)).sum(axis=1)
            loss = (weights * peak * np.exp(-(df - 1) / 2 * np.log1p(z * z / df))).sum(axis=1) - beyond
            move = np.log((self.k_ratio - 1) * loss / (mean_b * t)) / (1 + beyond / loss)
            t = t * np.exp(np.minimum(move, 1.0))
            if np.abs(move).max() < 1e-6:  # what the step leaves is of the order of its square
                break
        return np.asarray(t)


@functools.lru_cache(maxsize=4096)
def _polynomial(rule: WallerDuncanRule, panel: int) -> Floats:
    """The coefficients of the log of the critical t on one panel."""
    check_stop()
    places = panels.NODES.reshape(-1, panels.TERMS)[panel]
    return np.asarray(panels.fit(np.log(rule._solved(1 + np.sinh(places - rule._origin) / rule._stretch)))[0])
