"""The type of the vectors in `vectors.py`, and its operators."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable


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


def define_operators() -> None:
    _define_operator((operator.add, operator.iadd), "add", "fadd")
    _define_operator((operator.sub, operator.isub), "sub", "fsub")
    _define_operator((operator.mul, operator.imul), "mul", "fmul")
    _define_operator((operator.truediv, operator.itruediv), "", "fdiv")
    _define_operator((operator.and_, operator.iand), "and_", "")
    _define_operator((operator.or_, operator.ior), "or_", "")
    _define_operator((operator.xor, operator.ixor), "xor", "")
    _define_operator((operator.lshift,), "shl", "")
    _define_operator((operator.rshift,), "lshr", "")


def _define_operator(operators: tuple[Any, ...], for_integers: str, for_floats: str) -> None:
    def typer(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        instruction = for_floats if signature.return_type.is_float else for_integers
        return getattr(builder, instruction)(*values)

    for function in operators:
        type_callable(function)(typer)
        lower_builtin(function, Vector, Vector)(emit)
