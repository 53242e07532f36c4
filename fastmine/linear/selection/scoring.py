"""Scores of many coefficients on held-out rows, where higher is better.

The usual ones are worked out here, for a whole path at once. scikit-learn has the others.
"""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastmine.errors import InputError
from fastmine.linear import prediction
from fastmine.linear.dataset import Dataset
from fastmine.linear.design.matrices import Floats, Indices
from fastmine.linear.design.products import scores
from fastmine.linear.estimator import r_squared
from fastmine.linear.moments import Moments
from fastmine.linear.objective import inner
from fastmine.linear.selection.folds import Sample
from fastmine.linear.validation import Ranking

_MOST_SCORES = 1 << 22

# From each target's mean squared error, and its variance.
OF_SQUARES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "neg_mean_squared_error": lambda squares, variances: -squares,
    "neg_root_mean_squared_error": lambda squares, variances: -np.sqrt(squares),
    "r2": r_squared,
}


def _accuracy(values: Floats, codes: Indices, shares: Floats) -> float:
    return float(shares[prediction.likeliest(values) == codes].sum())


def _neg_log_loss(values: Floats, codes: Indices, shares: Floats) -> float:
    return inner(prediction.log_probabilities(values)[codes, np.arange(len(codes))], shares)


def _roc_auc(values: Floats, codes: Indices, shares: Floats) -> float:
    if len(values) > 1 or not np.ptp(codes):
        raise InputError("scoring='roc_auc' needs two classes, with rows of both in every fold.")
    ranking = Ranking(len(codes))
    ranking.add(values[0], shares * codes, shares * (1 - codes))
    return ranking.area()


OF_CLASSES = {"accuracy": _accuracy, "neg_log_loss": _neg_log_loss, "roc_auc": _roc_auc}


def _predictions(data: Dataset, coefs: list[Floats]) -> Iterator[Floats]:
    """The scores that each of `coefs` gives, several to a pass."""
    count = _MOST_SCORES // (len(coefs[0]) * max(data.design.shape[:2])) + 1
    for start in range(0, len(coefs), count):
        values = scores(data.design, np.vstack(coefs[start : start + count]))
        yield from values.reshape(-1, len(coefs[0]), data.design.n_rows)


def of_classes(name: str, coefs: list[Floats], held: Dataset) -> Floats:
    rows = held.targets[0].astype(np.intp), held.shares()
    return np.array([OF_CLASSES[name](values, *rows) for values in _predictions(held, coefs)])


def of_rows(name: str, coefs: list[Floats], held: Dataset) -> Floats:
    """For a regression."""
    shares = held.shares()
    squares = [mean_squares(values - held.targets, shares) for values in _predictions(held, coefs)]
    return OF_SQUARES[name](np.array(squares), target_variances(held)).mean(axis=1)


def of_moments(name: str, coefs: list[Floats], held: Moments) -> Floats:
    """The same without a pass."""
    size, coef, root = held.n_features, np.array(coefs), held.rows(centred=True)
    errors = (coef[..., :-1].reshape(-1, size) @ root[:, :size].T).reshape(*coef.shape[:2], -1)
    biases = coef[..., :-1] @ held.mean[:size] + coef[..., -1] - held.mean[size:]
    squares = ((errors - root[:, size:].T) ** 2).sum(axis=2) / held.weight + biases**2
    return OF_SQUARES[name](squares, held.scatter.diagonal()[size:] / held.weight).mean(axis=1)


def mean_squares(errors: Floats, shares: Floats) -> Floats:
    return np.einsum("...i,...i,i->...", errors, errors, shares)


def target_variances(data: Dataset) -> Floats:
    return mean_squares(data.targets - data.intercept_only(True)[:, -1:], data.shares())


def scorer_on(scoring: Any, sample: Sample, rows: Any) -> Callable[[Any], float]:
    """One of scikit-learn's scorers, or a function like them, as a function of the model alone."""
    if not find_spec("sklearn"):
        raise InputError(f"scoring={scoring!r} needs scikit-learn.")
    from sklearn.metrics import get_scorer, get_scorer_names
    from sklearn.utils import _safe_indexing

    if not callable(scoring) and scoring not in get_scorer_names():
        raise InputError(f"scoring must be a scorer or its name, such as 'r2', not {scoring!r}.")
    scorer, held = get_scorer(scoring), (_safe_indexing(sample.X, rows), sample.y[rows])
    weights = {"sample_weight": sample.weights[rows]} if len(sample.weights) else {}
    return lambda model: float(scorer(model, *held, **weights))
