"""What the models share: scikit-learn's estimator protocol, options, scoring and saving."""

import sys
import warnings
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import number_between, one_of, whole_number
from fastmine._files import FilePath
from fastmine._threads import Pool
from fastmine.errors import ConvergenceWarning, InputError
from fastmine.linear.design.inputs import as_design
from fastmine.linear.design.matrices import Design, Floats
from fastmine.linear.design.products import scores
from fastmine.linear.objective import Limits, Solution
from fastmine.linear.sample import as_labels, as_weights, encode_labels, or_none
from fastmine.linear.solvers.descent import DESCENTS, Progress, Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CLASSES = 10_000


class _Fitted:
    """Declared apart from the options, so that the dataclass takes no notice of them."""

    coef_: Floats
    intercept_: Any


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(_Fitted):
    """Options are the dataclass fields, checked when fitting. Fitted names end in `_`."""

    n_threads: int | None = None

    _role: ClassVar[str]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, by name."""
        return {option.name: getattr(self, option.name) for option in fields(self)}

    def set_params(self, **options: Any) -> Self:
        """Change options. They take effect at the next fit."""
        if unknown := options.keys() - self.get_params().keys():
            raise InputError(f"{type(self).__name__} has no option {min(unknown)!r}.")
        vars(self).update(options)
        return self

    def __repr__(self) -> str:
        values = ((option, repr(getattr(self, option.name))) for option in fields(self))
        changed = sorted(f"{o.name}={text}" for o, text in values if text != repr(o.default))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        is_regressor = self._role == "regressor"
        return utils.Tags(
            estimator_type=self._role,
            target_tags=utils.TargetTags(required=True, multi_output=is_regressor),
            input_tags=utils.InputTags(sparse=True),
            regressor_tags=utils.RegressorTags() if is_regressor else None,
            classifier_tags=None if is_regressor else utils.ClassifierTags(),
            transformer_tags=utils.TransformerTags() if hasattr(self, "transform") else None,
        )

    def save(self, path: FilePath) -> None:
        """Write the fitted model to a file that `load_model` opens without running any code."""
        from fastmine.linear.storage import save_model

        self._require_fitted()
        save_model(self, path)

    def plot(self, kind: str, X: Any = None, y: Any = None, *, ax: Any = None) -> "Axes":
        """Draw the "loss" curve or, from X and y, the "fit", "residuals" or LDA "projection"."""
        from fastmine.plots.models import plot_model

        self._require_fitted()
        return plot_model(self, kind, X, y, ax)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            # scikit-learn's tools catch its own error, which exists only if they are loaded.
            theirs = getattr(
                sys.modules.get("sklearn.exceptions"), "NotFittedError", AttributeError
            )
            error = type("NotFittedError", (InputError, theirs), {"__module__": __name__})
            raise error(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _forget(self) -> None:
        options = self.get_params()
        for name in [name for name in vars(self) if name not in options]:
            if name.endswith("_") or name in ("_moments", "_progress", "_errors", "_seen"):
                delattr(self, name)

    def _note_features(self, design: Design) -> None:
        self._name_features(design.n_columns, design.names)

    def _name_features(self, count: int, names: list[str] | None) -> None:
        self.n_features_in_ = count
        if names:
            self.feature_names_in_ = np.array(names, object)

    def _with_earlier(self, moments: Any) -> Any:
        """The moments of these rows and of all that the model has seen."""
        if "_moments" in vars(self):
            return vars(self)["_moments"] + moments
        if self.__sklearn_is_fitted__():
            raise InputError(
                "This model's fit kept no moments to add to. "
                "Give the first rows to partial_fit of a new model instead."
            )
        return moments

    def _coefficients(self) -> Floats:
        """A row for each output, with the intercept last."""
        return np.column_stack([np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)])

    def _same_features(self, X: Any, pool: Pool) -> Design:
        """X with the columns that the model has seen, if it has seen any."""
        names = vars(self).get("feature_names_in_")
        design = as_design(X, pool, None if names is None else names.tolist())
        if design.n_columns != vars(self).get("n_features_in_", design.n_columns):
            raise InputError(
                f"X has {design.n_columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return design

    def _project(self, X: Any, weights: Floats, intercepts: Any) -> Floats:
        """`X @ weights.T + intercepts`, as outputs by rows."""
        with Pool(self.n_threads) as pool:
            design = self._same_features(X, pool)
            coef = np.empty((len(weights), design.n_columns + 1))
            coef[:, :-1], coef[:, -1] = weights, intercepts
            result = scores(design, coef)
            if not np.isfinite(result[0]).all():
                design.check_finite()
        return result

    def _scores(self, X: Any) -> Floats:
        self._require_fitted()
        return self._project(X, np.atleast_2d(self.coef_), self.intercept_)

    def _note_outcome(self, solution: Solution) -> None:
        self.n_iter_, self.converged_ = len(solution.losses), bool(solution.converged)
        self.loss_history_ = np.array(solution.losses)
        if solution.complaint:
            warnings.warn(solution.complaint, ConvergenceWarning, stacklevel=4)


@dataclass(eq=False, repr=False, kw_only=True)
class Minimiser(Estimator):
    """A model that minimises a loss, by an exact solver or by gradient descent."""

    fit_intercept: bool = True
    solver: str = "auto"
    tol: float | None = None
    max_iter: int | None = None
    learning_rate: float | str = "auto"
    batch_size: int = 32
    target_loss: float | None = None
    random_state: Any = 0

    def _limits(self, solvers: tuple[str, ...]) -> Limits:
        """Check the options that every solver takes."""
        one_of("solver", self.solver, (*solvers, *DESCENTS))
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept must be True or False, not {self.fit_intercept!r}.")
        is_tuned = self.learning_rate != "auto" or self.target_loss is not None
        if is_tuned and self.solver not in DESCENTS:
            raise InputError(f"learning_rate and target_loss need a solver among {DESCENTS}.")
        tol = None if self.tol is None else number_between("tol", self.tol, 0, 1)
        return Limits(
            tol, None if self.max_iter is None else whole_number("max_iter", self.max_iter)
        )

    def _descent_settings(self, limits: Limits, calls_so_far: int = 0) -> Settings:
        rate, target = None, self.target_loss
        if self.learning_rate != "auto":
            rate = number_between(
                "learning_rate, unless 'auto',", self.learning_rate, 1e-300, 1e300
            )
        if target is not None:
            target = number_between("target_loss", target, 0)
        random = self.random_state
        if not (random is None or isinstance(random, np.random.Generator | np.random.RandomState)):
            random = [whole_number("random_state", random, least=0), calls_so_far]
        solver = self.solver if self.solver in DESCENTS else "minibatch"
        batch_size = whole_number("batch_size", self.batch_size)
        return Settings(solver, rate, batch_size, limits, target, np.random.default_rng(random))

    def _resumed(self, solution: Solution, progress: list[Progress], seen: float) -> Solution:
        """Note one more epoch of `partial_fit`, which outdates all that an exact fit knew."""
        for name in ("_moments", "_errors", "rank_"):
            vars(self).pop(name, None)
        self._progress, self._seen = progress, seen
        solution.losses = [*vars(self).get("loss_history_", []), *solution.losses]
        return solution


class Classifier(Estimator):
    """Predictions from one score for two classes, or from a score for each."""

    _role = "classifier"
    classes_: NDArray[Any]

    def decision_function(self, X: Any) -> Floats:
        """For two classes, the log-odds of the second. For more, a score for each."""
        values = self._scores(X)
        return values[0] if len(values) == 1 else values.T

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        values = self._scores(X)
        return self.classes_.take(values[0] > 0 if len(values) == 1 else values.argmax(axis=0))

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        odds = self._relative_scores(X)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=0)
        return odds.T

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`, accurate where that is tiny."""
        values = self._relative_scores(X)
        return (values - np.log(np.exp(values).sum(axis=0))).T

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        predicted = self.predict(X)
        weights = as_weights(sample_weight, X, len(predicted))
        is_right = predicted == as_labels(y, len(predicted))
        return float(np.average(is_right, weights=or_none(weights)))

    def _relative_scores(self, X: Any) -> Floats:
        values = self._scores(X)
        values = np.vstack([np.zeros_like(values), values]) if len(values) == 1 else values
        values -= values.max(axis=0)
        return values

    def _encode(self, y: Any, n_rows: int, classes: Any = None) -> tuple[NDArray[Any], Any]:
        """The classes, which are those of y unless given, and each row's code."""
        found, codes = encode_labels(as_labels(y, n_rows))
        if classes is not None:
            known = encode_labels(as_labels(classes, len(classes)))[0]
            code_of = {label: code for code, label in enumerate(known.tolist())}
            if strangers := [label for label in found.tolist() if label not in code_of]:
                raise InputError(f"y holds {strangers[:10]}, which the classes do not include.")
            found, codes = known, np.array([code_of[label] for label in found.tolist()])[codes]
        if len(found) < 2:
            raise InputError(
                f"y has only one class, {found.tolist()[0]!r}; at least two are needed."
            )
        if len(found) > MAX_CLASSES:
            raise InputError(
                f"y has {len(found):,} classes, and the limit is {MAX_CLASSES:,}. "
                "A quantity needs a regression model."
            )
        return found, codes

    def _promised_classes(self, classes: Any) -> Any:
        """The classes for a call of `partial_fit`."""
        if "classes_" not in vars(self):
            return classes
        if classes is not None and set(np.asarray(classes).tolist()) != set(self.classes_.tolist()):
            raise InputError(f"classes must stay as they first were: {self.classes_.tolist()}.")
        return self.classes_
