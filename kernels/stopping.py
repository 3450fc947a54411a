"""How a kernel learns of Ctrl-C.

A kernel whose work can outgrow a pass over its data takes `stop` last, and looks at it in its outer loops. Once it is
set the results are thrown away, so the kernel has only to end soon and stay within its arrays. It returns, since
Numba does not free the arrays of a function that raises.
"""

from collections.abc import Callable
from typing import Any, cast

from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import make_array

from .signatures import Array


def _stopped(_: Any, stop: Any) -> Any:
    """`stop[0]`, which another thread sets. LLVM would take a plain load out of the loop."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        flag = builder.load_atomic(make_array(stop)(context, builder, values[0]).data, "monotonic", 1)
        return builder.icmp_unsigned("!=", flag, flag.type(0))

    return types.boolean(stop), emit


stopped = cast(Callable[[Array], bool], intrinsic(_stopped))
