"""Fixed-width SIMD vectors for kernels. LLVM splits them to fit whatever CPU it compiles for.

A vector supports `+ - * & | ^ << >>` (and `/` for floats) with another of its type.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from fastmine._kernels.intrinsics import I32, call_llvm, element_pointer, intrinsic


class Vector(types.Type):
    def __init__(self, dtype: types.Number, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.is_float = isinstance(dtype, types.Float)
        self.llvm_suffix = f"v{lanes}{'f' if self.is_float else 'i'}{dtype.bitwidth}"
        super().__init__(f"Vector({dtype} x {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def lane_indices(indices: Any) -> ir.Constant:
    """The constant that a shuffle takes."""
    indices = list(indices)
    return ir.Constant(ir.VectorType(I32, len(indices)), indices)


def _vector_pointer(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    array_type = signature.args[0]
    pointer = element_pointer(context, builder, array_type, values[0], values[1], vector.lanes)
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`lanes` (a constant) elements from flat position `index` of a contiguous array."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_vector_pointer(context, builder, signature, values, vector), align=1)

    return vector(array, types.int64, lanes), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector at flat position `index` of a contiguous array."""
    if vector.dtype != array.dtype or not array.mutable:
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _vector_pointer(context, builder, signature, values, vector)
        builder.store(values[2], pointer, align=1)

    return types.none(array, types.int64, vector), emit


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """A vector of `lanes` (a constant) copies of `value`."""
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
        first = builder.insert_element(blank, values[0], I32(0))
        return builder.shuffle_vector(first, blank, lane_indices([0] * vector.lanes))

    return vector(vector.dtype, lanes), emit


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    """The sum of a vector's lanes, added as a balanced tree."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        partial, lanes = values[0], vector.lanes
        add = builder.fadd if vector.is_float else builder.add
        while (lanes := lanes // 2) > 0:
            halves = (lane_indices(range(start, start + lanes)) for start in (0, lanes))
            partial = add(*[builder.shuffle_vector(partial, partial, half) for half in halves])
        return builder.extract_element(partial, I32(0))

    return vector.dtype(vector), emit


def lanewise(llvm_name: str, arity: int) -> Any:
    """An intrinsic that applies `llvm.<llvm_name>` to `arity` vectors of one type."""

    def typed(vector: Vector) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            name = f"llvm.{llvm_name}.{vector.llvm_suffix}"
            return call_llvm(builder, name, values[0].type, *values)

        return vector(*[vector] * arity), emit

    by_arity = (
        lambda typing, a: typed(a),
        lambda typing, a, b: typed(a),
        lambda typing, a, b, c: typed(a),
    )
    return intrinsic(by_arity[arity - 1])


lane_popcount = lanewise("ctpop", 1)
lane_min = lanewise("smin", 2)
lane_max = lanewise("smax", 2)
multiply_add = lanewise("fmuladd", 3)


def _define_operator(operators: tuple[Any, ...], for_integers: str, for_floats: str) -> None:
    def typer(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        instruction = for_floats if signature.return_type.is_float else for_integers
        return getattr(builder, instruction)(*values)

    for function in operators:
        type_callable(function)(typer)
        lower_builtin(function, Vector, Vector)(emit)


_define_operator((operator.add, operator.iadd), "add", "fadd")
_define_operator((operator.sub, operator.isub), "sub", "fsub")
_define_operator((operator.mul, operator.imul), "mul", "fmul")
_define_operator((operator.truediv, operator.itruediv), "", "fdiv")
_define_operator((operator.and_, operator.iand), "and_", "")
_define_operator((operator.or_, operator.ior), "or_", "")
_define_operator((operator.xor, operator.ixor), "xor", "")
_define_operator((operator.lshift,), "shl", "")
_define_operator((operator.rshift,), "lshr", "")
