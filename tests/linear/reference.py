"""The optimum of any of the objectives, by Newton's method in 100 decimal digits.

An L1 penalty is met by holding some weights at zero, and freeing the worst until none objects.
"""

from decimal import Decimal, localcontext
from functools import wraps

import numpy as np

_SETTLED, _RIDGE = Decimal("1e-60"), Decimal("1e-75")
_exact = np.frompyfunc(lambda value: Decimal(float(value)), 1, 1)
_exp = np.frompyfunc(lambda value: value.exp() if value > -500 else Decimal(0), 1, 1)


def _precisely(method):
    @wraps(method)
    def call(*arguments):
        with localcontext(prec=100):
            return method(*arguments)

    return call


class Reference:
    """The weighted mean loss plus `l1 |w| + l2 |w|^2 / 2`. Whole numbers in y are classes."""

    @_precisely
    def __init__(self, X, y, weights, l1, l2, positive=False):
        self.X = _exact(np.column_stack([X, np.ones(len(y))]))
        weights = _exact(np.ones(len(y)) if weights is None else weights)
        self.shares, self.y = weights / weights.sum(), y if y.dtype.kind == "i" else _exact(y)
        self.l1, self.l2, self.positive = Decimal(l1), Decimal(l2), positive

    def _losses(self, coef):
        """Each row's loss, and its probabilities or else its error."""
        scores = self.X @ coef.T
        if self.y.dtype == object:
            errors = scores - self.y[:, None]
            return errors[:, 0] ** 2 / 2, errors
        scores = np.hstack([0 * scores, scores]) if len(coef) == 1 else scores
        scores = scores - scores.max(axis=1, keepdims=True)
        odds = _exp(scores)
        totals = odds.sum(axis=1)
        losses = np.array([total.ln() for total in totals]) - scores[np.arange(len(odds)), self.y]
        return losses, odds / totals[:, None]

    def _value(self, coef):
        weights = coef[:, :-1]
        penalty = self.l1 * np.abs(weights).sum() + self.l2 * (weights**2).sum() / 2
        return self.shares @ self._losses(coef)[0] + penalty

    def _derivatives(self, coef):
        found, outputs = self._losses(coef)[1], range(len(coef))
        slopes, weighted = found, self.X.T * self.shares
        if self.y.dtype == object:
            return (weighted @ slopes).T.ravel(), weighted @ self.X
        slopes = (found - (self.y[:, None] == np.arange(found.shape[1])))[:, -len(coef) :]
        p = found[:, -len(coef) :].T
        blocks = {
            (a, b): weighted * (p[a] * ((a == b) - p[b])) @ self.X
            for a in outputs
            for b in range(a + 1)
        }
        hessian = np.block([[blocks[max(a, b), min(a, b)] for b in outputs] for a in outputs])
        return (weighted @ slopes).T.ravel(), hessian

    @_precisely
    def value(self, coef):
        return float(self._value(_exact(coef)))

    @_precisely
    def minimum(self, start):
        """Any start would do. A near one saves time."""
        shape, w = start.shape, _exact(start).ravel()
        is_weight = np.arange(w.size) % shape[1] < shape[1] - 1
        is_kinked, value = is_weight & bool(self.l1 or self.positive), self._value(w.reshape(shape))
        entering = None
        for _ in range(500):
            gradient, hessian = self._derivatives(w.reshape(shape))
            gradient, hessian = (
                gradient + self.l2 * w * is_weight,
                hessian + np.diag(self.l2 * is_weight),
            )
            signs, is_free = np.sign(w) * is_kinked, (w != 0) | ~is_kinked
            if entering is not None:
                signs[entering], is_free[entering] = -np.sign(gradient[entering]), True
            slopes, step = gradient + self.l1 * signs, 0 * w
            step[is_free] = -_solve(hessian[np.ix_(is_free, is_free)], slopes[is_free])
            if -(step @ slopes) <= _SETTLED * value:
                pulls = (-gradient if self.positive else np.abs(gradient)) - self.l1
                pulls[is_free] = 0
                if pulls.max() <= Decimal("1e-25") * (self.l1 or 1):
                    return float(value)
                entering = pulls.argmax()
            else:
                entering, (w, value) = None, self._search(w, value, step, signs, shape)
        raise AssertionError("The reference has not converged.")

    def _search(self, w, value, step, signs, shape):
        """Halve or double the step, which ends where a weight reaches zero."""
        ends = {-w[at] / step[at]: at for at in np.flatnonzero(step * signs < 0)}
        longest = min(ends, default=Decimal(1_000))

        def trial(length):
            moved = w + length * step
            if length in ends:
                moved[ends[length]] = Decimal(0)
            return moved, self._value(moved.reshape(shape))

        length = min(Decimal(1), longest)
        while (best := trial(length))[1] > value:
            length /= 2
        while 2 * length <= longest and (further := trial(2 * length))[1] < best[1]:
            best, length = further, 2 * length
        return best


def _solve(matrix, vector):
    ridge = np.diag(matrix.diagonal() * _RIDGE + _RIDGE**2)
    system = np.column_stack([matrix + ridge, vector])
    for at in range(len(system)):
        pivot = system[at] / system[at, at]
        system -= np.outer(system[:, at], pivot)
        system[at] = pivot
    return system[:, -1]
