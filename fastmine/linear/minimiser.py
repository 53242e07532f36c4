"""What the models that minimise a datafit plus a penalty share: the solvers' options."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from fastmine._checks import number_between, one_of, whole_number
from fastmine.errors import ConvergenceWarning, InputError, warn
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.conversion import as_floats
from fastmine.linear.design.labels import by_label
from fastmine.linear.design.matrices import Design, Floats
from fastmine.linear.design.products import with_intercepts
from fastmine.linear.estimator import Estimator, FitState
from fastmine.linear.inference import NO_TESTS, Rows, summarise
from fastmine.linear.objective import Penalty, objectives
from fastmine.linear.solution import Solution, Stopping, Task, joined
from fastmine.linear.solvers.epochs import DescentOptions
from fastmine.linear.solvers.gradient_descent import DESCENTS, Descent, DescentState, resume
from fastmine.linear.summary import Summary

Callback: TypeAlias = Callable[[Any, int], Any]


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")


class Steering(NamedTuple):
    """What the caller of `fit` says of a descent."""

    coef_init: Any
    intercept_init: Any
    callback: Callback | None

    def start(self, shape: tuple[int, ...], names: list[str] | None) -> Floats | None:
        """The coefficients to start from, with zero for a part that is not given."""
        if self.coef_init is None and self.intercept_init is None:
            return None
        start = np.zeros(shape)
        for name, given, place in (
            ("coef_init", by_label(self.coef_init, names, "coef_init"), start[:, :-1]),
            ("intercept_init", self.intercept_init, start[:, -1]),
        ):
            values = as_floats(0 if given is None else given, name)
            if values.shape not in ((), place.shape, place.shape[1:]):
                raise InputError(f"{name} must have the shape {place.shape}, not {values.shape}.")
            if not (np.abs(values) < 1e100).all():
                raise InputError(f"{name} must be finite, and under 1e100.")
            place[:] = values
        return start


@dataclass(eq=False, repr=False, kw_only=True)
class Minimiser(Estimator):
    fit_intercept: bool = True
    warm_start: bool = False
    solver: Literal["auto", "direct", "gd", "sgd", "minibatch", "adam"] = "auto"
    tol: float | None = None
    max_iter: int | None = None
    learning_rate: float | Literal["auto"] = "auto"
    batch_size: int = 32
    target_loss: float | None = None
    random_state: "int | np.random.Generator | np.random.RandomState | None" = 0

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        errors: Literal["classical", "robust"] = "classical",
        clusters: Any = None,
        weights: Literal["frequency", "precision"] = "frequency",
        confidence: float = 0.95,
    ) -> Summary:
        """Standard errors, t or Wald tests, intervals, and R squared, F, log-likelihood and AIC.

        Each class of a softmax is compared with the first. A fit with `positive` has no tests.

        Args:
            X, y, sample_weight: Those of the fit. Robust and clustered errors need them.
            errors: "robust" allows for unequal variances: HC3, or HC0 for logistic regression.
            clusters: An id for each row, for errors that allow rows with one id to be related. For
                G clusters, n rows and k coefficients, the covariance is scaled by G (n - 1) / ((G -
                1) (n - k)), and t has G - 1 degrees of freedom.
            weights: Whether a sample weight is a number of repeats, or the inverse of a variance.
            confidence: That of the intervals.

        Raises:
            InputError: The fit has a penalty, was by descent or has not converged, or these tests
                would not be valid for it.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [2], [3], [4]], [1, 3, 4, 8, 9]
            >>> fm.LinearRegression().fit(X, y).summary(X, y, errors="robust")["std_error"].round(2)
            array([0.41, 0.19])
        """
        self._require_fitted()
        kind = (
            one_of("errors", errors, ("classical", "robust")) if clusters is None else "clustered"
        )
        if (X is None) != (y is None) or (X is None and kind != "classical"):
            raise InputError(
                "Give summary both the X and the y of the fit, as robust and clustered errors "
                "need, or neither. Its options go by name, as in summary(confidence=0.9)."
            )
        if self.solver in DESCENTS:
            raise InputError(NO_TESTS)
        one_of("weights", weights, ("frequency", "precision"))
        rows = None if X is None else Rows(X, y, sample_weight, clusters)
        return summarise(self, rows, kind, weights, number_between("confidence", confidence, 0, 1))

    def _penalty(self, total_weight: float) -> Penalty:
        raise NotImplementedError

    def _stopping(self, *, has_rows: bool = True) -> Stopping:
        """Check the options that every solver takes."""
        exact = ("auto", "direct") if self._role == "regressor" else ("auto",)
        is_descent = one_of("solver", self.solver, (*exact, *DESCENTS)) in DESCENTS
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("warm_start", self.warm_start)
        if not is_descent and (self.learning_rate != "auto" or self.target_loss is not None):
            raise InputError(f"learning_rate and target_loss need a solver among {DESCENTS}.")
        if is_descent and not has_rows:
            raise InputError(f"solver={self.solver!r} needs the rows. Use solver='auto'.")
        return Stopping(
            None if self.tol is None else number_between("tol", self.tol, 0, 1),
            None if self.max_iter is None else whole_number("max_iter", self.max_iter),
        )

    def _task(self, total_weight: float, stopping: Stopping) -> Task:
        return Task([self._penalty(total_weight)], self.fit_intercept, stopping)

    def _coefficients_for(self, names: list[str] | None) -> Floats:
        """Those of the last fit. If both have names, a feature that it lacked has zero."""
        weights, known = np.atleast_2d(self.coef_), self._state.feature_names_in_
        if names and known is not None and names != known.tolist():
            position_of = {name: at for at, name in enumerate(known)}
            positions = [position_of.get(name, -1) for name in names]
            weights = np.pad(weights, ((0, 0), (0, 1)))[:, positions]
        return with_intercepts(weights, self.intercept_ * self.fit_intercept)

    def _warm_starts(self, design: Design, n_outputs: int) -> list[Floats]:
        """None unless they are asked for, and the last fit had the same shape."""
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return []
        coef = self._coefficients_for(design.names)
        return [coef] if coef.shape == (n_outputs, design.n_columns + 1) else []

    def _descent_options(self, epochs_so_far: int) -> DescentOptions:
        rate, target = None, self.target_loss
        if self.learning_rate != "auto":
            name = "learning_rate, unless 'auto',"
            rate = number_between(name, self.learning_rate, 1e-300, 1e300)
        if target is not None:
            target = number_between("target_loss", target, 0)
        if isinstance(self.random_state, np.random.Generator | np.random.RandomState | None):
            random = np.random.default_rng(self.random_state)
        else:
            seed = whole_number("random_state", self.random_state, least=0)
            random = np.random.default_rng([seed, epochs_so_far])
        solver = self.solver if self.solver in DESCENTS else "minibatch"
        batch_size = whole_number("batch_size", self.batch_size)
        return DescentOptions(solver, rate, 1 if solver == "sgd" else batch_size, target, random)

    def _descend(
        self,
        data: Dataset,
        loss: int,
        plain: Floats,
        stopping: Stopping,
        steering: Steering,
        adopt: Callable[[Solution], Self],
    ) -> Solution:
        """`plain` has the best intercepts alone. `adopt` shows the callback a solution."""
        options, start = self._descent_options(0), steering.start(plain.shape, data.design.names)
        if start is None:
            start = next(iter(self._warm_starts(data.design, len(plain))), None)
        if start is not None and start[:, -1].any() and not self.fit_intercept:
            raise InputError("intercept_init needs fit_intercept=True.")
        parts = objectives(data, loss, self._penalty(data.total_weight), self.fit_intercept)
        starts = [None] * len(parts) if start is None else np.split(start, len(parts))
        runs = zip(parts, np.split(plain, len(parts)), starts, strict=True)
        descents, before = [Descent(*run, options, stopping) for run in runs], vars(self).copy()
        try:
            while running := [descent for descent in descents if not descent.is_over]:
                for descent in running:
                    descent.step()
                if steering.callback:
                    so_far = joined([descent.solution() for descent in descents])
                    if steering.callback(adopt(replace(so_far, warning=None)), self.n_iter_):
                        break
        finally:  # A fit that fails leaves the model as it was.
            vars(self).clear()
            vars(self).update(before)
        return joined([descent.solution() for descent in descents])

    def _steering(self, coef_init: Any, intercept_init: Any, callback: Any) -> Steering:
        steering = Steering(coef_init, intercept_init, callback)
        if self.solver not in DESCENTS and any(given is not None for given in steering):
            raise InputError(
                f"coef_init, intercept_init and callback need a solver among {DESCENTS}."
            )
        if not (callback is None or callable(callback)):
            raise InputError(
                f"callback must be a function of the model and the epoch, not {callback!r}."
            )
        return steering

    def _resume(
        self, data: Dataset, state: FitState, loss: int, start: Floats
    ) -> tuple[Solution, FitState]:
        """One more epoch, from `start` only if it is the first."""
        losses = []
        if self.__sklearn_is_fitted__():
            if len(start) != np.size(self.intercept_):
                raise InputError("These rows have another number of targets than before.")
            start, losses = self._coefficients_for(data.design.names), list(self.loss_history_)
        options, weight = self._descent_options(len(losses)), state.weight + data.total_weight
        parts = objectives(data, loss, self._penalty(weight), self.fit_intercept)
        before = state.descents or [DescentState()] * len(parts)
        runs = zip(parts, np.split(start, len(parts)), before, strict=True)
        solutions, after = zip(*(resume(*run, options) for run in runs), strict=True)
        solution = joined(list(solutions))
        solution.losses[:0] = losses
        return solution, state._replace(weight=weight, descents=after)

    def _adopt(self, found: Solution, state: FitState, *, is_flat: bool = False) -> Self:
        state = state._replace(
            rank_=found.rank,
            information=found.information,
            moments=found.moments,
            closed_form=found.closed_form,
        )
        self._keep(found.coef, state)
        if is_flat:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
        self.n_iter_, self.converged_ = len(found.losses), bool(found.converged)
        self.loss_history_ = np.array(found.losses)
        if found.warning:
            warn(found.warning, ConvergenceWarning)
        return self
