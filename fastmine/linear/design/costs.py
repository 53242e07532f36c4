"""Rough CPU cycles for the work that solvers choose between. Only their ratios matter.

To fit a constant again, time its step alone on the problems of `benchmarks.models`, and divide
the cycles by the count that the constant multiplies.
"""

from typing import NamedTuple

from fastmine._kernels.linear.floats import LANES
from fastmine._threads import Pool

CYCLES_PER_THREAD = 400_000  # Less work than this does not repay waking a thread.
HEAD_START = 250_000  # What the calling thread does while a helper wakes.
CALL_CYCLES = 150_000  # Python's part in a pass or a factorisation.

_DENSE_ENTRY, _SPARSE_ENTRY = (1, 1 / LANES), (3, 0.75)  # To read one, and for each output.
_LOSS = 8  # For each row and output.
_DENSE_PRODUCT, _SPARSE_PRODUCT = 0.3 / LANES, 1.5  # For each pair of entries in a row.
_EXTRA_ENTRIES = 4  # The targets, the ones and the padding of a row.
_GRAM_CELL = 4
_FACTORISING = 1 / 40  # For the cube of a matrix's side.


class DesignShape(NamedTuple):
    n_rows: int
    n_columns: int
    n_entries: int
    is_sparse: bool

    def transposed(self) -> "DesignShape":
        return self._replace(n_rows=self.n_columns, n_columns=self.n_rows)

    def pass_cost(self, n_outputs: int = 1) -> float:
        """Of the loss and its gradient."""
        read, score = _SPARSE_ENTRY if self.is_sparse else _DENSE_ENTRY
        return self.n_entries * (read + score * n_outputs) + _LOSS * self.n_rows * n_outputs

    def gram_cost(self, n_outputs: int = 1) -> float:
        """Of the arithmetic for a Gram matrix for each pair of outputs."""
        n_pairs = self.n_rows * (self.n_entries / self.n_rows + _EXTRA_ENTRIES) ** 2
        cycles = n_pairs * (_SPARSE_PRODUCT if self.is_sparse else _DENSE_PRODUCT)
        return n_outputs * (n_outputs + 1) / 2 * (cycles + _GRAM_CELL * self.n_columns**2)


def cholesky_cost(side: int) -> float:
    return _FACTORISING * side**3


def pool_for(pool: Pool, cycles: float) -> Pool:
    """For tasks of so many cycles each. Short ones would only wait for each other's Python."""
    return pool if cycles > CYCLES_PER_THREAD else Pool(1)
