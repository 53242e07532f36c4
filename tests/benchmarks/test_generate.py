import doctest

import numpy as np
import pyarrow.csv
import pytest

from benchmarks.generate import DENSE, HEAVY_TAILED, SPARSE, generate
from benchmarks.mining import pure_python


@pytest.mark.parametrize("shape", [SPARSE, DENSE, HEAVY_TAILED])
def test_baskets_are_seeded_sets(shape):
    rows = generate(500, shape).to_lists()
    assert len(rows) == 500
    assert all(row and row == sorted(set(row)) and row[-1] < shape.n_items for row in rows)
    assert rows == generate(500, shape).to_lists() != generate(500, shape, seed=1).to_lists()


def test_popularity_is_skewed_and_patterns_are_planted():
    matrix = generate(110_000).to_scipy().astype(np.int64)
    counts, pairs = matrix.sum(axis=0).A1, (matrix.T @ matrix).tocoo()
    assert counts.max() > 100 * np.median(counts)
    lifts = pairs.data * matrix.shape[0] / (counts[pairs.row] * counts[pairs.col])
    assert ((lifts > 20) & (pairs.data > 100) & (pairs.row < pairs.col)).sum() > 100


def test_files_hold_the_same_baskets(tmp_path):
    baskets = generate(50)
    rows = baskets.to_lists(strings=True)
    baskets.write_basket_lines(tmp_path / "baskets.csv", sep=",", strings=True)
    assert (tmp_path / "baskets.csv").read_text().splitlines() == list(map(",".join, rows))
    baskets.write_order_lines(tmp_path / "orders.csv", strings=True, shuffled=True)
    lines = pyarrow.csv.read_csv(tmp_path / "orders.csv").to_pandas()
    assert lines.groupby("order_id")["sku"].agg(list).map(sorted).tolist() == rows


def test_the_examples_in_the_plain_python_algorithms():
    assert doctest.testmod(pure_python) == (0, 4)
