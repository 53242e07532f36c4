"""The pooled covariance of discriminant analysis: shrunk, or too wide to form.

Ledoit and Wolf, "A well-conditioned estimator for large-dimensional covariance matrices" (2004).
"""

from typing import Any

import numpy as np

from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import Floats
from fastmine.linear.design.products import combine_rows, scores
from fastmine.linear.design.room import check_classes, check_pairs
from fastmine.linear.moments import ClassMoments, Moments, each_class
from fastmine.linear.solvers.factors import scales_of


def shrunk(covariance: Floats, share: float) -> Floats:
    """A mix of the covariance with its mean variance on the diagonal."""
    if not share:
        return covariance
    mixed = (1 - share) * covariance
    mixed.flat[:: len(mixed) + 1] += share * covariance.trace() / len(mixed)
    return mixed


def ledoit_wolf_covariance(data: Dataset, n_classes: int) -> Floats:
    """The pooled covariance, each class's correlations shrunk by Ledoit and Wolf's rule."""
    pooled: Any = 0.0  # Nothing is allocated before the moments are known to fit.
    for _, members in each_class(data, n_classes):
        moments = Moments.of(members)
        scales = scales_of(moments.scatter.diagonal() / moments.weight)
        units = np.outer(scales, scales)
        correlations = moments.scatter / moments.weight / units
        size = (correlations**2).sum()
        distance = size - correlations.trace() ** 2 / len(scales)
        noise = (_mean_fourth_power(members, moments, scales) - size) / moments.weight
        share = min(max(noise, 0.0) / distance, 1.0) if distance > 0 else 0.0
        pooled += moments.weight * shrunk(correlations, share) * units
    return pooled / data.total_weight


def _mean_fourth_power(data: Dataset, moments: Moments, scales: Floats) -> float:
    """Of the standardised rows' lengths."""
    total, shares = 0.0, data.shares()
    for start, stop in data.design.block_spans():
        block = (data.design.block(start, stop) - moments.mean[:, None]) / scales[:, None]
        total += (np.einsum("ji,ji->i", block, block) ** 2 * shares[start:stop]).sum()
    return total


class WideCovariance:
    """The inverse root of the pooled, shrunk covariance, which is never formed."""

    def __init__(self, data: Dataset, n_classes: int, shrinkage: float) -> None:
        data = data.roughly_centred()
        self._design, size = data.design, data.design.n_columns
        check_pairs(data.design.n_rows, 9)
        check_classes(n_classes, size, 10)
        weights, means, variances = np.zeros(n_classes), np.zeros((n_classes, size)), np.zeros(size)
        for code, members in each_class(data, n_classes):
            means[code], variance = members.mean_and_variance
            weights[code] = members.total_weight
            variances += variance * (weights[code] / data.total_weight)
        self.moments = ClassMoments(weights, self._design.centre, means, np.empty((0, 0)))
        variances[variances <= 1e-14 * (means**2).max(axis=0)] = 0.0
        self._scales = np.ones(size) if shrinkage else scales_of(variances)
        self._is_used = np.ones(size) if shrinkage else 1.0 * (variances > 0)

        codes, shares = data.targets[0], data.shares()
        within = (codes[:, None] == codes) * shares
        within /= within.sum(axis=1)[:, None]
        centring = (np.eye(len(codes)) - within) * np.sqrt(shares)[:, None]
        products = data.row_products(self._is_used / self._scales**2)
        values, vectors = np.linalg.eigh(centring @ products @ centring.T)
        kept = values > 1e-12 * values[-1]
        values, floor = values[kept], shrinkage * variances.mean()
        self._basis = vectors.T[kept] @ centring / values[:, None] ** 0.5  # As mixes of the rows.
        self._elsewhere = floor**-0.5 if floor else 0.0
        self._gains = ((1 - shrinkage) * values + floor) ** -0.5 - self._elsewhere
        self.rank = size if floor else len(values)

    def solve(self, vectors: Floats, *, forward: bool = True, backward: bool = True) -> Floats:
        """As `Cholesky.solve`."""
        vectors = self._divide(vectors / self._scales) if forward else vectors
        return self._divide(vectors) / self._scales if backward else vectors

    def _divide(self, vectors: Floats) -> Floats:
        units = self._is_used / self._scales
        along = scores(self._design, np.pad(vectors * units, ((0, 0), (0, 1)))) @ self._basis.T
        inside = combine_rows(self._design, (along * self._gains) @ self._basis)[:, :-1] * units
        return self._elsewhere * vectors + inside
