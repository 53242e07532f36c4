"""Classes that are separable in part, so that the loss levels off above zero with no optimum.

Albert and Anderson, "On the existence of maximum likelihood estimates in logistic regression
models" (1984).
"""

import numpy as np

from fastmine.linear.design.matrices import Floats
from fastmine.linear.objective import full_hessian
from fastmine.linear.solvers.factors import Cholesky
from fastmine.linear.solvers.preconditioners import MAX_HESSIAN_SIDE
from fastmine.linear.solvers.quadratic import Form, Quadratic, RowModel


def has_run_off(model: Quadratic, allowed: float) -> bool:
    """Whether some direction is held by nothing but probabilities that have all but vanished.

    The point must have no more than `allowed` to gain from Newton's step.
    """
    coef, objective = model.point.coef, model.objective
    least = float(np.clip(10 * allowed * objective.datafit.shape.n_rows, 1e-8, 1e-3))
    form: Form = "full" if coef.size <= MAX_HESSIAN_SIDE else "diagonal"
    if not model.mean(lambda rows: np.array([1.0 * (np.abs(rows.slopes) < least).sum()]))[0]:
        return False

    def rank(least: float, threshold: float) -> int:
        hessian = model.mean(lambda rows: _levelled(rows, least).hessian(form))
        if form == "diagonal":
            return int(np.count_nonzero(hessian[:, 1]))
        matrix = full_hessian(hessian, len(coef))
        diagonal = matrix.diagonal().copy()
        diagonal.reshape(coef.shape)[:, -1] *= objective.fit_intercept
        return Cholesky(matrix, diagonal, threshold).rank

    # The thresholds differ so that a column on the edge of dependence raises no alarm.
    return rank(least, 1e-11) < rank(0.0, 1e-8)


def _levelled(rows: RowModel, least: float) -> RowModel:
    """With one size for all probabilities of wrong classes, but zero for those under `least`."""
    n_outputs = len(rows.slopes)
    slopes: Floats = (np.abs(rows.slopes) >= least) / max(n_outputs, 2)
    if n_outputs > 1:
        own = rows.datafit.data.targets.astype(np.intp)
        np.put_along_axis(slopes, own, 0.0, axis=0)
        np.put_along_axis(slopes, own, -slopes.sum(axis=0), axis=0)
    return RowModel(rows.datafit, slopes, 0.0)
