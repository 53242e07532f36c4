"""Imported once by the process that workers fork from. Nothing here may start a thread."""

from contextlib import suppress
from importlib import import_module

import fastmine

for module in ("benchmarks.mining.measure", "scipy.sparse", "pandas", "fim", "rusket"):
    with suppress(ImportError):
        import_module(module)

fastmine.frequent_itemsets([[0, 1], [1]], min_count=1, n_threads=1)
