"""Single machine operations that Numba does not expose, in portable LLVM."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from fastmine._kernels.deferred import array_view, element_pointer, types
from fastmine._kernels.jit import intrinsic

I1, I32, I64, VOID = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.VoidType()


def call_llvm(builder: Any, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call to the function `name`."""
    prototype = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, prototype, name)
    return builder.call(function, arguments)


def cpython_function(name: str, result: ir.Type) -> Any:
    """An intrinsic for a function of CPython's whose arguments are addresses and sizes."""

    def typed(typing: Any, *arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            unpacked = (builder.extract_value(values[0], at) for at in range(len(arguments)))
            value = call_llvm(builder, name, result, *unpacked)
            return I64(0) if result == VOID else builder.sext(value, I64)

        return types.int64(types.StarArgTuple.from_types([types.int64] * len(arguments))), emit

    return intrinsic(typed)


clear_error = cpython_function("PyErr_Clear", VOID)


def _bit_count(count: Callable[[Any, ir.Value], ir.Value]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return count(builder, values[0])

    return intrinsic(lambda typing, word: (types.int64(types.uint64), emit))


# Of a 64-bit word. The lowest set bit of zero is at 64.
popcount = _bit_count(lambda builder, word: builder.ctpop(word))
lowest_bit = _bit_count(lambda builder, word: builder.cttz(word, I1(0)))
bit_length = _bit_count(lambda builder, word: builder.sub(I64(64), builder.ctlz(word, I1(0))))


def _atomic(operation: str) -> Any:
    """An intrinsic that updates `array[index]` by `value` in one step, and gives what was there."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = element_pointer(context, builder, signature.args[0], values[0], values[1])
        return builder.atomic_rmw(operation, pointer, values[2], "monotonic")

    def typed(typing: Any, array: Any, index: Any, value: Any) -> Any:
        return array.dtype(array, types.int64, array.dtype), emit

    return intrinsic(typed)


fetch_add, exchange = _atomic("add"), _atomic("xchg")


def _word_pointer(context: Any, builder: Any, array: Any, values: Any) -> Any:
    span = 64 // array.dtype.bitwidth
    pointer = element_pointer(context, builder, array, values[0], values[1], span)
    return builder.bitcast(pointer, I64.as_pointer())


@intrinsic
def load_word(typing: Any, array: Any, index: Any) -> Any:
    """The 64-bit integer in the narrower elements from `array[index]` on, the first one lowest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_word_pointer(context, builder, array, values), align=1)

    return types.int64(array, types.int64), emit


@intrinsic
def store_word(typing: Any, array: Any, index: Any, word: Any) -> Any:
    """The inverse of `load_word`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _word_pointer(context, builder, array, values), align=1)

    return types.none(array, types.int64, types.int64), emit


def _view_at(name: str, bits: int) -> Any:
    """An intrinsic for a read-only view of `size` integers that the caller keeps alive."""

    def typed(typing: Any, address: Any, size: Any) -> Any:
        view = types.Array(getattr(types, name), 1, "C", readonly=True)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pointer = builder.inttoptr(values[0], ir.IntType(bits).as_pointer())
            return array_view(context, builder, view, pointer, values[1])

        return view(types.int64, types.int64), emit

    return intrinsic(typed)


bytes_at, ints_at, longs_at = _view_at("uint8", 8), _view_at("int32", 32), _view_at("int64", 64)


@intrinsic(prefer_literal=True)
def prefetch(typing: Any, memory: Any, index: Any, level: Any = 1) -> Any:
    """Start loading an array's element, or the byte `index` past an address. Any is harmless.

    It goes into the cache of the given `level`, a constant.
    """
    locality = I32(4 - getattr(level, "literal_value", level))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        any_bytes = ir.IntType(8).as_pointer()
        if isinstance(memory, types.Array):
            pointer = element_pointer(context, builder, memory, values[0], values[1], span=0)
            pointer = builder.bitcast(pointer, any_bytes)
        else:
            pointer = builder.inttoptr(builder.add(values[0], values[1]), any_bytes)
        call_llvm(builder, "llvm.prefetch.p0", VOID, pointer, I32(0), locality, I32(1))

    return types.none(memory, types.int64, types.int64), emit
