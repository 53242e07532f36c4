"""Results that could never be written out, and steps that would not fit in memory."""

import io
from itertools import repeat
from math import comb
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings, strategies as st

import fastmine as fm
from tests.rule_cases import by_store, random_baskets, stores


def lists_of(itemsets):
    return itemsets.to_arrow()["items"].to_pylist()


def test_the_best_of_a_trillion_rows():
    itemsets = fm.frequent_itemsets([range(40), [38, 39]], min_count=1, max_results=None)
    assert len(itemsets) == 2**40 - 1
    for by in ("count", "support"):
        assert lists_of(itemsets.sort(by).head(5)) == [[38], [38, 39], [39], [0], [0, 1]]
    assert "more" in repr(itemsets.sort())


def test_numbers_and_masks_need_no_room_for_the_items(monkeypatch):
    itemsets = fm.frequent_itemsets([range(20), [18, 19]], min_count=1)
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "20MB")  # The items alone take 42.
    for one in (itemsets, itemsets.sort()):
        counts = one.column("count")
        assert np.bincount(counts).tolist() == [0, 2**20 - 4, 3]
        assert sorted(lists_of(one.filter(counts > 1))) == [[18], [18, 19], [19]]
    assert itemsets.sort().column("support")[:4].tolist() == [1, 1, 1, 0.5]


def test_nor_do_groups_and_expressions(monkeypatch):
    labels = [f"{number:01000}" for number in range(14)]
    itemsets = fm.frequent_itemsets(by_store({"x": [labels], "y": [labels[:1]]}), min_count=1)
    rules = fm.association_rules([labels[:12], labels[:1]], min_count=1)
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "20MB")  # Either table takes over 100.
    assert itemsets["store"].to_pylist() == ["x"] * (2**14 - 1) + ["y"]
    assert lists_of(itemsets.filter(pc.field("store") == "y")) == [labels[:1]]
    assert len(rules.filter(pc.field("antecedent_count") == 2)) == 11


@pytest.mark.parametrize("mine", [fm.frequent_itemsets, fm.association_rules])
@pytest.mark.parametrize("by", [None, "store"])
@pytest.mark.parametrize("key", ["count", "support", "value", "customers", "own", "text"])
def test_columns_and_rows_agree_with_the_table_in_any_order(mine, by, key):
    rng = np.random.default_rng(0)
    orders, skus = rng.integers(0, [[30], [5]], (2, 90))
    lines = {"order": orders, "store": orders % 4 // 3, "card": orders % 7, "sku": skus}
    data = fm.Transactions.from_table(
        lines | {"price": skus**3},
        basket="order",
        item="sku",
        value="price",
        customer="card",
        by=by,
    )
    found = mine(data, min_count=1).with_measures("value", "customers")
    own = rng.integers(0, 4, len(found))
    result = found.with_columns(own=own, text=own.astype(str)).sort(key)
    table = result.to_arrow()
    for name in table.column_names:
        assert pa.array(result[name]).to_pylist() == table[name].to_pylist()
    assert result.head(5).to_arrow() == table[:5]
    assert result.filter(pc.field("count") > 2).to_arrow() == table.filter(pc.field("count") > 2)


@settings(max_examples=40)
@given(stores, st.booleans(), st.integers(0, 70), st.randoms())
def test_packed_rows_act_as_those_written_out(baskets_of, is_grouped, n, rng):
    data = by_store(baskets_of) if is_grouped else next(iter(baskets_of.values()))
    packed = fm.frequent_itemsets(data, min_count=1)
    rows = packed.to_arrow().to_pylist()
    mask = [rng.random() < 0.3 and at < n for at in range(len(rows))]
    with (
        mock.patch.multiple(
            "fastmine.search.families", _TAKEN_AT_ONCE=8, _FEW_ENTRIES=0, _RUN_INTS=1
        ),
        mock.patch.multiple(
            "fastmine.search.best_members", _FEW_ENTRIES=0, _SPARE_ENTRIES=0, _ENTRIES_PER_PLACE=0
        ),
    ):
        for by in (None, "count", "support"):
            one, wanted = packed, rows
            if by:
                one = packed.sort(by)
                wanted = sorted(
                    rows, key=lambda r: (-r[by], -r["count"], r.get("store"), r["items"])
                )
            for name in ("count", "support"):
                assert one.column(name).tolist() == [row[name] for row in wanted]
            assert one.head(n).to_arrow().to_pylist() == wanted[:n]
            assert one.filter(mask).to_arrow().to_pylist() == list(np.compress(mask, wanted))
            assert one.head(n, per_group=True).to_arrow().to_pylist() == [
                row
                for store in (sorted(baskets_of) if is_grouped else [None])
                for row in [row for row in wanted if row.get("store") == store][:n]
            ]


def test_rules_are_ranked_and_measured_a_part_at_a_time(monkeypatch):
    data = by_store({"x": random_baskets(60, 9, 5), "y": random_baskets(40, 9, 5, seed=1)})
    rules = fm.association_rules(data, min_count=1)
    table = rules.sort("lift").to_arrow()
    firsts = [row for x in "xy" for row in [r for r in table.to_pylist() if r["store"] == x][:3]]
    monkeypatch.setattr("fastmine.results.ordering._RANKED_AT_ONCE", 7)
    monkeypatch.setattr("fastmine.rules.batches._MEASURED_AT_ONCE", 7)
    assert rules.sort("lift").head(3).to_arrow() == table[:3]
    assert rules.sort("lift").head(3, per_group=True).to_arrow().to_pylist() == firsts
    assert rules.sort("lift").column("lift").tolist() == table["lift"].to_pylist()


def test_long_rows_sort_by_their_labels():
    baskets = [range(300), range(1, 301), [*range(299), 300]]
    itemsets = fm.frequent_itemsets(baskets, min_count=1, min_length=299)
    rows = sorted(zip(-itemsets.column("count"), lists_of(itemsets), strict=True))
    assert lists_of(itemsets.sort()) == [items for _, items in rows]


def test_a_trillion_rows_are_refused_by_the_memory_that_is_free():
    itemsets = fm.frequent_itemsets([range(40)], min_count=1, max_results=None)
    with pytest.raises(fm.TooManyResults, match=r"needs about [\d.]+ TB .* is free\. Keep fewer"):
        itemsets.to_pandas()


BASKET = [range(14)]
STEPS = {
    "to_arrow": lambda result: result.to_arrow(),
    "to_pandas": lambda result: result.to_pandas(),
    "text": lambda result: result.to_pandas(items="text"),
    "arrow": lambda result: result.to_pandas(items="arrow"),
    "to_polars": lambda result: result.to_polars(),
    "sort": lambda result: result.sort().write(io.BytesIO(), format="csv"),
    "relabel": lambda result: result.relabel({0: 99}),
}
STEPS_OF_ITEMSETS = {
    "cover": lambda itemsets: itemsets.cover(BASKET),
    "rules": lambda itemsets: itemsets.rules(),
}
STEPS_OF_RULES = {
    "recommend": lambda rules: rules.recommend(BASKET),
    "evaluate": lambda rules: rules.evaluate(BASKET),
    "prune": lambda rules: rules.prune(),
    "significant": lambda rules: rules.significant(),
    "shortlist": lambda rules: rules.shortlist(),
}


@pytest.mark.parametrize(
    ("mine", "name"),
    [
        *((fm.frequent_itemsets, name) for name in STEPS | STEPS_OF_ITEMSETS),
        *((fm.association_rules, name) for name in STEPS | STEPS_OF_RULES),
    ],
)
def test_a_step_past_the_limit_is_refused_with_its_size(monkeypatch, mine, name):
    result = mine(BASKET, min_count=1)
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "500KB")
    with pytest.raises(fm.TooManyResults, match=r"[\d.]+ [KM]B of memory, .* 500 KB\. .*top_k"):
        (STEPS | STEPS_OF_ITEMSETS | STEPS_OF_RULES)[name](result)
    assert len(result.sort().head(3).to_pandas()) == 3  # The way out works.


@pytest.mark.parametrize("algorithm", ["eclat", "fpgrowth", "apriori"])
def test_a_search_stops_growing_at_the_limit_but_a_stream_goes_on(monkeypatch, algorithm):
    baskets = fm.Transactions(random_baskets(3000, 400, 14))
    n_rows = len(fm.frequent_itemsets(baskets, min_count=1, max_length=4))
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "200KB")
    with pytest.raises(fm.TooManyResults, match=r"needs over .* threshold|stream_itemsets"):
        fm.frequent_itemsets(baskets, min_count=1, max_length=4, algorithm=algorithm)
    assert sum(map(len, fm.stream_itemsets(baskets, min_count=1, max_length=4))) == n_rows


def test_rules_that_pass_a_filter_and_offers_are_watched_as_they_grow(monkeypatch):
    few = fm.association_rules([range(50)], min_count=1, max_length=2)
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "3MB")
    with pytest.raises(fm.TooManyResults, match=r"Making the rules .* needs over"):
        fm.association_rules([range(12)], min_count=1, min_confidence=0.5, max_consequent=None)
    with pytest.raises(fm.TooManyResults, match=r"Recommending for 5,000 baskets .* Lower k"):
        few.recommend([[0]] * 5000, k=49)


@pytest.mark.parametrize("n_threads", [1, 16])
def test_a_stream_of_long_rows_comes_in_small_batches(n_threads):
    basket = [f"{number:0200}" for number in range(3000)]
    reader = fm.stream_itemsets([basket], min_count=1, min_length=2998, n_threads=n_threads)
    first = reader.read_next_batch()  # 65,536 such rows would be 40 GB.
    assert 0 < first.nbytes < 1 << 26
    assert {len(items) for items in first["items"]} <= {2998, 2999, 3000}


def test_many_threads_make_few_batches_ahead(monkeypatch):
    from fastmine.api import frequent

    made = mock.Mock(wraps=frequent.itemset_batch)
    monkeypatch.setattr(frequent, "itemset_batch", made)
    basket = [f"some product {number}" for number in range(40)]
    fm.stream_itemsets([basket], min_count=1, n_threads=16).read_next_batch()
    assert sum(len(call.args[0]) for call in made.call_args_list) < 4 * 65_536


def test_the_itemsets_of_a_vast_basket_are_counted():
    counts = fm.count_itemsets([range(3000)], min_count=1)
    assert (counts[1], counts[1500], sum(counts.values())) == (3000, comb(3000, 1500), 2**3000 - 1)
    assert fm.Transactions([range(3000)]).describe(seconds=60).ladder[0].n_itemsets == 2**3000 - 1


@pytest.mark.parametrize("format", ["parquet", "arrow"])
def test_a_stored_result_is_weighed_before_it_is_reopened(monkeypatch, format):
    monkeypatch.setattr("fastmine.io.writers._ROW_GROUP_BYTES", 1)
    rules = fm.association_rules(BASKET, min_count=1)
    rules.write(file := io.BytesIO(), format=format)
    assert fm.read_rules(io.BytesIO(file.getvalue())).to_arrow() == rules.to_arrow()
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "30MB")
    with pytest.raises(fm.TooManyResults, match=r"Reading the file needs \w+ [\d.]+ MB"):
        fm.read_rules(io.BytesIO(file.getvalue()))


def test_a_long_stream_of_order_lines_is_refused(monkeypatch):
    batch = pa.record_batch({"order": np.arange(50_000), "sku": np.arange(50_000) % 7})
    lines = pa.RecordBatchReader.from_batches(batch.schema, repeat(batch, 1000))
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "5MB")
    with pytest.raises(fm.TooManyResults, match="Reading these baskets needs over"):
        fm.Transactions.from_table(lines, basket="order", item="sku")


def test_mlxtends_tables_are_weighed_too(monkeypatch):
    from fastmine.mlxtend.frequent_patterns import association_rules, fpgrowth
    from fastmine.mlxtend.preprocessing import TransactionEncoder

    frame = pd.DataFrame(np.ones((1, 9), bool))
    itemsets, baskets = fpgrowth(frame, min_support=1), [[item] for item in range(2000)]
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "2MB")
    with pytest.raises(fm.TooManyResults, match="A frame of 18,660 rules needs about"):
        association_rules(itemsets)
    with pytest.raises(fm.TooManyResults, match=r"4 MB .* sparse=True"):
        TransactionEncoder().fit(baskets).transform(baskets)
