from kernels.random import folds as folds
from kernels.random import noise as noise
from kernels.random import resamples as resamples
from kernels.random import responses as responses
from kernels.random import seed_sequence as seed_sequence
from kernels.random import streams as streams
from kernels.random import variates as variates
