"""Python values on Spark's executors, moved through Arrow.

A value is large (a chunk of baskets, a piece of a shard), so Spark handles few rows.
"""

import gc
import pickle
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, reduce
from math import isqrt
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from fastmine.errors import DataWarning, FastmineError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame as Frame
else:
    Frame = Any

Tagged = Iterable[tuple[int, Any]]

_SCHEMA = "tag int, value binary"
_FAULT = -1
_FAN_IN = 64  # The most values that the driver should merge by itself.
# Without this, a cache keeps all of a shuffle's partitions, and each costs a task in every pass.
_COALESCES_CACHES = "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning"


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
    is_stored: bool = False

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
        return Distributed.of(self.frame, lambda batches: work(_values_in(batches)))

    def to_frame(self, work: Callable[[Any], Iterable[pa.RecordBatch]], schema: Any) -> Frame:
        return map_batches(self.frame, lambda batches: work(_values_in(batches)), schema)

    def tagged(self, tag: int) -> "Distributed":
        return Distributed(self.frame.where(f"tag in ({tag}, {_FAULT})"), self.is_stored)

    def shuffled(self, n_partitions: int) -> "Distributed":
        """Each value in the partition that its tag names."""
        return Distributed(self.frame.repartitionById(n_partitions, "tag"))

    def stored(self, *, now: bool = False) -> "Distributed":
        """The same values, computed once and kept on disk for as long as any frame needs them.

        Spark frees a checkpoint by itself, as it never does a cache, but cannot compute it again.
        So on a cluster a second executor has a copy.
        """
        from pyspark import StorageLevel

        is_local = re.fullmatch(r"local(\[.*])?", self.frame.sparkSession.conf.get("spark.master"))
        level = StorageLevel.DISK_ONLY if is_local else StorageLevel.DISK_ONLY_2
        return Distributed(self.frame.localCheckpoint(now, level), is_stored=True)

    @contextmanager
    def cached(self) -> Iterator["Distributed"]:
        """The same values, kept in memory until the block ends, and computed again if lost."""
        settings = self.frame.sparkSession.conf
        before = settings.get(_COALESCES_CACHES, "false")
        settings.set(_COALESCES_CACHES, "true")
        try:
            self.frame.persist()
        finally:
            settings.set(_COALESCES_CACHES, before)
        try:
            yield self
        finally:
            self.frame.unpersist()

    def collect(self) -> list[Any]:
        return [_unpacked(row.value) for row in self.frame.collect()]

    def reduce(self, add: Callable[[Any, Any], Any]) -> Any:
        """All values, one to a partition at most, added up. None if there are none."""
        with nullcontext() if self.is_stored else self.cached():
            # A frame does not tell how many partitions it has, so those past the limit give null.
            rows = self.frame.selectExpr(f"if(spark_partition_id() < {_FAN_IN}, value, null)")
            values = [value and _unpacked(value) for (value,) in rows.collect()]
            if any(value is None for value in values):
                fewer = Distributed(self.frame.repartition(isqrt(len(values))))
                values = fewer.map(lambda some: sum_of(some, add)).collect()
        return reduce(add, values) if values else None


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
