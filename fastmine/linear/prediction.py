"""From rows to predictions, a block at a time so that scores never leave the cache."""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmine._kernels.linear.scoring import add_dense_scores, find_highest, sparse_scores
from fastmine._threads import Pool, even_spans
from fastmine.linear.design.conversion import as_design, damaged_error
from fastmine.linear.design.costs import CYCLES_PER_THREAD
from fastmine.linear.design.matrices import DenseDesign, Floats, SparseDesign, round_up

# Takes scores, as outputs by rows, and may overwrite them. Its result's last axis is the rows too.
Link: TypeAlias = Callable[[Floats], NDArray[Any]]
Scorer: TypeAlias = Callable[[int, int], Floats]  # The scores of a run of rows, less intercepts.

_BLOCK_SCORES, _BLOCK_CYCLES = 1 << 16, 50_000_000
# Cycles, as in `design.costs`: to read an entry, and for each output; then to finish a score.
_DENSE_ENTRY, _SPARSE_ENTRY, _SCORE = (0.3, 0.05), (2, 0.5), 4
_LARGEST_EXPONENT = 709.0


def predict(X: Any, weights: Floats, intercepts: Any, link: Link, pool: Pool) -> NDArray[Any]:
    """`link` of the scores of X: a design, or a CSR or CSC matrix, as wide as the weights."""
    design = X if isinstance(X, DenseDesign | SparseDesign) else None
    X = X.source if isinstance(X, SparseDesign) else X
    is_dense, n_outputs = isinstance(X, DenseDesign), len(weights)
    n_rows, n_entries = (X.n_rows, X.n_entries) if is_dense else (X.shape[0], len(X.data))
    read, multiply = _DENSE_ENTRY if is_dense else _SPARSE_ENTRY
    cycles = int(n_entries * (read + multiply * n_outputs) + _SCORE * n_rows * n_outputs)
    n_threads = min(pool.n_threads, cycles // (2 * CYCLES_PER_THREAD) + 1)
    scorer = _dense_scorer(X, weights) if is_dense else _sparse_scorer(X, weights, pool, n_threads)

    def linked(start: int, stop: int) -> NDArray[Any]:
        scores = scorer(start, stop)
        if not np.isfinite(scores[0]).all():
            (design or as_design(X, Pool(1))).check_finite()
        np.add(scores.T, intercepts, out=scores.T)
        return link(scores)

    n_blocks = max(n_rows * n_outputs // _BLOCK_SCORES, cycles // _BLOCK_CYCLES) + 1
    if (n_blocks := min(round_up(n_blocks, n_threads), n_rows)) == 1:
        return linked(0, n_rows)
    sample = link(np.empty((n_outputs, 0)))
    result = np.empty((*sample.shape[:-1], n_rows), sample.dtype)

    def fill(span: tuple[int, int]) -> None:
        result[..., slice(*span)] = linked(*span)

    (pool if n_threads > 1 else Pool(1)).map(fill, even_spans(n_rows, n_blocks))
    return result


def _dense_scorer(X: DenseDesign, weights: Floats) -> Scorer:
    weights = np.ascontiguousarray(weights, np.float64)

    def of_rows(start: int, stop: int) -> Floats:
        scores = np.zeros((len(weights), stop - start))
        add_dense_scores(X.cells, start, weights, scores)
        return scores

    return of_rows


def _sparse_scorer(X: Any, weights: Floats, pool: Pool, n_threads: int) -> Scorer:
    is_csc, by_feature = X.format == "csc", np.ascontiguousarray(weights.T, np.float64)
    offsets = np.ascontiguousarray(X.indptr, np.int64)
    entries = np.ascontiguousarray(X.indices), np.ascontiguousarray(X.data)
    if len(offsets) != X.shape[is_csc] + 1:
        raise damaged_error()

    def of_lines(start: int, stop: int) -> Floats:
        scores = np.zeros((X.shape[0] if is_csc else stop - start, len(weights)))
        some = by_feature[start:stop] if is_csc else by_feature
        if not sparse_scores(offsets[start : stop + 1], *entries, is_csc, some, scores):
            raise damaged_error()
        return np.ascontiguousarray(scores.T)

    if not is_csc:
        return of_lines
    cuts = offsets[:-1].searchsorted(np.arange(1, n_threads) * len(X.data) // n_threads).tolist()
    parts = pool.map(lambda span: of_lines(*span), pairwise([0, *cuts, X.shape[1]]))
    return lambda start, stop: reduce(np.add, (part[:, start:stop] for part in parts))


def likeliest(scores: Floats) -> NDArray[Any]:
    """The code of each row's class. One output is the log-odds of the second."""
    if len(scores) == 1:
        return scores[0] > 0
    find_highest(scores, codes := np.empty(scores.shape[1], np.int64))
    return codes


def probabilities(scores: Floats) -> Floats:
    if len(scores) == 1:
        odds = np.empty((2, scores.shape[1]))
        np.exp(np.minimum(scores[0], _LARGEST_EXPONENT, out=odds[1]), out=odds[1])
        np.reciprocal(np.add(odds[1], 1.0, out=odds[0]), out=odds[0])
        odds[1] *= odds[0]
        return odds
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores *= 1 / scores.sum(axis=0)
    return scores


def log_probabilities(scores: Floats) -> Floats:
    scores = np.vstack([np.zeros_like(scores), scores]) if len(scores) == 1 else scores
    scores -= scores.max(axis=0)
    return scores - np.log(np.exp(scores).sum(axis=0))
