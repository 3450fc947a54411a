"""Which groups differ: procedures, omnibus tests and letters."""

from fastmcp.comparison import named  # noqa: F401 (it fills the table of procedures)
