"""The SIMD vector type of `lanes.py` as Numba sees it, with its operators."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype} x {width})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def primitive(typer: Callable[..., Any]) -> Any:
    """An operation that writes its own LLVM code."""
    return intrinsic(prefer_literal=True)(typer)


def shuffle(builder: Any, vector: Any, order: Any, second: Any = None) -> Any:
    """The lanes that `order` lists. Those of `second` are numbered after the first vector's."""
    indices = ir.Constant(ir.VectorType(cgutils.int32_t, len(order)), list(order))
    return builder.shuffle_vector(vector, vector if second is None else second, indices)


def broadcast(context: Any, builder: Any, value: Any, given: Any, wanted: LanesType) -> Any:
    """`value` as a vector of type `wanted`. A narrower vector is repeated."""
    if isinstance(given, LanesType):
        return shuffle(builder, value, [lane % given.width for lane in range(wanted.width)])
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    scalar = context.cast(builder, value, given, wanted.dtype)
    return shuffle(builder, builder.insert_element(empty, scalar, cgutils.int32_t(0)), [0] * wanted.width)


def common_type(*operands: Any) -> Any:
    """The widest vector type among the operands, or None unless they are numbers and vectors of one dtype."""
    vectors = [operand for operand in operands if isinstance(operand, LanesType)]
    numeric = all(isinstance(operand, LanesType | types.Number | types.Boolean) for operand in operands)
    if numeric and len({vector.dtype for vector in vectors}) == 1:
        return max(vectors, key=lambda vector: vector.width)
    return None


def call_llvm(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Call LLVM's intrinsic function `name` for the vector type of the last operand."""
    vector = operands[-1].type
    element = {"float": "f32", "double": "f64"}.get(str(vector.element), str(vector.element))
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{vector.count}{element}")
    return builder.call(function, operands)


def _define(functions: list[Any], arity: int, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    """Teach Numba a Python operator or builtin on lanes. `emit(builder, dtype, *vectors)` writes its code."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, operands: Any, _: Any) -> Any:
            lanes = common_type(*operands)
            if lanes is None or len(operands) != arity:
                return None
            return (LanesType(types.boolean, lanes.width) if gives_mask else lanes)(*operands)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = common_type(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, lanes.dtype, *(broadcast(context, builder, *pair, lanes) for pair in pairs))

    mixed = [(LanesType, LanesType), (LanesType, types.Any), (types.Any, LanesType)]
    for function in functions:
        infer_global(function)(Typing)
        for operands in mixed if arity == 2 else [(LanesType,)]:
            lower_builtin(function, *operands)(lower)


def instruction(on_floats: str, on_integers: str) -> Callable[..., Any]:
    """The emitter of the LLVM instruction with one of these names, whichever suits the dtype."""

    def emit(builder: Any, dtype: Any, *vectors: Any) -> Any:
        if isinstance(dtype, types.Float):
            return getattr(builder, on_floats)(*vectors, flags=("contract",))
        return getattr(builder, on_integers)(*vectors)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):  # as in Python, only != holds for NaN
            return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, left, right)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, left, right)

    return emit


def extreme(symbol: str) -> Callable[..., Any]:
    # As in Python, min(a, b) and max(a, b) give a if either is NaN.
    return lambda builder, dtype, a, b: builder.select(_comparison(symbol)(builder, dtype, b, a), b, a)


def _absolute(builder: Any, dtype: Any, x: Any) -> Any:
    if isinstance(dtype, types.Float):
        return call_llvm(builder, "fabs", x.type, x)
    return extreme(">")(builder, dtype, x, builder.neg(x))


for _name, _on_floats, _on_integers in [
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("xor", "", "xor"),
    ("lshift", "", "shl"),
    ("rshift", "", "lshr"),
]:
    _functions = [getattr(operator, f"__{_name}__"), getattr(operator, f"__i{_name}__")]
    _define(_functions, 2, instruction(_on_floats, _on_integers))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define([getattr(operator, _name)], 2, _comparison(_symbol), gives_mask=True)
_define([min], 2, extreme("<"))
_define([max], 2, extreme(">"))
_define([operator.neg], 1, instruction("fneg", "neg"))
_define([abs], 1, _absolute)
_define([operator.invert], 1, lambda builder, _, x: builder.xor(x, ir.Constant(x.type, [-1] * x.type.count)))
