"""`python -m benchmarks.mining.fit_costs`: the weights of the search's cost model on this CPU.

Each cost is timed by itself, on one thread, over random baskets of many shapes. Run nothing else
meanwhile. Real searches go deeper than the pairs that are timed here, so keep new weights only if
`python -m benchmarks auto` agrees. The bitmap's weights were set by that alone.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from timeit import repeat
from unittest import mock

import numpy as np
from scipy.optimize import least_squares
from scipy.sparse import csr_array

import fastmine
from fastmine._kernels.data.bits import WORD_LANES
from fastmine._kernels.jit import kernel
from fastmine._kernels.search import cost_model
from fastmine._kernels.search.constants import DONE, NEEDS_ROOM
from fastmine._kernels.search.masks import blocks_for, has_masks, merge_masks
from fastmine._kernels.search.records import Form
from fastmine._kernels.search.state import Root, Workspace
from fastmine._kernels.search.tidsets import build_tidsets, mask_tidsets
from fastmine._threads import Pool
from fastmine.search import root
from fastmine.search.depth_first import DepthFirst
from fastmine.search.items import Choice, ItemCounts
from fastmine.search.query import Query

# Slots, rows, and the mean length of a row.
SHAPES = list(product((30, 100, 300, 1000), (500, 5000, 50_000), (3, 8, 24)))
WEIGHTS = (
    *("INTERSECTION", "CACHE_MISS", "TIDSET_BIT"),
    *("PAIR_IN_ROW", "OCCURRENCE", "OCCURRENCE_LIST"),
    *("TRANSPOSED_VECTOR", "MERGED_ROW", "CONDENSING"),
)
_REPEATS = 20  # Of condensing in one call, which would otherwise be lost in the call's own time.


@kernel
def condense(top: Root, space: Workspace) -> int:
    source, frame, scratch = top.shards[0], space.frames[1], space.scratch
    frame.n_slots, needs = source.n_slots, space.state[0].needs
    if not has_masks(scratch, needs, 64 * source.stride + WORD_LANES, source.n_slots):
        return NEEDS_ROOM
    for _ in range(_REPEATS):
        n_masks = mask_tidsets(source, top.store, scratch)
        n_masks = merge_masks(scratch, n_masks, blocks_for(source.n_slots), source.n_slots)
        if not build_tidsets(scratch, n_masks, frame, 0, space.store, needs):
            return NEEDS_ROOM
    return DONE


def best_time(run: Callable[[], object]) -> float:
    return min(repeat(run, number=1, repeat=7))


def measure(n_slots: int, n_rows: int, length: int) -> tuple[float, ...]:
    """The seconds of counting all pairs in each form, less the single items, and of condensing."""
    cells = np.random.default_rng(0).random((n_rows, n_slots), np.float32) < length / n_slots
    data, pool = fastmine.Transactions.from_onehot(csr_array(cells)), Pool(1)
    counted = ItemCounts(data, Choice(), pool)
    minsup = counted.counts[counted.counts > 0].min(keepdims=True)  # Items reach it, and pairs not.

    def search(as_tidsets: bool, max_length: int) -> DepthFirst:
        form = Form.TIDSETS if as_tidsets else Form.OCCURRENCES
        with mock.patch.object(root, "root_form", return_value=form):
            traversal = DepthFirst(counted, Query(min_count=1, max_length=max_length), minsup, pool)
        traversal.run(pool, lambda _: None)
        return traversal

    no_pairs = best_time(partial(search, False, 1))
    done = search(True, 2)
    condense_all = partial(done.searchers[0].advance, condense, done.root)
    tidsets, occurrences = (best_time(partial(search, form, 2)) for form in (True, False))
    all_rows = best_time(condense_all) / _REPEATS
    done.root.store.words[:] = 0  # With no row left, only the cost of the vectors remains.
    return tidsets - no_pairs, occurrences - no_pairs, all_rows, best_time(condense_all) / _REPEATS


def model(n_slots: int, n_rows: int, length: int) -> tuple[float, ...]:
    n_vectors = n_rows // cost_model.VECTOR_BITS + 1
    return (
        cost_model.tidsets_cost(n_slots, n_rows),
        cost_model.occurrences_cost(n_slots, n_rows, length),
        cost_model.condensing_cost(n_slots, n_vectors, n_rows),
        cost_model.condensing_cost(n_slots, n_vectors, 0),
    )


def modelled(weights: list[float]) -> np.ndarray:
    with mock.patch.multiple(cost_model, **dict(zip(WEIGHTS, weights, strict=True))):
        return np.array([model(*shape) for shape in SHAPES])


def main() -> None:
    nanoseconds = np.maximum(1e9 * np.array([measure(*shape) for shape in SHAPES]), 1)

    def errors(logs: np.ndarray) -> np.ndarray:
        unit, per_call, per_row, per_entry, *weights = np.exp(logs)
        # The model leaves out the reading that both forms share, as it cannot sway the choice.
        reading = [per_call + rows * (per_row + per_entry * length) for _, rows, length in SHAPES]
        predicted = unit * modelled(weights) + np.outer(reading, (1, 1, 0, 0))
        return np.log(predicted / nanoseconds).ravel()

    now = [getattr(cost_model, name) for name in WEIGHTS]
    unit, _, _, _, *fitted = np.exp(least_squares(errors, np.log([1, 1000, 1, 1, *now])).x)
    print(f"One vector intersected: {unit:.2f} ns\n{'':20}{'now':>10}{'fitted':>10}")
    for name, old, new in zip(WEIGHTS, now, fitted, strict=True):
        print(f"{name:20}{old:10.4g}{new:10.4g}")
    forms = nanoseconds[:, :2]
    for label, weights in (("now", now), ("fitted", fitted)):
        chosen = modelled(weights)[:, :2].argmin(axis=1)
        losses = np.choose(chosen, forms.T) / forms.min(axis=1)
        print(f"Chosen over best form, {label}: mean {losses.mean():.2f}, worst {losses.max():.2f}")


if __name__ == "__main__":
    main()
