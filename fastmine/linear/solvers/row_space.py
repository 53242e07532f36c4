"""Data with more columns than rows, handled through the products of its rows."""

from dataclasses import replace

import numpy as np

from fastmine._kernels.linear.losses import SQUARED
from fastmine.linear.design.matrices import NO_FLOATS, DenseDesign, Design, Floats
from fastmine.linear.design.products import Shape, curved_products, loss_and_gradient, scores
from fastmine.linear.moments import ClassMoments, each_class
from fastmine.linear.objective import Limits, LocalLoss, Objective, Solution
from fastmine.linear.sample import Sample
from fastmine.linear.solvers.factors import Cholesky, scales_of
from fastmine.linear.solvers.newton import minimise_smooth

_MOST_ROWS = 2_000  # Past this, factorising costs more than the passes that it saves.


def row_products(sample: Sample, column_weights: Floats = NO_FLOATS) -> Floats:
    """The products of all pairs of rows."""
    products = curved_products(sample.design.transposed(), column_weights)[0, :-1, :-1]
    if not np.isfinite(products.trace()):
        raise sample.overflow_error()
    return products


def combine_rows(design: Design, multiples: Floats) -> Floats:
    """For each row of `multiples`, the sum of the design's rows, each times its multiple."""
    zero = np.zeros((1, design.n_columns + 1))
    passes = (loss_and_gradient(design, SQUARED, zero, (-row, NO_FLOATS)) for row in multiples)
    return np.vstack([gradient[:, :-1] for _, gradient in passes])


def prefers_row_space(shape: Shape) -> bool:
    return not shape.is_sparse and shape.n_rows < min(shape.n_columns / 2 - 64, _MOST_ROWS)


def minimise_in_row_space(objective: Objective, start: Floats, limits: Limits) -> Solution:
    """Under an L2 penalty the optimum is a mix of the rows, so n coordinates can stand for all."""
    loss = objective.loss
    assert isinstance(loss, LocalLoss)
    design, products = loss.sample.design, np.ascontiguousarray(row_products(loss.sample))
    factor = Cholesky(products, products.diagonal().copy())
    rotated = loss.sample.with_design(DenseDesign.from_matrix(factor.lower(), design.pool))
    rotated_start = np.column_stack([np.zeros((len(start), design.n_rows)), start[:, -1]])
    solution = minimise_smooth(
        replace(objective, loss=LocalLoss(rotated, loss.kind)), rotated_start, limits
    )
    multiples = factor.solve(solution.coef[:, :-1], forward=False)
    solution.coef = np.column_stack([combine_rows(design, multiples), solution.coef[:, -1]])
    if solution.converged and (factor.n_dependent or factor.condition() > 1e7):
        return minimise_smooth(objective, solution.coef, limits)  # The products lost some detail.
    return solution


class WideCovariance:
    """The inverse root of the pooled, shrunk covariance, which is never formed."""

    def __init__(self, sample: Sample, n_classes: int, shrinkage: float) -> None:
        sample = sample.roughly_centred()
        self._design, size = sample.design, sample.design.n_columns
        weights, means, variances = np.zeros(n_classes), np.zeros((n_classes, size)), np.zeros(size)
        for code, members in each_class(sample, n_classes):
            means[code], spread = members.column_spread()
            weights[code] = members.total_weight
            variances += spread * (weights[code] / sample.total_weight)
        self.moments = ClassMoments(weights, self._design.centre, means, np.empty((0, 0)))
        variances[variances <= 1e-14 * (means**2).max(axis=0)] = 0.0
        self._scales = np.ones(size) if shrinkage else scales_of(variances)
        self._is_used = np.ones(size) if shrinkage else 1.0 * (variances > 0)

        codes, shares = sample.targets[0], sample.shares()
        within = (codes[:, None] == codes) * shares
        centring = (np.eye(len(codes)) - within / within.sum(axis=1)[:, None]) * shares[
            :, None
        ] ** 0.5
        products = row_products(sample, self._is_used / self._scales**2)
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
        inside = combine_rows(self._design, (along * self._gains) @ self._basis) * units
        return self._elsewhere * vectors + inside
