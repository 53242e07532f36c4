"""Choosing among the columns of compressed rows."""

from typing import NamedTuple

from fastmine._kernels.jit import kernel
from fastmine._kernels.linear.tiles import Sparse
from fastmine._kernels.signatures import Float64s, Int32s, Int64s, Out


class Kept(NamedTuple):
    """A CSR matrix being written, with room for one entry too many."""

    values: Out[Float64s]
    columns: Out[Int32s]
    offsets: Out[Int64s]


@kernel
def keep_columns(X: Sparse, places: Int32s, kept: Kept, start: int, stop: int) -> None:
    """Append some rows, with each column at its place, or left out if that is negative."""
    count = kept.offsets[start]
    for row in range(start, stop):
        for entry in range(X.starts[row], X.stops[row]):
            place = places[X.columns[entry]]
            kept.columns[count], kept.values[count] = place, X.values[entry]
            count += place >= 0  # A branch here could not be foreseen.
        kept.offsets[row + 1] = count
