"""Every route to an exact answer, on every kind of awkward problem, against the reference.

A fit may say that it cannot show its answer to be optimal. It may never be wrong in silence.
"""

import os
from dataclasses import replace
from functools import reduce
from operator import add
from unittest.mock import patch

import numpy as np
import pytest
from scipy import sparse

import fastmine as fm
from fastmine._threads import Pool
from fastmine.linear import objective
from fastmine.linear.design.matrices import NO_FLOATS
from fastmine.linear.sharded_fit import Chunk, fit_classifier
from fastmine.linear.solvers import choice, preconditioners, proximal, screening
from tests.linear.awkward import KINDS, N_ROWS, awkward
from tests.linear.reference import Reference

SEEDS = range(int(os.environ.get("FASTMINE_TEST_SEEDS", "1")))
MODELS = {  # With the number of classes.
    "least squares": (fm.LinearRegression(), 0),
    "positive": (fm.LinearRegression(positive=True), 0),
    "ridge": (fm.Ridge(), 0),
    "weak ridge": (fm.Ridge(1e-6), 0),
    "weak lasso": (fm.Lasso(1e-6), 0),
    "net": (fm.ElasticNet(0.05), 0),
    "logistic": (fm.LogisticRegression(), 2),
    "unpenalised logistic": (fm.LogisticRegression(np.inf), 2),
    "weak L1 logistic": (fm.LogisticRegression(1e4, l1_ratio=1), 2),
    "weak softmax": (fm.LogisticRegression(1e6), 3),
    "L1 softmax": (fm.LogisticRegression(l1_ratio=1), 3),
}
# Their columns agree to 7 digits or more, and L1 softmax has no room to change them for others.
MAY_GIVE_UP = {(kind, "L1 softmax") for kind in ("float32", "timestamps", "polynomial")}


def dense(model, X, y, weights):
    return model.fit(X, y, weights)


def without_matrices(model, X, y, weights):
    """As if there were too many columns for a Gram matrix or a Hessian."""
    with (
        patch.object(choice, "MAX_SCATTER_COLUMNS", 0),
        patch.multiple(preconditioners, MAX_HESSIAN_SIDE=0, _MOST_CELLS=0),
        patch.multiple(proximal, MAX_HESSIAN_SIDE=0, _QUICK_PASS=0),
    ):
        return model.fit(sparse.csr_array(X), y, weights)


def by_samples(model, X, y, weights):
    """As if there were rows enough for a quarter of them to give the Hessian."""
    with patch.multiple(objective, _FEWEST_SAMPLED=N_ROWS, _ROWS_PER_COLUMN=0, _LEAST_SHARE=1 / 4):
        return model.fit(X, y, weights)


def widened(X):
    return np.pad(X, ((0, 0), (0, 501)))


def wide(model, X, y, weights):
    return model.fit(widened(X), y, weights)


def wide_and_sparse(model, X, y, weights):
    return model.fit(sparse.csr_array(widened(X)), y, weights)


def in_chunks(model, X, y, weights):
    chunks = []
    for rows in np.split(np.arange(N_ROWS), [2, 30]):
        if isinstance(model, fm.LogisticRegression):
            classes, codes = np.unique(y[rows], return_inverse=True)
            chunks.append(
                Chunk(X[rows], codes, NO_FLOATS if weights is None else weights[rows], classes)
            )
        else:
            model.partial_fit(X[rows], y[rows], None if weights is None else weights[rows])
    if chunks:
        fit_classifier(model, lambda task: reduce(add, [task(c, Pool(1)) for c in chunks]), None)
    return model


def strengths(model, total_weight):
    """Of the L1 and L2 penalties, beside the mean loss."""
    if isinstance(model, fm.Ridge):
        return 0, model.alpha / total_weight
    strength = 1 / (model.C * total_weight) if hasattr(model, "C") else getattr(model, "alpha", 0)
    ratio = getattr(model, "l1_ratio", 1)
    return strength * ratio, strength * (1 - ratio)


def check_routes(model, problem, y, may_give_up=False):
    X, weights = problem.X, problem.weights
    l1, l2 = strengths(model, N_ROWS if weights is None else weights.sum())
    reference = Reference(X, y, weights, l1, l2, getattr(model, "positive", False))
    routes = [dense, without_matrices, in_chunks]
    if l1 or l2 or y.dtype.kind == "f":  # Or else width changes nothing but the Hessian's size.
        routes += [wide, wide_and_sparse]
    if l2 and y.dtype.kind != "f":
        routes += [by_samples]
    fits = {route.__name__: route(replace(model), X, y, weights) for route in routes}
    coefs = {
        name: np.c_[np.atleast_2d(fit.coef_)[:, : X.shape[1]], fit.intercept_]
        for name, fit in fits.items()
        if fit.converged_ or not may_give_up
    }
    values = {name: reference.value(coef) for name, coef in coefs.items()}
    minimum = reference.minimum(coefs[min(values, key=values.get)])
    assert all(fits[name].converged_ for name in values)
    assert values == pytest.approx(dict.fromkeys(values, minimum), rel=1e-7 if l1 else 2e-10)


@pytest.mark.filterwarnings("ignore::fastmine.ConvergenceWarning")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_route_reaches_the_optimum(kind, name, seed):
    model, n_classes = MODELS[name]
    problem, y = awkward(kind, seed, n_classes)
    if name == "least squares":  # It leaves out the rounding of what it knows to be float32.
        problem = problem._replace(X=problem.X.astype(np.float64))
    if problem.is_separable and name == "unpenalised logistic":
        model = replace(model, C=1e9)
    check_routes(model, problem, y, (kind.__name__, name) in MAY_GIVE_UP)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_many_classes(l1_ratio, seed):
    problem, y = awkward(KINDS[0], seed, n_classes=8)
    model = fm.LogisticRegression(100, l1_ratio=l1_ratio)
    check_routes(model, problem._replace(X=problem.X[:, :2]), y)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("loss", ["squared", "log"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_screened_path_ends_at_the_optimum(kind, loss, seed):
    problem, y = awkward(kind, seed, 2 * (loss == "log"))
    X, weights, alphas = problem.X, problem.weights, np.geomspace(0.1, 0.01, 10)
    with patch.object(screening, "_FEWEST_ENTRIES", 0), patch.object(proximal, "_QUICK_PASS", 0):
        path = fm.regularization_path(
            widened(X), y, loss=loss, alphas=alphas, sample_weight=weights
        )
    reference = Reference(X, y, weights, alphas[-1], 0, False)
    coef = np.append(path.coefs[-1, : X.shape[1]], path.intercepts[-1])[None]
    assert path.converged.all()
    assert reference.value(coef) == pytest.approx(reference.minimum(coef), rel=1e-7)


@pytest.mark.filterwarnings("ignore::fastmine.ConvergenceWarning")
def test_a_fit_that_gives_up_is_still_better_than_its_start():
    problem, y = awkward(KINDS[0], 6, n_classes=3)  # Two weights would have to agree to 19 digits.
    assert fm.LogisticRegression(1e6).fit(problem.X, y).loss_history_.max() < np.log(3)
