"""More argument types in the manner of `signatures.py`, for the kernels that score features."""

from typing import Annotated, TypeAlias

import numpy as np
from numba import types
from numpy.typing import NDArray

from .signatures import _reads

Rows1: TypeAlias = Annotated[NDArray[np.uint32], _reads(types.uint32, 1)]
Levels3: TypeAlias = Annotated[NDArray[np.uint32], _reads(types.uint32, 3)]
