"""The packed root of large inputs, made to serve small ones."""

from unittest import mock

import pyarrow as pa
import pytest

import fastmine as fm
from fastmine._kernels.search.packed import GAP
from fastmine._kernels.search.records import Form
from fastmine.search import bands
from tests.oracles import frequent
from tests.search.test_search import best_first, each_kind, rows_of, skewed


@pytest.fixture(autouse=True)
def listings(monkeypatch):
    """The calls that list a band."""
    monkeypatch.setattr("fastmine.search.root.root_form", lambda *_: Form.OCCURRENCES)
    monkeypatch.setattr("fastmine.search.items._SHARD_ENTRIES", (1 << 9, 1 << 27))
    monkeypatch.setattr("fastmine.search.depth_first._SOLO_WORK", 1)
    for name, value in {"_FEWEST_ENTRIES": 0, "_PIECE_ENTRIES": 300, "_BAND_ENTRIES": 50}.items():
        monkeypatch.setattr(bands, name, value)
    with mock.patch.object(
        bands.Bands, "listed", autospec=True, side_effect=bands.Bands.listed
    ) as spy:
        yield spy


@each_kind
def test_bands_change_no_row_nor_the_order(kind, listings):
    baskets = skewed(1200, 150, 9, seed=5)
    # Rows longer than one vector, than two and than a step of the listing, and a run of empty ones
    baskets += [range(200 * n, 201 * n) for n in (17, 33, 70)] * 3 + [[]] * 400
    data = fm.Transactions.from_lists(baskets)
    options = {"min_count": 3, "kind": kind, "max_length": 2 if kind == "all" else None}
    with mock.patch("fastmine.search.root.suits_bands", return_value=False):
        whole = fm.eclat(data, **options).to_arrow()
    for n_threads in (1, 3):
        listings.reset_mock()
        assert fm.eclat(data, n_threads=n_threads, **options).to_arrow() == whole
        assert listings.call_count > 5
        assert fm.stream_itemsets(data, n_threads=n_threads, **options).read_all() == whole


@each_kind
@pytest.mark.parametrize("require", [None, [1, 2, 40]])
def test_bands_run_across_groups_and_skip_other_items(kind, require):
    stores = [skewed(400, 60, 8, seed) for seed in range(3)]
    table = pa.table({"store": sorted([0, 1, 2] * 400), "skus": [b for s in stores for b in s]})
    data = fm.Transactions.from_table(table, item="skus", by="store")
    expected = [
        (store, itemset, count)
        for store, baskets in enumerate(stores)
        for itemset, count in frequent(baskets, 3, kind=kind).items()
        if require is None or {*require} & {*itemset}
    ]
    options = {"min_count": 3, "kind": kind, "require": require}
    mined = fm.eclat(data, n_threads=1, **options).to_arrow()
    assert sorted(rows_of(mined, "store")) == sorted(expected)
    assert fm.stream_itemsets(data, n_threads=4, **options).read_all() == mined


@pytest.mark.parametrize("n_items", [GAP, GAP + 1])
def test_the_last_slot_that_fits_is_no_gap(n_items, listings):
    baskets = [[item, (item + 1) % n_items] for item in range(n_items)]
    assert fm.count_itemsets(baskets, min_count=1) == {1: n_items, 2: n_items}
    assert listings.called == (n_items == GAP)


def test_weights_are_not_packed_away():
    baskets, weights = skewed(50, 12, 6, seed=6), range(1, 51)
    mined = fm.eclat(fm.Transactions.from_lists(baskets, weights=weights), min_count=40)
    expected = frequent(baskets, 40, weights=weights)
    assert best_first(rows_of(mined.to_arrow())) == best_first(expected.items())


def test_baskets_without_a_pair_have_nothing_to_list():
    assert fm.count_itemsets([[1], [2], [1], [2, 3]], min_count=2) == {1: 2}


def test_progress_does_not_end_with_the_first_band():
    data, shares = fm.Transactions.from_lists(skewed(500, 60, 8, seed=7)), []
    fm.frequent_itemsets(data, min_count=3, n_threads=1, progress=shares.append)
    assert len(set(shares)) > 5
    assert shares[-1] == 1
