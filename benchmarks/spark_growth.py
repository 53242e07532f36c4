"""What a search costs on one machine, and how its shuffle and its shards grow. Needs no Spark."""

import argparse
import pickle
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

import fastmine as fm
from benchmarks.generate import ORDERS, Baskets, generate
from benchmarks.table import Table
from fastmine._threads import thread_count
from fastmine.bench.machine import peak_bytes
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.search.query import Query
from fastmine.spark.chunks import Survey, read_chunks
from fastmine.spark.planning import Question, plan_shards
from fastmine.spark.shards import cut

MIN_SUPPORT = 0.0002
SHARD_COUNTS = (4, 64, 1024)


def peak_of_search(path: Path) -> int:
    baskets = fm.read_transactions(path, basket="order_id", item="sku")
    fm.frequent_itemsets(baskets, min_support=MIN_SUPPORT).to_arrow()
    return peak_bytes()


def one_machine(baskets: Baskets, *, untidy: bool) -> dict[str, Any]:
    """From a Parquet file to the itemsets, in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "orders.parquet")
        pyarrow.parquet.write_table(baskets.to_order_lines(strings=untidy, shuffled=untidy), path)
        with ProcessPoolExecutor(1, get_context("spawn")) as child:
            peak = child.submit(peak_of_search, path).result()
    return {
        "lines": len(baskets.items),
        "form": "text ids, shuffled" if untidy else "integer ids, in order",
        "peak MB": peak / 1e6,
        "bytes per line": peak / len(baskets.items),
    }


def shuffles(baskets: Baskets) -> list[dict[str, Any]]:
    """The pieces that tasks would write, before Spark compresses them."""
    table = pa.table({"items": pa.LargeListArray.from_arrays(baskets.offsets, baskets.items)})
    batches, n_threads = table.to_batches(10_000), thread_count()
    chunks = list(read_chunks(batches, ColumnRoles("items"), n_threads, scattered=False))
    survey = sum((Survey.of(chunk, {}) for chunk in chunks), Survey())
    rows = []
    for n_shards in SHARD_COUNTS:
        sharding = plan_shards(survey, Question(Query(MIN_SUPPORT)), n_shards, lambda _: {})
        entries, n_bytes = defaultdict[int, int](int), 0
        for shard, piece in (one for chunk in chunks for one in cut(chunk, sharding, n_threads)):
            entries[shard] += len(piece.ranks)
            n_bytes += len(pickle.dumps(piece, pickle.HIGHEST_PROTOCOL))
        sizes = np.array(list(entries.values()))
        rows.append(
            {
                "lines": survey.n_entries,
                "shards": n_shards,
                "entries per line": sizes.sum() / survey.n_entries,
                "bytes per line": n_bytes / survey.n_entries,
                "largest shard": int(sizes.max()),
                "largest / mean": sizes.max() / sizes.mean(),
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baskets", nargs="*", type=int, default=[300_000, 1_000_000, 3_000_000])
    memory, shuffle = Table("One machine"), Table("The shuffle")
    for n_baskets in parser.parse_args().baskets:
        baskets = generate(n_baskets, ORDERS)
        shuffle.rows += shuffles(baskets)
        memory.rows += [one_machine(baskets, untidy=untidy) for untidy in (False, True)]
    print(memory, shuffle, sep="\n\n")


if __name__ == "__main__":
    main()
