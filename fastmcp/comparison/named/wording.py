"""How a report names the adjustment that a caller chose, and what it says is controlled."""

from dataclasses import dataclass
from enum import Enum, auto

from fastmcp.inference.adjustments.base import Adjustment

_FAMILYWISE, _FALSE_DISCOVERY = "the familywise error rate", "the false discovery rate"


class Assumes(Enum):
    """What an adjustment needs of the tests, beyond that each holds its level."""

    NOTHING = auto()
    TWO_SIDES = auto()  # Sidak's inequality; on one side it needs positive dependence
    POSITIVE_DEPENDENCE = auto()
    INDEPENDENCE = auto()
    MANY_INDEPENDENT = auto()
    COMMON_ERROR = auto()  # it takes the statistics as multivariate t
    ENOUGH_DATA = auto()  # it resamples


@dataclass(frozen=True)
class Wording:
    name: str
    rate: str = _FAMILYWISE
    assumes: Assumes = Assumes.NOTHING

    def sentence(self, proviso: str, has_common_error: bool, one_sided: bool, of_pairs: bool = True) -> str:
        """A report's sentence on what is controlled. `proviso` qualifies the level of a single test."""
        if not self.rate:
            return ""
        if self.assumes is Assumes.ENOUGH_DATA:
            proviso = proviso or "approximately"
        elif self.assumes is Assumes.COMMON_ERROR and not has_common_error:
            proviso = proviso or "in large samples"  # paired t tests with Tukey's have the rate 0.08 in 10 blocks
        clauses = [f"Controls {self.rate}", proviso]
        if self.assumes is Assumes.POSITIVE_DEPENDENCE or (self.assumes is Assumes.TWO_SIDES and one_sided):
            clauses.append("if the tests are independent or positively dependent")
        elif self.assumes is Assumes.INDEPENDENCE:
            clauses.append("if the tests are independent")
        elif self.assumes is Assumes.MANY_INDEPENDENT:
            clauses.append("only if the tests are many and independent")
        if of_pairs and self.assumes in (Assumes.INDEPENDENCE, Assumes.MANY_INDEPENDENT):
            clauses.append("which those of pairs are not")
        denial = "" if self.rate == _FAMILYWISE else f"; does not control {_FAMILYWISE}"
        return f"{', '.join(filter(None, clauses))}{denial}."


_BY_NAME = {
    "none": Wording("no adjustment", "the error rate of each comparison"),
    "bonferroni": Wording("Bonferroni's adjustment"),
    "holm": Wording("Holm's adjustment"),
    "shaffer": Wording("Shaffer's adjustment"),
    "sidak": Wording("Sidak's adjustment", assumes=Assumes.TWO_SIDES),
    "holm-sidak": Wording("the Holm-Sidak adjustment", assumes=Assumes.TWO_SIDES),
    "hochberg": Wording("Hochberg's adjustment", assumes=Assumes.POSITIVE_DEPENDENCE),
    "hommel": Wording("Hommel's adjustment", assumes=Assumes.POSITIVE_DEPENDENCE),
    "tukey": Wording("Tukey's adjustment", assumes=Assumes.COMMON_ERROR),
    "scheffe": Wording("Scheffe's adjustment", assumes=Assumes.COMMON_ERROR),
    "single-step": Wording("the single-step adjustment", assumes=Assumes.COMMON_ERROR),
    "step-down": Wording("the step-down adjustment", assumes=Assumes.COMMON_ERROR),
    "max-t": Wording("the max-t adjustment", assumes=Assumes.ENOUGH_DATA),
    "max-t-stepdown": Wording("the step-down max-t adjustment", assumes=Assumes.ENOUGH_DATA),
    "bh": Wording("the Benjamini-Hochberg adjustment", _FALSE_DISCOVERY, Assumes.POSITIVE_DEPENDENCE),
    "by": Wording("the Benjamini-Yekutieli adjustment", _FALSE_DISCOVERY),
    "two-stage-bh": Wording("the two-stage Benjamini-Hochberg adjustment", _FALSE_DISCOVERY, Assumes.INDEPENDENCE),
    "storey": Wording("Storey's q-values", _FALSE_DISCOVERY, Assumes.MANY_INDEPENDENT),
}
_BY_NAME |= {"benjamini-hochberg": _BY_NAME["bh"], "benjamini-yekutieli": _BY_NAME["by"]}


def wording_of(adjustment: str | Adjustment) -> Wording:
    """The wording of an adjustment. It claims no error rate for a user's own."""
    name = adjustment if isinstance(adjustment, str) else type(adjustment).__name__
    return _BY_NAME.get(name) or Wording(f"the adjustment {name}", rate="")
