from kernels.features import column_moments as column_moments
from kernels.features import information as information
from kernels.features import probes as probes
from kernels.features import rank_sum as rank_sum
from kernels.features import relief as relief
