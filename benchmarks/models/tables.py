"""The measurements, each with its answers checked."""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import click
import numpy as np
from sklearn import linear_model
from sklearn.linear_model import SGDClassifier, SGDRegressor

import fastmine as fm
from benchmarks.models import pure_python
from benchmarks.models.peers import peer_fits
from benchmarks.models.problems import ESTIMATORS, Problem, dense, load_data
from benchmarks.table import Table
from benchmarks.timing import Timing, take_turns

_NO_WORSE = 1e-6
_FINISHED = 1e-2  # A peer that ends farther than this from the optimum has not solved the problem.
_SETTLE_SECONDS = 0.12  # The last contender's BLAS threads spin for about this long.


def _burst(fit: Callable[[], Any]) -> Timing:
    """The best of as many runs as fit in a moment."""
    time.sleep(_SETTLE_SECONDS)
    runs: list[Timing] = []
    while sum(run.seconds for run in runs) < 0.08:
        start = time.perf_counter()
        model = fit()
        runs.append(Timing(time.perf_counter() - start, model))
    return min(runs, key=lambda run: run.seconds)


def race(fits: dict[str, Callable[[], Any]], rounds: int) -> dict[str, Timing]:
    for name in fits.keys() & {"fastmine", "skglm"}:  # These compile.
        fits[name]()
    trials = {name: partial(_burst, fit) for name, fit in fits.items()}
    return take_turns(trials, rounds=rounds, budget=1.0)


def _require_no_worse(name: str, ours: float, theirs: float, slack: float = _NO_WORSE) -> None:
    if not ours <= theirs * (1 + slack):
        raise click.ClickException(f"{name}: our objective is {ours!r}, and a peer's {theirs!r}.")


def peers(problems: list[Problem], rounds: int) -> Table:
    """Each fit against the fastest peer."""
    table = Table("Milliseconds to fit. The gap is how far the peer's objective is above ours.")
    for problem in problems:
        X, y = problem.load()
        ours = partial(ESTIMATORS[problem.task](**problem.options).fit, X, y)
        timings = race({"fastmine": ours} | peer_fits(problem, X, y), rounds)
        values = {name: problem.objective(run.answer, X, y) for name, run in timings.items()}
        seconds, value = timings.pop("fastmine").seconds, values.pop("fastmine")
        # LDA minimises no loss: its log loss only shows that the models agree.
        slack = _FINISHED if problem.task == "lda" else _NO_WORSE
        _require_no_worse(problem.name, value, min(values.values()), slack)
        limit = max(value * (1 + _FINISHED), min(values.values()))
        best = min((n for n in values if values[n] <= limit), key=lambda n: timings[n].seconds)
        table.rows.append(
            {
                "problem": problem.name,
                "shape": "{:,} x {:,}".format(*X.shape),
                "fastmine": 1e3 * seconds,
                "fastest peer": best,
                "its time": 1e3 * timings[best].seconds,
                "gap": f"{values[best] / value - 1:.0e}",
                "ratio": timings[best].seconds / seconds,
            }
        )
    return table


_SEARCHES = [
    *(
        (name, data, options)
        for data in ("diabetes", "medium", "broad")
        for name, options in (("RidgeCV", {}), ("RidgeCV", {"cv": 5}), ("LassoCV", {}))
    ),
    ("ElasticNetCV", "medium", {}),
    ("ElasticNetCV", "broad", {}),
    *(("LogisticRegressionCV", data, {}) for data in ("iris", "cancer", "medium", "digits")),
]


def cv(_problems: list[Problem], rounds: int) -> Table:
    """Each cross-validated model against scikit-learn's, with the same defaults."""
    table = Table("Milliseconds to choose a penalty and fit it, and the best mean score of each")
    for name, data_name, options in _SEARCHES:
        data = load_data(data_name)
        y = data.classes if "Logistic" in name else data.quantity
        models = {"fastmine": getattr(fm, name), "peer": getattr(linear_model, name)}
        fits = {key: partial(kind(**options).fit, data.X, y) for key, kind in models.items()}
        ours, theirs = race(fits, rounds).values()
        score, peer_score = ours.answer.best_score_, _best_score(theirs.answer)
        _require_no_worse(name, -score, -peer_score + _FINISHED * abs(peer_score), 0)
        row = {"model": repr(ours.answer), "data": data_name, "fastmine": 1e3 * ours.seconds}
        row |= {"scikit-learn": 1e3 * theirs.seconds, "scores": f"{score:.5g}, {peer_score:.5g}"}
        table.rows.append(row | {"ratio": theirs.seconds / ours.seconds})
    return table


def _best_score(peer: Any) -> float:
    if hasattr(peer, "mse_path_"):
        return -peer.mse_path_.mean(axis=-1).min()
    if hasattr(peer, "scores_"):
        return next(iter(peer.scores_.values())).mean(axis=0).max()
    return peer.best_score_


def sgd(_problems: list[Problem], rounds: int) -> Table:
    """Five epochs of SGD against scikit-learn's, and the fewest that reach its objective."""
    title = "Milliseconds for 5 epochs of SGD, the gap as above, and the epochs that close it"
    table, epochs = (
        Table(title, ratios=("ratio", "their ratio")),
        {"max_iter": 5, "random_state": 0},
    )
    for problem in (
        Problem("tall-standard", "least-squares"),
        Problem("tall-standard", "logistic"),
        Problem("words", "logistic"),
    ):
        X, y = problem.load()
        ours = ESTIMATORS[problem.task](solver="sgd", tol=0, **epochs)
        theirs = SGDRegressor(penalty=None, tol=None, **epochs)
        if problem.task == "logistic":
            theirs = SGDClassifier(loss="log_loss", alpha=1 / len(y), tol=None, **epochs)
        fits = {"fastmine": partial(ours.fit, X, y), "peer": partial(theirs.fit, X, y)}
        (fast, ours), (slow, theirs) = (vars(run).values() for run in race(fits, rounds).values())
        value, peer_value = problem.objective(ours, X, y), problem.objective(theirs, X, y)
        _require_no_worse(problem.name, value, peer_value, _FINISHED)  # Neither has converged.
        row = {"problem": problem.name, "fastmine": 1e3 * fast, "scikit-learn": 1e3 * slow}
        row |= {"gap": f"{peer_value / value - 1:.0e}", "ratio": slow / fast}
        for n_epochs in range(1, 6):
            run = _burst(partial(ours.set_params(max_iter=n_epochs).fit, X, y))
            if problem.objective(run.answer, X, y) <= peer_value:
                row |= {"epochs": n_epochs, "their ratio": slow / run.seconds}
                break
        table.rows.append(row)
    return table


def python(_problems: list[Problem], rounds: int) -> Table:
    """Each descent against its pure-Python version."""
    table = Table("Milliseconds for 3 epochs of logistic regression on 30,000 x 50")
    data, problem = dense(30_000, 50, raw=False), Problem("", "logistic", {"C": np.inf})
    X, y = data.X, data.two_classes
    lists = X.tolist(), y.astype(float).tolist(), pure_python.logistic_slope
    for solver, rate, size in [
        ("gd", 1, len(y)),
        ("sgd", 5e-4, 1),
        ("minibatch", 0.02, 32),
        ("adam", 2e-3, 32),
    ]:
        ours = fm.LogisticRegression(np.inf, solver=solver, learning_rate=rate, max_iter=3, tol=0)
        loop = pure_python.adam if solver == "adam" else pure_python.descend
        fits = {"fastmine": partial(ours.fit, X, y), "python": partial(loop, *lists, rate, size, 3)}
        (fast, _), (slow, coef) = (vars(run).values() for run in race(fits, rounds).values())
        theirs = SimpleNamespace(coef_=coef[:-1], intercept_=coef[-1])
        # The two visit the rows in different random orders.
        _require_no_worse(solver, *(problem.objective(fit, X, y) for fit in (ours, theirs)), 1e-2)
        row = {"solver": solver, "fastmine": 1e3 * fast, "python": 1e3 * slow}
        table.rows.append(row | {"ratio": slow / fast})
    return table


def bound(_problems: list[Problem], rounds: int) -> Table:
    """Whole fits on hundreds of columns against BLAS's time for the Gram matrix alone."""
    table = Table("Milliseconds for a ridge fit, and for X.T @ X (or X @ X.T) alone")
    for name in ("broad", "wide"):
        data = load_data(name)
        X = data.X if name == "broad" else data.X.T
        fits = {"fastmine": partial(fm.Ridge().fit, data.X, data.quantity)}
        ours, blas = race(fits | {"blas": partial(np.matmul, X.T, X)}, rounds).values()
        row = {"problem": name, "fastmine": 1e3 * ours.seconds, "BLAS": 1e3 * blas.seconds}
        table.rows.append(row | {"ratio": blas.seconds / ours.seconds})
    return table


def memory(problems: list[Problem], _rounds: int) -> Table:
    """The most memory that a tall fit takes beyond its input."""
    table = Table("Extra memory at the peak", ratios=())
    for problem in (one for one in problems if one.data_name.startswith("tall")):
        X, y = problem.load()
        model = ESTIMATORS[problem.task](**problem.options).fit(X, y)
        tracemalloc.start()
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        share = 100 * peak / np.asarray(X).nbytes
        table.rows.append({"problem": problem.name, "MB": peak / 1e6, "% of X": share})
    return table
