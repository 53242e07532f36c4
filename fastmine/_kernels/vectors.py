"""Fixed-width SIMD vectors for kernels. LLVM splits them to fit whatever CPU it compiles for.

A vector supports `+ - * & | ^ << >>` (and `/` for floats) with another of its type.
"""

from functools import reduce
from typing import Any

from llvmlite import ir

from fastmine._kernels.deferred import Vector, element_pointer, types
from fastmine._kernels.intrinsics import I1, I32, I64, call_llvm
from fastmine._kernels.jit import intrinsic, step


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


@intrinsic
def lanes_in(typing: Any, vector: Any) -> Any:
    """The number of lanes, as a constant."""
    return types.literal(vector.lanes)(vector), lambda *_: I64(vector.lanes)


@intrinsic
def _shift_in(typing: Any, before: Any, vector: Any) -> Any:
    """`vector` moved up one lane, with the last lane of `before` entering at the bottom."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = vector.lanes
        return builder.shuffle_vector(*values, lane_indices(range(lanes - 1, 2 * lanes - 1)))

    return vector(before, vector), emit


@intrinsic
def sorted_lanes(typing: Any, vector: Any) -> Any:
    """The lanes in rising order, by Batcher's bitonic network: no branch, and no use of memory."""
    lanes, suffix = range(vector.lanes), vector.llvm_suffix

    def exchange(builder: Any, ours: Any, flip: int) -> Any:
        theirs = builder.shuffle_vector(ours, ours, lane_indices(i ^ flip for i in lanes))
        low = call_llvm(builder, f"llvm.smin.{suffix}", ours.type, ours, theirs)
        high = call_llvm(builder, f"llvm.smax.{suffix}", ours.type, ours, theirs)
        picks = lane_indices(i + len(lanes) * (i > i ^ flip) for i in lanes)
        return builder.shuffle_vector(low, high, picks)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = values[0]
        for run in (2 << level for level in range(vector.lanes.bit_length() - 1)):
            # Each lane meets its mirror image in the run, then partners at halving distances.
            for flip in (run - 1, *(run >> shift for shift in range(2, run.bit_length()))):
                result = exchange(builder, result, flip)
        return result

    return vector(vector), emit


def interleave(builder: Any, first: ir.Value, second: ir.Value, run: int) -> list[ir.Value]:
    """The even runs of `run` lanes from both vectors in turn, then the odd runs."""
    lanes = first.type.count
    even = [lane + lanes - run if lane & run else lane for lane in range(lanes)]
    masks = (lane_indices(lane + shift for lane in even) for shift in (0, run))
    return [builder.shuffle_vector(first, second, mask) for mask in masks]


@intrinsic
def four_sums(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The lane sums of four vectors of four or eight lanes, as one vector. Words give integers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        add = builder.fadd if a.is_float else builder.add
        pairs = [add(*interleave(builder, values[at], values[at + 1], 1)) for at in (0, 2)]
        sums = add(*interleave(builder, pairs[0], pairs[1], 2))
        halves = (lane_indices(range(start, start + 4)) for start in range(0, a.lanes, 4))
        return reduce(add, [builder.shuffle_vector(sums, sums, half) for half in halves])

    return Vector(a.dtype if a.is_float else types.int64, 4)(a, b, c, d), emit


@intrinsic
def kept_lanes(typing: Any, vector: Any, bits: Any) -> Any:
    """The lanes `i` for which bit `i` of a word is set, and zero in the others."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        low = builder.trunc(values[1], ir.IntType(vector.lanes))
        flags = builder.bitcast(low, ir.VectorType(I1, vector.lanes))
        return builder.select(flags, values[0], ir.Constant(values[0].type, None))

    return vector(vector, types.uint64), emit


@intrinsic
def lanes_where(typing: Any, word: Any, vector: Any) -> Any:
    """Lane `i` of a vector of integers where bit `i` of the word is set, and otherwise 0."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.trunc(values[0], ir.IntType(vector.lanes))
        flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), vector.lanes))
        return builder.select(flags, values[1], ir.Constant(values[1].type, None))

    return vector(types.uint64, vector), emit


@intrinsic
def widened(typing: Any, vector: Any) -> Any:
    """A vector of signed integers, with 64 bits to a lane."""
    wide = Vector(types.int64, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sext(values[0], context.get_value_type(wide))

    return wide(vector), emit


def _comparison(symbol: str) -> Any:
    """An intrinsic that gives a word whose bit `i` compares lane `i` of two signed vectors."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.icmp_signed(symbol, *values)
        return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), I64)

    return intrinsic(lambda typing, left, right: (types.uint64(left, right), emit))


def lanewise(llvm_name: str, arity: int) -> Any:
    """An intrinsic that applies `llvm.<llvm_name>` to `arity` vectors of one type, or floats."""

    def typed(vector: Vector) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            name = f"llvm.{llvm_name}.{getattr(vector, 'llvm_suffix', 'f64')}"
            return call_llvm(builder, name, values[0].type, *values)

        return vector(*[vector] * arity), emit

    by_arity = (
        lambda typing, a: typed(a),
        lambda typing, a, b: typed(a),
        lambda typing, a, b, c: typed(a),
    )
    return intrinsic(by_arity[arity - 1])


lanes_below = _comparison("<")
lanes_equal = _comparison("==")
lane_popcount = lanewise("ctpop", 1)
lane_min = lanewise("smin", 2)
lane_max = lanewise("smax", 2)
multiply_add = lanewise("fmuladd", 3)


@step
def insert_sorted(before: Any, vector: Any, value: Any) -> Any:
    """A sorted vector with `value` put in its place. `before` is the vector that it continues."""
    return lane_min(vector, lane_max(_shift_in(before, vector), splat(value, lanes_in(vector))))
