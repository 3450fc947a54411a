from kernels.groups import decisions as decisions
from kernels.groups import matrices as matrices
from kernels.groups import measures as measures
from kernels.groups import moments as moments
from kernels.groups import observations as observations
from kernels.groups import packing as packing
from kernels.groups import ranks as ranks
from kernels.groups import sufficient as sufficient
