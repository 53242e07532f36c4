import pyarrow as pa
import pytest

from fastmine.bench.answers import answer_of
from fastmine.bench.miners import as_batches

ITEMSETS = [[0], [1, 2], [0, 3], [1, 2, 3]]
COUNTS = [9, 5, 4, 4]


def answer(counts, **columns):
    return answer_of(as_batches(counts, **columns), n_baskets=9)


def test_order_and_batching_do_not_matter():
    expected = answer(COUNTS, items=ITEMSETS)
    assert answer(COUNTS[::-1], items=[items[::-1] for items in ITEMSETS[::-1]]) == expected
    table = pa.Table.from_batches(as_batches(COUNTS, items=ITEMSETS))
    assert answer_of(table.to_batches(max_chunksize=3), 9) == expected
    assert expected.rows == 4


@pytest.mark.parametrize(
    ("counts", "itemsets"),
    [
        ([9, 4, 5, 4], ITEMSETS),  # Counts swapped.
        (COUNTS, [[0], [1, 2], [1, 3], [0, 2, 3]]),  # Items swapped between rows of equal count.
        (COUNTS, [[0], [0, 3], [0, 3], [1, 2, 3]]),  # The same sum of item numbers.
        (COUNTS, [[0], [0, 1, 2], [0, 3], [1, 2, 3]]),  # Item 0 added.
        ([*COUNTS, 4, 4], [*ITEMSETS, [0, 3], [0, 3]]),  # A row repeated twice.
    ],
)
def test_any_change_shows(counts, itemsets):
    changed, expected = answer(counts, items=itemsets), answer(COUNTS, items=ITEMSETS)
    assert changed.checksum != expected.checksum
    assert changed.checksum_below_total != expected.checksum_below_total


def test_a_rule_differs_from_its_reverse():
    assert answer([2], antecedent=[[0]], consequent=[[1]]) != answer(
        [2], antecedent=[[1]], consequent=[[0]]
    )


def test_only_the_full_checksum_covers_itemsets_in_every_basket():
    whole, without = answer(COUNTS, items=ITEMSETS), answer(COUNTS[1:], items=ITEMSETS[1:])
    assert whole.checksum != without.checksum
    assert whole.checksum_below_total == without.checksum_below_total
