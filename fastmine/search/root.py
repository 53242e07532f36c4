"""Building the root frame: all the baskets, in the form that the algorithm starts from."""

from collections.abc import Callable
from itertools import accumulate
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.data.bits import LINE_WORDS, WORD_LANES
from fastmine._kernels.search import narrow_tree
from fastmine._kernels.search.bitmap import build_bitmap, columns_for, lists_size
from fastmine._kernels.search.constants import ALL, LANES, MAXIMAL
from fastmine._kernels.search.cost_model import root_form
from fastmine._kernels.search.fptree import (
    ROW_CELLS,
    ROW_WORDS,
    build_tree,
    supports_size,
    tree_size,
)
from fastmine._kernels.search.masks import blocks_for, lay_out, mask_shard, table_size
from fastmine._kernels.search.occurrences import build_occurrences, occurrences_size
from fastmine._kernels.search.opening import open_root
from fastmine._kernels.search.records import Entry, Form, Frame
from fastmine._kernels.search.state import Goal, ItemRows, Root, Scratch, Store
from fastmine._threads import Pool
from fastmine.data.arrow import allocate
from fastmine.search.bands import Bands, suits_bands
from fastmine.search.items import Ranking, shards_of
from fastmine.search.workspace import aligned_words, new_scratch

_NO_INTS, _NO_WORDS = np.empty(0, np.int32), np.empty(0, np.uint64)
_NOT_PACKED = np.empty(0, np.uint16)


def build_root(
    ranking: Ranking, goal: Goal, algorithm: str, pool: Pool
) -> tuple[Root, Bands | None]:
    """With bands, the root has no lists until they give it some."""
    builder = _Builder(ranking, pool)
    return _build(builder, goal, algorithm), builder.bands


def _build(builder: "_Builder", goal: Goal, algorithm: str) -> Root:
    ranking, n_items = builder.ranking, builder.n_items
    if n_items < 2 or (goal.kind == ALL and goal.max_length == 1):
        return builder.root(Form.EMPTY)
    if algorithm == "fpgrowth":
        is_narrow = goal.kind != MAXIMAL and n_items <= narrow_tree.MAX_SLOTS
        return builder.narrow_trees() if is_narrow else builder.trees(goal.kind != ALL)
    may_be_bitmap = algorithm == "eclat" and not len(ranking.baskets.weights)
    form = root_form(n_items, len(ranking.baskets.offsets) - 1, ranking.row_length, may_be_bitmap)
    if form == Form.BITMAP:
        return builder.bitmap()
    if form == Form.TIDSETS:
        return builder.tidsets()
    is_packed = algorithm == "eclat" and suits_bands(ranking, goal)
    return builder.packed(goal) if is_packed else builder.occurrences()


def _sizes(shard: ItemRows) -> tuple[int, int]:
    """Its rows and its entries."""
    return len(shard.offsets) - 1, int(shard.offsets[-1] - shard.offsets[0])


class _Builder:
    """Each shard of the baskets is built by one thread, into its own part of the root's store."""

    def __init__(self, ranking: Ranking, pool: Pool) -> None:
        self.ranking, self.pool, self.n_items = ranking, pool, len(ranking)
        self.rank_of = ranking.rank_of
        self.shards = shards_of(ranking.baskets, self.n_items, pool.n_threads)
        self.frames = np.zeros(len(self.shards), Frame.dtype)
        self.bands: Bands | None = None

    def root(
        self, form: Form, ints: Any = _NO_INTS, words: Any = _NO_WORDS, stride: int = 0
    ) -> Root:
        packed = self.bands.packed if self.bands else _NOT_PACKED
        root = Root(self.frames, Store(np.empty(self.n_items, Entry.dtype), ints, words), packed)
        has_long_rows = bool(self.ranking.row_length > LANES)
        open_root(root, form, self.ranking.counts, self.ranking.code_of, stride, has_long_rows)
        return root

    def occurrences(self) -> Root:
        def build(shard: ItemRows, ints: NDArray[np.int32]) -> None:
            kept = new_scratch(self.ranking.longest).row
            build_occurrences(shard, _sizes(shard)[0], self.rank_of, self.n_items, kept, ints)

        sizes = [occurrences_size(self.n_items, *_sizes(shard)) for shard in self.shards]
        return self.root(Form.OCCURRENCES, ints=self._fill("ints", sizes, build, self.shards))

    def packed(self, goal: Goal) -> Root:
        self.bands = Bands(self.ranking, goal, self.shards, self.pool)
        self.frames["words"] = self.bands.starts
        return self.root(Form.OCCURRENCES)

    def bitmap(self) -> Root:
        def build(part: tuple[ItemRows, int], ints: NDArray[np.int32]) -> None:
            build_bitmap(part[0], self.rank_of, self.n_items, part[1], words, ints)

        *firsts, n_rows = accumulate((_sizes(shard)[0] for shard in self.shards), initial=1)
        stride = LINE_WORDS * n_rows
        words = aligned_words(columns_for(self.n_items) * stride)
        words.reshape(-1, stride)[:, :LINE_WORDS] = 0
        sizes = [lists_size(self.n_items, _sizes(shard)[1]) for shard in self.shards]
        ints = self._fill("ints", sizes, build, list(zip(self.shards, firsts, strict=True)))
        return self.root(Form.BITMAP, ints, words, stride)

    def trees(self, whole_paths: bool) -> Root:
        def build(shard: ItemRows, ints: NDArray[np.int32]) -> None:
            n_rows, n_entries = _sizes(shard)
            n_supports = supports_size(self.n_items, n_rows, n_entries)
            n_words, n_cells = ROW_WORDS * (n_rows + 1), ROW_CELLS * (n_rows + 1)
            scratch = new_scratch(self.ranking.longest, n_supports, n_words, n_cells)
            build_tree(shard, n_rows, self.rank_of, self.n_items, scratch, ints, whole_paths)

        sizes = [tree_size(self.n_items, *_sizes(shard)) for shard in self.shards]
        return self.root(Form.FP_TREE, ints=self._fill("ints", sizes, build, self.shards))

    def narrow_trees(self) -> Root:
        def build(part: tuple[Scratch, int, int], words: NDArray[np.uint64]) -> None:
            scratch, n_masks, _ = part
            scratch = scratch._replace(table=allocate(4 * n_masks + 2, np.int32))
            bits = np.uint64(2**self.n_items - 1)
            narrow_tree.build_narrow_tree(scratch, n_masks, bits, np.uint64(0), words)

        parts = self._masks(fewest=1)
        n_nodes = [
            2 * n + 1 + int.from_bytes(one.masks[:n].data).bit_count() for one, n, _ in parts
        ]
        sizes = [narrow_tree.HEADER + narrow_tree.NODE * n for n in n_nodes]
        return self.root(Form.NARROW_TREE, words=self._fill("words", sizes, build, parts))

    def tidsets(self) -> Root:
        def build(index: int) -> None:
            scratch, n_masks, width = parts[index]
            if len(scratch.table) < table_size(0, width):
                scratch = scratch._replace(table=allocate(table_size(0, width), np.int32))
            lay_out(scratch, n_masks, self.n_items, words[starts[index] :], stride)

        parts = self._masks(fewest=2)
        *starts, stride = accumulate(map(itemgetter(2), parts), initial=0)
        words = aligned_words((self.n_items + 1) * stride)
        self.pool.map(build, range(len(parts)))
        return self.root(Form.TIDSETS, words=words, stride=stride)

    def _masks(self, fewest: int) -> list[tuple[Scratch, int, int]]:
        """For each shard its merged masks, their number, and their width as tidsets."""

        def mask(shard: ItemRows) -> tuple[Scratch, int, int]:
            n_rows = len(shard.offsets)
            n_words = n_rows * blocks_for(self.n_items) + WORD_LANES
            scratch = new_scratch(0, n_rows, n_words, table_size(n_rows, WORD_LANES))
            n_masks, width = mask_shard(shard, self.rank_of, self.n_items, fewest, scratch)
            return scratch, n_masks, width

        return self.pool.map(mask, self.shards)

    def _fill(
        self, field: str, sizes: list[int], build: Callable[[Any, Any], None], parts: list[Any]
    ) -> NDArray[Any]:
        starts = list(accumulate(sizes, initial=0))
        self.frames[field] = starts[:-1]
        store = allocate(starts[-1], np.int32 if field == "ints" else np.uint64)
        self.pool.map(
            lambda i: build(parts[i], store[starts[i] : starts[i + 1]]), range(len(parts))
        )
        return store
