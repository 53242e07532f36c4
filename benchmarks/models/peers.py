"""Each peer's solvers, set to the same objective, at their own default tolerance."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.models.problems import Problem

LIBRARIES = ("scikit-learn", "scikit-learn-intelex", "glum", "skglm", "celer")
_PATIENT = 10_000  # Iterations: enough for a peer to stop on its own tolerance.
_MOST_HESSIAN_COLUMNS = 1_000


class Peer(NamedTuple):
    estimator: str
    options: dict[str, Any]
    by_column: bool = False  # It works a column at a time, so is given its data that way.


def peer_fits(problem: Problem, X: Any, y: Any) -> dict[str, Callable[[], Any]]:
    """A call that fits, for each installed peer that suits the problem."""
    fits = {}
    for name, peer in _peers(problem, X).items():
        module, _, estimator = peer.estimator.rpartition(".")
        if name not in problem.slow_peers and find_spec(module.partition(".")[0]):
            model = getattr(import_module(module), estimator)(**peer.options)
            fits[name] = partial(model.fit, _by_column(X) if peer.by_column else X, y)
    return fits


def _by_column(X: Any) -> Any:
    return X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)


def _peers(problem: Problem, X: Any) -> dict[str, Peer]:
    options, is_sparse = problem.options, sparse.issparse(X)
    is_tall = X.shape[1] <= min(X.shape[0], _MOST_HESSIAN_COLUMNS)
    if problem.task == "lda":
        estimator = "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"
        return {solver: Peer(estimator, {"solver": solver}) for solver in ("svd", "lsqr")}
    if problem.task == "lasso":
        peers = {
            "sklearn": Peer("sklearn.linear_model.Lasso", options | {"max_iter": _PATIENT}, True),
            "skglm": Peer("skglm.Lasso", options, True),
            "celer": Peer("celer.Lasso", options, True),
        }
        if is_tall and not is_sparse:
            gram = options | {"max_iter": _PATIENT, "precompute": True}
            peers["precompute"] = Peer("sklearn.linear_model.Lasso", gram, True)
        return peers
    if problem.task in ("least-squares", "ridge"):
        name = "Ridge" if problem.task == "ridge" else "LinearRegression"
        peers = {"sklearn": Peer(f"sklearn.linear_model.{name}", options)}
        if is_sparse and name == "Ridge":
            peers["lsqr"] = Peer("sklearn.linear_model.Ridge", options | {"solver": "lsqr"})
        if is_tall and not is_sparse:
            peers["intelex"] = Peer(f"sklearnex.linear_model.{name}", options)
        return peers
    return _logistic_peers(problem, X, is_tall)


def _logistic_peers(problem: Problem, X: Any, is_tall: bool) -> dict[str, Peer]:
    options, is_l1 = problem.options | {"max_iter": _PATIENT}, problem.task == "logistic-l1"
    alpha = 1 / (options.get("C", 1.0) * X.shape[0])
    n_outputs = 10 if problem.task == "softmax" else 1
    solvers = [] if is_l1 else ["lbfgs", "newton-cg"]
    solvers += ["newton-cholesky"] * (is_tall and not is_l1 and n_outputs * X.shape[1] <= 2_000)
    solvers += ["liblinear"] * (n_outputs == 1)
    options |= {"l1_ratio": float(is_l1)}
    peers = {
        solver: Peer("sklearn.linear_model.LogisticRegression", options | {"solver": solver})
        for solver in solvers
    }
    if is_l1:
        peers["skglm"] = Peer("skglm.SparseLogisticRegression", {"alpha": alpha}, True)
    else:
        peers["intelex"] = Peer("sklearnex.linear_model.LogisticRegression", options)
    if is_tall and n_outputs == 1:
        glum = {"family": "binomial", "alpha": alpha, "l1_ratio": float(is_l1)}
        peers["glum"] = Peer("glum.GeneralizedLinearRegressor", glum, True)
    return peers
