"""Untidy inputs, and results in a form that can be compared."""

import numpy as np
import pyarrow as pa

from fastmine.spark.types import spark_type


def rows(table):
    """The rows of an Arrow table or a Spark frame, in a fixed order. Repeats stay."""
    if isinstance(table, pa.Table):
        return sorted(table.to_pylist(), key=repr)
    return sorted((row.asDict(recursive=True) for row in table.collect()), key=repr)


def frame_of(spark, table):
    """Spark 3.5 takes no Arrow table."""
    from pyspark.sql.types import ArrayType, StructField, StructType

    def kind_of(kind):
        is_list = hasattr(kind, "value_type")
        return ArrayType(spark_type(kind.value_type)) if is_list else spark_type(kind)

    schema = StructType([StructField(field.name, kind_of(field.type)) for field in table.schema])
    return spark.createDataFrame([tuple(row.values()) for row in table.to_pylist()], schema)


def skewed(spark, table):
    """Three partitions, in order: nearly all rows, none, and a few."""
    parts = table[:-20], table[:0], table[-20:]
    first, second, third = (frame_of(spark, part).coalesce(1) for part in parts)
    return first.union(second).union(third)


def order_lines(n_lines=2500, seed=0):
    """Shuffled lines with repeats and blanks. One store is huge, and many are tiny."""
    random = np.random.default_rng(seed)
    skus = [None, "", "milk", " milk", "café", "café", "007", "7", *"zyxwvutsrq"]
    chances = 1 / (1 + random.permutation(len(skus)))
    orders = random.integers(n_lines // 6, size=n_lines)
    stores = np.where(orders % 3, 0, orders // 12)
    return pa.table(
        {
            "store": [f"s{store}" for store in stores],
            "till": orders % 2,
            "order": orders // 2,  # With `till`, a key.
            "sku": [skus[i] for i in random.choice(len(skus), n_lines, p=chances / chances.sum())],
            "units": random.choice([-1, 0, 1, 2], n_lines, p=[0.05, 0.05, 0.6, 0.3]),
            "repeats": 1 + orders % 4,
        }
    )


def basket_lists(n_baskets=300, seed=0):
    """A list column of numbers with repeats, nulls and NaN, and empty and null baskets."""
    random = np.random.default_rng(seed)
    items = [None, float("nan"), -0.0, 0.0, *np.arange(1, 12) / 2]
    baskets = [
        [items[i] for i in random.integers(len(items), size=random.integers(9))]
        for _ in range(n_baskets)
    ]
    baskets[1::50] = [None] * len(baskets[1::50])
    return pa.table({"items": baskets, "region": random.integers(3, size=n_baskets)})
