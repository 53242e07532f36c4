"""What the models share: their features, predictions and saving."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmine._files import PathOrFile
from fastmine._threads import Pool
from fastmine.errors import InputError, NotFittedError, with_namesake
from fastmine.linear import prediction
from fastmine.linear.design.conversion import (
    as_design,
    collected,
    has_only_numbers,
    is_sparse,
    is_table,
)
from fastmine.linear.design.labels import (
    check_not_reordered,
    column_positions,
    is_baskets,
    with_new_items,
)
from fastmine.linear.design.matrices import Design, Floats
from fastmine.linear.design.targets import as_classes, as_labels, as_targets, as_weights, or_none
from fastmine.linear.information import Information
from fastmine.linear.protocol import ScikitProtocol
from fastmine.linear.solution import Solution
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
    target_names: list[str] | None = None  # If there are several.
    rank_: int | None = None
    covariance_: Floats | None = None
    information: Callable[[], Information] | None = None
    # What `partial_fit` goes on from:
    weight: float = 0.0
    moments: Any = None
    descents: Sequence[DescentState] = ()
    # Gives the information and the moments, from a copy of the rows, if they were put off.
    closed_form: Callable[[Pool], Solution] | None = None

    @classmethod
    def of(cls, names: list[str] | None, weight: float = 0.0) -> "FitState":
        return cls(np.array(names, object) if names else None, weight=weight)

    def with_features(self, known: list[str], names: list[str]) -> "FitState":
        """For features that include the `known` ones. The others have been zero."""
        places = np.array(column_positions(names, known))
        return self._replace(
            feature_names_in_=np.array(names, object),
            moments=self.moments and self.moments.widened(places, names),
            descents=[descent.widened(places, len(names)) for descent in self.descents],
        )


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
class Estimator(_Fitted, ScikitProtocol):
    """Options are the dataclass fields, checked when fitting. Fitted names end in `_`."""

    n_threads: int | None = None

    def save(self, path: PathOrFile, *, filesystem: Any = None, compact: bool = False) -> None:
        """Write the fitted model, for `load_model`.

        The moments are kept, so `partial_fit` can go on. A descent keeps its coefficients, but
        starts its rate and Adam's averages afresh.

        Args:
            path: A path, a URI or a binary file object.
            filesystem: The PyArrow or fsspec file system that `path` belongs to.
            compact: Keep only what predictions need: no moments, standard errors or loss history.

        Raises:
            NotFittedError: The model has not been fitted.

        Example:
            >>> import fastmine as fm
            >>> fm.Ridge(alpha=2).fit([[0], [1]], [1, 3]).save("ridge.model", compact=True)
            >>> fm.load_model("ridge.model")
            Ridge(alpha=2)
        """
        self._require_fitted()
        save_model(self, path, filesystem, compact=compact)

    def plot(
        self, kind: PlotKind, X: Any = None, y: Any = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the model, and give the axes.

        "fit" is the target against the only feature, or else against the prediction. "projection"
        is the first two discriminants, or histograms along the only one. At most 3,000 rows are
        drawn.

        Args:
            kind: The "loss" curve or, from X and y, the "fit", "residuals" or LDA "projection".
            X, y: As for `fit`.
            ax: The Matplotlib axes to draw on. By default, those of a new figure.

        Raises:
            NotFittedError: The model has not been fitted.
            InputError: The data is wrong, or the model has no such chart.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [2], [3]], [1, 3, 5, 7]
            >>> axes = fm.LinearRegression().fit(X, y).plot("residuals", X, y)
        """
        from fastmine.plots.models import plot_model

        self._require_fitted()
        return plot_model(self, kind, X, y, ax)

    def __getstate__(self) -> dict[str, Any]:
        self._whole_state()  # No row goes into a pickle.
        return vars(self)

    def _whole_state(self) -> FitState:
        """With what the fit put off."""
        if closed_form := self._state.closed_form:
            with Pool(self.n_threads) as pool:
                found = closed_form(pool)
            self._state = self._state._replace(
                information=found.information, moments=found.moments, closed_form=None
            )
        return self._state

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            message = f"This {type(self).__name__} is not fitted yet. Call fit first."
            raise with_namesake(NotFittedError, message)

    def _keep(self, coef: Floats, state: FitState) -> None:
        # No -0.0 is left, and each feature's weights lie together, as sparse rows need them.
        self.coef_, self.intercept_ = np.add(coef[:, :-1], 0.0, order="F"), coef[:, -1].copy()
        self.n_features_in_, self._state = coef.shape[1] - 1, state

    def _with_earlier(self, moments: Value, state: FitState) -> Value:
        """The moments of these rows and of all that the model has seen."""
        if state.moments is not None:
            return state.moments + moments
        if self.__sklearn_is_fitted__():
            raise InputError(
                "This model's fit kept no moments to add to. "
                "Give the first rows to partial_fit of a new model instead."
            )
        return moments

    def _first_features(self, X: Any, pool: Pool) -> tuple[Design, FitState]:
        """X as a design matrix, with a table's text and dates encoded, and what that has learnt."""
        if not is_table(X := collected(X)) or has_only_numbers(X):
            design = as_design(X, pool)
            return design, FitState.of(design.names)
        from fastmine.linear.design.features import Encoding, as_table

        table = as_table(X)
        encoding = Encoding.learn(table, self.get_params())
        design = as_design(encoding.features(table), pool)
        design.names = encoding.feature_names
        layout = encoding.layout(table.column_names, None)
        return design, FitState.of(design.names)._replace(table_layout_=layout)

    def _more_features(self, X: Any, pool: Pool) -> tuple[Design, FitState]:
        """The same for `partial_fit`, where `Transactions` may bring new items."""
        if not self.__sklearn_is_fitted__():
            return self._first_features(X, pool)
        state = self._whole_state()
        if is_baskets(X) and (known := state.feature_names_in_) is not None:
            names = with_new_items(known.tolist(), X)
            if len(names) > len(known):
                return as_design(X, pool, names), state.with_features(known.tolist(), names)
        return features_of(self, X, pool, is_training=True), state

    def _predicted(self, X: Any, link: prediction.Link, onto: Any = None) -> NDArray[Any]:
        """`link` of the scores, or of those that other weights and intercepts give."""
        self._require_fitted()
        weights, intercepts = onto or (self.coef_, self.intercept_)
        with Pool(self.n_threads) as pool:
            rows = X if _is_ready(X, weights.shape[-1]) else features_of(self, X, pool)
            return prediction.predict(rows, np.atleast_2d(weights), intercepts, link, pool)


def _is_ready(X: Any, width: int) -> bool:
    """Whether it is a sparse matrix that can be scored as it is."""
    is_compressed = is_sparse(X) and X.format in ("csr", "csc") and X.dtype in ("f4", "f8")
    return is_compressed and X.shape[1:] == (width,) and X.shape[0] > 0


def features_of(model: Estimator, X: Any, pool: Pool, *, is_training: bool = False) -> Design:
    """X with the columns that a fitted model has. To train on, it may have no new category."""
    names, layout = model._state[:2]
    wanted = None if names is None or isinstance(X, np.ndarray) else names.tolist()
    if layout and wanted and is_table(X := collected(X)):
        from fastmine.linear.design.features import Encoding

        X = Encoding.of_layout(layout).applied_to(X, refuses_new=is_training)
    design = as_design(X, pool, wanted)
    if design.n_columns != model.coef_.shape[-1]:
        raise InputError(
            f"X has {design.n_columns} features, but {type(model).__name__} is expecting "
            f"{model.coef_.shape[-1]} features as input."
        )
    if names is None:
        check_not_reordered(design.names)
    design.names = design.names or wanted
    return design


class Regressor(Estimator):
    """Predictions of one quantity, or of several."""

    _role = "regressor"

    def predict(self, X: Any) -> Floats:
        """The predicted target of each row, or a column for each target.

        Args:
            X: Rows with the features of the fit, in any form that `fit` takes.

        Raises:
            NotFittedError: The model has not been fitted.
            InputError: The data is wrong, or has other features than the fit had.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [2], [3]], [1, 3, 5, 7]
            >>> fm.LinearRegression().fit(X, y).predict([[10]]).round(6).tolist()
            [21.0]
        """
        values = self._predicted(X, np.asarray)
        return values[0] if self.coef_.ndim == 1 else values.T

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared, averaged over the targets.

        Args:
            X, y, sample_weight: As for `fit`.

        Raises:
            NotFittedError: The model has not been fitted.
            InputError: The data is wrong, or has other features than the fit had.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [2], [3]], [1, 3, 5, 7]
            >>> round(fm.LinearRegression().fit(X, y).score(X, [1, 3, 7, 5]), 6)
            0.6
        """
        predicted = self._predicted(X, np.asarray)
        actual = np.atleast_2d(as_targets(y, X, predicted.shape[1], self._state.target_names).T)
        if len(actual) != len(predicted):
            raise InputError(f"y has {len(actual)} columns, but the model has {len(predicted)}.")
        weights = as_weights(sample_weight, X, predicted.shape[1])
        mean = partial(np.average, axis=1, weights=or_none(weights), keepdims=True)
        errors, variances = mean((actual - predicted) ** 2), mean((actual - mean(actual)) ** 2)
        return float(r_squared(errors, variances).mean())


def r_squared(mean_squares: Floats, variances: Floats) -> Floats:
    """A constant target has 1 if it is fitted exactly, and else 0."""
    return 1 - np.divide(mean_squares, variances, out=1.0 * (mean_squares > 0), where=variances > 0)


class Classifier(Estimator):
    """Predictions from one score for two classes, or from a score for each."""

    _role = "classifier"
    classes_: NDArray[Any]

    def decision_function(self, X: Any) -> Floats:
        """For two classes, the log-odds of the second. For more, a score for each.

        Args:
            X: Rows with the features of the fit, in any form that `fit` takes.

        Raises:
            NotFittedError: The model has not been fitted.
            InputError: The data is wrong, or has other features than the fit had.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> fm.LogisticRegression().fit(X, y).decision_function([[0], [5]]).round().tolist()
            [-2.0, 2.0]
        """
        values = self._predicted(X, np.asarray)
        return values[0] if len(values) == 1 else values.T

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row.

        Args:
            X: Rows with the features of the fit, in any form that `fit` takes.

        Raises:
            NotFittedError: The model has not been fitted.
            InputError: The data is wrong, or has other features than the fit had.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> fm.LogisticRegression().fit(X, y).predict([[0], [5]]).tolist()
            ['no', 'yes']
        """
        return self._predicted(X, lambda scores: self.classes_.take(prediction.likeliest(scores)))

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each class, in the order of `classes_`.

        Args:
            X: Rows with the features of the fit, in any form that `fit` takes.

        Raises:
            NotFittedError: The model has not been fitted.
            InputError: The data is wrong, or has other features than the fit had.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> fm.LogisticRegression().fit(X, y).predict_proba([[2.5]]).round(2).tolist()
            [[0.5, 0.5]]
        """
        return self._predicted(X, prediction.probabilities).T

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`, accurate where that is tiny.

        Args:
            X: Rows with the features of the fit, in any form that `fit` takes.

        Raises:
            NotFittedError: The model has not been fitted.
            InputError: The data is wrong, or has other features than the fit had.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> fm.LogisticRegression().fit(X, y).predict_log_proba([[2.5]]).round(2).tolist()
            [[-0.69, -0.69]]
        """
        return self._predicted(X, prediction.log_probabilities).T

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy: the share of rows whose class is predicted.

        Args:
            X, y, sample_weight: As for `fit`.

        Raises:
            NotFittedError: The model has not been fitted.
            InputError: The data is wrong, or has other features than the fit had.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> fm.LogisticRegression().fit(X, y).score(X, ["no", "no", "no", "yes"])
            0.75
        """
        predicted = self.predict(X)
        weights = as_weights(sample_weight, X, len(predicted))
        actual = as_labels(y, X, len(predicted))
        if isinstance(actual[0], str) != isinstance(predicted[0], str):
            raise InputError(
                f"y has labels such as {actual[:1].tolist()[0]!r}, but the classes are such as "
                f"{self.classes_.tolist()[0]!r}. Give both as text, or neither."
            )
        return float(np.average(predicted == actual, weights=or_none(weights)))

    def _same_classes(self, y: Any, X: Any, n_rows: int, classes: Any) -> tuple[NDArray[Any], Any]:
        """The classes and the rows' codes, for a call of `partial_fit`."""
        if not self.__sklearn_is_fitted__():
            return as_classes(y, X, n_rows, classes)
        if classes is not None and set(np.asarray(classes).tolist()) != set(self.classes_.tolist()):
            raise InputError(f"classes must stay as they first were: {self.classes_.tolist()}.")
        return as_classes(y, X, n_rows, self.classes_)
