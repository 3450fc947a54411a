"""Fast, exact multiple comparison procedures, model selection and feature screening."""

from fastmcp.distributions.studentized_range import studentized_range

__all__ = [
    "studentized_range",
]
