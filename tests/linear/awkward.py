"""Seeded problems of the kinds that mislead solvers, small enough for `reference.py`."""

from typing import NamedTuple

import numpy as np

N_ROWS = 64


class Awkward(NamedTuple):
    X: np.ndarray
    signal: np.ndarray  # What the target follows, before its noise.
    weights: np.ndarray | None = None
    is_separable: bool = False  # Then there may be no optimum without a penalty.


def _plain(random, n_columns=3):
    X = random.normal(size=(N_ROWS, n_columns))
    return X, X @ np.resize([1.0, -0.7, 0.0], n_columns)


def sentinel(random):
    """A code for a missing value, in rows that the slope already fits."""
    X, signal = _plain(random)
    rows = np.argsort(signal)[-random.integers(1, 4) :]
    X[rows, 0], signal[rows] = random.choice([99_999, 9_999_999_999, 1e20]), 9.0
    return Awkward(X, signal)


def outlier(random):
    """The same in a row that goes against it."""
    X, signal = _plain(random)
    X[signal.argmin(), 0] = random.choice([9_999, 999_999_999])
    return Awkward(X, signal)


def timestamps(random):
    """Start and end times, in seconds or milliseconds, of which only the gap matters."""
    X, signal = _plain(random, 2)
    unit, spread = random.choice([1, 1_000]), random.choice([1e5, 3e7])
    start = np.round(unit * (1.7e9 + spread * random.random(N_ROWS)))
    gap = np.round(random.choice([60, 1_000]) * random.random(N_ROWS))
    return Awkward(np.column_stack([start, start + gap, X]), signal / 2 + gap / gap.std() - 1.7)


def totals(random):
    """A total beside its parts, exactly."""
    X, signal = _plain(random, 4)
    X = np.round(64 * X) * 2.0 ** random.integers(-6, 14)
    return Awkward(np.column_stack([X[:, :3].sum(axis=1), X]), signal)


def float32(random):
    """Large parts and their rounded total, beside small columns."""
    X, signal = _plain(random)
    parts = (1e9 * (1 + random.random((N_ROWS, 2)))).astype(np.float32)
    return Awkward(np.column_stack([parts, parts.sum(axis=1), X]).astype(np.float32), signal)


def rare_ids(random):
    """Full sets of indicators, some of which have one row or repeat another."""
    X, signal = _plain(random, 1)
    ids = np.eye(6)[np.minimum(random.geometric(0.5, N_ROWS), 6) - 1]
    twins = np.arange(N_ROWS)[:, None] == [3, 3]
    return Awkward(np.column_stack([X, ids, twins]), signal + ids[:, 0] - 0.5, is_separable=True)


def near_separation(random):
    X, signal = _plain(random)
    return Awkward(X, 30 * signal, is_separable=True)


def scales(random):
    X, signal = _plain(random, 5)
    return Awkward((X + random.normal(0, 30, 5)) * 10.0 ** random.uniform(-6, 8, 5), signal)


def polynomial(random):
    x = random.uniform(1, 20, N_ROWS)
    return Awkward(x[:, None] ** np.arange(1, 6), np.sin(x / 3))


def extreme_weights(random):
    return Awkward(*_plain(random), 10.0 ** random.uniform(-8, 6, N_ROWS), is_separable=True)


KINDS = [
    sentinel,
    outlier,
    timestamps,
    totals,
    float32,
    rare_ids,
    near_separation,
    scales,
    polynomial,
    extreme_weights,
]


def awkward(kind, seed, n_classes=0):
    """The problem and its targets, which are classes of equal size if there are any."""
    random = np.random.default_rng([seed, KINDS.index(kind)])
    problem = kind(random)
    y = problem.signal + random.logistic(size=N_ROWS)
    return problem, y.argsort().argsort() * n_classes // N_ROWS if n_classes else y
