"""The pairwise procedures. Defining a subclass of `Procedure` with a name makes it a `method` everywhere."""

from fastmcp.comparison.procedures import control, pairwise, ranges, unpooled
from fastmcp.comparison.procedures.base import PROCEDURES, Limits, Procedure, build_procedure

__all__ = ["PROCEDURES", "Limits", "Procedure", "build_procedure", "control", "pairwise", "ranges", "unpooled"]
