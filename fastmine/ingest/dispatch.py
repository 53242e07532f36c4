"""Baskets from whatever a mining function is given."""

from typing import Any

from fastmine.data.baskets import Baskets
from fastmine.ingest.cleaning import Cleaning
from fastmine.ingest.lists import from_lists
from fastmine.ingest.onehot import from_onehot, is_matrix


def as_baskets(data: Any, n_threads: int | None = None) -> Baskets:
    """`data`, read as `from_lists` or `from_onehot` would without options."""
    if isinstance(data, Baskets):
        return data
    if not isinstance(data, (list, tuple)) and is_matrix(data):
        return from_onehot(data, None, None, Cleaning(n_threads=n_threads))
    return from_lists(data, None, Cleaning(n_threads=n_threads))
