"""Python values on Spark's executors, moved through Arrow.

A value is large (a chunk of baskets, a piece of a shard), so Spark handles few rows.
"""

import gc
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from math import isqrt
from typing import Any

import pyarrow as pa

from fastmine.errors import DataWarning, FastmineError

Frame = Any  # A pyspark.sql.DataFrame
Tagged = Iterable[tuple[int, Any]]

_SCHEMA = "tag int, value binary"
_FAULT = -1
_FAN_IN = 64  # The most values that the driver should merge by itself.


def task_threads() -> int:
    """The cores that Spark has given to the running task."""
    from pyspark import TaskContext

    return max(TaskContext.get().cpus(), 1)


def map_batches(
    frame: Frame, work: Callable[[Any], Iterable[pa.RecordBatch]], schema: Any
) -> Frame:
    """A lazy frame of what `work` makes of each partition's batches, cast to a Spark schema."""
    from pyspark.sql.pandas.types import to_arrow_schema

    target = to_arrow_schema(schema, timezone="UTC")

    def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with quiet():
            yield from (batch.cast(target) for batch in work(batches) if len(batch))

    return _map_in_arrow(frame, task, schema)


@dataclass(frozen=True)
class Distributed:
    """Lazy, tagged values in partitions.

    A `FastmineError` in a task travels on as a value, and is raised by whoever reads it. So the
    driver raises it as itself, and Spark does not retry what can only fail again.
    """

    frame: Frame
    n_partitions: int = 0  # Until it is known.

    @classmethod
    def of(cls, frame: Frame, work: Callable[[Iterator[pa.RecordBatch]], Tagged]) -> "Distributed":
        """What `work` makes of each partition's batches."""

        def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            try:
                with quiet():
                    yield from (_packed(tag, value) for tag, value in work(batches))
            except FastmineError as error:
                yield _packed(_FAULT, error)

        return cls(_map_in_arrow(frame, task, _SCHEMA))

    def map(self, work: Callable[[Iterator[Any]], Tagged]) -> "Distributed":
        """What `work` makes of each partition's values."""
        mapped = Distributed.of(self.frame, lambda batches: work(_values_in(batches)))
        return Distributed(mapped.frame, self.n_partitions)

    def to_frame(self, work: Callable[[Any], Iterable[pa.RecordBatch]], schema: Any) -> Frame:
        return map_batches(self.frame, lambda batches: work(_values_in(batches)), schema)

    def tagged(self, tag: int) -> "Distributed":
        return Distributed(self.frame.where(f"tag in ({tag}, {_FAULT})"), self.n_partitions)

    def shuffled(self, n_partitions: int) -> "Distributed":
        """Each value in the partition that its tag names. All later jobs reuse the one shuffle."""
        rows = self.frame.repartitionById(n_partitions, "tag")._jdf.toJavaRDD()
        return self._over(rows)

    @contextmanager
    def cached(self) -> Iterator["Distributed"]:
        """The same values, computed once and kept until the block ends."""
        from pyspark import StorageLevel

        context = self.frame.sparkSession.sparkContext
        rows = self.frame._jdf.toJavaRDD()
        rows.persist(context._getJavaStorageLevel(StorageLevel.MEMORY_AND_DISK))
        try:
            yield self._over(rows)
        finally:
            rows.unpersist(False)

    def collect(self) -> list[Any]:
        return [_unpacked(row.value) for row in self.frame.collect()]

    def reduce(self, add: Callable[[Any, Any], Any]) -> Any:
        """All values, one to a partition at most, added up. None if there are none."""
        spread = self if self.n_partitions else self._over(self.frame._jdf.toJavaRDD())
        if spread.n_partitions > _FAN_IN:
            fewer = Distributed(spread.frame.repartition(isqrt(spread.n_partitions)))
            spread = fewer.map(lambda values: sum_of(values, add))
        values = spread.collect()
        return reduce(add, values) if values else None

    def _over(self, rows: Any) -> "Distributed":
        """A frame plans its shuffles anew for each action, but one over an RDD shares the RDD's.

        Unlike a checkpoint this keeps the lineage, so a lost executor costs only time.
        """
        session = self.frame.sparkSession
        frame = session._jsparkSession.createDataFrame(rows, self.frame._jdf.schema())
        return Distributed(type(self.frame)(frame, session), rows.getNumPartitions())


def sum_of(values: Iterable[Any], add: Callable[[Any, Any], Any]) -> Tagged:
    """The values added up, as a task's only output, or no output if there are none."""
    values = iter(values)
    for first in values:
        yield 0, reduce(add, values, first)


def quiet() -> Any:
    """A task sees a part of the data, so what it would warn of is the driver's to judge."""
    return warnings.catch_warnings(action="ignore", category=DataWarning)


def _map_in_arrow(frame: Frame, task: Callable[[Any], Any], schema: Any) -> Frame:
    """`mapInArrow` fails on an input column with a dot or a backtick in its name."""
    names = frame.columns
    if not all(name.isidentifier() for name in names):
        frame = frame.toDF(*(f"column{i}" for i in range(len(names))))

    def named_task(batches: Iterator[pa.RecordBatch]) -> Any:
        _spare_the_collector()
        return task(batch.rename_columns(names) for batch in batches)

    return frame.mapInArrow(named_task, schema)


@cache
def _spare_the_collector() -> None:
    """Spark's worker collects garbage after every task, walking all that Numba has imported.

    That takes longer than a small task itself, so what is alive at the first task is set aside.
    """
    gc.freeze()


def _packed(tag: int, value: Any) -> pa.RecordBatch:
    pickled = pa.array([pickle.dumps(value, pickle.HIGHEST_PROTOCOL)], pa.binary())
    return pa.record_batch({"tag": pa.array([tag], pa.int32()), "value": pickled})


def _values_in(batches: Iterator[pa.RecordBatch]) -> Iterator[Any]:
    return (_unpacked(cell.as_py()) for batch in batches for cell in batch.column("value"))


def _unpacked(pickled: bytes) -> Any:
    value = pickle.loads(pickled)
    if isinstance(value, FastmineError):
        raise value
    return value
