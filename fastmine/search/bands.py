"""A large root in a quarter of the memory: see `_kernels/search/packed.py`."""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.search.constants import ALL
from fastmine._kernels.search.occurrences import LOOK_AHEAD, occurrences_size
from fastmine._kernels.search.packed import GAP, list_band, pack_rows, packed_size
from fastmine._kernels.search.state import Goal, ItemRows, Root
from fastmine._threads import Pool
from fastmine.data.arrow import allocate
from fastmine.data.matrix import offsets_of, row_spans
from fastmine.search.items import Ranking
from fastmine.search.workspace import new_scratch

_FEWEST_ENTRIES = 1 << 22  # A smaller root is largely in the cache as it is.
_PIECE_ENTRIES = 1 << 16  # Sorted in 32 bits, then packed while they are in the cache.
_BAND_ENTRIES = 1 << 19  # For each thread, since all wait for the last at the end of a band
_MOST_BANDS = 16  # Each takes a pass over all the rows.


def suits_bands(ranking: Ranking, goal: Goal) -> bool:
    """A top-k search goes over the owners several times, so it would list them as often."""
    fits = len(ranking) <= GAP and not len(ranking.baskets.weights)
    return len(ranking.baskets.items) >= _FEWEST_ENTRIES and fits and not goal.top_k


class Bands:
    """Packed rows, from which the lists of some owners at a time are made."""

    def __init__(self, ranking: Ranking, goal: Goal, shards: list[ItemRows], pool: Pool) -> None:
        self._ranking, self._skips_first = ranking, goal.kind == ALL
        self._band_entries = _BAND_ENTRIES * pool.n_threads
        room = pool.map(lambda shard: packed_size(shard, ranking.rank_of), shards)
        *self.starts, size = accumulate(room, initial=0)
        self.packed = allocate(size, np.uint16)
        self._rows = np.split(self.packed, self.starts[1:])
        self._sizes = np.zeros((len(shards), len(ranking) + 1), np.int32)
        pool.map(lambda i: self._pack(shards[i], self._rows[i], self._sizes[i]), range(len(shards)))

    def _pack(self, shard: ItemRows, rows: NDArray[np.uint16], sizes: NDArray[np.int32]) -> None:
        kept, slot_of = new_scratch(self._ranking.longest).row, self._ranking.rank_of
        for start, stop in row_spans(shard.offsets - shard.offsets[0], _PIECE_ENTRIES):
            piece = shard._replace(offsets=shard.offsets[start : stop + 1])
            n_entries = int(piece.offsets[-1] - piece.offsets[0])
            ints = np.empty(occurrences_size(0, stop - start, n_entries), np.int32)
            rows = rows[pack_rows(piece, slot_of, self._skips_first, kept, ints, rows, sizes) :]
        rows[:] = GAP

    def cut(self, owners: NDArray[np.int32]) -> list[tuple[int, int]]:
        """The owners as (start, stop) pairs, whose lists are of about equal size."""
        offsets = offsets_of(self._sizes.sum(axis=0)[owners])
        return row_spans(offsets, max(self._band_entries, int(offsets[-1]) // _MOST_BANDS))

    def listed(self, root: Root, owners: NDArray[np.int32], pool: Pool) -> Root:
        """The root with the lists of these owners, which overwrite the last."""

        def build(i: int) -> None:
            own = ints[starts[i] : starts[i + 1]]
            list_band(self._rows[i], self._sizes[i], low, high, self._skips_first, own)

        low, high = (int(owners.min()), int(owners.max()) + 1) if len(owners) else (0, 0)
        starts = offsets_of(self._sizes[:, low:high].sum(axis=1) + high + 2 + LOOK_AHEAD)
        if len(ints := root.store.ints) < starts[-1]:
            ints = np.empty(int(starts[-1]) * 5 // 4, np.int32)  # To fit the later bands too
        root.shards["ints"] = starts[:-1]  # type: ignore[index]
        pool.map(build, range(len(self._rows)))
        return root._replace(store=root.store._replace(ints=ints))
