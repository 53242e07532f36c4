"""Scores on rows that a fit has not seen."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmine.linear.design.targets import encode_labels

_FEWEST_HELD_OUT = 2


def holdout_score(
    model: Any, X: Any, y: NDArray[Any], weights: NDArray[Any] | None, share: float, seed: int
) -> tuple[float, int] | None:
    """A fresh fit's score on a random share of the rows, and their number. None if too few.

    A classifier has that share of each class held out, and keeps a row of each to train on.
    """
    random, is_held = np.random.default_rng(seed), np.zeros(len(y), bool)
    codes = encode_labels(y)[1] if hasattr(model, "classes_") else np.zeros(len(y), np.intp)
    for rows in np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1]):
        count = min(round(share * len(rows)), len(rows) - 1)
        is_held[random.choice(rows, count, replace=False)] = True
    if is_held.sum() < _FEWEST_HELD_OUT:
        return None

    def taken(rows: NDArray[np.bool_]) -> tuple[Any, ...]:
        return X[rows], y[rows], None if weights is None else weights[rows]

    with warnings.catch_warnings(action="ignore"):  # The fit to all rows has said the same.
        trial = replace(model).fit(*taken(~is_held))
    return trial.score(*taken(is_held)), int(is_held.sum())
