"""Real Spark with separate executor processes."""

import os

import pytest

import fastmine as fm
import fastmine.spark as fs
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.search.query import Query
from fastmine.spark.itemsets import ShardedSearch
from fastmine.spark.planning import Question
from fastmine.spark.source import Source
from tests.spark.tables import basket_lists, frame_of, order_lines, rows

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
]
CORES = 3


@pytest.fixture(scope="module")
def cluster(start_spark):
    settings = {
        "spark.task.cpus": CORES,
        "spark.default.parallelism": 2,
        "spark.executor.memory": "512m",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.log.level": "OFF",
        "spark.sql.execution.arrow.maxRecordsPerBatch": 97,
        # Anything on an executor that asks the machine for its number of threads now fails.
        "spark.executorEnv.FASTMINE_NUM_THREADS": "not to be used",
    }
    with start_spark(f"local-cluster[2,{CORES},1024]", settings) as session:
        yield session


def failing_once(frame, folder):
    """The same rows, but each task dies part of the way through its first attempt."""

    def task(batches):
        from pyspark import TaskContext

        context = TaskContext.get()
        for batch in batches:
            yield batch
            if not context.attemptNumber():
                (folder / f"{context.stageId()}-{context.partitionId()}").touch()
                raise OSError("This task fails once.")

    return frame.mapInArrow(task, frame.schema)


def test_retried_tasks_change_nothing(cluster, tmp_path):
    frame = failing_once(frame_of(cluster, basket_lists()).repartition(2), tmp_path)
    found = fs.frequent_itemsets(frame, item="items", min_count=2, n_shards=2)
    assert len(list(tmp_path.iterdir())) == 2
    expected = fm.frequent_itemsets(basket_lists()["items"], min_count=2)
    assert rows(failing_once(found, tmp_path)) == rows(expected.to_arrow())
    assert len(list(tmp_path.iterdir())) == 4


def test_each_search_has_its_tasks_cores(cluster):
    source = Source.of(frame_of(cluster, basket_lists()), ColumnRoles("items"))
    search = ShardedSearch.start(source, Question(Query(min_count=2)), {}, 2)
    seen = search.map(
        lambda shard: [(shard.job.n_threads, os.environ["FASTMINE_NUM_THREADS"])]
    ).collect()
    assert seen == [(CORES, "not to be used")] * 2


def test_a_model(cluster):
    table = order_lines().select(["till", "order", "repeats"])
    frame, X = frame_of(cluster, table), table.drop_columns("repeats")
    found = fs.fit(fm.Ridge(), frame, features=X.column_names, target="repeats")
    assert found.coef_ == pytest.approx(fm.Ridge().fit(X, table["repeats"].to_numpy()).coef_)


def test_rules_and_recommendations_by_group(cluster):
    columns = {"item": "sku", "basket": "order", "by": "store"}
    frame, options = frame_of(cluster, order_lines()), {"min_count": 4, "min_lift": 1.1}
    data = fm.Transactions.from_table(order_lines(), **columns)
    rules = fm.association_rules(data, **options)
    assert len(rules)
    assert rows(fs.association_rules(frame, **columns, **options)) == rows(rules.to_arrow())
    assert rows(fs.recommend(rules, frame, **columns)) == rows(rules.recommend(data))


def test_a_lost_executor_changes_nothing(cluster):
    """The last test, since the cluster has one executor for a while after it."""
    if cluster.version.startswith("3."):
        pytest.skip("Spark 3.5 keeps one copy of a checkpoint")

    def end_the_executor(batches):
        import psutil
        from pyspark import TaskContext

        if not TaskContext.get().attemptNumber():
            next(one for one in psutil.Process().parents() if one.name() == "java").kill()
        yield from batches

    frame = frame_of(cluster, basket_lists()).repartition(2)
    found = fs.frequent_itemsets(frame, item="items", min_count=2, n_shards=4)
    assert cluster.range(0, 1, 1, 1).mapInArrow(end_the_executor, "id long").count() == 1
    assert rows(found) == rows(
        fm.frequent_itemsets(basket_lists()["items"], min_count=2).to_arrow()
    )
