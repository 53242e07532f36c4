"""Reading `Transactions` back as Python values, with every promise to the kernels checked."""

from itertools import pairwise

import numpy as np


def rows_of(transactions):
    matrix = transactions.matrix
    labels = matrix.labels.to_pylist()
    assert None not in labels
    assert all(low < high for low, high in pairwise(labels))
    assert (matrix.offsets.dtype, matrix.codes.dtype) == (np.int64, np.int32)
    assert (matrix.offsets[0], matrix.offsets[-1]) == (0, len(matrix.codes))
    assert (matrix.lengths >= 0).all()
    codes = matrix.codes.tolist()
    assert min(codes, default=0) >= 0
    rows = [codes[start:stop] for start, stop in pairwise(matrix.offsets.tolist())]
    assert all(row == sorted(set(row)) for row in rows)
    return [[labels[code] for code in row] for row in rows]


def as_sets(baskets):
    """What the baskets should become: sorted, distinct, and without missing items."""
    return [
        sorted({item for item in basket if item is not None and item == item and item != ""})
        for basket in baskets
    ]
