"""Training data: a design matrix with checked targets and weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastmine.errors import InputError
from fastmine.linear.design.conversion import float32_columns
from fastmine.linear.design.matrices import NO_FLOATS, Design, Floats, Indices, SparseDesign
from fastmine.linear.design.products import column_sums, row_products
from fastmine.linear.design.targets import as_targets, as_weights, or_none

_PILOT_ROWS = 7
_FEWEST_RUNS, _LONGEST_RUN = 256, 32  # Sampled rows come in runs, which are quicker to read.
_SHORT_ROW = 32  # Entries. Sorting is repaid after about as many passes as a row has.
_FEWEST_SORTED = 5_000  # Rows.
_MOST_SORTED_ENTRIES = 30_000_000  # Sorting takes a copy.
_PILOT_PLACES = (np.arange(_PILOT_ROWS) + 0.5) / _PILOT_ROWS


@dataclass(eq=False)
class Dataset:
    design: Design
    targets: Floats  # Targets by rows. For classes, one row of codes.
    weights: Floats  # All positive. Empty: ones.
    is_float32: Any = False  # For each column, whether it was given so.

    @classmethod
    def of(cls, design: Design, targets: Floats, weights: Floats) -> Self:
        """The rows that have any weight."""
        data = cls(design, targets, weights)
        if not len(weights) or weights.all():
            return data
        if not weights.any():
            raise InputError("Every row has a weight of zero, so there is nothing to fit.")
        design.check_finite()
        return data.take_rows(np.flatnonzero(weights))

    @classmethod
    def of_targets(
        cls, design: Design, X: Any, y: Any, sample_weight: Any, names: list[str] | None = None
    ) -> Self:
        """For a regression. `design` was read from X, and `names` picks among y's columns."""
        targets = as_targets(y, X, design.n_rows, names).reshape(design.n_rows, -1)
        targets = np.ascontiguousarray(targets.T)
        data = cls.of(design, targets, as_weights(sample_weight, X, design.n_rows))
        data.is_float32 = float32_columns(X, design)
        return data

    @classmethod
    def of_classes(
        cls, design: Design, codes: Any, weights: Floats, factors: Floats, is_kept: Any = True
    ) -> Self:
        """With each class's weights times its factor, and coded among the classes that are kept."""
        if (factors != 1).any():
            weights = factors[codes] * weights if len(weights) else factors[codes]
        codes = codes if np.asarray(is_kept).all() else (np.cumsum(is_kept) - 1)[codes]
        return cls.of(design, codes.astype(np.float64)[None], weights)

    @property
    def total_weight(self) -> float:
        return float(self.weights.sum()) if len(self.weights) else float(self.design.n_rows)

    def shares(self) -> Floats:
        """Each row's share of the total weight."""
        weights = self.weights if len(self.weights) else np.ones(self.design.n_rows)
        return weights / self.total_weight

    def intercept_only(self, fit_intercept: bool) -> Floats:
        """The least-squares coefficients that use no column."""
        coef = np.zeros((len(self.targets), self.design.n_columns + 1))
        if fit_intercept:
            coef[:, -1] = np.average(self.targets, axis=1, weights=or_none(self.weights))
        return coef

    def take_rows(self, rows: Indices) -> Self:
        weights = self.weights[rows] if len(self.weights) else NO_FLOATS
        return type(self)(self.design.take_rows(rows), self.targets.take(rows, axis=1), weights)

    def by_row_length(self) -> Self:
        """Short sparse rows in order of length. Passes are quicker if the CPU foresees each end."""
        design, n_rows = self.design, self.design.n_rows
        is_short = design.n_entries <= min(_SHORT_ROW * n_rows, _MOST_SORTED_ENTRIES)
        if not (isinstance(design, SparseDesign) and is_short and n_rows >= _FEWEST_SORTED):
            return self
        lengths = np.minimum(design.cells.stops - design.cells.starts, 255).astype(np.uint8)
        if 4 * np.count_nonzero(np.diff(lengths)) < len(lengths):
            return self
        design.check_finite()  # The rows will not know their places.
        return self.take_rows(np.argsort(lengths, kind="stable"))

    def copy(self) -> Self:
        """Of sparse rows, which shares no memory with what the user gave."""
        design = replace(
            SparseDesign.from_csr(self.design.source.copy(), self.design.pool),
            centre=self.design.centre,
            names=self.design.names,
        )
        return type(self)(design, self.targets.copy(), self.weights.copy(), self.is_float32)

    def with_design(self, design: Design) -> Self:
        return type(self)(design, self.targets, self.weights)

    def each_target(self) -> list[Self]:
        return [type(self)(self.design, target[None], self.weights) for target in self.targets]

    def pilot_rows(self) -> Indices:
        """A few rows from all over the data."""
        return (_PILOT_PLACES * self.design.n_rows).astype(np.int64)

    def scattered_rows(self, share: float) -> Indices:
        """A run of rows from each of many equal stretches."""
        wanted = int(self.design.n_rows * share)
        run = min(wanted // _FEWEST_RUNS + 1, _LONGEST_RUN)
        length = self.design.n_rows / (count := wanted // run)
        starts = np.arange(count) * length + golden_sequence(count) * (length - run)
        return (starts.astype(np.int64)[:, None] + np.arange(run)).ravel()

    def roughly_centred(self, has_intercept: bool = True) -> Self:
        """The rows about a centre near enough to the mean for sums not to cancel.

        The centre is a value from each column, so a constant one becomes exactly zero. Without an
        intercept, no other centre would give the same model.
        """
        if not has_intercept:
            return self
        design = self.design
        if not isinstance(design, SparseDesign):
            pilot = design.take_rows(self.pilot_rows()).block(0, _PILOT_ROWS)
            return self.with_design(design.centred_at(middle_values(pilot) + design.centre))
        mean, variance = self.mean_and_variance
        far = np.flatnonzero(variance < 1e-3 * mean**2)  # Only a nearly full column can be.
        if not len(far):
            return self
        centre = design.centre.copy()
        centre[far] += middle_values(design.source[self.pilot_rows()][:, far].toarray().T)
        return self.with_design(design.centred_at(centre))

    @cached_property
    def mean_and_variance(self) -> tuple[Floats, Floats]:
        """Each column's mean, measured from the design's centre, and its variance."""
        sums, squares = column_sums(self.design, self.weights)[0]
        if not np.isfinite(squares).all():
            raise self.overflow_error()
        mean = sums[:-1] / sums[-1]
        return mean, np.maximum(squares[:-1] / sums[-1] - mean**2, 0.0)

    def row_products(self, column_weights: Floats = NO_FLOATS) -> Floats:
        """The products of all pairs of rows."""
        products = row_products(self.design, column_weights)
        if not np.isfinite(products.trace()):
            raise self.overflow_error()
        return products

    def overflow_error(self) -> InputError:
        """Why a sum over the rows was not finite."""
        self.design.check_finite()
        return InputError("The data has values too large to square (over 1e150). Rescale them.")


def golden_sequence(count: int) -> Floats:
    """Numbers from 0 to 1, spread more evenly than random ones, that follow no period."""
    multiples = np.arange(count) * 0.6180339887
    return multiples - np.floor(multiples)


def middle_values(lines: Floats) -> Floats:
    """The median of each row of an odd number of values."""
    return np.sort(lines)[:, lines.shape[1] // 2].copy()
