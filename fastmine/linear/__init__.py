"""Linear models: least squares, ridge, lasso, logistic regression and discriminant analysis."""

from typing import Any, get_args

from fastmine._files import PathOrFile
from fastmine.linear.discriminant import LinearDiscriminantAnalysis
from fastmine.linear.logistic import LogisticRegression
from fastmine.linear.path import regularization_path as regularization_path
from fastmine.linear.regression import ElasticNet, Lasso, LinearRegression, Ridge
from fastmine.linear.selection.logistic import LogisticRegressionCV
from fastmine.linear.selection.regression import ElasticNetCV, LassoCV, RidgeCV
from fastmine.linear.storage import read_model

Model = (
    LinearRegression
    | Ridge
    | Lasso
    | ElasticNet
    | LogisticRegression
    | LinearDiscriminantAnalysis
    | RidgeCV
    | LassoCV
    | ElasticNetCV
    | LogisticRegressionCV
)


def load_model(path: PathOrFile, *, filesystem: Any = None) -> Any:
    """The fitted model that `save` wrote to `path`. Opening it runs no code.

    `path` may be a URI or a binary file object, or belong to a PyArrow or fsspec `filesystem`.
    Only the file knows the model's class, so tell a type checker: `model: fm.Ridge = ...`.

    Raises:
        InputError: The file is missing, damaged, no model, or from a later release.

    Example:
        >>> import fastmine as fm
        >>> fm.Ridge(alpha=2).fit([[0], [1], [2]], [1, 3, 5]).save("ridge.model")
        >>> fm.load_model("ridge.model")
        Ridge(alpha=2)
    """
    return read_model(path, filesystem, {kind.__name__: kind for kind in get_args(Model)})
