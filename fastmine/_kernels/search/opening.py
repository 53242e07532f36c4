"""The first values of a search's memory, which NumPy would be slow to write into records."""

from fastmine._kernels.jit import kernel
from fastmine._kernels.search.constants import LANES, NO_SLOT
from fastmine._kernels.search.records import Form
from fastmine._kernels.search.state import Root, Workspace
from fastmine._kernels.signatures import Int32s, Int64s


@kernel
def open_root(
    root: Root, form: int, counts: Int64s, codes: Int32s, stride: int, has_long_rows: bool
) -> None:
    """Give the first shard's frame a slot for each item."""
    frame = root.shards[0]
    frame.form, frame.n_slots = form, len(counts)  # type: ignore[assignment]
    frame.stride, frame.has_long_rows = stride, has_long_rows
    for item in range(len(counts)):
        entry = root.store.entries[item]
        entry.item, entry.code, entry.support = item, codes[item], counts[item]
        entry.place = (item + 1) * stride if form == Form.TIDSETS else item


@kernel
def open_workspace(space: Workspace, root: Root, searcher: int) -> None:
    space.frames[0] = root.shards[0]  # type: ignore[index]
    space.state[0].searcher, space.state[0].task = searcher, -1
    for lane in range(LANES):
        space.sink.sorted_paths[lane] = NO_SLOT
    for slot in range(len(space.extensions.slot_of)):
        space.extensions.slot_of[slot] = NO_SLOT
