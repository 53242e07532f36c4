"""Floating-point vectors as wide as the CPU's registers, and reads from strided memory."""

from collections.abc import Sequence
from math import factorial, log, sqrt
from typing import Any

from llvmlite import ir

from fastmine._kernels.deferred import Vector, array_view, element_pointer, types
from fastmine._kernels.intrinsics import I64, call_llvm
from fastmine._kernels.jit import intrinsic, step
from fastmine._kernels.targets import cpu_has
from fastmine._kernels.vectors import interleave, lanewise, load, multiply_add, splat

LANES = 8 if cpu_has("avx512f") else 4

_DOUBLES, _WORDS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(I64, LANES)

square_root, absolute = lanewise("sqrt", 1), lanewise("fabs", 1)
copy_sign = lanewise("copysign", 2)
fused = lanewise("fma", 3)  # `a * b + c`, with a single rounding on every CPU.


def _floats(lanes: int = LANES) -> Any:
    return Vector(types.float64, lanes) if lanes > 1 else types.float64


def _read(builder: Any, address: ir.Value, single: ir.Value, lanes: int) -> ir.Value:
    wide, narrow = (
        ir.VectorType(kind, lanes) if lanes > 1 else kind
        for kind in (ir.DoubleType(), ir.FloatType())
    )
    loaded = []
    with builder.if_else(single) as branches:
        for branch, kind in zip(branches, (narrow, wide), strict=True):
            with branch:
                value = builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)
                loaded.append((builder.fpext(value, wide), builder.block))
    result = builder.phi(wide)
    for value, block in loaded:
        result.add_incoming(value, block)
    return result


def _reader(lanes: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _read(builder, values[0], values[1], lanes)

    def typed(typing: Any, address: Any, single: Any) -> Any:
        return _floats(lanes)(types.int64, types.boolean), emit

    return intrinsic(typed)


# The float32 (if `single`) or float64 at an address, or a vector of them, as float64.
read_one, read_lanes = _reader(1), _reader(LANES)


@intrinsic
def transpose_square(typing: Any, base: Any, offsets: Any, single: Any, centre: Any) -> Any:
    """Read a vector at `base` plus each offset, subtract `centre`, and give the columns."""
    result = types.UniTuple(_floats(), LANES)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = []
        for lane in range(LANES):
            offset = builder.load(element_pointer(context, builder, offsets, values[1], I64(lane)))
            row = _read(builder, builder.add(values[0], offset), values[2], LANES)
            rows.append(builder.fsub(row, values[3]))
        for run in (1, 2, 4)[: LANES.bit_length() - 1]:
            for at in (lane for lane in range(LANES) if not lane & run):
                rows[at], rows[at + run] = interleave(builder, rows[at], rows[at + run], run)
        return context.make_tuple(builder, result, rows)

    return result(types.int64, offsets, types.boolean, _floats()), emit


def _selection(symbol: str) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(symbol, *values[:2]), *values[2:])

    return intrinsic(lambda typing, left, right, then, otherwise: (left(*[left] * 4), emit))


# `then` where `left < right`, or `left == right`, and else `otherwise`, for floats or vectors.
if_less, if_equal = _selection("<"), _selection("==")


@intrinsic
def flattened(typing: Any, matrix: Any) -> Any:
    """A one-dimensional view of a C-ordered array."""
    result = matrix.copy(ndim=1)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        old = context.make_array(matrix)(context, builder, values[0])
        return array_view(context, builder, result, old.data, old.nitems)

    return result(matrix), emit


def _reinterpret(lane: str, llvm_type: ir.Type) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], llvm_type)

    return intrinsic(lambda typing, vector: (Vector(getattr(types, lane), LANES)(vector), emit))


def _polynomial(coefficients: Sequence[float]) -> Any:
    """An intrinsic for a polynomial, lowest power first, by Estrin's short dependency chain."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        power, name = values[0], f"llvm.fmuladd.{_floats().llvm_suffix}"
        terms = [ir.Constant(_DOUBLES, [value] * LANES) for value in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            joined = [call_llvm(builder, name, _DOUBLES, high, power, low) for low, high in pairs]
            terms, power = joined + terms[2 * len(joined) :], builder.fmul(power, power)
        return terms[0]

    return intrinsic(lambda typing, vector: (_floats()(_floats()), emit))


_bits = _reinterpret("int64", _WORDS)
_from_bits = _reinterpret("float64", _DOUBLES)
_exp_series = _polynomial([1 / factorial(power) for power in range(14)])
_atanh_series = _polynomial([2 / (2 * power + 1) for power in range(11)])

_LN2, _SQRT2 = log(2), sqrt(2)
_LN2_REST = 2.3190468138462996e-17
_ROUNDER = 1.5 * 2**52 + 1023  # Adding this leaves a biased exponent in the low bits.
_ROUNDER_BITS = 0x4338 << 48
_SMALLEST_EXPONENT = -200.0  # Products of a few such probabilities are still normal numbers.


@step
def every(value: float) -> Any:
    """A vector of copies of `value`."""
    return splat(value, LANES)


@step
def lanes_at(array: Any, index: int) -> Any:
    """The vector at a flat position."""
    return load(array, index, LANES)


@step
def exp_of_negative(value: Any) -> Any:
    """exp, to within rounding, of values that are at most zero. A tiny result becomes zero."""
    rounded = multiply_add(value, every(1 / _LN2), every(_ROUNDER))
    twos = rounded - every(_ROUNDER)
    rest = multiply_add(twos, every(-_LN2_REST), multiply_add(twos, every(-_LN2), value))
    result = _exp_series(rest) * _from_bits(_bits(rounded) << splat(52, LANES))
    return if_less(value, every(_SMALLEST_EXPONENT), every(0.0), result)


@step
def log_one_plus(excess: Any) -> Any:
    """log1p, to within rounding, of values that are at least zero."""
    value = every(1.0) + excess
    exponent = _bits(value * every(_SQRT2)) >> splat(52, LANES)
    twos = _from_bits(exponent | splat(_ROUNDER_BITS, LANES)) - every(_ROUNDER)
    power = _from_bits(exponent << splat(52, LANES))
    ratio = (value - power) / (value + power)
    rounded_off = excess - (value - every(1.0))
    return multiply_add(twos, every(_LN2), ratio * _atanh_series(ratio * ratio)) + rounded_off


@step
def soft_threshold(value: Any, threshold: Any) -> Any:
    """The proximal step of an L1 penalty, for floats or vectors."""
    return value - if_less(threshold, absolute(value), copy_sign(threshold, value), value)
