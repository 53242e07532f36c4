"""Finding the prefix of each basket that a shard needs, and merging equal ones.

These are the group-dependent transactions of Li, Wang, Zhang, Zhang and Chang, "PFP: Parallel
FP-Growth for Query Recommendation", RecSys 2008.
"""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Int32s, Int64s, Out

_ODD = np.uint64(0x9E3779B97F4A7C15)


class Cuts(NamedTuple):
    """Cut `i` sends basket `rows[i]`, up to the position `stops[i]`, to `shards[i]`."""

    shards: Out[Int32s]
    rows: Out[Int64s]
    stops: Out[Int64s]


class Spans(NamedTuple):
    """Weighted ranges of an array of ranks."""

    starts: Out[Int64s]
    stops: Out[Int64s]
    weights: Out[Int64s]


@kernel
def list_cuts(
    offsets: Int64s, ranks: Int32s, shard_of: Int32s, latest_row: Out[Int64s], cuts: Cuts
) -> int:
    """Cut each row after the last item of each shard, and give the number of cuts.

    `shard_of` is -1 for an item that no shard owns. `latest_row`, by shard, starts at -1.
    """
    n_cuts = 0
    for row in range(len(offsets) - 1):
        for stop in range(offsets[row + 1], offsets[row], -1):
            shard = shard_of[ranks[stop - 1]]
            if shard >= 0 and latest_row[shard] != row:
                latest_row[shard] = row
                cuts.shards[n_cuts], cuts.rows[n_cuts], cuts.stops[n_cuts] = shard, row, stop
                n_cuts += 1
    return n_cuts


@step
def _hash(span: Int32s) -> np.int64:
    mixed = _ODD
    for i in range(len(span)):
        mixed = (mixed + np.uint64(span[i])) * _ODD
        mixed ^= mixed >> np.uint64(29)
    return np.int64(mixed >> np.uint64(1))


@step
def _are_equal(left: Int32s, right: Int32s) -> bool:
    if len(left) != len(right):
        return False
    i = 0
    while i < len(left) and left[i] == right[i]:
        i += 1
    return i == len(left)


@kernel
def merge_spans(ranks: Int32s, spans: Spans, slots: Out[Int64s]) -> int:
    """Move the first of each set of equal spans to the front, with the weight of them all.

    `slots` starts at zero, and its size is a power of two above the number of spans. A slot holds
    the high half of a hash over a kept span's number from 1. Gives the number of spans kept.
    """
    starts, stops, weights = spans
    n_kept, mask = 0, len(slots) - 1
    for i in range(len(starts)):
        span = ranks[starts[i] : stops[i]]
        hashed = _hash(span)
        slot, tag = hashed & mask, hashed >> 32
        while slots[slot]:
            kept = (slots[slot] & 0xFFFFFFFF) - 1
            if slots[slot] >> 32 == tag and _are_equal(span, ranks[starts[kept] : stops[kept]]):
                weights[kept] += weights[i]
                break
            slot = (slot + 1) & mask
        if not slots[slot]:
            starts[n_kept], stops[n_kept], weights[n_kept] = starts[i], stops[i], weights[i]
            n_kept += 1
            slots[slot] = tag << 32 | n_kept
    return n_kept
