"""Real Spark in one JVM, compared with one machine."""

import datetime
import decimal
import doctest
import gc
import time
from functools import partial

import pyarrow as pa
import pytest

import fastmine as fm
import fastmine.spark as fs
from fastmine.spark import distributed, frames
from tests.spark.tables import basket_lists, frame_of, order_lines, rows, skewed

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
LINES = {"item": "sku", "basket": ["till", "order"]}


@pytest.fixture(scope="module")
def lines(spark):
    return skewed(spark, order_lines())


@pytest.fixture(scope="module")
def lists(spark):
    return skewed(spark, basket_lists())


def single(function, table, columns, **options):
    return function(fm.Transactions.from_table(table, **columns), **options)


def assert_same(frame, expected):
    expected = expected if isinstance(expected, pa.Table) else expected.to_arrow()
    assert len(expected)
    assert frame.columns == expected.column_names
    assert rows(frame) == rows(expected)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (LINES | {"quantity": "units"}, {"min_support": 0.02}),
        (
            LINES | {"by": "store", "weight": "repeats"},
            {"min_count": 5, "min_length": 2, "require": ["milk", "z"], "exclude": "y"},
        ),
        (LINES, {"min_count": 3, "kind": "closed", "max_length": 3, "algorithm": "fpgrowth"}),
    ],
)
def test_itemsets_of_order_lines(lines, columns, options):
    found = fs.frequent_itemsets(lines, **columns, **options, n_shards=3)
    assert_same(found, single(fm.frequent_itemsets, order_lines(), columns, **options))


def test_itemsets_of_lists_with_surveys_merged_on_the_executors(lists, monkeypatch):
    monkeypatch.setattr(distributed, "_FAN_IN", 1)
    found = fs.frequent_itemsets(lists, item="ITEMS", min_support=0.01)
    assert_same(found, fm.frequent_itemsets(basket_lists()["items"], min_support=0.01))
    assert found.dtypes == [("items", "array<double>"), ("count", "bigint"), ("support", "double")]


@pytest.mark.parametrize("name", fs.__all__)
def test_the_docstring_has_an_example_that_runs(spark, name):
    text = getattr(fs, name).__doc__
    examples = doctest.DocTestParser().get_doctest(text, {"spark": spark}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert attempted
    assert not failed


def test_the_shards_are_freed_with_the_result(spark, lists):
    def stored():
        gc.collect()
        spark._jvm.System.gc()
        return {rdd.id() for rdd in spark._jsc.sc().getRDDStorageInfo()}

    before = stored()
    found = fs.frequent_itemsets(lists, item="items", min_count=9)
    assert stored() - before
    assert found.count()
    del found
    deadline = time.monotonic() + 60
    while stored() - before:
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_the_input_is_read_once(spark, lists):
    n_read = spark.sparkContext.accumulator(0)

    def counting(batches):
        for batch in batches:
            n_read.add(len(batch))
            yield batch

    found = fs.frequent_itemsets(
        lists.mapInArrow(counting, lists.schema), item="items", min_count=9
    )
    assert found.count() == len(found.collect()) > 0
    assert n_read.value == len(basket_lists())


@pytest.mark.parametrize("n_partitions", [1, 7, 64])
def test_each_row_goes_to_the_partition_that_it_names(spark, n_partitions):
    moved = frames.in_partitions(spark.range(n_partitions), n_partitions, "id")
    places = moved.selectExpr("id", "spark_partition_id()").collect()
    assert sorted(places) == [(number, number) for number in range(n_partitions)]


def test_the_default_parallelism_is_sparks(spark):
    assert frames.default_parallelism(spark) == spark.sparkContext.defaultParallelism == 2


def test_labels_of_every_type_keep_it(spark):
    numbers = ["true", "1Y", "1S", "1", "1L", "1.5F", "1.5D", "1.5BD"]
    times = [f"{kind}'2024-01-02'" for kind in ("DATE", "TIMESTAMP", "TIMESTAMP_NTZ")]
    values = [*numbers, "'a'", "X'ff'", "INTERVAL 1 DAY", *times]
    keys = [f"key{i}" for i in range(len(values))]
    columns = map("{} as {}".format, values, keys)
    frame = spark.range(1).selectExpr(*columns, f"array({values[-2]}) as items")
    found = fs.frequent_itemsets(frame, item="items", by=keys, min_count=1).select(frame.columns)
    assert (found.dtypes, found.collect()) == (frame.dtypes, frame.collect())


def test_types_and_odd_column_names_are_kept(spark):
    days = [datetime.date(2024, 1, 1 + i % 2) for i in range(12)]
    prices = [[decimal.Decimal("1.50"), decimal.Decimal(i % 3)] for i in range(12)]
    table = pa.table({"the.day": days, "a `price`": prices})
    columns = {"item": "a `price`", "by": "the.day"}
    found = fs.association_rules(frame_of(spark, table), **columns, min_count=1, max_broadcast=0)
    assert_same(found, single(fm.association_rules, table, columns, min_count=1))


def test_dirty_keys_and_labels_warn_on_the_driver(spark):
    frame = spark.createDataFrame([(1, "a"), (1, "A"), (None, "b"), (2, "a")], "id int, sku string")
    if not spark.version.startswith("3."):
        frame = frame.selectExpr("id", "sku collate utf8_lcase as sku")
    with pytest.warns(fm.DataWarning) as caught:
        found = fs.frequent_itemsets(frame, item="sku", basket="id", min_count=1, exclude="c")
    messages = " ".join(str(warning.message) for warning in caught)
    assert all(part in messages for part in ("only by case", "an empty cell", "exclude=, 'c'"))
    assert sorted((row["items"], row["support"]) for row in rows(found)) == [
        (["A"], 0.5),
        (["A", "a"], 0.5),
        (["a"], 1.0),
    ]


def test_empty_results_have_the_usual_columns(lines):
    nothing = fs.frequent_itemsets(lines.limit(0), **LINES, by="store", min_count=1)
    assert (nothing.columns, nothing.count()) == (["store", "items", "count", "support"], 0)
    untyped = lines.selectExpr("array() as items")
    assert fs.frequent_itemsets(untyped, item="items", min_count=1).count() == 0
    no_rules = fs.association_rules(lines, **LINES, min_support=1)
    assert (len(no_rules.columns), no_rules.count()) == (8, 0)
    assert fs.recommend(no_rules, lines, **LINES).count() == 0


@pytest.mark.parametrize("max_broadcast", [10**6, 0], ids=["broadcast", "join"])
@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (LINES, {"min_support": 0.01, "min_confidence": 0.5, "consequent": ["milk", "x", "7"]}),
        (
            LINES | {"by": "store"},
            {"min_count": 3, "max_consequent": None, "min_lift": 1.2, "require": "z"},
        ),
    ],
)
def test_rules(lines, columns, options, max_broadcast):
    found = fs.association_rules(lines, **columns, **options, max_broadcast=max_broadcast)
    assert_same(found, single(fm.association_rules, order_lines(), columns, **options))


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (LINES, {"k": 2, "across": {"milk": 1, "z": 1, "x": 1}}),
        (LINES | {"by": "store", "weight": "repeats"}, {"k": 3, "rank_by": "lift", "min_count": 3}),
    ],
)
def test_partners_and_the_folders_that_hold_them(lines, columns, options, tmp_path):
    found = fs.partners(lines, **columns, **options, n_shards=3)
    expected = single(fm.partners, order_lines(), columns, **options)
    found.write.partitionBy(*expected.by).parquet(str(tmp_path / "partners"))
    reopened = fm.read_rules(tmp_path / "partners")
    assert rows(reopened.to_arrow()) == rows(expected.to_arrow()) != []
    assert expected.by or reopened.n_transactions == expected.n_transactions


@pytest.fixture(params=[True, False], ids=["adaptive", "static"])
def either_planner(spark, request):
    spark.conf.set("spark.sql.adaptive.enabled", request.param)
    yield
    spark.conf.unset("spark.sql.adaptive.enabled")


@pytest.mark.usefixtures("either_planner")
def test_an_exploding_search_is_refused_by_the_call_or_else_streams(spark):
    frame = spark.createDataFrame([(list(range(40)),)], "items array<int>")
    with pytest.raises(fm.TooManyResults, match="max_results=50,000,000 itemsets"):
        fs.frequent_itemsets(frame, item="items", min_count=1)
    endless = fs.frequent_itemsets(frame, item="items", min_count=1, max_results=None)
    assert len(endless.take(5)) == 5


def test_max_results_counts_all_shards_together(spark):
    frame = spark.createDataFrame([(list(range(6)),)], "items array<int>")
    options = {"item": "items", "min_count": 1}
    assert fs.frequent_itemsets(frame, **options, max_results=63).count() == 63
    with pytest.raises(fm.TooManyResults, match="62 itemsets"):
        fs.frequent_itemsets(frame, **options, max_results=62)
    for max_broadcast in (0, 100):
        with pytest.raises(fm.TooManyResults, match="185 rules"):
            fs.association_rules(frame, **options, max_results=185, max_broadcast=max_broadcast)


def test_max_results_counts_settled_and_joined_rules_together(lines):
    options = {"min_count": 3, "min_confidence": 0.3}
    n_rules = len(single(fm.association_rules, order_lines(), LINES, **options))
    joined = partial(fs.association_rules, lines, **LINES, **options, max_broadcast=0, n_shards=3)
    assert joined(max_results=n_rules).count() == n_rules
    for limit in (1, n_rules - 1):
        with pytest.raises(fm.TooManyResults, match=f"={limit:,} rules"):
            joined(max_results=limit)


@pytest.mark.parametrize("rank_by", ["lift", "leverage"])
def test_recommend_from_a_frame_of_rules(spark, lines, rank_by):
    data = fm.Transactions.from_table(order_lines(), **LINES, by="store")
    rules = fm.association_rules(data, min_count=3, max_consequent=2).sort("count")
    frame = frame_of(spark, rules.to_arrow())
    found = fs.recommend(frame, lines, **LINES, k=3, rank_by=rank_by)
    assert_same(found, rules.recommend(data, 3, rank_by))
    with pytest.raises(fm.InputError, match=r"by= must be \['store'\]"):
        fs.recommend(rules, lines, **LINES, by=["store", "repeats"])


def test_recommend_refuses_times_against_the_text_of_a_folder(lines):
    mined = pa.table({"day": ["2024-01-01 00:00:00"], "items": [["tea", "jam"]]})
    baskets = fm.Transactions.from_table(mined, item="items", by="day")
    rules = fm.association_rules(baskets, min_count=1)
    timed = lines.selectExpr("*", "timestamp'2024-01-01' as day")
    with pytest.raises(fm.InputError, match="'day' holds text in the rules, but timestamps"):
        fs.recommend(rules, timed, **LINES)


def test_a_value_for_tasks_travels_compressed():
    from pyspark import cloudpickle

    value = list(range(100)) * 1000
    sent = cloudpickle.dumps(distributed.for_tasks(value))
    assert cloudpickle.loads(sent)() == value
    assert len(sent) < len(cloudpickle.dumps(value)) / 10


def test_recommend_gives_positions_for_lists_and_keeps_the_ids_of_rules(spark, lists):
    baskets = basket_lists()["items"]
    rules = fm.association_rules(baskets, min_count=8)
    expected = rules.recommend(baskets)
    assert_same(fs.recommend(rules, lists, item="items"), expected)
    named = rules.to_arrow().append_column("rule", pa.array(range(100, 100 + len(rules))))
    found = fs.recommend(frame_of(spark, named).orderBy("lift"), lists, item="items")
    assert_same(found.withColumn("rule", found["rule"] - 100), expected)
    with pytest.raises(fm.InputError, match="max_broadcast=3 "):
        fs.recommend(rules, lists, item="items", max_broadcast=3)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (fs.frequent_itemsets, {"top_k": 5}, "option top_k="),
        (fs.frequent_itemsets, {"n_threads": 2}, "n_threads=.*spark.task.cpus"),
        (fs.frequent_itemsets, {"min_suport": 0.1}, "Did you mean 'min_support'"),
        (fs.frequent_itemsets, {"min_count": None}, "Give a threshold"),
        (fs.frequent_itemsets, {"item": "skus"}, "no column 'skus'. Did you mean 'sku'"),
        (fs.frequent_itemsets, {"basket": None}, "basket="),
        (fs.frequent_itemsets, {"by": "count"}, "name of a result column"),
        (fs.frequent_itemsets, {"by": "nested"}, "single values"),
        (fs.frequent_itemsets, {"n_shards": 0}, "n_shards"),
        (fs.frequent_itemsets, {"weight": "units"}, "whole numbers|differ in column"),
        (fs.frequent_itemsets, {"require": [7]}, "are numbers"),
        (fs.association_rules, {"kind": "closed"}, "kind='closed'"),
        (fs.association_rules, {"rank_by": "lift"}, "option rank_by="),
    ],
)
def test_mistakes_are_named(lines, function, options, message):
    frame = lines.selectExpr("*", "1 as count", "array(till) as nested")
    with pytest.raises(fm.InputError, match=message):
        function(frame, **LINES | {"min_count": 2} | options)


def test_other_tables_are_refused(spark):
    with pytest.raises(fm.InputError, match="Spark data frame, not a Table"):
        fs.frequent_itemsets(order_lines(), **LINES, min_count=1)
