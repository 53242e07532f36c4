"""What the models share: scikit-learn's estimator protocol, predictions and saving."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmine._files import PathOrFile
from fastmine._threads import Pool
from fastmine.errors import InputError
from fastmine.linear.design.conversion import as_design
from fastmine.linear.design.matrices import Design, Floats
from fastmine.linear.design.products import scores, with_intercepts
from fastmine.linear.design.targets import as_classes, as_labels, as_weights, or_none
from fastmine.linear.solution import StandardErrors
from fastmine.linear.solvers.gradient_descent import DescentState
from fastmine.linear.storage import save_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Value = TypeVar("Value")
PlotKind = Literal["loss", "fit", "residuals", "projection"]


class FitState(NamedTuple):
    """What only some fits have. Each fit replaces all of it, so nothing stale is left."""

    feature_names_in_: NDArray[Any] | None = None
    table_layout_: dict[str, Any] | None = None
    rank_: int | None = None
    covariance_: Floats | None = None
    standard_errors: Callable[[], StandardErrors] | None = None
    # What `partial_fit` goes on from:
    weight: float = 0.0
    moments: Any = None
    descents: Sequence[DescentState] = ()

    @classmethod
    def of(cls, names: list[str] | None, weight: float = 0.0) -> "FitState":
        return cls(np.array(names, object) if names else None, weight=weight)


class IfKnown(Generic[Value]):
    """A field of `FitState`, shown as an attribute that is absent unless the fit has it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: type) -> Value:
        if model is None or (value := getattr(model._state, self._name)) is None:
            raise AttributeError(f"This {owner.__name__} has no {self._name}.")
        return value

    def __set__(self, model: Any, value: Value) -> None:
        model._state = model._state._replace(**{self._name: value})


class _Fitted:
    """Declared apart from the options, so that the dataclass takes no notice of them."""

    coef_: Floats
    intercept_: Any  # A float if y was flat and a quantity, else an array.
    n_features_in_: int
    n_iter_: int
    converged_: bool
    loss_history_: Floats
    feature_names_in_ = IfKnown[NDArray[Any]]()
    table_layout_ = IfKnown[dict[str, Any]]()
    rank_ = IfKnown[int]()
    _state = FitState()


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(_Fitted):
    """Options are the dataclass fields, checked when fitting. Fitted names end in `_`."""

    n_threads: int | None = None

    _role: ClassVar[str]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, by name."""
        return {option.name: getattr(self, option.name) for option in fields(self)}

    def set_params(self, **options: Any) -> Self:
        """Change options, from the next fit on. An unknown one raises `InputError`."""
        if unknown := options.keys() - self.get_params().keys():
            raise InputError(f"{type(self).__name__} has no option {min(unknown)!r}.")
        for name, value in options.items():
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        values = ((option, repr(getattr(self, option.name))) for option in fields(self))
        changed = sorted(f"{o.name}={text}" for o, text in values if text != repr(o.default))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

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

    def save(self, path: PathOrFile, *, filesystem: Any = None) -> None:
        """Write the fitted model to a path, a URI or a binary file object, for `load_model`."""
        self._require_fitted()
        save_model(self, path, filesystem)

    def plot(
        self, kind: PlotKind, X: Any = None, y: Any = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the "loss" curve or, from X and y, the "fit", "residuals" or LDA "projection"."""
        from fastmine.plots.models import plot_model

        self._require_fitted()
        return plot_model(self, kind, X, y, ax)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            # scikit-learn's tools catch its own error, which exists only if they are loaded.
            exceptions = sys.modules.get("sklearn.exceptions")
            theirs = getattr(exceptions, "NotFittedError", AttributeError)
            error = type("NotFittedError", (InputError, theirs), {"__module__": __name__})
            raise error(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _keep(self, coef: Floats, state: FitState) -> None:
        self.coef_, self.intercept_ = coef[:, :-1] + 0.0, coef[:, -1].copy()  # No -0.0 is left.
        self.n_features_in_, self._state = coef.shape[1] - 1, state

    def _state_so_far(self, design: Design) -> FitState:
        return self._state if self.__sklearn_is_fitted__() else FitState.of(design.names)

    def _with_earlier(self, moments: Value) -> Value:
        """The moments of these rows and of all that the model has seen."""
        if self._state.moments is not None:
            return self._state.moments + moments
        if self.__sklearn_is_fitted__():
            raise InputError(
                "This model's fit kept no moments to add to. "
                "Give the first rows to partial_fit of a new model instead."
            )
        return moments

    def _same_features(self, X: Any, pool: Pool) -> Design:
        """X with the columns that the model has seen, if it has seen any."""
        design = as_design(X, pool, self._state.feature_names_in_)
        if self.__sklearn_is_fitted__() and design.n_columns != self.coef_.shape[-1]:
            raise InputError(
                f"X has {design.n_columns} features, but {type(self).__name__} is expecting "
                f"{self.coef_.shape[-1]} features as input."
            )
        return design

    def _project(self, X: Any, weights: Floats, intercepts: Any) -> Floats:
        """`X @ weights.T + intercepts`, as outputs by rows."""
        with Pool(self.n_threads) as pool:
            design = self._same_features(X, pool)
            result = scores(design, with_intercepts(weights, intercepts))
            if not np.isfinite(result[0]).all():
                design.check_finite()
        return result

    def _scores(self, X: Any) -> Floats:
        self._require_fitted()
        return self._project(X, self.coef_, self.intercept_)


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

    def _same_classes(self, y: Any, n_rows: int, classes: Any) -> tuple[NDArray[Any], Any]:
        """The classes and the rows' codes, for a call of `partial_fit`."""
        if not self.__sklearn_is_fitted__():
            return as_classes(y, n_rows, classes)
        if classes is not None and set(np.asarray(classes).tolist()) != set(self.classes_.tolist()):
            raise InputError(f"classes must stay as they first were: {self.classes_.tolist()}.")
        return as_classes(y, n_rows, self.classes_)
