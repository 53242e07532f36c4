"""Seeded problems, and the objectives written out in plain NumPy."""

import numpy as np
from scipy.special import logsumexp


def regression(n=200, p=11, seed=0, density=0.6):
    random = np.random.default_rng(seed)
    X = random.normal(0.5, 1, (n, p)) * (random.random((n, p)) < density)
    weights = random.normal(size=p) * (np.arange(p) < 8)
    return X, X @ weights + 3 + random.normal(size=n)


def classification(n=300, p=11, n_classes=2, seed=0, density=0.6):
    random = np.random.default_rng(seed)
    X = regression(n, p, seed, density)[0]
    scores = X[:, :8] @ random.normal(size=(min(p, 8), n_classes)) * 0.6
    return X, (scores - scores.mean(axis=0) + random.gumbel(size=scores.shape)).argmax(axis=1)


def penalty(coef, l1_ratio):
    return l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * (coef**2).sum() / 2


def net_objective(model, X, y, alpha, l1_ratio):
    errors = X @ model.coef_ + model.intercept_ - y
    return (errors**2).mean() / 2 + alpha * penalty(model.coef_, l1_ratio)


def logistic_objective(model, X, y, C, l1_ratio=0.0):
    scores = X @ model.coef_.T + model.intercept_
    scores = np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores
    losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    return losses.mean() + penalty(model.coef_, l1_ratio) / (C * len(y))


def assert_same_fit(model, other, tolerance=1e-9):
    np.testing.assert_allclose(model.coef_, other.coef_, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(model.intercept_, other.intercept_, rtol=tolerance, atol=tolerance)
