"""What the models that minimise a datafit plus a penalty share: the solvers' options."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from fastmine._checks import number_between, one_of, whole_number
from fastmine.errors import ConvergenceWarning, InputError, warn
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import Floats
from fastmine.linear.design.products import with_intercepts
from fastmine.linear.estimator import Estimator, FitState
from fastmine.linear.objective import Penalty, objectives
from fastmine.linear.solution import Solution, Stopping, joined
from fastmine.linear.solvers.epochs import DescentOptions
from fastmine.linear.solvers.gradient_descent import DESCENTS, DescentState, descend, resume
from fastmine.linear.summary import Summary, summarise


@dataclass(eq=False, repr=False, kw_only=True)
class Minimiser(Estimator):
    fit_intercept: bool = True
    solver: Literal["auto", "direct", "gd", "sgd", "minibatch", "adam"] = "auto"
    tol: float | None = None
    max_iter: int | None = None
    learning_rate: float | Literal["auto"] = "auto"
    batch_size: int = 32
    target_loss: float | None = None
    random_state: "int | np.random.Generator | np.random.RandomState | None" = 0

    def summary(self, confidence: float = 0.95) -> Summary:
        """Standard errors, t or Wald tests, and intervals that have this `confidence`.

        Raises:
            InputError: The fit has a penalty, was by descent, or has not converged.
        """
        self._require_fitted()
        return summarise(self, self._state.standard_errors, confidence)

    def _penalty(self, total_weight: float) -> Penalty:
        raise NotImplementedError

    def _stopping(self, *, has_rows: bool = True) -> Stopping:
        """Check the options that every solver takes."""
        exact = ("auto", "direct") if self._role == "regressor" else ("auto",)
        is_descent = one_of("solver", self.solver, (*exact, *DESCENTS)) in DESCENTS
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept must be True or False, not {self.fit_intercept!r}.")
        if not is_descent and (self.learning_rate != "auto" or self.target_loss is not None):
            raise InputError(f"learning_rate and target_loss need a solver among {DESCENTS}.")
        if is_descent and not has_rows:
            raise InputError(f"solver={self.solver!r} needs the rows. Use solver='auto'.")
        return Stopping(
            None if self.tol is None else number_between("tol", self.tol, 0, 1),
            None if self.max_iter is None else whole_number("max_iter", self.max_iter),
        )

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

    def _descend(self, data: Dataset, loss: int, start: Floats, stopping: Stopping) -> Solution:
        options = self._descent_options(0)
        parts = objectives(data, loss, self._penalty(data.total_weight), self.fit_intercept)
        runs = zip(parts, np.split(start, len(parts)), strict=True)
        return joined([descend(*run, options, stopping) for run in runs])

    def _resume(self, data: Dataset, loss: int, start: Floats) -> tuple[Solution, FitState]:
        """One more epoch, from `start` only if it is the first."""
        state, losses = self._state_so_far(data.design), []
        if self.__sklearn_is_fitted__():
            if start.size != self.coef_.size + np.size(self.intercept_):
                raise InputError("These rows have another number of targets than before.")
            start, losses = with_intercepts(self.coef_, self.intercept_), list(self.loss_history_)
        options, weight = self._descent_options(len(losses)), state.weight + data.total_weight
        parts = objectives(data, loss, self._penalty(weight), self.fit_intercept)
        before = state.descents or [DescentState()] * len(parts)
        runs = zip(parts, np.split(start, len(parts)), before, strict=True)
        solutions, after = zip(*(resume(*run, options) for run in runs), strict=True)
        solution = joined(list(solutions))
        solution.losses[:0] = losses
        return solution, state._replace(weight=weight, descents=after)

    def _adopt(self, found: Solution, state: FitState, *, is_flat: bool = False) -> Self:
        errors, moments = found.standard_errors, found.moments
        state = state._replace(rank_=found.rank, standard_errors=errors, moments=moments)
        self._keep(found.coef, state)
        if is_flat:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
        self.n_iter_, self.converged_ = len(found.losses), bool(found.converged)
        self.loss_history_ = np.array(found.losses)
        if found.warning:
            warn(found.warning, ConvergenceWarning)
        return self
