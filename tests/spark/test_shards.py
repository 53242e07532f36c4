"""The distributed method, run here without Spark and compared with one machine."""

import operator
import pickle
from collections import defaultdict
from functools import reduce

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings, strategies as st

import fastmine as fm
from benchmarks.generate import DENSE, SPARSE, generate
from fastmine.ingest.column_roles import ColumnRoles
from fastmine.rules.generation import RuleOptions
from fastmine.search.query import Query
from fastmine.spark import chunks, planning, rule_splits, shard_rules, shards
from fastmine.spark.itemsets import _itemset_batches
from tests import oracles
from tests.spark.tables import basket_lists, order_lines, rows

pytestmark = pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
LINES = {"item": "sku", "basket": ["till", "order"]}


def partitions_of(table, columns, n):
    """Skewed partitions, the first of them empty, with a basket's rows together."""
    key = table["order"].to_numpy() if columns.basket else np.arange(len(table))
    homes = np.maximum(1, key % (2 * n) - n + 2)
    return [table.filter(homes == i).to_batches(64) for i in range(n + 2)]


def shuffle(table, columns, question, n_shards, n_partitions=3):
    loaded = [
        chunk
        for batches in partitions_of(table, columns, n_partitions)
        for chunk in chunks.read_chunks(batches, columns, 1, scattered=bool(columns.basket))
    ]

    def tally_groups(keys):
        found = defaultdict(list)
        for chunk in loaded:
            for row, baskets in chunks.groups_among(chunk, keys):
                found[row].append(chunks.Tally.of(baskets))
        return {row: reduce(operator.add, tallies) for row, tallies in found.items()}

    survey = sum((chunks.Survey.of(chunk, {}) for chunk in loaded), chunks.Survey())
    sharding = pickle.loads(
        pickle.dumps(planning.plan_shards(survey, question, n_shards, tally_groups))
    )
    pieces = [[] for _ in range(sharding.n_shards)]
    for chunk in loaded:
        for shard, piece in shards.cut(chunk, sharding, 1):
            pieces[shard].append(pickle.loads(pickle.dumps(piece)))
    return sharding, pieces


def open_shards(table, columns, n_shards, require=None, exclude=None, **options):
    question = planning.Question(Query(**options), require, exclude)
    sharding, pieces = shuffle(table, ColumnRoles.named(**columns), question, n_shards)
    return [shard for some in pieces if (shard := shards.open_shard(some, sharding, 2))]


def sharded(table, columns, n_shards, **options):
    found = open_shards(table, columns, n_shards, **options)
    batches = [batch for shard in found for batch in _itemset_batches(shard)]
    return rows(pa.Table.from_batches(batches)) if batches else []


def single(table, columns, **options):
    data = fm.Transactions.from_table(table, **columns)
    return rows(fm.frequent_itemsets(data, **options).to_arrow())


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.integers(0, 8), max_size=7), max_size=25),
    st.integers(1, 4),
    st.sampled_from(["all", "closed", "maximal"]),
    st.sampled_from(["apriori", "fpgrowth", "eclat"]),
    st.integers(1, 12),
    st.none() | st.lists(st.integers(0, 9), max_size=3),
)
def test_shards_equal_brute_force(baskets, min_count, kind, algorithm, n_shards, require):
    table = pa.table({"items": pa.array(baskets, pa.list_(pa.int16()))})
    options = {"min_count": min_count, "kind": kind, "algorithm": algorithm, "require": require}
    found = sharded(table, {"item": "items"}, n_shards, **options)
    assert sorted((tuple(row["items"]), row["count"]) for row in found) == sorted(
        (items, count)
        for items, count in oracles.frequent(baskets, min_count, kind=kind).items()
        if require is None or set(items) & set(require)
    )


@pytest.mark.parametrize("n_shards", [1, 5])
@pytest.mark.parametrize(
    "extra", [{}, {"by": "store", "weight": "repeats"}, {"by": ["till", "store"]}]
)
@pytest.mark.parametrize(
    "options",
    [
        {"min_support": 0.03},
        {"min_support": 0.01, "min_count": 3, "min_length": 2, "max_length": 3},
        {"min_count": 2, "require": ["milk", "z", "absent"], "exclude": ["café", "y"]},
        {"min_count": 2, "kind": "closed", "max_length": 3, "exclude": ["7"]},
        {"min_support": 0.02, "kind": "maximal", "require": ["x"]},
    ],
)
def test_order_lines_equal_one_machine(n_shards, extra, options):
    table, columns = order_lines(), LINES | {"quantity": "units"} | extra
    expected = single(table, columns, **options)
    assert expected
    assert sharded(table, columns, n_shards, **options) == expected


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        (basket_lists(), {"item": "items"}),
        (basket_lists(), {"item": "items", "by": "region"}),
        (order_lines(), LINES | {"by": "store", "weight": "repeats"}),
    ],
)
def test_tiny_chunks_and_repeated_merging_change_nothing(table, columns, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ENTRIES", 50)
    monkeypatch.setattr(shards, "_UNMERGED_ENTRIES", 20)
    assert sharded(table, columns, 4, min_support=0.02) == single(table, columns, min_support=0.02)


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize(("name", "min_count"), [("chess", 1598), ("retail", 9)])
def test_public_data_gives_the_published_figures(public_data, name, min_count, kind):
    table = pa.table(
        {"items": fm.read_transactions(public_data / f"fimi/{name}.dat.gz").to_arrow()}
    )
    found = open_shards(table, {"item": "items"}, 7, min_count=min_count, kind=kind)
    blocks = (block for shard in found for block in shard.blocks())
    sums = np.sum([(len(one), one.counts.sum(), len(one.items.codes)) for one in blocks], axis=0)
    expected = (public_data / "fimi/expected.csv").read_text().splitlines()
    assert ",".join(map(str, [name, min_count, kind, *sums])) in expected


def test_the_threshold_is_one_integer_for_all_partitions():
    table = pa.table({"items": [["a", "b"]] * 7 + [["c"]] * 93})
    found = sharded(table, {"item": "items"}, 3, min_support=0.07)
    assert sorted(row["items"] for row in found) == [["a"], ["a", "b"], ["b"], ["c"]]


def test_equal_prefixes_are_merged_before_the_shuffle():
    table = pa.table({"items": [[1, 2, 3]] * 70_000 + [[1, 2]] * 50 + [[1]]})
    question = planning.Question(Query(min_count=1))
    _, pieces = shuffle(table, ColumnRoles("items"), question, 3, n_partitions=1)
    sent = [piece for some in pieces for piece in some]
    assert max(len(piece.lengths) for piece in sent) == 1
    assert [sum(int(one.weights[0]) for one in some) for some in pieces] == [70_000, 70_050, 70_051]


@given(st.lists(st.lists(st.integers(0, 6), max_size=7), max_size=12), st.integers(1, 4))
def test_the_bound_is_never_below_the_number_of_itemsets(baskets, min_count):
    table = pa.table({"items": pa.array(baskets * 2, pa.list_(pa.int8()))})
    question = planning.Question(Query(min_count=min_count))
    sharding, pieces = shuffle(table, ColumnRoles("items"), question, 2)
    bound = sum(shards.itemset_bound(piece, sharding) for some in pieces for piece in some)
    assert len(oracles.frequent(baskets * 2, min_count)) <= bound <= 2 * 24 * 2**7


def test_only_the_huge_group_is_divided():
    question = planning.Question(Query(min_count=2))
    sharding, _ = shuffle(order_lines(), ColumnRoles.named(**LINES, by="store"), question, 6)
    assert sharding.large_keys.to_pylist() == [{"store": "s0"}]
    assert len(set(sharding.plans[0].shard_of)) >= 4
    assert len(sharding.small_keys) > 30
    assert not set(sharding.homes) & set(sharding.plans[0].shard_of)


@pytest.mark.parametrize(("shape", "min_count"), [(SPARSE, 5), (DENSE, 700)])
def test_shards_get_similar_work(shape, min_count):
    table = pa.table({"items": generate(5000, shape).to_lists()})
    found = open_shards(table, {"item": "items"}, 4, min_count=min_count)
    work = [shard.job.data.n_entries + 20 * sum(shard.job.counts().values()) for shard in found]
    assert len(work) == 4
    assert max(work) < 1.5 * np.mean(work)


def test_long_baskets_get_more_shards():
    assert planning.shards_for(chunks.Survey(10**5, 10**6), 8) == 8
    assert planning.shards_for(chunks.Survey(10**9, 10**10), 8) == 1640
    assert planning.shards_for(chunks.Survey(10**8, 10**10), 8) > 10_000


def test_an_exploding_shard_streams():
    table = pa.table({"items": [list(range(60))]})
    for shard in open_shards(table, {"item": "items"}, 2, min_count=1):
        assert 0 < len(next(shard.blocks())) <= 1 << 16


RULE_CASES = [
    ({"min_confidence": 0.4}, {}),
    ({"max_consequent": None, "min_lift": 1.1}, {"min_length": 3, "require": ["milk", "q"]}),
    ({"max_consequent": 2, "antecedent": ["x", "y", "7"], "consequent": ["z", "milk", "x"]}, {}),
]


@pytest.mark.parametrize("columns", [LINES, LINES | {"by": "store"}])
@pytest.mark.parametrize(("options", "choice"), RULE_CASES)
def test_rules_from_shards_equal_one_machine(columns, options, choice, monkeypatch):
    monkeypatch.setattr(rule_splits, "ITEMSETS_PER_TURN", 50)
    monkeypatch.setattr(shard_rules, "_SPLITS_AT_ONCE", 200)
    table, question = order_lines(), rule_splits.RuleQuestion(RuleOptions(**options), **choice)
    data = fm.Transactions.from_table(table, **columns)
    found = open_shards(table, columns, 4, min_count=3)

    parts = [(shard.origin, blocks) for shard in found if (blocks := list(shard.blocks()))]
    shared = rule_splits.SharedItemsets.of(*rule_splits.united(parts), question)
    batches = [batch for task in range(3) for batch in shared.batches(task, 3, 1)]
    expected = rows(fm.association_rules(data, min_count=3, **options, **choice).to_arrow())
    assert expected
    assert rows(pa.Table.from_batches(batches)) == expected

    settled = [batch for one in found for batch in shard_rules.settled(question, one)]
    settled = pa.Table.from_batches(settled)
    assert set() < set(map(str, rows(settled))) <= set(map(str, expected))

    tried = [batch for one in found for batch in shard_rules.candidates(question, one)]
    sides = [*columns.get("by", "").split(), "antecedent", "consequent", "count"]
    offered = rows(settled.select(sides)) + rows(pa.Table.from_batches(tried).select(sides))
    wanted = rows(pa.Table.from_batches(batches).select(sides))
    assert len(set(map(str, offered))) == len(offered)
    options = options | {"min_confidence": 0, "min_lift": None}
    every_split = fm.association_rules(data, min_count=3, **options, **choice).to_arrow()
    allowed = rows(every_split.select(sides))
    assert set(map(str, wanted)) <= set(map(str, offered)) <= set(map(str, allowed))
