"""Centred moments: all that least squares, ridge, lasso and LDA need to know about their rows.

They are plain values, and `+` gives those of both sets of rows together, so the rows may come in
chunks or lie on several machines.

Chan, Golub and LeVeque, "Updating formulae and a pairwise algorithm for computing sample
variances" (1979).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from fastmine._kernels.linear.grams import centre_products
from fastmine.errors import InputError
from fastmine.linear.dataset import Dataset, middle_values
from fastmine.linear.design.matrices import Floats, SparseDesign
from fastmine.linear.design.products import moment_products

MAX_SCATTER_COLUMNS = 12_000  # A scatter matrix of this side takes over a gigabyte.
_TOLERATED_CANCELLATION = 1e3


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

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """One pass over the rows, and a second only if the first centre proves far off."""
        if data.design.n_columns > MAX_SCATTER_COLUMNS:
            raise InputError(
                f"This needs a matrix of all pairs of columns, so takes at most "
                f"{MAX_SCATTER_COLUMNS:,} columns, and X has {data.design.n_columns:,}."
            )
        data = data.roughly_centred()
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
        moments.log_weights = float(np.log(data.weights).sum())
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
        if other.weight > self.weight:
            return other + self
        weight = self.weight + other.weight
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        offset = self.offset + gap * (other.weight / weight)
        between = np.outer(gap, gap * (self.weight * other.weight / weight))
        scatter = self.scatter + other.scatter + between
        n_rows, logs = self.n_rows + other.n_rows, self.log_weights + other.log_weights
        return type(self)(self.n_features, n_rows, weight, self.origin, offset, scatter, logs)


@dataclass(eq=False)
class ClassMoments:
    """Each class's weight and mean, by code, and the pooled scatter about those means."""

    weights: Floats
    origin: Floats
    offsets: Floats  # The means less the origin. Arbitrary for a class without weight.
    scatter: Floats

    @classmethod
    def of(cls, data: Dataset, n_classes: int) -> Self:
        size = data.design.n_columns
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
        return pooled

    def __add__(self, other: Self) -> Self:
        if self.offsets.shape != other.offsets.shape:
            raise InputError("These rows have other numbers of features or classes than before.")
        weights = self.weights + other.weights
        shares = other.weights / np.where(weights > 0, weights, 1.0)
        gaps = (other.origin - self.origin) + (other.offsets - self.offsets)
        between = (gaps.T * (self.weights * shares)) @ gaps
        offsets = self.offsets + gaps * shares[:, None]
        return type(self)(weights, self.origin, offsets, self.scatter + other.scatter + between)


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
