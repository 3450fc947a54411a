"""One kernel calls another by its address, so that the other is compiled once, and only if a call needs it."""

from collections.abc import Callable
from typing import Any, cast

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import argument_types


def address(kernel: Any) -> int:
    """The address of a kernel's machine code in this process. It is compiled now if need be."""
    (compiled,) = kernel.load().overloads.values()
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def by_address(kernel: Any) -> Callable[..., None]:
    """A function for other kernels to call, with the `address` of `kernel` and then its arguments.

    The kernel must return nothing.
    """
    wanted = argument_types(kernel.__wrapped__)

    def typer(_: Any, address: Any, *arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, values[1]), signature.args[1], wanted, strict=True)
            converted = [context.cast(builder, *each) for each in given]
            calls = context.call_conv
            function = builder.inttoptr(values[0], calls.get_function_type(types.none, wanted).as_pointer())
            status, _ = calls.call_function(builder, function, types.none, wanted, converted)
            with cgutils.if_unlikely(builder, status.is_error):
                calls.return_status_propagate(builder, status)
            return context.get_dummy_value()

        return types.none(types.intp, types.StarArgTuple.from_types(arguments)), emit

    return cast(Callable[..., None], intrinsic(typer))
