"""Single machine operations that Numba does not expose, in portable LLVM."""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic

intrinsic: Any = numba_intrinsic  # Callers pass no typing context, which mypy cannot know.

I1, I32, I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)


def call_llvm(builder: Any, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call to the function `name`."""
    prototype = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), arguments)


def element_pointer(
    context: Any, builder: Any, array_type: Any, array: ir.Value, index: ir.Value, span: int = 1
) -> ir.Value:
    """Emit the address of flat element `index`. Bounds checks, when on, cover `span` elements."""
    fields = context.make_array(array_type)(context, builder, array)
    if config.BOUNDSCHECK and span:
        for end in (index, builder.add(index, I64(span - 1))):
            cgutils.do_boundscheck(context, builder, end, fields.nitems)
    return builder.gep(fields.data, [index])


@intrinsic
def popcount(typing: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.uint64), emit


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit in a 64-bit word, or 64 if there is none."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], I1(0))

    return types.int64(types.uint64), emit


@intrinsic
def bit_length(typing: Any, word: Any) -> Any:
    """The number of bits up to and including the highest set bit in a 64-bit word."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(I64(64), builder.ctlz(values[0], I1(0)))

    return types.int64(types.uint64), emit


@intrinsic
def fetch_add(typing: Any, array: Any, index: Any, amount: Any) -> Any:
    """Atomically add `amount` to `array[index]`, and give the value before."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = element_pointer(context, builder, array, values[0], values[1])
        return builder.atomic_rmw("add", pointer, values[2], "monotonic")

    return array.dtype(array, types.int64, array.dtype), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = element_pointer(context, builder, array, values[0], values[1], span=0)
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return types.none(array, types.int64), emit
