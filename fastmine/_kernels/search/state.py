"""The memory that a search works in. All of it is here, so a search can pause and resume."""

from typing import NamedTuple

from fastmine._kernels.data.lines import Shorts
from fastmine._kernels.search.records import Entries, Frames, Records, SearchState, Segments
from fastmine._kernels.signatures import Bools, Bytes, Int32s, Int64s, Out, Words


class Goal(NamedTuple):
    """What to report."""

    kind: int
    min_length: int
    max_length: int
    longest: int  # No basket has more frequent items.
    top_k: int  # 0: no ranking.
    shape_stride: int  # 0: store itemsets. Otherwise only count them, in `Sink.shapes`.


class Schedule(NamedTuple):
    """The tasks of one search, shared by its searchers."""

    owners: Int32s  # One task each, in output order.
    is_owner: Bools
    group_of: Int32s  # By item.
    minsups: Out[Int64s]  # By group. A top-k search raises them.
    board: Out[Int64s]  # See `schedule.py`.


class ItemRows(NamedTuple):
    """Rows in CSR form. Without weights, each counts once."""

    offsets: Int64s
    items: Int32s
    weights: Int64s


class PatternBase(NamedTuple):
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
    packed: Shorts  # Empty, unless its rows are as in `packed.py`.


class Extensions(NamedTuple):
    """The parent's slots that are frequent with its child, and tables by the parent's slot."""

    keys: Out[Int64s]  # Those slots. Higher bits may be added to set their order.
    unsorted: Out[Int64s]  # The keys, while they are put in order.
    supports: Out[Int64s]
    tally: Out[Int64s]  # Zero between uses.
    slot_of: Out[Int32s]  # NO_SLOT between uses.


class Scratch(NamedTuple):
    """Room for building a frame."""

    row: Out[Int32s]
    masks: Out[Words]
    mask_weights: Out[Int64s]
    table: Out[Int32s]
    tile: Out[Words]
    spare: Out[Int64s]  # For the bits of a word, or for `last_few.py`


class Sink(NamedTuple):
    """The current itemset, as codes, and where results go."""

    path: Out[Int32s]
    sorted_paths: Out[Int32s]  # A vector for each of its short prefixes.
    perfect: Out[Int32s]
    page: Out[Int32s]
    segments: Out[Segments]
    shapes: Out[Int64s]
    heap: Out[Int64s]


class Workspace(NamedTuple):
    """One thread's memory."""

    state: Out[Records[SearchState]]
    frames: Out[Frames]
    store: Store
    base: PatternBase
    extensions: Extensions
    scratch: Scratch
    sink: Sink
