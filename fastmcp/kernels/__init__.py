"""In a checkout, makes the top-level `kernels/` folder importable as `fastmcp.kernels`, as in the wheel.

The stubs beside this file tell mypy the same.
"""

from pathlib import Path
from typing import TYPE_CHECKING

__path__ = [str(Path(__file__).resolve().parents[2] / "kernels")]

if TYPE_CHECKING:
    from kernels import jit as jit
