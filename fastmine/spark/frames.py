"""What fastmine asks of a data frame, in calls that Spark 3.5 and Spark Connect also have."""

import gc
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmine.errors import DataWarning
from fastmine.spark.types import arrow_schema

if TYPE_CHECKING:
    from pyspark.sql import DataFrame as Frame
else:
    Frame = Any

_ROW_BITS = 33  # Of `monotonically_increasing_id`. The partition's number is above them.
_HASH_SEED = 42


def task_threads() -> int:
    """The cores that Spark has given to the running task."""
    from pyspark import TaskContext

    return max(TaskContext.get().cpus(), 1)


def default_parallelism(session: Any) -> int:
    """A range has that many partitions, and its last number is in the last of them."""
    return session.range(1).selectExpr("spark_partition_id()").tail(1)[0][0] + 1


def quiet() -> Any:
    """A task sees a part of the data, so what it would warn of is the driver's to judge."""
    return warnings.catch_warnings(action="ignore", category=DataWarning)


def map_batches(
    frame: Frame, work: Callable[[Any], Iterable[pa.RecordBatch]], schema: Any
) -> Frame:
    """A lazy frame of what `work` makes of each partition's batches, cast to a Spark schema."""
    names, target = frame.columns, arrow_schema(schema)
    # `mapInArrow` fails on an input column with a dot or a backtick in its name.
    if not all(name.isidentifier() for name in names):
        frame = frame.toDF(*(f"column{i}" for i in range(len(names))))

    def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        _spare_the_collector()
        with quiet():
            made = work(batch.rename_columns(names) for batch in batches)
            yield from (batch.cast(target) for batch in made if len(batch))

    return frame.mapInArrow(task, schema)


@cache
def _spare_the_collector() -> None:
    """Spark's worker collects garbage after every task, walking all that has been imported.

    That takes longer than a small task itself, so what is alive at the first task is set aside.
    """
    gc.freeze()


def stored(frame: Frame) -> Frame:
    """The same rows, computed once and kept on disk for as long as any frame needs them.

    Spark frees a checkpoint by itself, as it never does a cache, but cannot compute it again. So
    on a cluster a second executor has a copy, which Spark 3.5 gives no way to ask for.
    """
    from pyspark import StorageLevel, __version__

    if __version__.startswith("3."):
        return frame.localCheckpoint(eager=False)
    is_local = re.fullmatch(r"local(\[.*])?", frame.sparkSession.conf.get("spark.master", ""))
    level = StorageLevel.DISK_ONLY if is_local else StorageLevel.DISK_ONLY_2
    return frame.localCheckpoint(eager=False, storageLevel=level)


def with_positions(frame: Frame, name: str) -> Frame:
    """With a column of each row's position."""
    from pyspark.sql.functions import expr, spark_partition_id

    frame = stored(frame)  # Or else the two passes could see different partitions.
    sizes = dict(frame.groupBy(spark_partition_id()).count().collect())
    starts = accumulate((sizes.get(i, 0) for i in range(max(sizes, default=0))), initial=0)
    start = _element(starts, "spark_partition_id()")
    row = f"monotonically_increasing_id() & {2**_ROW_BITS - 1}"
    return frame.withColumn(name, expr(f"{start} + ({row})"))


def in_partitions(frame: Frame, n_partitions: int, number: str) -> Frame:
    """Each row in the partition whose number an SQL expression gives."""
    from pyspark.sql.functions import expr

    return frame.repartition(n_partitions, expr(_element(partition_keys(n_partitions), number)))


def partition_keys(n_partitions: int) -> list[int]:
    """For each partition, the least whole number that Spark's hash sends there."""
    n_tried = 4 * n_partitions
    while True:
        partitions = _murmur3(np.arange(n_tried, dtype=np.uint32)) % n_partitions
        reached, keys = np.unique(partitions, return_index=True)
        if len(reached) == n_partitions:
            return keys.tolist()
        n_tried *= 2


def _murmur3(values: NDArray[np.uint32]) -> NDArray[np.int32]:
    """Appleby's 32-bit MurmurHash3 of four bytes, which Spark's bucketed tables fix for good."""

    def rotated(bits: Any, places: int) -> Any:
        return bits << places | bits >> (32 - places)

    bits = rotated(values * 0xCC9E2D51, 15) * 0x1B873593
    bits = (rotated(bits ^ _HASH_SEED, 13) * 5 + 0xE6546B64) ^ 4
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits = (bits ^ bits >> shift) * factor
    return bits.view(np.int32)


def _element(numbers: Iterable[int], index: str) -> str:
    return f"array({', '.join(map(str, numbers))})[{index}]"
