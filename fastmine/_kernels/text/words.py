"""Reading and writing text several bytes at a time, in portable LLVM."""

from typing import Any

from llvmlite import ir
from numba import types

from fastmine._kernels.intrinsics import I32, I64, element_pointer, intrinsic

WINDOW = 64  # The widest load, and so the padding that a text buffer needs after its last byte.

_I8 = ir.IntType(8)


def _pointer(context: Any, builder: Any, signature: Any, values: Any, to: Any, span: int) -> Any:
    pointer = element_pointer(context, builder, signature.args[0], values[0], values[1], span)
    return builder.bitcast(pointer, to.as_pointer())


@intrinsic
def load_word(typing: Any, text: Any, index: Any) -> Any:
    """The eight bytes from `text[index]`, the first one lowest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values, I64, 8), align=1)

    return types.uint64(text, types.int64), emit


@intrinsic
def store_word(typing: Any, text: Any, index: Any, word: Any) -> Any:
    """The inverse of `load_word`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(context, builder, signature, values, I64, 8), align=1)

    return types.none(text, types.int64, types.uint64), emit


@intrinsic
def find_byte(typing: Any, text: Any, index: Any, byte: Any) -> Any:
    """A word in which bit `i` says whether `text[index + i]` is `byte`."""
    window = ir.VectorType(_I8, WINDOW)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        seen = builder.load(_pointer(context, builder, signature, values, window, WINDOW), align=1)
        blank = ir.Constant(window, ir.Undefined)
        first = builder.insert_element(blank, builder.trunc(values[2], _I8), I32(0))
        wanted = builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(I32, WINDOW), None))
        return builder.bitcast(builder.icmp_unsigned("==", seen, wanted), I64)

    return types.uint64(text, types.int64, types.int64), emit
