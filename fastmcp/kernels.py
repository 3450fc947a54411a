"""In a checkout, makes the top-level `kernels/` folder importable as `fastmcp.kernels`, as in the wheel."""

from pathlib import Path
from typing import TYPE_CHECKING

__path__ = [str(Path(__file__).resolve().parent.parent / "kernels")]

if TYPE_CHECKING:
    from kernels import column_moments as column_moments
    from kernels import decisions as decisions
    from kernels import elementary as elementary
    from kernels import finite as finite
    from kernels import flags as flags
    from kernels import folds as folds
    from kernels import information as information
    from kernels import jit as jit
    from kernels import lanes as lanes
    from kernels import lanes_type as lanes_type
    from kernels import least_squares as least_squares
    from kernels import measures as measures
    from kernels import moments as moments
    from kernels import network as network
    from kernels import network_training as network_training
    from kernels import noise as noise
    from kernels import normal_maximum as normal_maximum
    from kernels import normal_range as normal_range
    from kernels import panels as panels
    from kernels import polynomial as polynomial
    from kernels import polynomial_folds as polynomial_folds
    from kernels import polynomial_splits as polynomial_splits
    from kernels import power as power
    from kernels import probes as probes
    from kernels import quasi_newton as quasi_newton
    from kernels import radial as radial
    from kernels import rank_sum as rank_sum
    from kernels import ranks as ranks
    from kernels import relief as relief
    from kernels import rounded_decisions as rounded_decisions
    from kernels import signatures as signatures
    from kernels import streams as streams
    from kernels import studentized as studentized
    from kernels import sufficient as sufficient
    from kernels import variates as variates
