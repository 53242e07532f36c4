"""Sorting rows by one key after another. Each key is looked up only for rows that still tie."""

from typing import NamedTuple

import numpy as np

from fastmine._kernels.data.sorting import Keyed, sort_by_key
from fastmine._kernels.intrinsics import bit_length, prefetch
from fastmine._kernels.jit import kernel, step
from fastmine._kernels.signatures import Bools, Int32s, Int64s, Out

_AHEAD = 32
_MAGNITUDE, _INFINITY = 2**63 - 1, 0x7FF << 52  # In the bits of a float


class Ranking(NamedTuple):
    rows: Out[Int64s]
    is_first: Out[Bools]  # Where a run of tied rows starts, and true after the last row
    space: Out[Int64s]  # Four places for each row, and DIGITS more


class Lists(NamedTuple):
    """Row `r` has the list `list_of[r]`, or list `r` if that is empty."""

    list_of: Int32s
    offsets: Int64s
    codes: Int32s
    bits: int  # That hold any code plus one


@kernel
def falling_keys(floats: Int64s, keys: Out[Int64s]) -> None:
    """From the bits of floats, unsigned keys that rise as those fall. NaN is last."""
    for i in range(len(floats)):
        magnitude = floats[i] & _MAGNITUDE
        key = floats[i] if floats[i] < 0 < magnitude else _MAGNITUDE - magnitude
        keys[i] = -1 if magnitude > _INFINITY else key


@kernel
def bucket_rows(keys: Int64s, ends: Out[Int64s], rows: Out[Int64s]) -> None:
    """Sort by the leading bits of unsigned keys. `ends` has a zero for each value of those."""
    least = greatest = np.uint64(keys[0])
    for row in range(len(keys)):
        least, greatest = min(least, np.uint64(keys[row])), max(greatest, np.uint64(keys[row]))
    shift = np.uint64(max(bit_length(greatest - least) - bit_length(np.uint64(len(ends) - 1)), 0))
    for row in range(len(keys)):
        ends[np.int64((np.uint64(keys[row]) - least) >> shift)] += 1
    place = 0
    for at in range(len(ends)):
        ends[at], place = place, place + ends[at]
    for row in range(len(keys)):
        bucket = np.int64((np.uint64(keys[row]) - least) >> shift)
        rows[ends[bucket]] = row
        prefetch(rows, ends[bucket] + 8)
        ends[bucket] += 1


@step
def _prepared(ranking: Ranking) -> tuple[Keyed, Int64s, int]:
    """Room to sort in, the places of the rows that tie, and their number."""
    rows, is_first, space = ranking
    n_rows, n_tied, places = len(rows), 0, space[3 * len(rows) :]
    for place in range(n_rows):
        places[n_tied] = place
        n_tied += not (is_first[place] & is_first[place + 1])
    keyed = Keyed(space, rows, space[n_rows:], space[2 * n_rows :], space[4 * n_rows :])
    return keyed, places, n_tied


@step
def _sort_runs(keyed: Keyed, is_first: Bools, places: Int64s, n_tied: int) -> None:
    start = 0
    for i in range(n_tied):
        if is_first[places[i] + 1]:
            sort_by_key(keyed, places[start], places[i] + 1)
            start = i + 1
    for i in range(1, n_tied):
        is_first[places[i]] |= keyed.keys[places[i]] != keyed.keys[places[i - 1]]


@kernel
def break_ties(ranking: Ranking, keys: Int64s) -> None:
    """By `keys[row]`, taken as unsigned."""
    keyed, places, n_tied = _prepared(ranking)
    for i in range(n_tied):
        prefetch(keys, keyed.rows[places[min(i + _AHEAD, n_tied - 1)]])
        keyed.keys[places[i]] = keys[keyed.rows[places[i]]]
    _sort_runs(keyed, ranking.is_first, places, n_tied)


@kernel
def break_ties_by_lists(ranking: Ranking, lists: Lists) -> None:
    """A key holds as many codes as fit. Its lowest bit says that the list goes on."""
    keyed, places, n_tied = _prepared(ranking)
    list_of, offsets, codes, bits = lists
    is_first, starts, stops = ranking.is_first, keyed.spare_keys, keyed.spare_rows
    depth, per_key = 0, 63 // bits
    while n_tied:
        for i in range(n_tied):
            starts[i] = keyed.rows[places[i]]
        for i in range(n_tied if len(list_of) else 0):
            prefetch(list_of, starts[min(i + _AHEAD, n_tied - 1)])
            starts[i] = list_of[starts[i]]
        for i in range(n_tied):
            prefetch(offsets, starts[min(i + _AHEAD, n_tied - 1)])
            starts[i], stops[i] = offsets[starts[i]] + depth, offsets[starts[i] + 1]
        for i in range(n_tied):
            prefetch(codes, starts[min(i + _AHEAD, n_tied - 1)])
            key, n_codes = 0, min(per_key, stops[i] - starts[i])
            for entry in range(starts[i], starts[i] + n_codes):
                key = key << bits | codes[entry] + 1
            goes_on = stops[i] - starts[i] > per_key
            keyed.keys[places[i]] = key << bits * (per_key - n_codes) + 1 | goes_on
        _sort_runs(keyed, is_first, places, n_tied)
        n_before, n_tied, depth = n_tied, 0, depth + per_key
        for i in range(n_before):
            place = places[n_tied] = places[i]
            n_tied += keyed.keys[place] & (not (is_first[place] & is_first[place + 1]))
