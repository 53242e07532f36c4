"""`value=` and `customer=`, and what carries them along: subsets, `concat`, `aggregate`, files."""

import pickle
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import fastmine as fm
from fastmine.data import arrow
from tests.rules.shop import load, order_lines, orders_of


def contents(data):
    """For each id: the values by item, the customer, the weight and the group."""
    values = arrow.lists_of(data.matrix.offsets, pa.array(data.values)).to_pylist()
    baskets = [
        dict(zip(*pair, strict=True))
        for pair in zip(data.to_arrow().to_pylist(), values, strict=True)
    ]
    weights = [1] * len(data) if data.weights is None else data.weights.tolist()
    stores = (
        [None] * len(data)
        if data.groups is None
        else data.groups.keys[0].take(data.group_of).to_pylist()
    )
    ids = data.ids.to_pylist()
    customers = [one or own for one, own in zip(data.customers.to_pylist(), ids, strict=True)]
    return dict(zip(ids, zip(baskets, customers, weights, stores, strict=True), strict=True))


@pytest.mark.parametrize("columns", [{}, {"weight": "repeats", "by": "store"}], ids=str)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_they_go_wherever_the_baskets_go(columns, is_sorted, tmp_path):
    table = pa.table(order_lines(0))
    table = table.sort_by("order") if is_sorted else table
    lines, data = table.to_pydict(), load(pa.Table.from_batches(table.to_batches(70)), **columns)
    expected = dict(zip(dict.fromkeys(lines["order"]), orders_of(lines, **columns), strict=True))
    assert contents(data) == expected
    data.write(tmp_path / "baskets.arrow")
    assert contents(fm.read_transactions(tmp_path / "baskets.arrow")) == expected
    assert contents(pickle.loads(pickle.dumps(data))[::-1]) == expected
    assert contents(fm.concat(data.split())) == expected
    halves = load(table[:250], **columns), load(table[250:], **columns)
    assert contents(fm.concat(halves, duplicates="merge")) == expected


def test_an_id_in_two_parts_is_refused_or_kept():
    parts = fm.Transactions({7: ["a"], 8: ["b"]}), fm.Transactions({8: ["c"]})
    with pytest.raises(fm.InputError, match="Basket 8 is in parts 0 and 1"):
        fm.concat(parts)
    kept = fm.concat(parts, duplicates="keep")
    assert (kept.ids.to_pylist(), kept.to_arrow().to_pylist()) == ([7, 8, 8], [["a"], ["b"], ["c"]])


def test_parts_without_ids_or_weights_are_joined_in_order():
    joined = fm.concat(
        [fm.Transactions([["b"], []]), fm.Transactions.from_lists([["a", "b"]], [3])]
    )
    assert joined.to_arrow().to_pylist() == [["b"], [], ["a", "b"]]
    assert (joined.weights.tolist(), joined.ids) == ([1, 1, 3], None)


@pytest.mark.parametrize(
    "other", [fm.Transactions([[1]]), fm.Transactions({1: ["a"]}), load(order_lines(0)), [["a"]]]
)
def test_parts_that_do_not_match_are_refused(other):
    with pytest.raises(fm.InputError):
        fm.concat([fm.Transactions([["a"]]), other])


def test_aggregate_and_item_counts():
    lines, aisle_of = order_lines(1), {"i1": "dairy", "i2": "dairy", "i3": "i4"}
    data = load(lines, weight="repeats").aggregate(aisle_of)
    lines["sku"] = [aisle_of.get(sku, sku) for sku in lines["sku"]]
    assert contents(data) == contents(load(lines, weight="repeats"))
    counts, values = Counter(), Counter()
    for order in orders_of(lines, "repeats"):
        counts.update(dict.fromkeys(order.values, order.weight))
        values.update({item: order.weight * value for item, value in order.values.items()})
    assert [tuple(row.values()) for row in data.item_counts().to_pylist()] == [
        (item, n, n / data.total_weight, values[item])
        for item, n in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"revenue": ["1.5", "n/a"]}, "'revenue' holds 'n/a' where numbers"),
        ({"revenue": [1, np.inf]}, "'revenue' must hold finite"),
        ({"card": ["ann", "bo"]}, "Basket 5 has two customers in column 'card': 'ann' and 'bo'"),
    ],
)
def test_bad_cells_are_named(change, message):
    lines = {"order": [5, 5], "sku": ["a", "b"], "revenue": [1, 2], "card": ["ann", None]}
    assert load(lines).customers.to_pylist() == ["ann"]
    with pytest.raises(fm.InputError, match=message):
        load(lines | change)


def test_an_empty_value_is_told_of_and_changes_no_count():
    with pytest.warns(fm.DataWarning, match="'revenue' is empty in 1 of the lines"):
        data = load({"order": [5, 5], "sku": ["a", "b"], "revenue": [None, 2]}, customer=None)
    assert data.item_counts().select(["count", "value"]).to_pydict() == {
        "count": [1, 1],
        "value": [0, 2],
    }
