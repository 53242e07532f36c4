"""Least squares, ridge, lasso and elastic net."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from fastmine._checks import number_between
from fastmine._kernels.linear.losses import SQUARED
from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.conversion import as_design
from fastmine.linear.design.labels import column_names
from fastmine.linear.design.matrices import Design
from fastmine.linear.estimator import FitState, Regressor
from fastmine.linear.minimiser import Callback, Minimiser, check_flag
from fastmine.linear.moments import Moments
from fastmine.linear.objective import Penalty
from fastmine.linear.solvers.choice import solve_moments, solve_squared
from fastmine.linear.solvers.gradient_descent import DESCENTS


@dataclass(eq=False, repr=False, kw_only=True)
class LeastSquares(Regressor, Minimiser):
    """A squared loss. Subclasses differ only in their penalty."""

    positive: bool = False

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        coef_init: Any = None,
        intercept_init: Any = None,
        callback: Callback | None = None,
    ) -> Self:
        """Fit the model, and give it back.

        Without a start, a descent begins at zero. A start is one number, or has the shape of
        `coef_` or `intercept_`.

        Args:
            X: Rows by features: an array, a sparse matrix, a data frame or `Transactions`.
            y: A number for each row, or a column for each of several targets.
            sample_weight: A number for each row, which acts as that many repeats.
            coef_init, intercept_init: Where a descent starts. One that is left out is zero.
            callback: A descent calls `callback(model, epoch)` after each epoch, from 1, and stops
                if that gives true. The model then has the current coefficients.

        Raises:
            InputError: The data or an option is wrong.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [2], [3]], [1, 3, 5, 7]
            >>> fm.LinearRegression().fit(X, y).coef_.round(6).tolist()
            [2.0]
        """
        stopping, steering = self._stopping(), self._steering(coef_init, intercept_init, callback)
        with Pool(self.n_threads) as pool:
            data, state = self._training_data(*self._first_features(X, pool), X, y, sample_weight)
            state = state._replace(weight=data.total_weight)
            adopt = partial(self._adopt, state=state, is_flat=np.asarray(y).ndim == 1)
            if self.solver in DESCENTS:
                start = data.intercept_only(self.fit_intercept)
                solution = self._descend(data, SQUARED, start, stopping, steering, adopt)
            else:
                guesses = self._warm_starts(data.design, len(data.targets))
                task = self._task(state.weight, stopping)._replace(guesses=guesses)
                (solution,) = solve_squared(data, task, is_direct=self.solver == "direct")
        return adopt(solution)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows, and give the model back: as `fit` on all so far, or one epoch of a descent.

        Args:
            X, y, sample_weight: As for `fit`.

        Raises:
            InputError: The data or an option is wrong, or the features are not those so far.

        Example:
            >>> import fastmine as fm
            >>> model = fm.LinearRegression().partial_fit([[0], [1]], [0, 1])
            >>> model.partial_fit([[2]], [4]).coef_.round(6).tolist()
            [2.0]
        """
        stopping = self._stopping()
        with Pool(self.n_threads) as pool:
            data, state = self._training_data(*self._more_features(X, pool), X, y, sample_weight)
            if self.solver in DESCENTS:
                start = data.intercept_only(self.fit_intercept and self.learning_rate == "auto")
                solution, state = self._resume(data, state, SQUARED, start)
            else:
                moments = self._with_earlier(Moments.of(data).with_root(data), state)
                state = state._replace(weight=moments.weight)
                (solution,) = solve_moments(moments, self._task(moments.weight, stopping))
        return self._adopt(solution, state, is_flat=np.asarray(y).ndim == 1)

    def moments(self, X: Any, y: Any, sample_weight: Any = None) -> Moments:
        """All that `fit_moments` needs from these rows. Those of other rows are added with `+`.

        They can be pickled. Only moments of the same columns, in the same order, add up.

        Args:
            X, y, sample_weight: As for `fit`.

        Raises:
            InputError: The data is wrong.

        Example:
            >>> import fastmine as fm
            >>> fm.Ridge().moments([[0], [1]], [1, 3], sample_weight=[2, 3]).weight
            5.0
        """
        with Pool(self.n_threads) as pool:
            data = Dataset.of_targets(as_design(X, pool), X, y, sample_weight)
            return Moments.of(data).with_root(data)

    def fit_moments(self, moments: Moments, feature_names: list[str] | None = None) -> Self:
        """Fit to the rows that gave `moments`, and give the model back.

        Args:
            moments: What `moments` gave, or a sum of such.
            feature_names: A name for each feature, if not those that the moments have.

        Raises:
            InputError: An option is wrong, or the solver needs the rows themselves.

        Example:
            >>> import fastmine as fm
            >>> model = fm.LinearRegression()
            >>> both = model.moments([[0], [1]], [1, 3]) + model.moments([[2]], [5])
            >>> model.fit_moments(both).coef_.round(6).tolist()
            [2.0]
        """
        task = self._task(moments.weight, self._stopping(has_rows=False))
        (solution,) = solve_moments(moments, task)
        state = FitState.of(feature_names or moments.names, moments.weight)
        return self._adopt(solution, state, is_flat=len(solution.coef) == 1)

    def _training_data(
        self, design: Design, state: FitState, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Dataset, FitState]:
        data = Dataset.of_targets(design, X, y, sample_weight, state.target_names)
        names = column_names(y) if len(data.targets) > 1 else None
        return data, state._replace(target_names=state.target_names or names)

    def _checked(self, alpha: float, l1_ratio: float) -> Penalty:
        check_flag("positive", self.positive)
        if self.positive and self.solver != "auto":
            raise InputError(f"positive=True needs solver='auto', not {self.solver!r}.")
        strength = number_between("alpha", alpha, 0, 1e300)
        penalty = Penalty.mixed(strength, l1_ratio, bool(self.positive))
        if penalty.l1 and self.solver == "direct":
            raise InputError("An L1 penalty has no closed form. Use solver='auto'.")
        return penalty


@dataclass(eq=False, repr=False, kw_only=True)
class LinearRegression(LeastSquares):
    """Least squares. With collinear columns, the answer of minimum norm.

    `fit` raises `InputError` for wrong data or options. Several targets are each fitted alone.

    Args:
        fit_intercept: Whether there is an intercept, which is never penalised.
        positive: Whether the coefficients, other than the intercept, must be zero or more.
        warm_start: Whether `fit` starts from the last fit's coefficients, matched by name, if they
            have the same shape. An exact solver gives the same answer, sooner.
        solver: "auto", an exact method; "direct", the closed form of least squares and ridge, also
            for large sparse data; or a descent on all rows ("gd"), on one ("sgd") or on a batch
            ("minibatch", "adam"), which takes proximal steps for L1.
        tol: The distance from the optimum to stop at, as a share of the objective. By default
            1e-10, or 1e-7 with L1, 1e-12 for "gd" and 1e-4 for other descents. With 0, a descent
            runs all its epochs, and a stochastic one never counts as converged.
        max_iter: The most iterations, or for a descent epochs: by default 10,000 for "gd" and 1,000
            for the others.
        learning_rate: "auto" descends as on standardised columns, and adapts. A number takes
            textbook steps on the data as given, `w -= rate * X.T @ (X @ w - y) / m` for a batch of
            m rows, and raises `InputError` if they diverge.
        batch_size: The rows in a batch, for "minibatch" and "adam".
        target_loss: Stop a descent once the objective is at or below this.
        random_state: The seed, or generator, for a descent's order of rows. None differs each time.
        n_threads: By default FASTMINE_NUM_THREADS, or else the CPUs that the process may use. It
            changes a result only by rounding.

    Attributes:
        coef_, intercept_: For the data as given.
        n_features_in_, feature_names_in_: What was fitted. There are names if X had them.
        loss_history_, n_iter_: The objective after each iteration or epoch, and their number. It is
            the mean loss (here half the squared error) plus the penalty.
        converged_: Whether the fit is within `tol` of the optimum. If not, there is a
            `ConvergenceWarning`, unless `tol=0`, `target_loss` or a callback stopped it.
        rank_: That of the centred X, after a least-squares fit. Large sparse ones may lack it.

    Example:
        >>> import fastmine as fm
        >>> fm.LinearRegression().fit([[0], [1], [2]], [1, 3, 5]).predict([[10]])
        array([21.])
    """

    def _penalty(self, total_weight: float) -> Penalty:
        return self._checked(0, 0)


@dataclass(eq=False, repr=False, kw_only=True)
class Ridge(LeastSquares):
    """`LinearRegression`, with its options and errors, that minimises `|y - Xw|^2 + alpha |w|^2`.

    Example:
        >>> import fastmine as fm
        >>> fm.Ridge(alpha=2).fit([[0], [1], [2]], [1, 3, 5]).coef_
        array([1.])
    """

    alpha: float = field(default=1.0, kw_only=False)

    def _penalty(self, total_weight: float) -> Penalty:
        return self._checked(self.alpha, 0).divided(total_weight)


@dataclass(eq=False, repr=False, kw_only=True)
class Lasso(LeastSquares):
    """`ElasticNet` with `l1_ratio=1`, which minimises `|y - Xw|^2 / 2n + alpha |w|_1`.

    Example:
        >>> import fastmine as fm
        >>> fm.Lasso(alpha=0.5).fit([[0, 1], [1, 0], [2, 1]], [1, 3, 5]).coef_
        array([1.25, 0.  ])
    """

    alpha: float = field(default=1.0, kw_only=False)

    def _penalty(self, total_weight: float) -> Penalty:
        return self._checked(self.alpha, 1)


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNet(LeastSquares):
    """`LinearRegression`, with its options and errors, that minimises `|y - Xw|^2 / 2n + penalty`.

    n is the total sample weight.

    Args:
        alpha: The penalty's strength.
        l1_ratio: The r in the penalty, `alpha (r |w|_1 + (1 - r) |w|^2 / 2)`.

    Example:
        >>> import fastmine as fm
        >>> fm.ElasticNet(alpha=0.5, l1_ratio=0.8).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(2)
        array([1.22])
    """

    alpha: float = field(default=1.0, kw_only=False)
    l1_ratio: float = 0.5

    def _penalty(self, total_weight: float) -> Penalty:
        return self._checked(self.alpha, self.l1_ratio)
