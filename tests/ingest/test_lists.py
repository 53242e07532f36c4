import enum
import pickle
import subprocess
import sys
import threading
from datetime import date
from itertools import groupby

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

from fastmine import DataWarning, InputError, Transactions
from fastmine._kernels.data import objects
from tests.ingest.baskets import as_sets, rows_of

MISSING = st.sampled_from([None, float("nan")])
ITEMS = (
    st.integers(0, 100),
    st.integers(-6, 2) | st.integers(254, 258),
    st.integers(-(2**63), 2**63 - 1) | st.integers(2**30 - 2, 2**30 + 2),
    st.integers(2**63 - 2, 2**64 - 1),
    st.text("ab\0 é漢😀", max_size=20),
    st.text("ab", max_size=20),
    st.floats(),
    st.binary(min_size=1, max_size=10),
    st.dates(),
)
BASKETS = st.one_of(st.lists(st.lists(item | MISSING, max_size=50), max_size=8) for item in ITEMS)


@pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
@given(BASKETS, st.sampled_from([list, tuple, set, frozenset, iter]))
def test_any_collection_of_any_items_becomes_sets(baskets, collection):
    loaded = Transactions.from_lists([collection(basket) for basket in baskets])
    assert rows_of(loaded) == as_sets(baskets)
    assert loaded.to_arrow().to_pylist() == as_sets(baskets)
    assert loaded.n_items == len({item for basket in as_sets(baskets) for item in basket})


@pytest.mark.parametrize("quick", [True, False])
@pytest.mark.parametrize(
    "spell", [int, lambda i: i * 10**9, "{}".format, "é{:040}".format, "{:0200}".format]
)
def test_many_baskets_with_many_items(spell, quick, monkeypatch):
    monkeypatch.setattr(objects, "LAYOUT_IS_KNOWN", quick and objects.LAYOUT_IS_KNOWN)
    random = np.random.default_rng(0)
    shared = [spell(i) for i in range(100)]
    baskets = [
        [*map(spell, random.integers(0, 30_000, size).tolist()), shared[size]]
        for size in random.integers(0, 100, 2000 if quick else 200)
    ]
    assert rows_of(Transactions.from_lists(baskets)) == as_sets(baskets)


def test_plain_baskets_do_not_take_the_slow_route(monkeypatch):
    if not objects.LAYOUT_IS_KNOWN:
        pytest.skip("the layout of this interpreter's objects is not known")
    monkeypatch.delattr("fastmine.ingest.lists._read_any")
    for items in ([0, 1, 300], [-1, 2**40, None], ["a", "é", "a longer label", float("nan")]):
        baskets = [items, tuple(items), set(items), frozenset(items), []]
        assert rows_of(Transactions.from_lists(baskets)) == as_sets(baskets)


def test_a_set_with_deleted_members():
    basket = set(range(1000))
    for item in range(1, 999):
        basket.remove(item)
    assert rows_of(Transactions.from_lists([basket])) == [[0, 999]]


def test_subclasses_and_numpy_scalars():
    Fruit = enum.IntEnum("Fruit", "apple pear")
    assert rows_of(Transactions.from_lists([[3, np.int8(3), Fruit.pear]])) == [[2, 3]]
    assert rows_of(Transactions.from_lists([["a", np.str_("b")]])) == [["a", "b"]]
    assert rows_of(Transactions.from_lists([np.array([2, 1]), range(2)])) == [[1, 2], [0, 1]]


def test_numpy_dates():
    days = np.array(["2020-01-02", "NaT"], "M8[D]")
    assert rows_of(Transactions.from_lists([days])) == [[date(2020, 1, 2)]]


def test_baskets_that_a_generator_reuses():
    def reusing():
        basket = []
        for item in "ab":
            basket[:] = [item]
            yield basket

    assert rows_of(Transactions.from_lists(reusing())) == [["a"], ["b"]]
    runs = (run for _, run in groupby("aab"))
    assert rows_of(Transactions.from_lists(runs)) == [["a"], ["b"]]


def test_another_thread_changing_the_baskets_does_no_harm():
    baskets = [[f"item {i}" for i in range(50)] for _ in range(5000)]
    stop = threading.Event()

    def churn():
        while not stop.is_set():
            for basket in baskets[::50]:
                basket[:] = [f"item {i}" for i in range((len(basket) + 7) % 50)]

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        assert [len(Transactions.from_lists(baskets)) for _ in range(3)] == [5000] * 3
    finally:
        stop.set()
        thread.join()


LISTS = [["b", "a", "a"], None, [], ["c", None, ""]]
ARROW = pa.array(LISTS)


@pytest.mark.parametrize(
    "column",
    [
        LISTS,
        ARROW,
        pa.array([["z"], *LISTS])[1:],
        pa.chunked_array([ARROW[:1], ARROW[1:]]),
        pa.array(LISTS, pa.list_view(pa.string())),
        ARROW.cast(pa.large_list(pa.dictionary(pa.int8(), pa.string()))),
        pa.table({"items": ARROW}),
        list(ARROW),
        pd.Series(LISTS, index=[9, 8, 7, 6]),
        pd.Series(LISTS, dtype=pd.ArrowDtype(ARROW.type)),
        pd.DataFrame({"items": LISTS}),
        ARROW.to_pandas(),
        pl.Series(LISTS),
        pl.Series(LISTS, dtype=pl.List(pl.Categorical)),
        pl.DataFrame({"items": LISTS}),
    ],
    ids=lambda column: type(column).__name__,
)
def test_list_columns(column):
    loaded = Transactions(column)
    assert rows_of(loaded) == [["a", "b"], [], [], ["c"]]
    assert loaded.labels.type == pa.string()
    assert loaded.cleaned == {"empty cells dropped": 2, "repeated items merged": 1}


def test_typed_labels_keep_their_type():
    assert Transactions.from_lists(pa.array([[1]], pa.list_(pa.uint8()))).labels.type == pa.uint8()
    assert Transactions.from_lists([[date(2020, 1, 1)]]).labels.type == pa.date32()


def test_a_mapping_gives_ids():
    loaded = Transactions.from_lists({"o2": ["a"], "o1": ["b"]})
    assert (loaded.ids.to_pylist(), rows_of(loaded)) == (["o2", "o1"], [["a"], ["b"]])


def test_a_padded_array_of_names():
    padded = np.array([["a", "b", None], ["c", np.nan, pd.NA]], object)
    assert rows_of(Transactions(padded)) == [["a", "b"], ["c"]]


ORDERS = {"order": [1, 1, 2], "sku": ["a", "b", "a"]}


@pytest.mark.parametrize(
    ("baskets", "advice"),
    [
        (["milk", "eggs"], "list of lists"),
        (iter(["milk", "eggs"]), "list of lists"),
        (pd.Series(["milk", "eggs"]), "[Ss]plit (any )?text"),
        ([1, 2], "Basket 0 is 1"),
        ([{"order": 1, "sku": "a"}], "basket= and item="),
        ("baskets.csv", "read_transactions"),
        (None, "list of lists"),
        ([["a", 1]], "mix types"),
        ([[1], [2], ["a"]], "mix types"),
        ([[1, True]], "mix types"),
        ([[["a"]]], "single values"),
        ([[("a", "b")]], "single values"),
        ([[True, False], [False, True]], "from_onehot"),
        ([[bytearray(1)]], "single values"),
        ([[object()]], "must be text"),
        ([[2**70]], "64 bits"),
        ([[1.5, 2**53 + 1]], "must be text"),
        ([["\ud800"]], "must be text"),
        (pd.DataFrame(ORDERS), "basket= and item="),
        (pl.DataFrame(ORDERS), "basket= and item="),
        (pa.table(ORDERS), "basket= and item="),
        (ORDERS, "basket= and item="),
        ({"order": ["x", "x", "y"], "sku": ["a", "b", "a"]}, "basket= and item="),
        ([(1, "a"), (1, "b")], "basket= and item="),
        ([(f"o{i // 3}", f"sku{i % 7}") for i in range(30)], "basket= and item="),
    ],
)
def test_what_is_not_baskets_is_refused_with_advice(baskets, advice):
    with pytest.raises(InputError, match=advice):
        Transactions.from_lists(baskets)


@pytest.mark.filterwarnings("error")
def test_true_pairs_are_not_taken_for_order_lines():
    assert len(Transactions.from_lists([["a", "b"]] * 50 + [["c", "d"]] * 50)) == 100
    assert Transactions.from_lists([[i, i + 1] for i in range(200_000)]).n_entries == 400_000


def test_a_few_pairs_that_may_be_order_lines_are_pointed_out():
    with pytest.warns(DataWarning, match="basket= and item="):
        Transactions.from_lists([("ann", "milk"), ("ann", "eggs"), ("bo", "milk")])


@pytest.mark.parametrize(
    "rows",
    [
        [("o1", "milk"), ("o1", "eggs"), ("o2", "milk")],
        [("milk", "1"), ("eggs", "1"), ("milk", "2")],
        [(1, 101), (1, 102), (2, 101)],
        [("1", "milk", "2"), ("1", "eggs", "1"), ("2", "milk", "1")],
        [("7", "2024-01-31", "tea"), ("7", "2024-01-31", "jam"), ("8", "2024-01-31", "tea")],
        [("Order ID", "Product"), ("ann", "milk")],
    ],
)
def test_a_few_clear_order_lines_are_refused(rows):
    with pytest.raises(InputError, match="basket= and item="):
        Transactions.from_lists(rows)
    assert len(Transactions.from_lists(map(set, rows))) == len(rows)


@pytest.mark.filterwarnings("error")
def test_rows_of_attributes_are_baskets():
    rows = [[f"age_{n % 3}", f"sex_{n % 2}", "yes" if n % 5 else "no"] for n in range(40)]
    assert len(Transactions.from_lists(rows)) == 40


def test_a_named_pandas_index_gives_the_ids():
    lines = pd.DataFrame({"day": [1, 1, 2], "order": [70, 70, 50], "sku": ["a", "b", "a"]})
    column = lines.groupby("order")["sku"].apply(list)
    assert Transactions.from_lists(column).ids.to_pylist() == [50, 70]
    assert Transactions.from_onehot(pd.crosstab(lines.order, lines.sku)).ids.to_pylist() == [50, 70]
    assert Transactions.from_lists(column.rename_axis(None)).ids is None
    compound = Transactions.from_lists(lines.groupby(["day", "order"])["sku"].apply(list))
    assert compound.ids.to_pylist() == [{"day": 1, "order": 70}, {"day": 2, "order": 50}]


def test_one_hot_rows_given_as_lists_are_pointed_out():
    with pytest.warns(DataWarning, match="from_onehot"):
        Transactions.from_lists([[0, 1, 1], [1, 0, 0], [1, 1, 0]])


@pytest.mark.parametrize(
    ("labels", "n_left"),
    [("tea jam", 2), ("TEA JAM", 2), ("Tea jam", 2), ("TEA tea", 1), ("Äpfel äpfel Öl", 2)],
)
def test_case_is_merged_in_any_script(labels, n_left):
    assert Transactions.from_lists([labels.split()], merge_case=True).n_items == n_left


def test_labels_that_differ_only_by_case():
    baskets = [["Milk", "milk"], ["milk"], ["eggs"]]
    with pytest.warns(DataWarning, match="'Milk' and 'milk'.*merge_case") as caught:
        assert Transactions.from_lists(baskets).n_items == 3
    assert caught[0].filename == __file__
    merged = Transactions.from_lists(baskets, merge_case=True)
    assert rows_of(merged) == [["milk"], ["milk"], ["eggs"]]
    assert merged.cleaned == {"labels merged by case": 1, "repeated items merged": 1}


@pytest.mark.parametrize(
    "weights", [[2, 3], (2.0, 3.0), np.array([2, 3], np.uint8), pa.array([2, 3]), pl.Series([2, 3])]
)
def test_weights(weights):
    loaded = Transactions.from_lists([["a"], ["b"]], weights)
    assert (loaded.weights.tolist(), loaded.total_weight) == ([2, 3], 5)


@pytest.mark.parametrize(
    "weights",
    [[1], [1, 0], [1, -1], [1, 1.5], [1, None], [1, np.inf], [2**53, 1], [1, 2**70], "ab", {1, 2}],
)
def test_bad_weights(weights):
    with pytest.raises(InputError, match="weights"):
        Transactions.from_lists([["a"], ["b"]], weights)


def test_transactions_cannot_change_and_survive_pickling():
    weights = np.array([2, 3])
    original = Transactions.from_lists([["a", "a"], ["b"]], weights)
    weights[0] = 9
    for loaded in (original, pickle.loads(pickle.dumps(original))):
        assert repr(loaded) == "<Transactions: 2 baskets, 2 items, 2 entries, total weight 5>"
        assert loaded.cleaned == {"repeated items merged": 1}
        loaded.to_scipy().indices[:] = 7
        assert loaded.to_scipy().toarray().tolist() == [[True, False], [False, True]]
        for array in (loaded.matrix.codes, loaded.matrix.offsets, loaded.weights):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 5


def test_loading_imports_neither_pandas_nor_scipy():
    script = """
import sys, warnings, numpy as np, pyarrow as pa, fastmine as fm
from fastmine.data.arrow import from_strings
warnings.simplefilter("ignore")
fm.Transactions.from_lists([["a", "A", None]], [2]).describe(seconds=0)
fm.Transactions.from_lists([[1, -2, None]])
fm.Transactions.from_onehot(np.eye(2), ["b", "a"])
table = pa.Table.from_arrays([from_strings(["1/2/2020", "2020-02-01"])] * 3, ["a", "b", "c"])
fm.Transactions.from_table(table, item="a", basket="b", by="c")
fm.Transactions.from_attributes(table)
print([name for name in ("pandas", "scipy.sparse") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
