"""Python values on Spark's executors, moved through Arrow.

A value is large (a chunk of baskets, a piece of a shard), so Spark handles few rows.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from math import isqrt
from typing import Any, TypeVar

import pyarrow as pa

from fastmine.errors import FastmineError
from fastmine.spark.frames import Frame, in_partitions, map_batches, stored
from fastmine.spark.types import arrow_schema, spark_schema

Tagged = Iterable[tuple[int, Any]]
Value = TypeVar("Value")

NOTE = -2  # The tag of a value for the driver, among values that are tagged by partition.
_FAULT = -1
_COLUMNS = {"tag": pa.int32(), "value": pa.binary()}
_FAN_IN = 64  # The most values that the driver should merge by itself.


@dataclass(frozen=True)
class Distributed:
    """Lazy, tagged values in partitions.

    A `FastmineError` in a task travels on as a value, and is raised by whoever reads it. So the
    driver raises it as itself, and Spark does not retry what can only fail again.
    """

    frame: Frame
    is_stored: bool = False

    @classmethod
    def of(cls, frame: Frame, work: Callable[[Iterator[pa.RecordBatch]], Tagged]) -> "Distributed":
        """What `work` makes of each partition's batches."""

        def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            try:
                yield from (_packed(tag, value) for tag, value in work(batches))
            except FastmineError as error:
                yield _packed(_FAULT, error)

        return cls(map_batches(frame, task, spark_schema([], _COLUMNS)))

    def map(self, work: Callable[[Iterator[Any]], Tagged]) -> "Distributed":
        """What `work` makes of each partition's values."""
        return Distributed.of(self.frame, lambda batches: work(_values_in(batches)))

    def to_frame(self, work: Callable[[Any], Iterable[pa.RecordBatch]], schema: Any) -> Frame:
        return map_batches(self.frame, lambda batches: work(_values_in(batches)), schema)

    def tagged(self, tag: int) -> "Distributed":
        return Distributed(self.frame.where(f"tag in ({tag}, {_FAULT})"), self.is_stored)

    def without(self, tag: int) -> "Distributed":
        return Distributed(self.frame.where(f"tag != {tag}"), self.is_stored)

    def shuffled(self, n_partitions: int) -> "Distributed":
        """Each value in the partition that its tag names. Notes and faults are in the first."""
        return Distributed(in_partitions(self.frame, n_partitions, "greatest(tag, 0)"))

    def stored(self) -> "Distributed":
        return self if self.is_stored else Distributed(stored(self.frame), is_stored=True)

    def collect(self) -> list[Any]:
        return [_unpacked(row.value) for row in self.frame.collect()]

    def reduce(self, add: Callable[[Any, Any], Any]) -> Any:
        """All values, one to a partition at most, added up. None if there are none."""
        frame = self.stored().frame
        # A frame does not tell how many partitions it has, so those past the limit give null.
        rows = frame.selectExpr(f"if(spark_partition_id() < {_FAN_IN}, value, null)")
        values = [value and _unpacked(value) for (value,) in rows.collect()]
        if any(value is None for value in values):
            fewer = Distributed(frame.repartition(isqrt(len(values))))
            values = fewer.map(lambda some: sum_of(some, add)).collect()
        return reduce(add, values) if values else None


def sum_of(values: Iterable[Any], add: Callable[[Any, Any], Any]) -> Tagged:
    """The values added up, as a task's only output, or no output if there are none."""
    values = iter(values)
    for first in values:
        yield 0, reduce(add, values, first)


def collected(frame: Frame) -> pa.Table:
    """The rows of a frame on the driver, in order."""
    batches = Distributed.of(frame, lambda batches: ((0, one) for one in batches)).collect()
    return pa.Table.from_batches(batches) if batches else arrow_schema(frame.schema).empty_table()


def for_tasks(value: Value) -> Callable[[], Value]:
    """What gives a large value to a task. Spark broadcasts it with the task's closure.

    It is compressed, since Spark Connect sends closures in a message of at most 128 MiB.
    """
    pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    compressed, n_bytes = pa.compress(pickled, "zstd", asbytes=True), len(pickled)
    return lambda: pickle.loads(pa.decompress(compressed, n_bytes, "zstd"))


def _packed(tag: int, value: Any) -> pa.RecordBatch:
    pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return pa.RecordBatch.from_pydict({"tag": [tag], "value": [pickled]}, pa.schema(_COLUMNS))


def _values_in(batches: Iterator[pa.RecordBatch]) -> Iterator[Any]:
    return (_unpacked(cell.as_py()) for batch in batches for cell in batch.column("value"))


def _unpacked(pickled: bytes) -> Any:
    value = pickle.loads(pickled)
    if isinstance(value, FastmineError):
        raise value
    return value
