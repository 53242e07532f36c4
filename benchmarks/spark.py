"""fastmine.spark against MLlib's FPGrowth, in one Spark application on this machine."""

import argparse
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow as pa

import fastmine.spark
from benchmarks.cases import CASES, Case
from benchmarks.table import Table
from benchmarks.timing import race
from fastmine._threads import thread_count

# Thresholds at which MLlib takes seconds rather than minutes.
MIN_COUNTS = {
    "chess": 1598,
    "mushroom": 813,
    "retail": 88,
    "T10I4D100K": 250,
    "dense": 3000,
    "sparse": 400,
}


@contextmanager
def jvm(driver_settings: dict[str, str]) -> Iterator[None]:
    """A JVM on loopback for many sessions. Executors write to Spark's home, so that is moved."""
    import pyspark

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        for name in ("bin", "jars", "python"):
            Path(home, name).symlink_to(Path(pyspark.__file__).with_name(name))
        Path(home, "RELEASE").touch()
        library = next(Path(home, "jars").glob("spark-core_*"))
        settings = {
            "SPARK_HOME": home,
            "SPARK_SCALA_VERSION": library.name.removeprefix("spark-core_").partition("-")[0],
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
            "PYTHONPATH": str(Path(fastmine.__file__).parents[1]),
            "PYSPARK_PYTHON": sys.executable,  # Spark Connect's server reads it in the JVM.
        }
        # Started by a session, it would keep that one's settings for all later ones.
        with patch.dict(os.environ, settings):
            conf = pyspark.SparkConf().setAll(list(driver_settings.items()))
            pyspark.SparkContext._ensure_initialized(conf=conf)
        yield


@contextmanager
def session(master: str, settings: dict[str, Any] | None = None) -> Iterator[Any]:
    """A quiet session with no web pages, which is stopped afterwards."""
    from pyspark.sql import SparkSession

    defaults = {
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": thread_count(),
    }
    builder = SparkSession.builder.master(master).config(map=defaults | (settings or {}))
    with patch.dict(os.environ, PYSPARK_PYTHON=sys.executable):
        spark = builder.getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()


def checksum(itemsets: Any, count: str) -> tuple[int, ...]:
    """The number of itemsets, and the sums of their counts and their lengths."""
    return tuple(itemsets.selectExpr("count(*)", f"sum({count})", "sum(size(items))").first())


def with_fastmine(frame: Any, min_count: int) -> tuple[int, ...]:
    itemsets = fastmine.spark.frequent_itemsets(frame, item="items", min_count=min_count)
    return checksum(itemsets, "count")


def with_mllib(frame: Any, min_support: float) -> tuple[int, ...]:
    from pyspark.ml.fpm import FPGrowth

    return checksum(FPGrowth(minSupport=min_support).fit(frame).freqItemsets, "freq")


def compare(spark: Any, case: Case, min_count: int, budget: float) -> dict[str, Any]:
    """From a cached list column to an aggregate over every itemset."""
    baskets = case.baskets
    lists = pa.ListArray.from_arrays(baskets.offsets.astype("int32"), baskets.items)
    frame = spark.createDataFrame(pa.table({"items": lists}))
    frame = frame.repartition(spark.sparkContext.defaultParallelism).cache()
    support = (min_count - 0.5) / frame.count()  # MLlib rounds up.
    contenders = {
        "fastmine": partial(with_fastmine, frame, min_count),
        "MLlib": partial(with_mllib, frame, support),
    }
    ours, theirs = race(contenders, tuple, rounds=4, budget=budget).values()
    frame.unpersist()
    if ours.answer != theirs.answer:
        raise SystemExit(f"{case.name}: fastmine gives {ours.answer}, and MLlib {theirs.answer}.")
    row = {"data": case.name, "min count": min_count, "itemsets": ours.answer[0]}
    times = {"fastmine s": ours.seconds, "MLlib s": theirs.seconds}
    return row | times | {"ratio": theirs.seconds / ours.seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="NAME[:MIN_COUNT]", help=", ".join(CASES))
    parser.add_argument("--budget", type=float, default=10, help="seconds of repeats for each side")
    arguments = parser.parse_args()
    wanted = arguments.cases or [name for name in MIN_COUNTS if name in CASES]
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    master = f"local[{thread_count()}]"
    table = Table(f"Frequent itemsets on Spark, {master}")
    with jvm({"spark.driver.memory": "4g"}), session(master) as spark:
        compare(spark, CASES["tiny"], CASES["tiny"].min_count, 60)  # Warms both sides up.
        for name, _, count in (one.partition(":") for one in wanted):
            min_count = int(count or MIN_COUNTS.get(name, CASES[name].min_count))
            table.rows.append(compare(spark, CASES[name], min_count, arguments.budget))
            print(table.rows[-1], file=sys.stderr)
    print(table)


if __name__ == "__main__":
    main()
