"""Standard errors that allow for unequal variances, and for rows that come in clusters.

MacKinnon and White, "Some heteroskedasticity-consistent covariance matrix estimators with
improved finite sample properties" (1985).
Liang and Zeger, "Longitudinal data analysis using generalized linear models" (1986).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmine.errors import InputError
from fastmine.linear.design.labels import in_order_of
from fastmine.linear.design.matrices import Design, Floats, Indices
from fastmine.linear.information import InverseHessian
from fastmine.linear.solvers.factors import eigen

_BLOCK_CELLS = 1 << 20
_FLAT = 1e-10  # Along a direction with less of the scores' variance, the rows show none.


def cluster_codes(clusters: Any, X: Any, n_rows: int) -> Indices:
    ids = np.asarray(in_order_of(X, clusters, "clusters"))
    if ids.shape != (n_rows,):
        raise InputError(f"X has {n_rows:,} rows, but clusters has the shape {ids.shape}.")
    try:
        distinct, codes = np.unique(ids, return_inverse=True)
        if not any(one is None or one != one for one in distinct.tolist()):
            return codes
    except TypeError:
        pass
    raise InputError("clusters must be all text or all numbers, with none missing.")


@dataclass(frozen=True)
class Sandwich:
    """The rows of a fit. One counts `repeats` times, with `weights` in each."""

    design: Design
    inverse: InverseHessian
    repeats: Floats
    weights: Floats
    clusters: Indices | None
    is_squared: bool

    @property
    def n_clusters(self) -> int:
        assert self.clusters is not None
        return int(np.count_nonzero(np.bincount(self.clusters, self.repeats * self.weights)))

    def covariance(self, residuals: Floats) -> Floats:
        """That of the flattened coefficients, with NaN for those that it cannot be known for.

        The fit matches a row, or a cluster, that has a column to itself. Such a residual of zero
        says nothing of the variance.
        """
        meat = self._row_meat(residuals) if self.clusters is None else self._cluster_meat(residuals)
        root = self.inverse.uncentred().reshape(-1, len(meat))
        is_short = self.clusters is not None and self.n_clusters <= len(meat)
        spreads, directions = eigen(self._expected_meat() if is_short else meat)
        parts = (root @ directions) ** 2
        is_flat = spreads <= _FLAT * (1.0 if is_short else spreads[-1])
        is_unknown = parts[:, is_flat].sum(axis=1) > 1e-8 * parts.sum(axis=1)
        root[is_unknown] = np.nan
        return root @ meat @ root.T

    def _row_meat(self, residuals: Floats) -> Floats:
        meat = np.zeros((self.inverse.root.shape[2],) * 2)
        for rows, whitened in self._whitened_rows(self.design):
            factors = self.weights[rows] * np.sqrt(self.repeats[rows])
            if self.is_squared:  # HC3 takes each residual as if its row had been left out.
                left = 1 - self.weights[rows] * (whitened[0] ** 2).sum(axis=1)
                factors = factors / np.where(left > 1e-9, left, np.inf)
            scores = np.einsum("kr,krd->rd", residuals[:, rows] * factors, whitened)
            meat += scores.T @ scores
        return meat

    def _cluster_meat(self, residuals: Floats) -> Floats:
        assert self.clusters is not None
        sums = np.zeros((self.clusters.max() + 1, self.inverse.root.shape[2]))
        residuals = residuals * self.weights * self.repeats
        for rows, whitened in self._whitened_rows(self.design):
            scores = np.einsum("kr,krd->rd", residuals[:, rows], whitened)
            np.add.at(sums, self.clusters[rows], scores)
        return sums.T @ sums

    def _expected_meat(self) -> Floats:
        """That of unrelated rows. A few clusters' own is flat merely because they are few."""
        total: Any = sum(factor.T @ factor for factor in self._cluster_factors())
        inverse = np.linalg.inv(total)
        chains = ([one.T, one, inverse, one.T, one] for one in self._cluster_factors())
        return total - sum(map(np.linalg.multi_dot, chains))

    def _cluster_factors(self) -> Iterator[Floats]:
        """For each cluster, a few rows that have the Gram matrix of its whitened ones."""
        assert self.clusters is not None
        size, scales = self.inverse.root.shape[2], np.sqrt(self.repeats * self.weights)
        for cluster in np.unique(self.clusters):
            members = np.flatnonzero(self.clusters == cluster)
            factor: Any = np.empty((0, size))
            for rows, whitened in self._whitened_rows(self.design.take_rows(members)):
                scaled = whitened * scales[members[rows], None]
                factor = np.linalg.qr(np.vstack([factor, *scaled]), "r")
            yield factor

    def _whitened_rows(self, design: Design) -> Iterator[tuple[slice, Floats]]:
        """Runs of rows, and those times the root: outputs by rows by directions."""
        root, n_rows = self.inverse.root, design.n_rows
        height = _BLOCK_CELLS // (len(root) * root.shape[2]) + 1
        for start in range(0, n_rows, height):
            block = design.block(start, min(start + height, n_rows)).T - self.inverse.centre
            yield slice(start, start + height), block @ root[:, :-1] + root[:, -1:]
