"""What an unpenalised fit knows of its own precision: its inverse Hessian and its deviance."""

from typing import NamedTuple

import numpy as np

from fastmine.linear.design.matrices import Floats
from fastmine.linear.moments import Moments
from fastmine.linear.objective import full_hessian
from fastmine.linear.solvers.factors import EPSILON, Cholesky, Spectrum, scales_of

_NEGLIGIBLE = 1e-7  # A smaller part in a dependence among columns is rounding.
_ROUNDINGS = 8  # About how many a residual has been through.


class InverseHessian(NamedTuple):
    """It is `root @ root.T`, for rows less `centre`."""

    root: Floats  # Outputs by coefficients, the intercept last, by directions.
    centre: Floats

    def uncentred(self) -> Floats:
        """The root for the rows as given."""
        root = self.root.copy()
        root[:, -1] -= self.centre @ root[:, :-1]
        return root

    def variances(self, null: Floats, scales: Floats) -> Floats:
        """Its diagonal, with NaN for the coefficients that move along a `null` direction."""
        variances = (self.uncentred() ** 2).sum(axis=2)
        null = null.reshape(-1, *variances.shape)
        parts = np.abs(null) * scales
        null = null * (parts > _NEGLIGIBLE * parts.max(axis=(1, 2), keepdims=True))
        ones = np.append(-self.centre, 1.0)
        is_moved = null != 0
        is_moved[:, :, -1] = np.abs(null @ ones) > _NEGLIGIBLE * (np.abs(null) @ np.abs(ones))
        return np.where(is_moved.any(axis=0), np.nan, variances)


class Information(NamedTuple):
    """All that tests need. Softmax compares each class with the first, so has an output fewer."""

    variances: Floats  # For a dispersion of one. NaN where collinear columns leave a choice.
    deviances: Floats  # Each target's residual sum of squares, or -2 times the log-likelihood.
    rank: int  # Of the Hessian, intercepts and all.
    n_rows: int
    weight: float
    null_deviances: Floats | float = np.nan  # Of least squares with the intercepts alone.
    rounding: Floats | float = 0.0  # The deviances that rounding would leave in a perfect fit.
    log_weights: float = 0.0  # Their sum.
    has_class_weights: bool = False
    has_deviances: bool = True  # Format 1 kept only the standard errors that they gave.
    inverse: InverseHessian | None = None  # Too large to store.


def of_least_squares(
    factor: Cholesky,
    null: Floats,
    moments: Moments,
    has_intercept: bool,
    squares: Floats,
) -> Information:
    """From the factorised Gram matrix, its null directions, and the residual sums of squares."""
    size, diagonal = moments.n_features, moments.products(has_intercept).diagonal()
    slopes = factor.solve(np.eye(size), backward=False)
    root = np.pad(slopes, ((0, 1), (0, 1)))
    root[-1, -1] = has_intercept / moments.weight**0.5
    inverse = InverseHessian(root[None], moments.mean[:size] * has_intercept)
    null = np.vstack([null.reshape(-1, size), np.eye(size)[diagonal[:size] == 0]])
    variances = inverse.variances(
        np.pad(null, ((0, 0), (0, 1))), np.append(scales_of(diagonal[:size]), 0)
    )
    return Information(
        variances,
        squares,
        factor.rank + has_intercept,
        moments.n_rows,
        moments.weight,
        null_deviances=diagonal[size:].copy(),
        rounding=(_ROUNDINGS * EPSILON) ** 2 * moments.products(False).diagonal()[size:],
        log_weights=moments.log_weights,
        inverse=inverse,
    )


def of_log_loss(
    curvature: Floats,
    centre: Floats,
    loss: float,
    n_rows: int,
    weight: float,
    has_class_weights: bool,
) -> Information:
    """From the mean loss, and its Hessian in the "full" form for rows less `centre`."""
    size, n_outputs = len(centre) + 1, int((2 * len(curvature)) ** 0.5)
    skipped = size if n_outputs > 1 else 0
    hessian = weight * full_hessian(curvature, n_outputs)[skipped:, skipped:]
    diagonal, identity = hessian.diagonal().copy(), np.eye(len(hessian))
    factor: Cholesky | Spectrum = Cholesky(hessian, diagonal)
    null, scales = identity[diagonal == 0], scales_of(diagonal)
    if factor.rank + len(null) < len(hessian):
        factor = Spectrum.of_matrix(hessian, scales, 1e-13)
        null = factor.null
    root = factor.solve(identity, backward=False)
    inverse = InverseHessian(root.reshape(-1, size, root.shape[1]), centre)
    return Information(
        inverse.variances(null, scales.reshape(-1, size)),
        np.array([2 * loss * weight]),
        factor.rank,
        n_rows,
        weight,
        has_class_weights=has_class_weights,
        inverse=inverse,
    )
