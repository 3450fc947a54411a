"""SciPy's frozen distributions and its newer random variables, behind one interface."""

import copyreg
import re
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from fastmcp._core.checks import Floats
from fastmcp.simulation.engine.description import digest

# SciPy's distributions that the kernels draw too, with our name for each and for its shape parameters.
_IN_KERNELS = {
    "norm": ("normal",),
    "t": ("t", "df"),
    "lognorm": ("lognormal", "sigma"),
    "expon": ("exponential",),
    "uniform": ("uniform",),
    "cauchy": ("cauchy",),
}
_CLOSE = 1e-3  # the error of a tail's index
_LIGHT_TAIL = 0.4  # an index clearly under 0.5, from which there is no variance
_PROBES = np.sinh(np.linspace(-2.5, 2.5, 33) + 0.01 * np.pi)  # in sd from the centre, and on no lattice


def is_from_scipy(value: Any) -> bool:
    """The base class of the newer random variables is not public, so they are known by their module."""
    kind = value if isinstance(value, type) else type(value)
    return any(str(base.__module__).startswith("scipy.stats.") for base in kind.__mro__)


@dataclass(frozen=True, eq=False)
class Variable:
    """A SciPy variable X, the `source`, that is standardised as (X - centre) / scale."""

    source: Any
    centre: float
    scale: float
    has_variance: bool

    @classmethod
    def read(cls, source: Any) -> "Variable":
        source = _with_parameters(source)
        if not _is_frozen(source):
            copyreg.pickle(sys.modules["scipy.stats"].Normal, _reduce_normal)
        with np.errstate(all="ignore"):
            if np.ndim(source.support()[0]):
                raise ValueError("a distribution of errors takes single parameters; for one in each group, give a list")
            mean, variance = _moments(source)
            centre = mean if np.isfinite(mean) else source.median()
        has_variance = bool(np.isfinite(mean) and np.isfinite(variance))
        if not np.isfinite(centre):
            raise ValueError(f"errors={_spelled(source)} has parameters that SciPy does not allow")
        if has_variance and variance <= 0:
            raise ValueError(f"errors must vary, but SciPy gives {_spelled(source)} the variance {variance:g}")
        return cls(source, float(centre), float(variance) ** 0.5 if has_variance else 1.0, has_variance)

    @property
    def label(self) -> str:
        """Where the name and the parameters may not tell all, a digest of the distribution function follows them."""
        if _is_catalogued(self.source):
            return _spelled(self.source)
        probabilities = self.source.cdf(self.centre + self.scale * _PROBES)
        marks = np.round([self.centre / self.scale, np.log(self.scale), *probabilities], 9) + 0.0  # no negative zero
        return f"{_spelled(self.source)} #{digest(marks.tolist())[:8]}"

    @property
    def is_discrete(self) -> bool:
        if _is_frozen(self.source):
            return hasattr(self.source, "pmf")
        return any(base.__name__ == "DiscreteDistribution" for base in type(self.source).__mro__)

    @property
    def shape(self) -> str | None:
        """Its name without its location and scale, which standardising removes. None where that is not known."""
        if not (self.has_variance and _is_catalogued(self.source)):
            return None
        if _is_frozen(self.source):
            return _spelled(self.source, leave_out=("loc", "scale"))
        return "norm()" if isinstance(self.source, sys.modules["scipy.stats"].Normal) else None

    def as_named(self) -> dict[str, Any] | None:
        """The mapping for the same named distribution, if there is one."""
        if self.shape == "norm()":
            return {"distribution": "normal"}
        if not (_is_frozen(self.source) and _is_catalogued(self.source) and self.source.dist.name in _IN_KERNELS):
            return None
        parameters = _parameters(self.source)
        if not self.has_variance and parameters.get("scale", 1) != 1:
            return None
        if parameters.get("df") == np.inf:  # for which SciPy draws NaN
            return {"distribution": "normal"}
        name, *shapes = _IN_KERNELS[self.source.dist.name]
        return {"distribution": name, **dict(zip(shapes, parameters.values(), strict=False))}

    def sample(self, rng: np.random.Generator, shape: tuple[int, int]) -> Any:
        """Draws of the source, not yet standardised."""
        source = self.source
        return source.rvs(size=shape, random_state=rng) if _is_frozen(source) else source.sample(shape, rng=rng)

    def from_normal(self, z: Floats) -> Floats:
        lower, upper = _quantile_functions(self.source)
        tails, is_lower = special.ndtr(-np.abs(z)), z <= 0
        values = np.empty(z.shape)
        values[is_lower], values[~is_lower] = lower(tails[is_lower]), upper(tails[~is_lower])
        return (values - self.centre) / self.scale


def _reduce_normal(normal: Any) -> Any:
    """SciPy 1.17 unpickles every Normal as a StandardNormal, even in a mixture, so a worker would draw other errors."""
    return object.__new__, (type(normal),), normal.__getstate__()


def _moments(source: Any) -> tuple[float, float]:
    """The mean and the variance. Where SciPy integrates it gives a number even if there is none, so tails decide."""
    growth = np.nan if _is_catalogued(source) else _tail_growth(source)
    mean = np.inf if growth > 1 - _CLOSE else source.mean()
    if growth > 0.5 - _CLOSE:
        return mean, np.inf
    variance = source.var() if _is_frozen(source) else source.variance()
    if np.isnan(variance) and not np.isinf(mean) and _tail_growth(source) < _LIGHT_TAIL:
        raise ValueError(f"SciPy cannot give the variance of {_spelled(source)}; give a large sample as pilot data")
    return mean, variance


def _tail_growth(source: Any) -> float:
    """Pickands's index of the heavier tail: moments of order 1 / index do not exist. NaN if there is no telling."""
    indices = []
    for quantile in _quantile_functions(source):
        try:
            steps = np.abs(np.diff(quantile(np.logspace(-4, -7, 4))))
        except (ValueError, RuntimeError):  # from SciPy's search for a root
            return np.nan
        near, far = np.diff(np.log10(steps))
        is_easing = near - far > 0.01 and far > _LIGHT_TAIL  # as in a wide lognormal, whose moments all exist
        indices.append(min(near, far) if np.isfinite(near + far) and not is_easing else np.nan)
    return float(np.fmax.reduce(indices))


def _quantile_functions(source: Any) -> tuple[Any, Any]:
    """The quantile functions of the lower tail and of the upper."""
    return (source.ppf, source.isf) if _is_frozen(source) else (source.icdf, source.iccdf)


def _with_parameters(source: Any) -> Any:
    """A distribution that needs no parameters, such as a histogram, may come without its call."""
    stats = sys.modules["scipy.stats"]
    if isinstance(source, stats.rv_continuous | stats.rv_discrete | type):
        name = getattr(source, "name", None) or source.__name__
        try:
            source = source()
            source.support()
        except (TypeError, ValueError, AttributeError):
            raise ValueError(f"errors={name} needs its parameters, as in scipy.stats.gamma(2)") from None
    if not (_is_frozen(source) or hasattr(source, "iccdf")):
        raise ValueError(f"errors takes a distribution of one variable, not a {type(source).__name__}")
    return source


def _is_frozen(source: Any) -> bool:
    return hasattr(source, "dist") and hasattr(source, "kwds")


def _is_catalogued(source: Any) -> bool:
    """Whether it is one of SciPy's own distributions, unchanged, so that its name and parameters identify it."""
    stats = sys.modules["scipy.stats"]
    if _is_frozen(source):
        original = getattr(stats, str(source.dist.name), None)
        return type(original) is type(source.dist) and (original.a, original.b) == (source.dist.a, source.dist.b)  # type: ignore[union-attr]
    return type(source) in (stats.Normal, type(stats.Normal()), stats.Uniform, stats.Binomial)


def _parameters(frozen: Any) -> dict[str, Any]:
    """The parameters in SciPy's order, however they were given, without a loc or a scale that is the default."""
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    values = {name: np.asarray(given[name], float).tolist() for name in names if name in given}
    return {name: value for name, value in values.items() if (name, value) not in (("loc", 0), ("scale", 1))}


def _spelled(source: Any, leave_out: tuple[str, ...] = ()) -> str:
    if not _is_frozen(source):
        with np.printoptions(precision=15, suppress=False, floatmode="maxprec", sign="-", legacy=False):
            return re.sub(r"(?<=[(\[]) |, (?=[)\]])", "", " ".join(str(source).split()))  # a mixture takes lines
    name = type(source.dist).__name__ if source.dist.name == "Distribution" else source.dist.name  # SciPy's default
    parameters = {key: value for key, value in _parameters(source).items() if key not in leave_out}
    listed = (
        f"{key}={value:.15g}" if isinstance(value, float) else f"{key}={value}" for key, value in parameters.items()
    )
    return f"{name}({', '.join(listed)})"
