"""The error rate of a screening, and the adjustment that holds it."""

from dataclasses import dataclass

from fastmcp._core import checks

MOST_RESAMPLES = 10**8
_USUAL_RESAMPLES = 10_000
_BY_PERMUTATION = "max-t", "max-t-stepdown"
_ADJUSTMENTS_FOR = {  # each error rate; the first is the default
    "fdr": ("bh", "by", "two-stage-bh", "storey", "benjamini-hochberg", "benjamini-yekutieli"),
    "fwer": ("bonferroni", "sidak", "holm", "holm-sidak", "hochberg", "hommel", *_BY_PERMUTATION),
}
DEFAULT_ADJUSTMENTS = tuple(names[0] for names in _ADJUSTMENTS_FOR.values())
RATE_OF = {name: control for control, names in _ADJUSTMENTS_FOR.items() for name in names}
NAMES = {"fdr": "false discovery rate", "fwer": "familywise error rate"}


@dataclass(frozen=True)
class Rate:
    control: str  # "fdr" or "fwer"
    level: float
    adjust: str
    resamples: int  # 0 unless the adjustment permutes

    @classmethod
    def read(
        cls,
        fdr: float | None = None,
        fwer: float | None = None,
        adjust: str | None = None,
        resamples: int | None = None,
    ) -> "Rate":
        if fdr is not None and fwer is not None:
            raise ValueError("give fdr or fwer, not both")
        control, level = ("fdr", fdr) if fwer is None else ("fwer", fwer)
        adjust = _ADJUSTMENTS_FOR[control][0] if adjust is None else adjust
        held = checks.lookup("adjust", adjust, RATE_OF)
        if level is not None and held != control:
            raise ValueError(
                f"adjust={adjust!r} is for the {NAMES[held]}, so give {held}, not {control}; "
                f"the adjustments for {control} are {', '.join(_ADJUSTMENTS_FOR[control])}"
            )
        level = checks.level(held, 0.05 if level is None else level)
        if adjust in _BY_PERMUTATION:
            count = _USUAL_RESAMPLES if resamples is None else resamples
            return cls(held, level, adjust, checks.count("resamples", count, most=MOST_RESAMPLES))
        if resamples is not None:
            raise ValueError(f"resamples is for adjust='max-t' and 'max-t-stepdown', not for {adjust!r}")
        return cls(held, level, adjust, 0)

    @property
    def steps_down(self) -> bool:
        return self.adjust == "max-t-stepdown"

    @property
    def is_adaptive(self) -> bool:
        """Whether it estimates the number of distracters, for which even the p-values above the level count."""
        return self.adjust in ("two-stage-bh", "storey")
