from kernels.models import least_squares as least_squares
from kernels.models import network as network
from kernels.models import network_training as network_training
from kernels.models import polynomial as polynomial
from kernels.models import polynomial_folds as polynomial_folds
from kernels.models import polynomial_splits as polynomial_splits
from kernels.models import quasi_newton as quasi_newton
from kernels.models import radial as radial
