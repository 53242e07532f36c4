import gzip

import numpy as np
import pytest

import fastmine as fm
from fastmine.io.tables import read_table

GROCERIES = {
    "groceries.csv": {},
    "groceries_padded.csv": {},
    "grocery_basket_str.csv": {},
    "grocery_basket_int.csv.gz": {},
    "GoodsOrder.csv": {"basket": "id", "item": "Goods", "encoding": "gbk"},
}
RETAIL = {"basket": "InvoiceNo", "item": "StockCode"}
OTHERS = [
    ("store_data.csv", {}, (7_501, 119, 29_358)),
    ("BreadBasket_DMS.csv", {"basket": "Transaction", "item": "Item"}, (9_531, 95, 19_640)),
    (
        "Groceries_dataset.csv",
        {"basket": ["Member_number", "Date"], "item": "itemDescription"},
        (14_963, 167, 38_006),
    ),
    ("online_retail", RETAIL, (25_900, 4_070, 531_225)),
    ("online_retail", RETAIL | {"quantity": "Quantity"}, (20_728, 3_941, 520_750)),
]


def sizes(baskets):
    return len(baskets), baskets.n_items, baskets.n_entries


@pytest.mark.filterwarnings("error")
def test_five_forms_of_groceries_give_the_same_counts(public_data):
    item_counts = set()
    for name, options in GROCERIES.items():
        baskets = fm.read_transactions(public_data / "as_saved" / name, **options)
        assert sizes(baskets) == (9_835, 169, 43_367)
        item_counts.add(tuple(np.sort(np.bincount(baskets.matrix.codes))))
    assert len(item_counts) == 1


@pytest.mark.filterwarnings("ignore:Some labels differ only by case")
@pytest.mark.parametrize(("name", "options", "expected"), OTHERS)
def test_other_files(public_data, name, options, expected):
    path = public_data / "as_saved" / name
    assert sizes(fm.read_transactions(path, **options)) == expected
    if options:
        with pytest.raises(fm.InputError, match="basket= and item="):
            fm.read_transactions(path)


@pytest.mark.parametrize("name", ["chess", "mushroom", "retail", "BMS-WebView-1"])
def test_fimi_files(public_data, name):
    path = public_data / "fimi" / f"{name}.dat.gz"
    expected = [
        sorted(set(line.split()))
        for line in gzip.decompress(path.read_bytes()).decode().splitlines()
    ]
    assert fm.read_transactions(path).to_arrow().to_pylist() == expected


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("german.data-numeric", (1_000, 25)),
        ("california_housing.csv", (20_640, 10)),
        ("letter-recognition.data", (20_000, 17)),
        ("mnist_5k.csv.gz", (5_000, 785)),
        ("nist/Longley.dat", (16, 7)),
        ("nist/NoInt2.dat", (3, 2)),
    ],
)
def test_tables(public_data, name, shape):
    assert read_table(public_data / "regression" / name).shape == shape
