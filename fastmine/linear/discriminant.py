"""Linear discriminant analysis.

Fisher, "The use of multiple measurements in taxonomic problems" (1936).
"""

from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmine._checks import number_between, one_of, whole_number
from fastmine._threads import Pool
from fastmine.errors import InputError, warn
from fastmine.linear.covariance import WideCovariance, ledoit_wolf_covariance, shrunk
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.conversion import as_design, as_floats
from fastmine.linear.design.labels import by_label
from fastmine.linear.design.matrices import Floats
from fastmine.linear.design.products import with_intercepts
from fastmine.linear.design.targets import as_classes, as_weights
from fastmine.linear.estimator import Classifier, FitState, IfKnown
from fastmine.linear.moments import MAX_SCATTER_COLUMNS, ClassMoments
from fastmine.linear.protocol import FrameOutput
from fastmine.linear.roots import RootRows, precise_factor
from fastmine.linear.solvers.choice import ALWAYS_MOMENTS
from fastmine.linear.solvers.factors import PseudoInverse, scales_of

_Factor: TypeAlias = PseudoInverse | WideCovariance

_IGNORED_MIX = (
    "The classes differ along a mix of columns that has zero variance within them, which is "
    "ignored. Set shrinkage to use it."
)
_LEAST_VARIANCE = 1e-8  # Within classes, as a share of that between them, where there is none.


class _Discriminants(Classifier, FrameOutput):
    """Fitted attributes, declared apart from the options."""

    means_: Floats
    priors_: Floats
    xbar_: Floats
    scalings_: Floats
    explained_variance_ratio_: Floats
    covariance_ = IfKnown[Floats]()


@dataclass(eq=False, repr=False, kw_only=True)
class LinearDiscriminantAnalysis(_Discriminants):
    """Classes as normal distributions that share one covariance, and Fisher's projection.

    `fit` raises `InputError` for wrong data or options.

    It sets `means_`, `priors_`, `xbar_` (the overall mean), `scalings_` (a column for each
    discriminant, with unit variance within the classes), `explained_variance_ratio_`, `rank_` and,
    unless X is wide, `covariance_`.

    A column that is constant within each class but differs between them decides alone. A mix of
    columns that does so, as in wide data, is ignored unless there is shrinkage. Both get a
    `DataWarning`.

    Args:
        n_components: The discriminants that `transform` projects on. By default all: one less than
            the classes, or the number of features.
        shrinkage: The share by which the covariance is pulled towards its mean variance, or
            "auto" for Ledoit and Wolf's estimate.
        priors: The classes' probabilities. By default, their shares of the weight.
        solver: "auto" or "direct", which are the same.
        n_threads: As for `LinearRegression`.

    Example:
        >>> import fastmine as fm
        >>> model = fm.LinearDiscriminantAnalysis().fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
        >>> model.predict([[5]]).tolist(), model.transform([[5]]).tolist()
        (['b'], [[2.0]])
    """

    n_components: int | None = None
    shrinkage: float | Literal["auto"] | None = None
    priors: Any = None
    solver: Literal["auto", "direct"] = "auto"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and give it back.

        Args:
            X: Rows by features: an array, a sparse matrix, a data frame or `Transactions`.
            y: A label for each row: text, or a whole number.
            sample_weight: A number for each row, which acts as that many repeats.

        Raises:
            InputError: The data or an option is wrong.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> fm.LinearDiscriminantAnalysis().fit(X, y).means_.tolist()
            [[0.5], [4.5]]
        """
        with Pool(self.n_threads) as pool:
            design, state = self._first_features(X, pool)
            classes, codes = as_classes(y, X, design.n_rows)
            data = Dataset.of(design, codes[None], as_weights(sample_weight, X, len(codes)))
            if not np.ptp(data.targets):
                raise InputError("Only one class has any sample_weight; at least two are needed.")
            shrinkage = self._shrinkage()
            if isinstance(shrinkage, str):
                covariance = ledoit_wolf_covariance(data, len(classes))
                return self._solve(ClassMoments.of(data, len(classes)), classes, state, covariance)
            n_rows = data.design.n_rows
            if design.n_columns <= max(n_rows, ALWAYS_MOMENTS) or n_rows > MAX_SCATTER_COLUMNS:
                return self._solve(ClassMoments.of(data, len(classes)), classes, state)
            factor = WideCovariance(data, len(classes), shrinkage)
            if not shrinkage:
                warn(_IGNORED_MIX)
            return self._adopt(factor.moments, classes, factor, state._replace(rank_=factor.rank))

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, and give the model back, as `fit` on all so far would.

        Args:
            X, y, sample_weight: As for `fit`.
            classes: Every label that will occur. The first call needs it, if y lacks any.

        Raises:
            InputError: The data or an option is wrong, or the features are not those so far.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> model = fm.LinearDiscriminantAnalysis().partial_fit(X, y)
            >>> model.partial_fit([[6]], ["yes"]).means_.round(6).tolist()
            [[0.5], [5.0]]
        """
        with Pool(self.n_threads) as pool:
            design, state = self._more_features(X, pool)
            classes, codes = self._same_classes(y, X, design.n_rows, classes)
            data = Dataset.of(design, codes[None], as_weights(sample_weight, X, len(codes)))
            moments = self._with_earlier(ClassMoments.of(data, len(classes)), state)
        return self._solve(moments, classes, state)

    def moments(self, X: Any, y: Any, classes: Any, sample_weight: Any = None) -> ClassMoments:
        """All that `fit_moments` needs from these rows. Those of other rows are added with `+`.

        Args:
            X, y, sample_weight: As for `fit`.
            classes: Every label that occurs here or in the other rows.

        Raises:
            InputError: The data is wrong, or y has a label that is not in `classes`.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> fm.LinearDiscriminantAnalysis().moments(X, y, ["no", "yes"]).weights.tolist()
            [2.0, 2.0]
        """
        with Pool(self.n_threads) as pool:
            design = as_design(X, pool)
            classes, codes = as_classes(y, X, design.n_rows, classes)
            data = Dataset.of(design, codes[None], as_weights(sample_weight, X, len(codes)))
            return ClassMoments.of(data, len(classes))

    def fit_moments(
        self, moments: ClassMoments, classes: Any, feature_names: list[str] | None = None
    ) -> Self:
        """Fit to the rows that gave `moments`, and give the model back.

        Args:
            moments: What `moments` gave, or a sum of such.
            classes: Those that the moments were taken with.
            feature_names: A name for each feature, if not those that the moments have.

        Raises:
            InputError: An option is wrong, or `classes` does not suit the moments.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> model, classes = fm.LinearDiscriminantAnalysis(), ["no", "yes"]
            >>> model.fit_moments(model.moments(X, y, classes), classes).means_.tolist()
            [[0.5], [4.5]]
        """
        classes = as_classes(classes, None, len(classes))[0]
        if len(classes) != len(moments.weights):
            raise InputError("classes must be those that the moments were taken with.")
        return self._solve(moments, classes, FitState.of(feature_names or moments.names))

    def transform(self, X: Any) -> Any:
        """The rows along the first `n_components` discriminants, centred on `xbar_`.

        Args:
            X: Rows with the features of the fit, in any form that `fit` takes.

        Raises:
            NotFittedError: The model has not been fitted.
            InputError: The data is wrong, or has other features than the fit had.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> fm.LinearDiscriminantAnalysis().fit(X, y).transform([[2], [3]]).shape
            (2, 1)
        """
        self._require_fitted()
        directions = self.scalings_.T[: len(self.explained_variance_ratio_)]
        values = self._predicted(X, np.asarray, (directions, -directions @ self.xbar_)).T
        return self._as_output(values, self.get_feature_names_out(), X)

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """`fit`, then give the `transform` of the same rows.

        Args:
            X, y, sample_weight: As for `fit`.

        Raises:
            InputError: The data or an option is wrong.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> fm.LinearDiscriminantAnalysis().fit_transform(X, y).shape
            (4, 1)
        """
        return self.fit(X, y, sample_weight).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """The names of the columns that `transform` gives.

        Args:
            input_features: If given, they must be the features of the fit.

        Raises:
            NotFittedError: The model has not been fitted.
            InputError: `input_features` are others.

        Example:
            >>> import fastmine as fm
            >>> X, y = [[0], [1], [4], [5]], ["no", "no", "yes", "yes"]
            >>> fm.LinearDiscriminantAnalysis().fit(X, y).get_feature_names_out().tolist()
            ['lineardiscriminantanalysis0']
        """
        self._require_fitted()
        if input_features is not None:
            self._check_input_features(list(input_features))
        numbers = range(len(self.explained_variance_ratio_))
        return np.array([f"lineardiscriminantanalysis{number}" for number in numbers], object)

    def _check_input_features(self, given: list[Any]) -> None:
        """The messages hold phrases that scikit-learn's checks look for."""
        names, layout = self._state[:2]
        known = layout["columns"] if layout else None if names is None else names.tolist()
        if known and given != known:
            raise InputError("input_features is not equal to feature_names_in_.")
        if not known and len(given) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to {self.n_features_in_}.")

    def _shrinkage(self) -> float | str:
        one_of("solver", self.solver, ("auto", "direct"))
        if self.shrinkage is None or self.shrinkage == "auto":
            return self.shrinkage or 0.0
        return number_between("shrinkage, unless 'auto' or None,", self.shrinkage, 0, 1)

    def _priors(self, weights: Floats, classes: Any) -> Floats:
        if self.priors is not None:
            priors = as_floats(by_label(self.priors, classes, "priors"), "priors").astype(
                np.float64
            )
            if priors.shape != weights.shape or priors.min() < 0 or not 0 < priors.sum() < np.inf:
                raise InputError(f"priors must be {len(weights)} shares, not {self.priors!r}.")
            weights = priors * (weights > 0)
        return weights / weights.sum()

    def _n_components(self, most: int) -> int:
        if self.n_components is None:
            return most
        if (wanted := whole_number("n_components", self.n_components)) > most:
            raise InputError(
                f"n_components is {wanted}, but can be at most {most}: "
                "the number of features, or one less than the number of classes."
            )
        return wanted

    def _solve(
        self, moments: ClassMoments, classes: Any, state: FitState, covariance: Floats | None = None
    ) -> Self:
        rows, weight = None, moments.weights.sum()
        if covariance is None:
            if isinstance(shrinkage := self._shrinkage(), str):
                raise InputError("shrinkage='auto' needs all rows at once. Give a number.")
            covariance = shrunk(moments.scatter / weight, shrinkage)
            if moments.root is not None:
                floor = shrinkage * covariance.diagonal().mean()
                rows = RootRows(moments.root * ((1 - shrinkage) / weight) ** 0.5, floor**0.5)
        _, gaps, priors = self._about_middle(moments, classes)
        factor = _factorised(covariance, rows, moments, priors @ gaps**2, state.feature_names_in_)
        if len(factor.null) and np.abs(gaps @ factor.null.T).max() > 1e-4:
            warn(_IGNORED_MIX)
        state = state._replace(moments=moments, covariance_=covariance, rank_=factor.rank)
        return self._adopt(moments, classes, factor, state)

    def _about_middle(self, moments: ClassMoments, classes: Any) -> tuple[Floats, Floats, Floats]:
        """The mean under the priors, each class's distance from it, and the priors."""
        priors = self._priors(moments.weights, classes)
        middle = priors @ moments.offsets
        return middle, (moments.offsets - middle) * (moments.weights > 0)[:, None], priors

    def _adopt(self, moments: ClassMoments, classes: Any, factor: _Factor, state: FitState) -> Self:
        most = min(len(classes) - 1, len(moments.origin))
        n_components = self._n_components(most)
        middle, gaps, priors = self._about_middle(moments, classes)
        whitened = factor.solve(gaps, backward=False)
        self.classes_, self.priors_, self.n_iter_, self.converged_ = classes, priors, 1, True
        self.means_, self.xbar_ = moments.origin + moments.offsets, moments.origin + middle
        self._find_discriminants(factor, whitened * np.sqrt(priors)[:, None], most, n_components)
        weights = factor.solve(whitened, forward=False)
        # A class without weight gets odds that nothing can overcome, yet finite ones.
        logs = np.where(priors > 0, np.log(np.maximum(priors, 1e-300)), -1e300)
        intercepts = logs - 0.5 * (whitened**2).sum(axis=1) - weights @ self.xbar_
        if len(classes) == 2:
            weights, intercepts = weights[1:] - weights[:1], intercepts[1:] - intercepts[:1]
        self._keep(with_intercepts(weights, intercepts), state)
        return self

    def _find_discriminants(
        self, factor: _Factor, between: Floats, most: int, n_components: int
    ) -> None:
        """Solve `between @ v = value * within @ v`, given the whitened root of `between`."""
        _, lengths, directions = np.linalg.svd(between, full_matrices=False)
        found = factor.solve(directions[:most], forward=False)
        scalings, values = np.zeros((most, found.shape[1])), np.zeros(most)
        scalings[: len(found)], values[: len(found)] = found, lengths[:most] ** 2
        scalings[values <= 1e-20 * values[0]] = 0.0
        # The sign is free. The first class goes on the negative side.
        signs = np.where(scalings @ (self.means_[0] - self.xbar_) > 0, -1.0, 1.0)
        self.scalings_ = scalings.T * signs
        self.explained_variance_ratio_ = values[:n_components] / (values.sum() or 1.0)


def _factorised(
    covariance: Floats, rows: RootRows | None, moments: ClassMoments, between: Floats, names: Any
) -> PseudoInverse:
    """The pseudo-inverse of the covariance, on columns scaled alike."""
    floors = _LEAST_VARIANCE * between * (covariance.diagonal() <= 1e-28 * between)
    if floors.any():
        name = (range(len(floors)) if names is None else names)[floors.astype(bool).argmax()]
        warn(f"Column {name!r} has zero variance within the classes, so it decides alone.")
        covariance = covariance + np.diag(floors)
        rows = rows and RootRows(rows.root, np.sqrt(rows.diagonal**2 + floors))
    factor = precise_factor(covariance, moments.mean_squares / moments.weights.sum(), lambda: rows)
    return PseudoInverse(factor, scales_of(covariance.diagonal()))
