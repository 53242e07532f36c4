"""The memory that a search works in. All of it is here, so a search can pause and resume.

An *item* is a rank: 0 is the most frequent. Each itemset has one *owner*, its last-ranked item.
A *frame* holds the baskets that contain the current itemset, reduced to the items still frequent
there. Those are numbered afresh as *slots*: first the *candidates*, which may extend the itemset,
then the *closers*, which belong to other branches and only show that it is not closed or maximal.
Candidate `j` is extended by the slots before `j` alone, so each itemset is reached once.
"""

from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.jit import step
from fastmine._kernels.signatures import Bools, Bytes, Int32s, Int64s, Out, Words

ALL, CLOSED, MAXIMAL = range(3)

# Why a kernel returned.
DONE, PAUSED, NEEDS_ROOM, PAGE_FULL, RUNNING = range(5)

# How a frame holds its baskets.
BARE, ROWS, BITSETS, TREE, SINGLE_PATH, NARROW_TREE = range(6)

LANES = 16  # 32-bit items are moved this many at a time, so their buffers have as much slack.
NO_SLOT = np.int32(2**31 - 1)  # Sorts after every slot, and ends a row.

signed: Any = np.int64  # In Numba, `int` leaves the width and the sign of an integer as they are.


def record(*fields: str) -> np.dtype[np.void]:
    return np.dtype([(field, np.int64) for field in fields], align=True)


ENTRY = record("item", "count", "place")
FRAME = record(
    "form",
    "n_candidates",
    "n_slots",
    "child",  # The candidate being visited.
    "count",  # Of the frame's own itemset.
    "n_perfect",  # Items in every one of its baskets, here or further up.
    "entries",  # Where its slots start in `Store.entries`.
    "ints",  # From here to `ints_end` is its part of `Store.ints`.
    "ints_end",
    "words_end",
    "words",  # Where its bitsets' weights, or its narrow tree's header, start.
    "stride",  # Words in a bitset.
    "has_long_rows",
    "work_mark",  # `STATE.work` when the previous child's subtree began.
)
STATE = record(
    "worker",
    "depth",
    "min_count",
    "group",
    "unfinished",  # A visit that ran out of room starts again.
    "task",
    "stolen",  # A claim on another worker's task, kept while its frame is rebuilt.
    "work",  # In units of about one vector operation.
    "pause_at",
    "sibling_work",  # What the previous child's subtree took.
    "n_base_rows",
    "key",  # Where the output now being written belongs in the whole.
    "segment_open",
    "n_segments",
    "n_ints",
    "n_rows",  # On the page.
    "heap_size",
    "heap_rows",
    "n_class_ints",  # Apriori's next level.
    "n_joins",
)
SEGMENT = record("key", "address", "n_ints", "n_rows", "n_entries")

Entries: TypeAlias = Annotated[NDArray[Any], ENTRY]
Frames: TypeAlias = Annotated[NDArray[Any], FRAME]
States: TypeAlias = Annotated[NDArray[Any], STATE]
Segments: TypeAlias = Annotated[NDArray[Any], SEGMENT]


class Goal(NamedTuple):
    """What to report."""

    kind: int
    min_length: int
    max_length: int
    top_k: int  # 0: no ranking.
    shape_stride: int  # 0: store itemsets. Otherwise only count them, in `Sink.shapes`.


class Plan(NamedTuple):
    """The tasks of one search, shared by its workers."""

    owners: Int32s  # One task each, in output order.
    is_owner: Bools
    group_of: Int32s  # By item.
    min_counts: Out[Int64s]  # By group. A top-k search raises them.
    board: Out[Int64s]  # See `schedule.py`.


class ItemRows(NamedTuple):
    """Rows in CSR form. Without weights, each counts once."""

    offsets: Int64s
    items: Int32s
    weights: Int64s


class Base(NamedTuple):
    """A conditional pattern base: the baskets that hold the child, in its parent's slots."""

    offsets: Out[Int64s]
    items: Out[Int32s]
    weights: Out[Int64s]
    rows: Out[Bytes]  # The low bits of each item's row number, so that loops need not stop at rows.


class Store(NamedTuple):
    """Stacks that frames are allocated on."""

    entries: Out[Entries]
    ints: Out[Int32s]
    words: Out[Words]


class Root(NamedTuple):
    """The frame of the empty itemset, built in shards by several threads and then only read."""

    shards: Out[Frames]
    store: Store


class Found(NamedTuple):
    """The slots that are frequent beside the child, and tables by the parent's slot."""

    keys: Out[Int64s]
    counts: Out[Int64s]
    places: Out[Int64s]
    tally: Out[Int64s]  # Zero between uses.
    slot_of: Out[Int32s]  # NO_SLOT between uses.


class Scratch(NamedTuple):
    """Room for building a frame."""

    row: Out[Int32s]
    masks: Out[Words]
    mask_weights: Out[Int64s]
    table: Out[Int32s]
    tile: Out[Words]


class Sink(NamedTuple):
    """The current itemset, and where results go."""

    path: Out[Int32s]
    perfect: Out[Int32s]
    page: Out[Int32s]
    segments: Out[Segments]
    shapes: Out[Int64s]
    heap: Out[Int64s]


class Workspace(NamedTuple):
    """One thread's memory."""

    state: Out[States]
    needs: Out[Int64s]
    frames: Out[Frames]
    store: Store
    base: Base
    found: Found
    scratch: Scratch
    sink: Sink


# The arrays that grow on request, in the order of `Workspace.needs`.
GROWING = (
    "entries",
    "ints",
    "words",
    "items",
    "offsets",
    "weights",
    "masks",
    "mask_weights",
    "table",
    "shapes",
    "heap",
)
ENTRIES, INTS, WORDS, ITEMS, OFFSETS, WEIGHTS, MASKS, MASK_WEIGHTS, TABLE, SHAPES, HEAP = range(11)


@step
def has_room(needs: Int64s, which: int, array: NDArray[Any], size: int) -> bool:
    """Whether `array` has `size` elements. If not, ask Python to grow it."""
    if size <= len(array):
        return True
    needs[which] = size
    return False
