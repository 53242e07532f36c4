"""Order lines that take many blocks and threads."""

import random
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import fastmine as fm

IDS = {
    "integers": lambda order: order * 3,
    "far apart": lambda order: order * 10**13,
    "short texts": lambda order: f"o{order}",
    "long texts": lambda order: f"an order, number {order}, of many",
    "texts from the middle on": lambda order: f"{'o' * (order > 900)}{order}",
}


def order_lines(id_of, *, shuffled):
    chance = random.Random(0)
    lines = [
        {"order": id_of(order), "store": order % 7 // 3, "item": f"i{chance.randrange(300)}"}
        for order in range(1500)
        for _ in range(chance.randrange(1, 14))
    ]
    for line in chance.sample(lines, 40):
        line[chance.choice(["order", "item"])] = None
    if shuffled:
        chance.shuffle(lines)
    return [line | {"price": chance.randrange(9)} for line in lines]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr("fastmine.io.text.BLOCK_BYTES", 1 << 12)
    monkeypatch.setattr("fastmine.io.formats.parquet._SECTION_ROWS", 1500)
    monkeypatch.setattr("fastmine.ingest.order_lines._SAMPLED_LINES", 40)
    monkeypatch.setattr("fastmine.ingest.order_lines._RELEASED_BYTES", 1 << 14)
    monkeypatch.setattr("fastmine.ingest.assemble._SHARED_ENTRIES", 1)


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("id_of", IDS.values(), ids=IDS)
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_baskets_come_in_order_of_first_sight(tmp_path, id_of, shuffled, extension):
    lines, path = order_lines(id_of, shuffled=shuffled), tmp_path / f"x.{extension}"
    if extension == "csv":
        pyarrow.csv.write_csv(pa.Table.from_pylist(lines), path)
    else:
        pq.write_table(pa.Table.from_pylist(lines), path, row_group_size=1300)
    prices = defaultdict(lambda: defaultdict(int))
    for line in lines:
        if line["order"] is not None:
            prices[line["store"], line["order"]][line["item"]] += line["price"]
    items = [sorted(filter(None, basket)) for basket in prices.values()]
    for value in (None, "price"):
        found = fm.read_transactions(
            path, basket=["store", "order"], item="item", value=value, n_threads=4
        )
        assert [tuple(id.values()) for id in found.ids.to_pylist()] == [*prices]
        assert found.to_arrow().to_pylist() == items
    values = [basket[item] for basket in prices.values() for item in sorted(filter(None, basket))]
    assert found.values.tolist() == values


def test_the_first_fault_is_named_with_its_line(tmp_path):
    rows = [b"order,item", *(b'%d,"two\nlines"' % order for order in range(9000))]
    rows[7000] = b"1,\xff"
    for n_threads in (1, 5):
        (path := tmp_path / "x.csv").write_bytes(b"\n".join(rows))
        with pytest.raises(fm.InputError, match="line 14000: the text is not"):
            fm.read_transactions(path, basket="order", item="item", n_threads=n_threads)
        path.write_bytes(b"\n".join([*rows[:6200], b"1,a,b", *rows[6200:]]))
        with pytest.raises(fm.InputError, match="line 12400: the row has 3 cells"):
            fm.read_transactions(path, basket="order", item="item", n_threads=n_threads)


@pytest.mark.parametrize("shuffled", [False, True])
def test_more_items_than_two_bytes_can_number(shuffled):
    random = np.random.default_rng(0)
    items = np.append(np.arange(70_000), random.integers(-1, 70_000, 130_000).clip(max=65_537))
    items[random.integers(70_000, len(items), 50)] = -1
    orders = np.arange(len(items)) // 8
    orders = random.permutation(orders) if shuffled else orders
    table = pa.table({"order": orders, "item": pa.array(items, mask=items < 0)})
    found = fm.Transactions.from_table(table, basket="order", item="item")
    ids = found.ids.to_numpy().repeat(found.matrix.lengths)
    pairs = np.sort(ids << 20 | found.labels.to_numpy()[found.matrix.codes])
    assert np.array_equal(pairs, np.unique((orders << 20 | items)[items >= 0]))
