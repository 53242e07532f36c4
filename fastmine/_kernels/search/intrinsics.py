"""Machine operations that only the search needs."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.np.arrayobj import populate_array

from fastmine._kernels.intrinsics import I64, call_llvm, element_pointer, intrinsic
from fastmine._kernels.vectors import Vector, lane_indices


@intrinsic
def lanes_below(typing: Any, left: Any, right: Any) -> Any:
    """A word whose bit `i` says whether `left[i] < right[i]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        below = builder.icmp_signed("<", *values)
        return builder.zext(builder.bitcast(below, ir.IntType(left.lanes)), I64)

    return types.uint64(left, right), emit


@intrinsic
def lanes_in(typing: Any, vector: Any) -> Any:
    """The number of lanes, which is a constant of the vector's type."""
    return types.int64(vector), lambda *_: I64(vector.lanes)


@intrinsic
def load_like(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """`vectors.load`, with as many lanes as `vector`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = element_pointer(context, builder, array, values[0], values[1], vector.lanes)
        return builder.load(builder.bitcast(pointer, values[2].type.as_pointer()), align=1)

    return vector(array, types.int64, vector), emit


@intrinsic
def shift_in(typing: Any, before: Any, vector: Any) -> Any:
    """`vector` moved up one lane, with the last lane of `before` entering at the bottom."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = vector.lanes
        return builder.shuffle_vector(*values, lane_indices(range(lanes - 1, 2 * lanes - 1)))

    return vector(before, vector), emit


@intrinsic
def sorted_lanes(typing: Any, vector: Any) -> Any:
    """The lanes in rising order, by a bitonic network: no branch, and no use of memory."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result, lanes = values[0], range(vector.lanes)
        for run in (2 << level for level in range(vector.lanes.bit_length() - 1)):
            # Each lane meets its mirror image in the run, then partners at halving distances.
            for flip in (run - 1, *(run >> shift for shift in range(2, run.bit_length()))):
                other = builder.shuffle_vector(
                    result, result, lane_indices(i ^ flip for i in lanes)
                )
                low, high = (
                    call_llvm(
                        builder, f"llvm.{name}.{vector.llvm_suffix}", other.type, result, other
                    )
                    for name in ("smin", "smax")
                )
                picks = lane_indices(i + len(lanes) * (i > i ^ flip) for i in lanes)
                result = builder.shuffle_vector(low, high, picks)
        return result

    return vector(vector), emit


@intrinsic
def four_sums(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The lane sums of four vectors of eight words, as one vector of four integers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def fold(left: Any, right: Any, lanes: list[int], distance: int) -> Any:
            partners = [lane + distance for lane in lanes]
            halves = (
                builder.shuffle_vector(left, right, lane_indices(x)) for x in (lanes, partners)
            )
            return builder.add(*halves)

        pairs = [fold(values[i], values[i + 1], [0, 8, 2, 10, 4, 12, 6, 14], 1) for i in (0, 2)]
        all_four = fold(pairs[0], pairs[1], [0, 1, 8, 9, 4, 5, 12, 13], 2)
        return fold(all_four, all_four, [0, 1, 2, 3], 4)

    return Vector(types.int64, 4)(a, b, c, d), emit


def _long_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = element_pointer(context, builder, signature.args[0], values[0], values[1], span=2)
    return builder.bitcast(pointer, I64.as_pointer())


@intrinsic
def read_long(typing: Any, ints: Any, index: Any) -> Any:
    """The 64-bit integer held in two 32-bit elements."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_long_pointer(context, builder, signature, values), align=4)

    return types.int64(ints, types.int64), emit


@intrinsic
def write_long(typing: Any, ints: Any, index: Any, value: Any) -> Any:
    """Put a 64-bit integer in two 32-bit elements."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _long_pointer(context, builder, signature, values), align=4)

    return types.none(ints, types.int64, types.int64), emit


@intrinsic
def atomic_store(typing: Any, longs: Any, index: Any, value: Any) -> Any:
    """Set `longs[index]` so that other threads see the old value or the new."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = element_pointer(context, builder, longs, values[0], values[1])
        builder.atomic_rmw("xchg", pointer, values[2], "monotonic")

    return types.none(longs, types.int64, types.int64), emit


@intrinsic
def ints_at(typing: Any, address: Any, size: Any) -> Any:
    """A read-only view of `size` 32-bit integers in memory that the caller keeps alive."""
    view_type = types.Array(types.int32, 1, "C", readonly=True)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = context.make_array(view_type)(context, builder)
        data = builder.inttoptr(values[0], view.data.type)
        populate_array(view, data, [values[1]], [I64(4)], I64(4), meminfo=None)
        return view._getvalue()

    return view_type(types.int64, types.int64), emit
