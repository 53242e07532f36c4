"""Numbers as decimal text. Each step writes at `at`, and gives where its text ends.

A float gets the fewest digits that read back as the same float, by R. Giulietti's Schubfach method.
The layout is that of `spelling.as_text`.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from fastmine._kernels.deferred import types
from fastmine._kernels.intrinsics import I64, bit_length, store_word
from fastmine._kernels.jit import intrinsic, step
from fastmine._kernels.signatures import Bytes, Int64s

MOST_BYTES = 25  # Of a number. Up to 16 bytes after it are overwritten too.

_LEAST_POWER, _GREATEST_POWER = -292, 324
_FRACTION_BITS, _NOT_FINITE, _BIAS = 52, 0x7FF, 1075
_MINUS, _PLUS, _POINT, _E = b"-+.e"
_ZEROS, _ZERO_POINT_ZEROS, _POINT_ZERO, _INF, _NAN = (
    int.from_bytes(text, "little") for text in (b"00000000", b"0.000000", b".0", b"inf", b"nan")
)


class Powers(NamedTuple):
    """Powers of ten."""

    whole: Int64s  # From 10^0 on
    high: Int64s  # From `_LEAST_POWER` on, the two halves of the leading 128 bits, rounded up
    low: Int64s


@cache
def powers_of_ten() -> Powers:
    def leading(power: int) -> bytes:
        above, below = 10 ** max(power, 0), 10 ** max(-power, 0)
        shift = 127 - _log2_of_ten_to(power)
        return (-(-(above << max(shift, 0)) // (below << max(-shift, 0)))).to_bytes(16, "little")

    halves = b"".join(map(leading, range(_LEAST_POWER, _GREATEST_POWER + 1)))
    low, high = np.frombuffer(halves, np.int64).reshape(-1, 2).T.copy()
    return Powers(10 ** np.arange(19, dtype=np.int64), high, low)


@step
def _log2_of_ten_to(power: int) -> int:
    return power * 1741647 >> 19


@step
def put_integer(text: Bytes, at: int, value: int, powers: Powers) -> int:
    """For any integer but -2^63."""
    text[at] = _MINUS
    return _put_digits(text, at + (value < 0), abs(value), _n_digits(abs(value), powers))


@step
def is_finite(bits: int) -> bool:
    return (bits >> _FRACTION_BITS) & _NOT_FINITE != _NOT_FINITE


@step
def put_float(text: Bytes, at: int, bits: int, powers: Powers) -> int:
    fraction, exponent = bits & ((1 << _FRACTION_BITS) - 1), (bits >> _FRACTION_BITS) & _NOT_FINITE
    if exponent == _NOT_FINITE and fraction:
        store_word(text, at, _NAN)
        return at + 3
    text[at] = _MINUS
    at += bits < 0
    if exponent == _NOT_FINITE or not exponent | fraction:
        store_word(text, at, _INF if exponent else _ZERO_POINT_ZEROS)
        return at + 3
    digits, power = _shortest(fraction, exponent, powers)
    digits, power = _without_zeros(digits, power)
    n_digits = _n_digits(digits, powers)
    n_whole = n_digits + power
    if -6 < n_whole <= 0:
        store_word(text, at, _ZERO_POINT_ZEROS)
        return _put_digits(text, at + 2 - n_whole, digits, n_digits)
    if 0 < n_whole <= 10 and power >= 0:
        end = _put_digits(text, at, digits * powers.whole[power], n_whole)
        store_word(text, end, _POINT_ZERO)
        return end + 2
    end, point = _put_digits(text, at + 1, digits, n_digits), n_whole if 0 < n_whole <= 10 else 1
    for i in range(at, at + point):
        text[i] = text[i + 1]
    text[at + point] = _POINT
    if 0 < n_whole <= 10:
        return end
    end -= n_digits == 1
    text[end], text[end + 1] = _E, _PLUS
    return put_integer(text, end + 1 + (n_whole > 0), n_whole - 1, powers)


@intrinsic
def _scaled(typing: Any, high: Any, low: Any, value: Any) -> Any:
    """The top word of a 128-bit number times `value`. It is made odd if the product goes on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.IntType(128)
        high, low, value = (builder.zext(one, wide) for one in values)
        carried = builder.lshr(builder.mul(low, value), wide(64))
        product = builder.add(builder.mul(high, value), carried)
        goes_on = builder.icmp_unsigned(">", builder.trunc(product, I64), I64(1))
        top = builder.trunc(builder.lshr(product, wide(64)), I64)
        return builder.or_(top, builder.zext(goes_on, I64))

    return types.int64(types.int64, types.int64, types.int64), emit


@step
def _shortest(fraction: int, exponent: int, powers: Powers) -> tuple[int, int]:
    """The digits and the power of ten. `lower` to `upper`, in quarters, rounds to the float."""
    whole = fraction | (1 << _FRACTION_BITS if exponent else 0)
    is_lopsided = (fraction == 0) & (exponent > 1)  # The float below is half as far away.
    exponent = max(exponent, 1) - _BIAS
    power = (exponent * 1262611 - is_lopsided * 524031) >> 22  # By log10(2) and log10(4 / 3)
    shift = exponent + _log2_of_ten_to(-power) + 1
    high, low = powers.high[-power - _LEAST_POWER], powers.low[-power - _LEAST_POWER]
    lower = _scaled(high, low, (4 * whole - 2 + is_lopsided) << shift) + (whole & 1)
    exact = _scaled(high, low, (4 * whole) << shift)
    upper = _scaled(high, low, (4 * whole + 2) << shift) - (whole & 1)
    digits = exact >> 2
    fewer = _quotient(digits, 10)
    fits_below, fits_above = lower <= 40 * fewer, 40 * fewer + 40 <= upper
    if (digits >= 10) & (fits_below != fits_above):
        return fewer + fits_above, power + 1
    fits_below, fits_above = lower <= 4 * digits, 4 * digits + 4 <= upper
    is_nearer_above = exact + (digits & 1) > 4 * digits + 2
    return digits + (fits_above if fits_below != fits_above else is_nearer_above), power


@step
def _quotient(value: int, divisor: int) -> int:
    """Without the care that negative numbers would take."""
    return int(np.int64(np.uint64(value) // np.uint64(divisor)))


@step
def _without_zeros(digits: int, power: int) -> tuple[int, int]:
    if _quotient(digits, 10) * 10 == digits:
        while _quotient(digits, 10_000) * 10_000 == digits:
            digits, power = _quotient(digits, 10_000), power + 4
        while _quotient(digits, 10) * 10 == digits:
            digits, power = _quotient(digits, 10), power + 1
    return digits, power


@step
def _n_digits(value: int, powers: Powers) -> int:
    about = bit_length(np.uint64(value | 1)) * 1233 >> 12  # By log10(2)
    return about + ((value | 1) >= powers.whole[about])


@step
def _put_digits(text: Bytes, at: int, value: int, n_digits: int) -> int:
    end = at + n_digits
    if n_digits <= 8:
        store_word(text, at, _eight_digits(value) >> 8 * (8 - n_digits))
        return end
    rest = _quotient(value, 10**8)
    first = _quotient(rest, 10**8)
    middle = _eight_digits(rest - first * 10**8)
    if n_digits > 16:
        store_word(text, at, _eight_digits(first) >> 8 * (24 - n_digits))
    store_word(text, max(at, end - 16), middle >> 8 * max(16 - n_digits, 0))
    store_word(text, end - 8, _eight_digits(value - rest * 10**8))
    return end


@step
def _eight_digits(value: int) -> int:
    """The first is in the lowest byte. Each line halves all the groups of digits at once."""
    high = _quotient(value, 10_000)
    fours = high | (value - high * 10_000) << 32
    high = (fours * 5243 >> 19) & 0x0000007F0000007F
    pairs = high | (fours - high * 100) << 16
    high = (pairs * 103 >> 10) & 0x000F000F000F000F
    return high | (pairs - high * 10) << 8 | _ZEROS
