"""Centred moments: all that least squares, ridge, lasso and LDA need to know about their rows.

They are plain values, and `+` gives those of both sets of rows together, so the rows may come in
chunks or lie on several machines.

A scatter matrix rounds away what nearly collinear columns differ by. So moments that outlive their
rows also keep a root: a few rows that have the same scatter, and lose nothing.

Chan, Golub and LeVeque, "Updating formulae and a pairwise algorithm for computing sample
variances" (1979).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from fastmine._kernels.linear.grams import centre_products
from fastmine.errors import InputError
from fastmine.linear.dataset import Dataset, middle_values
from fastmine.linear.design.matrices import Floats, Indices, SparseDesign, spread
from fastmine.linear.design.products import moment_products
from fastmine.linear.design.room import check_classes, check_pairs
from fastmine.linear.roots import CentredRows, RootRows, precise_factor
from fastmine.linear.solvers.factors import Cholesky

MAX_SCATTER_COLUMNS = 12_000  # A scatter matrix of this side takes over a gigabyte.
_TOLERATED_CANCELLATION = 1e3
_TALLEST_ROOT = 3  # In rows for each column.
_MERGING_COPIES = 8  # Of the scatter matrix, with the stacked roots.


@dataclass(eq=False)
class Moments:
    """Of the features, followed by the targets."""

    n_features: int
    n_rows: int
    weight: float
    origin: Floats
    offset: Floats  # The mean less the origin, kept apart so that merging loses no digit.
    scatter: Floats
    log_weights: float = np.nan  # Their sum, for the likelihood when they are precisions.
    root: Floats | None = None
    names: list[str] | None = None  # Of the features.
    is_float32: Any = False  # As in `Dataset`.

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """One pass over the rows, and a second only if the first centre proves far off."""
        if data.design.n_columns > MAX_SCATTER_COLUMNS:
            raise InputError(
                f"This needs a matrix of all pairs of columns, so takes at most "
                f"{MAX_SCATTER_COLUMNS:,} columns, and X has {data.design.n_columns:,}."
            )
        is_float32, data = data.is_float32, data.roughly_centred()
        target_centre = middle_values(data.targets.take(data.pilot_rows(), axis=1))
        moments, cancellation = cls._about(data, target_centre)
        if cancellation > _TOLERATED_CANCELLATION:
            design, mean = data.design, moments.mean
            centre = mean[: design.n_columns]
            if isinstance(design, SparseDesign):
                is_far = moments.weight * moments.offset**2 > 100 * moments.scatter.diagonal()
                centre = np.where(is_far[: design.n_columns], centre, design.centre)
            data = data.with_design(design.centred_at(centre))
            moments, _ = cls._about(data, mean[design.n_columns :])
        moments.log_weights, moments.names = float(np.log(data.weights).sum()), data.design.names
        moments.is_float32 = is_float32
        return moments

    @classmethod
    def _about(cls, data: Dataset, target_centre: Floats) -> tuple[Self, float]:
        design, size = data.design, data.design.n_columns + len(target_centre)
        products = moment_products(design, data.weights, data.targets, target_centre)
        offset, scatter = np.empty(size), np.empty((size, size))
        cancellation = centre_products(products, offset, scatter)
        if np.isnan(cancellation):
            raise data.overflow_error()
        if cancellation < 0:
            raise InputError("The data has a column too small to square (1e-140). Rescale it.")
        origin, weight = np.concatenate([design.centre, target_centre]), float(products[size, size])
        return cls(design.n_columns, design.n_rows, weight, origin, offset, scatter), cancellation

    def with_root(self, data: Dataset) -> Self:
        """`data` holds the rows that gave these moments."""
        rows = partial(self._centred, data)
        return replace(self, root=_root(self.scatter, self._mean_squares, data, rows))

    def factor(self, data: Dataset | None) -> Cholesky:
        """That of the scatter matrix."""
        rows = partial(self._centred, data) if data else lambda: None
        pool = data.design.pool if data else None
        return precise_factor(self.scatter, self._mean_squares, rows, self.n_features, pool)

    def _centred(self, data: Dataset) -> CentredRows:
        return CentredRows.of(data, self.origin, self.offset[None], 0)

    @property
    def _mean_squares(self) -> Floats:
        return self.weight * self.mean**2

    def rows(self, centred: bool) -> Floats:
        """Some rows whose Gram matrix is `products`. Without a root, they may be unknowable."""
        root = self.factor(None).lower().T if self.root is None else self.root
        return root if centred else np.vstack([root, self.weight**0.5 * self.mean])

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    def products(self, centred: bool) -> Floats:
        """Weighted sums of products, about the mean or about zero."""
        return (
            self.scatter if centred else self.scatter + self.weight * np.outer(self.mean, self.mean)
        )

    def __add__(self, other: Self) -> Self:
        if (self.n_features, len(self.origin)) != (other.n_features, len(other.origin)):
            raise InputError("These rows have other numbers of features or targets than before.")
        names = _common_names(self.names, other.names)
        if other.weight > self.weight:
            return other + self
        check_pairs(len(self.scatter), _MERGING_COPIES)
        weight = self.weight + other.weight
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        offset = self.offset + gap * (other.weight / weight)
        apart = gap[None] * (self.weight * other.weight / weight) ** 0.5
        scatter = self.scatter + other.scatter + apart.T * apart
        n_rows, logs = self.n_rows + other.n_rows, self.log_weights + other.log_weights
        root = _stacked(self.root, other.root, apart, scatter, self._mean_squares)
        sums = self.origin, offset, scatter, logs, root
        is_float32 = self.is_float32 | other.is_float32
        return type(self)(self.n_features, n_rows, weight, *sums, names, is_float32)

    def widened(self, places: Indices, names: list[str]) -> Self:
        """With the features at these places among others, which were zero in all the rows."""
        size = len(names) + len(self.origin) - self.n_features
        arrays = _widened(self, np.append(places, np.arange(len(names), size)), size)
        return replace(self, n_features=len(names), names=names, is_float32=False, **arrays)


@dataclass(eq=False)
class ClassMoments:
    """Each class's weight and mean, by code, and the pooled scatter about those means."""

    weights: Floats
    origin: Floats
    offsets: Floats  # The means less the origin. Arbitrary for a class without weight.
    scatter: Floats
    root: Floats | None = None
    names: list[str] | None = None  # Of the features.

    @classmethod
    def of(cls, data: Dataset, n_classes: int) -> Self:
        size = data.design.n_columns
        check_classes(n_classes, size, 10)
        pooled = None
        for code, members in each_class(data, n_classes):
            moments = Moments.of(members)
            if pooled is None:
                blank = np.zeros((n_classes, size))
                pooled = cls(np.zeros(n_classes), moments.origin, blank, moments.scatter)
            else:
                pooled.scatter += moments.scatter
            pooled.weights[code] = moments.weight
            pooled.offsets[code] = (moments.origin - pooled.origin) + moments.offset
        assert pooled is not None
        pooled.names = data.design.names
        codes = data.targets[0].astype(np.intp)
        rows = partial(CentredRows.of, data, pooled.origin, pooled.offsets, codes)
        pooled.root = _root(pooled.scatter, pooled.mean_squares, data, rows)
        return pooled

    @property
    def mean_squares(self) -> Floats:
        """What centring has taken off the scatter's diagonal."""
        return self.weights @ (self.origin + self.offsets) ** 2

    def __add__(self, other: Self) -> Self:
        if self.offsets.shape != other.offsets.shape:
            raise InputError("These rows have other numbers of features or classes than before.")
        check_pairs(len(self.scatter), _MERGING_COPIES)
        weights = self.weights + other.weights
        shares = other.weights / np.where(weights > 0, weights, 1.0)
        gaps = (other.origin - self.origin) + (other.offsets - self.offsets)
        apart = gaps * np.sqrt(self.weights * shares)[:, None]
        scatter = self.scatter + other.scatter + apart.T @ apart
        root = _stacked(self.root, other.root, apart, scatter, self.mean_squares)
        offsets = self.offsets + gaps * shares[:, None]
        names = _common_names(self.names, other.names)
        return type(self)(weights, self.origin, offsets, scatter, root, names)

    def widened(self, places: Indices, names: list[str]) -> Self:
        """As `Moments.widened`."""
        return replace(self, names=names, **_widened(self, places, len(names)))


def _common_names(first: list[str] | None, second: list[str] | None) -> list[str] | None:
    if first and second and first != second:
        raise InputError(
            "These moments have other columns or items, or have them in another order. "
            "Give all the rows the same ones, or use partial_fit, which matches them by name."
        )
    return first or second


def _widened(moments: Moments | ClassMoments, places: Indices, size: int) -> dict[str, Any]:
    arrays = {
        name: spread(values, places, size)
        for name in ("origin", "offset", "offsets", "scatter", "root")
        if (values := getattr(moments, name, None)) is not None
    }
    return arrays | {"scatter": spread(arrays["scatter"].T, places, size)}


def _root(
    scatter: Floats, mean_squares: Floats, data: Dataset, rows: Callable[[], CentredRows]
) -> Floats:
    if data.design.n_rows <= len(scatter):
        return rows().as_root()
    return precise_factor(scatter, mean_squares, rows).lower().T


def _stacked(
    first: Floats | None,
    second: Floats | None,
    apart: Floats,
    scatter: Floats,
    mean_squares: Floats,
) -> Floats | None:
    """The root of merged moments. It is made square again only now and then."""
    if first is None or second is None:
        return None
    root = np.vstack([first, second, apart])
    if len(root) <= _TALLEST_ROOT * len(scatter):
        return root
    return precise_factor(scatter, mean_squares, lambda: RootRows(root)).lower().T


def each_class(data: Dataset, n_classes: int) -> Iterator[tuple[int, Dataset]]:
    """The code and the rows, without targets, of each class that has any."""
    if isinstance(data.design, SparseDesign):
        data.design.check_finite()  # A class's rows would not know their places.
    codes = data.targets[0].astype(np.min_scalar_type(n_classes))
    order = np.argsort(codes, kind="stable")
    ends = np.searchsorted(codes[order], np.arange(n_classes + 1, dtype=codes.dtype)).tolist()
    features = Dataset(data.design, np.empty((0, len(codes))), data.weights)
    for code, (start, stop) in enumerate(pairwise(ends)):
        if start < stop:
            yield code, features.take_rows(order[start:stop])
