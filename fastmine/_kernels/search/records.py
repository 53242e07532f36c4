"""The search's records: single values that change in place, unlike a named tuple's fields."""

from enum import IntEnum
from inspect import get_annotations
from typing import ClassVar, Protocol, TypeAlias, TypeVar, overload

import numpy as np

Element = TypeVar("Element", covariant=True)


class Record:
    """A NumPy record with the annotated fields. Kernels use them as attributes, by reference."""

    dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls) -> None:
        fields = [
            (name, getattr(hint, "dtype", np.bool_ if hint is bool else np.int64))
            for name, hint in get_annotations(cls).items()
        ]
        cls.dtype = np.dtype(fields, align=True)


class Records(Protocol[Element]):
    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, index: int, /) -> Element: ...
    @overload
    def __getitem__(self, index: slice, /) -> "Records[Element]": ...


class Form(IntEnum):
    """How a frame holds its projected database."""

    EMPTY, OCCURRENCES, BITMAP, TIDSETS, WORDS, FP_TREE, NARROW_TREE = range(7)


class Entry(Record):
    """One slot of a frame."""

    item: int
    code: int  # What results call the item.
    support: int
    place: int  # Its tidset or where that starts, its bit, or its slot. At first, its parent's.


class Frame(Record):
    form: Form
    n_candidates: int
    n_slots: int
    child: int  # The candidate being visited.
    support: int  # Of the frame's own itemset.
    n_perfect: int  # Its perfect extensions, found here or further up.
    entries: int  # Where its slots start in `Store.entries`.
    ints: int  # From here to `ints_end` is its part of `Store.ints`.
    ints_end: int
    words: int  # Where its tidsets' weights, its narrow tree's header or its packed rows start.
    words_end: int
    stride: int  # Words in a tidset, or in a column of the bitmap.
    n_rows: int  # Those listed for it in the bitmap,
    n_columns: int  # and the columns that its slots are in. 0: it has no list.
    has_long_rows: bool
    work_mark: int  # `SearchState.work` when the previous child's subtree began.


class Needs(Record):
    """The size that each array of these names must have. Python grows those that fall short."""

    entries: int
    ints: int
    words: int
    items: int
    offsets: int
    weights: int
    masks: int
    mask_weights: int
    table: int
    shapes: int
    heap: int


class SearchState(Record):
    searcher: int
    depth: int
    minsup: int
    group: int
    needs: Needs
    unfinished: bool  # A visit that ran out of room starts again.
    task: int
    stolen: int  # A claim on another searcher's task, kept while its frame is rebuilt.
    work: int  # In the unit of `cost_model.py`.
    pause_at: int
    sibling_work: int  # What the previous child's subtree took.
    n_base_rows: int
    n_nodes: int  # On the stack of `square.py`.
    key: int  # Where the output now being written belongs in the whole.
    segment_open: bool
    n_segments: int
    n_ints: int
    n_rows: int  # On the page.
    heap_size: int
    heap_rows: int
    # Apriori:
    position: int  # How far it has read in its piece of this level.
    n_intersected: int  # The path's first so many prefixes have their tidsets on the stack.
    next_level_size: int  # How much of the next level is in `Store.ints`.
    n_joins: int  # The pairs to join in all the classes that it has written.


class Segment(Record):
    """A run of packed results: see `expansion.py`."""

    key: int
    group: int
    address: int
    n_ints: int
    n_rows: int
    n_entries: int


Entries: TypeAlias = Records[Entry]
Frames: TypeAlias = Records[Frame]
Segments: TypeAlias = Records[Segment]
