"""The cost model by which Eclat chooses a frame's form. Its unit is one vector intersected.

`python -m benchmarks.mining.fit_costs` fits the weights again. A poor choice only costs time.
"""

from fastmine._kernels.data.bits import LINE_WORDS, WORD_LANES
from fastmine._kernels.jit import step
from fastmine._kernels.search.bitmap import columns_for
from fastmine._kernels.search.constants import NO_SLOT
from fastmine._kernels.search.masks import blocks_for
from fastmine._kernels.search.records import Form, Frame

VECTOR_BITS = 64 * WORD_LANES
OUT_OF_CACHE = 3 << 15  # Tidsets of this many vectors miss the cache every time.

# The weights: of tidsets,
VECTOR = 1 if WORD_LANES == 8 else 2  # Without AVX-512, counting bits takes many steps.
INTERSECTION = 3  # Starting one, and adding up its lanes.
CACHE_MISS = 3.0
TIDSET_BIT = 1 / 32  # Building one.
# of occurrence lists,
PAIR_IN_ROW = 2.5
OCCURRENCE = 20
OCCURRENCE_LIST = 200
# of the bitmap,
BITMAP_ROW = 1
ADDED_LINE = 2
BITMAP_COLUMN = 40
BITMAP_ENTRY = 10  # Building it
# and of condensing, for each 64 slots.
TRANSPOSED_VECTOR = 400
MERGED_ROW = 8
CONDENSING = 2000  # Only once.

VISIT = 40  # Any itemset's frame. Like other rough additions to `work`, this is not fitted.


@step
def tidsets_cost(n_slots: int, n_rows: int) -> float:
    """Of building tidsets, and intersecting every pair of them."""
    n_vectors = n_rows / VECTOR_BITS + INTERSECTION
    misses = CACHE_MISS * min(n_slots * n_vectors / OUT_OF_CACHE, 1.0)
    return n_slots * n_slots / 2 * n_vectors * (VECTOR + misses) + TIDSET_BIT * n_rows * n_slots


@step
def occurrences_cost(n_slots: int, n_rows: int, row_length: float) -> float:
    """Of building occurrence lists, and walking every pair in every row."""
    per_row = row_length * (PAIR_IN_ROW * row_length + OCCURRENCE)
    return n_rows * per_row + OCCURRENCE_LIST * n_slots


@step
def prefers_tidsets(n_slots: int, n_rows: int, row_length: float) -> bool:
    return tidsets_cost(n_slots, n_rows) < occurrences_cost(n_slots, n_rows, row_length)


def root_form(n_items: int, n_rows: int, row_length: float, may_be_bitmap: bool) -> Form:
    n_columns = columns_for(n_items)
    # With more columns, the lines of a row outweigh its items, in time and in memory.
    if may_be_bitmap and n_columns * max(n_columns, 2) <= row_length and n_rows < NO_SLOT:
        form, cost = Form.BITMAP, n_rows * row_length * (BITMAP_ENTRY + ADDED_LINE * n_columns)
    else:
        form, cost = Form.OCCURRENCES, occurrences_cost(n_items, n_rows, row_length)
    return Form.TIDSETS if tidsets_cost(n_items, n_rows) < cost else form


@step
def bitmap_cost(n_rows: int, n_columns: int) -> int:
    """Of counting one child in the bitmap."""
    return n_rows * BITMAP_ROW + n_columns * (n_rows * ADDED_LINE + BITMAP_COLUMN)


@step
def prefers_bitmap(parent: Frame, frame: Frame, n_tested: int) -> bool:
    """Whether a child in tidsets has so few rows that it is quicker to add those up."""
    in_tidsets = n_tested * (parent.stride // WORD_LANES + INTERSECTION)
    in_bitmap = bitmap_cost(frame.support, parent.n_columns) + 2 * parent.stride
    return parent.n_columns > 0 and in_bitmap < in_tidsets


@step
def condensing_cost(n_slots: int, n_vectors: int, n_rows: int) -> int:
    return blocks_for(n_slots) * (TRANSPOSED_VECTOR * n_vectors + MERGED_ROW * n_rows) + CONDENSING


@step
def most_rows(frame: Frame) -> int:
    return min(frame.support, 64 * frame.stride)


@step
def is_worth_condensing(frame: Frame, sibling_work: int) -> bool:
    """Whether the search below will repay dropping the frame's empty rows and merging its twins.

    The previous sibling's subtree predicts the work; it is at least a few intersections for each
    pair.
    """
    n_vectors = frame.stride // WORD_LANES
    expected = max(sibling_work, 2 * frame.n_candidates * frame.n_slots * n_vectors)
    cost = condensing_cost(frame.n_slots, n_vectors, most_rows(frame))
    return frame.stride > 2 * LINE_WORDS and expected > cost
