from kernels.simd import bits as bits
from kernels.simd import elementary as elementary
from kernels.simd import finite as finite
from kernels.simd import lanes as lanes
from kernels.simd import lanes_type as lanes_type
from kernels.simd import sorting as sorting
from kernels.simd import sums as sums
from kernels.simd import tiles as tiles
