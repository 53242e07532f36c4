"""Miners that only these benchmarks use."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

import fastmine
from benchmarks.mining import pure_python
from fastmine.bench.inputs import CodedBaskets
from fastmine.bench.miners import Contender, Fastmine, Task, as_batches


class PurePython(Contender):
    library, module = "python", "benchmarks"

    def can_find(self, goal: str) -> bool:
        return goal not in ("closed", "maximal")

    def load(self, baskets: CodedBaskets, task: Task) -> Any:
        return baskets.to_lists()

    def mine(self, data: Any, task: Task) -> Any:
        counts = getattr(pure_python, self.algorithm)(data, task.min_count)
        if task.min_confidence is None:
            return counts
        return list(pure_python.rules(counts, task.min_confidence, every_split=task.every_split))

    def output(self, result: Any, task: Task, n_baskets: int) -> Iterable[pa.RecordBatch]:
        if task.min_confidence is None:
            return as_batches(list(result.values()), items=list(result))
        antecedents, consequents, counts = ([rule[i] for rule in result] for i in range(3))
        return as_batches(counts, antecedent=antecedents, consequent=consequents)


@dataclass(frozen=True)
class FromLists(Fastmine):
    """fastmine, given lists of integers or of strings."""

    strings: bool = False

    def load(self, baskets: CodedBaskets, task: Task) -> Any:
        return baskets.to_lists(strings=self.strings)

    def output(self, result: Any, task: Task, n_baskets: int) -> Iterable[pa.RecordBatch]:
        batches = super().output(result, task, n_baskets)
        return map(_numbered, batches) if self.strings else batches  # `map` runs off the clock.


def _numbered(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Itemsets of `CodedBaskets.names` as item numbers again."""
    lists = batch["items"]
    names = lists.flatten().cast(pa.large_string())
    numbers = pc.utf8_slice_codeunits(names, len("sku")).cast(pa.int64())
    items = pa.LargeListArray.from_arrays(pc.subtract(lists.offsets, lists.offsets[0]), numbers)
    return pa.record_batch({"items": items, "count": batch["count"]})


class Streaming(Fastmine):
    """fastmine, with each batch dropped as it comes."""

    def mine(self, data: Any, task: Task) -> Any:
        def batches() -> Iterator[pa.RecordBatch]:
            yield from fastmine.stream_itemsets(data, min_count=task.min_count)

        for _ in batches():
            pass
        return batches()  # A second stream, which the checksum reads off the clock.

    def output(self, result: Any, task: Task, n_baskets: int) -> Iterable[pa.RecordBatch]:
        return result
