"""The named problems. Public data sets are read from the folder `FASTMINE_DATA`."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from scipy.special import logsumexp
from sklearn import datasets, preprocessing

import fastmine as fm
from fastmine._threads import Pool
from fastmine.linear.design.conversion import as_design

ESTIMATORS = {
    "least-squares": fm.LinearRegression,
    "ridge": fm.Ridge,
    "lasso": fm.Lasso,
    "logistic": fm.LogisticRegression,
    "logistic-l1": partial(fm.LogisticRegression, l1_ratio=1.0),
    "softmax": fm.LogisticRegression,
    "lda": fm.LinearDiscriminantAnalysis,
}


@dataclass(frozen=True)
class Data:
    X: Any
    quantity: Any = None
    two_classes: Any = None
    classes: Any = None


@dataclass(frozen=True)
class Problem:
    data_name: str
    task: str
    options: dict[str, float] = field(default_factory=dict)
    slow_peers: tuple[str, ...] = ()  # Left out, having proved several times slower than the best.
    is_awkward: bool = False

    @property
    def name(self) -> str:
        name = f"{self.data_name}/{self.task}"
        name += f"/C={self.options['C']:g}" if self.is_awkward and self.options else ""
        return f"awkward/{name}" if self.is_awkward else name

    def load(self) -> tuple[Any, Any]:
        data = load_data(self.data_name)
        if self.task in ("softmax", "lda"):
            return data.X, data.classes
        return data.X, data.two_classes if "logistic" in self.task else data.quantity

    def objective(self, model: Any, X: Any, y: Any) -> float:
        """Worked out from the coefficients alone, in float64."""
        X = X if sparse.issparse(X) else np.asarray(X, np.float64)
        coef = np.atleast_2d(model.coef_).astype(np.float64)
        scores = X @ coef.T + np.ravel(model.intercept_)
        if self.task in ("least-squares", "ridge", "lasso"):
            alpha, loss = self.options.get("alpha", 1.0), ((scores[:, 0] - y) ** 2).mean() / 2
            penalty = {"ridge": (coef**2).sum() / (2 * len(y)), "lasso": np.abs(coef).sum()}
            return loss + alpha * penalty.get(self.task, 0.0)
        scores = np.hstack([0 * scores, scores]) if len(coef) == 1 else scores
        loss = (logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]).mean()
        penalty = np.abs(coef).sum() if self.task == "logistic-l1" else (coef**2).sum() / 2
        return loss if self.task == "lda" else loss + penalty / (self.options.get("C", 1) * len(y))


def _with_targets(X: Any, n_used: int, random: np.random.Generator) -> Data:
    weights = np.zeros((X.shape[1], 5))
    weights[:n_used] = random.normal(size=(n_used, 5))
    scores = X @ weights
    scores = 1.5 * (scores - scores.mean(axis=0)) / scores.std(axis=0)
    noisy = scores + random.gumbel(size=scores.shape)
    quantity = 3 + scores[:, 0] + random.normal(size=len(scores))
    return Data(X, quantity, noisy[:, :2].argmax(axis=1), noisy.argmax(axis=1))


def dense(n: int, p: int, form: Callable[[Any], Any] = np.asarray, *, raw: bool = True) -> Data:
    """Raw columns are correlated, off centre and of several scales. Others are standard normal."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n, p))
    if raw:
        X += random.standard_normal((n, 3)) @ random.normal(0, 0.5, (3, p))
        X += random.normal(size=p)
        X *= np.exp(random.normal(0, 0.5, p))
    data = _with_targets(X, min(p, 30), random)
    return Data(form(X), data.quantity, data.two_classes, data.classes)


def words(n: int, p: int, per_row: int) -> Data:
    """Rows of unit length whose columns follow Zipf's law, as in text."""
    random = np.random.default_rng(0)
    columns = (p ** random.random(n * per_row)).astype(np.int32) - 1
    rows = np.repeat(np.arange(n, dtype=np.int32), per_row)
    X = sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape=(n, p))
    X.data = random.uniform(0.5, 1.5, X.nnz) / per_row**0.5
    return _with_targets(X, 500, random)


def _one_hot(codes: Any) -> Any:
    codes = np.unique(codes, return_inverse=True)[1].astype(np.int32)
    return sparse.csr_matrix((np.ones(len(codes)), (np.arange(len(codes), dtype=np.int32), codes)))


def fixed_effects(n: int, sizes: tuple[int, ...], *, is_even: bool = False) -> Data:
    """Full sets of indicators, whose levels follow Zipf's law, or are equally common."""
    random = np.random.default_rng(0)
    levels = [size * random.random(n) if is_even else size ** random.random(n) for size in sizes]
    X = sparse.hstack([_one_hot(each.astype(int)) for each in levels], "csr")
    return _with_targets(X, X.shape[1], random)


def with_total(n: int, p: int) -> Data:
    """The last column is the sum of three large ones."""
    data = dense(n, p)
    data.X[:, :3] *= 1e3
    data.X[:, -1] = data.X[:, :3].sum(axis=1)
    return data


def _retail() -> Data:
    """Whether a basket holds the second most frequent item, from its other items."""
    baskets = fm.read_transactions(_public("../fimi/retail.dat.gz"))
    X = as_design(baskets, Pool(1)).source.tocsc()
    order = np.argsort(-np.diff(X.indptr), kind="stable")
    return _labelled(X[:, np.sort(np.delete(order, 1))].tocsr(), X[:, order[1]].toarray().ravel())


def _pixels() -> Data:
    data = _table("mnist_5k.csv.gz", -1)
    return replace(data, X=(data.X / 255).astype(np.float32))


def _digits() -> Data:
    X, y = datasets.load_digits(return_X_y=True)
    return _labelled(preprocessing.scale(X), y)


def _public(name: str) -> Path:
    return Path(os.environ["FASTMINE_DATA"], "regression", name)


def _labelled(X: Any, labels: Any) -> Data:
    codes = np.unique(labels, return_inverse=True)[1]
    X = X if sparse.issparse(X) else np.ascontiguousarray(X, np.float64)
    return Data(X, codes.astype(float), codes % 2, codes)


def _table(name: str, label: int, sep: str = ",") -> Data:
    frame = pd.read_csv(_public(name), header=None, sep=sep)
    return _labelled(frame.drop(columns=frame.columns[label]), frame.iloc[:, label])


def _libsvm(name: str) -> Data:
    X, labels = datasets.load_svmlight_file(_public(name))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return _labelled(X, labels)


def _california() -> Data:
    frame = pd.read_csv(_public("california_housing.csv")).dropna().select_dtypes("number")
    value = frame.pop("median_house_value").to_numpy() / 1e5
    return Data(np.ascontiguousarray(frame), value)


_GENERATED = {
    "tall": partial(dense, 500_000, 50),
    "tall-standard": partial(dense, 500_000, 50, raw=False),
    "tall-float32": partial(dense, 500_000, 50, np.float32),
    "tall-fortran": partial(dense, 500_000, 50, np.asfortranarray),
    "tall-pandas": partial(dense, 500_000, 50, pd.DataFrame),
    "tall-polars": partial(dense, 500_000, 50, pl.DataFrame),
    "narrow": partial(dense, 2_000_000, 3),
    "medium": partial(dense, 10_000, 20),
    "broad": partial(dense, 20_000, 600),
    "wide": partial(dense, 500, 10_000),
    "words": partial(words, 50_000, 50_000, 40),
    "effects": partial(fixed_effects, 150_000, (60_000, 3_000, 400, 50)),
    "levels": partial(fixed_effects, 50_000, (2_000, 900, 50), is_even=True),
    "total": partial(with_total, 150_000, 80),
    "digits": _digits,
    "cancer": lambda: _labelled(*datasets.load_breast_cancer(return_X_y=True)),
    "iris": lambda: _labelled(*datasets.load_iris(return_X_y=True)),
    "diabetes": lambda: Data(*datasets.load_diabetes(return_X_y=True)),
}
_PUBLIC = {
    "german": partial(_table, "german.data-numeric", -1, r"\s+"),
    "letter": partial(_table, "letter-recognition.data", 0),
    "mnist": partial(_table, "mnist_5k.csv.gz", -1),
    "retail": _retail,
    "pixels": _pixels,
    "california": _california,
    "a9a": partial(_libsvm, "a9a.svm.gz"),
    "sofia": partial(_libsvm, "sofia_text.svm.gz"),
}


@lru_cache(1)
def load_data(name: str) -> Data:
    return (_GENERATED | _PUBLIC)[name]()


_FIRST_ORDER = ("lbfgs", "intelex", "newton-cg")
_ALL = [
    Problem("tall", "least-squares"),
    Problem("tall", "ridge"),
    Problem("tall", "lasso", {"alpha": 0.01}),
    Problem("tall", "lda"),
    Problem("tall", "logistic", slow_peers=("liblinear", "lbfgs")),
    Problem("tall", "logistic-l1", {"C": 0.001}, ("liblinear",)),
    Problem("tall", "softmax", slow_peers=("lbfgs", "newton-cg")),
    Problem("tall-standard", "logistic", slow_peers=("liblinear",)),
    *(
        Problem(f"tall-{form}", task, slow_peers=("liblinear", "newton-cg", "lbfgs"))
        for form in ("float32", "fortran", "pandas", "polars")
        for task in ("ridge", "logistic")
    ),
    Problem("narrow", "least-squares"),
    Problem("narrow", "logistic", slow_peers=("liblinear",)),
    Problem("medium", "ridge"),
    Problem("medium", "logistic"),
    Problem("broad", "least-squares"),
    Problem("broad", "lasso", {"alpha": 0.01}),
    Problem("broad", "logistic", slow_peers=("liblinear",)),
    Problem("wide", "ridge"),
    Problem("wide", "lasso", {"alpha": 0.1}),
    Problem("wide", "logistic", {"C": 0.01}),
    Problem("words", "ridge"),
    Problem("words", "lasso", {"alpha": 3e-5}, ("celer",)),
    Problem("words", "logistic"),
    Problem("words", "logistic-l1"),
    Problem("diabetes", "least-squares"),
    Problem("diabetes", "lasso", {"alpha": 0.1}),
    Problem("iris", "softmax"),
    Problem("iris", "lda"),
    Problem("german", "logistic"),
    Problem("california", "least-squares"),
    Problem("letter", "softmax", slow_peers=_FIRST_ORDER),
    Problem("letter", "lda"),
    Problem("mnist", "ridge"),
    Problem("mnist", "lda"),
    Problem("mnist", "softmax", {"C": 1e-5}, ("lbfgs", "intelex")),
    Problem("a9a", "least-squares"),
    Problem("a9a", "logistic"),
    Problem("a9a", "logistic-l1", {"C": 0.1}),
    Problem("sofia", "ridge"),
    Problem("sofia", "lasso", {"alpha": 0.002}),
    Problem("sofia", "logistic"),
    Problem("sofia", "logistic-l1"),
]
_ALL += [
    Problem("retail", "logistic-l1", {"C": 1}, ("skglm",), is_awkward=True),
    Problem("retail", "logistic-l1", {"C": 10}, ("skglm",), is_awkward=True),
    Problem("retail", "logistic", {"C": 10}, ("lbfgs", "intelex", "liblinear"), is_awkward=True),
    Problem("retail", "ridge", is_awkward=True),
    Problem("effects", "least-squares", is_awkward=True),
    Problem("effects", "ridge", is_awkward=True),
    Problem("levels", "least-squares", is_awkward=True),
    Problem("total", "ridge", is_awkward=True),
    Problem("pixels", "softmax", slow_peers=("lbfgs",), is_awkward=True),
    Problem("digits", "softmax", slow_peers=("newton-cholesky",), is_awkward=True),
    Problem("cancer", "logistic", {"C": 100}, ("lbfgs", "intelex"), is_awkward=True),
]
PROBLEMS = [one for one in _ALL if one.data_name in _GENERATED or "FASTMINE_DATA" in os.environ]
