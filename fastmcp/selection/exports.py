"""Public names of this package that the top level re-exports."""

from fastmcp.comparison.mcnemar import mcnemar, pairwise_mcnemar
from fastmcp.models.estimators import Estimators
from fastmcp.models.joined import Families
from fastmcp.models.linear import Linear
from fastmcp.models.rbf import RBF
from fastmcp.selection.applying import compare_rules, refit_rule
from fastmcp.selection.error_bars import error_rate, required_test_size, required_validation_size
from fastmcp.selection.five_by_two import five_by_two
from fastmcp.selection.nested import nested_cv
from fastmcp.selection.resampling import Bootstrap, Holdout, LeaveOneOut
from fastmcp.selection.rules import APriori, NonInferior, OneStandardError
from fastmcp.selection.virtual import virtual_loo

__all__ = [
    "RBF",
    "APriori",
    "Bootstrap",
    "Estimators",
    "Families",
    "Holdout",
    "LeaveOneOut",
    "Linear",
    "NonInferior",
    "OneStandardError",
    "compare_rules",
    "error_rate",
    "five_by_two",
    "mcnemar",
    "nested_cv",
    "pairwise_mcnemar",
    "refit_rule",
    "required_test_size",
    "required_validation_size",
    "virtual_loo",
]
