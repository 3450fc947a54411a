"""Public names of this package that the top level re-exports."""

from fastmcp.selection.resampling import Bootstrap, Holdout, LeaveOneOut
from fastmcp.selection.rules import APriori, NonInferior, OneStandardError

__all__ = ["APriori", "Bootstrap", "Holdout", "LeaveOneOut", "NonInferior", "OneStandardError"]
