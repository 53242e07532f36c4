"""Design matrices as kernels see them, and the tiles that dense ones are worked on in.

A tile is a run of rows, copied while it is in the cache: centred, in float64, and with each
column as one contiguous line, so that a vector holds several rows whatever the width. Every
layout and precision therefore shares the same arithmetic. For a pass over wide row-wise data, the
lines are the rows instead.
"""

from typing import Any, NamedTuple

from fastmine._kernels.intrinsics import prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.linear.floats import (
    LANES,
    every,
    lanes_at,
    read_lanes,
    read_one,
    transpose_square,
)
from fastmine._kernels.signatures import Bools, Float64s, Int32s, Int64s, Out
from fastmine._kernels.vectors import four_sums, lanes_in, load, multiply_add, store

HEIGHT_STEP = 4 * LANES  # A tile's height is a multiple of this.
LINE_GAP = 8  # Keeps lines from sharing cache sets.
STRIDED, BY_ROW, BY_COLUMN = range(3)


class Dense(NamedTuple):
    """Cell (i, j) lies at `addresses[j] + i * row_bytes`, or for column-wise data, i floats on."""

    addresses: Int64s
    single: Bools  # Whether each column is float32.
    row_bytes: int
    layout: int  # BY_ROW needs at least LANES columns.
    rows: Int64s  # The rows in use. Empty: all.
    centre: Float64s


class Sparse(NamedTuple):
    """Compressed rows, with rising columns in each."""

    starts: Int64s
    stops: Int64s
    columns: Int32s
    values: Float64s


class Span(NamedTuple):
    """The rows of one call, and its working memory."""

    start: int
    stop: int
    height: int
    scratch: Out[Float64s]  # Zeroed at first.
    rows: Out[Int64s]  # As long as a tile is high.


@step
def first_aligned(array: Any) -> int:
    """The position of the array's first cache line boundary."""
    return -int(array.ctypes.data >> 3) & 7


@step
def round_up(size: int, multiple: int) -> int:
    return (size + multiple - 1) // multiple * multiple


@step
def row_number(X: Dense, position: int) -> int:
    return X.rows[position] if len(X.rows) else position


@step
def row_step(X: Dense, column: int) -> int:
    """The bytes between two rows of a column."""
    if X.layout == BY_COLUMN:
        return 4 if X.single[column] else 8
    return X.row_bytes


@step
def pack(X: Dense, span: Span, start: int, tile: Any) -> None:
    """Fill the tile from row `start`. Past the span's end, its last row is repeated."""
    height, rows, line = span.height, span.rows, span.height + LINE_GAP
    scale = X.row_bytes if X.layout == BY_ROW else 1
    for at in range(height):
        rows[at] = row_number(X, min(start + at, span.stop - 1)) * scale
    if X.layout == BY_ROW:
        _pack_squares(X, rows, height, tile)
        return
    is_run = X.layout == BY_COLUMN and len(X.rows) == 0 and start + height <= span.stop
    for column in range(len(X.addresses)):
        address, single, centre = X.addresses[column], X.single[column], X.centre[column]
        size = row_step(X, column)
        if is_run:
            for at in range(0, height, LANES):
                values = read_lanes(address + (start + at) * size, single)
                store(tile, column * line + at, values - every(centre))
        else:
            at = 0
            while at < height:
                tile[column * line + at] = read_one(address + rows[at] * size, single) - centre
                at += 1


@step
def _pack_squares(X: Dense, offsets: Any, height: int, tile: Any) -> None:
    width, line, single = len(X.addresses), height + LINE_GAP, X.single[0]
    for at in range(0, height, LANES):
        for first in range(0, width, LANES):
            column = min(first, width - LANES)  # The last square overlaps the one before.
            centre = lanes_at(X.centre, column)
            position = column * line + at
            for values in transpose_square(X.addresses[column], offsets[at:], single, centre):
                store(tile, position, values)
                position += line


@step
def pack_by_row(X: Dense, span: Span, start: int, tile: Any, line: int) -> None:
    """As `pack`, but with each row of row-wise data as a line."""
    last, single = len(X.addresses) - LANES, X.single[0]
    for at in range(span.height):
        address = X.addresses[0] + row_number(X, min(start + at, span.stop - 1)) * X.row_bytes
        for first in range(0, last + LANES, LANES):
            column = min(first, last)  # The last vector overlaps the one before.
            values = read_lanes(address + column * (4 if single else 8), single)
            store(tile, at * line + column, values - lanes_at(X.centre, column))


@step
def prefetch_row(X: Dense, row: int) -> None:
    """Start loading a row of row-wise data."""
    first = X.addresses[0] + row * X.row_bytes
    length = X.addresses[len(X.addresses) - 1] - X.addresses[0]
    for offset in range(0, length, 64):  # The same count for every row, so the branch is foreseen.
        prefetch(first, offset, level=2)
    prefetch(first, length, level=2)


@step
def prefetch_parts(X: Dense, span: Span, start: int, first: int, count: int) -> None:
    """Start loading some rows, or columns, of the tile at `start`.

    Spread through the arithmetic on one tile, this hides the wait for the next.
    """
    if X.layout == BY_ROW:
        low, high = start + first, min(start + min(first + count, span.height), span.stop)
        if len(X.rows) == 0 and 0 < X.row_bytes <= 8 * len(X.addresses):  # One unbroken run.
            for offset in range(low * X.row_bytes, high * X.row_bytes, 64):
                prefetch(X.addresses[0], offset, level=2)
        else:
            for at in range(low, high):
                prefetch_row(X, row_number(X, at))
    elif X.layout == BY_COLUMN and len(X.rows) == 0:
        for column in range(first, min(first + count, len(X.addresses))):
            size = row_step(X, column)
            for offset in range(start * size, (start + span.height) * size, 64):
                prefetch(X.addresses[column], offset, level=2)


@step
def parts_per_turn(X: Dense, span: Span, turns: int) -> int:
    """The `count` with which `turns` calls of `prefetch_parts` cover a tile."""
    return ((span.height if X.layout == BY_ROW else len(X.addresses)) + turns - 1) // turns


@step
def fill_line(values: Any, shift: float, span: Span, start: int, line: Any) -> None:
    """Copy a tile's share of per-row values, less `shift`, then zeros. No values means ones."""
    count = min(span.height, span.stop - start)
    whole = count - count % LANES
    for at in range(0, whole, LANES):
        store(line, at, lanes_at(values, start + at) - every(shift) if len(values) else every(1.0))
    at = whole
    while at < span.height:
        line[at] = 0.0 if at >= count else values[start + at] - shift if len(values) else 1.0
        at += 1


@step
def four_at(array: Any, index: int, stride: int) -> Any:
    """Four vectors, `stride` apart."""
    a, b = lanes_at(array, index), lanes_at(array, index + stride)
    return a, b, lanes_at(array, index + 2 * stride), lanes_at(array, index + 3 * stride)


@step
def four_zeros() -> Any:
    zero = every(0.0)
    return zero, zero, zero, zero


@step
def add_scaled(sums: Any, factor: Any, vectors: Any) -> Any:
    """`sums + factor * vectors`, four at a time."""
    a, b, c, d = vectors
    e, f, g, h = sums
    e, f = multiply_add(factor, a, e), multiply_add(factor, b, f)
    return e, f, multiply_add(factor, c, g), multiply_add(factor, d, h)


@step
def add_to(array: Any, index: int, vector: Any) -> None:
    store(array, index, load(array, index, lanes_in(vector)) + vector)


@step
def dot_two_by_four(two: Any, four: Any, length: int) -> Any:
    """Both are an array and the distance between its lines. Gives a vector for each of the two."""
    (left, gap), (right, line) = two, four
    a = b = four_zeros()
    for at in range(0, length, LANES):
        vectors = four_at(right, at, line)
        a = add_scaled(a, lanes_at(left, at), vectors)
        b = add_scaled(b, lanes_at(left, at + gap), vectors)
    return four_sums(*a), four_sums(*b)


@step
def dot_block(left: Any, right: Any, line: int, length: int) -> Any:
    """The dot products of four lines with four lines, as one vector for each left line."""
    upper = dot_two_by_four((left, line), (right, line), length)
    return upper + dot_two_by_four((left[2 * line :], line), (right, line), length)


@step
def dot(left: Any, right: Any, length: int) -> Any:
    """A dot product over a multiple of LANES, still spread over the lanes."""
    even = odd = every(0.0)
    for at in range(0, length, LANES):
        even, odd = odd, multiply_add(lanes_at(left, at), lanes_at(right, at), even)
    return even + odd


@kernel(reassociate=True)
def inner_product(left: Float64s, right: Float64s) -> float:
    """Unlike NumPy's, it wakes no BLAS thread."""
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@kernel(reassociate=True)
def axpy(factor: float, source: Float64s, target: Out[Float64s]) -> None:
    for at in range(len(target)):
        target[at] += factor * source[at]


@step
def add_multiple(target: Any, factor: float, source: Any, length: int) -> None:
    """`target += factor * source`, over a multiple of LANES."""
    for at in range(0, length, LANES):
        store(target, at, multiply_add(every(factor), lanes_at(source, at), lanes_at(target, at)))


@kernel
def copy_tile(X: Dense, span: Span) -> None:
    """Pack one tile into the span's scratch."""
    pack(X, span, span.start, span.scratch)
